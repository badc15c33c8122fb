"""Averaged power spectra of ci8 samples as other tools make them, for `spectrad bench`.

Arguments: PEER FRAME AVERAGE SAMPLES SECONDS. Descriptor 4 has the samples, and after them room for
the first result. Prints points a second: of the wall clock on a GPU, and of CPU time otherwise.
"""

import importlib
import mmap
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

peer, frame, average, samples = sys.argv[1], *map(int, sys.argv[2:5])
seconds = float(sys.argv[5])
memory = mmap.mmap(4, 0)
raw = np.frombuffer(memory, np.int8, 2 * samples)
hann = np.hanning(frame + 1)[:-1]
window = (hann / hann.sum() / 128).astype(np.float32)

# How often a job goes through the samples. Some need a long run to pay for starting their threads.
laps = {"cupy_streams": 12, "gnuradio": 16}.get(peer, 1)

# Makes every result, waits for them, and returns the first.
Job = Callable[[], Any]


def cupy_spectra(cp: Any) -> Callable[[Any], Any]:
    weights = cp.asarray(window)
    unpack = cp.ElementwiseKernel(
        "int16 pair, float32 w",
        "complex64 z",
        "z = complex<float>((signed char)pair * w, (pair >> 8) * w)",
        "unpack",
    )
    power = cp.ElementwiseKernel("complex64 z", "float32 p", "p = norm(z)", "power")

    def spectra(pairs: Any) -> Any:
        powers = power(cp.fft.fft(unpack(pairs.reshape(-1, frame), weights)))
        return powers.reshape(-1, average, frame).mean(1)

    return spectra


def cupy() -> Job:
    cp = importlib.import_module("cupy")
    pairs, spectra = cp.asarray(raw.view(np.int16)), cupy_spectra(cp)
    return lambda: spectra(pairs)[0].get()


def cupy_streams() -> Job:
    """From pinned host memory, on three streams. Each has a thread, and so its own FFT plans."""
    cp, cupyx = importlib.import_module("cupy"), importlib.import_module("cupyx")
    futures = importlib.import_module("concurrent.futures")
    piece = max(2**23, frame * average)
    host = cupyx.empty_pinned(3 * samples, np.int16).reshape(-1, piece)
    host[:] = np.tile(raw.view(np.int16), 3).reshape(-1, piece)
    spectra = cupy_spectra(cp)
    lanes = [(futures.ThreadPoolExecutor(1), cp.cuda.Stream(non_blocking=True)) for _ in range(3)]

    def run(lane: int) -> Any:
        with lanes[lane][1]:
            pairs, results = cp.empty(piece, cp.int16), []
            for source in [*host[lane::3]] * (laps // 3):
                pairs.set(source, lanes[lane][1])
                results.append(spectra(pairs))
            return cp.concatenate(results).get()

    def job() -> Any:
        pending = [pool.submit(run, lane) for lane, (pool, _) in enumerate(lanes)]
        first, *_ = (one.result() for one in pending)
        return first[0]

    return job


def welch(arrays: Any, signal: Any, stored: Any) -> Any:
    values = stored.astype(arrays.float32).view(arrays.complex64).reshape(-1, average * frame)
    options = {"noverlap": 0, "detrend": False, "return_onesided": False, "scaling": "spectrum"}
    return signal.welch(values, nperseg=frame, **options)[1][0] / 128**2


def cupyx_welch() -> Job:
    cp, signal = importlib.import_module("cupy"), importlib.import_module("cupyx.scipy.signal")
    stored = cp.asarray(raw)
    return lambda: welch(cp, signal, stored).get()


def pytorch() -> Job:
    torch = importlib.import_module("torch")
    stored = torch.from_numpy(raw).cuda().view(-1, frame, 2)
    weights = torch.from_numpy(window).cuda()[:, None]

    def job() -> Any:
        spectra = torch.view_as_real(torch.fft.fft(torch.view_as_complex(stored * weights)))
        norms = torch.linalg.vector_norm(spectra.view(-1, average, frame, 2), dim=1)
        return (norms.square().sum(-1) / average)[0].cpu().numpy()

    return job


def scipy() -> Job:
    signal = importlib.import_module("scipy.signal")
    pieces = raw.reshape(-1, 2 * average * frame)

    def job() -> Any:
        first, *_ = (welch(np, signal, piece) for piece in pieces)
        return first

    return job


def gnuradio() -> Job:
    gr, blocks, fft = (
        importlib.import_module(f"gnuradio.{name}") for name in ("gr", "blocks", "fft")
    )

    def job() -> Any:
        sink = blocks.vector_sink_f(frame)
        chain = [
            blocks.file_source(1, "/proc/self/fd/4", True, 0, 2 * samples),
            blocks.interleaved_char_to_complex(False, 1),
            blocks.stream_to_vector(gr.sizeof_gr_complex, frame),
            fft.fft_vcc(frame, True, window.tolist(), False, 1),
            blocks.complex_to_mag_squared(frame),
            blocks.integrate_ff(average, frame),
            blocks.head(4 * frame, laps * samples // (average * frame)),
            sink,
        ]
        # With the default buffers, its threads spend most of their time waking each other.
        for block in chain[:-3]:
            block.set_min_output_buffer(2**21 // block.output_signature().sizeof_stream_item(0))
        graph = gr.top_block()
        graph.connect(*chain)
        graph.run()
        return np.array(sink.data()[:frame]) / average

    return job


jobs = {job.__name__: job for job in (cupy, cupy_streams, cupyx_welch, pytorch, scipy, gnuradio)}
job = jobs[peer]()
clock = time.process_time if peer in ("scipy", "gnuradio") else time.perf_counter
np.frombuffer(memory, np.float32, frame, 2 * samples)[:] = job()
job()
start, times = clock(), 0
while clock() - start < seconds:
    job()
    times += laps
print(times * samples / (clock() - start))
