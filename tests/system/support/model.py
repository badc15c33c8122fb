"""A model in NumPy of what flows between stages, written from the manual and not from the program.

Each file in stages/ has a subclass of `Stage` for its stage. The subclass says what the stage gives
for a `Signal`, and how to draw the stage at random. `all_stages` finds those classes, so a new
stage is mixed with the others without being listed anywhere.
"""

import functools
import importlib
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from reference import frames_of


class Unfit(Exception):
    """The stage cannot stand behind this signal, or the model cannot say what it would give."""


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    unit: str
    values: np.ndarray  # The coordinate of each place.
    step: float = 1  # Between neighbouring places, once they are sorted.
    labels: tuple | None = None  # The names of the places along a channel axis.

    # What a transform along this axis has to know.
    taper: np.ndarray | None = None  # The product of the windows so far.
    carrier: float = 0  # The frequency of bin 0.
    is_band: bool = False  # True if the bins run on from there, with no negative frequencies.
    direction: int = 1  # -1 in a lower sideband.

    # What an axis remembers of the transform that made it.
    source: "Axis | None" = None
    spectrum: str | None = None  # "full", "half", or "part" for some bins of a full one.

    @classmethod
    def even(cls, name, unit, size, start=0, step=1, **more):
        return cls(name, unit, start + step * np.arange(size), step, **more)

    @property
    def size(self):
        return len(self.values)

    @property
    def is_in_order(self):
        return np.allclose(np.diff(self.values), self.step, rtol=1e-3, atol=0)

    def but(self, **changes):
        return replace(self, **changes)


@dataclass(frozen=True, eq=False)
class Framing:
    """The stream and how it is cut, for the stages that work on the stream and not on frames."""

    segments: list  # The first sample of each, and its values as [channels, samples].
    shape: tuple
    overlap: int
    decimate: int = 1  # The stream's samples to each of those values.
    reach: int = 0  # The samples that a filter reads beyond those.

    @property
    def hop(self):
        return (int(np.prod(self.shape)) - self.overlap) * self.decimate

    def cut(self, length):
        """The fields of a `Signal` whose arrays each hold so many consecutive values."""
        step, span = self.hop // self.decimate, length * self.decimate + self.reach
        if any(values.shape[1] < length for _, values in self.segments):
            raise Unfit
        frames = [frames_of(values, length, length - step) for _, values in self.segments]
        counts = [len(each) for each in frames]
        starts = [start for start, _ in self.segments]
        first = np.concatenate([np.arange(count) for count in counts]) * self.hop
        return {
            "x": np.concatenate(frames),
            "first": first + np.repeat(starts, counts),
            "lengths": np.full(len(first), self.hop),
            "segments": np.repeat(np.arange(len(counts)), counts),
            "is_whole": np.full(len(first), True),
            "hop": self.hop,
            "period": self.hop,
            "span": span,
        }


@dataclass(frozen=True, eq=False)
class Signal:
    """A sequence of arrays, with what they mean and where they lie in time."""

    x: np.ndarray  # [arrays, channels, *frame], with the channel axes flattened.
    channel_axes: tuple
    axes: tuple  # Of the frame.
    rate: int

    # One value for each array. Indices and lengths count the stream's samples.
    first: np.ndarray
    lengths: np.ndarray  # From its first sample to that of the array that would follow it.
    segments: np.ndarray
    is_whole: np.ndarray  # False for a result that the end of its segment has cut short.

    hop: int  # Between the frames that were cut from the stream,
    span: int  # and the samples that each of them reads.
    period: int | None  # Between the arrays, if that is even.
    time_of_day: Fraction = Fraction(0)  # Of sample 0, in seconds since midnight UTC.

    channel_names: tuple | None = None
    unit: str = "FS"
    quantity: str = "amplitude"  # Or magnitude, power or decibels.
    signed: bool = False  # True if the planner does not take the values for levels.
    is_one_sided: bool = False  # True if it is one side of a real signal, and stands for both.

    history: tuple = ()  # The names of the stages so far.
    is_reduced: bool = False
    framing: Framing | None = None  # None once a stage has changed the frames.
    has_negatives: bool = False  # True if health has to count negative values.
    checks: tuple = ()  # More to assert, given the results, the events and the description.

    def but(self, **changes):
        """A changed copy. One whose values change can no longer be cut from the stream again."""
        return replace(self, **({"framing": None} if "x" in changes else {}) | changes)

    @property
    def shape(self):
        return self.x.shape[2:]

    @property
    def channels(self):
        return self.x.shape[1]

    @property
    def is_complex(self):
        return np.iscomplexobj(self.x)

    @property
    def has_levels(self):
        return self.quantity in ("magnitude", "power") and not (self.is_complex or self.signed)

    @property
    def places_in_segments(self):
        """The number of each array, counted from the start of its segment."""
        return np.arange(len(self.x)) - np.searchsorted(self.segments, self.segments)

    def frame_axes(self, asked=None):
        """The numbers, from 0, of the frame's axes that an option names. The default is all."""
        if asked is None:
            return list(range(len(self.axes)))
        names = [axis.name for axis in self.axes]
        return [names.index(each) if isinstance(each, str) else each % len(names) for each in asked]

    def with_axes(self, changed, **changes):
        """`changed` maps the numbers of some of the frame's axes to their new forms."""
        axes = tuple(changed.get(number, axis) for number, axis in enumerate(self.axes))
        return self.but(axes=axes, **changes)

    def without_phase(self, **changes):
        """What is left is an envelope, so a later transform counts its frequencies from 0."""
        axes = tuple(axis.but(carrier=0, direction=1, is_band=False) for axis in self.axes)
        return self.but(**{"axes": axes, "signed": False} | changes)

    def along(self, number, weights):
        """Weights for one axis of the frame, shaped so that they broadcast."""
        return weights.reshape(-1, *[1] * (len(self.axes) - number - 1))


class Stage:
    """The reference of one stage. A subclass has a `name`, `apply` and `draw`."""

    name = None

    # How often it is drawn, among the stages that can stand anywhere.
    odds = 1
    # Random chains also have rows, each of which gives one stage or none. A stage takes part with
    # the number of its row, and its chance there. Every chain begins with the `opening` rows and
    # ends with the `closing` ones. Half of them go on from their opening as people write them,
    # with the `usual` rows: 1 a window, 2 a transform, 3 squares, 4 magnitudes, 5 a reduction and
    # 6 decibels. Those chains reach the fused kernels, and the stages that need a spectrum.
    opening = usual = closing = None
    followed_by = None  # The name of a stage that has to come right after it.

    works_on_slabs = True
    spreads_errors = False  # True if rounding errors in large values reach the small ones.

    def apply(self, signal, *first_option, **options):
        """The signal behind the stage, which gets its options as the configuration gives them."""
        raise NotImplementedError

    def draw(self, signal, dice):
        """Random options, of which {} is none. It raises Unfit if the stage cannot stand here."""
        return {}


def require(condition):
    if not condition:
        raise Unfit


def bracketed(unit):
    return f"({unit})" if set(unit) & set("/^* ") else unit


@functools.cache
def all_stages():
    """By name."""
    paths = sorted((Path(__file__).parents[1] / "stages").glob("test_*.py"))
    modules = [importlib.import_module(path.stem) for path in paths]
    things = (thing for module in modules for thing in vars(module).values())
    kinds = (thing for thing in things if isinstance(thing, type) and issubclass(thing, Stage))
    return {kind.name: kind() for kind in kinds if kind.name}


def apply(entry, signal):
    """The signal behind one entry of a list of stages, such as "fft" or {"average": 3}."""
    ((name, options),) = ({entry: {}} if isinstance(entry, str) else entry).items()
    stage = all_stages()[name]
    after = (
        stage.apply(signal, **options)
        if isinstance(options, dict)
        else stage.apply(signal, options)
    )
    return after.but(history=(*signal.history, name))
