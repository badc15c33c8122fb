"""What readers are told, and what stands beside a file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .connection import Message, Refused


@dataclass(frozen=True)
class Axis:
    name: str
    unit: str
    size: int
    start: float
    step: float
    roll: int

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """In the order in which results have them."""
        values = np.roll(self.start + self.step * np.arange(self.size, dtype=np.float64), self.roll)
        values.flags.writeable = False
        return values


@dataclass(frozen=True)
class Description:
    stream: str
    product: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    """Of one result, with the channels first."""
    unit: str
    axes: tuple[Axis, ...]
    sample_rate: float
    hop: int
    samples_per_result: int | None
    noise_bandwidth: float | None
    channel_names: tuple[str, ...]

    @staticmethod
    def parse(message: Message) -> "Description":
        if message["version"] != 1:
            raise Refused(f"version {message['version']} of the format needs a later client")
        keys = ("name", "unit", "size", "start", "step", "roll")
        return Description(
            message["stream"],
            message["product"],
            np.dtype(message["dtype"]),
            tuple(message["shape"]),
            message["unit"],
            tuple(Axis(*(axis[key] for key in keys)) for axis in message["axes"]),
            message["sample_rate"],
            message["hop"],
            message.get("samples_per_result"),
            message.get("noise_bandwidth"),
            tuple(message.get("channel_names", ())),
        )

    @property
    def frequencies(self) -> NDArray[np.float64]:
        """Of the last axis that holds any."""
        for axis in reversed(self.axes):
            if axis.name == "frequency":
                return axis.values
        raise ValueError(f"{self.stream}/{self.product} has no axis of frequencies")

    def times(self, message: Message, samples_later: NDArray[np.int64]) -> NDArray[np.datetime64]:
        """Of samples after the one that a message dates. NaT past 2262, where NumPy's end."""
        times = np.full(len(samples_later), "NaT", "datetime64[ns]")
        if "1678" <= message.get("time", "") < "2262":
            first = np.datetime64(message["time"].removesuffix("Z"), "ns")
            later = samples_later.astype(np.longdouble) * 1e9 / self.sample_rate
            fits = later + first.astype(np.int64) < 2.0**63 - 1024
            times[fits] = first + np.rint(later[fits]).astype(np.int64).astype("timedelta64[ns]")
        return times


@dataclass(frozen=True)
class Gap:
    """These samples have no results."""

    first_sample: int
    samples: int
    cause: str

    @staticmethod
    def parse(message: Message) -> "Gap":
        return Gap(message["first_sample"], message["samples"], message["cause"])


@dataclass(frozen=True)
class End:
    """All of a segment has been delivered."""

    next_sample: int
    unused_samples: int


@dataclass(frozen=True, eq=False)
class Result:
    values: NDArray[Any]
    """Of the shape [channels, ...]."""
    description: Description
    first_sample: int
    frames: int
    time: np.datetime64
    """The UTC of that sample, by `clock`."""
    clock: str
    gaps: tuple[Gap, ...]
    """Since the last result."""

    @property
    def frequencies(self) -> NDArray[np.float64]:
        return self.description.frequencies
