"""The short form of pool_faults.py."""

import subprocess
import sys

import pytest
from brokers import needs_nats
from harness import ROOT, needs
from networks import ISOLATE


@needs_nats
@needs("unshare", "nsenter", "ip")
def test_a_pool_outlives_a_daemon_a_broker_and_a_cut_cable():
    if subprocess.run([*ISOLATE, "ip", "link", "add", "type", "veth"], check=False).returncode:
        pytest.skip("needs network namespaces")
    script = [sys.executable, ROOT / "tests/system/scripts/pool_faults.py", "--short"]
    done = subprocess.run(script, capture_output=True, text=True, timeout=400, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "equal one daemon's, each once" in done.stdout
