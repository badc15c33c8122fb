"""Runs clang-tidy on every C++ source that `build` compiles."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def passes(entry: dict[str, str]) -> bool:
    words = shlex.split(entry["command"])
    flags = [word for word in words[1 : words.index("-o")] if not word.startswith(("-O", "-f"))]
    command = ["clang-tidy-14", "--quiet", f"--header-filter=^{re.escape(str(ROOT))}/"]
    quiet = ["-Wno-unknown-warning-option", "-Wno-shadow", "-fno-caret-diagnostics"]
    done = subprocess.run([*command, entry["file"], "--", *flags, *quiet], check=False)
    return done.returncode == 0


entries = json.loads((ROOT / "build/compile_commands.json").read_text())
# This clang cannot parse the device code of CUDA 13.
sources = [entry for entry in entries if not entry["file"].endswith(".cu")]
sources.sort(key=lambda entry: not entry["file"].endswith(".cxx"))  # Whole folders take longest.
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    sys.exit(0 if all([*pool.map(passes, sources)]) else 1)
