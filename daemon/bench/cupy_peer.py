"""A workload of `spectrad bench` in CuPy, with pinned memory, three streams and a plan for each.

Prints the seconds that a frame takes, and then the real and imaginary part at each place asked for.
"""

import json
import sys
import time

import cupy  # type: ignore[import-not-found]
import cupyx  # type: ignore[import-not-found]
import cupyx.scipy.fft  # type: ignore[import-not-found]
import cupyx.scipy.fftpack  # type: ignore[import-not-found]
import numpy as np

job = json.loads(sys.argv[1])
shape, batch, channels = job["shape"], job["batch"], job["channels"]
axes = tuple(range(1, len(shape) + 1))
rows = max(channels, 3 * batch)
real = not job["complex"]
transform = cupyx.scipy.fft.rfftn if real else cupyx.scipy.fft.fftn
work_type = np.result_type(
    np.float64 if job["double"] else np.float32, np.float32 if real else np.complex64
)

# As frames.cpp makes them.
mixed = cupy.arange(channels * int(np.prod(shape)) * (1 if real else 2), dtype=cupy.uint32)
mixed *= 0x9E3779B1
mixed ^= mixed >> 15
mixed *= 0x85EBCA77
mixed ^= mixed >> 13
mixed >>= 16
numbers = mixed.astype(cupy.uint16) if job["integer"] else mixed.astype(cupy.float32) - 32768
frame = (numbers if real else numbers.view(cupy.complex64)).reshape(channels, *shape).get()
inputs = cupyx.empty_pinned((rows, *shape), frame.dtype)
inputs[:] = frame


class Lane:
    def __init__(self) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True)
        with self.stream:
            self.samples = cupy.zeros((batch, *shape), frame.dtype)
            self.plan = cupyx.scipy.fftpack.get_fft_plan(
                self.samples.astype(work_type), axes=axes, value_type="R2C" if real else "C2C"
            )

    def compute(self) -> cupy.ndarray:
        spectra = transform(self.samples.astype(work_type, copy=False), axes=axes, plan=self.plan)
        return cupy.abs(spectra) if job["magnitude"] else spectra


lanes = [Lane() for _ in range(3)]
with lanes[0].stream:
    model = lanes[0].compute()
outputs = cupyx.empty_pinned((rows, *model.shape[1:]), model.dtype)


def run_for(seconds: float) -> float:
    start, batches = time.perf_counter(), 0
    while time.perf_counter() - start < seconds or batches * batch < rows:
        lane, first = lanes[batches % 3], batches * batch % rows
        lane.stream.synchronize()
        with lane.stream:
            lane.samples.set(inputs[first : first + batch], lane.stream)
            lane.compute().get(lane.stream, out=outputs[first : first + batch], blocking=False)
        batches += 1
    cupy.cuda.Device().synchronize()
    return float((time.perf_counter() - start) / (batches * batch) * channels)


run_for(job["seconds"] / 4)
print(run_for(job["seconds"]))
for value in outputs.ravel()[job["places"]]:
    print(float(value.real), float(value.imag))
