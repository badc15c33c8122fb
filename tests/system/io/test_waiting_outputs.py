"""A reload frees a stream of any output that keeps it waiting."""

import contextlib
import signal
import socket
import threading

import numpy as np
import pytest
from disks import RAMP
from harness import ANY_PORT, Reader, product, send, stream, wait_for

SAMPLES = np.tile(RAMP, 6)  # More than a reader's backlog and its socket can hold together.


def two_products(*outputs):
    """The test reads p. The product q has those outputs, or is absent."""
    products = {"p": product([])} | ({"q": product([], outputs=list(outputs))} if outputs else {})
    return stream(products, format="rf32_le", buffer="4MiB")


class Run:
    """Sends SAMPLES and reads p, both in the background."""

    def __init__(self, daemon):
        self.daemon, self.segment, reader = daemon, None, daemon.reader()
        threading.Thread(target=send, args=(daemon.input(), SAMPLES), daemon=True).start()
        threading.Thread(target=self.read, args=(reader,), daemon=True).start()

    def read(self, reader):
        self.segment = reader.segment()

    def wait_until_held_up(self):
        wait_for(lambda: self.daemon.stream()["state"] == "waiting_for_output")
        assert self.segment is None

    def change_to(self, changed):
        """It does not wait for the reload, which may go on waiting for a removed output."""
        self.daemon.write({**self.daemon.config, "streams": {"s": changed}})
        self.daemon.process.send_signal(signal.SIGHUP)

    def assert_ends_whole(self):
        wait_for(lambda: self.segment)
        assert self.segment.gaps == []
        assert np.array_equal(self.segment.results.ravel(), SAMPLES)


def assert_right_values(messages):
    for message in messages:
        first = message["first_sample"]
        assert np.array_equal(message["values"].ravel(), SAMPLES[first:][: message["count"] * 1024])


def test_a_stuck_reader_stays_and_gets_a_gap_when_its_output_no_longer_waits(serve):
    daemon = serve(two_products({"listen": ANY_PORT, "when_slow": "wait"}))
    stuck, run = daemon.reader(product="q"), Run(daemon)
    run.wait_until_held_up()
    assert daemon.reload(two_products({"listen": ANY_PORT})) is None
    run.assert_ends_whole()

    segment = stuck.segment()
    assert_right_values(segment.data)
    lost = sum(gap["samples"] for gap in segment.gaps)
    assert lost + segment.results.size == len(SAMPLES)
    assert daemon.stream()["outputs"][1]["samples_lost"] == lost > 0


def test_results_that_no_reader_came_for_are_counted_when_the_wait_ends(serve):
    daemon = serve(two_products({"listen": ANY_PORT, "when_slow": "wait"}))
    run = Run(daemon)
    run.wait_until_held_up()
    assert daemon.reload(two_products({"listen": ANY_PORT})) is None
    run.assert_ends_whole()
    assert daemon.stream()["outputs"][1]["samples_lost"] > 0


@pytest.mark.parametrize("rest", [[{"file": "other.npy"}], []], ids=["output", "product"])
def test_a_removed_reader_holds_up_nothing_and_still_gets_its_last_results(serve, rest):
    daemon = serve(two_products({"listen": ANY_PORT, "when_slow": "wait"}), shutdown_timeout="1h")
    with contextlib.closing(Reader(daemon.output(product="q"))) as stuck:
        run = Run(daemon)
        run.wait_until_held_up()
        run.change_to(two_products(*rest))
        run.assert_ends_whole()
        data = [message for message in iter(stuck.next, None) if message["type"] == "data"]
    assert_right_values(data)
    assert sum(message["count"] for message in data[:-1]) * 1024 == data[-1]["first_sample"]
    daemon.logged("reloaded")


def test_a_zeromq_output_holds_up_nothing_once_it_no_longer_waits(serve):
    daemon = serve(two_products({"zeromq": ANY_PORT, "when_slow": "wait"}), shutdown_timeout="1h")
    run = Run(daemon)
    run.wait_until_held_up()
    run.change_to(two_products({"zeromq": ANY_PORT}))
    run.assert_ends_whole()


@pytest.mark.parametrize("is_removed", [False, True], ids=["drops", "removed"])
def test_an_absent_broker_holds_up_nothing_once_its_output_no_longer_waits(serve, is_removed):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        output = {"nats": f"nats://127.0.0.1:{closed.getsockname()[1]}"}
        daemon = serve(two_products(output | {"when_slow": "wait"}), shutdown_timeout="1h")
        run = Run(daemon)
        run.wait_until_held_up()
        run.change_to(two_products() if is_removed else two_products(output))
        run.assert_ends_whole()
