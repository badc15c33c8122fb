"""A disk that is full at the start, or that hangs, stops neither the daemon nor its control."""

import subprocess
import threading

import numpy as np
import pytest
from disks import RAMP, HangingDisk, as_seen_by, copying, small_disk
from harness import ANY_PORT, PATIENCE, PROGRAM, load_file, send, wait_for

WAITING = {"listen": ANY_PORT, "when_slow": "wait"}


@pytest.fixture
def disk(tmp_path):
    return HangingDisk(tmp_path / "disk")


def problems(daemon):
    return " ".join(daemon.health()["problems"])


@pytest.mark.parametrize("begins_at", ["start", "reload"])
def test_an_output_on_a_full_disk_begins_degraded_and_mends_by_itself(serve, tmp_path, begins_at):
    wrapper = small_disk(tmp_path / "disk", full=True)
    wanted = copying({"file": str(tmp_path / "disk/out.npy")}, WAITING)
    daemon = serve(
        wanted if begins_at == "start" else copying(WAITING), options={"wrapper": wrapper}
    )
    if begins_at == "reload":
        assert daemon.reload(wanted) is None
    assert daemon.health()["status"] == "degraded"
    assert "out.npy: No space left" in problems(daemon)
    send(daemon.input(), RAMP[:4096])
    assert np.array_equal(daemon.reader().segment().results.ravel(), RAMP[:4096])
    wait_for(lambda: daemon.stream()["outputs"][0]["samples_lost"] == 4096)

    folder = as_seen_by(daemon, tmp_path / "disk")
    (folder / "filler").unlink()
    wait_for(lambda: daemon.health()["status"] == "ok")
    send(daemon.input(), RAMP[4096:8192])
    wait_for(lambda: '"next_sample":8192' in (folder / "out.npy.jsonl").read_text())
    rows, notes = load_file(folder / "out.npy")
    assert np.array_equal(rows.ravel(), RAMP[4096:8192])
    assert (notes[1]["first_sample"], notes[1]["samples"], notes[1]["cause"]) == (
        0,
        4096,
        "disk_full",
    )


def test_process_refuses_a_full_disk(tmp_path):
    wrapper = small_disk(tmp_path / "disk", full=True)
    RAMP[:8192].tofile(tmp_path / "in.raw")
    command = [PROGRAM, "process", "in.raw", "--format", "rf32_le", "-o", "disk/out.npy"]
    done = subprocess.run(
        [*wrapper, *command], cwd=tmp_path, capture_output=True, timeout=PATIENCE, check=False
    )
    assert (done.returncode, b"No space left" in done.stderr) == (2, True)


def test_a_hung_disk_shows_in_health_and_does_not_hold_up_a_stop(serve, disk):
    output = {"file": str(disk.folder / "out.npy")}
    daemon = serve(copying(output), options=disk.options, shutdown_timeout="100ms")
    disk.hang()
    send(daemon.input(), RAMP[:4096])
    wait_for(lambda: "out.npy: its disk does not answer" in problems(daemon))
    daemon.stop()
    assert "its last results may never be written" in daemon.log


def test_a_reload_frees_a_stream_of_a_hung_disk_which_gets_its_results_if_it_returns(serve, disk):
    output = {"file": str(disk.folder / "out.npy")}
    daemon = serve(
        copying(output, WAITING, buffer="1MiB"), options=disk.options, shutdown_timeout="100ms"
    )
    reader, samples = daemon.reader(), np.tile(RAMP, 2)
    disk.hang()
    threading.Thread(target=send, args=(daemon.input(), samples), daemon=True).start()
    wait_for(lambda: daemon.stream()["state"] == "waiting_for_output")
    assert daemon.reload(copying(WAITING, buffer="1MiB")) is None
    assert np.array_equal(reader.segment().results.ravel(), samples)

    # By now, other results have gone through the memory that the blocked write began with.
    disk.come_back()
    wait_for(lambda: '"end"' in (disk.folder / "out.npy.jsonl").read_text())
    rows, notes = load_file(disk.folder / "out.npy")
    assert np.array_equal(rows.ravel(), samples[: notes[-1]["next_sample"]])
    assert len(rows) > 0


def test_a_stream_whose_disk_hangs_can_be_removed(serve, disk):
    streams = {"s": copying(WAITING), "t": copying({"file": str(disk.folder / "out.npy")})}
    daemon = serve(streams, options=disk.options, shutdown_timeout="100ms")
    disk.hang()
    send(daemon.input("t"), RAMP[:4096])
    assert daemon.reload(streams["s"]) is None
    disk.come_back()
    wait_for(lambda: '"end"' in (disk.folder / "out.npy.jsonl").read_text())
    rows, notes = load_file(disk.folder / "out.npy")
    given_up = sum(note["samples"] for note in notes if note["type"] == "gap")
    assert np.array_equal(rows.ravel(), RAMP[: 4096 - given_up])
    daemon.stop()


def test_many_outputs_begin_on_a_hung_disk_and_lose_nothing(serve, disk):
    disk.hang()
    paths = [disk.folder / f"out{number}.npy" for number in range(16)]
    daemon = serve(copying(*({"file": str(path)} for path in paths)), options=disk.options)
    assert "its disk does not answer" in problems(daemon)
    send(daemon.input(), RAMP[:4096])
    disk.come_back()
    wait_for(lambda: daemon.health()["status"] == "ok")
    daemon.stop()
    assert {np.load(path).tobytes() for path in paths} == {RAMP[:4096].tobytes()}
