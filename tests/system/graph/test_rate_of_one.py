"""A sensor that is read once a second has a rate, and an input without one has none."""

import numpy as np
import pytest
from harness import axis_values, load_file, spectrad

START = ["--start-time", "2030-01-01T00:00:00Z"]


@pytest.fixture
def tide(tmp_path):
    np.cos(np.arange(1024) * np.pi / 8).astype("<f4").tofile(path := tmp_path / "tide.rf32")
    return path


def test_it_dates_a_csv_file(tide, tmp_path):
    stages = ["--frame", 64, "--stages", "[fft, power, average: 2min, db]"]
    out = tmp_path / "out.csv"
    done = spectrad("process", tide, "--sample-rate", 1, *START, *stages, "-o", out)
    assert "default sample_rate" not in done.stderr
    times = [row.split(", ")[1] for row in out.read_text().splitlines()]
    minutes = [int(time[3:5]) + int(time[6:8]) / 60 for time in times]
    assert np.allclose(np.diff(minutes), 128 / 60)
    refusal = spectrad("process", tide, *START, *stages, "-o", tmp_path / "no.csv", status=2)
    assert "needs a sample_rate" in refusal.stderr


@pytest.mark.parametrize(("flags", "unit"), [(["--sample-rate", 1], "Hz"), ([], "1/px")])
def test_it_makes_the_axes_of_a_frame_those_of_time(tide, tmp_path, flags, unit):
    stages = ["--frame", "4x16", "--stages", "[fft, magnitude]"]
    spectrad("process", tide, *flags, *stages, "-o", tmp_path / "out.npy")
    values, (description, *_) = load_file(tmp_path / "out.npy")
    assert [axis["unit"] for axis in description["axes"]] == [unit, unit]
    assert axis_values(description["axes"][1])[values[0, 0, 0].argmax()] == 1 / 16
    assert (description["sample_rate"], description.get("rate_is_known", True)) == (1, bool(flags))
