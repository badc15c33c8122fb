"""The rule that CI applies to skipped tests."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

def test_gpu(): pytest.skip("needs a GPU")
def test_namespace(): pytest.skip("needs the right to make a network namespace")
def test_module(): pytest.importorskip("a_module_that_nobody_has")
def test_recordings(recordings): pass

@pytest.mark.skipif(True, reason="needs nats-server")
def test_peer(): pass
"""


@pytest.mark.parametrize("in_ci", [True, False])
def test_ci_excuses_only_the_lack_of_a_gpu_or_of_privileges(tmp_path, in_ci):
    folder = tmp_path / "tests/system"
    folder.mkdir(parents=True)
    (folder / "support").mkdir()
    for name in ("conftest.py", "support/harness.py", "support/skips.py"):
        shutil.copy(Path(__file__).parents[1] / name, folder / name)
    (folder / "test_some.py").write_text(TESTS)
    (folder / "test_whole.py").write_text("import pytest\npytest.importorskip('nobody_has_it')")
    environment = {"PYTHONPATH": str(Path(__file__).parent), "PATH": os.environ["PATH"]}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-rfE", "--continue-on-collection-errors"],
        cwd=folder,
        env=environment | ({"CI": "true"} if in_ci else {}),
        capture_output=True,
        text=True,
        check=False,
    )
    failed = set(re.findall(r"^(?:FAILED|ERROR) (?:\S+::)?test_(\w+)", done.stdout, re.M))
    assert failed == ({"module", "recordings", "peer", "whole"} if in_ci else set()), done.stdout
    assert f"{2 if in_ci else 6} skipped" in done.stdout
    assert done.returncode == in_ci
