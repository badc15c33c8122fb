"""`histogram`"""

import numpy as np
import pytest
from graphs import Graph
from model import Axis
from test_reductions import Reduction


class Histogram(Reduction):
    name, usual, is_drawn = "histogram", None, False

    def reduce(self, arrays):
        return np.stack([(arrays == place).sum(0) for place in range(self.bins)], 1).astype(float)

    def apply(self, signal, frames, range, bins, **options):
        (low, high), self.bins = range, bins
        places = np.floor((signal.x - low) / (high - low) * bins).clip(0, bins - 1)
        step = (high - low) / bins
        axis = Axis.even("level", signal.unit, bins, low + step / 2, step)
        counted = super().apply(signal.but(x=places), frames, **options)
        return counted.but(axes=(axis, *signal.axes), quantity="magnitude", unit="frames")


@pytest.mark.parametrize("frames", [7, "all", {"frames": "1000ms", "align": "utc"}])
def test_counts_are_whole_also_in_a_short_result(agree, frames):
    graph = Graph(16000, format="ri8", channels=3, buffer="64KiB")
    graph.breaks, graph.kills = [9000], [4000]
    length = frames if isinstance(frames, dict) else {"frames": frames}
    counts = graph.add("p", [{"histogram": length | {"range": [-0.5, 0.5], "bins": 8}}]).signal
    assert (counts.x.sum(2) == (counts.lengths // 64)[:, None, None]).all()
    graph.add("beside", [{"average": 7}])
    agree(graph)


@pytest.mark.parametrize("bins", [7, 384, 385])
def test_long_counts_of_an_odd_width(agree, bins):
    graph = Graph(40 * 3000, format="ri8", channels=3)
    levels = {"frames": 1300, "range": [-1, 1], "bins": bins}
    graph.add("p", [{"histogram": levels}], frame=40)
    agree(graph)


def test_the_levels_of_spectra_as_numpy_counts_them(process):
    samples = np.random.default_rng(1).normal(size=(1, 64 * 500, 2)) @ [1, 1j]
    histogram = {"histogram": {"frames": "all", "range": ["-10 dB", "30 dB"], "bins": 20}}
    run = process(samples, ["fft", "power", "db", histogram], frame=64, precision="double")
    levels = 20 * np.log10(abs(np.fft.fft(samples.astype("c8").astype(complex).reshape(-1, 64))))
    expected = [np.histogram(each.clip(-10, 30), 20, (-10, 30))[0] for each in levels.T]
    assert np.array_equal(run.values[0, 0].T, expected)
    assert [run.description["axes"][0][key] for key in ("unit", "start")] == ["dB(FS^2)", -9]


@pytest.mark.parametrize("before", [[], [{"average": 2}]], ids=["frames", "results"])
def test_missing_values_are_not_counted(process, before):
    samples = np.random.default_rng(3).normal(size=(1, 4096, 2)) @ [1, 1j]
    samples[0, :2048] += 30
    excise = {"excise": {"frames": 128, "false_alarm": 1e-9}}
    histogram = {"histogram": {"frames": "all", "range": [0, 100], "bins": 4}}
    run = process(samples, ["fft", "power", excise, *before, histogram], frame=16)
    assert (run.values[0, 0].sum(0) * (1 + len(before))).tolist() == [128] + 15 * [256]
    assert ("weights" in run.description, "overflow" in run.said) == (False, False)


def test_refusals(check):
    assert (
        "the lowest level and the highest"
        in check("[histogram: {frames: 2, range: [1, 1]}]").stderr
    )
    assert "put db before it" in check("[power, histogram: {frames: 2, range: [-90, 0]}]").stderr
    assert "needs real values" in check("[fft, histogram: {frames: 2, range: [0, 1]}]").stderr
