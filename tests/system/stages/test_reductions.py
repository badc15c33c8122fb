"""`average`, `max` and `min`, and what all reductions share."""

from fractions import Fraction

import numpy as np
from graphs import Graph
from model import Stage, require

DAY = 86400


def seconds_of(duration):
    """Of a text such as "700ms"."""
    return Fraction(duration.removesuffix("ms")) / 1000


def utc_intervals(signal, samples, seconds):
    """For each sample, the day and the number of the multiple of `seconds` that it follows."""
    times = [signal.time_of_day + Fraction(int(sample), signal.rate) for sample in samples]
    return np.array([(time // DAY, time % DAY // seconds) for time in times])


class Reduction(Stage):
    """A subclass has `reduce`, which takes the arrays of one result along their first axis."""

    usual, reduces = (5, 1 / 6), True

    def apply(self, signal, frames, align=None):
        signal = signal.passed_on()
        is_duration = isinstance(frames, str) and frames != "all"
        require(signal.period or not (is_duration or align))
        places = signal.places_in_stretches if signal.is_carried else signal.places_in_segments
        period = None
        if align:
            seconds = (
                seconds_of(frames) if is_duration else Fraction(frames * signal.period, signal.rate)
            )
            own = utc_intervals(signal, signal.first, seconds)
            is_last = (own != utc_intervals(signal, signal.first + signal.lengths, seconds)).any(1)
        elif frames == "all":
            is_last = np.full(len(places), False)
        else:
            if is_duration:
                frames = max(
                    1, int(seconds_of(frames) * signal.rate / signal.period + Fraction(1, 2))
                )
            is_last, period = (places + 1) % frames == 0, signal.period and frames * signal.period
        starts = np.flatnonzero((places == 0) | np.roll(is_last, 1))
        is_whole = np.logical_or.reduceat(is_last, starts)
        segments = np.maximum.reduceat(signal.segments, starts)
        if signal.is_carried:
            last = signal.last_segments[np.searchsorted(signal.last_segments, segments)]
            segments = np.where(is_whole, segments, last)
        return signal.only(starts).but(
            segments=segments,
            x=np.stack([self.reduce(arrays) for arrays in np.split(signal.x, starts[1:])]),
            lengths=np.add.reduceat(signal.lengths, starts),
            is_whole=is_whole,
            period=period,
            is_reduced=True,
            takes_all=frames == "all",
        )

    def draw(self, signal, dice):
        frames = dice.pick([2, 3, 3, 5, 37, "all"])
        if frames == "all" or not signal.period or dice.chance(0.5):
            return frames
        duration = (
            f"{round(1000 * (frames + dice.random.random()) * signal.period / signal.rate) + 1}ms"
        )
        return dice.pick(
            [duration, *({"frames": each, "align": "utc"} for each in (frames, duration))]
        )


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
