"""Files rotate, expire, survive a crash, and outlast a full disk."""

import json
import os
import random
import signal
import time
from contextlib import suppress

import numpy as np
import pytest
from disks import RAMP, as_seen_by, copying, small_disk
from harness import ANY_PORT, connect, load_file, send, wait_for


def series(folder):
    """The files that have rows, in the order of their samples."""
    files = [(path, *load_file(path)) for path in folder.glob("*.npy")]
    return sorted((file for file in files if len(file[1])), key=lambda file: file[1].flat[0])


def assert_notes_place_the_rows(rows, notes):
    for note in notes:
        if note["type"] == "segment" and note["first_row"] < len(rows):
            assert rows[note["first_row"]].flat[0] == note["first_sample"]


def test_files_rotate_by_size_on_whole_results(serve):
    daemon = serve(copying({"file": "{stream}-{product}.npy", "rotate": "30KiB"}))
    send(daemon.input(), RAMP[: 1024 * 100])
    daemon.stop()
    paths, rows, notes = zip(*series(daemon.folder), strict=True)
    assert [path.name for path in paths] == ["s-p.npy", *(f"s-p-{n}.npy" for n in range(1, 15))]
    assert [len(some) for some in rows] == [7] * 14 + [2]
    assert np.array_equal(np.concatenate(rows).ravel(), RAMP[: 1024 * 100])
    assert [some[1]["first_sample"] for some in notes] == [7168 * n for n in range(15)]


def test_files_rotate_on_the_hours_of_their_samples_and_are_named_for_them(serve):
    output = {"file": "at-{time}.npy", "rotate": "1h"}
    daemon = serve(copying(output, sample_rate=1024 / 600, start_time="2030-01-01T23:35:00Z"))
    send(daemon.input(), RAMP[: 1024 * 11])
    daemon.stop()
    assert [(path.name, len(rows)) for path, rows, _ in series(daemon.folder)] == [
        ("at-20300101T233500Z.npy", 3),
        ("at-20300102T000500Z.npy", 6),
        ("at-20300102T010500Z.npy", 2),
    ]
    assert len(list(daemon.folder.glob("at-*"))) == 6
    daemon.logged(r"s/p: writing to \S*at-20300101T233500Z.npy")


@pytest.mark.parametrize(("keep", "left"), [(3, 3), ("45KiB", 5), (["1d", 1], 1)])
def test_only_the_newest_are_kept_and_nothing_foreign_is_deleted(serve, tmp_path, keep, left):
    folder = tmp_path / "results"
    folder.mkdir()
    foreign = ["out-2.npy", "out-old.npy", "out-7.npy", "out-7.npy.jsonl"]
    for name in foreign:
        (folder / name).write_text('{"type":"description","version":1,"stream":"s","product":"pp"')
    for _ in range(2):
        daemon = serve(copying({"file": str(folder / "out.npy"), "rotate": "9KiB", "keep": keep}))
        send(daemon.input(), RAMP[: 1024 * 20])
        wait_for(lambda daemon=daemon: daemon.stream()["results"] == 20)
        daemon.stop()
    for name in foreign:
        (folder / name).unlink()
    files = series(folder)
    assert files[-1][0].name == "out-21.npy"
    assert np.array_equal(
        np.concatenate([rows for _, rows, _ in files]).ravel(),
        RAMP[1024 * (20 - 2 * left) : 1024 * 20],
    )
    assert len(list(folder.iterdir())) == 2 * left


def test_old_files_expire_while_the_stream_is_idle(serve):
    daemon = serve(copying({"file": "out.npy", "rotate": "5KiB", "keep": "300ms"}))
    send(daemon.input(), RAMP[: 1024 * 3])
    wait_for(lambda: [path.name for path in daemon.folder.glob("*.npy")] == ["out-2.npy"])


def test_every_file_opens_after_a_kill_at_any_moment(serve):
    dice = random.Random(3)
    for _ in range(8):
        daemon = serve(copying({"file": "out.npy", "rotate": "13KiB"}))
        with connect(daemon.input()) as sender:
            sender.sendall(RAMP[: 1024 * 1500].tobytes())
            wait_for((daemon.folder / "out-3.npy").exists)
            time.sleep(dice.uniform(0, 0.02))
            daemon.close()
        files = series(daemon.folder)
        values = np.concatenate([rows for _, rows, _ in files]).ravel()
        assert np.array_equal(values, RAMP[: len(values)])
        for _, rows, notes in files:
            assert_notes_place_the_rows(rows, notes)


@pytest.mark.parametrize("rotation", [{}, {"rotate": "100KiB"}], ids=["whole", "rotating"])
def test_a_full_disk_is_a_gap_and_mends_by_itself(serve, tmp_path, rotation):
    disk = tmp_path / "disk"
    wrapper = small_disk(disk)
    outputs = [{"file": str(disk / "out.npy"), **rotation}, {"listen": ANY_PORT}]
    daemon = serve(copying(*outputs), options={"wrapper": wrapper})
    disk = as_seen_by(daemon, disk)
    (disk / "other").write_bytes(bytes(3 << 20))
    reader = daemon.reader()

    def run(first, end):
        send(daemon.input(), RAMP[1024 * first : 1024 * end])
        assert np.array_equal(reader.segment().results.ravel(), RAMP[1024 * first : 1024 * end])

    run(0, 100)
    run(100, 600)
    # A failed write gives its room back, and a short last batch could then be written after all.
    daemon.logged("No space left")
    with (disk / "other").open("ab", buffering=0) as other, suppress(OSError):
        other.write(bytes(1 << 20))
    run(600, 900)
    wait_for(lambda: "No space left" in str(daemon.health()["problems"]))
    assert daemon.health()["status"] == "degraded"
    wait_for(lambda: any('"disk_full"' in path.read_text() for path in disk.glob("*.jsonl")))
    (disk / "other").unlink()
    wait_for(lambda: daemon.health()["status"] == "ok")
    run(900, 1000)
    wait_for(
        lambda: any('"next_sample":1024000' in path.read_text() for path in disk.glob("*.jsonl"))
    )

    notes = [
        json.loads(line) for path in disk.glob("*.jsonl") for line in path.read_text().splitlines()
    ]
    lost = [
        np.arange(gap["samples"]) + gap["first_sample"] for gap in notes if gap["type"] == "gap"
    ]
    stored = [rows.ravel() for _, rows, _ in series(disk)]
    assert np.array_equal(np.sort(np.concatenate(lost + stored)), RAMP[:1024000])
    assert stored[-1][-1] == 1023999
    assert sum(map(len, lost)) == daemon.stream()["outputs"][0]["samples_lost"] > 0
    assert sorted(note["next_sample"] for note in notes if note["type"] == "end") == [
        1024 * end for end in (100, 600, 900, 1000)
    ]
    for _, rows, own_notes in series(disk):
        assert_notes_place_the_rows(rows, own_notes)


def test_a_stop_that_runs_out_of_time_leaves_a_gap_in_the_file(serve):
    daemon = serve(
        copying({"file": "out.npy"}), watchdog={"stall_timeout": "1h"}, shutdown_timeout="100ms"
    )
    worker = daemon.health()["devices"][0]["pid"]
    os.kill(worker, signal.SIGSTOP)
    send(daemon.input(), RAMP[: 1024 * 9])
    daemon.stop()
    _, gap, end = load_file(daemon.folder / "out.npy")[1]
    assert (gap["first_sample"], gap["samples"], gap["cause"]) == (0, 1024 * 9, "failed")
    assert end["next_sample"] == 1024 * 9
