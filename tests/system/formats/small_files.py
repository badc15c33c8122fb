"""Small files of known samples, and ways to read them, for the tests of each kind of file."""

import io
import json
import wave

import numpy as np
from harness import spectrad

RANDOM = np.random.default_rng(4)
PAIRS = RANDOM.integers(-30000, 30000, (600, 2)).astype("<i2")
IQ = (PAIRS / 32768).view(complex).ravel()


def refusal(path, *flags, **options):
    return spectrad(
        "process", path, "-o", "out.npy", "--devices", "cpu", *flags, status=2, **options
    ).stderr


def written(name, content):
    with open(name, "wb") as file:
        file.write(content)
    return name


def sigmf(captures=({},), data=None, **keys):
    def cored(entry):
        return {f"core:{key}": value for key, value in entry.items()}

    description = {
        "global": cored({"datatype": "ci16_le", "version": "1.2.0", "sample_rate": 100, **keys}),
        "captures": [cored({"sample_start": 0, **capture}) for capture in captures],
        "annotations": [],
    }
    written(keys.get("dataset", "r.sigmf-data"), PAIRS.tobytes() if data is None else data)
    return written("r.sigmf-meta", json.dumps(description).encode())


def segments(notes):
    return [
        (note["first_sample"], note.get("time", "")[11:22])
        for note in notes
        if note["type"] == "segment"
    ]


def wav(frames=PAIRS):
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(frames.tobytes())
    return buffer.getvalue()
