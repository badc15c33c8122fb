"""How the hits of `detect` are joined into events, at coarse and at fine resolutions."""

import json
import re

import numpy as np
import pytest
import spectrad as client
from harness import spectrad

RATE, COUNT = 1e6, 2**20
START, STOP = COUNT // 4, 3 * COUNT // 4


def gaussian(seed, count=COUNT):
    """Of power 1."""
    return np.random.default_rng(seed).normal(0, 0.5**0.5, 2 * count).view(complex)


def burst(seed, centre, width, level):
    """Noise in a band, from START to STOP, whose density is `level` dB over that of `gaussian`."""
    spectrum = np.fft.fft(gaussian(seed, STOP - START))
    spectrum[np.abs(np.fft.fftfreq(STOP - START, 1 / RATE) - centre) > width / 2] = 0
    return np.pad(np.fft.ifft(spectrum) * 10 ** (level / 20), (START, COUNT - STOP))


def detect(folder, samples, frame, average, options="{}"):
    """The signals in the file that `process` writes, all the file's lines, and the summary."""
    samples.astype("<c8").tofile(folder / "in.cf32")
    stages = f"[window: hann, fft, power, average: {average}, detect: {options}]"
    flags = ["--sample-rate", RATE, "--frame", frame, "--stages", stages]
    log = spectrad("process", folder / "in.cf32", *flags, "-o", folder / "out.jsonl").stderr
    lines = [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]
    signals = sorted(client.load_events(folder / "out.jsonl"), key=lambda e: e.center_frequency)
    return signals, lines, log


@pytest.mark.parametrize("level", [7, 10, 20])
@pytest.mark.parametrize("frame", [256, 4096, 16384, 65536, 131072])
def test_a_noise_like_burst_is_one_event_at_any_resolution(tmp_path, frame, level):
    samples = gaussian(1) + burst(2, -120e3, 80e3, level)
    (event,), _, _ = detect(tmp_path, samples, frame, 131072 // frame)
    assert event.center_frequency == pytest.approx(-120e3, abs=8e3)
    assert event.bandwidth == pytest.approx(80e3, rel=0.15)
    assert (event.first_sample, event.samples) == (START, STOP - START)


@pytest.mark.parametrize("frame", [1024, 8192, 65536])
def test_a_burst_needs_no_averaging_to_be_one_event(tmp_path, frame):
    (event,), _, _ = detect(tmp_path, gaussian(3) + burst(4, 200e3, 80e3, 9), frame, 1)
    assert event.samples == pytest.approx(STOP - START, rel=0.02)


@pytest.mark.parametrize("frame", [1024, 16384, 131072])
def test_bursts_with_noise_between_them_stay_apart(tmp_path, frame):
    samples = gaussian(5) + burst(6, 100e3, 40e3, 10) + burst(7, 150e3, 40e3, 10)
    events, _, _ = detect(tmp_path, samples, frame, 131072 // frame)
    assert [event.center_frequency for event in events] == pytest.approx([100e3, 150e3], abs=4e3)


@pytest.mark.parametrize(("spacing", "average"), [(12, 1), (20, 1), (20, 2), (12, 16)])
def test_a_comb_of_carriers_stays_a_comb(tmp_path, spacing, average):
    bins = 500 + spacing * np.arange(20)
    comb = np.fft.ifft(np.isin(np.arange(4096), bins)) * 4096
    events, _, _ = detect(tmp_path, gaussian(8) + np.tile(comb, COUNT // 4096), 4096, average)
    found = [event.center_frequency / RATE * 4096 for event in events]
    assert found == pytest.approx(bins, abs=0.1)


def test_strong_bursts_stay_apart_over_a_gap_of_16_bins(tmp_path):
    samples = gaussian(5) + burst(6, 100e3, 80e3, 13) + burst(7, 196e3, 80e3, 13)
    events, _, _ = detect(tmp_path, samples, 1024, 2)
    assert [event.center_frequency for event in events] == pytest.approx([100e3, 196e3], abs=2e3)


def test_a_faint_burst_that_covers_two_carriers_is_one_event_with_them(tmp_path):
    carriers = np.cos(2 * np.pi * 10e3 / RATE * np.arange(COUNT))
    events, _, _ = detect(tmp_path, gaussian(5) + carriers + burst(6, 0, 80e3, 8), 16384, 1)
    assert len(events) == 1


def test_the_summary_counts_signals_that_have_met_once(tmp_path):
    samples = gaussian(9) + burst(10, 0, 60e3, 20) * (np.arange(COUNT) >= COUNT // 2)
    samples += burst(11, -25e3, 5e3, 20) + burst(12, 25e3, 5e3, 20)
    events, lines, log = detect(tmp_path, samples, 1024, 16)
    assert [line.get("state") for line in lines].count("onset") == 2
    assert len(events) == int(re.search(r"(\d+) events? in", log)[1]) == 1


def test_a_python_event_has_every_key_of_its_message(tmp_path):
    (event,), lines, _ = detect(tmp_path, gaussian(1) + burst(2, 0, 80e3, 20), 1024, 16)
    (message,) = (line for line in lines if line.get("state") == "end")
    message.pop("time", None)  # It becomes a datetime64.
    assert {key: getattr(event, key) for key in message} == message


def modulated(cycles_per_sample, amplitude=10):
    """A burst from START to STOP, with that frequency at each of its samples."""
    phase = 2 * np.pi * np.cumsum(cycles_per_sample)
    return np.pad(amplitude * np.exp(1j * phase), (START, COUNT - STOP))


def symbols(seed, length):
    """Of 1 and -1, each so many samples long, to fill a burst."""
    return np.repeat(np.random.default_rng(seed).choice([-1, 1], (STOP - START) // length), length)


@pytest.mark.parametrize("frame", [256, 1024])
def test_a_burst_that_is_keyed_between_two_tones_is_one_event(tmp_path, frame):
    samples = gaussian(1) + modulated(0.1 + 0.02 * symbols(2, 128))
    (event,), _, _ = detect(tmp_path, samples, frame, 1)
    assert (event.first_sample, event.samples) == (START, STOP - START)


@pytest.mark.parametrize("ends", [(0.05, 0.15), (0.15, 0.05)], ids=["up", "down"])
@pytest.mark.parametrize("frame", [256, 4096, 16384, 65536])
def test_a_chirp_is_one_event(tmp_path, frame, ends):
    samples = gaussian(1) + modulated(np.linspace(*ends, STOP - START))
    (event,), _, _ = detect(tmp_path, samples, frame, 1)
    assert (event.first_sample, event.samples) == (START, STOP - START)
    assert event.bandwidth == pytest.approx(100e3, rel=0.1)


@pytest.mark.parametrize("frame", [1024, 65536])
def test_a_burst_that_begins_as_its_neighbour_ends_stays_apart(tmp_path, frame):
    is_early = np.arange(COUNT) < COUNT // 2
    bursts = np.where(is_early, burst(6, 100e3, 40e3, 20), burst(7, 160e3, 40e3, 20))
    events, _, _ = detect(tmp_path, gaussian(5) + bursts, frame, 1)
    assert [event.center_frequency for event in events] == pytest.approx([100e3, 160e3], abs=2e3)


def test_a_carrier_that_begins_as_its_neighbour_ends_stays_apart(tmp_path):
    samples = gaussian(1) + modulated(np.repeat([0.1, 0.11], (STOP - START) // 2))
    events, _, _ = detect(tmp_path, samples, 1024, 1)
    assert [event.center_frequency for event in events] == pytest.approx([100e3, 110e3], abs=500)


@pytest.mark.parametrize(
    ("frame", "options"), [(256, "{}"), (4096, "{min_duration: 200ms}"), (65536, "{above: 30 dB}")]
)
def test_the_sidelobes_of_bpsk_can_be_kept_from_being_events(tmp_path, frame, options):
    carrier = modulated(np.full(STOP - START, 0.1), amplitude=7)
    samples = gaussian(1) + carrier * np.pad(symbols(3, 64), START)
    (event,), _, _ = detect(tmp_path, samples, frame, 1, options)
    assert event.center_frequency == pytest.approx(100e3, abs=1e3)
