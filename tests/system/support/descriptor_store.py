"""A stand-in for systemd's store of descriptors, so that a test can restart a daemon without root,
and can look at what one process leaves to the next."""

import os
import signal
import socket
import subprocess
import sys
import threading

from harness import PATIENCE, PROGRAM, Daemon

# Moves the inherited descriptors to 3 and on, as systemd has them, and becomes the daemon.
LAUNCHER = """
import fcntl, os, sys
numbers = [int(number) for number in sys.argv[1].split()]
copies = [fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, 3 + len(numbers)) for number in numbers]
for number in numbers:
    os.close(number)
for place, copy in enumerate(copies, 3):
    os.dup2(copy, place)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(numbers)))
os.execv(sys.argv[2], sys.argv[2:])
"""


class Store:
    """It has the descriptors by name in `held`."""

    def __init__(self, held=None):
        self.held = held or {}
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("")
        self.address = "@" + self.socket.getsockname()[1:].decode()
        self.thread = threading.Thread(target=self.listen, daemon=True)
        self.thread.start()

    def listen(self):
        while (received := socket.recv_fds(self.socket, 4096, 1, socket.MSG_CMSG_CLOEXEC))[0]:
            keys = dict(line.split("=", 1) for line in received[0].decode().splitlines())
            descriptors = received[1]
            if "FDSTORE" in keys:
                self.held[keys["FDNAME"]] = descriptors.pop()
            elif "FDSTOREREMOVE" in keys:
                descriptors.append(self.held.pop(keys["FDNAME"]))
            for descriptor in descriptors:  # Closing a barrier's descriptor is the answer to it.
                os.close(descriptor)

    def close(self):
        self.socket.shutdown(socket.SHUT_RD)
        self.thread.join()
        self.socket.close()
        for descriptor in self.held.values():
            os.close(descriptor)


class RestartingDaemon(Daemon):
    """The harness's daemon with a store. One log has all its runs, unless `stderr` is given."""

    def __init__(self, folder, config, held=None, stderr=None):
        folder.mkdir(exist_ok=True)
        self.folder, self.path = folder, folder / "spectrad.yaml"
        self.readers, self.headers = [], {}
        self.store, self.stderr = Store(held), stderr
        (folder / "log").touch()
        self.write(config)
        self.start()

    def start(self):
        held = dict(self.store.held)
        launcher = [sys.executable, "-S", "-c", LAUNCHER, " ".join(map(str, held.values()))]
        told = {"NOTIFY_SOCKET": self.store.address, "LISTEN_FDNAMES": ":".join(held)}
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*launcher, PROGRAM, "serve", self.path],
                stderr=self.stderr or log,
                env=os.environ | told,
                pass_fds=held.values(),
            )

    def hand_over(self):
        """Ends the process as `systemctl restart` does."""
        self.process.send_signal(signal.SIGUSR2)
        assert self.process.wait(PATIENCE) == 0, self.log

    def resume(self):
        before = len(self.log)
        self.start()
        self.logged(r"info +ready\n", before)

    def restart(self):
        self.hand_over()
        self.resume()

    def close(self):
        super().close()
        self.store.close()
