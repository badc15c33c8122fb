"""Compares what the service made of a recording, through its restarts, with SciPy."""

import json
import sys
from pathlib import Path

import numpy as np
import scipy.signal

recording, folder = map(Path, sys.argv[1:])
samples = ((np.fromfile(recording, np.uint8) - 127.5) / 127.5).view(complex)
first = 0
for name in ["out.npy", *sorted(path.name for path in folder.glob("out-*.npy"))]:
    rows = np.load(folder / name)
    notes = [json.loads(line) for line in (folder / f"{name}.jsonl").read_text().splitlines()]
    if len(rows) == 0:
        continue
    description, segment, end = notes
    assert segment["first_sample"] == first
    for index, row in enumerate(rows, 1):
        span = description["samples_per_result"] if index < len(rows) else 512 * end["last_frames"]
        stretch = samples[first : first + span + 512]
        _, density = scipy.signal.welch(
            stretch, 2e6, nperseg=1024, detrend=False, return_onesided=False
        )
        np.testing.assert_allclose(row[0], 10 * np.log10(density), atol=1e-3)
        first += span
assert first == (len(samples) - 512) // 512 * 512
print(f"All {first // 512} frames agree with SciPy.")
