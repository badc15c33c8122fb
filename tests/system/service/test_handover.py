"""What one process leaves to the next at a restart, from this build and from each release."""

import json
import os
import socket
import struct
from contextlib import ExitStack, closing

import numpy as np
import pytest
from descriptor_store import RestartingDaemon
from digitiser import SIZE, Digitiser, listening, numbers, values
from harness import PATIENCE, Reader, axis_values, product, wait_for
from record_handover import BYTES_BEFORE, GENERATED, INDEX, RAMP, RELEASED, config
from reference import assert_close


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def started(settings, held=None):
            daemon = RestartingDaemon(tmp_path, settings, held)
            return stack.enter_context(closing(daemon)).wait_until_ready()

        yield started


def alone(stream):
    return {"devices": "cpu", "streams": {"s": stream}}


def connection():
    """Returns the far end, and the daemon's as a descriptor."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        far = socket.create_connection(server.getsockname(), PATIENCE)
        return far, server.accept()[0].detach()


@pytest.mark.parametrize(
    "recording", sorted(RELEASED.glob("*/handover.index")), ids=lambda at: at.parts[-2]
)
def test_what_a_release_has_left_is_taken_up(start, tmp_path, recording):
    index = json.loads(recording.read_bytes().split(b"\n")[0])
    held = {INDEX: os.memfd_create("index")}
    os.write(held[INDEX], recording.read_bytes())
    (stream,) = (stream for stream in index["streams"] if stream["name"] == "s")
    sender, held[stream["senders"][0]] = connection()
    listener, held[index["outputs"][0]["readers"][0]] = connection()
    ports = {}
    for port in index["ports"]:
        kind = socket.SOCK_DGRAM if port["key"].startswith("udp ") else socket.SOCK_STREAM
        with socket.socket(type=kind) as bound:
            bound.bind(("127.0.0.1", 0))
            if kind == socket.SOCK_STREAM:
                bound.listen()
            ports[port["key"]] = bound.getsockname()[1]
            held[port["sockets"][0]] = bound.detach()

    daemon = start(config(tmp_path), held)
    with sender:
        sender.sendall(RAMP.tobytes()[BYTES_BEFORE:])
    with closing(Reader(listener)) as reader:
        segment = reader.segment()
    assert (segment.data[0]["first_sample"], segment.gaps) == (1024, [])
    assert segment.data[0]["time"] == "2030-01-01T00:00:01.000000000Z"
    assert segment.results.tobytes() == RAMP[1024:].tobytes()
    told = json.dumps(daemon.health()) + daemon.http
    assert all(f"127.0.0.1:{port}" in told for port in ports.values())
    for name in ("file", "generator"):
        daemon.logged(f"{name}: going on from sample {GENERATED}")
    assert daemon.log.count("going on from sample") == len(index["streams"])


def test_the_handover_names_each_kind_of_input(start, tmp_path):
    daemon = start(config(tmp_path))
    daemon.hand_over()
    index = json.loads(os.pread(daemon.store.held[INDEX], 1 << 20, 0).split(b"\n")[0])
    kinds = {stream["name"]: stream["terms"].split()[0] for stream in index["streams"]}
    assert kinds == {name: "listen" if name == "s" else name for name in kinds}


def test_a_vita49_stream_keeps_its_tuning_its_frame_and_its_place(start):
    settings = listening(hole_timeout="10s")
    settings["products"]["p"]["frame"] = 4 * SIZE
    daemon = start(alone(settings))
    reader, sender, stored = daemon.reader(), Digitiser(daemon), numbers(40)
    packets = sender.data(stored)
    sender.send(sender.context(1e9), *packets[:10])
    wait_for(lambda: daemon.stream()["samples_received"] == 10 * SIZE)
    daemon.restart()
    sender.send(*packets[10:20])
    wait_for(lambda: daemon.stream()["samples_received"] == 10 * SIZE)
    daemon.hand_over()
    sender.send(*packets[24:])  # Four are lost meanwhile.
    daemon.resume()
    wait_for(lambda: daemon.stream()["samples_received"] == 16 * SIZE)
    daemon.stop()
    segments = [reader.segment() for _ in range(4)]
    gaps = [(gap["first_sample"], gap["samples"]) for one in segments for gap in one.gaps]
    assert gaps == [(20 * SIZE, 4 * SIZE)]
    frames = np.delete(values(stored).reshape(10, 1, -1), 5, 0)
    assert_close(np.concatenate([one.results for one in segments if one.data]), np.fft.fft(frames))
    assert axis_values(reader.description["axes"][0])[0] == 1e9


def test_what_a_zeromq_publisher_sends_during_a_restart_is_a_gap_and_a_reload_loses_none(start):
    zmq = pytest.importorskip("zmq")
    with zmq.Context() as context, context.socket(zmq.XPUB) as sender:
        sender.rcvtimeo, sender.linger, sender.xpub_verbose = 1000 * PATIENCE, 0, 1
        source = {"zeromq": sender.bind_to_random_port("tcp://127.0.0.1"), "format": "cf32_le"}
        daemon = start(alone({"input": source, "products": {"p": product([], 100)}}))
        reader = daemon.reader()

        def publish(*firsts):
            for first in firsts:
                header = struct.pack("<HBQQ", 0x5FF0, 1, first, 0)
                sender.send(header + RAMP[first : first + 150].tobytes())

        assert sender.recv() == b"\1"
        publish(0)
        wait_for(lambda: daemon.stream()["samples_received"] == 150)
        larger = {"input": source | {"buffer": "3MiB"}, "products": {"p": product([], 100)}}
        assert not daemon.reload(larger)
        publish(150)
        wait_for(lambda: daemon.stream()["samples_received"] == 300)
        daemon.restart()
        wait_for(lambda: sender.recv() == b"\1")
        publish(900, 1050)
        wait_for(lambda: daemon.stream()["samples_received"] == 300)
        daemon.stop()
    segments = [reader.segment() for _ in range(4)]
    gaps = [(gap["first_sample"], gap["samples"]) for one in segments for gap in one.gaps]
    results = np.concatenate([one.results for one in segments if one.data]).ravel()
    assert (gaps, results.tolist()) == ([(300, 600)], [*RAMP[:300], *RAMP[900:1200]])
