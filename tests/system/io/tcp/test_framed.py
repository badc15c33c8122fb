"""The framed protocol, from a sender of the tests' own and from `spectrad send`."""

import random
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import harness
import numpy as np
import pytest
from framed_sender import DATA, DENSITY, SAMPLES, VALUES, Sender, framed
from harness import connect, load_file, product, spectrad, stream, wait_for
from ports import free_ports
from reference import assert_close, welch


def expected(first, end, frames=64):
    return welch(VALUES[:, first:end], 1024, 0, frames)


@pytest.fixture
def recording(tmp_path):
    (tmp_path / "noise.ci8").write_bytes(DATA)
    return tmp_path / "noise.ci8"


def test_a_broken_connection_loses_and_doubles_nothing(serve, device):
    daemon = serve(framed(), device)
    first = Sender(daemon.input())
    assert [first.ack[key] for key in ("type", "received", "delivered")] == ["ack", 0, 0]
    first.say(DATA[:100_001], type="data", first_sample=0, bytes=400_000)
    first.until(received=50_000)
    first.close()
    second = Sender(daemon.input())
    assert (second.ack["run"], second.ack["received"]) == (first.ack["run"], 50_000)
    second.data(49_000, SAMPLES)
    second.say(type="end", next_sample=SAMPLES)
    segment = daemon.reader().segment()
    assert (segment.gaps, segment.end["next_sample"]) == ([], SAMPLES)
    assert_close(segment.results, expected(0, SAMPLES))
    second.until(delivered=SAMPLES)
    second.close()
    daemon.logged("1000 were repeats")
    assert daemon.stream()["samples_received"] == SAMPLES


def test_delivered_waits_for_the_slowest_product_and_the_window_for_room(serve):
    products = {"p": product([*DENSITY, {"average": 4}]), "long": product([{"average": 10}])}
    daemon = serve(stream(products, format="ci8", protocol="framed", buffer="64KiB"))
    sender = Sender(daemon.input())
    assert sender.ack["window"] == 32768
    sender.data(0, 32768)
    assert sender.until(received=32768, window=32769)["delivered"] == 0
    daemon.reader("s", "p")
    daemon.reader("s", "long")
    assert sender.until(delivered=30720)["delivered"] == 30720
    sender.say(type="end", next_sample=32768)
    assert sender.until(delivered=32768)["received"] == 32768


def test_pieces_may_come_over_several_connections(serve):
    daemon = serve(framed(buffer="128KiB"))
    senders = [Sender(daemon.input()) for _ in range(4)]
    cuts = [0, *sorted(random.Random(3).sample(range(SAMPLES), 99)), SAMPLES]

    def stripe(index):
        for piece in range(index, 100, 4):
            senders[index].data(cuts[piece], cuts[piece + 1])

    senders[0].say(type="end", next_sample=SAMPLES)
    with ThreadPoolExecutor(4) as pool:
        done = pool.map(stripe, range(4))
        assert_close(daemon.reader().segment().results, expected(0, SAMPLES))
        list(done)


def test_gaps_and_holes_end_segments_and_the_senders_time_comes_first(serve):
    keys = {"sample_rate": 1024, "start_time": "2001-01-01T00:00:00Z", "hole_timeout": "200ms"}
    daemon = serve(framed(**keys))
    sender, reader = Sender(daemon.input()), daemon.reader()
    sender.data(0, 4096, time="2026-12-25T12:00:00+01:00")
    sender.say(type="gap", first_sample=4096, samples=1024)
    sender.data(5120, 8192)
    sender.data(10240, 20480)
    sender.say(type="end", next_sample=20480)
    sender.data(20480, 30720)
    sender.say(type="end", next_sample=30720)
    for first, end, gap, clock, time in [
        (0, 4096, None, "sender", "2026-12-25T11:00:00"),
        (5120, 8192, (4096, 1024), "sender", "2026-12-25T11:00:05"),
        (10240, 20480, (8192, 2048), "sender", "2026-12-25T11:00:10"),
        (20480, 30720, None, "config", "2001-01-01T00:00:20"),
    ]:
        segment = reader.segment()
        gaps = [(one["first_sample"], one["samples"], one["cause"]) for one in segment.gaps]
        assert gaps == ([(*gap, "sender")] if gap else [])
        assert (segment.data[0]["clock"], segment.data[0]["time"][:19]) == (clock, time)
        assert_close(segment.results, expected(first, end) / 1024)
    assert daemon.stream()["samples_dropped"] == 3072
    daemon.logged("but not sample 8192, within the hole_timeout")


@pytest.mark.parametrize("opening", ["resume", "gap", "nothing"])
def test_a_stream_can_begin_past_32_bits(serve, opening):
    daemon = serve(framed(hole_timeout="100ms"))
    sender = Sender(daemon.input())
    if opening == "resume":
        sender.say(type="resume", first_sample=2**32)
    if opening == "gap":
        sender.say(type="gap", first_sample=0, samples=2**32)
    sender.data(0, 4096, shift=2**32)
    sender.say(type="end", next_sample=2**32 + 4096)
    segment = daemon.reader().segment()
    assert [gap["samples"] for gap in segment.gaps] == ([] if opening == "resume" else [2**32])
    assert (segment.data[0]["first_sample"], daemon.stream()["samples_received"]) == (2**32, 4096)
    assert_close(segment.results, expected(0, 4096))


def test_a_sender_that_starts_again_from_zero_is_trimmed_and_logged(serve):
    daemon = serve(framed())
    for _ in range(2):
        sender = Sender(daemon.input())
        sender.data(0, 4096)
        sender.until(received=4096)
        sender.close()
    daemon.logged("warning .* 4096 were repeats")
    assert (daemon.stream()["samples_received"], daemon.stream()["samples_dropped"]) == (4096, 0)


def test_with_drop_a_full_ring_makes_gaps_and_holds_nobody_back(serve):
    daemon = serve(framed(1, buffer="64KiB", when_full="drop"))
    sender = Sender(daemon.input())
    sender.data(0, SAMPLES)
    sender.say(type="end", next_sample=SAMPLES)
    sender.until(received=SAMPLES)
    reader, position, causes = daemon.reader(), 0, set()
    while position < SAMPLES:
        message = reader.next()
        assert message.get("first_sample", position) == position
        if message["type"] == "data":
            position += 1024 * message["count"]
            assert_close(message["values"], expected(message["first_sample"], position, 1))
        elif message["type"] == "gap":
            position += message["samples"]
            causes.add(message["cause"])
        else:
            position = message["next_sample"]
    assert causes == {"ring_full"}


def test_lines_as_other_languages_write_them(serve):
    daemon = serve(framed())
    sender = Sender(daemon.input())
    sender.socket.sendall(b'\r\n{"type": "note", "bytes": 3}\r\n{{{\n')
    sender.socket.sendall(b'{"bytes":8.192e3,"first_sample":0.0,"time":null,"type":"data"}\r\n')
    sender.socket.sendall(DATA[:8192] + b'\r\n{"type":"end","next_sample":4096,"more":[1]}\n')
    assert_close(daemon.reader().segment().results, expected(0, 4096))
    sender.close()
    daemon.logged('skipped its messages of type "note"')


BAD_HEADERS = {
    b"\x01\x02" * 99999: "protocol: raw",
    b'{"type":"data"\n': "not a line of JSON",
    b'{"a":"' + b"x" * 99999: "at most 4 KiB",
    b'{"a":' + b"[" * 4000 + b"\n": "not a line of JSON",
    b'{"first_sample":0}\n': 'no "type"',
    b'{"type":"data","bytes":2}\n': 'no "first_sample"',
    b'{"type":"data","first_sample":0,"bytes":3}\n': "multiple of 2",
    b'{"type":"data","first_sample":0,"bytes":1e12}\n': "from 0 to 1073741824",
    b'{"type":"data","first_sample":-1,"bytes":2}\n': "whole number",
    b'{"type":"data","first_sample":"0","bytes":2}\n': "whole number",
    b'{"type":"data","first_sample":0.5,"bytes":2}\n': "whole number",
    b'{"type":"gap","first_sample":0,"samples":18446744073709551615}\n': "whole number",
    b'{"type":"data","first_sample":0,"bytes":2,"time":"2026-12-25 11:00:00"}\n': "zone",
    b'{"type":"data","first_sample":0,"bytes":2}\n' + DATA[:2] + b"ab": '"bytes" right',
}


def test_a_bad_header_closes_that_connection_alone_with_the_reason(serve):
    daemon = serve(framed())
    good = Sender(daemon.input())
    good.data(0, 2048)
    good.until(received=2048)
    for header, reason in BAD_HEADERS.items():
        bad = Sender(daemon.input())
        bad.socket.sendall(header)
        assert reason in bad.reason()
        bad.close()
    good.data(2048, 4096)
    good.say(type="end", next_sample=4096)
    assert_close(daemon.reader().segment().results, expected(0, 4096))
    daemon.logged(r"was disconnected \(a line can have at most")


def test_the_daemon_can_be_the_one_to_connect(serve):
    with socket.create_server(("127.0.0.1", 0)) as server:
        daemon = serve(framed(connect=f"127.0.0.1:{server.getsockname()[1]}"))
        for end in (3000, 8192):
            sender = Sender(connection=server.accept()[0])
            sender.data(sender.ack["received"], end)
            sender.say(type="end", next_sample=8192)
            sender.until(received=end)
            sender.close()
    assert_close(daemon.reader().segment().results, expected(0, 8192))


def test_stopping_delivers_what_was_received_and_says_so(serve):
    daemon = serve(framed(outputs=[{"file": "out.npy"}]))
    sender = Sender(daemon.input())
    sender.data(0, 100_000)
    daemon.stop()
    assert sender.until(delivered=100_000)["received"] == 100_000
    assert_close(load_file(daemon.folder / "out.npy")[0], expected(0, 100_000))


def test_a_sender_that_never_pauses_does_not_hold_up_a_stop(serve):
    daemon = serve(framed(outputs=[{"file": "out.npy"}]), shutdown_timeout="1h")
    flags = ["--protocol", "framed", "--format", "ci8", "--sample-rate", "1e5", "--patience", "1ms"]
    with subprocess.Popen([harness.PROGRAM, "send", "noise", daemon.input(), *flags]):
        wait_for(lambda: daemon.stream()["results"])
        daemon.stop()
    assert load_file(daemon.folder / "out.npy")[1][-1]["type"] == "end"


class Breaker:
    """Passes connections on to `target`, and breaks each after a random number of bytes."""

    def __init__(self, target, most=2**62):
        self.target, self.most, self.breaks = target, most, 0
        self.server = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.server.getsockname()[1]}"
        threading.Thread(target=self.run, daemon=True).start()

    def run(self):
        dice = random.Random(5)
        while True:
            with suppress(OSError), self.server.accept()[0] as near, connect(self.target) as far:
                back = threading.Thread(target=self.relay, args=[far, near, 2**62])
                back.start()
                self.breaks += self.relay(near, far, dice.randrange(self.most))
                back.join()

    @staticmethod
    def relay(source, sink, left):
        with suppress(OSError):
            while left and (piece := source.recv(min(left, 65536))):
                sink.sendall(piece)
                left -= len(piece)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR if left else socket.SHUT_RDWR)
        return left == 0


@pytest.mark.parametrize("ending", ["whole", "crash"])
def test_send_stripes_over_several_connections(serve, ending):
    (port,) = free_ports(1)
    old = serve(framed(outputs=[{"file": "out.npy"}], listen=port, buffer="256KiB"))
    command = [harness.PROGRAM, "send", "-", old.input(), "--connections", "5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as sender:
        sender.stdin.write(DATA[:600_000])
        sender.stdin.flush()
        watcher = Sender(old.input())
        watcher.until(received=300_000, delivered=4 * 65536)
        watcher.close()
        wait_for(lambda: "and 5 more" in old.stream()["input"]["sender"])
        new = old
        if ending == "crash":
            old.close()
            new = serve(framed(outputs=[{"file": "out.npy"}], listen=port))
        sender.communicate(DATA[600_000:], harness.PATIENCE)
    assert sender.returncode == 0
    results, lines = load_file(new.folder / "out.npy")
    assert [line["type"] for line in lines[1:]] == ["segment", "end"]
    assert_close(results, expected(lines[1]["first_sample"], SAMPLES))
    assert lines[1]["first_sample"] <= (4 * 65536 if ending == "crash" else 0)


def test_send_resumes_through_many_breaks(serve, recording):
    daemon = serve(framed(outputs=[{"file": "out.npy"}], buffer="128KiB"))
    breaker = Breaker(daemon.input(), 100_000)
    dated = ["--sample-rate", "1e6", "--flat-out", "--start-time", "2026-12-25T11:00:00Z"]
    spectrad("send", recording, breaker.address, "--protocol", "framed", *dated)
    spectrad("send", "-", daemon.input(), "--protocol", "framed", input=DATA[:8192])
    daemon.stop()
    results, lines = load_file(daemon.folder / "out.npy")
    assert breaker.breaks > 20
    assert_close(results, np.concatenate([expected(0, SAMPLES), expected(0, 4096)]))
    assert [line["type"] for line in lines[1:]] == ["segment", "end"] * 2
    assert (lines[1]["clock"], lines[1]["time"]) == ("sender", "2026-12-25T11:00:00.000000000Z")


@pytest.mark.parametrize("ending", ["crash", "stop", "crash with nothing kept"])
def test_send_goes_on_with_the_next_run_of_the_daemon(serve, ending):
    old, new = (serve(framed(outputs=[{"file": "out.npy"}])) for _ in range(2))
    breaker, cut, lossy = Breaker(old.input()), 300_000, "nothing" in ending
    command = [harness.PROGRAM, "send", "-", breaker.address, "--protocol", "framed"]
    with subprocess.Popen([*command, *["--keep", "0"] * lossy], stdin=subprocess.PIPE) as sender:
        sender.stdin.write(DATA[: 2 * cut])
        sender.stdin.flush()
        watcher = Sender(old.input())
        watcher.until(received=cut, delivered=4 * 65536)
        # The sender must have heard as much, and it reads acks only between two pieces.
        for _ in range(8):
            sender.stdin.write(DATA[2 * cut : 2 * (cut := cut + 100)])
            sender.stdin.flush()
            watcher.until(received=cut)
        breaker.target = new.input()
        old.stop() if ending == "stop" else old.close()
        sender.communicate(DATA[2 * cut :], harness.PATIENCE)
    assert sender.returncode == lossy
    new.stop()
    before = load_file(old.folder / "out.npy")[0]
    after, lines = load_file(new.folder / "out.npy")
    resumed = next(line["first_sample"] for line in lines if line["type"] == "segment")
    gaps = [line["first_sample"] + line["samples"] for line in lines if line["type"] == "gap"]
    assert gaps == [resumed] * lossy
    assert lossy or resumed == (cut if ending == "stop" else 4 * 65536)
    assert_close(before, expected(0, cut if ending == "stop" else 4 * 65536))
    assert_close(after, expected(resumed, SAMPLES))


def test_send_refuses_the_wrong_input(serve, recording):
    daemon = serve({"s": framed(), "raw": stream(product([])), "wide": framed(format="ci16_le")})

    def attempt(address, status, *flags):
        return spectrad("send", recording, address, *flags, status=status).stderr

    protocol = ["--protocol", "framed"]
    assert "sends no ack" in attempt(daemon.input("raw"), 1, *protocol)
    assert "takes ci16_le" in attempt(daemon.input("wide"), 2, *protocol)
    assert "protocol" in attempt(daemon.input(), 1)
    assert "only for --protocol framed" in attempt(daemon.input(), 2, "--keep", "1MiB")
    rival = Sender(daemon.input())
    rival.data(0, 10)
    rival.until(received=10)
    assert "another sender" in attempt(daemon.input(), 1, *protocol)
    assert wait_for(lambda: daemon.stream()["samples_received"]) == 10
