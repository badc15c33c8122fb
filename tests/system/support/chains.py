"""Draws random chains of stages, on random shapes and axes, and works out their results in NumPy.

`Chain` has a method for each stage. It adds the stage with random options, or does nothing if the
stage cannot stand there.
"""

import itertools

import numpy as np
import reference
import scipy.signal
from reference import TOLERANCE, encode, frames_of, noise, reduce

RATE = 1024
REDUCTIONS = {"average", "max", "min", "kurtosis"}
ANYWHERE = ["fft", "fft", "ifft", "ifft", "window", "multiply", "subtract", "kernel", "shift"]
ANYWHERE += ["shift", "slice", "magnitude", "power", "db", "db"]
ON_WHOLE_FRAMES = ["reshape", "detrend", "cross", *sorted(REDUCTIONS)]

# Half of the chains begin as people write them, with one stage or none from each of these rows.
# Those chains reach the fused kernels, and the stages that need a spectrum of powers.
USUAL = [
    ["window", None],
    ["fft"],
    ["power", "cross"],
    ["magnitude", "magnitude", None],
    ["kurtosis", "kurtosis", "average", "max", "min", None],
    ["db", None, None],
]


def draw_chain(seed, folder, slabs):
    """The first chain of this seed whose results single precision can hold to the tolerance."""
    drawn = (Chain(seed, attempt, folder, slabs) for attempt in itertools.count())
    return next(chain for chain in drawn if chain.stages and chain.is_well_conditioned())


def along(axis, weights, rank):
    return weights.reshape(-1, *[1] * (rank - axis - 1))


class Chain:
    """Grows a chain a stage at a time, and takes `x`, [frames, channels, *shape], through it."""

    def __init__(self, seed, attempt, folder, slabs):
        self.random = dice = np.random.default_rng([seed, attempt, slabs])
        self.folder, self.name, self.slabs = folder, f"c{seed}", slabs
        is_usual = not slabs and self.pick([False, True])
        rank = self.pick([2, 3] if slabs else [1, 1, 1, 2] if is_usual else [1, 2, 3])
        sizes = [(2, 300), (2, 40), (2, 14)] if not slabs else [None, (370, 420), (52, 58)]
        self.frame = dice.integers(*sizes[rank - 1], rank).tolist()
        if rank == 1 and self.pick([False, True]):
            self.frame = [self.pick([32, 64, 256])]
        self.overlap = int(self.pick([0, 0, np.prod(self.frame) // 3]))

        self.stages, self.names = [], []
        self.quantity = "amplitude"  # Or magnitude, power or decibels.
        self.signed = False  # The planner does not take the values for levels.
        self.spectra = [None] * rank  # For each axis: "full", "part", or a half spectrum's length.
        self.tapers = [np.ones(size) for size in self.frame]
        self.negatives = 0  # That db has been given.
        self.result_frames = 1
        self.threshold = None  # Of detect.
        self.make_frames()
        self.whole_results = len(self.x)  # Those that have all their frames.

        moves = [self.pick(row) for row in USUAL] if is_usual else []
        choices = ANYWHERE + ([] if slabs else ON_WHOLE_FRAMES)
        moves += [self.pick(choices) for _ in range(dice.integers(*(0, 4) if is_usual else (2, 8)))]
        if "polyphase" in self.names:
            moves = moves[2:] if is_usual else moves
        for name in filter(None, [*moves, self.pick(["detect", None])]):
            getattr(self, name)()

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def axes(self):
        rank = self.x.ndim - 2
        return self.random.permutation(rank)[: self.random.integers(1, rank + 1)].tolist()

    def note(self, name, options=None):
        self.names.append(name)
        self.stages.append(name if options is None else {name: options})

    def add(self, name, options, function):
        self.note(name, options)
        self.x = function(self.x)
        self.rounded = self.round(function(self.rounded), spreads=name in ("fft", "ifft"))

    def round(self, x, spreads):
        """Adds errors as single precision does. A transform spreads them over all of a frame."""
        size = np.abs(x)
        if spreads:
            size = 3 * np.sqrt(np.mean(size**2, tuple(range(2, x.ndim)), keepdims=True))
        return x + 1e-7 * size * noise(self.random, 1, x.size, np.iscomplexobj(x)).reshape(x.shape)

    def is_well_conditioned(self):
        """It is not, for instance, if db follows a difference of nearly equal values."""
        error = np.linalg.norm(self.rounded - self.x)
        return error < TOLERANCE["single"] / 10 * np.linalg.norm(self.x)

    def make_frames(self):
        """Draws the samples, and the stages that work on the stream and not on frames."""
        self.decimate = 0 if self.slabs else self.pick([0] * 8 + [1, 2, 3, 5])
        taps = self.pick([0] * 6 + [2, 3, 8]) if len(self.frame) == 1 else 0
        channels, planar = self.pick([(1, 1), (2, 1), (2, 1), (3, 7), (2, 2500)])
        name = self.pick(["cf32_le", "rf32_le", "ci8", "ri16_be", "rf64_le"])
        self.input = {"format": name, "channels": channels, "planar": planar, "sample_rate": RATE}
        size = int(np.prod(self.frame))
        self.span, self.hop = size * max(taps, 1), size - self.overlap  # In the stream's samples.
        if self.decimate:
            self.span, self.hop = (self.span + 55) * self.decimate, self.hop * self.decimate
        samples = self.span + self.hop * (1 if self.slabs else int(self.random.integers(45)))
        samples = noise(self.random, channels, -(-samples // planar) * planar, name[0] == "c")
        self.data, values = encode(samples, name, planar)
        if self.decimate:
            values = self.zoom(values)
        self.x = (
            self.polyphase(values, taps) if taps else frames_of(values, self.frame, self.overlap)
        )
        self.rounded = self.round(self.x, spreads=bool(self.decimate or taps))
        if taps:
            self.fft()

    def zoom(self, values):
        frequency = int(self.random.integers(1, RATE // 2))
        self.note("zoom", {"frequency": frequency, "decimate": self.decimate})
        return reference.zoom(values, frequency, RATE, self.decimate)

    def polyphase(self, values, taps):
        (size,), baseband = self.frame, self.pick([False, True])
        hop = size - self.overlap
        self.note("polyphase", {"taps": taps, "window": "hamming", "baseband": baseband})
        self.tapers = [reference.prototype(size, taps, "hamming")]
        frames = reference.filter_bank(values, self.tapers[0], size, hop)
        if not baseband:
            return frames
        first = 28 if self.decimate else 0  # Where the zoom's first value is centred.
        return np.stack([np.roll(x, first + hop * index, -1) for index, x in enumerate(frames)])

    def fft(self):
        axes, full = self.axes(), self.pick([False, False, True])
        half = np.isrealobj(self.x) and not full
        for axis in axes:
            self.spectra[axis] = self.x.shape[axis + 2] if half and axis == axes[-1] else "full"
        transform = np.fft.rfftn if half else np.fft.fftn
        self.quantity = "amplitude"
        self.add("fft", {"axes": axes, "full": full}, lambda x: transform(x, axes=np.add(axes, 2)))

    def ifft(self):
        options = {"axes": self.axes()}
        axes = list(options["axes"])
        halves = [axis for axis in axes if isinstance(self.spectra[axis], int)]
        if halves:
            axes.append(axes.pop(axes.index(halves[-1])))
        sizes = [self.x.shape[axis + 2] for axis in axes]
        if self.pick([False, False, True]):
            sizes[-1] = options["real"] = int(self.random.integers(2, 2 * sizes[-1] + 9))
        elif halves:
            sizes[-1] = self.spectra[halves[-1]]
        transform = np.fft.irfftn if halves or "real" in options else np.fft.ifftn
        for axis in axes:
            self.spectra[axis] = None
        self.quantity = "amplitude"
        self.add("ifft", options, lambda x: transform(x, sizes, np.add(axes, 2)))

    def window(self):
        axes, weights = self.axes(), 1
        for axis in axes:
            taper = scipy.signal.get_window("hamming", self.x.shape[axis + 2])
            weights = weights * along(axis, taper, self.x.ndim - 2)
            if set(self.names) <= {"zoom", "window"}:
                self.tapers[axis] = self.tapers[axis] * taper
        self.add("window", {"name": "hamming", "axes": axes}, lambda x: x * weights)

    def table(self, name, function, size):
        shape = [self.pick([1, length]) for length in self.x.shape[1:]]
        if self.slabs:  # A whole table would not fit the device.
            shape[self.random.integers(1, len(shape))] = 1
        shape = shape[self.random.integers(len(shape)) :]
        values = noise(self.random, 1, int(np.prod(shape)), self.pick([False, True]))
        values = size * values.reshape(shape)
        file = f"{self.name}-{len(self.stages)}.npy"
        np.save(self.folder / file, values)
        if np.iscomplexobj(values) and np.isrealobj(self.x):
            self.quantity = "amplitude"
        self.add(name, file, lambda x: function(x, values))

    def multiply(self):
        self.table("multiply", np.multiply, 1)

    def subtract(self):
        self.table("subtract", np.subtract, np.abs(self.x).mean())

    def kernel(self):
        self.signed = False
        if np.iscomplexobj(self.x) and self.pick([False, False, True]):
            options = {"code": "real(x) + imag(x) / 2", "output": "real"}
            self.add("kernel", options, lambda x: x.real + x.imag / 2)
            return
        frame, channel, *position = np.indices(self.x.shape, sparse=True)
        shape = self.x.shape[2:]
        i = np.arange(np.prod(shape)).reshape(shape)
        gain = 1 + frame % 3 + channel / 2 + i / i.size + position[0] / shape[0]
        code = "x * (1 + frame % 3 + channel / 2.0 + 1.0 * i / n + 1.0 * position[0] / shape[0])"
        self.add("kernel", code, lambda x: x * gain)

    def shift(self):
        axes = [axis + 2 for axis, kind in enumerate(self.spectra) if kind == "full"]
        if axes:
            self.add("shift", None, lambda x: np.fft.fftshift(x, axes))
        elif not any(isinstance(kind, int) for kind in self.spectra):
            axes = self.axes()
            options = {"axes": axes, "inverse": True}
            self.add("shift", options, lambda x: np.fft.ifftshift(x, np.add(axes, 2)))

    def slice(self):
        ranges = []
        for axis, size in enumerate(self.x.shape[2:]):
            half = isinstance(self.spectra[axis], int)
            start = 0 if half else int(self.random.integers(size // 3 + 1))
            ranges.append([start, size - int(self.random.integers(size // 3 + 1))])
            if self.spectra[axis] == "full" and ranges[-1] != [0, size]:
                self.spectra[axis] = "part"
        self.add("slice", ranges, lambda x: x[(..., *(slice(*bounds) for bounds in ranges))])

    def reshape(self):
        old, left, shape = list(self.x.shape[2:]), self.x[0, 0].size, []
        for _ in range(self.random.integers(3)):
            shape.append(self.pick([size for size in range(1, left + 1) if left % size == 0]))
            left //= shape[-1]
        new, before, after = [*shape, left], [], []
        while old and new and old[-1] == new[-1]:
            after.insert(0, self.spectra.pop())
            old, new = old[:-1], new[:-1]
        while old and new and old[0] == new[0]:
            before.append(self.spectra.pop(0))
            old, new = old[1:], new[1:]
        self.spectra = before + [None] * len(new) + after
        self.add("reshape", [*shape, -1], lambda x: x.reshape(*x.shape[:2], *shape, -1))

    def detrend(self):
        self.signed = True
        self.add("detrend", None, lambda x: x - x.mean(tuple(range(2, x.ndim)), keepdims=True))

    def magnitude(self):
        self.signed = False
        if self.quantity == "amplitude":
            self.quantity = "magnitude"
        self.add("magnitude", None, np.abs)

    def scaling(self):
        """A scaling for power or cross, and its factors. Only a first spectrum is given one."""
        is_first = self.names[-1:] == ["fft"] and {*self.names[:-1]} <= {
            "zoom",
            "window",
            "polyphase",
        }
        name = self.pick(["none", "spectrum", "density"]) if is_first else "none"
        if name == "none":
            return name, 1
        factors = 2 if self.decimate and self.input["format"][0] == "r" else 1
        for axis, (kind, taper) in enumerate(zip(self.spectra, self.tapers, strict=True)):
            if kind is None:
                continue
            rate = RATE / max(self.decimate, 1) / np.prod(self.frame[axis + 1 :])
            factors = factors / (rate * np.sum(taper**2) if name == "density" else taper.sum() ** 2)
            if kind != "full":
                sides = np.where(2 * np.arange(kind // 2 + 1) % kind == 0, 1, 2)
                factors = factors * along(axis, sides, len(self.frame))
        return name, factors

    def power(self):
        if self.quantity in ("amplitude", "magnitude"):
            scaling, factors = self.scaling()
            self.quantity, self.signed = "power", False
            self.add("power", scaling, lambda x: np.abs(x) ** 2 * factors)

    def cross(self):
        if self.quantity in ("amplitude", "magnitude") and "cross" not in self.names:
            channels = self.x.shape[1]
            some = self.random.integers(channels, size=(self.random.integers(1, 5), 2)).tolist()
            pairs = self.pick([some, "all", "stokes" if channels == 2 else some])
            scaling, factors = self.scaling()
            self.quantity, self.signed = "power", True
            options = {"pairs": pairs, "scaling": scaling}
            self.add("cross", options, lambda x: reference.cross(x, pairs) * factors)

    def has_levels(self):
        return self.quantity in ("magnitude", "power") and np.isrealobj(self.x) and not self.signed

    def db(self):
        if self.has_levels():
            factor, level = 10 if self.quantity == "power" else 20, self.pick([1, 0.001])
            self.quantity = "decibels"
            self.negatives += np.sum(self.x < 0)
            self.add("db", {"reference": level}, lambda x: reference.decibels(x, factor, level))

    def reduction(self, name, function):
        if REDUCTIONS & {*self.names}:
            return False
        frames = self.pick([3, 37, "all"])
        self.result_frames = len(self.x) if frames == "all" else frames
        self.whole_results = len(self.x) // self.result_frames
        self.add(name, frames, lambda x: reduce(x, function, frames))
        return True

    def average(self):
        self.reduction("average", np.mean)

    def max(self):
        if np.isrealobj(self.x):
            self.reduction("max", np.max)

    def min(self):
        if np.isrealobj(self.x):
            self.reduction("min", np.min)

    def kurtosis(self):
        has_powers = self.has_levels() and self.quantity == "power" and self.x.min() >= 0
        if has_powers and self.reduction("kurtosis", reference.spectral_kurtosis):
            self.quantity = "magnitude"

    def detect(self):
        """With a fixed threshold, in the widest gap among the highest twentieth of the values."""
        is_spectrum = self.names.count("fft") == 1 and not {"ifft", "slice", "reshape"} & {
            *self.names
        }
        is_real = self.has_levels() or (self.quantity == "decibels" and not self.signed)
        if not (is_spectrum and is_real and self.x.ndim == 3 and self.x.shape[2] >= 32):
            return
        highest = np.sort(self.x, None)[-2 - self.x.size // 20 :]
        gap = np.diff(highest).argmax()
        if highest[gap + 1] - highest[gap] < 1e-3 * np.abs(highest).max():
            return
        threshold = float(highest[gap : gap + 2].mean())
        if threshold > 0 or self.quantity == "decibels":
            levels = {"magnitude": threshold / 10, "power": threshold / 100}
            self.threshold = threshold
            self.note("detect", {"above": 20, "noise": levels.get(self.quantity, threshold - 20)})
