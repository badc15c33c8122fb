"""What the tests of input files share: running `process` on them, and writers of small files."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import axis_values, load_file, spectrad

RANDOM = np.random.default_rng(11)
PAIRS = RANDOM.integers(-30000, 30000, (600, 2)).astype("<i2")
IQ = (PAIRS / 32768).view(complex).ravel()


@dataclass
class Reading:
    values: np.ndarray  # [frame, channel, ...]
    notes: list
    said: str

    @property
    def description(self):
        return self.notes[0]

    def lines(self, kind):
        return [note for note in self.notes if note["type"] == kind]

    def channels(self):
        """[channel, sample], for frames of one axis."""
        return np.concatenate(self.values, axis=1)


def read(*arguments, stages="[]", **options):
    """The frames of the inputs, unchanged unless there are stages. Runs in the present folder."""
    chain = ["--stages", stages, "--precision", "double", "--devices", "cpu"]
    done = spectrad("process", *arguments, "-o", "out.npy", *chain, **options)
    return Reading(*load_file("out.npy"), done.stderr)


def tuning(*arguments):
    """The sample rate, and the frequency of bin 0."""
    description = read(*arguments, "--frame", 100, stages="[fft]").description
    return description["sample_rate"], axis_values(description["axes"][0])[0]


def refusal(*arguments, **options):
    flags = ["-o", "out.npy", "--devices", "cpu"]
    return spectrad("process", *arguments, *flags, status=2, **options).stderr


def written(name, *parts):
    Path(name).write_bytes(b"".join(map(bytes, parts)))
    return name


def sigmf(stem="r", data=PAIRS, captures=({},), **keys):
    """ci16_le at 100 S/s. A key without a namespace is in `core`."""

    def named(entry):
        return {key if ":" in key else f"core:{key}": value for key, value in entry.items()}

    description = {
        "global": named({"datatype": "ci16_le", "version": "1.2.0", "sample_rate": 100, **keys}),
        "captures": [named({"sample_start": 0, **capture}) for capture in captures],
        "annotations": [],
    }
    written(keys.get("dataset", f"{stem}.sigmf-data"), data.tobytes())
    return written(f"{stem}.sigmf-meta", json.dumps(description).encode())


def dada(name, data, **keys):
    """Two polarisations of complex bytes at 2 MS/s, unless the keys differ."""
    usual = {"HDR_SIZE": 4096, "NBIT": 8, "NDIM": 2, "NPOL": 2, "TSAMP": 0.5, "FREQ": 800, "BW": 2}
    header = "".join(f"{key} {value}\n" for key, value in (usual | keys).items())
    return written(name, header.encode().ljust(4096, b"\0"), data.tobytes())


def wav(name, pairs=PAIRS, auxi=b""):
    """Two channels of 16 bits at 8 kS/s."""
    chunks = [(b"fmt ", struct.pack("<2H2I2H", 1, 2, 8000, 32000, 4, 16))]
    chunks += [(b"auxi", auxi)] * bool(auxi) + [(b"data", pairs.tobytes())]
    body = b"WAVE" + b"".join(key + struct.pack("<I", len(part)) + part for key, part in chunks)
    return written(name, b"RIFF", struct.pack("<I", len(body)), body)
