"""Filterbank files, rtl_power's CSV, and pictures."""

import csv
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import load_file, product, send, spectrad, stream, wait_for
from PIL import Image
from reference import noise, tone
from spectrad import load_events

RATE = ["--format", "cf32_le", "--sample-rate", 1024, "--center-frequency", "100M"]
START = ["--start-time", "2030-01-01T06:00:00Z"]
POWER = [{"window": "hann"}, "fft", {"power": "spectrum"}]
WATERFALL = np.s_[282 : 282 + 512, 90 : 90 + 1024]
GREY = [200, 200, 200]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def process(samples, output, *flags, status=0):
    samples.T.astype("<c8").tofile("in.raw")
    return spectrad("process", "in.raw", "-o", output, *flags, status=status)


def stages(*names):
    return ["--stages", json.dumps(names)]


def read_filterbank(path):
    def word():
        return file.read(*struct.unpack("<i", file.read(4))).decode()

    header = {}
    with open(path, "rb") as file:
        assert word() == "HEADER_START"
        while (key := word()) != "HEADER_END":
            if key == "source_name":
                header[key] = word()
            else:
                form = "<d" if key.startswith(("f", "ts", "src")) else "<i"
                (header[key],) = struct.unpack(form, file.read(struct.calcsize(form)))
        return header, np.fromfile(file, "<f4").reshape(-1, header["nifs"], header["nchans"])


def picture(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB")).astype(int)


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("last", [[], ["shift"], ["shift", {"slice": [[3, 9]]}]])
@pytest.mark.parametrize("frame", [15, 16])
def test_a_filterbank_has_the_arrays_values_at_their_frequencies(frame, last, precision):
    samples = noise(np.random.default_rng(frame), 2, 5000)
    flags = [*RATE, *START, "--channels", 2, "--frame", frame, "--precision", precision]
    for name in ("out.npy", "out.FIL"):
        process(samples, name, *flags, *stages(*POWER, {"average": 2}, *last))
    rows, (description, *_) = load_file("out.npy")
    (axis,) = description["axes"]
    hertz = np.roll(axis["start"] + axis["step"] * np.arange(axis["size"]), axis["roll"])
    order = np.argsort(-hertz)
    header, values = read_filterbank("out.FIL")
    assert np.array_equal(values, rows[..., order].astype("f4"))
    stated = 1e6 * (header["fch1"] + header["foff"] * np.arange(header["nchans"]))
    assert stated == pytest.approx(hertz[order], abs=1e-6)
    assert (header["tstart"], header["tsamp"]) == (62502.25, 2 * frame / 1024)


def test_each_segment_gets_a_filterbank_file_with_its_own_time(serve):
    outputs = [{"file": str(Path("beam.fil").absolute())}]
    daemon = serve(stream(product(POWER, 1024, outputs), sample_rate=1024, start_time=START[1]))
    for frames in (3, 2):
        send(daemon.input(), tone(1024 * frames + 512).astype("<c8").tobytes())
    daemon.stop()
    (first, early), (second, late) = map(read_filterbank, ["beam.fil", "beam-1.fil"])
    assert (len(early), len(late), len(list(Path().glob("*.fil")))) == (3, 2, 2)
    assert 86400 * (second["tstart"] - first["tstart"]) == pytest.approx(3.5, abs=2e-6)


@pytest.mark.parametrize(
    ("front", "overlap"),
    [
        ([{"polyphase": 16}], 0),
        ([{"polyphase": 5}], "50%"),
        ([{"window": "hann"}], "75%"),
        ([{"zoom": {"frequency": "100MHz", "decimate": 2}}, {"polyphase": 4}], 0),
    ],
    ids=str,
)
def test_a_pulse_lies_at_its_own_time_in_a_filterbank_and_in_its_event(front, overlap):
    pulse = np.arange(8192) == 4000
    flags = [*RATE, *START, "--frame", 64, "--overlap", overlap]
    process(pulse, "out.fil", *flags, *stages(*front, "fft", "power"))
    header, rows = read_filterbank("out.fil")
    energies = rows.sum((1, 2))
    middles = 86400 * (header["tstart"] - 62502.25) + header["tsamp"] * (np.arange(len(rows)) + 0.5)
    tolerance = header["tsamp"] / 4
    assert np.average(middles, weights=energies) == pytest.approx(4000 / 1024, abs=tolerance)

    detect = {"detect": {"noise": float(rows.max()) / 10, "above": 9}}
    process(pulse, "out.jsonl", *flags, *stages(*front, "fft", "power", detect))
    (event,) = load_events("out.jsonl")
    assert event.first_sample <= 4000 < event.first_sample + event.samples
    assert event.duration <= 2 * header["tsamp"]


def test_rtl_powers_lines_have_the_time_the_band_and_the_levels():
    process(tone(3 * 1024, 0.1), "scan.csv", *RATE, *START, "--frame", 256)
    with open("scan.csv", newline="") as file:
        lines = list(csv.reader(file, skipinitialspace=True))
    assert [line[:6] for line in lines] == [
        ["2030-01-01", f"06:00:0{second}", "99999488", "100000512", "4", "4"] for second in range(3)
    ]
    levels = np.array([line[6:] for line in lines], float)
    assert (levels.shape, lines[0][-1]) == ((3, 257), lines[0][-2])
    assert (99999488 + 4 * levels.argmax(1) == 100_000_100).all()
    assert (levels.max(1) == round(-20 - 10 * np.log10(1.5 * 4), 2)).all()


def test_rotated_csv_files_keep_their_limit_and_every_line(serve):
    outputs = [{"file": str(Path("scan.csv").absolute()), "rotate": "32KiB"}]
    daemon = serve(stream(product([*POWER, "db"], 1024, outputs), sample_rate=1024))
    send(daemon.input(), bytes(8 * 1024 * 20))
    daemon.stop()
    texts = [path.read_text() for path in Path().glob("*.csv")]
    assert max(map(len, texts)) <= 32768
    assert [line.count("-300.00") for line in "".join(texts).splitlines()] == [1025] * 20


@pytest.mark.parametrize(("frame", "frames"), [(1024, 4096), (32768, 16)])
def test_a_picture_shows_a_burst_of_one_bin_where_and_when_it_was(frame, frames):
    samples = 0.01 * noise(np.random.default_rng(1), 1, frame * frames)[0]
    quarter = len(samples) // 4
    samples[quarter : 2 * quarter] += tone(quarter, 0.1)
    process(samples, "look.png", *RATE, "--frame", frame)
    brightness = picture("look.png")[WATERFALL].sum(2)
    lines, columns = np.nonzero(brightness >= brightness.max() - 20)
    assert (set(lines), set(columns)) == (set(range(128, 256)), {512 + 100})


def test_a_picture_of_silence_in_two_channels_has_a_part_for_each():
    process(np.zeros((2, 4096)), "look.png", "--format", "cf32_le", "--channels", 2, "--frame", 64)
    assert picture("look.png").shape == (1700, 1240, 3)


def test_the_daemon_draws_as_it_goes_and_leaves_time_without_results_grey(serve):
    outputs = [{"file": str(Path("look.png").absolute())}]
    daemon = serve(stream(product([*POWER, "db"], 1024, outputs), sample_rate=1024))
    for samples in (1024, 512, 512, 512, 512, 1024):
        send(daemon.input(), tone(samples).astype("<c8").tobytes())
    wait_for(lambda: len(picture("look.png")) == 850)
    daemon.stop()
    grey = (picture("look.png")[WATERFALL] == GREY).all((1, 2))
    assert np.array_equal(np.flatnonzero(grey), np.arange(128, 384))


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("out.png", [*RATE, *stages(*POWER)], "end the stages with db"),
        ("out.png", [*RATE, "--channels", 9], "at most 8 channels"),
        ("out.png", [*RATE, "--frame", "8x8"], "one frequency axis"),
        ("out.csv", [*RATE, "--channels", 2], "one channel"),
        ("out.fil", [*RATE, *stages("fft")], "real spectra"),
        ("out.fil", [*RATE, *stages("power")], "real spectra"),
        ("out.fil", [*RATE, *stages(*POWER, {"average": "all"})], "not all"),
        ("out.fil", RATE[:2], "sample_rate"),
        ("out.fil", ["in.raw", *RATE], "one segment"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(name, flags, cause):
    assert cause in process(tone(9 * 8192), name, *flags, status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["in.raw"]
