"""FFTW's measured plans are kept between starts, but not for good if the machine was busy."""

import os
import subprocess
import sys

import pytest
from harness import PROGRAM, wait_for


@pytest.fixture
def start(tmp_path):
    """Runs the program behind those words, and returns when each file of the cache was written."""
    (tmp_path / "x.cf32").write_bytes(bytes(8000))
    command = [PROGRAM, "process", "x.cf32", "-o", "x.npy", "--frame", "1000", "--devices", "cpu"]
    environment = os.environ | {"CACHE_DIRECTORY": str(tmp_path / "cache")}

    def run(*wrapper):
        subprocess.run([*wrapper, *command], cwd=tmp_path, env=environment, check=True)
        return {path.name: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()}

    return run


def test_a_plan_from_a_busy_machine_is_measured_again_on_a_quiet_one(start):
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    rival = [*one_core, sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    with subprocess.Popen(rival, stdout=subprocess.PIPE) as spinning:
        try:
            spinning.stdout.readline()
            while_busy = start(*one_core, "nice", "-n", "3")
            assert list(while_busy) == ["fftw-single.busy"]
            assert start(*one_core, "nice", "-n", "3") == while_busy
        finally:
            spinning.kill()
    # Other tests are running too, so the program is put first where that is allowed.
    quiet = wait_for(lambda: start("nice", "-n", "-20").get("fftw-single.quiet"))
    assert start()["fftw-single.quiet"] == quiet
