"""Writes one small, valid input for each reader of telescope_fuzzer.cpp into the folder given."""

import struct
import sys
from pathlib import Path


def counted(text):
    return struct.pack("<i", len(text)) + text.encode()


def heap(timestamp, source, ids, size):
    numbers = {1: 1, 2: size, 3: 0, 4: size, 0x1600: timestamp, ids[0]: source, 0x4103: 0}
    words = [1 << 63 | key << 48 | value for key, value in numbers.items()]
    packet = struct.pack(">9Q", 0x53040206 << 32 | 8, *words, ids[1] << 48) + bytes(size)
    return bytes([len(packet)]) + packet


def captured(datagram):
    """With the headers of IP and UDP."""
    ip = struct.pack(">2B3H2B10x", 0x45, 0, 28 + len(datagram), 1, 0, 1, 17)
    return ip + bytes(8) + datagram


def block(kind, body):
    return struct.pack("<2I", kind, 12 + len(body)) + body + struct.pack("<I", 12 + len(body))


DIGITISER = [heap(at, one, (0x3101, 0x3300), 20)[1:] for at in (0, 16, 48) for one in (0, 1)]
VITA = [struct.pack(">3I2Q", 4 << 28 | 7, 5, 1 << 21 | 1 << 15, 320000 << 20, 5 << 61 | 11 << 32)]
VITA += [
    struct.pack(">3IQ48x", 0x1050 << 16 | count << 16 | 17, 5, 1000, 2 * count)
    for count in (0, 1, 3, 2, 5)
]
PCAP = struct.pack("<I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 9000, 101) + b"".join(
    struct.pack("<8x2I", len(packet), len(packet)) + packet for packet in map(captured, DIGITISER)
)
PCAPNG = block(0x0A0D0D0A, struct.pack("<I12x", 0x1A2B3C4D)) + block(1, struct.pack("<I4x", 101))
PCAPNG += b"".join(
    block(6, struct.pack("<12x2I", len(packet), len(packet)) + packet)
    for packet in map(captured, VITA)
)
GUPPI = {"OBSFREQ": 1400, "OBSBW": -4, "OBSNCHAN": 2, "NPOL": 4, "NBITS": 8, "TBIN": 1e-6}
GUPPI |= {"BLOCSIZE": 64, "OVERLAP": 1, "STT_IMJD": 60000, "PKTIDX": 0, "RA_STR": "'03:32:59.3'"}
SIGPROC = {
    "nchans": 8,
    "nifs": 2,
    "nbits": 4,
    "fch1": 9.0,
    "foff": 1.0,
    "tsamp": 0.5,
    "tstart": 6e4,
}
FIELDS = (
    counted(key) + struct.pack("<d" if isinstance(value, float) else "<i", value)
    for key, value in SIGPROC.items()
)
SEEDS = [
    b"".join(
        struct.pack("<4I", 100, 40 << 24 | number, 1 << 24 | 8, 1 << 26 | thread << 16) + bytes(48)
        for number in (0, 1, 3)
        for thread in (0, 1)
    ),
    struct.pack("<4I", 0xABADDEED, 0, 0x82119801, 0) + bytes(10000),
    2
    * (
        "".join(f"{key:<8}= {value:<70}" for key, value in GUPPI.items()) + "END".ljust(144)
    ).encode(),
    b"".join([counted("HEADER_START"), *FIELDS, counted("HEADER_END"), bytes(64)]),
    (PCAP, PCAPNG),
    b"".join(DIGITISER),
    b"".join(VITA),
    b"".join(
        heap(at, one, (0x4101, 0x4300), size) for at in (0, 2) for one in (0, 1) for size in (4, 24)
    ),
    b"B0329 1-Jan-30 0.00 62502.5 26.7 0 0\n1234.5 1.39 1 60 3 1400\n1D-3 2e-4 0\n",
]

for index, seed in enumerate(SEEDS):
    for first in (2 * index, 2 * index + 1):
        content = seed[first % 2] if isinstance(seed, tuple) else seed
        (Path(sys.argv[1]) / f"seed{first}").write_bytes(bytes([first]) + content)
