"""How results leave, and what readers and disks cannot do to the daemon."""

import resource
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import ANY_PORT, connect, load_file, product, send, stream, wait_for
from reference import tone

TONE = tone(4096).astype("<c8").tobytes()
AVERAGED = [{"window": "hann"}, "fft", {"power": "density"}, {"average": 64}]


def readers(daemon):
    return daemon.stream()["outputs"][0]["readers"]


def test_the_description_is_the_documented_one(serve):
    daemon = serve(
        stream(
            product(AVERAGED, 4096, overlap="50%"),
            format="ci16_le",
            sample_rate=2.4e6,
            center_frequency=145e6,
        )
    )
    reader = daemon.reader()
    assert reader.description == {
        "type": "description",
        "version": 1,
        "stream": "s",
        "product": "p",
        "dtype": "<f4",
        "shape": [1, 4096],
        "unit": "FS^2/Hz",
        "sample_rate": 2400000,
        "hop": 2048,
        "samples_per_result": 131072,
        "noise_bandwidth": 878.90625,
        "axes": [
            {
                "name": "frequency",
                "unit": "Hz",
                "size": 4096,
                "start": 143800000,
                "step": 585.9375,
                "roll": 2048,
            }
        ],
    }
    send(daemon.input(), bytes(4 * 395281))
    segment = reader.segment()
    assert segment.frames == [64] * 3
    assert segment.end == {"type": "end", "next_sample": 395281, "unused_samples": 17}


def test_a_result_comes_as_soon_as_its_last_sample_has(serve):
    daemon = serve(stream(product(AVERAGED, 64)))
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        for index in range(3):
            sender.sendall(TONE)
            assert reader.next()["first_sample"] == index * 4096


def test_a_reader_that_stops_gets_a_gap_and_delays_nobody(serve):
    daemon = serve(stream(product([], outputs=[{"listen": ANY_PORT}]), buffer="4MiB"))
    stalled, keen = daemon.reader(), daemon.reader()
    memory = []
    with connect(daemon.input()) as sender:
        for piece in range(1, 65):
            sender.sendall(TONE * 128)
            while (data := keen.next())["first_sample"] + data["count"] * 1024 < piece * 4096 * 128:
                assert data["type"] == "data"
            memory.append(daemon.data_memory())
    assert max(memory[32:]) < max(memory[:32]) + 8e6
    assert keen.segment().gaps == []

    segment = stalled.segment()
    assert {gap["cause"] for gap in segment.gaps} == {"slow_reader"}
    position = 0
    for message in sorted(segment.data + segment.gaps, key=lambda message: message["first_sample"]):
        assert message["first_sample"] == position
        position += message.get("samples") or message["count"] * 1024
    assert position == 64 * 128 * 4096
    assert daemon.stream()["outputs"][0]["samples_lost"] == sum(
        gap["samples"] for gap in segment.gaps
    )
    daemon.logged("is too slow")


def test_raw_readers_get_payloads_alone_and_are_disconnected_rather_than_skipped(serve):
    daemon = serve(stream(product([], outputs=[{"listen": ANY_PORT, "protocol": "raw"}])))
    with connect(daemon.output()) as reader, reader.makefile("rb") as file:
        wait_for(lambda: readers(daemon) == 1)
        send(daemon.input(), TONE)
        assert file.read(len(TONE)) == TONE
        send(daemon.input(), TONE * 3000)
        daemon.logged("disconnecting reader")
        with pytest.raises(ConnectionResetError):
            file.read()


def test_a_reader_gets_results_from_when_it_connects(serve):
    daemon = serve(stream(product([], outputs=[{"listen": ANY_PORT}])))
    early = daemon.reader()
    send(daemon.input(), TONE)
    early.segment()
    late = daemon.reader()
    send(daemon.input(), TONE)
    assert late.segment().data[0]["first_sample"] == 4096


def test_a_waiting_output_keeps_results_for_its_next_reader(serve):
    daemon = serve(stream(product([])))
    daemon.reader().close()
    wait_for(lambda: readers(daemon) == 0)
    send(daemon.input(), TONE)
    assert daemon.reader().segment().results.tobytes() == TONE


def test_a_reader_may_close_its_own_direction(serve):
    daemon = serve(stream(product([])))
    reader = daemon.reader()
    reader.socket.shutdown(socket.SHUT_WR)
    send(daemon.input(), TONE)
    assert reader.segment().results.tobytes() == TONE


def test_samples_sent_to_an_output_are_refused(serve):
    daemon = serve(stream(product([])))
    with connect(daemon.output()) as mistaken, pytest.raises(ConnectionError):
        mistaken.sendall(TONE * 1000)
    daemon.logged("which is an output")


def test_readers_past_the_limit_are_turned_away(serve):
    daemon = serve(stream(product([])))
    admitted = [daemon.reader() for _ in range(64)]
    with pytest.raises(ConnectionResetError), connect(daemon.output()) as surplus:
        surplus.recv(1)
    daemon.logged("the limit is 64 readers")
    send(daemon.input(), TONE)
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda reader: reader.segment().results.tobytes(), admitted)) == {TONE}


def test_a_file_opens_while_it_grows_and_after_a_crash(serve):
    keys = {
        "sample_rate": 1024,
        "start_time": "2026-12-25T11:00:00Z",
        "channel_names": ['a "name"'],
    }
    daemon = serve(
        stream(product(["fft", "power", {"average": 3}], outputs=[{"file": "out.npy"}]), **keys)
    )
    path = daemon.folder / "out.npy"
    assert np.load(path).shape == (0, 1, 1024)
    for _ in range(2):
        send(daemon.input(), TONE + TONE[:80])
    wait_for(lambda: len(load_file(path)[1]) == 5)
    daemon.close()

    results, lines = load_file(path)
    assert results.argmax(-1).tolist() == [[100]] * 4
    assert lines[0]["channel_names"] == ['a "name"']
    assert lines[3:] == [
        {
            "type": "segment",
            "first_row": 2,
            "first_sample": 4106,
            "time": "2026-12-25T11:00:04.009765625Z",
            "clock": "config",
        },
        {"type": "end", "next_sample": 8212, "unused_samples": 10, "next_row": 4, "last_frames": 1},
    ]


def test_serve_never_overwrites_a_file(serve, tmp_path):
    (tmp_path / "out.npy").write_text("precious")
    (tmp_path / "out-1.npy.jsonl").write_text("precious too")
    daemon = serve(stream(product([], outputs=[{"file": "../out.npy"}, {"file": "at-{time}.npy"}])))
    send(daemon.input(), TONE)
    daemon.stop()
    assert (tmp_path / "out.npy").read_text() == "precious"
    assert (tmp_path / "out-1.npy.jsonl").read_text() == "precious too"
    assert sorted(path.name for path in tmp_path.glob("*.npy")) == ["out-2.npy", "out.npy"]
    assert np.load(tmp_path / "out-2.npy").tobytes() == TONE
    assert len(list(daemon.folder.glob("at-20??????T??????Z.npy"))) == 1


def test_a_file_that_cannot_grow_has_a_gap_and_stops_no_other_output(serve):
    daemon = serve(stream(product([], outputs=[{"listen": ANY_PORT}, {"file": "out.npy"}])))
    reader, path = daemon.reader(), daemon.folder / "out.npy"

    def play(limit, lines):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        send(daemon.input(), TONE)
        assert reader.segment().results.tobytes() == TONE
        wait_for(lambda: [line["type"] for line in load_file(path)[1]].count("end") == lines)

    play(len(TONE) + 1000, 1)
    play(len(TONE) + 1000, 2)
    assert "cannot write" in wait_for(lambda: daemon.health()["problems"])[0]
    play(resource.RLIM_INFINITY, 3)
    wait_for(lambda: daemon.health()["status"] == "ok")
    results, lines = load_file(path)
    assert results.tobytes() == TONE * 2
    assert {
        "type": "gap",
        "first_sample": 4096,
        "samples": 4096,
        "cause": "disk_full",
        "next_row": 4,
    } in lines


def test_results_go_on_in_a_new_file_when_theirs_is_deleted(serve):
    daemon = serve(stream(product([], outputs=[{"file": "out.npy"}])))
    for path in daemon.folder.glob("out.npy*"):
        path.unlink()
    send(daemon.input(), TONE)
    daemon.stop()
    assert "was deleted; going on in" in daemon.log
    assert load_file(daemon.folder / "out.npy")[0].tobytes() == TONE
