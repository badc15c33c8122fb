"""A .npy output, with what its notes say of each row."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .messages import Description, Gap


@dataclass(frozen=True, eq=False)
class ResultFile:
    values: NDArray[Any]
    """Of the shape [results, channels, ...]. They are mapped, and read only when they are used."""
    description: Description
    first_samples: NDArray[np.int64]
    times: NDArray[np.datetime64]
    frames: NDArray[np.int64]
    gaps: tuple[Gap, ...]
    segments: tuple[slice, ...]
    """Rows that follow each other without a break."""

    @property
    def frequencies(self) -> NDArray[np.float64]:
        return self.description.frequencies


def load(path: str | os.PathLike[str]) -> ResultFile:
    """Opens a file that is finished or still growing. It needs the .jsonl beside it."""
    # The notes are written first, so those that are read afterwards cover every row.
    values = np.load(path, mmap_mode="r")
    lines = Path(f"{os.fspath(path)}.jsonl").read_bytes().split(b"\n")[:-1]
    head, *notes = map(json.loads, lines)
    description = Description.parse(head)
    if values.shape[1:] != description.shape:
        raise ValueError(f"the notes beside {path} are of another file")

    rows, step = len(values), description.samples_per_result or 0
    first_samples = np.zeros(rows, np.int64)
    times = np.full(rows, "NaT", "datetime64[ns]")
    frames = np.full(rows, step // description.hop, np.int64)
    starts = [note for note in notes if note["type"] == "segment" and note["first_row"] < rows]
    if rows and not starts:
        raise ValueError(f"the notes beside {path} are cut short")
    edges = [*(note["first_row"] for note in starts), rows]
    segments = tuple(map(slice, edges, edges[1:]))
    for note, segment in zip(starts, segments, strict=True):
        later = np.arange(segment.stop - segment.start, dtype=np.int64) * step
        first_samples[segment] = note["first_sample"] + later
        times[segment] = description.times(note, later)
    for note in notes:
        if "last_frames" in note and note["next_row"] <= rows:
            frames[note["next_row"] - 1] = note["last_frames"]
    gaps = tuple(Gap.parse(note) for note in notes if note["type"] == "gap")
    return ResultFile(values, description, first_samples, times, frames, gaps, segments)
