"""A new configuration takes effect whole or not at all, and costs no sample."""

import os
import random
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import (
    ANY_PORT,
    PROGRAM,
    Reader,
    axis_values,
    connect,
    load_file,
    product,
    send,
    spectrad,
    stream,
    wait_for,
)
from load import DATA, PERIOD, Auditor, Flood, check_results, powers
from ports import free_ports
from reference import assert_close, encode, frames_of, noise, reduce, tone

SPECTRUM = ["fft", {"power": "spectrum"}]
TONE = tone(16384).astype("<c8").tobytes()


def received(daemon, samples):
    wait_for(lambda: daemon.stream()["samples_received"] == samples)


def test_a_hundred_reloads_under_load_lose_nothing(serve, device):
    dice = random.Random(1)
    steady = powers(500, 123, 37)

    def streams():
        frame = dice.choice([64, 256, 1000, 4096])
        products = {
            "steady": steady,
            "changing": powers(frame, dice.randrange(frame // 2), dice.randint(8, 99)),
        }
        if dice.random() < 0.3:
            products = {"extra": powers(2048, 0, 5, outputs=[{"listen": ANY_PORT}]), **products}
        others = {"t": stream(product(SPECTRUM))} if dice.random() < 0.3 else {}
        return {**others, "s": stream(products, format="ci16_le", buffer="4MiB")}

    daemon = serve(streams(), device, shutdown_timeout="100s")
    kept, changing = (Auditor(daemon.output("s", name)) for name in ("steady", "changing"))
    flood = Flood(daemon.input())
    for _ in range(100):
        kept.wait_for_more()
        assert daemon.reload(streams()) is None
    sent = flood.end()
    kept.wait_for(sent)
    changing.wait_for(sent)
    assert (len(kept.switches), len(kept.ends), set(kept.frames[:-1])) == (0, 1, {37})
    assert (len(changing.switches), len(changing.ends)) == (100, 1)
    health = daemon.health()
    assert (health["status"], health["devices"][0]["restarts"]) == ("ok", 0)
    assert (daemon.stream()["samples_received"], health["reloads"]["applied"]) == (sent, 100)
    daemon.wait_for_standbys()
    wait_for(lambda: len(daemon.pids()) == (2 if device == "cpu" else 3))


@pytest.mark.parametrize("protocol", ["raw", "framed"])
def test_a_new_ring_or_rate_ends_the_segment_and_keeps_every_sample(serve, protocol, tmp_path):
    products = {"a": powers(500, 123, 37), "b": powers(4096, 0, 3)}

    def streams(turn):
        return stream(
            products,
            format="ci16_le",
            protocol=protocol,
            buffer=f"{1 + turn % 3}MiB",
            sample_rate=1e6 * (1 + turn // 4),
        )

    daemon = serve(streams(0), shutdown_timeout="100s")
    auditors = [Auditor(daemon.output("s", name)) for name in products]
    command = [PROGRAM, "send", "-", daemon.input(), "--protocol", protocol]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as sender, ThreadPoolExecutor() as pool:
        for turn in range(1, 11):
            writing = pool.submit(sender.stdin.write, DATA * 2)
            auditors[0].wait_for((2 * turn - 1) * PERIOD)
            assert daemon.reload(streams(turn)) is None
            writing.result()
    assert sender.returncode == 0
    for auditor in auditors:
        auditor.wait_for(20 * PERIOD)
        assert (auditor.ends[:-1], len(auditor.switches)) == ([0] * 10, 2)
    assert daemon.stream()["samples_received"] == 20 * PERIOD


def test_no_average_survives_a_change_of_size(serve, device):
    def sized(frame):
        outputs = [{"listen": ANY_PORT}, {"file": "out.npy"}]
        return stream(product([*SPECTRUM, {"average": 64}], frame, outputs))

    daemon = serve(sized(1024), device)
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        sender.sendall(TONE[: 8 * 5000])
        received(daemon, 5000)
        assert daemon.reload(sized(2048)) is None
        sender.sendall(TONE[8 * 5000 :])
    before, description, after, end = (reader.next() for _ in range(4))
    assert (before["frames"], before["values"].argmax()) == (4, 100)
    assert (description["first_sample"], description["shape"]) == (4096, [1, 2048])
    assert (after["first_sample"], after["frames"], after["values"].argmax()) == (4096, 6, 200)
    assert after["values"][0, 0, 100] < 1e-10
    assert end == {"type": "end", "next_sample": 16384, "unused_samples": 0}
    daemon.logged("s/p: switches at sample 4096")
    daemon.stop()
    (old, old_notes), (new, new_notes) = (
        load_file(daemon.folder / name) for name in ("out.npy", "out-1.npy")
    )
    assert (old.shape, old_notes[-1]["last_frames"]) == ((1, 1, 1024), 4)
    assert (new.shape, new_notes[1]["first_sample"]) == ((1, 1, 2048), 4096)


def test_a_new_centre_relabels_only_the_samples_that_come_after_it(serve):
    def tuned(centre):
        return stream(
            product([*SPECTRUM, {"average": "all"}]), sample_rate=1024, center_frequency=centre
        )

    daemon = serve(tuned(1e6))
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        sender.sendall(TONE)
        received(daemon, 16384)
        daemon.reload(tuned(2e6))
        sender.sendall(TONE[:8192])
    peaks = []
    while (message := reader.next())["type"] != "end":
        if message["type"] == "data":
            peak = axis_values(reader.description["axes"][0])[message["values"].argmax()]
            peaks.append((message["frames"], peak))
    assert peaks == [(16, 1e6 + 100), (1, 2e6 + 100)]


def test_a_running_sum_of_many_channels_passes_to_other_devices(serve, device):
    data, values = encode(noise(np.random.default_rng(2), 6, 4096 * 40), "cf32_le", planar=4096)
    kept = product(["fft", "power", {"average": 30}], 4096, overlap=1000)
    layout = {"channels": 6, "planar": 4096}
    daemon = serve(stream(kept, **layout), device)
    with ThreadPoolExecutor() as pool:
        segment = pool.submit(daemon.reader().segment)
        with connect(daemon.input()) as sender:
            sender.sendall(data[: len(data) // 2])
            received(daemon, 4096 * 20)
            # Another product has the blocks cut, so that a sum is under way.
            short = product(SPECTRUM, 300, [{"listen": ANY_PORT}])
            assert daemon.reload(stream({"p": kept, "q": short}, **layout)) is None
            sender.sendall(data[len(data) // 2 : len(data) // 8 * 5])
            received(daemon, 4096 * 25)
            assert (
                daemon.reload(stream(kept, **layout), devices=["cpu", "cpu"], device_memory="4MiB")
                is None
            )
            sender.sendall(data[len(data) // 8 * 5 :])
    expected = reduce(np.abs(np.fft.fft(frames_of(values, 4096, 1000))) ** 2, np.mean, 30)
    assert_close(segment.result().results, expected)
    assert [device["name"] for device in daemon.health()["devices"]] == ["cpu", "cpu#2"]


def test_a_kernel_counts_frames_from_its_switch_and_sees_a_changed_file(serve, device, tmp_path):
    (tmp_path / "k.txt").write_text("return 0;")
    daemon = serve(
        stream(product([{"kernel": {"file": str(tmp_path / "k.txt")}}], 100), format="rf32_le"),
        device,
    )
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        sender.sendall(bytes(4 * 250))
        received(daemon, 250)
        (tmp_path / "k.txt").write_text("return sample + frame;")
        assert daemon.reload() is None
        sender.sendall(bytes(4 * 150))
    assert reader.segment().results[:, 0, 0].tolist() == [0, 0, 200, 301]


@pytest.mark.parametrize("fault", ["key", "port", "folder", "kernel", "device", "syntax"])
def test_a_refused_reload_changes_nothing(serve, fault):
    daemon = serve(stream(powers(1024, 0, 7), format="ci16_le"))
    auditor, flood = Auditor(daemon.output()), Flood(daemon.input())
    good, pids = daemon.config, daemon.pids()
    (spare,) = free_ports(1)
    changed = stream(
        powers(2048, 0, 7, outputs=[{"listen": spare}, {"file": "new.npy"}]), format="ci16_le"
    )
    with socket.create_server(("127.0.0.1", 0)) as taken:
        last, keys, cause = {
            "key": (product(SPECTRUM, overlpa=1), {}, 'did you mean "overlap"'),
            "port": (product(SPECTRUM, outputs=[{"listen": taken.getsockname()[1]}]), {}, "in use"),
            "folder": (product(SPECTRUM, outputs=[{"file": "no/x.npy"}]), {}, "cannot write"),
            "kernel": (product([{"kernel": "x +* 1"}]), {}, "kernel"),
            "device": (product(SPECTRUM), {"devices": "cuda:99"}, "no device cuda:99"),
            "syntax": (product(SPECTRUM), {"log": []}, "log must be"),
        }[fault]
        assert cause in daemon.reload({"s": changed, "t": stream(last)}, **keys)
    health = daemon.health()
    assert (health["status"], len(health["streams"])) == ("ok", 1)
    assert cause in health["reloads"]["last_refusal"]
    assert not list(daemon.folder.glob("new*"))
    socket.create_server(("127.0.0.1", spare)).close()
    wait_for(lambda: daemon.pids() == pids)
    auditor.wait_for(flood.end())
    assert auditor.switches == []
    daemon.write(good)
    assert daemon.reload() is None
    assert daemon.health()["reloads"] == {"applied": 1, "refused": 1}


def test_outputs_come_and_go_without_new_workers(serve):
    def written(*more):
        return stream(
            powers(1024, 0, 50, outputs=[{"listen": ANY_PORT, "when_slow": "wait"}, *more]),
            format="ci16_le",
        )

    daemon = serve(written({"file": "first.npy"}))
    auditor, flood, pids = Auditor(daemon.output()), Flood(daemon.input()), daemon.pids()
    auditor.wait_for_more()
    assert daemon.reload(written({"file": "second.npy"})) is None
    auditor.wait_for(auditor.next + PERIOD)
    assert daemon.pids() == pids
    auditor.wait_for(flood.end())
    daemon.stop()
    (first, _), (second, notes) = (
        load_file(daemon.folder / f"{name}.npy") for name in ("first", "second")
    )
    assert notes[1]["first_sample"] == len(first) * 50 * 1024
    check_results(np.concatenate([first, second[:-1]]), 0, 50, 1024)


def test_a_removed_stream_finishes_and_frees_its_ports(serve):
    gone = stream(product([*SPECTRUM, {"average": "all"}]), listen=free_ports(1)[0])
    daemon = serve({"s": gone, "t": stream(product(SPECTRUM))})
    reader, address = daemon.reader(), daemon.input()
    with connect(address) as sender:
        sender.sendall(TONE)
        received(daemon, 16384)
        assert daemon.reload({"t": stream(product(SPECTRUM))}) is None
        assert sender.recv(1) == b""
    assert (reader.segment().frames, reader.next()) == ([16], None)
    with pytest.raises(ConnectionRefusedError):
        connect(address)
    assert daemon.reload({"s": gone}) is None
    send(daemon.input(), TONE)
    assert daemon.reader().segment().frames == [16]


def test_ports_can_change_places_and_interfaces(serve):
    one, other, web = free_ports(3)

    def placed(into, out):
        return stream(
            product(SPECTRUM, outputs=[{"listen": out, "when_slow": "wait"}]), listen=into
        )

    daemon = serve(placed(one, other))
    for into, out in [(other, one), (f"127.0.0.2:{other}", f"0.0.0.0:{one}"), (one, other)]:
        assert daemon.reload(placed(into, out)) is None
        reader = Reader(daemon.output().replace("0.0.0.0", "127.0.0.3"))
        send(daemon.input(), TONE)
        assert len(reader.segment().results) == 16
        reader.close()
    assert daemon.reload(http=web) is None
    daemon.http = f"127.0.0.1:{web}"
    assert daemon.stream()["samples_received"] == 3 * 16384


def test_no_sender_or_reader_is_left_to_misread_a_new_format(serve):
    def raw(frame, name):
        return stream(product([], frame, [{"listen": ANY_PORT, "protocol": "raw"}]), format=name)

    daemon = serve(raw(4, "rf32_le"))
    with connect(daemon.input()) as sender, connect(daemon.output()) as reader:
        wait_for(lambda: daemon.stream()["outputs"][0]["readers"])
        sender.sendall(TONE[:18])
        received(daemon, 4)
        assert daemon.reload(raw(8, "ri16_le")) is None
        assert sender.recv(1) == b""
        assert reader.makefile("rb").read() == TONE[:16]


def test_results_that_wait_for_a_reader_keep_their_own_description(serve):
    daemon = serve(stream(product(SPECTRUM)))
    send(daemon.input(), TONE[:8192])
    wait_for(lambda: daemon.stream()["results"])
    for frame in (512, 2048):
        assert daemon.reload(stream(product(SPECTRUM, frame))) is None
    send(daemon.input(), TONE)
    reader = daemon.reader()
    assert [reader.segment().results.argmax(-1).tolist() for _ in range(2)] == [
        [[100]],
        [[200]] * 8,
    ]


def test_work_that_a_stuck_device_holds_becomes_a_gap_at_the_deadline(serve):
    daemon = serve(
        stream(product(SPECTRUM)), watchdog={"stall_timeout": "1h"}, shutdown_timeout="200ms"
    )
    reader = daemon.reader()
    os.kill(daemon.health()["devices"][0]["pid"], signal.SIGSTOP)
    with connect(daemon.input()) as sender:
        sender.sendall(TONE[:8192])
        received(daemon, 1024)
        assert daemon.reload(stream(product(SPECTRUM, 2048))) is None
        sender.sendall(TONE)
    segment = reader.segment()
    assert segment.gaps == [{"type": "gap", "first_sample": 0, "samples": 1024, "cause": "failed"}]
    assert segment.results.argmax(-1).tolist() == [[200]] * 8


def test_the_reload_command_waits_for_the_outcome(serve):
    daemon = serve(stream(product(SPECTRUM)), control="c")
    asking = ["reload", "--socket", daemon.folder / "c"]
    daemon.write({**daemon.config, "streams": {"t": stream(product(SPECTRUM))}})
    assert spectrad(*asking).stdout == "reloaded\n"
    assert daemon.stream("t")["state"] == "idle"
    daemon.write({**daemon.config, "devcies": "cpu"})
    assert 'did you mean "devices"' in spectrad(*asking, status=2).stderr
    assert "reload was refused" in spectrad("status", daemon.http).stdout


def test_a_pipe_goes_on_in_the_middle_of_a_sample_and_keeps_its_format(serve, tmp_path):
    def piped(**keys):
        return stream(product([], 100), file=str(tmp_path / "pipe"), **keys)

    os.mkfifo(tmp_path / "pipe")
    daemon = serve(piped())
    reader = daemon.reader()
    with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
        pipe.write(TONE[: 8 * 150 + 3])
        received(daemon, 150)
        assert daemon.reload(piped(buffer="1MiB")) is None
        assert "would be misread" in daemon.reload(piped(format="ci16_le"))
        pipe.write(TONE[8 * 150 + 3 : 8 * 400])
    assert b"".join(reader.segment().results.tobytes() for _ in range(2)) == TONE[: 8 * 400]


def test_a_file_that_has_been_played_is_not_played_again(serve, tmp_path):
    (tmp_path / "tone").write_bytes(TONE)
    played = {"file": str(tmp_path / "tone")}
    daemon = serve(stream(product(SPECTRUM), **played))
    daemon.reader().segment()
    assert daemon.reload(stream(product(SPECTRUM), buffer="1MiB", **played)) is None
    wait_for(lambda: daemon.stream()["state"] == "ended")
    assert daemon.stream()["samples_received"] == 16384


def test_a_ring_that_cannot_be_emptied_is_not_given_up(serve):
    def blocked(**keys):
        return stream(powers(1024, 0, 1), format="ci16_le", **{"buffer": "1MiB", **keys})

    daemon = serve(blocked())
    flood = Flood(daemon.input())
    wait_for(lambda: daemon.stream()["state"] == "waiting_for_output")
    assert "s is waiting_for_output" in daemon.reload(blocked(buffer="8MiB"))
    assert daemon.reload(blocked(center_frequency=1), engine="cufft") is None
    first = daemon.logged(r"samples (\d+) to \d+ came before the reload")[1]
    auditor = Auditor(daemon.output())
    auditor.wait_for(flood.end())
    assert auditor.switches[0]["first_sample"] == int(first)


def test_a_new_planar_round_begins_on_a_multiple_of_itself(serve, tmp_path):
    def framed(**keys):
        return stream(product([], 256), protocol="framed", channels=2, **keys)

    daemon = serve(framed())
    reader = daemon.reader()
    for samples, planar in [(1001, 256), (512, 256)]:
        (tmp_path / "raw").write_bytes(TONE[: 16 * samples])
        spectrad("send", tmp_path / "raw", daemon.input(), "--protocol", "framed")
        assert daemon.reload(framed(planar=planar)) is None
    reader.segment()
    second = reader.segment()
    assert (second.gaps[0]["samples"], second.data[0]["first_sample"]) == (23, 1024)
