"""What the results should be, by NumPy and SciPy in double precision."""

import re
from fractions import Fraction

import numpy as np
import scipy.signal

WIDE = ["i16", "u16", "i24", "i32", "u32", "f32", "f64"]
SCALARS = ["i8", "u8", *(f"{scalar}_{order}" for scalar in WIDE for order in ("le", "be"))]
FORMATS = [kind + scalar for kind in "cr" for scalar in SCALARS]
WINDOWS = ["hann", "hamming", "blackman", "blackmanharris", "flattop", "boxcar", ("kaiser", 8.6)]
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


def encode(samples, name, planar=1, counts=False):
    """Stores [channels, samples] in a format. Returns the bytes, and the values that they mean."""
    complex_, kind, bits, order = re.fullmatch(r"([cr])([iuf])(\d+)_?(\w*)", name).groups()
    samples = np.atleast_2d(samples)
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


def window_stage(window):
    return {"window": window if isinstance(window, str) else {"name": window[0], "beta": window[1]}}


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


def zoom(values, offset, rate, decimate, first_sample=0):
    """[channels, samples], mixed by a phase that is exact, filtered and decimated."""
    step = Fraction(offset) / Fraction(rate)
    indices = first_sample + np.arange(values.shape[-1], dtype=object)
    turns = (indices * step.numerator % step.denominator / step.denominator).astype(float)
    taps = scipy.signal.firwin(56 * decimate - 1, 0.9 / decimate, window=("kaiser", 8.6))
    mixed = (values * np.exp(-2j * np.pi * turns))[:, 1:]
    return scipy.signal.fftconvolve(mixed, taps[None], "valid", axes=-1)[:, ::decimate]


def prototype(size, taps, window="hann"):
    """The filter of `polyphase`."""
    weights = scipy.signal.get_window(window, size * taps, fftbins=False)
    weights = weights * np.sinc((np.arange(size * taps) + 0.5) / size - taps / 2)
    return weights / np.linalg.norm(weights)


def filter_bank(values, weights, size, hop):
    """The frames that `polyphase` gives to its transform, as [frames, channels, size]."""
    frames = frames_of(values, len(weights), len(weights) - hop) * weights
    return frames.reshape(*frames.shape[:2], -1, size).sum(2)


def cross(x, pairs):
    """Of [frames, channels, ...]. `pairs` is as the stage takes it."""
    if pairs == "stokes":
        one, other, product = np.abs(x[:, 0]) ** 2, np.abs(x[:, 1]) ** 2, x[:, 0].conj() * x[:, 1]
        return np.stack([one + other, one - other, 2 * product.real, 2 * product.imag], 1)
    firsts, seconds = np.triu_indices(x.shape[1]) if pairs == "all" else np.transpose(pairs)
    return x[:, firsts].conj() * x[:, seconds] + 0j


def spectral_kurtosis(powers, axis):
    """Nita and Gary's estimator, written with the sample variance."""
    count = powers.shape[axis]
    mean = powers.mean(axis)
    if count == 1:
        return np.ones_like(mean)
    return (count + 1) / count * powers.var(axis, ddof=1) / np.where(mean > 0, mean, 1) ** 2


def decibels(values, factor, reference=1):
    return factor * np.log10(np.maximum(values / reference, 10 ** (-300 / factor)))
