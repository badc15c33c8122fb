"""Writes the examples' tables, beside itself."""

from pathlib import Path

import numpy as np

here = Path(__file__).parent

chirp = np.exp(1j * np.pi * 0.8 * (np.arange(128) - 64) ** 2 / 128)
np.save(here / "matched-filter.npy", np.fft.fft(chirp, 512).conj().astype(np.complex64))

np.save(here / "dark.npy", (100 + np.arange(1392) % 4).astype(np.uint16))

# `multiply` takes the flat field's reciprocal.
response = 1 - 0.2 * np.linspace(-1, 1, 1040)[:, None] ** 2
np.save(here / "flat.npy", (1 / response).astype(np.float32))
