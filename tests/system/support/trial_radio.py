"""Lets daemons find the module of trial_radio.cpp, which the build has made."""

import os
from pathlib import Path

import pytest
from harness import PROGRAM

MODULES = Path(PROGRAM).parents[1] / "tests/soapy"

needs_radio = pytest.mark.skipif(not MODULES.exists(), reason="needs SoapySDR")
WITH_RADIO = {"env": os.environ | {"SOAPY_SDR_PLUGIN_PATH": str(MODULES)}}


def device_of(folder, **arguments):
    return ",".join(
        f"{key}={value}"
        for key, value in {"driver": "trial", "folder": folder, **arguments}.items()
    )


def carriers(levels):
    """From a map of frequencies to dB."""
    return " ".join(f"{hertz}:{10 ** (level / 20)}" for hertz, level in levels.items())
