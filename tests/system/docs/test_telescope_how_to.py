"""The manual's how-tos for telescopes."""

import json
import subprocess
import sys

import numpy as np
import pytest
from harness import load_file
from how_to import follow
from reference import noise


def as_bytes(samples):
    """From [channels, samples]."""
    return np.ascontiguousarray(samples.T).view(float).round().clip(-127, 127).astype("i1")


def test_search_guppi_raw_for_bursts(tmp_path):
    centres, count = 400e6 + 1e6 * np.arange(4), 2**20
    dice, time = np.random.default_rng(1), np.arange(count) / 1e6
    pulse = 8 * noise(dice, 8, count) * (abs(time - 0.2) < 5e-4)
    sky = np.repeat(centres, 2)[:, None] + np.fft.fftfreq(count, 1e-6)
    turns = 40 * 1e12 / 2.41e-4 * (sky - 403.5e6) ** 2 / (sky * 403.5e6**2)
    swept = np.fft.ifft(np.fft.fft(pulse) * np.exp(2j * np.pi * turns))
    stored = as_bytes(swept + 10 * noise(dice, 8, count)).reshape(count, 4, 4).swapaxes(0, 1)
    keys = {"OBSFREQ": 401.5, "OBSBW": 4, "OBSNCHAN": 4, "NPOL": 4, "TBIN": 1e-6, "STT_IMJD": 60000}
    keys |= {"BLOCSIZE": stored.size, "SRC_NAME": "'FRB'"}
    cards = "".join(f"{key:<8}= {value:<70}" for key, value in keys.items()) + "END".ljust(80)
    (tmp_path / "scan.0000.raw").write_bytes(cards.encode() + stored.tobytes())
    event = json.loads(follow("burst-search.md", tmp_path)[-1])
    assert event["dm"] == pytest.approx(40, abs=1)
    assert event["first_sample"] * 128e-6 == pytest.approx(0.1995, abs=5e-4)
    assert event["snr"] > 15


def test_fold_a_pulsar(tmp_path, recordings):
    (tmp_path / "pulsar.tim").symlink_to(recordings / "GBT_J1807-0847.tim")
    assert follow("fold.md", tmp_path)[-1] == "The peak is in bin 28\n"


def test_a_hydrogen_line_spectrometer(tmp_path):
    count, dice = 2048 * 2750, np.random.default_rng(2)
    is_on = (np.arange(count) + 2048 * 250) % 204800 < 102400
    line = np.exp(2j * np.pi * 100 / 1024 * np.arange(count))
    samples = 15 * noise(dice, 1, count) * np.sqrt(1 + is_on / 5) + line
    as_bytes(samples).tofile(tmp_path / "dish.ci8")
    follow("hydrogen-line.md", tmp_path)
    printed = subprocess.check_output([sys.executable, "kelvin.py"], cwd=tmp_path, text=True)
    assert printed == "The system has 50 K, and the line is in bin 612\n"
    starts = [line["time"] for line in load_file(tmp_path / "switched.npy")[1] if "time" in line]
    assert "2026-12-25T11:00:01.000000000Z" in starts


def test_visibilities_and_beams_of_a_small_array(tmp_path):
    source = 20 * noise(np.random.default_rng(3), 1, 600_000)[0]
    samples = np.stack([np.roll(source, late) for late in (0, 3, 7, 12)])
    as_bytes(samples).tofile(tmp_path / "array.ci8")
    follow("small-array.md", tmp_path)
    visibilities, beams = np.load(tmp_path / "visibilities.npy"), np.load(tmp_path / "beams.npy")
    assert visibilities.shape == (3, 10, 256)
    assert abs(visibilities / visibilities[:, :1] - 1).max() < 1e-4
    gains = beams / visibilities[:, :1].real
    assert abs(gains - np.c_[[16, 0, 0, 0]]).max() < 1e-3


def test_the_two_halves_of_a_split_correlator_fit_each_other(tmp_path):
    channeliser, _ = follow("split-correlator.md", tmp_path)
    assert (
        "sample_rate: 15625, timestamp_step: 8192, bin_width: 15625, and 2048 bins" in channeliser
    )
