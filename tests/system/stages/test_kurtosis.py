"""`kurtosis`, and what it says of noise, carriers and pulses."""

import numpy as np
import pytest
from harness import product, send, stream
from model import require
from reference import assert_close, encode, frames_of, noise, reduce, tone
from test_cross import cross
from test_reductions import Reduction

FRAMES, RESULTS = 64, 20


def spectral_kurtosis(powers, axis):
    """Nita and Gary's estimator, written with the sample variance."""
    count = powers.shape[axis]
    mean = powers.mean(axis)
    if count == 1:
        return np.ones_like(mean)
    return (count + 1) / count * powers.var(axis, ddof=1) / np.where(mean > 0, mean, 1) ** 2


class Kurtosis(Reduction):
    name, usual, works_on_slabs = "kurtosis", (5, 1 / 3), False

    def reduce(self, arrays):
        return spectral_kurtosis(arrays, 0)

    def apply(self, signal, *frames, **options):
        require(signal.has_levels and signal.quantity == "power")
        return super().apply(signal, *frames, **options).but(quantity="magnitude", unit="SK")

    def draw(self, signal, dice):
        require(signal.has_levels and signal.x.min() >= 0)
        return super().draw(signal, dice)


def test_noise_gives_one_a_carrier_less_and_pulses_more(serve, device):
    samples = 1024 * FRAMES * RESULTS
    floor = np.random.default_rng(1).normal(0, 0.01, 2 * samples).view(complex)
    pulses = tone(samples).conj() * (np.arange(samples) // 1024 % 8 == 0)
    channels = np.stack([floor + tone(samples) + pulses, 0 * floor], 1)
    stages = ["fft", "power", {"kurtosis": FRAMES}]
    daemon = serve(stream(product(stages), channels=2), devices=device)
    reader = daemon.reader()
    send(daemon.input(), channels.astype("<c8").tobytes())
    estimates, silence = reader.segment().results.transpose(1, 0, 2)

    assert not silence.any()
    assert estimates[:, 100].max() < 1e-5
    assert estimates[:, -100] == pytest.approx(7 * (FRAMES + 1) / (FRAMES - 1), rel=1e-3)
    quiet = np.delete(estimates, [100, -100], 1)
    assert quiet.mean() == pytest.approx(1, abs=0.005)
    variance = 4 * FRAMES**2 / ((FRAMES - 1) * (FRAMES + 2) * (FRAMES + 3))
    assert quiet.var() == pytest.approx(variance, rel=0.06)


@pytest.mark.parametrize("precision", ["single", "double"])
def test_it_takes_the_magnitudes_of_a_cross_spectrum(serve, device, precision):
    data, values = encode(noise(np.random.default_rng(2), 2, 100 * 128), "cf32_le")
    stages = ["fft", {"cross": {"pairs": [[0, 1]]}}, "magnitude", {"kurtosis": 37}]
    daemon = serve(stream(product(stages, 128, precision=precision), channels=2), device)
    reader = daemon.reader()
    send(daemon.input(), data)
    powers = np.abs(cross(np.fft.fft(frames_of(values, 128)), [[0, 1]]))
    assert_close(reader.segment().results, reduce(powers, spectral_kurtosis, 37), precision)
