"""`coherence` and `transfer`"""

import numpy as np
import pytest
import scipy.signal
from graphs import Graph
from model import Axis, require
from reference import assert_close, noise
from test_cross import cross
from test_reductions import Average
from test_weighting import common_frequency


class Transfer(Average):
    name, usual, works_on_slabs = "transfer", (2.5, 0.12), False

    def ratio(self, xx, _yy, xy):
        return {"x": xy / xx, "unit": "ratio"}

    def apply(self, signal, pairs, frames="all", **options):
        require(
            signal.is_complex and signal.history[-1:] == ("fft",) and "cross" not in signal.history
        )
        require(abs(signal.x).min() > 0)
        three = [each for x, y in pairs for each in ([x, x], [y, y], [x, y])]
        means = super().apply(signal.but(x=cross(signal.x, three)), frames, **options)
        names = signal.names or range(signal.channels)
        labels = tuple(f"{names[x]}*{names[y]}" for x, y in pairs)
        axis = Axis.even("pair", "", len(pairs), labels=labels)
        if offset := common_frequency(signal):
            axis = Axis("pair", "Hz", np.full(len(pairs), offset), is_even=False, labels=labels)
        axes = tuple(each.but(is_regrouped=True) for each in signal.axes)
        ratio = self.ratio(*(means.x[:, first::3] for first in range(3)))
        return means.but(channel_axes=(axis,), channel_names=None, axes=axes, **ratio)

    def draw(self, signal, dice):
        pairs = dice.random.integers(signal.channels, size=(dice.number(1, 3), 2)).tolist()
        return {"pairs": pairs, "frames": dice.pick([2, 5, "all"])}


class Coherence(Transfer):
    name = "coherence"

    def ratio(self, xx, yy, xy):
        return {"x": abs(xy) ** 2 / (xx * yy).real, "unit": "coherence", "quantity": "power"}

    def apply(self, signal, *pairs, **options):
        return super().apply(signal, *pairs, **options).without_phase()


@pytest.mark.filterwarnings("ignore:Input data is complex")
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("precision", ["single", "double"])
def test_they_are_scipys(process, is_complex, precision):
    x, other = noise(np.random.default_rng(1), 2, 40_000, is_complex)
    y = 1e-3 * (scipy.signal.lfilter([1, 0.5], [1, -0.8], x) + other)
    samples = np.array([x, y, other]).astype("c8" if is_complex else "f4")
    x, others = samples[0].astype(x.dtype), samples[1:].astype(x.dtype)
    keys = {"window": "hann", "nperseg": 256, "detrend": False}
    flags = {"frame": 256, "overlap": "50%", "precision": precision}
    found = process(samples, [{"window": "hann"}, "fft", "coherence"], **flags)
    assert_close(found.values[0], scipy.signal.coherence(x, others, **keys)[1], precision)
    assert found.description["channel_names"] == ["0*1", "0*2"]
    found = process(samples, [{"window": "hann"}, "fft", {"transfer": [[0, 1]]}], **flags)
    expected = scipy.signal.csd(x, others[0], **keys)[1] / scipy.signal.welch(x, **keys)[1]
    assert_close(found.values[0, 0], expected, precision)


def test_a_transfer_function_gives_an_impulse_response(process):
    x = noise(np.random.default_rng(1), 100, 64, False)
    y = 0.5 * np.roll(x, 3, 1)
    values = process(np.reshape([x, y], (2, -1)), ["fft", "transfer", "ifft"], frame=64).values
    assert values.ravel() == pytest.approx(0.5 * (np.arange(64) == 3), abs=1e-6)


def test_results_of_several_frames_each(agree):
    graph = Graph(6400, format="rf32_le", channels=2)
    graph.add("p", ["fft", {"transfer": {"pairs": [[1, 0]], "frames": 30}}])
    graph.add("q", ["fft", {"coherence": {"pairs": [[1, 0], [0, 1]], "frames": 30}}, "db"])
    agree(graph)


def test_silence_gives_zero(process):
    assert not process(np.zeros((2, 640)), ["fft", "coherence"], frame=64).values.any()


def test_frames_that_one_channel_lacks_are_left_out_of_all_three_sums(process, weights):
    x = np.random.default_rng(3).normal(size=(4096, 2)) @ [1, 1j]
    y = 2 * x + 30 * (np.arange(4096) < 2048)
    chain = ["fft", {"excise": {"frames": 128, "false_alarm": 1e-9}}, "transfer"]
    assert process(np.array([x, y]), chain, frame=16).values.ravel() == pytest.approx(2, abs=1e-4)
    assert weights().ravel()[0] < 0.99


def test_refusals(check):
    two = {"input": {"channels": 2}, "frame": 8}
    assert "put it right after fft" in check("[fft, power, coherence]", **two).stderr
    assert "at least 2 channels" in check("[fft, transfer]").stderr
    assert "at least 2 frames" in check("[fft, coherence: {frames: 1}]", **two).stderr
    assert "names channel 2, but" in check("[fft, transfer: [[0, 2]]]", **two).stderr
