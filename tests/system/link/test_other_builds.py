"""A daemon and a worker of different builds refuse each other, and say what to do.

A release takes part through its recorded packets, which record_link.py makes. tests/package/run
puts the real programs together.
"""

import json
import os
import signal
import subprocess

import harness
import pytest
from builds import WORKER, answer_of_worker, install, upgrade_worker
from harness import RELEASED, product, send, spectrad, stream, wait_for
from reference import tone

REFUSAL = (
    "spectrad-worker-cpu is of another build than the daemon; "
    "install both from one build, and restart the daemon"
)
RELEASES = sorted(path.parent for path in RELEASED.glob("*/daemon.packet"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture
def use(tmp_path, monkeypatch):
    """Makes the tests run a copy of the daemon, with the worker that `install` gives it."""
    return lambda script=None: monkeypatch.setattr(harness, "PROGRAM", install(tmp_path, script))


def refusal_of(command, folder):
    config = {"devices": "cpu", "streams": {"s": stream(product([{"kernel": "x * 2"}, "fft"]))}}
    (path := folder / "spectrad.yaml").write_text(json.dumps(config))
    return spectrad(command, path, status=2).stderr


@pytest.mark.parametrize("command", ["serve", "check"])
def test_a_daemon_does_not_start_with_a_worker_of_another_build(use, tmp_path, command):
    use()
    upgrade_worker(tmp_path)
    assert f"{tmp_path}/{REFUSAL}" in refusal_of(command, tmp_path)


def test_a_worker_that_is_upgraded_under_a_running_daemon_is_never_used(use, serve, tmp_path):
    use()
    daemon = serve(stream(product(["fft", "power"])))
    upgrade_worker(tmp_path)
    assert REFUSAL in daemon.reload(stream(product(["fft", "power"], 512)))
    reader = daemon.reader()
    send(daemon.input(), tone(1024).astype("<c8").tobytes())
    assert reader.segment().results.argmax() == 100
    os.kill(daemon.health()["devices"][0]["pid"], signal.SIGKILL)
    wait_for(lambda: REFUSAL in "".join(daemon.health()["problems"]))


@pytest.mark.parametrize("size", [8, 4096])
def test_a_daemon_refuses_a_worker_whose_messages_have_another_size(use, tmp_path, size):
    use(f"os.read(3, 65536); os.write(3, bytes({size}))")
    assert REFUSAL in refusal_of("serve", tmp_path)


@pytest.mark.parametrize("size", [8, 4096])
def test_a_worker_refuses_a_daemon_whose_messages_have_another_size(size):
    assert REFUSAL.encode() in answer_of_worker(bytes(size))


@each_release
@pytest.mark.parametrize("command", ["serve", "check"])
def test_a_daemon_refuses_a_released_worker(use, tmp_path, release, command):
    # The first release ends without a word unless it gets a packet of the size of its own.
    use(
        f"refusal = open({str(release / 'worker.packet')!r}, 'rb').read()\n"
        "if len(os.read(3, 65536)) == len(refusal): os.write(3, refusal)"
    )
    assert REFUSAL in refusal_of(command, tmp_path)


@each_release
def test_a_worker_refuses_a_released_daemon_in_a_packet_that_it_can_read(release):
    answer = answer_of_worker((release / "daemon.packet").read_bytes())
    known = (release / "worker.packet").read_bytes()
    # The first byte tells a refusal from a failure. The eighth from the end is the kind of packet.
    assert (len(answer), answer[0], answer[-8]) == (len(known), known[0], known[-8])
    assert answer[1:].partition(b"\0")[0] == f"{WORKER.parent}/{REFUSAL}".encode()


def test_a_worker_reads_no_plan_from_a_daemon_that_gives_no_build_mark():
    done = subprocess.run([WORKER, "compile"], capture_output=True, text=True, check=False)
    assert (done.returncode, REFUSAL in done.stderr) == (1, True)
