"""Drives a real daemon through a random run of reloads, restarts, retunes, stuck readers, lost
workers, a full disk and an unread log, while every kind of input is flowing.

    python3 tests/system/scripts/mishaps.py FIRST_SEED END_SEED

At the end of a run, each sample has to be in a right result or in a gap, and health must never have
been ok while samples were being discarded. It runs in namespaces of its own, for a small disk and
for socket buffers that a stuck reader soon fills.
"""

import fcntl
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import _paths  # noqa: F401
from audits import HealthWatch, ResultAudit, audit_files
from brokers import Server
from counters import COUNTS, KINDS, Forwarded, Pooled
from descriptor_store import RestartingDaemon
from harness import ANY_PORT, Daemon, wait_for

ISOLATE = ["unshare", "--map-root-user", "--mount", "--net"]
STEPS = 12
FRAMES = [960, 1000, 1536]


class Log:
    """A pipe that is copied to the daemon's log file, except while it is unread and full."""

    def __init__(self, path):
        self.outlet, self.inlet = os.pipe()
        fcntl.fcntl(self.inlet, fcntl.F_SETPIPE_SZ, 4096)
        self.unread_until = 0
        threading.Thread(target=self.copy, args=[path], daemon=True).start()

    def copy(self, path):
        while text := os.read(self.outlet, 1):
            while time.monotonic() < self.unread_until:
                time.sleep(0.02)
            with path.open("ab") as file:
                file.write(text + (os.read(self.outlet, 4096) if text != b"\n" else b""))
        os.close(self.outlet)

    def leave_unread(self, seconds):
        self.unread_until = time.monotonic() + seconds
        threading.Thread(target=os.write, args=[self.inlet, b"\n" * 4097], daemon=True).start()


class Run:
    def __init__(self, seed, folder, stack):
        self.dice, self.story, self.folder = random.Random(seed), [], folder
        self.disk = folder / "disk"
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512m", "disk", self.disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", self.disk], check=True)
        self.disk_is_full = self.has_left_a_full_disk = False
        self.sources = [kind(kind.__name__.lower(), folder) for kind in KINDS]
        self.frames = {source.name: FRAMES[0] for source in self.sources}
        self.pool = [kind(kind.__name__.lower(), folder) for kind in (Forwarded, Pooled)]
        for source in self.sources + self.pool[:1]:
            source.keys["buffer"] = "512KiB"
            if source.may_drop:
                source.keys["when_full"] = self.dice.choice(["wait", "drop"])
        self.broker = Server(folder / "broker").start()
        stack.callback(self.broker.kill)
        self.peer = Daemon(folder / "peer", self.config(self.pool_streams(*self.pool[::-1])))
        stack.callback(self.peer.close)
        self.log = Log(folder / "daemon/log")
        stack.callback(os.close, self.log.inlet)
        self.daemon = RestartingDaemon(folder / "daemon", self.config(), stderr=self.log.inlet)
        stack.callback(self.daemon.close)

    def pool_streams(self, fed, computed):
        products = {"p": {"frame": 960, "stages": ["fft"], "outputs": [{"nats": self.broker.url}]}}
        return {
            fed.name: {"input": fed.keys, "forward": {"nats": self.broker.url}},
            computed.name: {"input": COUNTS | {"nats": self.broker.url}, "products": products},
        }

    def stream(self, source):
        outputs = [
            {"listen": ANY_PORT, "when_slow": "wait"},
            {"file": f"{self.disk}/{source.name}.npy"},
        ]
        product = {"frame": self.frames[source.name], "stages": ["fft"], "outputs": outputs}
        return {"input": source.keys, "products": {"p": product}}

    def config(self, streams=None):
        streams = streams or self.pool_streams(*self.pool) | {
            source.name: self.stream(source) for source in self.sources
        }
        return {"devices": "cpu", "shutdown_timeout": "100s", "streams": streams}

    def begin(self):
        for daemon in (self.daemon, self.peer):
            daemon.wait_until_ready()
        for daemon in (self.daemon, self.peer):
            wait_for(lambda daemon=daemon: daemon.health()["status"] == "ok")
        self.audits = [ResultAudit(one, self.daemon.output(one.name)) for one in self.sources]
        self.audits += [ResultAudit(one, f"{self.broker.url}/{one.name}/p") for one in self.pool]
        self.watch = HealthWatch(self.daemon)
        for source in self.sources + self.pool:
            source.begin(self.peer if source is self.pool[1] else self.daemon)

    def reload(self):
        """A stream that is waiting refuses a new ring. That passes, so it is asked again."""
        self.daemon.write(self.config())
        self.has_left_a_full_disk |= self.disk_is_full
        while True:
            before = self.daemon.health()["reloads"]
            self.daemon.process.send_signal(signal.SIGHUP)
            after = wait_for(lambda was=before: (now := self.watch.reloads()) != was and now)
            if after["applied"] > before["applied"]:
                return
            assert "waiting_for" in after["last_refusal"], after
            time.sleep(0.2)

    def restart(self):
        self.has_left_a_full_disk |= self.disk_is_full
        self.daemon.hand_over()
        self.daemon.start()
        wait_for(lambda: self.daemon.health()["status"] in ("ok", "degraded"))

    def change_frame(self):
        self.frames[self.dice.choice(self.sources).name] = self.dice.choice(FRAMES)
        self.reload()

    def change_rings(self):
        for source in self.dice.sample(self.sources + self.pool[:1], 4):
            source.keys["buffer"] = self.dice.choice(["512KiB", "768KiB", "1MiB"])
        self.reload()

    def retune(self):
        tunable = [source for source in self.sources if source.name in ("vita49", "rtltcp")]
        if self.dice.choice(tunable).retune(1e6 * self.dice.randrange(2, 200)):
            self.reload()

    def stick_readers(self):
        for audit in self.dice.sample(self.audits[: len(self.sources)], 4):
            audit.stuck_until = time.monotonic() + self.dice.uniform(0.2, 4)

    def leave_log_unread(self):
        self.log.leave_unread(self.dice.uniform(1, 4))

    def fill_or_empty_disk(self):
        self.disk_is_full = not self.disk_is_full
        size = "512m"
        if self.disk_is_full:
            room = os.statvfs(self.disk)
            size = (room.f_blocks - room.f_bfree) * room.f_frsize + 2**20
        subprocess.run(["mount", "-o", f"remount,size={size}", self.disk], check=False)

    def kill_worker(self):
        with suppress(ProcessLookupError):
            if (device := self.daemon.health()["devices"][0])["state"] == "running":
                os.kill(device["pid"], signal.SIGKILL)
        wait_for(lambda: self.daemon.health()["devices"][0]["pid"] not in (None, device["pid"]))

    def play(self):
        mishaps = [self.reload, self.change_frame, self.change_rings, self.leave_log_unread]
        mishaps += [self.restart, self.retune, self.stick_readers] * 2 + [self.fill_or_empty_disk]
        if self.dice.random() < 0.5:
            mishaps.append(self.kill_worker)
        for mishap in self.dice.sample([*mishaps, self.retune], STEPS):
            time.sleep(self.dice.uniform(0.05, 0.5))
            self.story.append(mishap.__name__)
            mishap()
            for each in (*self.audits, *self.sources, *self.pool, self.watch):
                each.check()

    def end(self):
        if self.disk_is_full:
            self.fill_or_empty_disk()
        self.log.unread_until = 0
        wait_for(lambda: not any("cannot write" in one for one in self.daemon.health()["problems"]))
        for source in self.sources + self.pool:
            source.end()
        for audit in self.audits:
            audit.wait_for_all(but=max(FRAMES))
        self.watch.end()
        self.daemon.stop()
        for audit in self.audits:
            audit.conclude()
        for audit in self.audits[: len(self.sources)]:
            audit_files(audit, self.disk, is_whole=not self.has_left_a_full_disk)


def try_seed(seed):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        run = Run(seed, Path(folder), stack)
        try:
            run.begin()
            run.play()
            run.end()
        except BaseException:
            print(run.daemon.log.replace("\n\n", ""), f"seed {seed} failed after", *run.story)
            raise
        results, gaps = (
            sum(getattr(one, key) for one in run.audits) for key in ("results", "lost")
        )
        print(f"seed {seed}: {results} right results, and {gaps} samples in gaps", flush=True)


def main(first, end):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for name in ("tcp_wmem", "tcp_rmem"):
        Path("/proc/sys/net/ipv4", name).write_text("4096 131072 131072")
    for seed in range(first, end):
        try_seed(seed)
    print(f"{end - first} seeds have passed")


if __name__ == "__main__":
    if "OWN_NAMESPACES" not in os.environ:
        os.execvpe(ISOLATE[0], [*ISOLATE, *sys.orig_argv], os.environ | {"OWN_NAMESPACES": "1"})
    try:
        main(*map(int, sys.argv[1:]))
    except BaseException:
        sys.excepthook(*sys.exc_info())
        sys.stdout.flush()
        os._exit(1)  # The sources' threads would wait for their daemon.
