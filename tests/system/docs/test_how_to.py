"""The manual's how-tos."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from harness import PROGRAM, ROOT, needs
from how_to import follow
from peers import ask_peer, needs_peers
from reference import encode, tone


@needs("rtl_tcp", "cc", "stdbuf")
def test_watch_a_band_from_an_rtl_sdr(tmp_path):
    subprocess.run(
        [
            "cc",
            "-shared",
            "-fPIC",
            "-o",
            tmp_path / "dongle.so",
            ROOT / "tests/system/support/rtl_dongle.c",
        ],
        check=True,
    )
    (tmp_path / "tone.cu8").write_bytes(encode(tone(2**18, 0.5), "cu8")[0])
    (tmp_path / "rtl_tcp").write_text(
        f"#!/bin/sh\nexport LD_PRELOAD={tmp_path}/dongle.so RECORDING=tone.cu8\n"
        'exec stdbuf -oL /usr/bin/rtl_tcp "$@"'
    )
    (tmp_path / "rtl_tcp").chmod(0o755)
    server, _, tail = follow(
        "rtl-sdr.md", tmp_path, PATH=f"{tmp_path}:{PROGRAM.parent}:{os.environ['PATH']}"
    )
    assert len(re.findall(r"at 1\.0901953\d GHz \(bin 100\)", tail)) == 4
    for heard in [
        "freq correction -3",
        "sample rate 2000000",
        "freq 1090000000",
        "gain mode 1",
        "gain 402",
    ]:
        assert f"set {heard}\n" in server


def test_change_parameters_while_a_stream_runs():
    with tempfile.TemporaryDirectory() as short:  # The path of a socket has about 100 bytes.
        printed = follow("../reference/parameters.md", Path(short))
    assert printed[1:] == [f"set from sample {sample}\n" for sample in (0, 4000000, 6000000)]


def test_feed_from_gnuradio_and_back(tmp_path):
    pytest.importorskip("gnuradio.zeromq")
    assert "-20.0 dB at 100 kHz" in follow("gnuradio.md", tmp_path)[-1]


BLIMPY = """
import json, blimpy
file = blimpy.Waterfall("beam.fil")
peaks = file.container.populate_freqs()[file.data.mean(0).argmax(1)]
print(json.dumps([file.data.shape, peaks.tolist(), file.data.max((0, 2)).tolist()]))
"""


@needs_peers
def test_turn_telescope_voltages_into_a_filterbank_file(tmp_path):
    keys = {"HDR_SIZE": 4096, "NBIT": 16, "NDIM": 2, "NPOL": 2, "TSAMP": 0.0625, "FREQ": 320}
    keys |= {"BW": 16, "UTC_START": "2030-01-01-06:00:00", "OBS_OFFSET": 0}
    header = "".join(f"{key} {value}\n" for key, value in keys.items()).encode().ljust(4096, b"\0")
    turns = np.outer(np.arange(256 * 163), [2 / 16, -5 / 16])
    voltages = ([1000, 3000] * np.exp(2j * np.pi * turns)).view(float).round().astype("<i2")
    (tmp_path / "voltages.dada").write_bytes(header + voltages.tobytes())
    printed = follow("filterbank.md", tmp_path)[-1]
    assert "2030-01-01T06:00:00.000" in printed
    assert re.search(r"tsamp : +0.000256", printed)
    shape, megahertz, powers = ask_peer(BLIMPY, cwd=tmp_path)
    assert (shape, megahertz) == ([10, 2, 256], [322, 315])
    assert powers == pytest.approx([1000**2, 3000**2], rel=1e-3)


def spans_of_events(path):
    lines = map(json.loads, path.read_text().splitlines())
    events = [line for line in lines if line.get("state") == "end" and "joined" not in line]
    return np.array([[one["first_sample"], one["samples"]] for one in events]).cumsum(axis=1)


def middles_of_adsb_messages(path):
    """Those of the formats 11 and 17 whose checksum is right, at 2 MS/s."""
    levels = abs((np.fromfile(path, "u1") - 127.5).view(complex))
    windows = np.lib.stride_tricks.sliding_window_view(levels, 240)
    has_preamble = (windows[:, [0, 2, 7, 9]] > windows[:, [1, 3, 8, 6]]).all(axis=1)
    middles = []
    for start in np.flatnonzero(has_preamble):
        bits = (windows[start, 16::2] > windows[start, 17::2]).astype(int)
        length = {11: 56, 17: 112}.get(bits[:5] @ [16, 8, 4, 2, 1], 0)
        remainder = 0
        for bit in bits[:length]:
            remainder = 2 * remainder + bit
            remainder ^= 0x1FFF409 * (remainder >> 24)
        middles += [start + 8 + length] if length and remainder == 0 else []
    return np.array(middles)


def test_find_bursts_in_a_recording_and_plot_them(tmp_path, recordings):
    image = pytest.importorskip("matplotlib.image")
    samples = np.random.default_rng(1).normal(0, 0.01, 2**21).view(complex)
    samples[204800:307200] += tone(102400, 0.1)
    samples[614400:634880] += tone(20480, 0.01).conj()
    (tmp_path / "capture.sigmf-data").write_bytes(encode(samples, "ci16_le")[0])
    facts = {"core:datatype": "ci16_le", "core:version": "1.2.0", "core:sample_rate": 1024000}
    captures = [{"core:sample_start": 0, "core:frequency": 433.92e6}]
    meta = {"global": facts, "captures": captures, "annotations": []}
    (tmp_path / "capture.sigmf-meta").write_text(json.dumps(meta))
    path = f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    (tmp_path / "remote.cs8").symlink_to(recordings / "urh_esaver.cs8")
    (tmp_path / "adsb.cu8").symlink_to(recordings / "modes1.cu8")
    printed = follow("bursts.md", tmp_path, PATH=path, PYTHONPATH=str(ROOT / "client"))
    assert printed[1].endswith(
        "0.200 s for 0.100 s at 434.020 MHz\n0.600 s for 0.020 s at 433.820 MHz\n"
    )
    assert (image.imread(tmp_path / "bursts.png")[..., :3] == [1, 0, 0]).all(-1).sum() > 50

    envelope = np.array([[92372, 125996], [131054, 164678], [169729, 203354]])
    assert spans_of_events(tmp_path / "remote.jsonl") == pytest.approx(envelope, abs=256)

    assert printed[4] == "-104\n"
    middles = middles_of_adsb_messages(recordings / "modes1.cu8")[:, None]
    starts, ends = spans_of_events(tmp_path / "adsb.jsonl").T
    holds = (starts < middles) & (middles < ends)
    assert len(middles) > 200
    assert holds.any(axis=1).all()
    assert (holds.sum(axis=0) > 1).sum() <= 1
