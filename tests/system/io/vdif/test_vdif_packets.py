"""VDIF over UDP gives what the same frames give in a file."""

import struct

import numpy as np
import pytest
from file_runs import read
from heaps import channels_of, listen, send_packets
from packing import pack

pytestmark = pytest.mark.usefixtures("in_own_folder")


@pytest.mark.parametrize("planar", [1, 20000])
def test_real_frames_of_eight_threads(serve, recordings, planar):
    keys = {"format": "ru2", "channels": 8, "sample_rate": 32e6, "planar": planar}
    daemon, reader, address = listen(serve, "vdif", frame=1000, **keys)
    frames = np.fromfile(recordings / "sample.vdif", "u1").reshape(16, -1)
    send_packets(address, map(bytes, frames))
    segment = reader.segment()
    expected = read(recordings / "sample.vdif", "--frame", 1000).channels()
    assert channels_of(segment) == pytest.approx(expected)
    assert segment.data[0]["time"] == "2014-06-16T05:56:07.000000000Z"
    assert daemon.health()["status"] == "ok"


CODES = np.random.default_rng(1).integers(0, 16, (8, 2, 16, 2, 2))
KEYS = {"format": "cu4", "channels": [{"antenna": 2}, {"polarization": 2}], "sample_rate": 64}


def frame(number, thread, invalid=False, bits=4, station=None):
    """Four a second, of 16 samples in two channels. Each thread is a station."""
    words = [invalid << 31 | 100 + number // 4, 40 << 24 | number % 4, 1 << 24 | 8]
    words.append(1 << 31 | bits - 1 << 26 | 7 - thread << 16 | (station or thread))
    return struct.pack("<4I", *words) + bytes(16) + pack(CODES[number, thread], 4, "low")


def test_an_invalid_frame_is_flagged_in_its_thread_alone(serve):
    keys = KEYS | {"source_ids": [7, 6], "when_missing": "flag"}
    daemon, reader, address = listen(serve, "vdif", frame=16, **keys)
    send_packets(address, [frame(*at, invalid=at == (5, 1)) for at in np.ndindex(8, 2)])
    expected = ((CODES - 8) @ [1, 1j]).swapaxes(2, 3).reshape(8, 4, 16)
    expected[5, 2:] = np.nan
    assert np.array_equal(reader.segment().results, expected, equal_nan=True)
    daemon.has_problem("missing from antenna 1$")


@pytest.mark.parametrize(
    ("keys", "packets", "words"),
    [
        ({}, [frame(0, 0)], "of thread 7; give more channels, or source_ids"),
        ({"source_ids": [7, 6]}, [frame(0, 0, bits=2)], "2 channels of cu2"),
        ({"source_ids": [7, 6], "sample_rate": 32}, [frame(3, 0)], "more frames than sample_rate"),
        ({"source_ids": [7, 6], "planar": 16}, [frame(0, 0)], "needs planar: 1"),
        ({"source_ids": [7, 6]}, [frame(0, 0), frame(1, 0, station=9)], "another station"),
        ({}, [frame(0, 0)[:-8]], "no VDIF frame"),
    ],
)
def test_frames_of_another_layout_give_no_samples(serve, keys, packets, words):
    daemon, _, address = listen(serve, "vdif", frame=16, **KEYS | keys)
    send_packets(address, packets)
    assert daemon.has_problem(words)["streams"][0]["samples_received"] == 0
