"""`detect` against fixed limits, on spectra and on the levels of bands."""

import numpy as np
import pytest
from harness import connect, product, spectrad, stream

SPECTRUM = ["fft", {"power": "spectrum"}, "db"]
RADIO = {"frame": 64, "sample_rate": 64e3, "center_frequency": 1e6}
POINTS = [[990e3, -40], [1000e3, -20], [1000e3, -30], [1020e3, -30]]


def frames_with(*frames):
    """Each frame is a map from bins to their levels in dB."""
    spectra = np.zeros((len(frames), 64), complex)
    for spectrum, levels in zip(spectra, frames, strict=True):
        spectrum[list(levels)] = 10 ** (np.array(list(levels.values())) / 20)
    return np.fft.ifft(64 * spectra).reshape(1, -1)


def ends(run, *keys):
    events = [event for event in run.lines("event") if event["state"] == "end"]
    assert 2 * len(events) == len(run.lines("event"))
    return [tuple(event.get(key) for key in keys) for event in events]


def test_lines_join_the_points_and_nothing_beyond_them_is_watched(process):
    below = {-5: -30.1, 0: -30.1, 20: -30.1, 21: 0, -11: 0}
    samples = frames_with(below, {-5: -29}, {}, {0: -28}, {}, {19: -10, 20: -5}, {20: -8}, {})
    run = process(samples, [*SPECTRUM, {"detect": {"mask": POINTS}}], **RADIO)
    keys = ["first_sample", "samples", "center_frequency", "bandwidth", "level"]
    assert ends(run, *keys) == [
        (64, 64, 995e3, 1e3, 1),
        (192, 64, 1e6, 1e3, 2),
        (320, 128, 1020e3, 2e3, 25),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "990000,-40\n1000000,-20\n1000000,-30\n1020000,-30\n",
        "\ufeffFrequency (MHz);Limit (dBFS)\r\n0.99;-40\r\n\r\n1;-20\r\n1;-30\r\n1.02;-30;\r\n",
        '"990 kHz", -40 dB\n1MHz, -20\n# a step\n1e6, -30\n1.02 MHz, -30',
        "hz\tlevel\n990k\t-40\n1M\t-20\n1M\t-30\n1020k\t-30\n",
        "Frequenz [MHz];Grenze\n1,02;-30\n1;-30,0\n1,0;-20\n0,99;-40,00\n",
        "freq_khz\tlimit_db\n990,0\t-40\n1000\t-20\n1000\t-30\n1020\t-30,0\n",
        None,
    ],
)
def test_a_mask_in_a_file(process, tmp_path, text):
    name = "mask.CSV" if text else "mask.npy"
    (tmp_path / name).write_text(text) if text else np.save(tmp_path / name, POINTS)
    samples = frames_with({-5: -30.1, 21: 0}, {-5: -29}, {}, {20: -5})
    run = process(samples, [*SPECTRUM, {"detect": {"mask": name}}], **RADIO)
    assert ends(run, "level", "cut_short") == [(1, None), (25, True)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Frequency (kHz),Limit (g)\n0.1,1\n0.2,1", 'a level in "g", but its values are in'),
        ("Speed (RPM),Limit\n60,1\n120,1", 'not in "RPM"'),
        ("Hz,dB\n1,-20\n#N/A,-30\n400,-20", "m.csv:3: field 1 must be a frequency"),
        ("Limit (dBm)\n-60", 'a level in "dBm"'),
        ("cpm,Limit\n60,1\n120,1", 'not in "cpm"'),
        (
            "Hz;dB\n1.000;-20\n10.000;-20",
            "m.csv:2: 1.000 may have a decimal mark or a mark between",
        ),
        ("Limit\n10,5\n20,5", "m.csv:2: each row of a mask"),
        ('"99,6","-40,5"\n"199,6","-40,5"', "put semicolons between numbers with decimal commas"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(check, tmp_path, text, words):
    (tmp_path / "m.csv").write_text(text)
    chain = f"[fft, power, db, detect: {{mask: {tmp_path}/m.csv}}]"
    assert words in check(chain, frame=64, input={"sample_rate": 1000}).stderr


@pytest.mark.parametrize(
    "text",
    ["Band,Limit\n2.5 kHz,-20\n8 kHz,-20", "2.5 kHz,-20\n8 kHz,-20", "Hz,dB\n2500,-20\n8000,-20"],
)
def test_bands_are_watched_by_their_nominal_frequencies(process, tmp_path, text):
    (tmp_path / "m.csv").write_text(text)
    tones = np.cos(2 * np.pi * np.outer([2000, 2500, 8000, 10000], np.arange(4800)) / 48000).sum(0)
    chain = [
        "fft",
        {"power": "density"},
        {"bands": {"octave": "1/3"}},
        "db",
        {"detect": {"mask": "m.csv"}},
    ]
    run = process(tones[None], chain, frame=4800, sample_rate=48000)
    assert ends(run, "band") == [("2.5 kHz",), ("8 kHz",)]


@pytest.mark.parametrize(
    "last", ["bands: [[150, %d]]", "db, detect: {mask: [[150, -9], [%d, -9]]}"]
)
def test_the_slopes_of_a_zoom_are_warned_of(check, last):
    chain = f"[zoom: {{frequency: 200, decimate: 5}}, fft, power: density, {last}]"
    keys = {"frame": 64, "input": {"sample_rate": 1000, "format": "cf32_le"}, "status": 0}
    assert "flat from 120 Hz to 280 Hz" in check(chain % 290, **keys).stderr
    assert "flat from" not in check(chain % 279, **keys).stderr


def test_a_limit_for_each_bin_of_each_channel(process, tmp_path):
    limits = np.ones((2, 64))
    limits[1, -3] = 1e-3
    np.save(tmp_path / "mask.npy", limits)
    samples = np.repeat(frames_with({-3: -10}, {}), 2, 0)
    run = process(samples, [*SPECTRUM[:2], {"detect": {"mask": "mask.npy"}}], **RADIO)
    assert ends(run, "channel", "center_frequency", "level") == [(1, 997e3, 20)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(1, 1), (3, 2), (7, 1)]),
        ({"hysteresis": "3 dB"}, [(1, 5), (7, 1)]),
        ({"min_duration": "2ms"}, [(3, 2)]),
    ],
)
def test_bands_are_watched_each_by_itself(process, options, expected):
    samples = frames_with(
        *({5: level, 8: -25} for level in (-21, -19, -22, -19, -18, -22, -24, -1, -40))
    )
    bands = {
        "bands": {"ranges": {"a": [1002e3, 1006.5e3], "b": [1006.5e3, 1010e3], "c": [98e4, 99e4]}}
    }
    detect = {"detect": {"mask": {"a": -20, "b": "-30 dB"}} | options}
    run = process(samples, ["fft", {"power": "density"}, bands, "db", detect], **RADIO)
    found = ends(run, "band", "first_sample", "samples", "low_frequency", "high_frequency")
    own = [("a", 64 * first, 64 * count, 1002e3, 1006.5e3) for first, count in expected]
    assert found == [*own, ("b", 0, 64 * 9, 1006.5e3, 1010e3)]


def test_excursions_that_grow_together_are_joined(process):
    samples = frames_with({0: 0}, {0: 0, 6: 0}, {0: 0, 3: 0, 6: 3}, {})
    run = process(samples, [*SPECTRUM, {"detect": {"mask": -10}}], **RADIO)
    assert ends(run, "id", "joined", "bandwidth", "level") == [(1, 0, 1e3, 10), (0, None, 7e3, 13)]


def test_a_mask_is_replaced_live(serve, device, tmp_path):
    keys = {"sample_rate": 64e3, "center_frequency": 1e6}
    daemon = serve(
        stream(product([*SPECTRUM, {"detect": {"mask": -10}}], 64), **keys), device, control="c"
    )
    (tmp_path / "new.txt").write_text("990e3 -30\n1010e3 -30\n")
    flags = ["--socket", daemon.folder / "c", "--at"]
    spectrad("set", "s/p/detect", "mask=new.txt", *flags, 128, cwd=tmp_path)
    spectrad("set", "s/p/detect", "mask=-5", *flags, 256)
    assert "only a reload" in spectrad("set", "s/p/detect", "mask=", *flags, 512, status=2).stderr
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        sender.sendall(frames_with(*[{3: -20}] * 6).astype("c8").tobytes())
    end = reader.segment().events[-1]
    assert (end["first_sample"], end["samples"], end["level"]) == (128, 128, 10)


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ("db, detect: {mask: -60 dBm}", 'a level in "dBm", but its values are in dB(FS^2)'),
        ("detect: {mask: [[0, -60], [9, -60]]}", "for decibels, put db before it"),
        ("db, detect: {mask: [[600, -6], [900, -6]]}", "where the spectrum has no bin"),
        ("db, detect: {mask: [[1, -6], [90, -6], [50, -6]]}", "in the order of their frequencies"),
        ("db, detect: {mask: [-6, -6, -6]}", "has 3 levels in its mask, and 33 bins"),
        ("db, detect: {mask: [[1, -6], -6]}", "each row of a mask"),
        ("db, detect: {mask: -6, above: 3}", "leave out above"),
        ("db, detect: {above: 3, hysteresis: 1}", "a mask for its hysteresis"),
        ("db, detect: {mask: absent.csv}", "cannot read"),
    ],
)
def test_refusals(check, stages, words):
    assert words in check(f"[fft, power, {stages}]", frame=64, input={"sample_rate": 1000}).stderr


def test_bands_need_a_mask_that_names_them(check):
    chain = "[fft, power: density, bands: {ranges: {low: [1, 90]}}, db, detect%s]"
    keys = {"frame": 64, "input": {"sample_rate": 1000}}
    assert "a mask for the levels of bands" in check(chain % "", **keys).stderr
    assert 'did you mean "low"' in check(chain % ": {mask: {lwo: -3}}", **keys).stderr
