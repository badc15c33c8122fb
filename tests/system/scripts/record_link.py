"""Records the first packets of a release's daemon and worker, for test_other_builds.py.

    SPECTRAD=RELEASE/build/bin/spectrad python3 tests/system/scripts/record_link.py COMMIT

It writes two files in released/COMMIT. daemon.packet is the first thing that the daemon says to a
worker. worker.packet is how the worker refuses a daemon of another build.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import _paths  # noqa: F401
from builds import answer_of_worker, install
from harness import PATIENCE, RELEASED

folder = RELEASED / sys.argv[1]
with tempfile.TemporaryDirectory() as scratch:
    heard = Path(scratch) / "heard"
    program = install(Path(scratch), f"open({str(heard)!r}, 'wb').write(os.read(3, 65536))")
    command = [program, "process", "-", "--format", "cf32", "--devices", "cpu", "-o", "out.npy"]
    subprocess.run(
        command, input=bytes(8192), timeout=PATIENCE, check=False, cwd=scratch, capture_output=True
    )
    opening = heard.read_bytes()

# The first bytes hold the version or the build mark.
refusal = answer_of_worker(opening[:1] + b"another" + opening[8:])
folder.mkdir(parents=True, exist_ok=True)
for name, packet in (("daemon", opening), ("worker", refusal)):
    with (folder / f"{name}.packet").open("xb") as file:  # A release is recorded only once.
        file.write(packet)
