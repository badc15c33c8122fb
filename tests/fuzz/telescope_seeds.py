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
    b"".join(
        heap(at, one, (0x4101, 0x4300), size) for at in (0, 2) for one in (0, 1) for size in (4, 24)
    ),
    b"B0329 1-Jan-30 0.00 62502.5 26.7 0 0\n1234.5 1.39 1 60 3 1400\n1D-3 2e-4 0\n",
]

for index, seed in enumerate(SEEDS):
    for first in (2 * index, 2 * index + 1):
        (Path(sys.argv[1]) / f"seed{first}").write_bytes(bytes([first]) + seed)
