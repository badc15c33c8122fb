"""Files that are long enough for several threads to read, by `process`, `send` and the daemon."""

import os
import time

import numpy as np
import pytest
from harness import load_file, product, spectrad, stream, wait_for

FRAME, CHANNELS = 4096, 3
# Each frame is told by its first samples, and its mean covers all the rest.
STAGES = [{"reshape": [4, -1]}, {"mean": {"axes": [1]}}]
KEYS = {"format": "ri16_le", "channels": CHANNELS, "counts": True}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("long"), np.random.default_rng(5)
    expected = []
    for name, frames in ("a.raw", 3001), ("b.raw", 7):
        samples = random.integers(-999, 999, (frames, FRAME, CHANNELS), "<i2")
        samples.tofile(folder / name)
        expected.append(samples.reshape(frames, 4, -1, CHANNELS).mean(2).swapaxes(1, 2))
    return [folder / "a.raw", folder / "b.raw"], expected


def assert_same(ours, expected):
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_process(files, tmp_path):
    flags = ["--format", "ri16_le", "--channels", CHANNELS, "--counts", "--frame", FRAME]
    chain = "[reshape: [4, -1], mean: {axes: [1]}]"
    spectrad("process", *files[0], "-o", tmp_path / "o.npy", "--stages", chain, *flags)
    assert_same(load_file(tmp_path / "o.npy")[0], np.concatenate(files[1]))


@pytest.mark.parametrize("flags", [[], ["--protocol", "framed"], ["--connections", 3]])
def test_send_takes_several_files_as_a_segment_each(serve, files, flags):
    protocol = "framed" if flags else "raw"
    daemon = serve(stream(product(STAGES, FRAME), protocol=protocol, **KEYS))
    reader = daemon.reader()
    spectrad("send", *files[0], daemon.input(), *flags)
    for expected in files[1]:
        assert_same(reader.segment().results, expected)


def test_send_names_what_is_missing_or_cannot_go_together(files):
    assert "ADDRESS is required" in spectrad("send", files[0][0], status=2).stderr
    refused = spectrad("send", "tone", files[0][0], "127.0.0.1:1", "--format", "ci8", status=2)
    assert "a test signal has to be the only input" in refused.stderr


def test_a_stop_inside_a_sample_does_not_blame_the_file(serve, files):
    played = {"file": str(files[0][0]), "format": "ri16_le", "channels": 3001}
    played |= {"sample_rate": 0.01, "realtime": True}
    daemon = serve({"input": played, "products": {"p": product(["power"], 4)}})
    daemon.reader()
    time.sleep(0.2)  # Its first sample takes 100 s to read.
    daemon.stop()
    assert "did not make a whole" not in daemon.log


def test_a_stop_inside_a_sample_from_a_pipe_tells_what_was_lost(serve, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "pipe", "r+b", buffering=0) as pipe:
        pipe.write(bytes(6 * 10 + 2))
        piped = {"file": str(tmp_path / "pipe"), **KEYS}
        daemon = serve({"input": piped, "products": {"p": product(["power"], 4)}})
        daemon.reader()
        wait_for(lambda: daemon.stream()["samples_received"] == 10)
        daemon.stop()
    assert "the last 2 bytes did not make a whole" in daemon.log
