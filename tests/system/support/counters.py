"""Live sources for every kind of input, whose samples are their own numbers. So any result shows
by its values whether it has the right place in its stream."""

import json
import os
import socket
import struct
import subprocess
import threading
from contextlib import suppress

import numpy as np
import spectrad as client
import zmq
from digitiser import SIZE, Digitiser
from harness import ANY_PORT, PATIENCE, ROOT, connect
from load import Background

RATE = 96_000
STEP = 20 * SIZE  # Samples at a time.
COUNTS = {"format": "ci16_le", "counts": True, "sample_rate": RATE}


def pairs(first, count):
    numbers = np.arange(first, first + count)
    return np.stack([numbers % 2**15, numbers // 2**15], 1)


def stored(first, count):
    return pairs(first, count).astype("<i2").tobytes()


def numbers_in(values):
    return (values.real + 2**15 * values.imag).ravel().astype(int)


class Source(Background):
    """It sends from `begin` to `end`, at about the rate. `keys` are those of its stream's input."""

    may_drop = True  # Its input takes when_full.
    total = 0  # Samples so far. None if the daemon alone knows.

    def __init__(self, name, folder):
        self.name, self.folder, self.ending = name, folder, threading.Event()
        self.keys = COUNTS | self.prepare()

    def prepare(self):
        return {"listen": ANY_PORT}

    def begin(self, daemon):
        self.place = next(iter(daemon.stream(self.name)["input"].values()))
        super().__init__()

    def steps(self):
        while not self.ending.wait(STEP / RATE):
            yield self.total
            self.total += STEP

    def end(self):
        self.ending.set()
        self.outcome.result(PATIENCE)

    def retune(self, frequency):
        """True if that takes a reload."""
        self.keys["center_frequency"] = frequency
        return True

    def judge(self, values, first, _frequency):
        numbers = numbers_in(values)
        assert np.array_equal(numbers, first + np.arange(len(numbers))), (first, numbers)


class Raw(Source):
    def connection(self):
        return connect(self.place)

    def run(self):
        with self.connection() as sender:
            for first in self.steps():
                samples = stored(first, STEP)
                sender.sendall(samples[:1001])
                sender.sendall(samples[1001:])
            sender.shutdown(socket.SHUT_WR)
            assert sender.recv(1) == b""


class Dialled(Raw):
    def prepare(self):
        self.server = socket.create_server(("127.0.0.1", 0))
        return {"connect": self.server.getsockname()[1]}

    def connection(self):
        with self.server:
            return self.server.accept()[0]


class Framed(Source):
    def prepare(self):
        return {"listen": ANY_PORT, "protocol": "framed"}

    def run(self):
        with client.Sender(self.place) as sender:
            for first in self.steps():
                if first % (97 * STEP) == 50 * STEP:
                    sender.gap(STEP)
                else:
                    sender.send(pairs(first, STEP))


class ZeroMq(Source):
    def prepare(self):
        self.socket = zmq.Context.instance().socket(zmq.PUSH)
        self.socket.sndtimeo = self.socket.linger = 1000 * PATIENCE
        return {"zeromq": self.socket.bind_to_random_port("tcp://127.0.0.1")}

    def run(self):
        with self.socket:
            for first in self.steps():
                self.send(first)
            self.send(self.total)  # It shows the size of any loss just before it.
            self.total += STEP

    def send(self, first):
        self.socket.send(struct.pack("<HBQQ", 0x5FF0, 1, first, 0) + stored(first, STEP))


class Vita49(Source):
    """Its network loses, repeats and swaps a few packets."""

    def prepare(self):
        self.tunings = [(0, 1e6)]
        self.wanted = 1e6
        return {"vita49": ANY_PORT, "format": "ci16_be"}

    def begin(self, daemon):
        self.digitiser = Digitiser(daemon, rate=RATE, name=self.name)
        super().begin(daemon)

    def retune(self, frequency):
        self.wanted = frequency

    def run(self):
        dice, earlier = np.random.default_rng(49), []
        for first in self.steps():
            if self.wanted != self.tunings[-1][1]:
                self.tunings.append((first, self.wanted))
            packets = self.digitiser.data(pairs(first, STEP), first // SIZE)
            earlier, at = earlier[-40:] + packets, dice.integers(1, 17)
            match dice.integers(100):
                case 0:
                    del packets[at]
                case 1 | 2:
                    packets.insert(at + 1, earlier[dice.integers(len(earlier) - 20 + at)])
                case 3 | 4:
                    packets[at], packets[at + 2] = packets[at + 2], packets[at]
            self.digitiser.send(self.digitiser.context(self.tunings[-1][1], first), *packets)

    def judge(self, values, first, frequency):
        super().judge(values, first, frequency)
        for sample in (first, first + values.size - 1):
            assert frequency == next(told for at, told in self.tunings[::-1] if at <= sample)


class RtlTcp(Source):
    """I counts, and Q tells the tuning in MHz. A connection begins with the tuning of the last."""

    total = None

    def prepare(self):
        self.server = socket.create_server(("127.0.0.1", 0))
        self.server.settimeout(0.02)
        keys = {"format": "cu8", "center_frequency": 1e6, "settle": "30ms"}
        return {"rtl_tcp": self.server.getsockname()[1], **keys}

    def run(self):
        tuning = 0
        with self.server:
            while not self.ending.is_set():
                with suppress(OSError, struct.error), self.server.accept()[0] as dongle:
                    dongle.sendall(b"RTL0" + bytes(8) + self.samples(tuning))
                    commands = dongle.recv(10, socket.MSG_WAITALL)
                    tuning = struct.unpack(">BIBI", commands)[3] // 10**6
                    while not self.ending.wait(STEP / RATE):
                        dongle.sendall(self.samples(tuning))

    def samples(self, tuning):
        return np.stack([np.arange(STEP) % 128, np.full(STEP, tuning)], 1).astype("u1").tobytes()

    def judge(self, values, first, frequency):
        assert set(np.diff(values.real.ravel()) % 128) == {1}, first
        assert set(values.imag.ravel()) == {frequency / 1e6}, first


PRODUCER = r"""
#include <poll.h>
#include <spectrad.h>
#include <stdio.h>
int main(int count, char** arguments) {
  struct spectrad_producer producer;
  struct pollfd input = {0, POLLIN};
  int64_t next = 0;
  for (int open = 0; count == 2 && poll(&input, 1, 20) == 0;) {
    if (!open && !(open = spectrad_open(&producer, arguments[1]) == 0)) continue;
    int16_t* room = spectrad_reserve(&producer, STEP, 1);
    for (int64_t at = 0; room != NULL && at < STEP; ++at) {
      room[2 * at] = (next + at) % 32768;
      room[2 * at + 1] = (next + at) / 32768;
    }
    open = room != NULL && spectrad_commit(&producer, STEP) == 0;
    open ? (void)(next += STEP) : spectrad_close(&producer);
  }
  return printf("%lld", (long long)next) < 0;
}
"""


class SharedMemory(Source):
    may_drop = False

    def prepare(self):
        self.program = self.folder.parent / f"producer-{os.getpid()}"
        if not self.program.exists():
            flags = [f"-DSTEP={STEP}", f"-I{ROOT}/client/c", "-xc", "-", "-o", self.program]
            subprocess.run(["cc", *flags], input=PRODUCER, text=True, check=True)
        return {"shared_memory": str(self.folder / "ring.sock")}

    def run(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([self.program, self.place], **pipes) as producer:
            self.ending.wait()
            self.total = json.loads(producer.communicate(timeout=PATIENCE)[0])


class File(Source):
    """A restart plays it again, so only the samples within a result have to follow each other."""

    total = None

    def prepare(self):
        (self.folder / "counter.raw").write_bytes(stored(0, 2 * RATE))
        return {"file": str(self.folder / "counter.raw"), "repeat": True, "realtime": True}

    def run(self):
        pass

    def judge(self, values, first, _frequency):
        assert set(np.diff(numbers_in(values)) % (2 * RATE)) == {1}, first


class Generator(File):
    def prepare(self):
        return {"generator": {"noise": 0.1}}

    def judge(self, values, first, _frequency):
        assert np.count_nonzero(values) > values.size / 2, first


class Forwarded(Raw):
    """The daemon feeds a pool, which is another daemon."""


class Pooled(Raw):
    """The daemon is a pool, which another daemon feeds."""

    may_drop = False


KINDS = [Raw, Dialled, Framed, ZeroMq, Vita49, RtlTcp, SharedMemory, File, Generator]
