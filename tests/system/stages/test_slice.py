"""`slice`"""

from graphs import Graph
from model import Axis, Stage, require


def part_of(axis, kept):
    start, stop, _ = kept.indices(axis.size)
    if stop - start == axis.size:
        return axis
    part = axis.at(kept)
    if axis.spectrum == "full":
        part = part.but(spectrum="part")
    if part.is_in_order or not axis.is_even:
        return part
    bins = Axis.even("bin", "", part.size, start)
    return part.but(name=bins.name, unit=bins.unit, values=bins.values, step=1)


class Slice(Stage):
    name = "slice"

    def apply(self, signal, ranges):
        kept = [slice(*bounds) for bounds in ranges]
        axes = (*map(part_of, signal.axes, kept), *signal.axes[len(kept) :])
        return signal.but(x=signal.x[(slice(None), slice(None), *kept)], axes=axes)

    def draw(self, signal, dice):
        """A half spectrum keeps its first bin, which a later inverse needs."""
        require(signal.axes)
        return [
            [
                0 if axis.spectrum == "half" else dice.number(0, axis.size // 3),
                axis.size - dice.number(0, axis.size // 3),
            ]
            for axis in signal.axes
        ]


def test_a_slice_keeps_its_frequencies_unless_it_runs_into_the_negative_ones(agree):
    graph = Graph(640, center_frequency=1e6)
    ends = graph.add("ends", ["fft", {"slice": [[-10, None]]}]).signal
    assert ends.axes[0].values[-1] == 1e6 - 16
    assert graph.add("across", ["fft", {"slice": [[20, 40]]}]).signal.axes[0].name == "bin"
    agree(graph)
