"""Draws peers.svg or chains.svg: spectrad bench --only PART | figures.py PART"""

import importlib
import re
import sys
from pathlib import Path
from typing import Any

plot = importlib.import_module("matplotlib.pyplot")
plot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "spectrad"})
BLUE, GREY = "#1f6feb", "#9aa4b1"


def draw_peers(table: str) -> Any:
    rows = re.findall(r"^(\d+) +(\S.*?) +([\d.]+) G/s ", table, re.M)
    rows = [row for row in rows if "host" not in row[1] and "pinned" not in row[1]]
    frames = list(dict.fromkeys(frame for frame, _, _ in rows))
    figure, panels = plot.subplots(1, len(frames), figsize=(9, 2.4), sharex=True, sharey=True)
    for panel, frame in zip(panels, frames, strict=True):
        rates = {tool.split(",")[0]: float(rate) for size, tool, rate in rows if size == frame}
        colours = [BLUE if tool == "spectrad" else GREY for tool in rates]
        bars = panel.barh([*rates], [*rates.values()], color=colours)
        panel.bar_label(bars, fmt="%.0f", padding=3)
        panel.set(title=f"frames of {frame}", xlabel="G points/s")
        panel.margins(x=0.15)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    return figure


def draw_chains(table: str) -> Any:
    rows = re.findall(r"^\d+ +(\d+).* (2, 3, 5|others) .*B/s +([\d.]+)%", table, re.M)
    figure, panel = plot.subplots(figsize=(9, 3.2))
    for factors, label, colour, marker in (
        ("2, 3, 5", "only the factors 2, 3 and 5", BLUE, "o"),
        ("others", "other factors", GREY, "s"),
    ):
        points = [(int(frame), float(share)) for frame, kind, share in rows if kind == factors]
        panel.scatter(*zip(*points, strict=True), s=18, color=colour, marker=marker, label=label)
    panel.set(xscale="log", xlabel="samples in a frame", ylabel="% of bare H2D", ylim=(0, 110))
    panel.legend(loc="lower left", frameon=False)
    panel.spines[["top", "right"]].set_visible(False)
    return figure


drawn = {"peers": draw_peers, "chains": draw_chains}[sys.argv[1]](sys.stdin.read())
drawn.tight_layout()
drawn.savefig(Path(__file__).with_name(f"{sys.argv[1]}.svg"), metadata={"Date": None})
