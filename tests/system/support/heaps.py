"""Sends the packets of a telescope's antennas."""

import socket
import struct
import time

import numpy as np
from harness import ANY_PORT, product, stream
from packing import pack

SYNC = "2030-01-01T00:00:00Z"


def spead_packet(numbers, data_id, payload, offset=0, size=None):
    standard = {1: 7, 2: len(payload) if size is None else size, 3: offset, 4: len(payload)}
    words = [1 << 63 | key << 48 | value for key, value in (standard | numbers).items()]
    words.append(data_id << 48)
    return struct.pack(f">{1 + len(words)}Q", 0x53040206 << 32 | len(words), *words) + payload


def voltages(channels, samples, seed=1):
    return np.random.default_rng(seed).integers(-512, 512, (channels, samples))


def digitiser_heaps(samples, first=0, length=4096, ids=None):
    """A list for each time, with a packet for each channel."""
    return [
        [
            spead_packet({0x1600: first + at, 0x3101: source}, 0x3300, pack(row[at:][:length], 10))
            for source, row in zip(ids or range(len(samples)), samples, strict=True)
        ]
        for at in range(0, samples.shape[1], length)
    ]


def send_packets(address, packets):
    """Slowly enough for a small socket buffer."""
    host, port = address.rsplit(":", 1)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for index, packet in enumerate(packets):
            sender.sendto(packet, (host, int(port)))
            time.sleep(0.002 * (index % 8 == 7))


def packet_stream(kind, stages=(), frame=256, **keys):
    """Its segment ends soon after the last packet."""
    usual = {kind: ANY_PORT, "sample_rate": 1e6, "hole_timeout": "1500ms", "reorder": "1s"}
    described = stream(product(list(stages), frame))
    described["input"] = usual | keys
    if frame is None:
        del described["products"]["p"]["frame"]
    return described


def listen(serve, kind, *arguments, **keys):
    daemon = serve(packet_stream(kind, *arguments, **keys))
    return daemon, daemon.reader(), daemon.stream()["input"][kind]


def channels_of(segment):
    return np.concatenate(list(segment.results), -1)
