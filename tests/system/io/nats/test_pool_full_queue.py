"""A cluster may answer a message without having stored it. None may be lost or stored twice."""

import subprocess

import numpy as np
import pytest
import spectrad as client
from broker_proxy import NOT_STORED, Proxy
from brokers import (
    NEWER_SERVER,
    RADIO,
    ask,
    feeder,
    needs_nats,
    pooled,
    problems,
    read,
    samples,
    segments,
)
from harness import PATIENCE, PROGRAM, product, send, stream, wait_for
from ports import free_ports
from reference import assert_close

pytestmark = needs_nats

ONE = stream(product(["fft"]), **RADIO)
DATA = samples(80 * 1024)
PIECES = 8  # A piece of 0.25 s holds 11 frames.
LONG = samples(435 * 1024)
QUEUE = "spectrad+pieces+s"


def stored(server, name):
    """How many messages a JetStream stream has ever taken."""
    return ask([server], f"STREAM.INFO.{name}")["state"]["last_seq"]


def assert_whole(server, data=DATA):
    *results, end = segments(read(f"{server.url}/s/p", from_start=True))
    assert [type(result) for result in results] == [client.Result] * (len(data) // 1024)
    assert_close(np.stack([one.values for one in results]), np.fft.fft(data.reshape(-1, 1, 1024)))
    assert end == client.End(len(data), 0)


@pytest.fixture
def overfill(serve, tmp_path):
    """Feeds a queue of 11 pieces while no daemon takes them, and then lets one take all 40."""

    def run(server, feeder_url, through):
        settings = pooled(ONE, server.url, nats={"servers": server.url, "size": "1MiB"})
        first = serve(settings)
        wait_for(lambda: first.stream()["state"] == "idle" and not problems(first))
        first.stop()
        if through == "send":
            LONG.tofile(path := tmp_path / "noise.cf32")
            command = [PROGRAM, "send", path, f"{feeder_url}/s"]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sender:
                assert any("the queue takes no more" in line for line in sender.stderr)
                with pytest.raises(subprocess.TimeoutExpired):
                    sender.wait(1)
                serve(settings)
                assert sender.wait(PATIENCE) == 0
        else:
            sensor = serve(feeder(ONE, feeder_url))
            send(sensor.input(), LONG.tobytes())
            sensor.logged("the queue takes no more")
            with pytest.raises(subprocess.TimeoutExpired):
                sensor.process.wait(1)
            assert "the queue takes no more" in problems(sensor)
            serve(settings)
        assert_whole(server, LONG)
        assert stored(server, QUEUE) == 40

    return run


@pytest.mark.parametrize(("version", "through"), [("2.10", "send"), ("2.11", "daemon")])
def test_a_full_queue_that_remembers_refused_ids_loses_nothing(broker, overfill, version, through):
    server = broker().start()
    with Proxy(server, version) as proxy:
        overfill(server, proxy.url, through)
    assert (proxy.false_answers > 0, proxy.sent_together >= 8) == (True, True)


@pytest.mark.skipif(not NEWER_SERVER.exists(), reason=f"needs {NEWER_SERVER}")
@pytest.mark.parametrize(
    ("through", "settings"),
    [("send", ""), ("daemon", "max_payload: 16384")],
    ids=["whole-pieces", "pieces-in-parts"],
)
def test_a_full_queue_on_three_real_servers_loses_nothing(broker, overfill, through, settings):
    ports = free_ports(6)
    routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports[3:])
    servers = [
        broker(
            f"{settings}\nserver_name: n{index}\n"
            f'cluster {{name: c, listen: "127.0.0.1:{ports[3 + index]}", routes: [{routes}]}}',
            port=ports[index],
            program=NEWER_SERVER,
        ).start()
        for index in range(3)
    ]
    wait_for(lambda: any("metadata leader" in server.log.read_text() for server in servers))
    overfill(servers[0], servers[1].url, through)
    assert ask(servers, f"STREAM.INFO.{QUEUE}")["config"]["num_replicas"] == 3


@pytest.mark.parametrize("version", NOT_STORED)
@pytest.mark.parametrize("first_try", ["lost", "slow"])
def test_an_unconfirmed_piece_or_result_is_stored_once(serve, broker, version, first_try):
    server = broker().start()
    with Proxy(server, version, first_try) as proxy:
        serve(pooled(ONE, proxy.url))
        sensor = serve(feeder(ONE, proxy.url))
        send(sensor.input(), DATA.tobytes())
        assert_whole(server)
        wait_for(lambda: ask([server], f"STREAM.INFO.{QUEUE}")["state"]["messages"] == 0)
    assert proxy.false_answers == 2 * PIECES
    assert stored(server, QUEUE) == stored(server, "spectrad+results+s+p") == PIECES
    assert "it has not confirmed a message yet" in sensor.log
