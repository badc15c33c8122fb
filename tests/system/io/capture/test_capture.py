"""The output `capture`: the samples around each event, as SigMF."""

import json
import os
import signal

import numpy as np
import pytest
from disks import as_seen_by, small_disk
from harness import connect, load_file, product, send, spectrad, stream, wait_for
from peers import ask_peer, needs_peers
from reference import encode

SPECTRUM = ["fft", {"power": "spectrum"}, "db"]
MASKED = [*SPECTRUM, {"detect": {"mask": -20}}]
RADIO = {"sample_rate": 64e3, "center_frequency": 1e6, "start_time": "2030-01-01T00:00:00Z"}

VALIDATE = """
import json, sys, sigmf
files = [sigmf.fromfile(name) for name in sys.argv[1:]]
for file in files:
    file.validate()
print(json.dumps([len(file.read_samples()) for file in files]))
"""


def bursts(frames, *spans, turns=0.25):
    """Faint noise, and a tone in those spans of frames of 64."""
    samples = np.random.default_rng(1).normal(0, 0.01, (64 * frames, 2)) @ [1, 1j]
    for first, end in spans:
        samples[64 * first : 64 * end] += 0.5 * np.exp(
            2j * np.pi * turns * np.arange(64 * first, 64 * end)
        )
    return samples.astype("<c8")


def capturing(folder, keys=None, stages=MASKED, **options):
    output = {
        "capture": f"{folder}/b-{{time}}.sigmf-meta",
        "before": "2ms",
        "after": "3ms",
    } | options
    return stream(product(stages, 64, [output]), **RADIO | (keys or {}))


def captures(folder):
    """Each one's first sample, bytes and description, in order."""
    found = [
        (path.with_suffix(".sigmf-data").read_bytes(), json.loads(path.read_text()))
        for path in folder.glob("*.sigmf-meta")
    ]
    return sorted(
        ((meta["captures"][0]["core:global_index"], data, meta) for data, meta in found),
        key=lambda each: each[0],
    )


def spans_of(folder, samples):
    """In frames. It asserts that the bytes are the stream's own."""
    for first, data, _ in captures(folder):
        assert data == samples[first:].tobytes()[: len(data)]
    return [(first / 64, (first + len(data) / 8) / 64) for first, data, _ in captures(folder)]


def run(serve, described, *segments, device="cpu"):
    daemon = serve(described, device)
    for samples in segments:
        send(daemon.input(), samples)
    daemon.stop()
    return daemon


@needs_peers
@pytest.mark.parametrize(
    ("name", "keys", "frames", "detect", "count"),
    [
        ("urh_esaver.cs8", {"sample_rate": 1e6}, 8, {"above": 20, "min_duration": "2ms"}, 3),
        ("dmr_call_48k.sigmf-data", {}, 2, {"above": 20, "min_duration": "10ms"}, 26),
    ],
)
def test_each_burst_of_a_real_recording_is_captured_once(
    serve, device, recordings, tmp_path, name, keys, frames, detect, count
):
    outputs = [{"capture": f"{tmp_path}/b.sigmf-meta", "before": "1ms", "after": "1ms"}]
    stages = [
        {"window": "hann"},
        "fft",
        {"power": "density"},
        {"average": frames},
        "db",
        {"detect": detect},
    ]
    source = {"file": str(recordings / name), "realtime": False} | keys
    daemon = serve({"input": source, "products": {"p": product(stages, 64, outputs)}}, device)
    wait_for(lambda: daemon.stream()["state"] == "ended")
    daemon.stop()
    found, whole = captures(tmp_path), (recordings / name).read_bytes()
    assert [len(meta["annotations"]) for _, _, meta in found] == [1] * count
    size = 2 if name.endswith("cs8") else 8
    assert all(data == whole[size * first :][: len(data)] for first, data, _ in found)
    lengths = ask_peer(VALIDATE, *tmp_path.glob("*.sigmf-meta"))
    assert sorted(lengths) == sorted(len(data) // size for _, data, _ in found)


def test_margins_shared_files_and_the_ends_of_segments(serve, device, tmp_path):
    one, other = bursts(100, (1, 3), (20, 22), (26, 27), (40, 41), (98, 100)), bursts(20, (0, 2))
    run(serve, capturing(tmp_path), one, other, device=device)
    assert spans_of(tmp_path, np.concatenate([one, other])) == [
        (0, 6),
        (18, 30),
        (38, 44),
        (96, 100),
        (100, 105),
    ]
    meta = captures(tmp_path)[1][2]
    assert meta["captures"] == [
        {
            "core:sample_start": 0,
            "core:global_index": 1152,
            "core:frequency": 1e6,
            "core:datetime": "2030-01-01T00:00:00.018000000Z",
        }
    ]
    keys = [
        f"core:{key}"
        for key in ("sample_start", "sample_count", "freq_lower_edge", "freq_upper_edge")
    ]
    assert [[each[key] for key in keys] for each in meta["annotations"]] == [
        [128, 128, 1015500, 1016500],
        [512, 64, 1015500, 1016500],
    ]


@pytest.mark.parametrize("reductions", [[{"max": 4}], [{"max": 2}, {"max": 2}]], ids=["one", "two"])
def test_an_event_longer_than_the_ring_goes_through_a_killed_worker(serve, tmp_path, reductions):
    samples = bursts(8000, (400, 7000), (7600, 7640))
    stages = [*SPECTRUM, *reductions, {"detect": {"mask": -20, "min_duration": "30ms"}}]
    daemon = serve(capturing(tmp_path, {"buffer": "512KiB"}, stages, before="100ms"))
    with connect(daemon.input()) as sender:
        sender.sendall(samples[:100_000])
        os.kill(wait_for(lambda: daemon.health()["devices"][0].get("pid")), signal.SIGKILL)
        sender.sendall(samples[100_000:])
    wait_for(lambda: daemon.stream()["outputs"][0]["captures"] == 2)
    assert spans_of(tmp_path, samples) == [(300, 7003), (7500, 7643)]


def test_a_capture_is_whole_while_its_stream_is_silent(serve, tmp_path):
    daemon, samples = serve(capturing(tmp_path)), bursts(15, (10, 12))
    with connect(daemon.input()) as sender:
        sender.sendall(samples)
        wait_for(
            lambda: [
                meta["annotations"][0]["core:sample_count"]
                for _, _, meta in captures(tmp_path)
                if meta["annotations"]
            ]
            == [128]
        )
        daemon.process.kill()
    assert spans_of(tmp_path, samples) == [(8, 15)]


def test_the_limit_skips_and_counts_and_keep_deletes(serve, tmp_path):
    samples = bursts(1300, *[(first, first + 1) for first in (*range(100, 200, 20), 1200)])
    daemon = serve(capturing(tmp_path, limit="2/s", keep=2))
    send(daemon.input(), samples)
    wait_for(lambda: daemon.stream()["outputs"][0]["captures"] == 3)
    assert daemon.stream()["outputs"][0]["events_skipped"] == 3
    assert (
        b'.sigmf-meta"} 3\n'
        in daemon.get("/metrics")[1].split(b"spectrad_events_skipped_total{")[1]
    )
    assert spans_of(tmp_path, samples) == [(118, 124), (1198, 1204)]
    daemon.stop()
    run(serve, capturing(tmp_path, keep=2), bursts(20, (5, 6)))
    assert [first // 64 for first, _, _ in captures(tmp_path)] == [3, 1198]


def test_a_carrier_is_cut_at_the_longest(serve, tmp_path):
    samples = bursts(500, (10, 400))
    run(serve, capturing(tmp_path, longest="50ms"), samples)
    assert spans_of(tmp_path, samples) == [(8, 58)]
    assert "may go on" in captures(tmp_path)[0][2]["annotations"][0]["core:comment"]


@pytest.mark.parametrize(
    "keys",
    [
        {"format": "ci12"},
        {"format": "cu4", "bit_order": "low"},
        {"format": "ci16_be", "planar": 48},
    ],
)
def test_what_sigmf_has_no_name_for_becomes_floats(serve, tmp_path, keys):
    storage = {key: value for key, value in keys.items() if key != "format"}
    data, values = encode(np.array([bursts(30, (10, 12)), bursts(30)]), keys["format"], **storage)
    run(serve, capturing(tmp_path, keys | {"channels": 2}), data)
    ((first, stored, meta),) = captures(tmp_path)
    assert (first, meta["global"]["core:datatype"]) == (512, "cf32_le")
    assert np.allclose(np.frombuffer(stored, "<c8").reshape(-1, 2).T, values[:, 512:960], rtol=1e-6)


@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_only_the_band(serve, tmp_path, sideband):
    time = np.arange(64 * 400)
    samples = bursts(400, (100, 300)) + 0.09 * np.exp(-0.5j * np.pi * time).astype("c8")
    samples = samples if sideband == "upper" else samples.conj()
    run(
        serve,
        capturing(tmp_path, {"sideband": sideband}, only_band=True, before="20ms", after="20ms"),
        samples,
    )
    ((_, stored, meta),) = captures(tmp_path)
    assert (meta["global"]["core:sample_rate"], meta["captures"][0]["core:frequency"]) == (
        2000,
        1016e3,
    )
    assert [meta["annotations"][0][f"core:sample_{key}"] for key in ("start", "count")] == [40, 400]
    band = np.frombuffer(stored, "<c8")
    assert (len(band), abs(band[50:430] - 0.5).max() < 0.01, abs(band[8:30]).max() < 0.01) == (
        480,
        True,
        True,
    )


@pytest.mark.parametrize("options", [{}, {"only_band": True, "before": "20ms"}])
def test_a_capture_reads_back_at_its_frequency_and_level(serve, tmp_path, options):
    keys = {"sideband": "lower", "scale": 2, "unit": "V"}
    run(serve, capturing(tmp_path, keys, **options), bursts(400, (100, 300)))
    stages = "[window: hann, fft, power: spectrum, max: all, db, peaks: 1]"
    spectrad(
        "process",
        *tmp_path.glob("*.sigmf-meta"),
        "--frame",
        64,
        "--stages",
        stages,
        "-o",
        tmp_path / "o.npy",
    )
    values, (description, *_) = load_file(tmp_path / "o.npy")
    assert (description["unit"], *values.ravel()) == (
        "dB(V^2)",
        pytest.approx(984e3, abs=100),
        pytest.approx(0, abs=0.2),
    )


def test_reloads_and_a_new_frequency(serve, tmp_path):
    described, samples = capturing(tmp_path), bursts(20, (9, 11))
    daemon = serve(described, control="c")
    for buffer in ("1MiB", "2MiB"):
        described["input"]["buffer"] = buffer
        send(daemon.input(), samples)
        assert daemon.reload(described) is None
    spectrad(
        "set", "s/input", "center_frequency=2MHz", "--at", 64 * 50, "--socket", daemon.folder / "c"
    )
    send(daemon.input(), samples)
    daemon.stop()
    assert spans_of(tmp_path, np.tile(samples, 3)) == [(7, 14), (27, 34), (47, 50), (50, 54)]
    assert [meta["captures"][0]["core:frequency"] for _, _, meta in captures(tmp_path)] == [
        1e6
    ] * 3 + [2e6]


def test_a_full_disk_skips_captures_and_the_results_go_on(serve, tmp_path):
    described = capturing(tmp_path / "disk")
    described["products"]["p"]["outputs"].append({"file": str(tmp_path / "r.npy")})
    daemon = serve(described, options={"wrapper": small_disk(tmp_path / "disk", full=True)})
    send(daemon.input(), bursts(20, (9, 11)))
    daemon.has_problem("No space left")
    as_seen_by(daemon, tmp_path / "disk/filler").unlink()
    send(daemon.input(), bursts(20, (9, 11)))
    wait_for(lambda: daemon.stream()["outputs"][0]["captures"] == 1)
    assert daemon.stream()["outputs"][0]["events_skipped"] == 1
    assert len(list(as_seen_by(daemon, tmp_path / "disk").iterdir())) == 2
    daemon.stop()
    assert len(load_file(tmp_path / "r.npy")[0]) == 40


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"stages": SPECTRUM}, "capture needs events"),
        ({"stages": [*SPECTRUM, {"max": "all"}, MASKED[-1]]}, "a number of frames, not all"),
        ({"keys": {"buffer": "1MiB"}, "before": "1min"}, "the samples that outputs hold"),
        ({"keys": {"when_missing": "flag"}}, "leave out when_missing"),
        ({"before": 0.5}, "a duration with its unit"),
        ({"limit": 5}, "such as 100/h"),
        ({"capture": "b.npy"}, "ends in .sigmf-meta"),
    ],
)
def test_refusals(tmp_path, change, words):
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": {"s": capturing(tmp_path, **change)}}))
    assert words in spectrad("check", tmp_path / "c.yaml", status=2).stderr
