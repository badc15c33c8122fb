"""Seeded random chains of stages, on random shapes and axes, against NumPy.

The same chains run on whole frames, and on frames that a small device_memory cuts into slabs.
"""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.signal
from harness import Daemon, product, send, stream
from reference import assert_close, encode, frames_of, noise, reduce

CHAINS = int(os.environ.get("SPECTRAD_CHAINS", "60"))
PRECISIONS = ("single", "double")


class Chain:
    """Grows a chain a stage at a time, and takes `x`, [frames, channels, *shape], through it."""

    def __init__(self, seed, folder, slabs):
        self.random = dice = np.random.default_rng([seed, slabs])
        self.folder, self.name, self.slabs = folder, f"c{seed}", slabs
        sizes = [(2, 300), (2, 40), (2, 14)] if not slabs else [None, (370, 420), (52, 58)]
        rank = int(dice.integers(1 + slabs, 4))
        self.frame = dice.integers(*sizes[rank - 1], rank).tolist()
        span = int(np.prod(self.frame))
        self.overlap = int(self.pick([0, 0, span // 3]))
        self.hop = span - self.overlap
        channels, planar = self.pick([(1, 1), (1, 1), (2, 1), (3, 7), (2, 2500)])
        name = self.pick(["cf32_le", "rf32_le", "ci8", "ri16_be", "rf64_le"])
        self.input = {"format": name, "channels": channels, "planar": planar}
        samples = -(-span * (2 if slabs else int(dice.integers(1, 40))) // planar) * planar
        self.data, values = encode(noise(dice, channels, samples, name[0] == "c"), name, planar)
        self.x = frames_of(values, self.frame, self.overlap)

        self.stages = []
        self.spectra = [None] * rank  # For each axis: "full", "part", or a half spectrum's length.
        moves = [self.fft, self.fft, self.ifft, self.ifft, self.window, self.table, self.kernel]
        moves += [self.shift, self.shift, self.slice, self.rectify]
        moves += [] if slabs else [self.reshape, self.detrend, self.average]
        for _ in range(dice.integers(2, 8)):
            self.pick(moves)()

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def axes(self):
        rank = self.x.ndim - 2
        return self.random.permutation(rank)[: self.random.integers(1, rank + 1)].tolist()

    def add(self, stage, x):
        self.stages.append(stage)
        self.x = x

    def fft(self):
        axes, full = self.axes(), self.pick([False, False, True])
        half = np.isrealobj(self.x) and not full
        for axis in axes:
            self.spectra[axis] = self.x.shape[axis + 2] if half and axis == axes[-1] else "full"
        transform = np.fft.rfftn if half else np.fft.fftn
        self.add({"fft": {"axes": axes, "full": full}}, transform(self.x, axes=np.add(axes, 2)))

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
        self.add({"ifft": options}, transform(self.x, sizes, np.add(axes, 2)))

    def window(self):
        x, axes = self.x, self.axes()
        for axis in axes:
            weights = scipy.signal.get_window("hamming", x.shape[axis + 2])
            x = x * weights.reshape(-1, *[1] * (x.ndim - axis - 3))
        self.add({"window": {"name": "hamming", "axes": axes}}, x)

    def table(self):
        shape = [self.pick([1, size]) for size in self.x.shape[1:]]
        if self.slabs:  # A whole table would not fit the device.
            shape[self.random.integers(1, len(shape))] = 1
        shape = shape[self.random.integers(len(shape)) :]
        values = noise(self.random, 1, int(np.prod(shape)), self.pick([False, True])).reshape(shape)
        name = f"{self.name}-{len(self.stages)}.npy"
        if self.pick([False, True]):
            values = values * np.abs(self.x).mean()
            self.add({"subtract": name}, self.x - values)
        else:
            self.add({"multiply": name}, self.x * values)
        np.save(self.folder / name, values)

    def kernel(self):
        frame, channel, *position = np.indices(self.x.shape, sparse=True)
        shape = self.x.shape[2:]
        i = np.arange(np.prod(shape)).reshape(shape)
        gain = 1 + frame % 3 + channel / 2 + i / i.size + position[0] / shape[0]
        code = "x * (1 + frame % 3 + channel / 2.0 + 1.0 * i / n + 1.0 * position[0] / shape[0])"
        self.add({"kernel": code}, self.x * gain)

    def shift(self):
        axes = [axis + 2 for axis, kind in enumerate(self.spectra) if kind == "full"]
        if axes:
            self.add("shift", np.fft.fftshift(self.x, axes))
        elif not any(isinstance(kind, int) for kind in self.spectra):
            axes = self.axes()
            stage = {"shift": {"axes": axes, "inverse": True}}
            self.add(stage, np.fft.ifftshift(self.x, np.add(axes, 2)))

    def slice(self):
        ranges = []
        for axis, size in enumerate(self.x.shape[2:]):
            half = isinstance(self.spectra[axis], int)
            start = 0 if half else int(self.random.integers(size // 3 + 1))
            ranges.append([start, size - int(self.random.integers(size // 3 + 1))])
            if self.spectra[axis] == "full" and ranges[-1] != [0, size]:
                self.spectra[axis] = "part"
        self.add({"slice": ranges}, self.x[(..., *(slice(*bounds) for bounds in ranges))])

    def rectify(self):
        self.add("magnitude", np.abs(self.x))

    def detrend(self):
        if np.abs(self.x.mean()) < np.abs(self.x).mean() / 2 and self.x[0, 0].size > 8:
            self.add("detrend", self.x - self.x.mean(tuple(range(2, self.x.ndim)), keepdims=True))

    def average(self):
        if not any("average" in stage for stage in self.stages):
            frames = self.pick([3, "all"])
            self.add({"average": frames}, reduce(self.x, np.mean, frames))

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
        self.add({"reshape": [*shape, -1]}, self.x.reshape(*self.x.shape[:2], *shape, -1))

    def settings(self):
        keys = {"frame": self.frame, "overlap": {"samples": self.overlap}}
        products = {name: product(self.stages, precision=name, **keys) for name in PRECISIONS}
        return stream(products, buffer="8MiB" if self.slabs else "512KiB", **self.input)


@pytest.mark.parametrize("slabs", [False, True], ids=["whole", "slabs"])
@pytest.mark.parametrize("first", range(0, CHAINS, 30))
def test_random_chains_agree_with_numpy(device, tmp_path, slabs, first):
    chains = [Chain(seed, tmp_path, slabs) for seed in range(first, first + (10 if slabs else 30))]
    groups = [[chain] for chain in chains] if slabs else [chains]
    cut = 0
    for group in groups:
        config = {"streams": {chain.name: chain.settings() for chain in group}}
        config |= {"devices": [device] * 2, "watchdog": {"standby": False}}
        daemon = Daemon(tmp_path, config | ({"device_memory": "1MiB"} if slabs else {}))
        try:
            daemon.wait_until_ready()
            cut += len(re.findall(r" round \d+ slabs.*\n", daemon.log))
            for chain in group:
                compare(daemon, chain)
            assert [worker["restarts"] for worker in daemon.health()["devices"]] == [0, 0]
        finally:
            daemon.close()
    assert cut >= 10 if slabs else cut == 0  # Of 20: small ones fit whole.


def compare(daemon, chain):
    print(chain.name, chain.input, chain.frame, chain.stages)
    readers = [daemon.reader(chain.name, precision) for precision in PRECISIONS]
    with ThreadPoolExecutor() as pool:
        segments = [pool.submit(reader.segment) for reader in readers]
        send(daemon.input(chain.name), chain.data)
    for precision, segment in zip(PRECISIONS, segments, strict=True):
        assert np.iscomplexobj(segment.result().results) == np.iscomplexobj(chain.x)
        assert_close(segment.result().results, chain.x, precision)
