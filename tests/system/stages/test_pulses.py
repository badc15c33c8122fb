"""`pulses`: a real burst, and injected ones."""

import re

import numpy as np
import pytest
import scipy.special
from harness import ANY_PORT, spectrad
from model import Stage
from test_dedisperse import lag


class Pulses(Stage):
    name, is_drawn = "pulses", False

    @staticmethod
    def apply(series):
        """The highest S/N of any boxcar, for a series whose noise has a spread of 1."""
        totals = np.r_[0, np.cumsum(series)]
        return max((totals[width:] - totals[:-width]).max() / width**0.5 for width in range(1, 200))


def test_a_blind_search_finds_the_real_burst_alone(process, recordings):
    run = process(recordings / "28.fil", [{"dedisperse": {"from": 0, "to": 1000}}, {"pulses": 8}])
    (event,) = run.lines("event")
    assert event["dm"] == pytest.approx(475, abs=10)
    assert event["snr"] >= 14
    assert event["first_sample"] == pytest.approx(1602, abs=2)
    assert event["time"].startswith("2019-07-18T14:53:17.3")
    assert 1e-3 < event["width"] < 6e-3
    assert run.values[:, 0, 0].max() == pytest.approx(event["snr"])


BINS, STEP = 256, 5e-4
FREQUENCIES = 1.5e9 - 1.2e6 * np.arange(BINS)
BAND = {
    "channels": 1,
    "bins": BINS,
    "bin_width": -1.2e6,
    "center_frequency": 1.5e9,
    "sample_rate": 1 / STEP,
}


def burst(dm, width, row, rows):
    """A Gaussian pulse of that full width, smeared within each bin, and its sum along its track."""

    def seen(delays):
        edges = np.arange(rows + 1)[:, None] - row
        within = np.linspace(-0.5, 0.5, 9) * 1.2e6
        offsets = [
            delays + dm * (lag(FREQUENCIES + each) - lag(FREQUENCIES)) / STEP for each in within
        ]
        totals = sum(scipy.special.ndtr((edges - each) * 2.355 * STEP / width) for each in offsets)
        return np.diff(totals, axis=0)

    delays = dm * (lag(FREQUENCIES) - lag(FREQUENCIES[0])) / STEP
    return seen(delays), seen(delays - np.rint(delays)).sum(1)


def test_injected_bursts_come_back_once_each_with_their_snr(process):
    injected = [(10, 1e-3), (57, 2e-3), (300, 1e-3), (777, 8e-3), (1400, 2e-3), (1930, 1e-3)]
    injected.append((2000, 4e-2))
    spectra = np.random.default_rng(1).standard_normal((41000, BINS), "<f4") + 40
    starts = 500 + 5003 * np.arange(len(injected))
    for (dm, width), start in zip(injected, starts, strict=True):
        pulse, series = burst(dm, width, 200.3, 4800)
        spectra[start : start + 4800] += pulse * 60 / Pulses.apply(series / BINS**0.5)
    chain = [{"dedisperse": {"to": 2100}}, {"pulses": {"snr": 8, "widest": "100ms"}}]
    events = process(spectra.reshape(1, -1), chain, **BAND).lines("event")
    assert len(events) == len(injected)
    for event, (dm, width), start in zip(events, injected, starts, strict=True):
        assert 0.9 * 60 < event["snr"] < 1.1 * 60, (dm, event)
        assert event["dm"] == pytest.approx(dm, rel=0.02, abs=1)
        middle = event["first_sample"] + event["samples"] / 2
        assert middle == pytest.approx(start + 200.3, abs=2 + (width + event["width"]) / STEP / 2)


def test_noise_alone_has_the_spread_that_is_told(process):
    spectra = np.random.default_rng(2).standard_normal((1, 40000 * 16)) + 1000
    band = BAND | {"bins": 16}
    chain = [{"dedisperse": [0, 500]}, {"kernel": "2 * x"}, {"pulses": {"snr": 6, "widest": 1}}]
    run = process(spectra, chain, **band)
    assert not run.lines("event")
    # The highest of a slot's 32 normal values has a mean of 2.07.
    assert run.values[:, 0, 0].mean() == pytest.approx(2.07, abs=0.04)


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ("[fft, power, pulses]", "the sums that dedisperse makes"),
        ("[fft, power, dedisperse: 5, pulses, db]", "has to come last"),
        ("[fft, power, dedisperse: 5, pulses: {widest: 1s}]", "average the spectra more"),
        ("[fft, power, dedisperse: 5, pulses: {widest: 0.1}]", "a duration with its unit"),
    ],
)
def test_what_cannot_be_searched_is_refused(check, stages, words):
    band = {"format": "ci8", "sample_rate": 1e6, "center_frequency": 1e9}
    assert words in check(stages, frame=64, input=band).stderr


def test_a_search_says_what_it_has_left_out(process, recordings):
    run = process(recordings / "28.fil", [{"dedisperse": 475}, "pulses"])
    assert "the last 1024 samples went unsearched" in run.said
    assert "only whole windows of 1024 spectra" in run.said


def test_tail_shows_each_pulse_and_the_best_snr(serve, recordings):
    outputs = [{"listen": ANY_PORT, "when_slow": "wait"}]
    search = {"stages": [{"dedisperse": [400, 475]}, {"pulses": 8}], "outputs": outputs}
    played = {"file": str(recordings / "28.fil"), "repeat": True}
    daemon = serve({"input": played, "products": {"p": search}})
    printed = spectrad("tail", daemon.output(), "--count", 5).stdout
    (snr,) = re.findall(r"a pulse of S/N (\S+) at DM 475.0", printed)
    peaks = [float(peak) for peak in re.findall(r"peak (\S+) S/N", printed)]
    assert max(peaks) == pytest.approx(float(snr), abs=0.05)
