"""A pool of daemons on one local broker gives what one daemon does."""

import os
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
import spectrad as client
from brokers import (
    DATED,
    PSD,
    RADIO,
    alone,
    ask,
    assert_same,
    feeder,
    metric,
    needs_nats,
    pooled,
    read,
    samples,
    segments,
)
from harness import (
    PATIENCE,
    PROGRAM,
    ROOT,
    product,
    send,
    spectrad,
    stream,
    wait_for,
)
from ports import free_ports
from reference import encode, noise, tone
from spectrad.sorter import Sorter

pytestmark = needs_nats


@pytest.mark.parametrize("settings", ["", "max_payload: 16384"], ids=["usual", "small-messages"])
def test_a_pool_gives_what_one_daemon_does(serve, broker, settings, device):
    server = broker(settings).start()
    zoom = {"zoom": {"frequency": 1.005e6, "decimate": 4}}
    products = {
        "psd": product(PSD, 512, overlap=0.5),
        "raw.frames": product([{"kernel": "x * float(frame % 7)"}], 96, overlap=32),
        "bank": product([{"polyphase": 4}, "fft", {"cross": "stokes"}, {"average": 3}], 256),
        "zoom": product([zoom, "fft"], 64),
    }
    one = stream(products, format="ci16_le", channels=2, planar=48, **DATED)
    lengths = [200016, 48, 12288, 12288 + 768, 12288 + 816, 24576, 100800]
    dice = np.random.default_rng(1)
    sends = [encode(noise(dice, 2, length), "ci16_le", 48)[0] for length in lengths]
    pool = [serve(pooled(one, server.url), each) for each in (device, "cpu")]
    sensor = serve(feeder(one, server.url))
    for data in sends:
        send(sensor.input(), data)
    for name, expected in alone(serve, one, sends).items():
        assert_same(segments(read(f"{server.url}/s/{name}", from_start=True), len(sends)), expected)
    assert all(daemon.stream()["samples_received"] > 0 for daemon in pool)
    wait_for(lambda: metric(sensor, "queue_pieces") == 0)
    if settings:
        assert ask([server], "STREAM.INFO.spectrad+parts+s")["state"]["messages"] == 0
    for daemon in (sensor, *pool):
        assert daemon.health()["status"] == "ok"
        daemon.stop()


def test_send_feeds_a_pool_and_tail_reads_it_with_results_of_many_megabytes(
    serve, broker, tmp_path
):
    server = broker().start()
    one = stream(product(["fft", "power"], 2**20), **RADIO)
    for _ in range(2):
        serve(pooled(one, server.url))
    (tmp_path / "tone.cf32").write_bytes(tone(5 * 2**20 + 5).astype("<c8").tobytes())
    spectrad("send", tmp_path / "tone.cf32", f"{server.url}/s")
    lines = spectrad("tail", f"{server.url}/s/p", "--from-start", "-n", 5).stdout.splitlines()
    assert [re.search(r"sample (\d+).*bin (\d+)", line).groups() for line in lines] == [
        (str(index * 2**20), "102400") for index in range(5)
    ]
    refused = spectrad("send", "tone", f"{server.url}/s", "--format", "cu8", status=2)
    assert "the pool takes cf32_le in 1 channel at 48 kS/s" in refused.stderr
    absent = spectrad(
        "send", "tone", f"{server.url}/t", "--format", "cu8", "--patience", "0.2s", status=1
    )
    assert "no queue for t" in absent.stderr


@pytest.mark.parametrize(("piece", "count"), [("1ms", 4096), ("2s", 94208), ("1000h", 126976)])
def test_a_piece_is_as_long_as_asked_within_one_result_and_one_message(serve, broker, piece, count):
    server = broker().start()
    one = stream(product(PSD), **RADIO)
    serve(pooled(one, server.url, piece=piece))
    sensor = serve(feeder(one, server.url))
    assert int(sensor.logged(r"cuts pieces of (\d+)")[1]) == count
    send(sensor.input(), samples(4096 * 70).tobytes())
    assert len(read(f"{server.url}/s/p", from_start=True).segment()) == 70


def test_a_reader_begins_where_it_connects_and_gaps_pass_through(serve, broker):
    server = broker().start()
    one = stream(product(PSD), **RADIO)
    serve(pooled(one, server.url))
    sensor = serve(feeder(one, server.url, protocol="framed"))
    with client.Sender(sensor.input()) as sender:
        sender.send(samples(40960))
    assert len(segments(read(f"{server.url}/s/p", from_start=True))) == 11
    reader = read(f"{server.url}/s/p")
    with client.Sender(sensor.input()) as sender:
        sender.gap(1000)
        sender.send(samples(4096))
    gap, result, end = segments(reader)
    assert (gap, result.first_sample, end) == (
        client.Gap(40960, 1000, "sender"),
        41960,
        client.End(46056, 0),
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stages": ["fft", "power", {"average": "all"}]}, "sees only pieces"),
        ({"stages": ["fft", "power", "detect"]}, "an event may run through pieces"),
        ({"stages": ["fft", "power", {"average": 10**6}]}, "limit of 128 MiB"),
        ({"outputs": [{"file": "x.npy"}]}, "needs one output, of the kind nats"),
        ({"outputs": [{"nats": {"servers": "localhost", "size": "1KiB"}}]}, "needs a size of"),
        ({"outputs": [{"nats": "nats://me:secret@localhost"}]}, "would show its secret"),
        ({"outputs": [{"nats": {"servers": "localhost", "user": "me"}}]}, "password"),
    ],
)
def test_check_refuses_what_a_pool_cannot_do(tmp_path, change, message):
    settings = pooled(stream(product(PSD)), "nats://127.0.0.1:1")
    settings["products"]["p"] |= change
    (tmp_path / "c.yaml").write_text(repr({"devices": "cpu", "streams": {"s": settings}}))
    refusal = spectrad("check", tmp_path / "c.yaml", status=2).stderr
    assert message in refusal
    assert "secret@" not in refusal


def test_parts_in_any_order_and_repeats_come_out_in_order_and_once():
    for seed in range(200):
        dice, messages = random.Random(seed), []
        bodies = [dice.randbytes(dice.randint(1, 30)) for _ in range(12)]
        for number, index in enumerate([*range(6), 5, *range(6, 12)], 1):
            label = {"number": number, "floor": 1, "source": "a", "bytes": len(bodies[index])}
            label |= {"series": "b", "first_sample": 10 * index, "samples": 10}
            for at in range(0, len(bodies[index]), 8):
                messages += [(label | {"offset": at}, bodies[index][at : at + 8])] * dice.randint(
                    1, 2
                )
        dice.shuffle(messages)
        sorter = Sorter()
        assert [body for message in messages for body in sorter.add(*message)] == bodies


def test_one_command_starts_a_pool_of_two(tmp_path):
    shutil.copytree(ROOT / "config/examples/pool", tmp_path / "pool")
    (port,) = free_ports(1)
    for path in (tmp_path / "pool").iterdir():
        path.write_text(path.read_text().replace("4222", str(port)))
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    printed = subprocess.check_output(
        [tmp_path / "pool/start", "-n", "5"], env=environment, timeout=PATIENCE, text=True
    )
    assert printed.count("at 145.3 MHz") == 5
    assert not any(os.path.exists(f"/proc/{pid}") for pid in re.findall(r"process (\d+)", printed))
