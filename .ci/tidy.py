"""Runs clang-tidy on every C++ source that `build` compiles.

It spends most of its time in the system's headers, so a folder's sources are bundled to share them.
Sources whose private names would clash go into different bundles.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PRIVATE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.M | re.S)
DEFINITION = re.compile(
    r"^(?!using |template |#|//)\w[^=({\n]*?(\w+)(?: final)?(?: :|\(| ?\{| =|;)", re.M
)


@dataclass
class Bundle:
    flags: list[str]
    sources: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def find_bundles() -> list[Bundle]:
    bundles: list[Bundle] = []
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.suffix != ".cpp":  # This clang cannot parse the device code of CUDA 13.
            continue
        words = shlex.split(entry["command"])
        flags = [word for word in words[1 : words.index("-o")] if not word.startswith(("-O", "-f"))]
        text = source.read_text()
        names = set(DEFINITION.findall("".join(PRIVATE.findall(text))))
        bundle = next(
            (one for one in bundles if one.flags == flags and not one.names & names), None
        )
        if bundle is None:
            bundles.append(bundle := Bundle(flags))
        bundle.sources.append(source)
        bundle.names |= names
    return sorted(bundles, key=lambda one: -len(one.sources))


def passes(number: int, bundle: Bundle) -> bool:
    path = ROOT / f"build/tidy-{number}.cpp"
    path.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in bundle.sources))
    command = ["clang-tidy-14", "--quiet", f"--header-filter=^{re.escape(str(ROOT))}/", str(path)]
    quiet = ["-Wno-unknown-warning-option", "-Wno-shadow", "-fno-caret-diagnostics"]
    return subprocess.run([*command, "--", *bundle.flags, *quiet], check=False).returncode == 0


found = find_bundles()
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    sys.exit(0 if all([*pool.map(passes, range(len(found)), found)]) else 1)
