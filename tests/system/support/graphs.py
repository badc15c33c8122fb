"""A stream with its samples and its products, and what the model expects each product to give."""

import math
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from model import Axis, Framing, Signal, all_stages, apply, parts_of
from reference import TOLERANCE, encode, noise

RATE = 1024


@dataclass
class Product:
    """It grows a stage at a time."""

    keys: dict  # Of its configuration, other than the stages and the outputs.
    signal: Signal
    rounded: Signal  # As `carried`, with errors like those of single precision.
    carried: Signal  # What it gives if others come from it: no restart then cuts a sum short.
    random: np.random.Generator
    stages: list = field(default_factory=list)
    changes: list = field(default_factory=list)  # Each a sample, a stage and its new options.

    def add(self, entry, changes=()):
        name = parts_of(entry)[0]
        stage = all_stages()[name]
        before = self.carried.but(is_carried=False) if stage.reduces else self.signal
        signal, rounded, carried = (
            apply(entry, each, changes) for each in (before, self.rounded, self.carried)
        )
        if rounded.x is not self.rounded.x:
            rounded = with_errors(rounded, stage, self.random)
        self.signal, self.rounded, self.carried = signal, rounded, carried
        self.stages.append(entry)
        count = [parts_of(each)[0] for each in self.stages].count(name)
        stage = name if count == 1 else f"{name}#{count}"
        self.changes += [(sample, stage, options) for sample, options in changes]

    def is_well_conditioned(self):
        """It is not, for instance, if db follows a difference of nearly equal values."""
        error = np.linalg.norm(self.rounded.x - self.carried.x)
        return error < TOLERANCE["single"] / 10 * np.linalg.norm(self.carried.x)


def with_errors(signal, stage, random):
    x, size = signal.x, np.abs(signal.x)
    if stage and stage.spreads_errors:
        size = 3 * np.sqrt(np.mean(size**2, tuple(range(2, x.ndim)), keepdims=True))
    errors = 1e-7 * size * noise(random, 1, x.size, signal.is_complex).reshape(x.shape)
    return signal.but(x=x + errors, framing=signal.framing)


def channel_axes_of(keys):
    channels = keys.get("channels", 1)
    entries = channels if isinstance(channels, list) else [{"channel": channels}]
    axes = [Axis.even(name, "", size) for entry in entries for name, size in entry.items()]
    for place, axis in enumerate(axes):
        if axis.name == "subband" and (width := keys.get("subband_width")):
            start = keys.get("center_frequency", 0) - width * (axis.size - 1) / 2
            axes[place] = Axis.even("subband", "Hz", axis.size, start, width)
    if len(axes) == 1 and "channel_names" in keys:
        return (axes[0].but(labels=tuple(keys["channel_names"])),)
    return tuple(axes)


class Graph:
    """Set `breaks`, `restarts`, `kills` and `scales` before adding products. Each lists samples."""

    def __init__(self, samples, seed=0, **keys):
        """`samples` is [channels, samples], or how many of noise. `keys` are those of the input."""
        self.random = np.random.default_rng(seed)
        usual = {"format": "cf32_le", "sample_rate": RATE, "buffer": "2MiB"}
        self.input = keys = usual | {"start_time": "2030-01-01T00:00:00Z"} | keys
        self.channel_axes = channel_axes_of(keys)
        if np.isscalar(samples):
            channels = math.prod(axis.size for axis in self.channel_axes)
            samples = noise(self.random, channels, samples, keys["format"][0] == "c")
        storage = {
            key: keys[key] for key in ("planar", "counts", "bit_order", "levels") if key in keys
        }
        self.data, self.values = encode(samples, keys["format"], **storage)
        self.samples = self.values.shape[1]
        self.products = {}

        self.breaks = []  # The sender connects anew, which begins a segment.
        self.restarts = []  # The daemon restarts.
        self.kills = []  # A worker is killed with work in hand.
        self.scales = []  # `scale` changes from 1. Each is a sample and the new value.

    def add(self, name, stages=(), frame=64, overlap=0):
        """A product of the stream's samples."""
        signal = self.frames(np.atleast_1d(frame).tolist(), overlap)
        keys = {"frame": frame, "overlap": {"samples": overlap}}
        return self.begin(name, keys, signal, with_errors(signal, None, self.random), stages)

    def add_from(self, name, source, stages=(), frame=None, overlap=0):
        """A product of another's results."""
        keys, product = {"from": source}, self.products[source]
        signals = [each.passed_on() for each in (product.carried, product.rounded)]
        if frame:
            keys |= {"frame": frame} | ({"overlap": overlap} if overlap else {})
            signals = [each.stacked(frame, overlap) for each in signals]
        signals = [each.but(history=(*each.history, "from")) for each in signals]
        consumer = self.begin(name, keys, *signals, stages)
        product.signal = product.carried
        return consumer

    def begin(self, name, keys, signal, rounded, stages):
        product = Product(
            keys, signal, rounded.but(is_carried=True), signal.but(is_carried=True), self.random
        )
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
        if "subband_width" not in keys:  # Otherwise frequencies count from each subband's own.
            axes[-1] = axes[-1].but(carrier=keys.get("center_frequency", 0))
        segments = list(zip([0, *self.breaks], np.split(self.values, self.breaks, 1), strict=True))
        framing = Framing(
            segments, tuple(shape), overlap, restarts=self.restarts, gains=self.scales
        )
        fields = framing.cut(math.prod(shape))
        fields["x"] = fields["x"].reshape(-1, len(self.values), *shape)
        hours, minutes, seconds = map(Fraction, keys["start_time"][11:-1].split(":"))
        return Signal(
            channel_axes=self.channel_axes,
            axes=tuple(axes),
            rate=keys["sample_rate"],
            time_of_day=(hours * 60 + minutes) * 60 + seconds,
            channel_names=tuple(names) if names and len(self.channel_axes) > 1 else None,
            unit=keys.get("unit", "counts" if keys.get("counts") else "FS"),
            framing=framing,
            **fields,
        )
