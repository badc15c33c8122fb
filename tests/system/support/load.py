"""An endless stream, and a reader that accounts for every sample of it."""

import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import PATIENCE, Reader, connect, product, wait_for
from reference import assert_close, encode, noise

PERIOD = 1_000_003  # A prime, so that no frame comes twice.
DATA, VALUES = encode(noise(np.random.default_rng(11), 1, PERIOD), "ci16_le")
ENERGY = np.concatenate([[0], np.cumsum(np.abs(VALUES[0]) ** 2)])


def powers(frame, overlap, average, **keys):
    return product(["fft", "power", {"average": average}], frame, overlap=overlap, **keys)


def energy_before(sample):
    return sample // PERIOD * ENERGY[-1] + ENERGY[sample % PERIOD]


def check_results(values, first, frames, hop):
    """Every result by Parseval's theorem, and the last in each bin too."""
    count, _, size = values.shape
    starts = first + hop * np.arange(count * frames).reshape(count, frames)
    energies = (energy_before(starts + size) - energy_before(starts)).mean(1)
    np.testing.assert_allclose(values[:, 0].sum(1, dtype=float) / size, energies, rtol=1e-5)
    last = VALUES[0].take(starts[-1, :, None] + np.arange(size), mode="wrap")
    assert_close(values[-1, 0], (np.abs(np.fft.fft(last)) ** 2).mean(0))


class Background:
    def __init__(self):
        pool = ThreadPoolExecutor(1)
        self.outcome = pool.submit(self.run)
        pool.shutdown(wait=False)

    def check(self):
        if self.outcome.done():
            self.outcome.result()


class Flood(Background):
    """A raw sender that never connects again, and cuts its bytes in the middle of samples."""

    def __init__(self, address=None, connection=None):
        self.socket = connection or connect(address)
        self.samples = 0
        self.ending = False
        super().__init__()

    def run(self):
        with self.socket:
            while not self.ending:
                for start in range(0, len(DATA), 300_007):
                    self.socket.sendall(DATA[start : start + 300_007])
                self.samples += PERIOD
            self.socket.shutdown(socket.SHUT_WR)
            assert self.socket.recv(1) == b""

    def end(self):
        self.ending = True
        self.outcome.result(PATIENCE)
        return self.samples


class Auditor(Background):
    """Each result has to begin where the last left off, and be right."""

    def __init__(self, address):
        self.reader = Reader(address)
        self.next = 0
        self.switches = []
        self.ends = []
        self.frames = []  # Of each message's results.
        super().__init__()

    def run(self):
        try:
            while message := self.reader.next():
                self.take(message)
        finally:
            self.reader.close()

    def take(self, message):
        description = self.reader.description
        if message["type"] == "description":
            assert message.get("first_sample", self.next) == self.next
            self.switches.append(message)
        elif message["type"] == "end":
            assert 0 <= message["next_sample"] - self.next < description["shape"][1]
            self.ends.append(message["next_sample"] - self.next)
            self.next = message["next_sample"]
        else:
            assert (message["type"], message["first_sample"]) == ("data", self.next), message
            check_results(message["values"], self.next, message["frames"], description["hop"])
            self.frames.append(message["frames"])
            self.next += message["count"] * message["frames"] * description["hop"]

    def wait_for(self, sample):
        wait_for(lambda: self.check() or self.next >= sample)

    def wait_for_more(self):
        self.wait_for(self.next + 1)
