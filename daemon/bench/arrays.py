"""Transforms of NumPy arrays for `spectrad bench`: arrays.py JOB WAY ROUNDS

The frame is in descriptor 3. It prints the seconds that one takes, and then the real and imaginary
part at each place asked for.
"""

import importlib
import json
import statistics
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

job, way, rounds = json.loads(sys.argv[1]), sys.argv[2], int(sys.argv[3])
frame = np.fromfile("/dev/fd/3", "uint16" if job["integer"] else "float32").reshape(job["shape"])
warnings.simplefilter("ignore")


def with_cupy(arrays: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    cupy, result = importlib.import_module("cupy"), None
    for array in arrays:
        values = cupy.asarray(array).astype("float64" if job["double"] else "float32", copy=False)
        yield (result := cupy.fft.rfftn(values).get(out=result))


if way != "CuPy":
    pipeline = importlib.import_module("spectrad").Pipeline(
        frame.shape, frame.dtype, ["fft"], precision="double" if job["double"] else "single"
    )


def arrays(is_filled: bool) -> NDArray[Any]:
    """A camera would write into the ring by itself, so filling it is not timed."""
    if "empty" not in way:
        return frame
    array: NDArray[Any] = pipeline.empty()
    if is_filled:
        array[...] = frame
    return array


def endless(filled: list[bool]) -> Iterator[NDArray[Any]]:
    while True:
        yield arrays(filled[0])


def seconds_for_one(results: Iterator[NDArray[Any]], seconds: float, least: int) -> float:
    start, count = time.perf_counter(), 0
    while count < least or time.perf_counter() - start < seconds:
        next(results)
        count += 1
    return (time.perf_counter() - start) / count


filled = [True]
results = (with_cupy if way == "CuPy" else pipeline.map)(endless(filled))
checked = next(results).ravel()[job["places"]]
seconds_for_one(results, job["seconds"] / 4, 2 if way == "CuPy" else 6)
filled[0] = False
seconds_for_one(results, job["seconds"] / 4, 2 if way == "CuPy" else 6)
print(statistics.median(seconds_for_one(results, job["seconds"], 1) for _ in range(rounds)))
for value in checked:
    print(float(value.real), float(value.imag))
