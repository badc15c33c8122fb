"""Copies of large arrays, by several threads. One alone is far slower than a GPU's link."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEAST_PART_BYTES = 1 << 20
MOST_THREADS = 8


@functools.cache
def _threads(_process: int) -> tuple[ThreadPoolExecutor, int]:
    count = min(MOST_THREADS, len(os.sched_getaffinity(0)))
    return ThreadPoolExecutor(count, "spectrad-copy"), count


def copy_into(target: NDArray[Any], source: NDArray[Any]) -> None:
    """They have one shape. Values are converted to the target's type."""
    if target.nbytes < 4 * LEAST_PART_BYTES:
        np.copyto(target, source, "unsafe")
        return
    pool, count = _threads(os.getpid())
    axis = next((axis for axis, size in enumerate(target.shape) if size >= count), 0)
    parts = min(count, target.nbytes // LEAST_PART_BYTES)
    targets, sources = (np.array_split(each, parts, axis) for each in (target, source))
    for _ in pool.map(np.copyto, targets, sources, ["unsafe"] * parts):
        pass
