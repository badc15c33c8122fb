"""`average`, `max` and `min`, and what all reductions share."""

import numpy as np
from graphs import Graph
from model import Stage, require


class Reduction(Stage):
    """A subclass has `reduce`, which takes the arrays of one result along their first axis."""

    usual, works_on_slabs = (5, 1 / 6), False

    def apply(self, signal, frames):
        require(not signal.is_reduced)
        count = len(signal.x) + 1 if frames == "all" else frames
        starts = np.flatnonzero(signal.places_in_segments % count == 0)
        sizes = np.diff([*starts, len(signal.x)])
        return signal.but(
            x=np.stack([self.reduce(arrays) for arrays in np.split(signal.x, starts[1:])]),
            first=signal.first[starts],
            lengths=np.add.reduceat(signal.lengths, starts),
            segments=signal.segments[starts],
            is_whole=(sizes == count) | (frames == "all"),
            period=None if frames == "all" else count * signal.period,
            is_reduced=True,
        )

    def draw(self, signal, dice):
        return dice.pick([3, 37, "all"])


class Average(Reduction):
    name = "average"

    def reduce(self, arrays):
        return arrays.mean(0)


class Max(Reduction):
    name = "max"

    def reduce(self, arrays):
        require(np.isrealobj(arrays))
        return arrays.max(0)


class Min(Reduction):
    name = "min"

    def reduce(self, arrays):
        require(np.isrealobj(arrays))
        return arrays.min(0)


def test_a_segments_last_result_has_the_frames_that_are_left(agree):
    graph = Graph(64 * 10 + 5, channels=2)
    for name in ("average", "max", "min"):
        signal = graph.add(name, ["power", {name: 4}]).signal
        assert (signal.lengths // 64).tolist() == [4, 4, 2]
    agree(graph)
