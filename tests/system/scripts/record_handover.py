"""Records what a release leaves to the next process at a restart, for test_handover.py.

    SPECTRAD=that/release/bin/spectrad python3 tests/system/scripts/record_handover.py COMMIT

The recording is the index file. The sockets that it names cannot be kept, so the test makes others.
"""

import os
import sys
import tempfile
from pathlib import Path

import _paths  # noqa: F401
import numpy as np
from descriptor_store import RestartingDaemon
from harness import ANY_PORT, RELEASED, connect, product, wait_for

INDEX = "spectrad-handover-index"
RAMP = np.arange(4096, dtype="<f4").view("<c8")
BYTES_BEFORE = 8 * 1500 + 3  # It stops within a frame, and within a sample.
GENERATED = 1100


def config(folder):
    """Every kind of input that needs no peer. The first release stored some kinds by number."""
    (folder / "ramp.cf32").write_bytes(RAMP[:GENERATED].tobytes())
    inputs = {
        "s": {"listen": ANY_PORT, "sample_rate": 1024, "start_time": "2030-01-01T00:00:00Z"},
        "file": {"file": str(folder / "ramp.cf32")},
        "generator": {"generator": {"noise": 1, "samples": GENERATED}},
        "shared_memory": {"shared_memory": str(folder / "ring.sock")},
        "zeromq": {"zeromq": f"ipc://{folder}/absent"},
        "vita49": {"vita49": ANY_PORT, "format": "cf32_be"},
    }
    chain = product([], outputs=[{"listen": ANY_PORT}])
    streams = {
        name: {"input": {"format": "cf32_le"} | keys, "products": {"p": chain}}
        for name, keys in inputs.items()
    }
    return {"devices": "cpu", "streams": streams}


def record(commit):
    with tempfile.TemporaryDirectory() as folder:
        daemon = RestartingDaemon(Path(folder), config(Path(folder))).wait_until_ready()
        daemon.reader()
        with connect(daemon.input()) as sender:
            sender.sendall(RAMP.tobytes()[:BYTES_BEFORE])
            wait_for(lambda: daemon.stream()["samples_received"] == BYTES_BEFORE // 8)
            daemon.hand_over()
        with (RELEASED / commit / "handover.index").open("xb") as recording:
            recording.write(os.pread(daemon.store.held[INDEX], 1 << 20, 0))
        daemon.close()


if __name__ == "__main__":
    record(sys.argv[1])
