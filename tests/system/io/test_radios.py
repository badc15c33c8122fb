"""rtl_tcp, ZeroMQ and GNU Radio's own blocks, in both directions."""

import json
import socket
import struct
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from harness import ANY_PORT, PATIENCE, product, send, wait_for
from harness import stream as listening
from ports import free_ports

RAMP = np.arange(200_000, dtype="<f4").view("<c8")
GREETING = b"RTL0" + struct.pack(">II", 5, 29)


def copying(frame=100, **keys):
    return {"input": keys, "products": {"p": product([], frame)}}


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        yield listener


def test_rtl_tcp_is_tuned_on_each_connection_and_its_greeting_is_no_sample(serve, server):
    def tuned(frequency):
        return copying(
            2,
            rtl_tcp=server.getsockname()[1],
            center_frequency=frequency,
            sample_rate=2.4e6,
            gain="auto",
            settle="none",
            counts=True,
        )

    daemon = serve(tuned("3GHz"))
    reader = daemon.reader()
    for frequency, ends_by_reload in [
        (3_000_000_000, False),
        (3_000_000_000, True),
        (100_000_000, False),
    ]:
        with server.accept()[0] as dongle:
            dongle.sendall(GREETING[:5])
            time.sleep(0.01)
            dongle.sendall(GREETING[5:] + bytes([1, 2, 3, 4]))
            commands = dongle.recv(15, socket.MSG_WAITALL)
            assert list(struct.iter_unpack(">BI", commands)) == [
                (2, 2_400_000),
                (1, frequency),
                (3, 0),
            ]
            if ends_by_reload:
                assert daemon.reload(tuned("100MHz")) is None
        assert reader.segment().results.tolist() == [[[1 + 2j, 3 + 4j]]]


@pytest.mark.parametrize(
    ("sent", "cause"),
    [(bytes(4096), "greeting is not rtl_tcp's"), (b"", "sends no greeting")],
    ids=["samples", "nothing"],
)
def test_a_server_that_is_not_rtl_tcp_gives_an_error_and_no_samples(serve, server, sent, cause):
    daemon = serve(copying(rtl_tcp=server.getsockname()[1]))
    with server.accept()[0] as other:
        other.sendall(sent)
        daemon.logged(cause)
    assert cause in daemon.stream()["input"]["error"]
    assert daemon.stream()["samples_received"] == 0


def test_a_connect_output_finds_its_reader_again(serve, server):
    daemon = serve(
        listening(product([], 100, [{"connect": server.getsockname()[1], "when_slow": "wait"}]))
    )
    for turn in range(2):
        with server.accept()[0] as reader, reader.makefile("rb") as lines:
            assert json.loads(lines.readline())["type"] == "description"
            send(daemon.input(), RAMP[:100].tobytes())
            assert json.loads(lines.readline())["first_sample"] == 100 * turn
            assert lines.read(800) == RAMP[:100].tobytes()
            assert json.loads(lines.readline())["type"] == "end"


@pytest.fixture
def zmq():
    return pytest.importorskip("zmq")


@contextmanager
def zeromq_socket(zmq, kind):
    with zmq.Context() as context, context.socket(kind) as own:
        own.rcvtimeo = own.sndtimeo = 1000 * PATIENCE
        own.linger = 1000 * PATIENCE if kind in (zmq.PUSH, zmq.XPUB) else 0
        yield own


def test_each_run_of_a_zeromq_sender_is_a_segment_however_its_messages_are_cut(serve, zmq):
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    daemon = serve(copying(zeromq=address, format="cf32_le", buffer="64KiB"))
    reader = daemon.reader()
    assert daemon.stream()["state"] == "connecting"
    data = RAMP[:20000].tobytes()
    for _ in range(8):
        with zeromq_socket(zmq, zmq.PUSH) as sender:
            sender.bind(address)
            for first in range(0, len(data), 1001):
                sender.send(data[first : first + 1001])
        assert reader.segment().results.tobytes() == data


@pytest.mark.parametrize("item_bytes", [4, 8, 80])
def test_items_that_a_publisher_drops_are_a_gap_whatever_their_size(serve, zmq, item_bytes):
    with zeromq_socket(zmq, zmq.XPUB) as sender:
        port = sender.bind_to_random_port("tcp://127.0.0.1")
        daemon = serve(copying(zeromq=port, format="cf32_le", topic="vhf"))
        assert sender.recv() == b"\1vhf"
        for first in (0, 100, 500, 600):
            header = struct.pack("<HBQQ", 0x5FF0, 1, (7000 + first) * 8 // item_bytes, 0)
            sender.send_multipart([b"uhf", bytes(800)])
            sender.send_multipart([b"vhf", header + RAMP[first : first + 100].tobytes()])
    reader = daemon.reader()
    before, after = reader.segment(), reader.segment()
    assert [(gap["first_sample"], gap["samples"]) for gap in after.gaps] == [(200, 300)]
    assert (before.results.tobytes(), after.results.tobytes()) == (
        RAMP[:200].tobytes(),
        RAMP[500:700].tobytes(),
    )


@pytest.mark.parametrize("waits", [False, True])
def test_zeromq_readers_get_the_wire_format(serve, zmq, waits):
    output = {
        "zeromq": f"tcp://{ANY_PORT}",
        "when_slow": "wait" if waits else "drop",
        "allow": "127.0.0.0/8",
    }
    daemon = serve(listening(product([], 100, [output])))
    with zeromq_socket(zmq, zmq.PULL if waits else zmq.SUB) as reader:
        if waits:
            send(daemon.input(), RAMP.tobytes())
        else:
            reader.subscribe(b"")
        reader.connect(daemon.stream()["outputs"][0]["zeromq"])
        assert json.loads(reader.recv())["shape"] == [1, 100]
        if not waits:
            send(daemon.input(), RAMP.tobytes())
        payloads = b""
        while (head := json.loads((parts := reader.recv_multipart())[0]))["type"] != "end":
            assert (head["first_sample"], head["bytes"]) == (len(payloads) // 8, len(parts[1]))
            payloads += parts[1]
        assert (payloads, daemon.stream()["outputs"][0]["readers"]) == (RAMP.tobytes(), 1)
        assert daemon.reload(listening(product([], 50, [output]))) is None
        assert json.loads(reader.recv())["shape"] == [1, 50]
    daemon.stop()


def test_a_zeromq_output_shuts_out_other_networks_and_does_not_hold_up_a_stop(serve, zmq):
    output = {"zeromq": ANY_PORT, "when_slow": "wait", "allow": "127.0.0.2"}
    daemon = serve(listening(product([], 100, [output])), shutdown_timeout="100ms")
    send(daemon.input(), RAMP[:100].tobytes())
    with zeromq_socket(zmq, zmq.PULL) as reader:
        reader.connect(daemon.stream()["outputs"][0]["zeromq"])
        assert reader.poll(500) == 0
        daemon.stop()


class Graph:
    def __init__(self):
        self.gr, self.blocks, self.zeromq = (
            pytest.importorskip(f"gnuradio.{name}") for name in ("gr", "blocks", "zeromq")
        )
        self.top = self.gr.top_block()

    def play(self, sink, tags=()):
        self.top.connect(self.blocks.vector_source_c(RAMP.tolist(), False, 1, tags), sink)

    def record(self, source):
        sink = self.blocks.vector_sink_c(100)
        self.top.connect(source, sink)
        self.top.start()
        return sink


@pytest.fixture
def graph():
    made = Graph()
    yield made
    made.top.stop()
    made.top.wait()


def samples_until(reader, end):
    messages = []
    while not messages or messages[-1]["first_sample"] + 100 * messages[-1]["count"] < end:
        if (message := reader.next())["type"] == "data":
            messages.append(message)
    return messages, np.concatenate([message["values"] for message in messages]).ravel()


@pytest.mark.parametrize("tags", [False, True])
@pytest.mark.parametrize("kind", ["push", "pub"])
def test_gnuradios_zeromq_sinks_feed_it(serve, graph, kind, tags):
    pmt = pytest.importorskip("pmt")

    def tag(offset, key, value):
        return graph.gr.python_to_tag(
            {"offset": offset, "key": pmt.intern(key), "value": value, "srcid": pmt.PMT_F}
        )

    def at(seconds):
        return pmt.make_tuple(pmt.from_uint64(1_900_000_000 + seconds), pmt.from_double(0.5))

    others = [
        pmt.to_pmt(value)
        for value in (
            {"a": [1, 2.5, 1j, "x", True], "b": None},
            np.arange(3, dtype="<c8"),
            np.arange(5, dtype="u1"),
            2**40,
        )
    ]
    marks = [
        tag(0, "rx_time", at(0)),
        tag(0, "rx_freq", pmt.from_double(7e6)),
        *(tag(9, "other", value) for value in others),
        tag(20000, "rx_time", at(20)),
        tag(50000, "rx_time", at(53)),
    ]
    sink = getattr(graph.zeromq, f"{kind}_sink")(
        8, 1, "tcp://127.0.0.1:0", 100, tags, 0, *(["key"] if kind == "pub" else [])
    )
    daemon = serve(copying(zeromq=sink.last_endpoint(), format="cf32_le", sample_rate=1000))
    reader = daemon.reader()
    daemon.logged("s: connected to")
    time.sleep(0.3)  # A subscription follows its connection, and nothing shows when.
    graph.play(sink, marks)
    graph.top.start()
    messages, values = samples_until(reader, len(RAMP) + 3000 * tags)
    assert np.array_equal(values, RAMP)
    assert daemon.stream()["samples_dropped"] == 3000 * tags
    if tags:
        times = {message["first_sample"]: message["time"][11:21] for message in messages}
        assert (times[0], times[53000]) == ("17:46:40.5", "17:47:33.5")
        assert "the sender is tuned to 7 MHz" in daemon.log


@pytest.mark.parametrize("tags", [False, True])
@pytest.mark.parametrize("kind", ["pull", "sub"])
def test_gnuradios_zeromq_sources_read_it(serve, graph, kind, tags):
    output = {
        "zeromq": ANY_PORT,
        "protocol": "raw",
        "tags": tags,
        "when_slow": "wait" if kind == "pull" else "drop",
    }
    daemon = serve(listening(product([], 100, [output])))
    sink = graph.record(
        getattr(graph.zeromq, f"{kind}_source")(
            8, 100, daemon.stream()["outputs"][0]["zeromq"], 100, tags
        )
    )
    wait_for(lambda: daemon.stream()["outputs"][0]["readers"])
    time.sleep(0.3)
    send(daemon.input(), RAMP.tobytes())
    wait_for(lambda: len(sink.data()) >= len(RAMP))
    assert np.array_equal(sink.data(), RAMP)


TCP_GRAPH = """
import sys
from gnuradio import blocks, gr, network
into, out, serves = map(int, sys.argv[1:])
top = gr.top_block()
sender = network.tcp_sink(8, 1, "127.0.0.1", into, 1 + serves)
top.connect(blocks.file_descriptor_source(8, 0), sender)
sink = blocks.file_sink(800, "returned")
sink.set_unbuffered(True)
top.connect(network.tcp_source.tcp_source(800, "127.0.0.1", out, serves), sink)
top.run()
"""


@pytest.mark.parametrize("key", ["listen", "connect"])
def test_gnuradios_tcp_blocks_feed_it_and_read_it(serve, tmp_path, key):
    pytest.importorskip("gnuradio.network")
    into, out = free_ports(2)
    output = {key: out, "protocol": "raw", "when_slow": "wait"}
    daemon = serve(
        {"input": {key: into, "format": "cf32_le"}, "products": {"p": product([], 100, [output])}}
    )
    command = [sys.executable, "-c", TCP_GRAPH, str(into), str(out), str(int(key == "connect"))]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as flowgraph:
        try:
            # As a server, its sink discards samples until it has noticed its client.
            wait_for(lambda: "sender" in daemon.stream()["input"])
            time.sleep(0.3)
            flowgraph.stdin.write(RAMP.tobytes())
            flowgraph.stdin.flush()
            wait_for(lambda: (tmp_path / "returned").stat().st_size >= RAMP.nbytes)
        finally:
            flowgraph.kill()
    assert (tmp_path / "returned").read_bytes() == RAMP.tobytes()
