"""Packed samples in NumPy, written from the manual: one array element for each bit.

`reference.encode` calls these for packed formats, and for any format with `levels`.
"""

import math
import re

import numpy as np

WIDTHS = [1, 2, 4, 10, 12]
PACKED_FORMATS = [f"{kind}{sign}{bits}" for kind in "cr" for sign in "iu" for bits in WIDTHS]
VDIF_LEVELS = [-3.3165, -1, 1, 3.3165]


def parts_of(name):
    """The numbers in a sample, the letter for their kind, and their bits."""
    complex_, kind, bits = re.match(r"([cr])([iuf])(\d+)", name).groups()
    return 1 + (complex_ == "c"), kind, int(bits)


def granule(name, channels=1, planar=1):
    """The fewest samples of whole planar rounds that fill whole bytes."""
    parts, _, bits = parts_of(name)
    return planar * 8 // math.gcd(planar * channels * parts * bits, 8)


def pack(codes, bits, bit_order="high"):
    places = np.arange(bits)[:: -1 if bit_order == "high" else 1]
    digits = np.ravel(codes).astype("i2")[:, None] >> places.astype("i2") & 1
    return np.packbits(digits, bitorder="big" if bit_order == "high" else "little").tobytes()


def unpack(data, bits, bit_order="high"):
    order = "big" if bit_order == "high" else "little"
    digits = np.unpackbits(np.frombuffer(data, "u1"), bitorder=order)
    weights = 2 ** np.arange(bits)[:: -1 if bit_order == "high" else 1]
    return digits[: len(digits) // bits * bits].reshape(-1, bits) @ weights


def value_of_each_code(name, counts=False, levels=None):
    _, kind, bits = parts_of(name)
    codes, half = np.arange(2.0**bits), 2 ** (bits - 1)
    if levels is not None:
        return np.array(levels, float)
    if kind == "i":
        return np.where(codes < half, codes, codes - 2 * half) / (1 if counts else half)
    return codes if counts else (codes - (half - 0.5)) / (half - 0.5)


def decode(data, name, channels=1, planar=1, bit_order="high", counts=False, levels=None):
    """The values that those bytes mean, as [channels, samples]."""
    parts, _, bits = parts_of(name)
    numbers = value_of_each_code(name, counts, levels)[unpack(data, bits, bit_order)]
    values = numbers.view(complex) if parts == 2 else numbers
    return values.reshape(-1, channels, planar).swapaxes(0, 1).reshape(channels, -1)


def encode_codes(samples, name, planar=1, counts=False, bit_order="high", levels=None):
    """Gives each number of [channels, samples] the nearest code, where 1 is the largest value."""
    parts, _, bits = parts_of(name)
    assert samples.shape[1] % granule(name, len(samples), planar) == 0
    table = value_of_each_code(name, levels=levels)
    order = np.argsort(table)
    edges = (table[order][1:] + table[order][:-1]) / 2 / abs(table).max()
    numbers = np.stack([samples.real, samples.imag][:parts], -1)
    codes = order[np.searchsorted(edges, numbers)]
    data = pack(codes.reshape(len(samples), -1, planar, parts).swapaxes(0, 1), bits, bit_order)
    return data, decode(data, name, len(samples), planar, bit_order, counts, levels)
