"""`reshape`"""

import itertools

import numpy as np
from graphs import Graph
from model import Axis, Stage


def regroup(old, sizes):
    """Axes that lie evenly along one line keep their meaning. Others give way to plain indices."""
    nest = all(
        outer.unit == inner.unit and np.isclose(outer.step, inner.step * inner.size, 1e-12, 0)
        for outer, inner in itertools.pairwise(old)
    )
    if not (old and sizes and nest and all(axis.is_in_order for axis in old)):
        return [Axis.even("index", "", size) for size in sizes]
    line, new = old[-1], []
    for number, size in enumerate(sizes):
        start = sum(axis.values[0] for axis in old) if number == 0 else 0
        step = line.step * np.prod(sizes[number + 1 :])
        new.append(Axis.even(line.name, line.unit, size, start, step, direction=line.direction))
    return [*new[:-1], new[-1].but(carrier=line.carrier)]


class Reshape(Stage):
    name, works_on_slabs = "reshape", False

    def apply(self, signal, shape):
        x = signal.x.reshape(*signal.x.shape[:2], *shape)
        old, sizes, before, after = list(signal.axes), list(x.shape[2:]), [], []
        while old and sizes and old[-1].size == sizes[-1]:
            after.insert(0, old.pop())
            sizes.pop()
        while old and sizes and old[0].size == sizes[0]:
            before.append(old.pop(0))
            sizes.pop(0)
        return signal.but(x=x, axes=(*before, *regroup(old, sizes), *after))

    def draw(self, signal, dice):
        left, shape = signal.x[0, 0].size, []
        for _ in range(dice.number(0, 2)):
            shape.append(dice.pick([size for size in range(1, left + 1) if left % size == 0]))
            left //= shape[-1]
        return [*shape, -1]


def test_an_even_axis_keeps_its_meaning_and_a_spectrum_in_fft_order_does_not(agree):
    graph = Graph(240)
    rows = graph.add("rows", [{"reshape": [4, -1]}], 24).signal.axes
    assert [(axis.name, axis.step * 1024) for axis in rows] == [("time", 6), ("time", 1)]
    bins = graph.add("bins", ["fft", {"reshape": [4, -1]}], 24).signal.axes
    assert [axis.name for axis in bins] == ["index", "index"]
    agree(graph)
