"""`weighting`"""

import numpy as np
import pytest
from graphs import Graph
from model import Stage, require


def gains(frequencies, curve):
    """For amplitudes, from the poles of the analogue filter of IEC 61672-1."""
    s, is_a = 1j * frequencies, curve == "a"
    response = 12194.217**2 * s**2 / ((s + 20.599) * (s + 12194.217)) ** 2
    response *= s**2 / ((s + 107.653) * (s + 737.862)) if is_a else 1
    return abs(response) * 10 ** ((2 if is_a else 0.062) / 20)


def common_frequency(signal):
    offsets = signal.channel_frequencies
    require(offsets is None or np.ptp(offsets) == 0)
    return 0 if offsets is None else offsets[0]


class Weighting(Stage):
    name, usual = "weighting", (3.5, 0.25)

    def apply(self, signal, curve="a"):
        require(signal.axes and signal.axes[-1].unit == "Hz" and signal.quantity != "decibels")
        factors = gains(signal.axes[-1].values + common_frequency(signal), curve)
        require(factors.max() > 1e-4)
        return signal.but(x=signal.x * factors ** (2 if signal.quantity == "power" else 1))

    def draw(self, signal, dice):
        return dice.pick(["a", "c"])


@pytest.mark.parametrize(("curve", "levels"), [("a", [-19.14, 0, -2.49]), ("c", [-0.3, 0, -4.41])])
def test_the_values_of_the_standard(process, curve, levels):
    tones = np.sqrt(2) * np.cos(2 * np.pi * np.outer([100, 1e3, 1e4], np.arange(480)) / 48000)
    chain = ["fft", {"power": "spectrum"}, {"weighting": curve}, "db"]
    values = process(tones, chain, frame=480, sample_rate=48000).values
    assert values[0].max(1) == pytest.approx(levels, abs=0.006)


def test_amplitudes_powers_and_both_signs_of_frequency(agree):
    graph = Graph(640)
    before = graph.add("before", ["fft", "weighting", "power"]).signal.x
    assert np.allclose(before, graph.add("after", ["fft", "power", "weighting"]).signal.x)
    agree(graph)


def test_it_needs_linear_values_at_known_frequencies(check):
    assert "put it before db" in check("[fft, power, db, weighting]", frame=8).stderr
    assert "the stream's sample_rate" in check("[fft, weighting]", frame=8).stderr
    assert "a last axis of frequency" in check("[weighting]", frame=8).stderr
