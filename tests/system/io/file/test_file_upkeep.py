"""What `keep` and `rotate` count, and files that a kill or another program has damaged."""

import ctypes
import json
import os
import struct
import time

import numpy as np
import pytest
from disks import RAMP, copying
from harness import load_file, product, send, stream, wait_for
from reference import noise

LEVELS = [{"window": "hann"}, "fft", {"power": "density"}, "db"]
SAMPLES = noise(np.random.default_rng(1), 1, 64 * 20)[0].astype("<c8")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "results").mkdir()
    return tmp_path / "results"


def spectra(path, frame=64):
    return stream(product(LEVELS, frame, [{"file": str(path)}]), sample_rate=64)


def notes_of(path):
    return path if path.suffix == ".jsonl" else path.with_name(path.name + ".jsonl")


def lines_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def send_and_see_written(daemon, samples, path):
    send(daemon.input(), samples)
    wait_for(lambda: '"end"' in notes_of(path).read_text())


def test_idle_restarts_push_out_no_file_that_has_rows(serve, folder):
    config = copying({"file": str(folder / "out.npy"), "rotate": "5KiB", "keep": 3})

    def run(first, end):
        daemon = serve(config)
        if end > first:
            send(daemon.input(), RAMP[1024 * first : 1024 * end])
        daemon.stop()
        return sorted(row[0, 0] // 1024 for path in folder.glob("*.npy") for row in np.load(path))

    assert run(0, 1) == [0]
    for _ in range(4):
        assert run(0, 0) == [0]
    assert run(1, 2) == [0, 1]
    assert len(list(folder.glob("*.npy"))) == 3


def bursts(count):
    """In frames of 64, a strong tone in every eighth frame."""
    samples = 0.01 * noise(np.random.default_rng(2), 1, 64 * 8 * count)[0]
    samples.reshape(count, 8, 64)[:, 2] += np.exp(2j * np.pi * 10 * np.arange(64) / 64)
    return samples.astype("<c8")


@pytest.mark.parametrize("name", ["out.jsonl", "out.npy"])
def test_rotate_and_keep_count_events(serve, tmp_path, name):
    rotate, keep = 16 * 1024, 64 * 1024
    outputs = [{"file": str(tmp_path / "whole/out.jsonl")}]
    outputs += [{"file": str(tmp_path / "rotated" / name), "rotate": "16KiB"}]
    outputs += [{"file": str(tmp_path / "kept" / name), "rotate": "16KiB", "keep": "64KiB"}]
    for made in ("whole", "rotated", "kept"):
        (tmp_path / made).mkdir()
    daemon = serve(stream(product([*LEVELS, "detect"], 64, outputs), sample_rate=64))
    send(daemon.input(), bursts(300))
    daemon.stop()

    def events(part):
        lines = (line for path in (tmp_path / part).glob("*.jsonl") for line in lines_in(path))
        return sorted(json.dumps(line) for line in lines if line["type"] == "event")

    def sizes(part):
        paths = (tmp_path / part).glob("*" + name[3:])
        return [sum(file.stat().st_size for file in {path, notes_of(path)}) for path in paths]

    assert len(events("whole")) >= 300
    assert events("rotated") == events("whole")
    assert rotate // 2 < max(sizes("rotated")) <= rotate
    assert keep // 2 < sum(sizes("kept")) <= keep


@pytest.mark.parametrize("suffix", [".npy", ".fil", ".csv"])
@pytest.mark.parametrize("emptied", ["data", "notes", "both"])
def test_results_go_on_in_a_proper_file_when_theirs_is_truncated(serve, folder, suffix, emptied):
    path = folder / f"out{suffix}"
    daemon = serve(spectra(path))
    send_and_see_written(daemon, SAMPLES, path)
    size = path.stat().st_size
    for victim in {"data": [path], "notes": [notes_of(path)], "both": [path, notes_of(path)]}[
        emptied
    ]:
        os.truncate(victim, 0)
    send(daemon.input(), SAMPLES)
    daemon.stop()

    successor = path if emptied == "both" else folder / f"out-1{suffix}"
    assert f"was truncated; going on in {successor}" in daemon.log
    assert successor.stat().st_size == size
    description, segment, end = lines_in(notes_of(successor))
    assert (description["product"], segment["first_sample"], end["next_row"]) == ("p", 1280, 20)
    assert not any(bytes(64) in file.read_bytes() for file in folder.iterdir())
    if suffix == ".npy":
        rows = sorted(len(np.load(file)) for file in folder.glob("*.npy"))
        assert rows == {"data": [0, 20], "notes": [20, 20], "both": [20]}[emptied]


def test_a_file_that_is_truncated_time_and_again_never_has_zeros(serve, folder):
    daemon = serve(copying({"file": str(folder / "out.npy")}))
    for turn in range(5):
        send(daemon.input(), RAMP[1 : 1024 * 500 + 1])
        if turn < 4:
            wait_for(lambda: any(folder.glob("*.npy")))
            os.truncate(daemon.stream()["outputs"][0]["file"], 0)
    daemon.stop()
    assert not any(bytes(8) in file.read_bytes() for file in folder.iterdir())
    last = max(folder.glob("*.npy"), key=lambda path: (len(path.name), path.name))
    assert load_file(last)[0][-1].flat[-1] == 1024 * 500


@pytest.mark.parametrize(
    ("suffix", "scrap"), [(".fil", b'{"type":"gap","fir'), (".csv", b"}\n"), (".npy", b'{"ty')]
)
def test_the_next_start_removes_what_a_kill_has_left_of_a_write(serve, folder, suffix, scrap):
    path = folder / f"out{suffix}"
    daemon = serve(spectra(path))
    send_and_see_written(daemon, SAMPLES, path)
    daemon.close()
    whole = {file: file.read_bytes() for file in (path, notes_of(path))}
    notes_of(path).write_bytes(whole[notes_of(path)] + scrap)
    if suffix != ".npy":
        path.write_bytes(whole[path] + whole[path][-200:-8])

    # The rows of the new configuration have another size.
    daemon = serve(spectra(path, 32))
    assert {file: file.read_bytes() for file in whole} == whole
    assert "ended in an unfinished write" in daemon.log


@pytest.mark.parametrize("suffix", [".fil", ".csv"])
def test_a_kill_in_the_middle_of_a_write_leaves_whole_rows(serve, folder, suffix):
    """A row is many pages, and the kill comes as soon as the file is seen to hold a part of one."""
    bins, path = 2**20, folder / f"out{suffix}"
    chain = product(LEVELS, bins, [{"file": str(path)}])
    daemon = serve(stream(chain, generator={"noise": 0.1}, sample_rate=1e6, realtime=False))

    def ends_in_a_row():
        size = os.fstat(file.fileno()).st_size
        if suffix == ".csv":
            return size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        return size > 4 * bins and size % (4 * bins) != head

    with path.open("rb") as file:
        head = file.read(1024).find(b"HEADER_END") + 10
        deadline = time.monotonic() + 5  # Some file systems show no write until it is done.
        while not ends_in_a_row() and time.monotonic() < deadline:
            pass
        daemon.close()
        wait_for(lambda: not ends_in_a_row())
    assert path.stat().st_size > 4 * bins


def test_a_file_that_another_daemon_is_writing_is_neither_repaired_nor_deleted(serve, folder):
    path = folder / "out.csv"
    send_and_see_written(serve(spectra(path)), SAMPLES, path)
    with path.open("ab") as file:
        file.write(b"2030-01-01, 00:")
    before = path.read_bytes()
    second = serve(stream(product(LEVELS, 64, [{"file": str(path), "keep": 1}]), sample_rate=64))
    send(second.input(), SAMPLES)
    second.stop()
    assert path.read_bytes() == before


def test_a_folder_is_listed_once_for_all_its_outputs(serve, folder):
    libc, in_open = ctypes.CDLL(None), 0x20
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as watch:
        assert libc.inotify_add_watch(watch.fileno(), bytes(folder), in_open) > 0
        serve(copying(*({"file": str(folder / f"{{time}}-{n}.npy")} for n in range(16))))
        events, listings = watch.read(), 0
    while events:
        name_bytes = struct.unpack_from("iIII", events)[3]
        listings += name_bytes == 0  # The folder's own events have no name.
        events = events[16 + name_bytes :]
    assert (listings, len(list(folder.glob("*.npy")))) == (1, 16)
