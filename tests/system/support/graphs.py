"""A stream with its samples and its products, and what the model expects each product to give."""

from dataclasses import dataclass, field

import numpy as np
from model import Axis, Framing, Signal, all_stages, apply
from reference import TOLERANCE, encode, noise

RATE = 1024


@dataclass
class Product:
    """It grows a stage at a time."""

    keys: dict  # Of its configuration, other than the stages and the outputs.
    signal: Signal
    rounded: Signal  # The same, with errors like those of single precision.
    random: np.random.Generator
    stages: list = field(default_factory=list)

    def add(self, entry):
        signal, rounded = apply(entry, self.signal), apply(entry, self.rounded)
        if rounded.x is not self.rounded.x:
            rounded = with_errors(rounded, all_stages()[signal.history[-1]], self.random)
        self.signal, self.rounded = signal, rounded
        self.stages.append(entry)

    def is_well_conditioned(self):
        """It is not, for instance, if db follows a difference of nearly equal values."""
        error = np.linalg.norm(self.rounded.x - self.signal.x)
        return error < TOLERANCE["single"] / 10 * np.linalg.norm(self.signal.x)


def with_errors(signal, stage, random):
    x, size = signal.x, np.abs(signal.x)
    if stage and stage.spreads_errors:
        size = 3 * np.sqrt(np.mean(size**2, tuple(range(2, x.ndim)), keepdims=True))
    errors = 1e-7 * size * noise(random, 1, x.size, signal.is_complex).reshape(x.shape)
    return signal.but(x=x + errors, framing=signal.framing)


class Graph:
    def __init__(self, samples, seed=0, **keys):
        """`samples` is [channels, samples], or how many of noise. `keys` are those of the input."""
        self.random = np.random.default_rng(seed)
        self.input = keys = {"format": "cf32_le", "sample_rate": RATE, "buffer": "2MiB"} | keys
        if np.isscalar(samples):
            samples = noise(self.random, keys.get("channels", 1), samples, keys["format"][0] == "c")
        self.data, self.values = encode(samples, keys["format"], keys.get("planar", 1))
        self.products = {}

    def add(self, name, stages=(), frame=64, overlap=0):
        signal = self.frames(np.atleast_1d(frame).tolist(), overlap)
        keys = {"frame": frame, "overlap": {"samples": overlap}}
        product = Product(keys, signal, with_errors(signal, None, self.random), self.random)
        for entry in stages:
            product.add(entry)
        self.products[name] = product
        return product

    def frames(self, shape, overlap):
        """What the first stage of a product gets."""
        keys, names = self.input, self.input.get("channel_names")
        direction = -1 if keys.get("sideband") == "lower" else 1
        steps = [np.prod(shape[axis + 1 :]) / keys["sample_rate"] for axis in range(len(shape))]
        axes = [
            Axis.even("time", "s", size, step=step, direction=direction)
            for size, step in zip(shape, steps, strict=True)
        ]
        axes[-1] = axes[-1].but(carrier=keys.get("center_frequency", 0))
        framing = Framing([(0, self.values)], tuple(shape), overlap)
        fields = framing.cut(int(np.prod(shape)))
        fields["x"] = fields["x"].reshape(-1, len(self.values), *shape)
        return Signal(
            channel_axes=(Axis.even("channel", "", len(self.values)),),
            axes=tuple(axes),
            rate=keys["sample_rate"],
            channel_names=names and tuple(names),
            unit=keys.get("unit", "FS"),
            framing=framing,
            **fields,
        )
