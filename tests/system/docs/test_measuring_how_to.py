"""The manual's how-tos for those who watch a band or a machine."""

import json
import re

import numpy as np
import pytest
import scipy.io.wavfile
import scipy.signal
import tifffile
from harness import ROOT, needs
from how_to import follow
from trial_radio import MODULES, carriers, device_of, needs_radio

CLIENT = {"PYTHONPATH": str(ROOT / "client")}


@needs_radio
def test_survey_a_wide_range(tmp_path):
    levels = {27.1e6: -50, 98.7e6: -30, 433.92e6: -40, 1090e6: -45, 1699e6: -50}
    radio = {"driver=rtlsdr": device_of(tmp_path, carriers=carriers(levels))}
    check, _, tail = follow("survey.md", tmp_path, radio, 120, SOAPY_SDR_PLUGIN_PATH=str(MODULES))
    assert "a sweep of 932 hops" in check
    assert "at 98.7 MHz" in tail
    (file,) = tmp_path.glob("survey-*.csv")
    fields = file.read_text().splitlines()[0].split(", ")
    first, step, values = float(fields[2]), float(fields[4]), np.array(fields[6:-1], float)
    assert (first, first + step * len(values)) == pytest.approx((24e6, 1.7e9), abs=step)
    found = scipy.signal.find_peaks(values, np.median(values) + 15, distance=10)[0]
    assert first + step * found == pytest.approx(list(levels), abs=step)


def test_record_every_burst(tmp_path, recordings):
    (tmp_path / "remote.cs8").symlink_to(recordings / "urh_esaver.cs8")
    follow("record-bursts.md", tmp_path)
    metas = [json.loads(path.read_text()) for path in tmp_path.glob("*.sigmf-meta")]
    starts = sorted(meta["captures"][0]["core:global_index"] for meta in metas)
    assert starts == pytest.approx([91200, 129800, 168600], abs=600)
    assert [len(meta["annotations"]) for meta in metas] == [1, 1, 1]


@needs("prometheus", "promtool")
def test_a_real_prometheus_scrapes_the_bands_and_raises_the_alert(tmp_path):
    answer = follow("machine-levels.md", tmp_path)[-1]
    (alert,) = re.findall(r"^ALERTS{(.*)}", answer, re.M)
    assert 'alertname="BearingNoise", alertstate="firing", band="2.5 kHz"' in alert
    level = re.search(r'^spectrad_result{.*unit="dB\(g\^2\)"} => (\S+)', answer, re.M)[1]
    assert float(level) == pytest.approx(-3.01, abs=0.05)


def test_a_transfer_function_shows_a_resonance(tmp_path):
    dice, turning = np.random.default_rng(1), 2 * np.pi * 120
    force = dice.normal(0, 0.01, 2**19)
    hertz = np.fft.rfftfreq(len(force), 1 / 1024)
    _, response = scipy.signal.freqs(
        [turning**2], [1, 0.1 * turning, turning**2], 2 * np.pi * hertz
    )
    motion = np.fft.irfft(np.fft.rfft(force) * response) + dice.normal(0, 1e-3, len(force))
    scipy.io.wavfile.write(tmp_path / "shaker.wav", 1024, np.stack([force, motion], 1).astype("f4"))
    printed = follow("shaker.md", tmp_path, **CLIENT)[-1]
    assert re.fullmatch(r"(119|120) Hz, gain 10, damping 5%\n", printed)


def test_tiles_of_a_real_micrograph_are_stitched(tmp_path, recordings):
    whole = tifffile.imread(recordings / "mist_phase_img_r001_c001.tif")
    corners = [(13, 0), (0, 470), (431, 489)]
    for number, (y, x) in enumerate(corners, 1):
        tifffile.imwrite(tmp_path / f"tile{number}.tif", whole[y : y + 520, x : x + 600])
    printed = follow("stitch.md", tmp_path, **CLIENT)[-1]
    assert re.findall(r"row (\d+), column (\d+)", printed) == [(str(y), str(x)) for y, x in corners]
    assert np.array_equal(
        tifffile.imread(tmp_path / "mosaic.tif")[13:520, :1070], whole[13:520, :1070]
    )
