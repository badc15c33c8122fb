"""Disks that are small or that hang, and a stream that copies its samples to its outputs."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, product, stream

RAMP = np.arange(1024 * 4000, dtype="<f4")


def copying(*outputs, **keys):
    """Each result is 1024 samples as they came. Of RAMP, each value is its sample's index."""
    return stream(product([], outputs=list(outputs)), format="rf32_le", **keys)


def in_mount_namespace(commands):
    """A wrapper that runs those shell commands, and then the program, with mounts of its own."""
    script = f'{commands} && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*wrapper, "true"], check=False).returncode != 0:
        pytest.skip("needs the privileges for a mount namespace")
    return wrapper


def small_disk(folder, full=False):
    """A wrapper that mounts 4 MiB there. If it is to be full, a file "filler" takes all of it."""
    folder.mkdir()
    fill = f" && fallocate --length 4MiB {folder}/filler" if full else ""
    return in_mount_namespace(f"mount -t tmpfs -o size=4m disk {folder}{fill}")


def as_seen_by(daemon, path):
    """Leads to that path within the daemon's own mounts."""
    return Path(f"/proc/{daemon.process.pid}/root{path}")


class HangingDisk:
    """A folder that hangs on demand, for a daemon that is started with `options`."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, library = folder, folder.with_suffix(".so")
        source = ROOT / "tests/system/support/hung_disk.c"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
        added = {
            "LD_PRELOAD": str(library),
            "HUNG_DISK": str(folder),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
        self.options = {"env": os.environ | added}

    def hang(self):
        (self.folder / "hang").touch()

    def come_back(self):
        (self.folder / "hang").unlink()
