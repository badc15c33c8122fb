"""Other projects' Python packages. They have an environment of their own, as .ci/run makes it."""

import json
import shutil
import subprocess
from pathlib import Path

from harness import PATIENCE, needs

needs_peers = needs("watutil")


def peer_command(code, *arguments):
    return [Path(shutil.which("watutil")).parent / "python", "-c", code, *map(str, arguments)]


def ask_peer(code, *arguments, **options):
    """Returns the JSON that it has printed last."""
    printed = subprocess.check_output(peer_command(code, *arguments), timeout=PATIENCE, **options)
    return json.loads(printed.splitlines()[-1])
