"""`sum` and `mean`"""

import numpy as np
import spectrad as client
from graphs import Graph
from harness import product, send, spectrad, stream
from model import Stage, require


class Sum(Stage):
    name, operate, works_on_slabs, spreads_errors = "sum", staticmethod(np.sum), False, True

    def apply(self, signal, axes=None):
        places = signal.find(axes)
        require(places)
        grid = self.operate(signal.grid, tuple(place + 1 for place in places))
        return signal.with_grid(grid, dict.fromkeys(places))

    def draw(self, signal, dice):
        places = dice.random.permutation(len(signal.every_axis))[: dice.number(1, 2)].tolist()
        names = [dice.name_of(signal, place) for place in places]
        require(None not in names)
        return names if dice.chance(0.9) else {}


class Mean(Sum):
    name, operate = "mean", staticmethod(np.mean)


def test_any_axes_can_go_and_one_channel_is_left_if_none_is(agree):
    graph = Graph(1920, channels=[{"antenna": 3}, {"polarization": 2}])
    cases = {"antenna": (2, 8, 12), "polarization": (3, 8, 12), 0: (6, 12), -1: (6, 8)}
    for number, (axis, shape) in enumerate(cases.items()):
        assert graph.add(f"p{number}", [{"sum": axis}], [8, 12]).signal.x.shape[1:] == shape
    both = graph.add("both", ["power", {"mean": ["polarization", "antenna"]}, {"average": 4}])
    assert [(axis.name, axis.size) for axis in both.signal.channel_axes] == [("channel", 1)]
    agree(graph)


def test_short_and_long_sums_keep_their_digits(agree):
    graph = Graph(300_000, format="rf32_le", buffer="8MiB")
    for frame in (31, 1000, 100_000):
        graph.add(f"p{frame}", ["power", "sum"], frame)
    agree(graph)


def test_total_power_has_no_axis_and_can_be_stacked_into_one(agree):
    graph = Graph(6400, channels=2)
    assert graph.add("total", ["fft", "power", "sum", {"average": 2}]).signal.shape == ()
    graph.add_from("ripple", "total", ["fft", "magnitude"], frame=16)
    graph.add_from("level", "total", ["db"])
    agree(graph)


def test_results_of_no_axis_reach_python_tail_and_the_page(serve):
    daemon = serve(stream(product(["power", "mean"], 4), channels=2))
    reader = client.read(daemon.output())
    send(daemon.input(), np.tile(np.complex64([1, 2j]), 4))
    (result,) = reader.segment()
    assert (result.values.tolist(), result.description.axes) == ([1, 4], ())
    assert daemon.get("/page/rows?product=s/p")[0] == 200
    tone = serve(stream(product(["power", "mean"], 4), generator={"tones": [{"frequency": 0.1}]}))
    assert ", 1 frame: peak" in spectrad("tail", tone.output(), "-n", 1).stdout
