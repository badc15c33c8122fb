"""Outputs to NATS, and pools of daemons, on one local broker."""

import os
import random
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest
import spectrad as client
from brokers import Server, ask, assert_same, metric, needs_nats, pooled, read, segments
from harness import (
    ANY_PORT,
    PATIENCE,
    PROGRAM,
    ROOT,
    connect,
    free_ports,
    needs,
    product,
    send,
    spectrad,
    stream,
    wait_for,
)
from logins import way_in
from reference import assert_close, encode, noise, tone
from spectrad.sorter import Sorter

pytestmark = needs_nats
PSD = [{"window": "hann"}, "fft", {"power": "density"}, {"average": 4}]
RADIO = {"sample_rate": 48000, "center_frequency": 1e6}
DATED = RADIO | {"start_time": "2030-01-01T00:00:00Z"}


@pytest.fixture
def broker(tmp_path):
    servers = []

    def make(settings="", **options):
        servers.append(Server(tmp_path / f"broker{len(servers)}", settings, **options))
        return servers[-1]

    yield make
    for server in servers:
        server.kill()


def feeder(settings, broker, **keys):
    return {"input": settings["input"] | keys, "forward": {"nats": broker}}


def samples(count, seed=0):
    return noise(np.random.default_rng(seed), 1, count)[0].astype("<c8")


def problems(daemon):
    return "; ".join(daemon.health()["problems"])


def alone(serve, settings, sends):
    """What one daemon makes of those segments, by product."""
    daemon = serve(settings)
    with ThreadPoolExecutor() as threads:
        found = {
            name: threads.submit(segments, read(daemon.output(product=name)), len(sends))
            for name in settings["products"]
        }
        for data in sends:
            send(daemon.input(), data)
    return {name: messages.result() for name, messages in found.items()}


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


def test_one_daemon_stores_results_and_events_through_an_outage(serve, broker):
    server = broker()
    outputs = [{"nats": server.url}, {"listen": ANY_PORT, "when_slow": "wait"}]
    daemon = serve(stream(product([*PSD, "detect"], outputs=outputs), **RADIO))
    direct, expected = read(daemon.output()), []
    for step in (server.start, server.kill, server.start):
        send(daemon.input(), (samples(40960) + tone(40960)).astype("<c8").tobytes())
        expected += segments(direct)
        step()
        wait_for(
            lambda step=step: daemon.health()["status"]
            == ("ok" if step == server.start else "degraded")
        )
    assert sum(isinstance(message, client.Event) for message in expected) == 6
    assert_same(segments(read(f"{server.url}/s/p", from_start=True), 3), expected)


def test_what_no_buffer_holds_is_a_gap(serve, broker):
    server = broker()
    one = stream(product(["fft"], outputs=[{"nats": server.url}]), **RADIO)
    output = serve({"t": one})
    sensor = serve(feeder(one, server.url, when_full="drop", buffer="1MiB"))
    count = 6 * 2**20
    send(output.input("t"), bytes(8 * count))
    send(sensor.input(), bytes(8 * count))
    wait_for(lambda: output.stream("t")["results"] == count // 1024)
    assert all("cannot connect" in problems(daemon) for daemon in (output, sensor))
    server.start()
    serve(pooled(one, server.url))
    send(sensor.input(), b"")
    for name, cause in (("t", "slow_reader"), ("s", "ring_full")):
        covered, causes = 0, set()
        for message in read(f"{server.url}/{name}/p", from_start=True).messages():
            if isinstance(message, client.End):
                continue
            assert message.first_sample == covered
            covered += getattr(message, "samples", 1024)
            causes.add(getattr(message, "cause", "result"))
            if covered == count:
                break
        assert causes == {"result", cause}


def test_a_full_queue_holds_the_feeder_back_and_a_slow_reader_gets_a_gap(serve, broker):
    server = broker().start()
    one = stream(product(["fft"]), **RADIO)
    settings = pooled(one, {"servers": server.url, "size": "1MiB"})
    first = serve(settings)
    wait_for(lambda: first.stream()["state"] == "idle")
    sensor = serve(feeder(one, server.url))
    send(sensor.input(), samples(1024).tobytes())
    reader = read(f"{server.url}/s/p", from_start=True)
    segments(reader)
    first.stop()
    send(sensor.input(), samples(2**20).tobytes())
    wait_for(lambda: "the pool is too slow, or not running" in problems(sensor))
    wait_for(lambda: metric(sensor, "queue_pieces") > 5)
    serve(settings)
    wait_for(lambda: metric(sensor, "queue_pieces") == 0 == sensor.stream()["ring_fill"])
    gap, *results, _ = segments(reader)
    printed = spectrad("tail", f"{server.url}/s/p", "--from-start", "-n", 1).stdout
    assert int(re.search(r"s/p, sample (\d+)", printed)[1]) > 1024
    assert (gap.first_sample, gap.cause) == (1024, "slow_reader")
    assert [result.first_sample for result in results] == list(
        range(1024 + gap.samples, 1024 + 2**20, 1024)
    )


def test_reloads_lose_nothing_and_the_latest_configuration_rules(serve, broker):
    server = broker().start()
    one = stream(product(PSD, overlap=0.5), **DATED)
    pool = [serve(pooled(one, server.url)) for _ in range(2)]
    sensor, data = serve(feeder(one, server.url)), samples(2**20).tobytes()
    other = stream(product(["fft"]))
    with connect(sensor.input()) as sender:
        for step in range(4):
            sender.sendall(data[step * 2000001 : (step + 1) * 2000001])
            assert not sensor.reload(feeder(one, server.url, buffer=f"{4 + step}MiB"))
            assert not pool[0].reload(pooled(one, server.url, buffer=f"{4 + step}MiB"))
            assert not pool[1].reload({"s": pooled(one, server.url), f"other{step}": other})
        sender.sendall(data[4 * 2000001 :])
    reader = read(f"{server.url}/s/p", from_start=True)
    assert_same(segments(reader), alone(serve, one, [data])["p"])

    assert not pool[0].reload(pooled(stream(product(["fft"], 1000), **RADIO), server.url))
    wait_for(lambda: "another configuration has taken over" in problems(pool[1]))
    wait_for(lambda: sensor.log.count("cuts pieces of") == 6)
    send(sensor.input(), data[: 8 * 50000])
    results = np.stack([result.values for result in reader.segment()])
    assert_close(results, np.fft.fft(samples(2**20)[:50000].reshape(-1, 1, 1000)))


def test_a_pool_goes_on_when_a_daemon_with_another_configuration_has_left(serve, broker):
    server = broker().start()
    one = stream(product(["fft"]), **RADIO)
    right = serve(pooled(one, server.url))
    wait_for(lambda: right.stream()["state"] == "idle")
    wrong = serve(pooled(stream(product(PSD), **RADIO), server.url))
    wait_for(lambda: "has taken over" in problems(right))
    time.sleep(5)
    assert (bool(problems(right)), problems(wrong)) == (True, "")
    wrong.stop()
    wait_for(lambda: not problems(right))
    data = samples(4096)
    send(serve(feeder(one, server.url)).input(), data.tobytes())
    results = [result.values for result in read(f"{server.url}/s/p", from_start=True).segment()]
    assert_close(np.stack(results), np.fft.fft(data.reshape(-1, 1, 1024)))


@pytest.mark.parametrize("change", [{"sample_rate": 96000}, {"center_frequency": 2e6}])
def test_pieces_of_another_rate_or_frequency_become_gaps(serve, broker, change):
    server = broker().start()
    first = serve(pooled(stream(product(["fft"]), **RADIO), server.url))
    wait_for(lambda: first.stream()["state"] == "idle")
    first.stop()
    flags = ["--format", "cf32", "--sample-rate", 48000, "--center-frequency", 1e6]
    spectrad("send", "tone", f"{server.url}/s", *flags, "--samples", 4096, "--flat-out")
    serve(pooled(stream(product(["fft"]), **RADIO | change), server.url))
    messages = read(f"{server.url}/s/p", from_start=True).messages()
    assert next(messages) == client.Gap(0, 4096, "failed")


def test_feeders_that_take_turns_or_die_never_share_a_segment(serve, broker):
    server = broker().start()
    one = stream(product(["fft"], 4096), **RADIO)
    serve(pooled(one, server.url))
    sensors = [serve(feeder(one, server.url)) for _ in range(3)]
    reader, piece = read(f"{server.url}/s/p", from_start=True), 8192
    heard = []
    with connect(sensors[0].input()) as first, connect(sensors[1].input()) as second:
        for sender, count in ((first, piece + 1), (second, piece + 1), (first, piece)):
            sender.sendall(bytes(8 * count))
            heard += islice(reader.messages(), 3 if heard else 2)
        sensors[0].logged("another feeder is sending")
        for sensor in sensors[:2]:
            sensor.close()
    send(sensors[2].input(), bytes(8 * 4096))
    heard += segments(reader, 2)
    ends = [index for index, each in enumerate(heard) if isinstance(each, client.End)]
    assert (ends, len(heard)) == ([2, 5, 8, 10], 11)
    assert [heard[index].next_sample for index in ends] == [piece, piece, 2 * piece, 4096]
    assert [heard[index].first_sample for index in (0, 3, 6, 9)] == [0, 0, piece, 0]
    printed = spectrad("tail", f"{server.url}/s/p", "--from-start", "-n", 7).stdout
    assert re.findall(r"# end of segment before sample (\d+)", printed) == ["8192", "8192", "16384"]


def test_results_wait_while_the_broker_keeps_too_little_to_hold_them(serve, broker):
    server = broker().start()
    outputs = [{"nats": {"servers": server.url, "size": "64KiB"}}]
    daemon = serve(stream(product(["fft"], 16384, outputs=outputs)))
    send(daemon.input(), samples(16384).tobytes())
    wait_for(lambda: "keeps only 64 KiB; set its max_bytes" in problems(daemon))
    name = "spectrad+results+s+p"
    settings = ask([server], f"STREAM.INFO.{name}")["config"]
    ask([server], f"STREAM.UPDATE.{name}", settings | {"max_bytes": 2**20})
    (result,) = read(f"{server.url}/s/p", from_start=True).segment()
    assert_close(result.values[0], np.fft.fft(samples(16384)))


def test_work_that_fails_on_every_try_becomes_a_gap_and_the_rest_goes_on(serve, broker):
    server = broker().start()
    endless = product([{"kernel": "while (true) {} return x;"}])
    one = stream({"p": endless, "q": product(["fft"])}, **RADIO)
    daemon = serve(pooled(one, server.url), watchdog={"stall_timeout": "400ms"})
    data = samples(40960)
    send(serve(feeder(one, server.url)).input(), data.tobytes())
    *gaps, end = segments(read(f"{server.url}/s/p", from_start=True))
    assert {gap.cause for gap in gaps} == {"failed"}
    assert (sum(gap.samples for gap in gaps), end.next_sample) == (40960, 40960)
    results = [result.values for result in read(f"{server.url}/s/q", from_start=True).segment()]
    assert_close(np.stack(results), np.fft.fft(data.reshape(-1, 1, 1024)))
    assert metric(daemon, "queue_redeliveries_total") >= 2
    wait_for(lambda: metric(daemon, "queue_pieces") == 0)


def test_a_pool_goes_on_when_its_broker_comes_back_empty(serve, broker, tmp_path):
    server = broker().start()
    one = stream(product(["fft"]), **RADIO)
    daemons = [serve(pooled(one, server.url)), serve(feeder(one, server.url))]
    reader = read(f"{server.url}/s/p", from_start=True)
    for turn, count in enumerate([81920, 4096, 163840]):
        if turn:
            server.kill()
            shutil.rmtree(tmp_path / "broker0/jetstream")
            server.start()
        data = samples(count, turn)
        send(daemons[1].input(), data.tobytes())
        results = np.stack([result.values for result in reader.segment()])
        assert_close(results, np.fft.fft(data.reshape(-1, 1, 1024)))
        wait_for(lambda: all(daemon.health()["status"] == "ok" for daemon in daemons))


def test_a_stop_does_not_wait_for_ever_on_a_broker_that_is_gone(serve, broker):
    one = stream(product(["fft"], outputs=[{"nats": broker().url}]), **RADIO)
    url = one["products"]["p"]["outputs"][0]["nats"]
    daemon = serve(
        {"s": feeder(one, url), "t": one, "u": pooled(one, url)}, shutdown_timeout="300ms"
    )
    for name in "st":
        send(daemon.input(name), samples(4096).tobytes())
    daemon.stop()
    assert "s: samples 0 to 4096 were not forwarded" in daemon.log
    assert "t/p: its last results were not stored" in daemon.log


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


@needs("openssl")
@pytest.mark.parametrize("kind", ["password", "token", "nkey", "credentials", "tls"])
def test_a_broker_may_ask_for_credentials_or_tls(serve, broker, tmp_path, kind):
    settings, login = way_in(kind, tmp_path)
    server = broker(settings).start()
    url = server.url.replace("127.0.0.1", "localhost")
    (tmp_path / "secret").write_text("sesame\n")
    keys = {
        key: {"file": f"{tmp_path}/secret"} if value == "sesame" else value
        for key, value in login.items()
    }
    # The certificate is not for the server's number.
    wrong = keys | {"servers": server.url} if kind == "tls" else url
    daemon = serve(
        {
            name: stream(product(["fft", "power"], outputs=[{"nats": way}]))
            for name, way in (("s", keys | {"servers": url}), ("t", wrong))
        }
    )
    send(daemon.input(), tone(1024).astype("<c8").tobytes())
    assert (
        next(read(f"{url}/s/p", login=client.Login(**login), from_start=True)).values.argmax()
        == 100
    )
    assert (
        "bin 100" in spectrad("tail", f"{url}/s/p", "--nats", keys, "--from-start", "-n", 1).stdout
    )
    assert re.match(
        r"t: .*cannot connect: .*(Authorization|SSL)", wait_for(lambda: problems(daemon))
    )
    assert "sesame" not in daemon.log
    with pytest.raises((client.Refused, OSError)):
        read(f"{server.url}/s/p")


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
