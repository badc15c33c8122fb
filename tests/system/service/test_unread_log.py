"""A log that nobody reads loses lines, counts them, and holds up nothing."""

import contextlib
import os
import re
import signal
import subprocess
import threading

import numpy as np
import pytest
from brokers import metric
from disks import RAMP, copying
from harness import ANY_PORT, PROGRAM, Daemon, product, send, stream, wait_for

WAITING = {"listen": ANY_PORT, "when_slow": "wait"}


class Unread(Daemon):
    """Its stderr is a pipe, which is read until the daemon is ready, and is then full."""

    def __init__(self, folder, config):
        self.folder, self.readers, self.headers = folder, [], {}
        self.path = folder / "spectrad.yaml"
        self.write({"devices": "cpu", "streams": {"s": config}})
        self.process = subprocess.Popen([PROGRAM, "serve", self.path], stderr=subprocess.PIPE)
        self.heard = []
        while " ready\n" not in self.log:
            self.heard.append(self.process.stderr.readline())
            assert self.heard[-1], self.log
        self.http = re.search(r"health at http://(\S+)/healthz", self.log)[1]
        # Opened anew, the pipe can be filled without waiting, while the daemon's end still blocks.
        filler = os.open(f"/proc/{self.process.pid}/fd/2", os.O_WRONLY | os.O_NONBLOCK)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(filler, b"\n")
        os.close(filler)

    @property
    def log(self):
        return b"".join(self.heard).decode()

    def read_on(self):
        def read():
            while chunk := self.process.stderr.read1():
                self.heard.append(chunk)

        threading.Thread(target=read, daemon=True).start()

    def reload_unheard(self, config, **keys):
        before = self.health()["reloads"]["applied"]
        self.write({**self.config, "streams": {"s": config}, **keys})
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.health()["reloads"]["applied"] > before)


@pytest.fixture
def unread(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda config: stack.enter_context(contextlib.closing(Unread(tmp_path, config)))


def test_reloads_results_and_a_stop_go_on_while_stderr_is_full(unread):
    daemon = unread(copying(WAITING))
    reader = daemon.reader()
    for style in ("text", "json", "text"):
        daemon.reload_unheard(copying(WAITING), log={"format": style})
        send(daemon.input(), RAMP[:4096])
        assert np.array_equal(reader.segment().results.ravel(), RAMP[:4096])
    daemon.stop()


def talking(lines):
    """A product whose kernel writes so many lines of 1000 bytes to its worker's stderr."""
    code = f"""
        int print(int, const char*, ...) asm("dprintf");
        for (int line = 0; i == 0 && line < {lines}; ++line) print(2, "%999d\\n", line);
        return x;
    """
    return stream(product([{"kernel": code}]), format="rf32_le")


def test_a_worker_is_not_held_up_and_the_lines_that_are_lost_are_counted(unread):
    daemon = unread(talking(5000))
    send(daemon.input(), RAMP[:1024])
    assert np.array_equal(daemon.reader().segment().results.ravel(), RAMP[:1024])
    assert daemon.health()["devices"][0]["restarts"] == 0
    assert metric(daemon, "log_lines_lost_total") > 2000

    daemon.read_on()
    wait_for(lambda: " 4999\n" in daemon.log)
    told = sum(map(int, re.findall(r"the log was not read, and lost (\d+) line", daemon.log)))
    assert told == metric(daemon, "log_lines_lost_total")
