"""`peaks`"""

import numpy as np
import pytest
import scipy.signal
from model import Stage
from reference import noise

SPECTRUM = [{"window": "hann"}, "fft", {"power": "spectrum"}]


class Peaks(Stage):
    name, is_drawn = "peaks", False

    @staticmethod
    def apply(magnitudes, count):
        """Bins and magnitudes, by the formula that is exact for a Hann window."""
        places = scipy.signal.find_peaks(magnitudes)[0]
        a, b, c = (magnitudes[places + step] for step in (-1, 0, 1))
        offsets = (2 * (c - a) / (a + 2 * b + c)).clip(-0.5, 0.5)
        found = np.transpose([places + offsets, b * (1 - offsets**2) / np.sinc(offsets)])
        return found[np.argsort(-found[:, 1])[:count]]


def tones(bins, size=1024):
    """A frame for each."""
    return np.exp(2j * np.pi * np.outer(bins, np.arange(size)) / size).reshape(1, -1)


@pytest.mark.parametrize(
    "window",
    [
        "hann",
        "hamming",
        "blackman",
        "blackmanharris",
        "flattop",
        "boxcar",
        {"name": "kaiser", "beta": 8.6},
    ],
    ids=str,
)
def test_a_tone_anywhere_between_two_bins(process, window):
    bins = np.concatenate([start + np.linspace(0, 1, 41) for start in (100, -1, -512)])
    chain = [{"window": window}, "fft", {"power": "spectrum"}, "db", "peaks"]
    run = process(0.5 * tones(bins), chain, sample_rate=1024)
    frequencies, levels = run.values[:, 0, 0].T
    assert abs((frequencies - bins + 512) % 1024 - 512).max() < 0.02
    assert abs(levels - 20 * np.log10(0.5)).max() < 0.05
    assert "half a bin" not in run.said


@pytest.mark.parametrize(("last", "power"), [("magnitude", 1), ("power", 2)])
@pytest.mark.parametrize("count", [1, 7, 300])
def test_the_highest_of_many(process, last, power, count):
    samples = noise(np.random.default_rng(1), 3, 3 * 4096, False).astype("f4")
    chain = [{"window": "hann"}, "fft", last, {"peaks": count}]
    values = process(samples, chain, frame=4096, sample_rate=4096, precision="double").values
    spectra = abs(np.fft.rfft(samples.reshape(3, 3, -1) * scipy.signal.get_window("hann", 4096)))
    expected = [[Peaks.apply(row, count) for row in frame] for frame in spectra.swapaxes(0, 1)]
    assert np.allclose(values[..., 0], np.array(expected)[..., 0], rtol=0, atol=1e-3)
    assert np.allclose(values[..., 1], np.array(expected)[..., 1] ** power, rtol=1e-4)


@pytest.mark.parametrize(("sideband", "sign"), [("upper", 1), ("lower", -1)])
def test_a_high_carrier_keeps_its_digits(process, sideband, sign):
    radio = {"sample_rate": 1024, "center_frequency": 11467285156.25, "sideband": sideband}
    chain = [*SPECTRUM, {"average": "all"}, "shift", "peaks"]
    run = process(tones([100.3]), chain, **radio)
    assert run.values.ravel()[0] - 11467285156.25 == pytest.approx(sign * 100.3, abs=1e-3)
    assert "rounds the frequencies" in process(tones([1]), chain, **radio, precision="single").said


def test_each_band_of_a_zoom_has_its_own_frequencies(process):
    samples = np.exp(2j * np.pi * np.outer([101.7, -203.2], np.arange(8192)) / 1024).sum(0)[None]
    chain = [{"zoom": {"frequency": [100, -200], "decimate": 16}}, *SPECTRUM, "peaks"]
    values = process(samples, chain, frame=64, sample_rate=1024).values
    assert values[0, :, 0].ravel() == pytest.approx([101.7, 1, -203.2, 1], abs=2e-3)


def test_peaks_that_are_not_there_are_at_the_floor(process):
    values = process(np.zeros((1, 64)), [*SPECTRUM, "db", {"peaks": 2}], frame=64).values
    assert values.ravel().tolist() == [0, -300, 0, -300]


def test_refusals_and_warnings(check):
    assert "has to come last" in check("[fft, power, peaks, db]", frame=64).stderr
    assert "put power or magnitude" in check("[fft, peaks]", frame=64).stderr
    assert "to half a bin" in check("[polyphase, fft, power, peaks]", status=0, frame=64).stderr
