"""The example's idle load, and its memory after 10 and 100 GB: measure_footprint.py DEVICE"""

import sys
import tempfile
import threading
import time
from pathlib import Path

import _paths  # noqa: F401
import numpy as np
from harness import Daemon, connect, example, wait_for

IDLE_SECONDS = 10


def idle_load(daemon):
    before = daemon.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return f"{(daemon.cpu_seconds() - before) / IDLE_SECONDS:.3%} of a core"


def discard(reader):
    while reader.next():
        pass


def measure(daemon):
    daemon.wait_for_standbys()
    print(f"idle: {idle_load(daemon)}, {daemon.memory() / 1e6:.1f} MB")
    threading.Thread(target=discard, args=[daemon.reader("radio", "psd")], daemon=True).start()
    piece, sent = np.random.default_rng(0).bytes(10**7), 0
    with connect(daemon.input("radio")) as sender:
        for goal in (10**10, 10**11):
            while sent < goal:
                sender.sendall(piece)
                sent += len(piece)
            wait_for(
                lambda samples=goal // 2: daemon.stream("radio")["samples_received"] == samples
            )
            print(f"after {goal / 1e9:.0f} GB: {daemon.memory() / 1e6:.2f} MB")
    daemon.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        running = Daemon(Path(folder), f"devices: {sys.argv[1]}\n" + example("basic.yaml"))
        try:
            measure(running.wait_until_ready())
        finally:
            running.close()
