"""Real workers that hang, crash, lie and fail to start, and the results that come through."""

import ctypes
import os
import random
import signal
import stat
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from harness import connect, product, send, spectrad, stream, wait_for
from reference import assert_close, encode, noise, welch

DENSITY = [{"window": "hann"}, "fft", {"power": "density"}]
DATA, VALUES = encode(noise(np.random.default_rng(7), 1, 2**20), "ci8")
CHAOS_FAULTS = int(os.environ.get("SPECTRAD_CHAOS_FAULTS", "40"))


def averaged(frames=300):
    return stream(product([*DENSITY, {"average": frames}]), format="ci8", buffer="256KiB")


def first_device(daemon):
    return daemon.health()["devices"][0]


def drill(daemon, fault, device, status=0):
    return spectrad(
        "drill", fault, "--device", device, "--socket", daemon.folder / "c", status=status
    )


def test_two_workers_give_the_results_of_one(serve, device):
    results = []
    for devices in ([device], [device, device], ["cpu", device]):
        daemon = serve(averaged(), devices)
        wait_for(lambda now=daemon: all(d["state"] == "running" for d in now.health()["devices"]))
        send(daemon.input(), DATA * 8)
        results.append(daemon.reader().segment().results)
        assert all(worker["blocks"] > 0 for worker in daemon.health()["devices"])
    assert_close(results[0], welch(np.tile(VALUES, 8), 1024, 0, 300))
    assert_close(results[1], results[0])
    assert_close(results[2], results[0])


@pytest.mark.parametrize("standby", [True, False])
def test_drills_lose_nothing_and_never_quarantine(serve, device, standby):
    watchdog = {"stall_timeout": "500ms", "standby": standby, "quarantine_after": 1}
    daemon = serve(averaged(), device, watchdog=watchdog, drills=True, control="c")
    reasons = {
        "hang": "stalled",
        "crash": "its worker",
        "error": "cannot finish a task",
        "wrong-result": "wrong answer",
    }
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        for count, (fault, reason) in enumerate(reasons.items(), 1):
            spare = wait_for(lambda: first_device(daemon).get("standby_pid")) if standby else None
            sender.sendall(DATA[: 2**20])
            drill(daemon, fault, device)
            sender.sendall(DATA[2**20 :])
            wait_for(lambda count=count: first_device(daemon)["restarts"] == count)
            wait_for(lambda: first_device(daemon)["last_failure"]["recovery_seconds"] is not None)
            after = first_device(daemon)
            assert reason in after["last_failure"]["reason"]
            assert after["state"] == "running"
            assert not standby or after["pid"] == spare
    segment = reader.segment()
    assert segment.gaps == []
    assert_close(segment.results, welch(np.tile(VALUES, 4), 1024, 0, 300))
    assert first_device(daemon)["blocks_redone"] > 0
    daemon.logged(rf"{device}: it stalled, .* \(a drill\); \d blocks? will be done again")
    daemon.logged(rf"{device}: recovered in")


def test_the_log_says_what_ended_a_worker_that_was_slow_to_go(serve):
    daemon = serve(averaged(), watchdog={"standby": False})
    worker, seize = wait_for(lambda: first_device(daemon)["pid"]), 0x4206
    # The daemon cannot have the status of a traced process until the tracer has had it.
    if ctypes.CDLL(None).ptrace(seize, worker, 0, 0) != 0:
        pytest.skip("this system allows no tracing")
    os.kill(worker, signal.SIGKILL)
    try:
        daemon.logged("cpu: its worker died")
    finally:
        os.waitpid(worker, 0)
    daemon.logged("cpu: the worker that died was ended by SIGKILL")


@pytest.mark.parametrize(("devices", "standby"), [(["cpu"], True), (["cpu", "cpu"], False)])
def test_a_frozen_worker_holds_up_nothing_and_may_come_back(serve, devices, standby):
    daemon = serve(averaged(), devices, watchdog={"stall_timeout": "1h", "standby": standby})
    wait_for(lambda: daemon.log.count("ready after") == 2)
    reader, expected = daemon.reader(), welch(np.tile(VALUES, 2), 1024, 0, 300)
    for freeze in (signal.SIGCONT, signal.SIGSTOP, signal.SIGCONT, signal.SIGSTOP):
        with connect(daemon.input()) as sender:
            sender.sendall(DATA)
            os.kill(first_device(daemon)["pid"], freeze)
            sender.sendall(DATA)
        assert_close(reader.segment().results, expected)
    assert (first_device(daemon)["restarts"], first_device(daemon)["blocks_repeated"] > 0) == (
        0,
        True,
    )
    os.kill(first_device(daemon)["pid"], signal.SIGCONT)


def test_a_wrong_answer_names_the_results_since_the_last_good_one(serve):
    daemon = serve(averaged(1), watchdog={"check_every": "1h"}, drills=True, control="c")
    send(daemon.input(), DATA[:8192])
    daemon.reader().segment()
    drill(daemon, "wrong-result", "cpu")
    daemon.logged("since its last good check it made results of s from samples 0 to 4096")


def test_drills_need_the_owners_socket_and_a_real_device(serve):
    quiet = serve(averaged(), control="c")
    assert "drills: true" in drill(quiet, "crash", "cpu", status=2).stderr
    daemon = serve(averaged(), drills=True, control="c")
    assert stat.S_IMODE((daemon.folder / "c").stat().st_mode) == 0o600
    assert "there is cpu" in drill(daemon, "crash", "cuda:0", status=2).stderr
    assert 'did you mean "hang"' in drill(daemon, "hnag", "cpu", status=2).stderr
    daemon.stop()
    assert not (daemon.folder / "c").exists()


def test_a_worker_that_stops_while_idle_is_found_by_a_learnt_deadline(serve):
    daemon = serve(averaged(), watchdog={"check_every": "100ms"})
    os.kill(first_device(daemon)["pid"], signal.SIGSTOP)
    daemon.logged("cpu: it stalled")
    wait_for(lambda: daemon.health()["status"] == "ok")


def test_a_stream_behind_a_stuck_task_is_not_called_idle(serve):
    daemon = serve(averaged(), watchdog={"stall_timeout": "1h"})
    os.kill(first_device(daemon)["pid"], signal.SIGSTOP)
    send(daemon.input(), DATA[:8192])
    wait_for(lambda: daemon.stream()["state"] == "waiting_for_device")


def test_a_pause_of_the_whole_machine_is_no_stall(serve):
    endless = stream(product([*DENSITY, {"average": "all"}]), file="/dev/zero")
    daemon = serve(endless, ["cpu", "cpu"], watchdog={"stall_timeout": "1s"})
    wait_for(lambda: all(worker["blocks"] for worker in daemon.health()["devices"]))
    parent, *workers = daemon.pids()
    for pid in [*workers, 0, parent]:
        # The workers stop first, so that they have tasks in hand when the daemon does.
        os.kill(pid, signal.SIGSTOP) if pid else time.sleep(0.1)
    time.sleep(2)
    for pid in [parent, 0, *workers]:
        os.kill(pid, signal.SIGCONT) if pid else time.sleep(0.1)
    blocks = first_device(daemon)["blocks"]
    wait_for(lambda: first_device(daemon)["blocks"] > blocks + 2)
    assert [worker["restarts"] for worker in daemon.health()["devices"]] == [0, 0]


def test_a_device_that_never_starts_holds_up_no_other(serve, program_with_worker):
    program_with_worker('[ "$2" = cpu ] && exec sleep 100')
    daemon = serve(averaged(), ["cpu", "cpu"], watchdog={"start_timeout": "2s"})
    send(daemon.input(), DATA)
    assert_close(daemon.reader().segment().results, welch(VALUES, 1024, 0, 300))
    daemon.logged("cpu: its worker did not start within 2 s")
    assert daemon.health()["status"] == "degraded"


def test_a_device_that_keeps_failing_is_quarantined_and_tried_again(
    serve, program_with_worker, tmp_path
):
    program_with_worker("[ -e broken ] && exit 3")
    record = (
        "import os, sys; open(sys.argv[1], 'w').write(os.environ['SPECTRAD_DEVICE'] + sys.argv[2])"
    )
    command = [sys.executable, "-c", record, str(tmp_path / "page"), "; $HOME"]
    daemon = serve(averaged(), watchdog={"retry_every": "300ms", "on_quarantine": command})
    (tmp_path / "broken").touch()
    os.kill(first_device(daemon)["pid"], signal.SIGKILL)
    daemon.logged("it keeps failing, so it is quarantined")
    daemon.logged("on_quarantine exited with status 0")
    assert (tmp_path / "page").read_text() == "cpu; $HOME"
    assert (daemon.get("/healthz")[0], first_device(daemon)["state"]) == (503, "quarantined")

    with ThreadPoolExecutor() as pool:
        pool.submit(send, daemon.input(), DATA)
        daemon.logged("it stays quarantined")
        assert wait_for(lambda: daemon.stream()["state"] == "waiting_for_device")
        (tmp_path / "broken").unlink()
    assert_close(daemon.reader().segment().results, welch(VALUES, 1024, 0, 300))
    assert daemon.health()["status"] == "ok"


def test_the_cpu_stands_in_while_no_gpu_is_left(serve, gpu):
    watchdog = {"fallback": "cpu", "quarantine_after": 1, "retry_every": "1h"}
    daemon = serve(averaged(), gpu, watchdog=watchdog)

    def states():
        return [worker["state"] for worker in daemon.health()["devices"]]

    wait_for(lambda: states() == ["running", "reserve"])
    os.kill(first_device(daemon)["pid"], signal.SIGKILL)
    send(daemon.input(), DATA)
    assert_close(daemon.reader().segment().results, welch(VALUES, 1024, 0, 300))
    assert (daemon.health()["status"], states()) == ("degraded", ["quarantined", "running"])


def test_random_kills_and_stops_change_no_result_and_leak_nothing(serve):
    # 1024 frames to a lap of the data, so every result is known from one lap.
    lengths = {"short": 64, "long": 1024 * 16}
    products = {name: product([*DENSITY, {"average": frames}]) for name, frames in lengths.items()}
    watchdog = {"stall_timeout": "200ms", "retry_every": "200ms", "standby": True}
    # The page's history would grow for five minutes, and hide a leak.
    keys = {"watchdog": watchdog, "http": {"listen": "127.0.0.1:0", "history": False}}
    daemon = serve(stream(products, format="ci8", buffer="4MiB"), ["cpu", "cpu"], **keys)
    dice, done = random.Random(8), threading.Event()

    def feed(address):
        laps = 0
        with connect(address) as sender:
            while not done.is_set():
                sender.sendall(DATA)
                laps += 1
        return laps

    def verify(reader, frames):
        expected, position = welch(VALUES, 1024, 0, min(frames, 1024)), 0
        while (data := reader.next())["type"] != "end":
            assert (data["type"], data["first_sample"]) == ("data", position * 1024)
            for result in data["values"]:
                assert_close(result, expected[position // frames % len(expected)])
                position += data["frames"]
        return position

    def settled():
        wait_for(
            lambda: len(daemon.pids()) == 5
            and all("standby_pid" in d for d in daemon.health()["devices"])
        )
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        own_kib = int(status.split("RssAnon:")[1].split()[0])
        return own_kib, len(os.listdir(f"/proc/{daemon.process.pid}/fd"))

    def strike(count):
        for _ in range(count):
            victim = dice.choice(
                wait_for(lambda: [d for d in daemon.health()["devices"] if d["state"] == "running"])
            )
            with suppress(ProcessLookupError):
                os.kill(victim["pid"], dice.choice([signal.SIGKILL, signal.SIGSTOP]))
            wait_for(
                lambda pid=victim["pid"]: pid not in [d["pid"] for d in daemon.health()["devices"]]
            )
            time.sleep(dice.uniform(0, 0.05))

    with ThreadPoolExecutor(3) as pool:
        counts = [
            pool.submit(verify, daemon.reader("s", name), frames)
            for name, frames in lengths.items()
        ]
        laps = pool.submit(feed, daemon.input())
        try:
            strike(10)
            before = settled()
            strike(CHAOS_FAULTS)
            after = settled()
        finally:
            done.set()
    assert [count.result() for count in counts] == [laps.result() * 1024] * 2
    workers = daemon.health()["devices"]
    print(f"{laps.result()} laps; {before} -> {after} (KiB, descriptors); {workers}")
    assert sum(worker["blocks_redone"] for worker in workers) >= CHAOS_FAULTS / 2
    assert after[0] < before[0] + 1024
    assert after[1] <= before[1] + 1  # A health check may not have been closed yet.
