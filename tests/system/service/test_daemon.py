"""The daemon's life: health, log, signals, a lost worker, and what it costs to keep."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import ANY_PORT, connect, example, load_file, product, send, stream, wait_for
from reference import assert_close, encode, noise, tone, welch

TONE = tone(4096).astype("<c8").tobytes()
DENSITY = [{"window": "hann"}, "fft", {"power": "density"}]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except OSError:
        return True


def test_health_counts_finished_work(serve, device):
    daemon = serve(stream(product(DENSITY)), device)
    assert daemon.get("/healthz")[0] == 200
    assert daemon.health()["devices"][0]["blocks"] == 0
    send(daemon.input(), TONE)
    daemon.reader().segment()
    health = daemon.health()
    (worker,), (flow,) = health["devices"], health["streams"]
    assert (health["status"], worker["name"], worker["state"], worker["restarts"]) == (
        "ok",
        device,
        "running",
        0,
    )
    assert worker["pid"] in daemon.pids()[1:]
    assert worker["blocks"] > 0
    assert (flow["samples_received"], flow["samples_dropped"], flow["results"]) == (4096, 0, 4)


def test_the_daemon_never_loads_cuda(serve, device):
    maps = Path(f"/proc/{serve(stream(product(DENSITY)), device).process.pid}/maps").read_text()
    assert not any(library in maps for library in ("libcuda", "libcufft", "libfftw"))


def test_silence_degrades_health_only_past_its_timeout(serve):
    daemon = serve(stream(product(DENSITY), idle_timeout="1s"))
    wait_for(lambda: daemon.health()["status"] == "degraded")
    assert daemon.get("/healthz")[0] == 200
    daemon.logged("health is degraded: s: no samples for")
    address = daemon.input()
    wait_for(lambda: send(address, bytes(8)) or daemon.health()["status"] == "ok")


def test_http_is_read_only_and_outlasts_idle_and_bad_connections(serve):
    daemon = serve(stream(product(DENSITY)))
    assert daemon.get("/nothing")[0] == 404
    assert daemon.get("/healthz", "POST")[0] == 405
    assert daemon.get("/healthz?x=1", "HEAD") == (200, b"")
    with connect(daemon.http) as rude:
        rude.sendall(b"\0\1\2 nonsense\r\n\r\n")
        assert rude.recv(100).startswith(b"HTTP/1.1 400")
    idle = [connect(daemon.http) for _ in range(300)]
    assert daemon.health()["status"] == "ok"
    for connection in idle:
        connection.close()


def test_the_log_has_a_summary_connections_and_rates(serve):
    daemon = serve(stream(product(DENSITY), sample_rate=2e6), log={"rates_every": "100ms"})
    daemon.reader()
    send(daemon.input(), TONE)
    for line in (
        r"s: input listen 127.0.0.1:\d+: cf32_le, 2 MS/s",
        r"s/p: shape \[1, 1024\] of <f4; unit FS\^2/Hz",
        r"s/p: reader \S+ connected",
        r"s: sender \S+ left after 4096 samples",
        r"s: \w+, [\d.]+ kS/s in, .* 0 dropped, 1 reader",
        r"all streams are idle",
    ):
        daemon.logged(line)


def test_repeats_in_the_log_are_limited(serve):
    daemon = serve(stream(product(DENSITY, outputs=[{"listen": ANY_PORT}])))
    address = daemon.input()
    for _ in range(200):
        send(address, b"\1")
    daemon.stop()
    assert 10 <= daemon.log.count("did not make a whole sample") < 40
    assert daemon.log.count("sender") < 40


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_what_was_received(serve, device, ending):
    outputs = [{"listen": ANY_PORT}, {"file": "out.npy"}]
    daemon = serve(
        stream(product([*DENSITY, {"average": "all"}], outputs=outputs)),
        device,
        {"start_new_session": True},
    )
    reader, workers = daemon.reader(), daemon.pids()[1:]
    with connect(daemon.input()) as sender:
        wait_for(lambda: "sender" in daemon.stream()["input"])
        sender.sendall(TONE)
        os.killpg(daemon.process.pid, ending)
        assert reader.segment().frames == [4]
    assert reader.next() is None
    assert daemon.process.wait() == 0
    assert load_file(daemon.folder / "out.npy")[0].shape == (1, 1, 1024)
    wait_for(lambda: all(map(has_ended, workers)))  # On a busy GPU, after the daemon has.


def test_a_reader_that_never_comes_does_not_keep_the_daemon_past_its_deadline(serve):
    daemon = serve(stream(product(DENSITY)), shutdown_timeout="200ms")
    send(daemon.input(), TONE)
    daemon.stop()
    assert "its last results are not delivered" in daemon.log


def test_workers_end_with_the_daemon_even_when_stopped(serve):
    daemon = serve(stream(product(DENSITY)))
    (worker,) = daemon.pids()[1:]
    os.kill(worker, signal.SIGSTOP)
    daemon.close()
    wait_for(lambda: has_ended(worker))


def test_a_killed_worker_is_replaced_in_the_middle_of_an_average(serve, device):
    daemon = serve(
        stream(product([*DENSITY, {"average": 700}]), format="ci8", buffer="1MiB"), device
    )
    data, values = encode(noise(np.random.default_rng(5), 1, 2**21), "ci8")
    with ThreadPoolExecutor() as pool:
        segment = pool.submit(daemon.reader().segment)
        with connect(daemon.input()) as sender:
            sender.sendall(data[: 2**21])
            worker = wait_for(
                lambda: (now := daemon.health()["devices"][0])["blocks"] and now["pid"]
            )
            os.kill(worker, signal.SIGSTOP)
            sender.sendall(data[2**21 : 2**21 + 2**18])
            os.kill(worker, signal.SIGKILL)
            sender.sendall(data[2**21 + 2**18 :])
    assert_close(segment.result().results, welch(values, 1024, 0, 700))
    assert daemon.health()["devices"][0]["restarts"] == 1
    daemon.logged(f"{device}: its worker")


def test_an_idle_daemon_sleeps(serve, device):
    daemon = serve(stream(product(DENSITY)), device)
    with connect(daemon.input()) as sender:
        sender.sendall(TONE)
        daemon.reader().next()
        daemon.wait_for_standbys()
        before = daemon.cpu_seconds()
        time.sleep(4)
        assert daemon.cpu_seconds() - before < 0.04


def test_the_example_is_small_and_does_not_grow(serve):
    daemon = serve("devices: cpu\n" + example("basic.yaml"))
    data, memory = np.random.default_rng(6).bytes(2**26), []
    for _ in range(6):
        send(daemon.input("radio"), data)
        memory.append(daemon.data_memory())
    assert daemon.memory() < 200e6
    assert memory[-1] < memory[1] + 1e6
