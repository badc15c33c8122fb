"""A sender of VITA 49, with packets laid out by the DIFI consortium's definitions."""

import socket
import struct

import numpy as np
from harness import ANY_PORT, product

RATE, CENTRE, SECOND = 3_000_000, 11467285156.25, 1_900_000_000
SIZE = 96
SPECTRUM = 1 << 24  # In a data packet's header.
INVERTED, OVER_RANGE, SAMPLE_LOSS = 1 << 14, 1 << 13, 1 << 12  # In a trailer, or a state word.


def enabled(indicator):
    return indicator | indicator << 12


class Digitiser:
    """`time` has the header's codes for the epoch and the fraction. The clock moves on only every
    `tick` samples."""

    def __init__(self, daemon, bits=16, rate=RATE, stream_id=7, time=(3, 2), tick=1, name="s"):
        places = [each.split(":") for each in daemon.stream(name)["input"]["vita49"].split(", ")]
        self.addresses = [(host, int(port)) for host, port in places]
        self.address = self.addresses[0]
        self.daemon, self.bits, self.rate = daemon, bits, rate
        self.stream_id, self.time, self.tick = stream_id, time, tick

    def head(self, kind, body, counter=0, sample=0, flags=0):
        epoch, fraction = self.time
        sample -= sample % self.tick
        seconds, within = divmod(sample, self.rate)
        parts = [struct.pack(">IQ", self.stream_id, 0x6A621E << 32)]
        if epoch:
            parts.append(struct.pack(">I", SECOND + seconds))
        if fraction:
            ticks = {1: within, 2: round(within * 10**12 / self.rate), 3: sample}[fraction]
            parts.append(struct.pack(">Q", ticks))
        rest = b"".join(parts) + body
        word = kind << 28 | 1 << 27 | flags | epoch << 22 | fraction << 20 | counter % 16 << 16
        return struct.pack(">I", word | 1 + len(rest) // 4) + rest

    def context(self, centre=CENTRE, sample=0, intermediate=70e6, state=0, real=False, field=None):
        """`field` is the size of the packing field, where that is not an item's."""
        hertz = [int(value * 2**20) for value in (0.8 * self.rate, intermediate, centre, 0)]
        sizes = ((field or self.bits) - 1) << 38 | (self.bits - 1) << 32
        form = 1 << 63 | (not real) << 61 | sizes
        fields = (0xFBB98000, 100, *hertz, 0, 0, self.rate << 20, 0, 0, state, form)
        return self.head(4, struct.pack(">II4qIIQqIIQ", *fields), sample=sample)

    def data(self, numbers, first=0, trailer=b"", flags=0):
        """`numbers` are [samples, 2], or [samples, 1]. Returns a packet for each SIZE of them."""
        bits = (numbers[..., None] >> np.arange(self.bits)[::-1] & 1).astype("u1")
        rows = np.packbits(bits.reshape(len(numbers) // SIZE, -1), 1)
        flags |= bool(trailer) << 26
        return [
            self.head(1, row.tobytes() + trailer, index, SIZE * index, flags)
            for index, row in enumerate(rows, first)
        ]

    def send(self, *packets):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            for packet in packets:
                sender.sendto(packet, self.address)


def numbers(packets, bits=16):
    half = 2 ** (bits - 1)
    return np.random.default_rng(bits).integers(-half, half, (packets * SIZE, 2))


def values(stored, bits=16):
    return (stored @ [1, 1j]).reshape(-1, 1, SIZE) / 2 ** (bits - 1)


def listening(stages=("fft",), **keys):
    source = {"vita49": ANY_PORT, "hole_timeout": "500ms", **keys}
    return {"input": source, "products": {"p": product(list(stages), SIZE)}}


def receiver(serve, stages=("fft",), **keys):
    daemon = serve(listening(stages, **keys))
    return daemon, daemon.reader()


def spans(segment):
    return segment.data[0]["first_sample"], segment.end["next_sample"]
