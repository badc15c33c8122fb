"""How samples come in, and what senders cannot do to the daemon."""

import os
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest
from harness import axis_values, connect, product, send, stream, wait_for
from reference import assert_close, encode, tone

SPECTRUM = [{"window": "hann"}, "fft", {"power": "spectrum"}]
TONE = tone(4096).astype("<c8").tobytes()


def peaks(segment):
    return segment.results.argmax(-1).ravel().tolist()


def test_a_second_sender_is_turned_away_and_the_first_goes_on(serve):
    daemon = serve(stream(product(SPECTRUM)))
    with connect(daemon.input()) as first:
        first.sendall(TONE[:5000])
        with connect(daemon.input()) as second, pytest.raises(ConnectionResetError):
            second.sendall(bytes(999))
            second.recv(1)
        first.sendall(TONE[5000:])
    assert peaks(daemon.reader().segment()) == [100] * 4
    daemon.logged("turned away sender")


def test_senders_that_follow_each_other_closely_are_all_served(serve):
    daemon = serve(stream(product([*SPECTRUM, {"average": "all"}]), buffer="64KiB"))
    address = daemon.input()
    for _ in range(20):
        with connect(address) as sender:
            sender.sendall(TONE * 8)
    reader = daemon.reader()
    assert [reader.segment().frames for _ in range(20)] == [[32]] * 20


def test_a_reset_ends_only_the_segment(serve):
    daemon = serve(stream(product(SPECTRUM)))
    with connect(daemon.input()) as sender:
        sender.sendall(TONE)
        wait_for(lambda: daemon.stream()["samples_received"] == 4096)
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    send(daemon.input(), TONE)
    reader = daemon.reader()
    assert [reader.segment().end["next_sample"] for _ in range(2)] == [4096, 8192]
    daemon.logged("was lost")


def test_a_sender_that_vanished_frees_the_port(serve):
    isolate = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run([*isolate, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("needs the right to make a network namespace")
    daemon = serve(stream(product(SPECTRUM), listen="7100"), options={"wrapper": isolate})
    inside = ["nsenter", "--net", "--target", str(daemon.process.pid)]
    with subprocess.Popen([*inside, "nc", "127.0.0.1", "7100"], stdin=subprocess.PIPE) as sender:
        try:
            daemon.logged("sender .* connected")
            subprocess.run([*inside, "ip", "link", "set", "lo", "down"], check=True)
            daemon.logged("sender .* was lost")
        finally:
            sender.kill()
    subprocess.run([*inside, "ip", "link", "set", "lo", "up"], check=True)
    subprocess.run([*inside, "nc", "-N", "127.0.0.1", "7100"], input=TONE, check=True)
    daemon.logged("left after 4096 samples")


def test_connect_outlasts_a_source_that_is_absent_comes_goes_and_returns(serve):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        daemon = serve(stream(product(SPECTRUM), connect=f"127.0.0.1:{server.getsockname()[1]}"))
        daemon.logged("cannot connect to")
        assert daemon.stream()["state"] == "connecting"
        reader = daemon.reader()
        server.listen()
        for visit in range(3):
            with server.accept()[0] as source:
                source.sendall(TONE + b"\1")
            segment = reader.segment()
            assert (segment.data[0]["first_sample"], peaks(segment)) == (visit * 4096, [100] * 4)


def test_a_full_ring_pushes_back_and_holds_up_no_other_stream(serve):
    daemon = serve(
        {"s": stream(product(["fft"]), buffer="1MiB"), "other": stream(product(SPECTRUM))}
    )
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send, daemon.input(), TONE * 2000)
        wait_for(lambda: daemon.stream()["state"] == "waiting_for_output")
        send(daemon.input("other"), TONE)
        assert peaks(daemon.reader("other").segment()) == [100] * 4
        assert not sending.done()
        segment = daemon.reader().segment()
    assert (sum(segment.frames), segment.gaps) == (8000, [])
    assert (daemon.health()["status"], daemon.health()["devices"][0]["restarts"]) == ("ok", 0)


def test_dropped_samples_are_a_gap_a_counter_and_a_log_line(serve):
    daemon = serve(
        stream(product([], 100), format="ru32_le", counts=True, buffer="1MiB", when_full="drop")
    )
    total = 4_000_000
    counter = np.arange(total, dtype="<u4")
    with connect(daemon.input()) as sender:
        sender.sendall(counter[: total // 2])
        wait_for(lambda: daemon.stream()["samples_dropped"] > 0)
        assert daemon.health()["status"] == "degraded"
        reader = daemon.reader()
        messages = [reader.next()]
        while messages[-1]["type"] != "end":
            messages.append(reader.next())
        sender.sendall(counter[total // 2 :])

    position, dropped, pending = 0, 0, iter(messages)
    while position < total:
        message = next(pending, None) or reader.next()
        if message["type"] == "end":
            assert message["next_sample"] == position + message["unused_samples"]
            position = message["next_sample"]
            continue
        assert message["first_sample"] == position
        if message["type"] == "gap":
            assert message["cause"] == "ring_full"
            dropped += message["samples"]
            position += message["samples"]
        else:
            values = message["values"].ravel()
            assert (values == counter[position : position + len(values)]).all()
            position += len(values)
    assert any(message["type"] == "data" for message in messages)
    assert (
        daemon.stream()["samples_dropped"] == dropped == total - daemon.stream()["samples_received"]
    )
    daemon.logged("the ring is full; dropping from sample")


def test_indices_and_frequencies_pass_32_bits(serve, tmp_path):
    path = tmp_path / "long.ci8"
    with path.open("wb") as sparse:
        sparse.seek(2 * 2**32)
        sparse.write(encode(tone(2**20, 0.5), "ci8")[0])
    stages = [{"slice": [[0, 1024]]}, *SPECTRUM]
    keys = {
        "sample_rate": 1024e3,
        "center_frequency": 11467285156.25,
        "start_time": "2026-01-01T00:00:00Z",
    }
    reader = serve(stream(product(stages, 2**20), file=str(path), format="ci8", **keys)).reader()
    segment = reader.segment()
    last = segment.data[-1]
    assert last["first_sample"] + (last["count"] - 1) * 2**20 == 2**32
    assert segment.end["next_sample"] == 2**32 + 2**20
    assert axis_values(reader.description["axes"][0])[peaks(segment)[-1]] == 11467385156.25


def test_times_follow_the_configured_start_across_segments(serve):
    daemon = serve(stream(product(SPECTRUM), sample_rate=3e6, start_time="2026-12-25T11:00:00Z"))
    reader = daemon.reader()
    for expected in ("2026-12-25T11:00:00.000000000Z", "2026-12-25T11:00:00.001365333Z"):
        send(daemon.input(), TONE)
        first = reader.segment().data[0]
        assert (first["time"], first["clock"]) == (expected, "config")


def test_without_a_start_time_each_segment_is_dated_by_its_arrival(serve):
    daemon = serve(stream(product(SPECTRUM), sample_rate=1e6))
    reader = daemon.reader()
    for _ in range(2):
        before = datetime.now(UTC)
        send(daemon.input(), TONE)
        first = reader.segment().data[0]
        assert first["clock"] == "arrival"
        assert before <= datetime.fromisoformat(first["time"]) <= datetime.now(UTC)


def test_a_repeated_file_is_a_segment_each_time(serve, tmp_path):
    (tmp_path / "tone.cf32").write_bytes(TONE)
    reader = serve(stream(product(SPECTRUM), file="../tone.cf32", repeat=True)).reader()
    assert [reader.segment().end["next_sample"] for _ in range(3)] == [4096, 8192, 12288]


def test_a_named_pipe_is_read_when_its_writer_comes(serve, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    daemon = serve(stream(product(SPECTRUM), file="../pipe"))
    (tmp_path / "pipe").write_bytes(TONE)
    assert peaks(daemon.reader().segment()) == [100] * 4
    wait_for(lambda: daemon.stream()["state"] == "ended")


@pytest.mark.parametrize(
    ("name", "planar"), [("cf64_be", 1), ("rf32_le", 5000), ("cu16_le", 3), ("ri24_be", 1)]
)
def test_the_generator_makes_tones_and_chirps_in_any_layout(serve, name, planar):
    generator = {
        "tones": [{"frequency": 1100, "amplitude": 0.5}],
        "chirps": [{"from": 1010, "to": 1400, "period": "7s"}],
        "samples": 15000,
    }
    keys = {
        "format": name,
        "channels": 2,
        "planar": planar,
        "sample_rate": 1000,
        "center_frequency": 1000,
    }
    daemon = serve(stream(product([], 15000), generator=generator, realtime=False, **keys))
    time = np.arange(15000) / 1000
    within = np.arange(15000) % 7000 / 1000
    expected = 0.5 * np.exp(2j * np.pi * 100 * time) + 0.25 * np.exp(
        2j * np.pi * (10 + 390 / 14 * within) * within
    )
    assert_close(daemon.reader().segment().results[0], encode(np.stack([expected] * 2), name)[1])


def test_the_generators_noise_has_its_level_and_follows_its_seed(serve):
    def noise(seed):
        return stream(
            product([], 100000), generator={"noise": 0.1, "seed": seed, "samples": 100000}
        )

    daemon = serve({"a": noise(1), "b": noise(1), "c": noise(2)})
    a, b, c = (daemon.reader(name).segment().results.ravel() for name in "abc")
    assert (a == b).all()
    assert np.mean(np.abs(a) ** 2) == pytest.approx(0.01, rel=0.02)
    assert abs(np.mean(a * c.conj())) < 2e-4
