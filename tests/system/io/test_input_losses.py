"""Whenever an input discards what it gets, or a stream stands still, health says why."""

import socket
import ssl
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import spectrad as client
from framed_sender import Sender, framed
from harness import PATIENCE, axis_values, connect, product, send, stream, wait_for
from reference import encode, noise

RAMP = np.arange(4096, dtype="<f4").view("<c8")


def metric(daemon, name):
    lines = daemon.get("/metrics")[1].decode().splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith(f"spectrad_{name}"))


@pytest.mark.parametrize("mistake", ["starts again from 0", "one header far ahead"])
def test_a_framed_sender_whose_samples_are_all_trimmed_is_a_problem(serve, mistake):
    daemon = serve(framed(idle_timeout="500ms", hole_timeout="100ms"))
    daemon.reader()
    sender = Sender(daemon.input())
    sender.data(0, 2**19)
    if mistake == "one header far ahead":
        sender.data(0, 4, shift=2**40)
        sender.until(received=2**40)
    sender.until(received=2**19)
    first = 0

    def keep_sending():
        nonlocal first
        sender.data(first, first := first + 16)
        return "no samples for" in str(daemon.health()["problems"])

    wait_for(keep_sending)
    health = daemon.has_problem(r"the sender is at sample \d+ and the stream is past that")
    assert (health["status"], health["streams"][0]["state"]) == ("degraded", "dropping")
    wait_for(lambda: metric(daemon, "input_discarded_bytes_total") == 2 * first)
    sender.close()


def test_a_gap_that_the_sender_reports_degrades_health(serve):
    daemon = serve(framed())
    sender = Sender(daemon.input())
    sender.say(type="gap", first_sample=0, samples=100)
    sender.until(received=100)
    assert daemon.health()["problems"] == ["s: samples were lost at the sender, or on their way"]
    sender.close()


def test_a_hole_that_holds_a_framed_stream_up_is_a_problem_until_it_is_filled(serve):
    daemon = serve(framed(hole_timeout="10min"))
    daemon.reader()
    sender = Sender(daemon.input())
    sender.data(100, 200)
    daemon.has_problem("later samples wait for sample 0")
    sender.data(0, 100)
    sender.until(received=200)
    assert daemon.health()["status"] == "ok"
    sender.close()


@pytest.mark.parametrize(
    ("protocol", "sent", "problem"),
    [
        ("framed", bytes(2000), "bare samples need an input with protocol: raw"),
        ("framed", b'{"type":"Data","bytes":2000}\n' + bytes(2000), "not of type data"),
        ("raw", bytes(2000), "in the middle of a sample, or of a planar round"),
    ],
    ids=["bare samples", "unknown type", "part of a round"],
)
def test_bytes_that_become_no_samples_are_counted(serve, protocol, sent, problem):
    daemon = serve(stream(product([]), protocol=protocol, channels=2, planar=1024))
    with connect(daemon.input()) as sender:
        sender.sendall(sent)
        sender.shutdown(socket.SHUT_WR)
        daemon.has_problem(problem)
    wait_for(lambda: daemon.stream()["bytes_discarded"] == 2000)


def test_the_header_of_a_file_on_a_raw_input_is_warned_of(serve):
    daemon = serve(stream(product([], 4)))
    send(daemon.input(), b"RIFF\0\0\0\0WAVEfmt " + bytes(64))
    daemon.logged("warning .* begins with a header.*WAV")


def client_hello():
    outgoing = ssl.MemoryBIO()
    tls = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, False, "localhost")
    with suppress(ssl.SSLWantReadError):
        tls.do_handshake()
    return outgoing.read()


STRANGERS = {
    "an HTTP request": b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "a TLS handshake": client_hello(),
    "an SSH greeting": b"SSH-2.0-OpenSSH_9.2\r\n",
    "protocol: framed": b'{"type":"data","first_sample":0,"bytes":0}\n',
}


@pytest.mark.parametrize("cut", [0, 2], ids=["whole", "in pieces"])
def test_another_protocol_on_a_raw_input_is_no_samples(serve, cut):
    daemon = serve(stream(product([], 4)))
    reader = daemon.reader()
    for name, opening in STRANGERS.items():
        with connect(daemon.input()) as stranger, suppress(ConnectionResetError):
            stranger.sendall(opening[:cut])
            time.sleep(0.02)
            stranger.sendall(opening[cut:])
            assert daemon.has_problem(name)["streams"][0]["samples_received"] == 0
            assert stranger.recv(1) == b""
    assert daemon.stream()["bytes_discarded"] == sum(map(len, STRANGERS.values()))
    send(daemon.input(), RAMP.tobytes())
    segment = reader.segment()
    assert (segment.data[0]["first_sample"], segment.results.tobytes()) == (0, RAMP.tobytes())
    assert daemon.health()["status"] == "ok"


@pytest.mark.parametrize("samples", [b"GE", b"GET .pqr"], ids=["undecided", "almost"])
def test_samples_that_begin_like_a_request_are_samples(serve, samples):
    daemon = serve(stream(product([], 2), format="ru8", counts=True))
    reader = daemon.reader()
    send(daemon.input(), samples, cuts=[1])
    assert reader.segment().results.ravel().tolist() == list(samples)


def test_a_request_does_not_push_out_a_sender_that_has_yet_to_begin(serve):
    daemon = serve(stream(product([], 4)))
    reader = daemon.reader()
    with connect(daemon.input()) as sender, connect(daemon.input()) as stranger:
        stranger.sendall(STRANGERS["an HTTP request"])
        daemon.logged("turned away")
        sender.sendall(RAMP.tobytes())
    assert reader.segment().results.tobytes() == RAMP.tobytes()


def test_a_sender_that_writes_everything_before_it_reads_is_told_why_it_hangs(serve, monkeypatch):
    monkeypatch.setattr("spectrad.sender.STANDSTILL_SECONDS", 1, raising=False)
    daemon = serve(stream(product([]), protocol="framed", buffer="1MiB"))
    reader, count = daemon.reader(), 2**24

    def write_everything():
        with client.Sender(daemon.input(), keep=0) as sender:
            sender.send(np.zeros(count, "c8"))

    with pytest.warns(RuntimeWarning, match="read it while sending"), ThreadPoolExecutor() as pool:
        writing = pool.submit(write_everything)
        try:
            daemon.has_problem(r"listen \S+ of p has when_slow: wait.*read while it sends")
            daemon.logged("health is degraded: s: its results have waited")
            assert metric(daemon, "stream_waiting_seconds_total") > 1
        finally:
            while (message := reader.next())["type"] != "end" or message["next_sample"] < count:
                pass
        writing.result()
    wait_for(lambda: daemon.health()["status"] == "ok")


def test_a_stream_that_falls_behind_says_by_how_much(serve):
    """Its reader never sticks, but takes a small part of the rate."""
    outputs = [{"listen": "127.0.0.1:0", "when_slow": "wait", "protocol": "raw"}]
    daemon = serve(stream(product([], outputs=outputs), generator={}, sample_rate=1e9))
    began = time.monotonic()
    with connect(daemon.output()) as reader:

        def sip():
            reader.recv(2**20)
            return (health := daemon.health())["status"] != "ok" and health

        health = wait_for(sip)
    assert "when_slow: wait" in health["problems"][0]
    assert 3 <= health["streams"][0]["lag_seconds"] <= time.monotonic() - began + 1


def test_a_generator_that_cannot_keep_its_rate_is_behind(serve):
    chain = {"frame": 1024, "stages": [{"slice": [[0, 1]]}, "magnitude", {"average": 4096}]}
    daemon = serve(stream(chain, generator={"noise": 0.1}, sample_rate=1e12))
    assert daemon.has_problem(r"it is \d+ s behind")["streams"][0]["state"] == "behind"
    assert metric(daemon, "lag_seconds") > 5


def test_indices_at_their_limit_hold_up_no_stream(serve):
    daemon = serve({"s": framed(), "other": stream(product([], 4))})
    reader, sender = daemon.reader(), Sender(daemon.input())
    sender.say(type="resume", first_sample=2**62 - 2048)
    sender.data(0, 2048, shift=2**62 - 2048)
    sender.say(type="end", next_sample=2**62)
    assert reader.segment().frames == [2]
    send(daemon.input("other"), RAMP.tobytes())
    assert daemon.reader("other").segment().results.tobytes() == RAMP.tobytes()
    sender.close()


def test_samples_of_the_old_tuning_give_no_events_after_an_rtl_tcp_retune(serve):
    rate, quiet = 1_000_000, 0.02 * noise(np.random.default_rng(3), 1, 2**20)
    loud = quiet.copy()
    loud[0, :200_000] += 0.5 * np.exp(0.5j * np.arange(200_000))  # It is on its way at the retune.

    def tuned(frequency):
        stages = [{"window": "hann"}, "fft", "power", {"average": 8}, {"detect": {"above": 20}}]
        source = {"rtl_tcp": port, "center_frequency": frequency, "sample_rate": rate}
        return {"input": source, "products": {"p": product(stages)}}

    def serve_once(samples):
        with server.accept()[0] as dongle:
            dongle.sendall(b"RTL0" + struct.pack(">II", 5, 29) + encode(samples, "cu8")[0])
            while dongle.recv(64):
                pass

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        port = server.getsockname()[1]
        threading.Thread(target=lambda: [serve_once(quiet), serve_once(loud)], daemon=True).start()
        daemon = serve(tuned(100e6))
        reader = daemon.reader()

        def has_had(samples):
            now = daemon.stream()
            return now["samples_received"] + now["samples_dropped"] == samples

        wait_for(lambda: has_had(2**20))
        assert not daemon.reload(tuned(200e6))
        wait_for(lambda: has_had(2**21))
        assert daemon.health()["problems"] == []
        daemon.process.terminate()
        reader.segment()
        after = reader.segment()
    assert after.events == []
    assert sum(gap["samples"] for gap in after.gaps) == after.data[0]["first_sample"] - 2**20
    assert axis_values(reader.description["axes"][0])[0] == 200e6
