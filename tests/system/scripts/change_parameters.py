#!/usr/bin/python3
"""Changes parameters under load, and checks that each change takes effect at its sample.

change_parameters.py SECONDS CHANGES_A_SECOND [DEVICE]
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import _paths  # noqa: F401
import numpy as np
from harness import Daemon, Reader, product, spectrad, stream
from load import Background, Flood, energy_before

FRAME, HOP, FRAMES = 1024, 768, 50
TARGETS = [("s/input", "scale"), ("s/p/kernel", "gain"), ("s/p/multiply", "file")]


class Recorder(Background):
    """Keeps each result's energy, since it can be checked only once all changes are known."""

    def __init__(self, address):
        self.reader, self.results, self.changes = Reader(address), [], set()
        super().__init__()

    def run(self):
        with closing(self.reader):
            while (message := self.reader.next())["type"] != "end":
                if message["type"] == "change":
                    self.changes.add(message["first_sample"])
                    continue
                assert message["type"] == "data", message
                sums = message["values"].sum((1, 2), dtype=float) / FRAME
                self.results.append((message["first_sample"], message["frames"], sums))
        return message["next_sample"]


def check(results, changes):
    """`changes` has, for each target, its samples and its values. Returns the frames checked."""
    frames_before = 0
    for first, frames, sums in results:
        assert first == frames_before * HOP
        starts = first + HOP * np.arange(len(sums) * frames).reshape(-1, frames)
        energies = energy_before(starts + FRAME) - energy_before(starts)
        for samples, values in changes:
            energies *= values[np.searchsorted(samples, starts, "right") - 1] ** 2
        np.testing.assert_allclose(sums, energies.mean(1), rtol=1e-5)
        frames_before += starts.size
    return frames_before


def run(folder, seconds, per_second, device):
    values = [1.0, 2.0, 0.5, 3.0, 1.5]
    for value in values:
        np.save(folder / f"{value}.npy", np.full(FRAME, value))
    kernel = {"code": "x * gain", "params": {"gain": 1}}
    stages = [{"multiply": "1.0.npy"}, "fft", {"kernel": kernel}, "power", {"average": FRAMES}]
    settings = stream(product(stages, FRAME, overlap=FRAME - HOP), format="ci16_le")
    control = folder / "control"
    config = {"devices": device, "control": str(control), "streams": {"s": settings}}
    with closing(Daemon(folder, config).wait_until_ready()) as daemon:
        daemon.wait_for_standbys()
        workers = daemon.pids()
        recorder, flood = Recorder(daemon.output()), Flood(daemon.input())
        count, began = round(seconds * per_second), time.monotonic()

        def change(number):
            target, key = TARGETS[number]
            done = [(0, 1.0)]
            for turn in range(number, count, len(TARGETS)):
                time.sleep(max(0, began + turn / per_second - time.monotonic()))
                value = values[(turn + 1) % len(values)]
                text = f"{key}={value}{'.npy' * (key == 'file')}"
                reply = spectrad("set", target, text, "--socket", control, cwd=folder).stdout
                done.append((int(reply.split()[-1]), value))
            return [np.array(column) for column in zip(*done, strict=True)]

        with ThreadPoolExecutor(len(TARGETS)) as pool:
            changes = list(pool.map(change, range(len(TARGETS))))
        took, sent = time.monotonic() - began, flood.end()
        assert recorder.outcome.result() == sent
        assert check(recorder.results, changes) == (sent - FRAME) // HOP + 1
        asked = {int(sample) for samples, _ in changes for sample in samples[1:]}
        assert (
            {each for each in asked if 0 < each <= sent - FRAME}
            <= recorder.changes | {0}
            <= asked | {0}
        )
        assert daemon.pids() == workers
    return (
        f"{count} changes in {took:.1f} s, at {len(asked)} different samples of {sent}: all right"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(run(Path(name), float(sys.argv[1]), float(sys.argv[2]), [*sys.argv, "cpu"][3]))
