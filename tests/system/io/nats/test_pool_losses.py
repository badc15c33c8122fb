"""Whatever is discarded or held up on its way through a broker is counted, and health says why."""

import signal
import time

import numpy as np
import pytest
import spectrad as client
from brokers import (
    RADIO,
    ask,
    feeder,
    metric,
    needs_nats,
    pooled,
    problems,
    publish,
    read,
    samples,
    segments,
)
from harness import connect, product, send, stream, wait_for
from reference import assert_close

pytestmark = needs_nats

ONE = stream(product(["fft"]), **RADIO)
PIECE = 11 * 1024  # The whole frames in 0.25 s.
QUEUE, PARTS = "spectrad+pieces+s", "spectrad+parts+s"


def join(serve, server, settings=ONE):
    daemon = serve(pooled(settings, server.url))
    wait_for(lambda: daemon.stream()["state"] == "idle" and not problems(daemon))
    return daemon


def fill_queue(serve, server, data):
    """Leaves those samples in the queue of a pool that is not running."""
    join(serve, server).stop()
    sensor = serve(feeder(ONE, server.url))
    send(sensor.input(), data.tobytes())
    sensor.stop()


def assert_spectra(results, data):
    values = np.stack([result.values for result in results])
    assert_close(values, np.fft.fft(data.reshape(-1, 1, 1024)))


def test_a_piece_of_another_configuration_is_counted(serve, broker):
    server = broker().start()
    fill_queue(serve, server, samples(4096))
    other = stream(product(["fft"]), **RADIO | {"sample_rate": 96000})
    daemon = serve(pooled(other, server.url))
    assert next(read(f"{server.url}/s/p", from_start=True).messages()) == client.Gap(
        0, 4096, "failed"
    )
    assert "samples 0 to 4096 were cut for another configuration" in problems(daemon)
    wait_for(lambda: daemon.stream()["samples_failed"] == 4096)
    assert not daemon.reload(pooled(other, server.url, buffer="8MiB"))
    assert metric(daemon, "input_discarded_bytes_total") == 8 * 4096


def test_a_message_that_is_no_piece_is_counted(serve, broker):
    server = broker().start()
    daemon = join(serve, server)
    publish(server, [("spectrad.pieces.s", {"Spectrad": '{"version":2}'}, b"later")])
    daemon.logged("dropped message 1 of the queue")
    assert "dropped message 1 of the queue" in problems(daemon)
    assert metric(daemon, "input_discarded_bytes_total") == len(b"later")


@pytest.mark.parametrize("lost", [1, 7], ids=["one-part", "all-parts"])
def test_a_piece_that_has_lost_parts_becomes_a_gap(serve, broker, lost):
    server = broker("max_payload: 16384").start()  # A piece is then in eight parts.
    data = samples(2 * PIECE)
    fill_queue(serve, server, data)
    assert ask([server], f"STREAM.PURGE.{PARTS}", {"seq": lost + 1})["purged"] == lost
    daemon = serve(pooled(ONE, server.url))
    gap, *results, _ = segments(read(f"{server.url}/s/p", from_start=True))
    assert gap == client.Gap(0, PIECE, "failed")
    assert_spectra(results, data[PIECE:])
    assert f"samples 0 to {PIECE} are not whole in the broker" in problems(daemon)
    assert daemon.stream()["samples_failed"] == PIECE
    assert metric(daemon, "input_discarded_bytes_total") == 8 * PIECE


def test_a_pool_goes_on_when_its_consumer_is_deleted(serve, broker):
    server = broker().start()
    join(serve, server)
    assert ask([server], f"CONSUMER.DELETE.{QUEUE}.pool")["success"]
    send(serve(feeder(ONE, server.url)).input(), samples(4096).tobytes())
    assert_spectra(read(f"{server.url}/s/p", from_start=True).segment(), samples(4096))


def test_a_daemon_that_may_not_take_pieces_says_so_until_it_may(serve, broker):
    denied = 'permissions: {publish: {deny: "$JS.API.CONSUMER.MSG.NEXT.>"}}'
    server = broker(
        f"authorization {{users: [{{user: me, password: x, {denied}}}]}}\nno_auth_user: me"
    ).start()
    daemon = join(serve, server)
    send(serve(feeder(ONE, server.url)).input(), samples(4096).tobytes())
    wait_for(lambda: f"pieces wait in {QUEUE}, but the broker hands out none" in problems(daemon))
    server.path.write_text(server.path.read_text().replace(denied, ""))
    server.process.send_signal(signal.SIGHUP)
    assert_spectra(read(f"{server.url}/s/p", from_start=True).segment(), samples(4096))
    wait_for(lambda: not problems(daemon))


@pytest.fixture
def reloaded_in_an_outage(serve, broker):
    """A feeder whose reload has given up on samples, with its sender in the middle of the next."""
    server = broker().start()
    join(serve, server)
    sensor = serve(feeder(ONE, server.url), shutdown_timeout="300ms")
    data = samples(2 * PIECE + 8192)
    before, during, after = np.split(data.view("u1"), [8 * (PIECE + 1), 8 * (2 * PIECE + 4096) + 3])
    with connect(sensor.input()) as sender:
        sender.sendall(before)
        wait_for(lambda: ask([server], f"STREAM.INFO.{QUEUE}")["state"]["first_seq"] == 2)
        server.process.terminate()
        server.process.wait()
        sender.sendall(during)
        wait_for(lambda: sensor.stream()["samples_received"] == 2 * PIECE + 4096)
        assert not sensor.reload(feeder(ONE, server.url, buffer="8MiB"))
        yield sensor, server, lambda: (sender.sendall(after), sender.close()), data


def test_samples_that_a_reload_gives_up_on_are_counted(reloaded_in_an_outage):
    sensor, *_ = reloaded_in_an_outage
    assert f"samples {PIECE} to {2 * PIECE + 4096} were not forwarded" in problems(sensor)
    assert metric(sensor, "input_discarded_bytes_total") == 8 * (PIECE + 4096)


def test_a_reload_that_gives_up_leaves_a_gap_and_shifts_no_bytes(reloaded_in_an_outage):
    _, server, send_the_rest, data = reloaded_in_an_outage
    server.start()
    send_the_rest()
    messages = segments(read(f"{server.url}/s/p", from_start=True))
    gap, *results, end = messages[PIECE // 1024 :]
    assert (gap.first_sample, gap.samples) == (PIECE, PIECE + 4096)
    assert_spectra(results, data[-4096:])
    assert end == client.End(2 * PIECE + 8192, 0)


def test_results_that_a_broker_has_missed_show_in_health_once_it_is_back(serve, broker):
    server = broker()
    daemon = serve(stream(product(["fft"], outputs=[{"nats": server.url}])))
    send(daemon.input(), bytes(8 * 6 * 2**20))
    wait_for(lambda: daemon.stream()["outputs"][0]["samples_lost"])
    server.start()
    daemon.logged("works again")
    assert "the broker is too far behind" in problems(daemon)


def test_the_end_after_a_result_that_fills_the_backlog_is_kept(serve, broker):
    server, frame = broker(), 2**23  # A result of 64 MiB.
    daemon = serve(stream(product([], frame, outputs=[{"nats": server.url}])))
    send(daemon.input(), bytes(8))  # The output holds its end, so the next waits in the backlog.
    time.sleep(0.5)
    send(daemon.input(), bytes(8 * frame))
    wait_for(lambda: daemon.stream()["results"] == 1)
    server.start()
    result, end = segments(read(f"{server.url}/s/p", from_start=True), 2)[1:]
    assert (result.values.size, end) == (frame, client.End(frame + 1, 0))
