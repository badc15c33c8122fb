"""A few seeds of mishaps.py."""

import subprocess
import sys

import pytest
from brokers import needs_nats
from harness import ROOT, needs


@needs_nats
@needs("unshare", "ip", "cc")
def test_no_run_of_mishaps_loses_a_sample_in_silence():
    pytest.importorskip("zmq")
    from mishaps import ISOLATE

    if subprocess.run([*ISOLATE, "true"], check=False).returncode:
        pytest.skip("needs namespaces")
    script = [sys.executable, ROOT / "tests/system/scripts/mishaps.py", "0", "3"]
    done = subprocess.run(script, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 seeds have passed" in done.stdout
