"""Puts the daemon beside a worker of another build, and a worker before another daemon's words."""

import re
import shutil
import socket
import subprocess
import sys

from harness import PATIENCE, PROGRAM

WORKER = PROGRAM.with_name("spectrad-worker-cpu")


def install(folder, script=None):
    """Copies the daemon and returns it. Its worker is a copy too, or else that Python script."""
    if script:
        (folder / WORKER.name).write_text(f"#!{sys.executable}\nimport os\n{script}\n")
        (folder / WORKER.name).chmod(0o755)
    else:
        shutil.copy(WORKER, folder)
    return shutil.copy(PROGRAM, folder)


def upgrade_worker(folder):
    """Replaces the worker by the same program with another build mark."""
    program, marks = re.subn(rb"build-[0-9a-f]{64}", b"build-" + b"0" * 64, WORKER.read_bytes())
    assert marks == 1
    (new := folder / "new").write_bytes(program)
    new.chmod(0o755)
    new.rename(folder / WORKER.name)


def answer_of_worker(packet):
    """What the worker says first when a daemon opens with that packet."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours:
        ours.send(packet)
        with theirs:
            command = ["sh", "-c", 'exec "$0" serve cpu 3<&0', WORKER]
            subprocess.run(command, stdin=theirs, timeout=PATIENCE, check=False)
        return ours.recv(65536)
