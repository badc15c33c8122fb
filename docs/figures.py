"""Draws peers.svg from the table that `spectrad bench --only peers` prints: figures.py < TABLE"""

import importlib
import re
import sys
from pathlib import Path

plot = importlib.import_module("matplotlib.pyplot")
plot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "spectrad"})

rows = re.findall(r"^(\d+) +(\S.*?) +([\d.]+) G/s ", sys.stdin.read(), re.M)
rows = [row for row in rows if "host" not in row[1] and "pinned" not in row[1]]
frames = list(dict.fromkeys(frame for frame, _, _ in rows))
figure, panels = plot.subplots(1, len(frames), figsize=(9, 2.4), sharex=True, sharey=True)
for panel, frame in zip(panels, frames, strict=True):
    rates = {tool.split(",")[0]: float(rate) for size, tool, rate in rows if size == frame}
    colours = ["#1f6feb" if tool == "spectrad" else "#9aa4b1" for tool in rates]
    panel.bar_label(panel.barh([*rates], [*rates.values()], color=colours), fmt="%.0f", padding=3)
    panel.set(title=f"frames of {frame}", xlabel="G points/s")
    panel.margins(x=0.15)
    panel.spines[["top", "right"]].set_visible(False)
panels[0].invert_yaxis()
figure.tight_layout()
figure.savefig(Path(__file__).with_name("peers.svg"), metadata={"Date": None})
