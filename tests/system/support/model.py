"""A model in NumPy of what flows between stages, written from the manual and not from the program.

Each file in stages/ has a subclass of `Stage` for its stage. The subclass says what the stage gives
for a `Signal`, and how to draw the stage at random. `all_stages` finds those classes, so a new
stage is mixed with the others without being listed anywhere.
"""

import functools
import importlib
import itertools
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
    is_even: bool = True  # False if the places have no common step.
    labels: tuple | None = None  # The names of the places along a channel axis.

    # What a transform along this axis has to know.
    taper: np.ndarray | None = None  # The product of the windows so far.
    carrier: float = 0  # The frequency of bin 0.
    is_band: bool = False  # True if the bins run on from there, with no negative frequencies.
    direction: int = 1  # -1 in a lower sideband.

    # What an axis remembers of the transform that made it.
    source: "Axis | None" = None
    spectrum: str | None = None  # "full", "half", or "part" for some bins of a full one.
    is_regrouped: bool = False  # True if its places are no longer those that a transform made.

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

    def at(self, places):
        """The axis that has only those places, in that order."""
        labels = self.labels and tuple(np.array(self.labels)[places].tolist())
        return self.but(values=self.values[places], labels=labels)


@dataclass(frozen=True, eq=False)
class Framing:
    """The stream and how it is cut, for the stages that work on the stream and not on frames."""

    segments: list  # The first sample of each, and its values as [channels, samples].
    shape: tuple
    overlap: int
    decimate: int = 1  # The stream's samples to each of those values.
    reach: int = 0  # The samples that a filter reads beyond those.
    restarts: tuple = ()  # The samples at which the daemon restarts. Frames go on across them.
    gains: tuple = ()  # For each change of `scale`: its sample, and its ratio to the first scale.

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
        first += np.repeat(starts, counts)
        gains = np.ones(len(first))
        for sample, gain in self.gains:
            gains[first >= sample] = gain
        # A restart ends a segment. A frame is in the one that has its last sample.
        segments = np.repeat(np.arange(len(counts)), counts)
        segments += np.searchsorted(self.restarts, first + span)
        next_starts = [*starts[1:], np.inf]
        last_segments = np.arange(len(counts)) + np.searchsorted(self.restarts, next_starts)
        return {
            "x": np.concatenate(frames) * gains[:, None, None],
            "first": first,
            "lengths": np.full(len(first), self.hop),
            "segments": segments,
            "last_segments": last_segments,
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

    # Restarts split what the sender sent in one go. These are the last segments of such stretches.
    last_segments: np.ndarray

    hop: int | None  # Between the frames of which the arrays are made, if that is even.
    span: int  # The samples that one of those frames reads.
    period: int | None  # Between the arrays, if that is even.
    time_of_day: Fraction = Fraction(0)  # Of sample 0, in seconds since midnight UTC.

    channel_names: tuple | None = None  # Where the labels of the channel axes do not give them.
    unit: str = "FS"
    quantity: str = "amplitude"  # Or magnitude, power or decibels.
    signed: bool = False  # True if the planner does not take the values for levels.
    is_one_sided: bool = False  # True if it is one side of a real signal, and stands for both.

    history: tuple = ()  # The names of the stages so far.
    is_reduced: bool = False  # True if the arrays are the results of a reduction.
    takes_all: bool = False  # True if the last reduction is over whole segments.
    is_carried: bool = False  # True if reductions go on across restarts, as for a derived ring.
    framing: Framing | None = None  # None once a stage has changed the frames.
    after_transform: object = None  # What an earlier stage still has to do to the next spectrum.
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

    @property
    def places_in_stretches(self):
        """The same, where a restart does not count as the start of a segment."""
        stretches = np.searchsorted(self.last_segments, self.segments)
        return np.arange(len(self.x)) - np.searchsorted(stretches, stretches)

    @property
    def every_axis(self):
        return self.channel_axes + self.axes

    @property
    def grid(self):
        """`x` with the channel axes apart. Axis n of `every_axis` is its axis n + 1."""
        return self.x.reshape(-1, *(axis.size for axis in self.every_axis))

    @property
    def names(self):
        """The name of each channel, or None if they have only their numbers."""
        if self.channel_names or not any(axis.labels for axis in self.channel_axes):
            return self.channel_names
        axes = [axis for axis in self.channel_axes if axis.labels or axis.size > 1]
        places = itertools.product(*(axis.labels or map(str, range(axis.size)) for axis in axes))
        return tuple(map(".".join, places))

    @property
    def channel_frequencies(self):
        """What each channel adds to the frame's frequencies. None if no axis is in Hz."""
        parts = [axis.values * (axis.unit == "Hz") for axis in self.channel_axes]
        has_any = any(axis.unit == "Hz" for axis in self.channel_axes)
        return functools.reduce(np.add.outer, parts).ravel() if has_any else None

    def find(self, asked=None):
        """The places in `every_axis` of the axes that an option names, or else the frame's."""
        frame = list(range(len(self.channel_axes), len(self.every_axis)))
        names = [axis.name for axis in self.every_axis]
        if asked is None:
            return frame
        asked = asked if isinstance(asked, list) else [asked]
        return [names.index(each) if isinstance(each, str) else frame[each] for each in asked]

    def with_grid(self, grid, changed, **changes):
        """`changed` maps places in `every_axis` to new axes, or to None for those that are gone."""
        axes = [changed.get(place, axis) for place, axis in enumerate(self.every_axis)]
        count = len(self.channel_axes)
        channel_axes, axes = tuple(filter(None, axes[:count])), tuple(filter(None, axes[count:]))
        return self.but(
            x=grid.reshape(len(grid), -1, *(axis.size for axis in axes)),
            channel_axes=channel_axes or (Axis.even("channel", "", 1),),
            axes=axes,
            **({"channel_names": None} if min(changed, default=count) < count else {}) | changes,
        )

    def only(self, kept):
        """Some of the arrays."""
        require(len(self.x[kept]))
        fields = ("x", "first", "lengths", "segments", "is_whole")
        return self.but(**{name: getattr(self, name)[kept] for name in fields})

    def passed_on(self):
        """What another product, or a second reduction, gets of these results."""
        if not self.is_reduced:
            return self.but(framing=None, checks=())
        whole = self.only(self.is_whole)
        span = self.span + int(whole.lengths.max()) - (self.hop or 0)
        return whole.but(hop=self.period, span=span, is_reduced=False, checks=())

    def stacked(self, count, overlap):
        """Frames of so many arrays each, along a new first axis."""
        require(self.period)
        places, period = self.places_in_stretches, self.period * (count - overlap)
        ends = np.flatnonzero(
            (places >= count - 1) & ((places - count + 1) % (count - overlap) == 0)
        )
        frames = self.only(ends - count + 1)
        return frames.but(
            x=np.stack([self.x[ends - count + 1 + each] for each in range(count)], 2),
            axes=(Axis.even("time", "s", count, step=self.period / self.rate), *self.axes),
            lengths=np.full(len(ends), period),
            segments=self.segments[ends],
            hop=period,
            span=self.span + (count - 1) * self.period,
            period=period,
        )

    def without_phase(self, **changes):
        """What is left is an envelope, so a later transform counts its frequencies from 0."""
        axes = tuple(axis.but(carrier=0, direction=1, is_band=False) for axis in self.axes)
        return self.but(**{"axes": axes, "signed": False} | changes)

    def along(self, place, weights):
        """Weights for one of `every_axis`, shaped so that they broadcast against `grid`."""
        return weights.reshape(-1, *[1] * (len(self.every_axis) - place - 1))


class Stage:
    """The reference of one stage. A subclass has a `name`, `apply` and `draw`."""

    name = None

    # How often it is drawn, among the stages that can stand anywhere.
    odds = 1
    # False for a stage whose weights or events this model cannot follow. Its tests call `apply`.
    is_drawn = True
    # Random chains also have rows, each of which gives one stage or none. A stage takes part with
    # the number of its row, and its chance there. Every chain begins with the `opening` rows and
    # ends with the `closing` ones. Half of them go on from their opening as people write them,
    # with the `usual` rows: 1 a window, 2 a transform, 3 squares, 4 magnitudes, 5 a reduction and
    # 6 decibels. Those chains reach the fused kernels, and the stages that need a spectrum.
    opening = usual = closing = None
    followed_by = None  # The name of a stage that has to come right after it.

    reduces = False
    works_on_slabs = True
    spreads_errors = False  # True if rounding errors in large values reach the small ones.

    def apply(self, signal, *first_option, **options):
        """The signal behind the stage, which gets its options as the configuration gives them."""
        raise NotImplementedError

    def draw(self, signal, dice):
        """Random options, of which {} is none. It raises Unfit if the stage cannot stand here."""
        return {}

    def draw_change(self, signal, options, dice):
        """New values for live options, as a map. None if the stage has none to change."""
        return None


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


def parts_of(entry):
    """The name and the options of an entry of `stages`, such as "fft" or {"average": 3}."""
    return next(iter(({entry: {}} if isinstance(entry, str) else entry).items()))


def apply(entry, signal, changes=()):
    """The signal behind an entry. Each of `changes` is a sample, and the options new from there."""
    name, options = parts_of(entry)
    stage, is_map = all_stages()[name], isinstance(options, dict)
    after = stage.apply(signal, **options) if is_map else stage.apply(signal, options)
    for sample, change in changes:
        x, is_late = after.x.copy(), signal.first >= sample
        x[is_late] = stage.apply(signal, **(options if is_map else {}) | change).x[is_late]
        after = after.but(x=x)
    if name == "fft" and signal.after_transform:
        after = signal.after_transform(after).but(after_transform=None)
    return after.but(history=(*signal.history, name))
