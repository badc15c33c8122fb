"""A pool on one local broker, through outages, overload and changes of configuration."""

import re
import shutil
import time
from itertools import islice

import numpy as np
import pytest
import spectrad as client
from brokers import (
    DATED,
    PSD,
    RADIO,
    alone,
    assert_same,
    feeder,
    metric,
    needs_nats,
    pooled,
    problems,
    read,
    samples,
    segments,
)
from harness import (
    connect,
    product,
    send,
    spectrad,
    stream,
    wait_for,
)
from reference import assert_close

pytestmark = needs_nats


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
