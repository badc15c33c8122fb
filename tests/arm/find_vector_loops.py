"""Fails unless each function that is marked SPECTRAD_VECTORISED computes with NEON's vectors."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ARITHMETIC = re.compile(
    r"\t(f(add|mul|mla|sub|max\w*|min\w*|cm\w+)|add|cm\w+|[us]max|[us]?sh[rl]\w*|[us]cvtf|and)"
    r"\tv\d+\.(16b|8h|4s|2d)"
)

sources = "".join(path.read_text() for path in (ROOT / "pipeline").rglob("*.cpp"))
marked = re.findall(r"SPECTRAD_VECTORISED [\w ]+ (\w+)\(", sources)
listing = subprocess.check_output(["aarch64-linux-gnu-objdump", "-dC", sys.argv[1]], text=True)
functions = re.findall(r"^\w+ <(.*)>:\n((?:.+\n)+)", listing, re.M)
scalar = []
for name in marked:
    forms = [code for title, code in functions if re.search(rf"spectrad::.*::{name}[<(]", title)]
    vectorised = sum(bool(ARITHMETIC.search(code)) for code in forms)
    print(f"{name}: {vectorised} of {len(forms)} forms have vector arithmetic")
    scalar += [name] * (vectorised == 0)
sys.exit(f"not vectorised: {', '.join(scalar)}" if scalar or not marked else 0)
