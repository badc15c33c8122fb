"""Test signals, their bytes in each format, and the measure by which results are compared.

The reference of each stage is in that stage's file under stages/.
"""

import re

import numpy as np
import scipy.signal
from packing import encode_codes

WIDE = ["i16", "u16", "i24", "i32", "u32", "f32", "f64"]
SCALARS = ["i8", "u8", *(f"{scalar}_{order}" for scalar in WIDE for order in ("le", "be"))]
FORMATS = [kind + scalar for kind in "cr" for scalar in SCALARS]
TOLERANCE = {"single": 1e-5, "double": 1e-12}


def assert_close(ours, expected, precision="single"):
    assert ours.shape == expected.shape
    error = np.linalg.norm((ours - expected).ravel())
    assert error <= TOLERANCE[precision] * np.linalg.norm(expected.ravel()), ours.shape


def tone(samples, amplitude=1.0):
    """Bin 100 of 1024."""
    return amplitude * np.exp(2j * np.pi * (100 * np.arange(samples) % 1024) / 1024)


def noise(random, channels, samples, complex_=True):
    values = random.uniform(-0.9, 0.9, (channels, samples, 2))
    return values[..., 0] + 1j * values[..., 1] if complex_ else values[..., 0]


def encode(samples, name, planar=1, counts=False, bit_order="high", levels=None):
    """Stores [channels, samples] in a format. Returns the bytes, and the values that they mean."""
    complex_, kind, bits, order = re.fullmatch(r"([cr])([iuf])(\d+)_?(\w*)", name).groups()
    samples = np.atleast_2d(samples)
    if int(bits) % 8 or levels is not None:
        return encode_codes(samples, name, planar, counts, bit_order, levels)
    parts = np.stack([samples.real, samples.imag] if complex_ == "c" else [samples.real], -1)
    half = 2.0 ** (int(bits) - 1)
    middle, scale = {"f": (0, 1), "i": (0, half), "u": (half - 0.5, half - 0.5)}[kind]
    stored = parts if kind == "f" else np.rint(middle + parts * scale)
    width = 4 if bits == "24" else int(bits) // 8
    stored = stored.astype(f"{'>' if order == 'be' else '<'}{kind}{width}")
    values = stored.astype(float) if counts else (stored.astype(float) - middle) / scale

    runs = stored.reshape(len(samples), -1, planar, parts.shape[-1]).swapaxes(0, 1)
    data = np.frombuffer(runs.tobytes(), np.uint8).reshape(-1, width)
    if bits == "24":
        data = data[:, 1:] if order == "be" else data[:, :3]
    return data.tobytes(), values[..., 0] + 1j * values[..., 1] if complex_ == "c" else values[
        ..., 0
    ]


def frames_of(values, frame, overlap=0):
    """[frames, channels, *frame]"""
    shape = np.atleast_1d(frame)
    span = int(shape.prod())
    views = np.lib.stride_tricks.sliding_window_view(values, span, axis=-1)[:, :: span - overlap]
    return views.swapaxes(0, 1).reshape(-1, len(values), *shape)


def reduce(values, function, length):
    length = len(values) if length == "all" else length
    return np.stack([function(values[i : i + length], 0) for i in range(0, len(values), length)])


def welch(values, frame, overlap, average, **options):
    """scipy.signal.welch over each stretch of `average` frames."""
    hop = frame - overlap
    frames = (values.shape[-1] - frame) // hop + 1
    step = frames if average == "all" else average
    options = {"detrend": False, "return_onesided": np.isrealobj(values), **options}
    stretches = (values[:, i * hop : (i + step - 1) * hop + frame] for i in range(0, frames, step))
    return np.stack(
        [scipy.signal.welch(x, nperseg=frame, noverlap=overlap, **options)[1] for x in stretches]
    )
