"""A copy of the daemon whose GPU is a CPU worker, beside a simulated NVML (trial_nvml.c)."""

import os
import shutil
import subprocess
from pathlib import Path

import harness

# In exclusive mode a second process fails, as it does with CUDA's error 46.
WORKER = """#!/bin/sh
cd "{folder}"
[ "$1" = list ] && exec printf 'GPU-1\\t8000000000\\t-1\\t0000:01:00.0\\t{mode}\\tTrial\\n'
[ "$1" = versions ] && exec cat versions
exec 9<lock
[ {mode} = shared ] || flock -n 9 || {{ echo >>collisions; exit 46; }}
exec "{real}" "$@"
"""


def install_trial_gpu(folder, monkeypatch, mode="shared"):
    """Makes that copy the program under test, and returns the environment that it needs."""
    real = harness.PROGRAM.with_name("spectrad-worker-cpu")
    (folder / "lock").touch()
    (folder / "versions").write_text("13000 12040")
    (folder / "spectrad-worker-cuda").write_text(WORKER.format(folder=folder, mode=mode, real=real))
    (folder / "spectrad-worker-cuda").chmod(0o755)
    for program in (real, real.with_name("spectrad-nvml")):
        (folder / program.name).symlink_to(program)
    monkeypatch.setattr(harness, "PROGRAM", Path(shutil.copy(harness.PROGRAM, folder)))
    source = harness.ROOT / "tests/system/support/trial_nvml.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source], check=True
    )
    libraries = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    return os.environ | {"TRIAL_GPU": str(folder), "LD_LIBRARY_PATH": libraries}
