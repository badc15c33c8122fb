"""Readers of an output with `keep`, whose connections break."""

import contextlib
import json
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spectrad as client
from harness import ANY_PORT, PROGRAM, connect, product, send, spectrad, stream, wait_for

SIZE = 256
RAMP = np.arange(4096 * SIZE, dtype="<f4")


class Breaker:
    """Passes connections on, and resets each after a random number of the daemon's bytes."""

    def __init__(self, target, most_bytes):
        self.listener, self.target, self.breaks = socket.create_server(("127.0.0.1", 0)), target, 0
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.budgets = iter(np.random.default_rng(5).integers(1000, most_bytes, 100_000).tolist())
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                with near, connect(self.target) as far:
                    threading.Thread(target=self.relay, args=(near, far, 4096), daemon=True).start()
                    if self.relay(far, near, next(self.budgets)) == 0:
                        self.breaks += 1
                        if self.breaks % 2:
                            near.setsockopt(
                                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                            )
                    with contextlib.suppress(OSError):
                        near.shutdown(socket.SHUT_RD)

    @staticmethod
    def relay(source, sink, budget):
        with contextlib.suppress(OSError):
            while budget and (data := source.recv(min(budget, 65536))):
                sink.sendall(data)
                budget -= len(data)
        return budget


def keeping(keep="64MiB", stages=(), when_slow="drop", **keys):
    outputs = [{"listen": ANY_PORT, "keep": keep, "when_slow": when_slow}]
    return stream(
        product(list(stages), SIZE, outputs), **{"format": "rf32_le", "buffer": "64KiB"} | keys
    )


def comparable(message):
    is_result = isinstance(message, client.Result)
    return (message.first_sample, message.values.tobytes()) if is_result else message


@pytest.mark.parametrize("when_slow", ["drop", "wait"])
def test_python_gets_every_result_event_and_end_once_through_many_breaks(serve, when_slow):
    stages = ["fft", "power", {"detect": {"above": 20, "noise": 300}}]
    daemon = serve(keeping(stages=stages, when_slow=when_slow, sample_rate=1e6))
    samples = np.random.default_rng(1).normal(size=(3, 100, 10 * SIZE)).astype("<f4")
    samples[..., : 3 * SIZE] += 9 * np.cos(np.arange(3 * SIZE))
    breaker = Breaker(daemon.output(), 100_000)
    readers = client.read(breaker.address), client.read(daemon.output())
    with ThreadPoolExecutor(2) as pool:

        def read(reader):
            told = []
            while (
                sum(isinstance(each, client.End) for each in told[-1:]) == 0
                or told[-1].next_sample < samples.size
            ):
                told.append(comparable(next(reader.messages())))
            return told

        reading = pool.map(read, readers)
        for segment in samples:
            send(daemon.input(), segment)
        broken, direct = reading
    assert broken == direct
    assert sum(isinstance(each, client.Event) for each in direct) >= 600
    assert breaker.breaks > 10
    daemon.stop()
    assert [list(reader) for reader in readers] == [[], []]


def test_tail_resumes_too_and_ends_with_the_daemon(serve):
    daemon = serve(keeping())
    breaker = Breaker(daemon.output(), 600_000)
    with subprocess.Popen(
        [PROGRAM, "tail", breaker.address], stdout=subprocess.PIPE, text=True
    ) as tail:
        wait_for(lambda: daemon.stream()["outputs"][0]["readers"] == 1)
        send(daemon.input(), RAMP)
        lines = [tail.stdout.readline() for _ in range(4097)]
        wait_for(lambda: daemon.stream()["outputs"][0]["readers"] == 1)
        daemon.stop()
        assert (tail.stdout.read(), tail.wait()) == ("", 0)
    assert [int(line.split()[2][:-1]) for line in lines[:-1]] == list(range(0, len(RAMP), SIZE))
    assert lines[-1] == f"# end of segment before sample {len(RAMP)}\n"
    assert breaker.breaks > 5


def test_a_reader_can_begin_at_a_sample_and_what_is_gone_is_a_gap(serve):
    daemon = serve(keeping("1MiB"))
    watcher = client.read(daemon.output())
    send(daemon.input(), RAMP)
    watcher.segment()
    recent = client.read(daemon.output(), first_sample=4000 * SIZE - 1).segment()
    assert np.array_equal(np.ravel([each.values for each in recent]), RAMP[4000 * SIZE :])
    old = client.read(daemon.output(), first_sample=SIZE).segment()
    assert old[0].gaps == (client.Gap(SIZE, old[0].first_sample - SIZE, "slow_reader"),)
    assert 900 < len(old) <= 1024
    assert np.array_equal(np.ravel([each.values for each in old]), RAMP[old[0].first_sample :])


def test_a_daemon_that_stays_away_is_an_error(serve):
    daemon = serve(keeping())
    reader = client.read(daemon.output(), patience=0.2)
    with connect(daemon.input()) as sender:
        sender.sendall(RAMP[:SIZE])
        next(reader)
        daemon.process.kill()
        with pytest.raises(ConnectionError, match="could not resume"):
            next(reader)


def test_what_cannot_resume_says_why(serve, tmp_path):
    daemon = serve(stream(product([], SIZE)))
    with pytest.raises(client.Refused, match="has no keep"):
        next(client.read(daemon.output(), first_sample=0))
    settings = keeping()
    settings["products"]["p"]["outputs"][0]["protocol"] = "raw"
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": {"s": settings}}))
    assert "keep needs protocol: framed" in spectrad("check", tmp_path / "c.yaml", status=2).stderr
