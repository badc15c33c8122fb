"""A script imports this first. It can then import the helpers and the client, as a test does."""

import sys
from pathlib import Path

SYSTEM_TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(SYSTEM_TESTS / "support"), str(SYSTEM_TESTS.parents[1] / "client")]
