"""The output `shared_memory`, read in Python and in C."""

import json
import mmap
import os
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spectrad as client
from framed_sender import Sender
from harness import ROOT, product, send, spectrad, stream, wait_for
from reference import assert_close, noise, tone

RAMP = np.arange(1 << 24, dtype="<f4")
SIZE = 8192


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as short:  # The path of a socket has about 100 bytes.
        yield f"{short}/out"


def copying(path, when_slow="wait", stages=(), frame=SIZE, **keys):
    outputs = [{"shared_memory": path, "when_slow": when_slow}]
    return stream(product(list(stages), frame, outputs), **{"format": "rf32_le"} | keys)


def sent_meanwhile(daemon, samples, read):
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send, daemon.input(), samples)
        results = read()
        sending.result()
    return results


def memory_of(values):
    """The name of the mapping that they lie in."""
    with open("/proc/self/maps") as maps:
        for line in maps:
            first, end = (int(each, 16) for each in line.split()[0].split("-"))
            if first <= values.ctypes.data < end:
                return line


def stopped_reader(path):
    """A process that has taken one result, and then stands still."""
    script = f"import spectrad, time; r = spectrad.read({path!r}); print(flush=True)"
    script += "; x = next(r); time.sleep(999)"
    process = subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(ROOT / "client")},
    )
    process.stdout.readline()
    return process


def test_results_are_read_where_the_device_put_them_and_all_can_be_kept(serve, device, path):
    daemon = serve(copying(path, buffer="1MiB"), device)
    with client.read(path) as reader:
        results = sent_meanwhile(daemon, RAMP, reader.segment)
        assert "spectrad-results" in memory_of(results[0].values)
        assert not results[0].values.flags.writeable
    with client.read(path) as reader:  # The first one's memory is used again.
        sent_meanwhile(daemon, -RAMP, reader.segment)
    assert np.array_equal(np.ravel([each.values for each in results]), RAMP)


@pytest.mark.parametrize("when_slow", ["wait", "drop"])
@pytest.mark.parametrize(
    "keys",
    [
        {"stages": ["fft", "magnitude"], "frame": 65536, "channels": 24, "planar": 65536},
        {"stages": ["fft", "power", {"average": 12}], "frame": 65536},
        {"stages": ["fft"], "frame": [768, 1024]},
    ],
    ids=["several tasks", "a finished sum", "slabs"],
)
def test_every_kind_of_result_is_what_tcp_gives(serve, device, path, when_slow, keys):
    settings = copying(path, when_slow, **keys)
    settings["products"]["p"]["outputs"].append({"listen": 0})
    daemon = serve(
        settings, device, **({"device_memory": "8MiB"} if keys["frame"] != 65536 else {})
    )
    local, remote = client.read(path), client.read(daemon.output())
    local.description, remote.description  # noqa: B018
    samples = noise(np.random.default_rng(1), 1, 24 * 65536, False).astype("<f4")
    ours, theirs = sent_meanwhile(daemon, samples, local.segment), remote.segment()
    assert local.description == remote.description
    assert [(r.first_sample, r.frames, r.time) for r in ours] == [
        (r.first_sample, r.frames, r.time) for r in theirs
    ]
    assert np.array_equal([r.values for r in ours], [r.values for r in theirs])


def test_gaps_events_and_weights_come_too(serve, path):
    stages = ["fft", "power", {"detect": {"above": 20, "noise": 1}}]
    keys = {"protocol": "framed", "format": "cf32_le", "when_missing": "flag"}
    daemon = serve(copying(path, "wait", stages, 1024, **keys))
    reader, sender, payload = (
        client.read(path),
        Sender(daemon.input()),
        tone(4096, 1).astype("<c8").tobytes(),
    )
    sender.say(type="gap", first_sample=0, samples=1024)
    sender.say(payload, type="data", first_sample=1024, bytes=len(payload))
    sender.say(type="gap", first_sample=5120, samples=1024)
    sender.say(type="end", next_sample=6144)
    told = []
    while not told or not isinstance(told[-1], client.End):
        told.append(next(reader.messages()))
    assert told[0] == client.Gap(0, 1024, "sender")
    assert [m.weights.mean() for m in told if isinstance(m, client.Result)] == [1, 1, 1, 1, 0]
    assert [m.state for m in told if isinstance(m, client.Event)] == ["onset", "end"]
    sender.until(delivered=6144)  # Although the results are still in use.


def test_the_manuals_reader_in_c(serve, device, path, tmp_path):
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{ROOT}/client/c"]
    subprocess.run(
        ["cc", *flags, "-o", tmp_path / "c", ROOT / "docs/examples/consume.c"], check=True
    )
    daemon = serve(copying(path, "wait", ["fft", "power"], 1024, format="cf32_le"), device)
    with subprocess.Popen([tmp_path / "c", path], stdout=subprocess.PIPE, text=True) as reader:
        assert json.loads(reader.stdout.readline())["shape"] == [1, 1024]
        send(daemon.input(), tone(50 * 1024, 1).astype("<c8"))
        assert [reader.stdout.readline() for _ in range(50)] == ["bin 100\n"] * 50
        assert json.loads(reader.stdout.readline())["next_sample"] == 50 * 1024
        daemon.stop()
    assert reader.returncode == 0


def test_a_reader_that_stalls_gets_a_gap_and_delays_nobody(serve, path):
    daemon = serve(copying(path, "drop"))
    stalled, quick = client.read(path), client.read(path)
    for first in range(0, 2 * len(RAMP), 1 << 21):
        part = RAMP[first % len(RAMP) :][: 1 << 21]
        assert np.array_equal(
            np.ravel([r.values for r in sent_meanwhile(daemon, part, quick.segment)]), part
        )
    late = []
    while not late or late[-1].first_sample + SIZE < 2 * len(RAMP):
        late.append(next(stalled))
    assert all(each.values[0, 0] == each.first_sample % len(RAMP) for each in late)
    gaps = [gap for each in late for gap in each.gaps]
    assert {gap.cause for gap in gaps} == {"slow_reader"}
    assert sum(gap.samples for gap in gaps) + SIZE * len(late) == 2 * len(RAMP)


def test_what_a_killed_reader_had_not_taken_goes_to_the_next(serve, path):
    daemon = serve(copying(path, buffer="1MiB"))
    with stopped_reader(path) as process, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send, daemon.input(), RAMP)
        daemon.has_problem("shared_memory .* has when_slow: wait, and its reader does not keep up")
        process.kill()
        daemon.logged("reader process .* left")
        results = client.read(path).segment()
        sending.result()
    assert 0 < results[0].first_sample < 1 << 18
    assert np.array_equal(
        np.ravel([each.values for each in results]), RAMP[results[0].first_sample :]
    )


def test_a_reload_frees_the_stream_and_the_reader_learns_that_it_was_cut_off(serve, path):
    daemon = serve(copying(path, buffer="1MiB"))
    reader = client.read(path)

    def stall():
        wait_for(lambda: daemon.stream()["state"] == "waiting_for_output")
        assert daemon.reload(copying(path, "drop", buffer="1MiB")) is None

    sent_meanwhile(daemon, RAMP, stall)
    daemon.logged("did not give back its results, and was disconnected")
    with pytest.raises(ConnectionError, match="has disconnected this reader"):
        next(reader)


def test_a_result_that_is_kept_outlives_its_worker_and_holds_up_no_reload(serve, device, path):
    daemon = serve(copying(path), device)
    reader = client.read(path)
    (kept,) = sent_meanwhile(daemon, RAMP[:SIZE], reader.segment)
    os.kill(daemon.health()["devices"][0]["pid"], signal.SIGKILL)
    assert daemon.reload(copying(path, stages=["fft"])) is None
    results = sent_meanwhile(daemon, RAMP[: 3 * SIZE], reader.segment)
    assert_close(
        np.array([r.values[0] for r in results]), np.fft.rfft(RAMP[: 3 * SIZE].reshape(3, -1))
    )
    assert np.array_equal(kept.values[0], RAMP[:SIZE])
    assert daemon.health()["streams"][0]["state"] != "waiting_for_output"


def test_a_reader_cannot_write_and_nonsense_only_ends_its_own_connection(serve, path):
    daemon = serve(copying(path))
    reader = client.read(path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as other:
        other.connect(path)
        _, (file,), _, _ = socket.recv_fds(other, 99, 1)
        with pytest.raises(PermissionError):
            mmap.mmap(file, 4096)
        os.close(file)
        other.send(np.array([101, 4, 7, 0]).tobytes())  # It releases what it never had.
        wait_for(lambda: daemon.stream()["outputs"][0]["readers"] == 1)
    assert len(sent_meanwhile(daemon, RAMP[: 4 * SIZE], reader.segment)) == 4


def test_one_path_cannot_serve_twice_and_an_input_is_no_output(serve, path, tmp_path):
    settings = copying(path)
    settings["input"] = {"shared_memory": path, "format": "rf32_le"}
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": {"s": settings}}))
    assert "is already used at" in spectrad("check", tmp_path / "c.yaml", status=2).stderr
    settings["products"]["p"]["outputs"] = []
    serve(settings)
    with pytest.raises(client.Refused, match="is not a shared_memory output"):
        client.read(path)
