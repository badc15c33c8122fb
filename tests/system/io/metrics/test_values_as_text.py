"""Small results as text: in /metrics, in a .csv and in a .jsonl."""

import csv
import json
import re

import numpy as np
import pytest
from harness import product, send, spectrad, stream, wait_for

NAMES = ['=1+"1",x', "b\\c d"]
BANDS = [
    "fft",
    {"power": "density"},
    {"bands": {"ranges": {"@low": [500, 1500], "high": [1500, 3000]}}},
]
PEAKS = ["fft", {"power": "spectrum"}, {"peaks": 1}]
KEYS = {
    "sample_rate": 8000,
    "start_time": "2030-01-01T00:00:00Z",
    "channels": 2,
    "channel_names": NAMES,
}

# Two frames, of amplitudes 1 and 2. The channels have their tones at 1 and 2 kHz.
SAMPLES = (
    np.exp(0.25j * np.pi * np.outer(range(16), [1, 2])) * np.repeat([[1], [2]], 8, 0)
).astype("<c8")


def run(serve, stages, *outputs):
    daemon = serve(stream(product(stages, 8, list(outputs)), **KEYS))
    send(daemon.input(), SAMPLES)
    wait_for(lambda: daemon.stream()["results"] == 2)
    return daemon


def gauges(daemon):
    text = daemon.get("/metrics")[1].decode()
    return {
        labels: float(value)
        for labels, value in re.findall(r'spectrad_result{stream="s",product="p",(.*)} (\S+)', text)
    }


def test_the_latest_bands_are_gauges(serve):
    daemon = run(serve, BANDS, "metrics")
    first, second = (f"channel={json.dumps(name)}" for name in NAMES)
    expected = [(first, "@low", 4), (first, "high", 0), (second, "@low", 0), (second, "high", 4)]
    assert gauges(daemon) == pytest.approx(
        {f'{channel},band="{band}",unit="FS^2"': value for channel, band, value in expected},
        abs=1e-5,
    )
    assert (
        b'result_timestamp_seconds{stream="s",product="p"} 1893456000.00'
        in daemon.get("/metrics")[1]
    )


def test_a_peak_has_a_unit_for_each_of_its_numbers(serve):
    found = gauges(run(serve, PEAKS, {"metrics": None}))
    assert [labels.split('",', 2)[-1] for labels in found][-2:] == [
        'measure="frequency",unit="Hz"',
        'measure="level",unit="FS^2"',
    ]
    assert list(found.values()) == pytest.approx([1000, 4, 2000, 4], rel=1e-3)


@pytest.mark.parametrize(
    ("stages", "headings", "last"),
    [
        (BANDS, ["@low (FS^2)", "high (FS^2)"], [4, 0, 0, 4]),
        (PEAKS, ["peak 0 frequency (Hz)", "peak 0 level (FS^2)"], [1000, 4, 2000, 4]),
    ],
)
def test_a_table_has_a_header_whose_names_stay_text(serve, tmp_path, stages, headings, last):
    run(serve, stages, {"file": str(tmp_path / "t.csv")}).stop()
    header, *rows = csv.reader((tmp_path / "t.csv").read_text().splitlines())
    assert header == [
        "time",
        "first_sample",
        *(f"{name} {each}" for name in ("'" + NAMES[0], "b\\c d") for each in headings),
    ]
    assert [row[:2] for row in rows] == [
        ["2030-01-01T00:00:00.000000000Z", "0"],
        ["2030-01-01T00:00:00.001000000Z", "8"],
    ]
    assert list(map(float, rows[1][2:])) == pytest.approx(last, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("stages", [PEAKS, ["fft"], ["fft", "power", {"sum": 0}]])
def test_values_in_json_are_those_of_a_npy(serve, tmp_path, stages):
    run(
        serve,
        stages,
        {"file": str(tmp_path / "v.jsonl"), "values": True},
        {"file": str(tmp_path / "v.npy")},
    ).stop()
    lines = list(map(json.loads, (tmp_path / "v.jsonl").read_text().splitlines()))
    assert [line["type"] for line in lines] == ["description", "segment", "data", "data", "end"]
    values, stored = (
        np.array([line["values"] for line in lines[2:4]], "f4"),
        np.load(tmp_path / "v.npy"),
    )
    assert np.array_equal(values.view("c8")[..., 0] if np.iscomplexobj(stored) else values, stored)


@pytest.mark.parametrize(
    ("output", "stages", "words"),
    [
        ("metrics", BANDS[:2], "at most 1000 values, and these have 32768: put bands, peaks"),
        ({"file": "v.jsonl", "values": True}, BANDS[:2], "at most 16384 values"),
        ({"file": "v.csv"}, [], "at most 16000 values"),
        ({"file": "v.npy", "values": True}, BANDS, "values is for a .jsonl file"),
        ("metrics", BANDS, "add http"),
    ],
)
def test_refusals(tmp_path, output, stages, words):
    (tmp_path / "c.yaml").write_text(
        json.dumps({"streams": {"s": stream(product(stages, 16384, [output]), **KEYS)}})
    )
    assert words in spectrad("check", tmp_path / "c.yaml", status=2).stderr


@pytest.mark.parametrize(
    ("stages", "words"), [(PEAKS, "peak 4 FS^2 at 1 kHz"), (BANDS, "peak 4 FS^2 at @low")]
)
def test_tail_tells_a_level_and_where_it_is(serve, stages, words):
    daemon = serve(stream(product(stages, 8), **KEYS))
    send(daemon.input(), SAMPLES)
    assert words in spectrad("tail", daemon.output(), "-n", 2).stdout


def test_occupancy_of_each_bin_is_a_table(serve):
    daemon = run(serve, ["fft", {"power": "spectrum"}, {"above": 2}], {"file": "o.csv"})
    daemon.stop()
    rows = list(csv.reader((daemon.folder / "o.csv").read_text().splitlines()))
    assert (rows[0][3][-22:], rows[1][3], rows[2][3]) == ("frequency 1000 (share)", "0", "1")
