"""VITA 49 and DIFI over UDP, with packets laid out by the DIFI consortium's definitions."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest
from digitiser import CENTRE, RATE, SIZE, Digitiser, numbers, receiver, spans, values
from harness import axis_values, needs, wait_for
from reference import assert_close


@pytest.mark.parametrize("bits", [4, 5, 8, 12, 16])
def test_rate_frequency_depth_and_time_come_from_the_packets(serve, bits):
    daemon, reader = receiver(serve)
    sender, stored = Digitiser(daemon, bits), numbers(40, bits)
    packets = sender.data(stored, first=31230)
    sender.send(*packets[:3], sender.context(), *packets[3:])
    segment = reader.segment()
    assert_close(segment.results, np.fft.fft(values(stored, bits)))
    assert spans(segment) == (0, 40 * SIZE)
    assert segment.data[0]["time"] == "2030-03-17T17:46:40.999360000Z"
    assert segment.data[0]["clock"] == "sender"
    assert list(axis_values(reader.description["axes"][0])[:2]) == [CENTRE, CENTRE + RATE / SIZE]
    assert daemon.health()["status"] == "ok"


@pytest.mark.parametrize("time", [(1, 2), (2, 1), (0, 3)], ids=["utc", "gps", "free-running"])
def test_lost_packets_are_gaps_even_when_the_counter_wraps(serve, time):
    daemon, reader = receiver(serve)
    sender, stored = Digitiser(daemon, time=time), numbers(60)
    packets = sender.data(stored, trailer=b"\xff" * 4)
    sender.send(sender.context(), *packets[:10], *packets[11:20], *packets[52:])
    segments = [reader.segment() for _ in range(3)]
    for segment, (first, end) in zip(segments, [(0, 10), (11, 20), (52, 60)], strict=True):
        assert spans(segment) == (first * SIZE, end * SIZE)
        assert_close(segment.results, np.fft.fft(values(stored)[first:end]))
    gaps = [(gap["samples"], gap["cause"]) for segment in segments for gap in segment.gaps]
    assert gaps == [(SIZE, "sender"), (32 * SIZE, "sender")]
    last = segments[2].data[0]
    times = {1: "2030-03-17T17:46:40.001664000Z", 2: "2040-03-21T17:46:22.001664000Z"}
    assert last["time"] == times[time[0]] if time[0] else last["clock"] == "arrival"


def test_a_burst_that_is_over_before_the_stream_is_planned_for_it_still_ends(serve):
    daemon, reader = receiver(serve, hole_timeout="1ms")
    sender, stored = Digitiser(daemon), numbers(10)
    sender.send(b"".join([sender.context(), *sender.data(stored)]))
    assert spans(reader.segment()) == (0, 10 * SIZE)


@needs("unshare", "ip")
def test_a_multicast_group_is_joined(serve, request):
    if "OWN_NETWORK" not in os.environ:
        network = "ip link set lo up && ip route add 239.0.0.0/8 dev lo"
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", f'{network} && "$@"', "sh"]
        if subprocess.run([*isolated, "true"], check=False).returncode:
            pytest.skip("needs network namespaces")
        again = [sys.executable, "-m", "pytest", "-q", f"{__file__}::{request.node.name}"]
        subprocess.run([*isolated, *again], env=os.environ | {"OWN_NETWORK": "1"}, check=True)
        return
    daemon, reader = receiver(serve, vita49="239.1.2.3:4991")
    sender, stored = Digitiser(daemon), numbers(10)
    sender.send(sender.context(), *sender.data(stored))
    assert_close(reader.segment().results, np.fft.fft(values(stored)))


def test_packets_out_of_order_twice_or_of_others_change_nothing(serve):
    daemon, reader = receiver(serve, stream_id="0x1F")
    sender, stored = Digitiser(daemon, stream_id=31), numbers(48)
    packets = sender.data(stored)
    dice = random.Random(1)
    mixed = [packet for at in range(4, 48, 4) for packet in dice.sample(packets[at : at + 4], 4)]
    other = Digitiser(daemon, bits=8, rate=1000)
    rubbish = [dice.randbytes(size) for size in range(0, 90, 3)] + [packets[5][:-4]]
    sender.send(other.context(), sender.context(), *packets[:4], packets[2], *rubbish, *mixed)
    segment = reader.segment()
    assert_close(segment.results, np.fft.fft(values(stored)))
    assert not segment.gaps


def test_a_retuning_ends_the_segment_at_its_packet_and_outlasts_a_reload(serve):
    daemon, reader = receiver(serve)
    sender, stored = Digitiser(daemon), numbers(30)
    packets = sender.data(stored)
    sender.send(sender.context(1e9), *packets[:10], sender.context(2e9), *packets[10:20])
    for centre, first in ((1e9, 0), (2e9, 10), (2e9, 20)):
        if first == 20:
            assert not daemon.reload()
            sender.send(*packets[20:])
        segment = reader.segment()
        assert (spans(segment), segment.gaps) == ((first * SIZE, (first + 10) * SIZE), [])
        assert_close(segment.results, np.fft.fft(values(stored)[first : first + 10]))
        assert axis_values(reader.description["axes"][0])[0] == centre
    assert daemon.log.count("the sender has") == 2


def test_a_tuning_that_the_products_do_not_fit_is_a_problem_and_a_gap(serve):
    stages = ["fft", "power", {"detect": {"bands": [0, 1e6]}}]
    daemon, reader = receiver(serve, stages, sample_rate=RATE)
    sender = Digitiser(daemon)
    packets = sender.data(numbers(30))
    sender.send(sender.context(1), *packets[:10], sender.context(2e9), *packets[10:20])
    assert spans(reader.segment()) == (0, 10 * SIZE)
    wait_for(lambda: "has no bin in its band" in "".join(daemon.health()["problems"]))
    sender.send(sender.context(1), *packets[20:])
    segment = reader.segment()
    assert spans(segment) == (20 * SIZE, 30 * SIZE)
    assert [(gap["samples"], gap["cause"]) for gap in segment.gaps] == [(10 * SIZE, "failed")]
    assert daemon.stream()["bytes_discarded"] == 10 * SIZE * 4


def test_without_context_or_time_the_configuration_and_the_counter_serve(serve):
    daemon, reader = receiver(serve, format="ci8", sample_rate=RATE)
    sender, stored = Digitiser(daemon, bits=8, time=(0, 0)), numbers(60, 8)
    packets = sender.data(stored)
    sender.send(*packets[:15], *packets[18:40], *packets[41:])
    assert spans(reader.segment()) == (0, 15 * SIZE)
    for first, end in ((18, 40), (41, 60)):
        segment = reader.segment()
        assert spans(segment) == (first * SIZE, end * SIZE)
        assert_close(segment.results, np.fft.fft(values(stored, 8)[first:end]))


def test_invalid_data_are_a_gap_and_a_sender_may_start_again(serve):
    daemon, reader = receiver(serve)
    sender, stored = Digitiser(daemon), numbers(40)
    packets = sender.data(stored)
    packets[9] = sender.data(stored, trailer=b"\x40\0\0\0")[9]
    sender.send(sender.context(), *packets, *packets[:8])
    assert [spans(reader.segment()) for _ in range(3)] == [
        (first * SIZE, end * SIZE) for first, end in ((0, 9), (10, 40), (40, 48))
    ]


@pytest.mark.parametrize("rate", [RATE * 2, RATE // 2])
def test_timestamps_that_never_fit_are_a_problem_unless_they_are_ignored(serve, rate):
    for trusts in (True, False):
        daemon, reader = receiver(serve, format="ci16_be", sample_rate=rate, timestamps=trusts)
        sender = Digitiser(daemon)
        sender.send(*sender.data(numbers(20)))
        if trusts:
            daemon.logged("timestamps do not fit the sample_rate")
            daemon.has_problem("timestamps")
        else:
            assert spans(reader.segment()) == (0, 20 * SIZE)
        assert daemon.health()["status"] == ("degraded" if trusts else "ok")


@pytest.mark.parametrize(
    ("keys", "has_context", "problem"),
    [
        ({"format": "ci8"}, True, "complex integers of 16 bits, but format is ci8"),
        ({}, False, "no context packet tells the sample_rate"),
    ],
)
def test_packets_that_would_be_misread_are_a_problem(serve, keys, has_context, problem):
    daemon, _ = receiver(serve, **keys)
    sender = Digitiser(daemon)
    sender.send(*[sender.context()] * has_context, *sender.data(numbers(4)))
    wait_for(lambda: problem in "".join(daemon.health()["problems"]))
    assert daemon.stream()["samples_received"] == 0


def test_the_configuration_stands_and_other_networks_are_kept_out(serve):
    daemon, reader = receiver(serve, center_frequency=5e9, allow="10.0.0.0/8")
    sender = Digitiser(daemon)
    packets = [sender.context(), *sender.data(numbers(4))]
    sender.send(*packets)
    daemon.logged("from 127.0.0.1, which is not allowed")
    settings = daemon.config["streams"]["s"]
    assert not daemon.reload(settings | {"input": settings["input"] | {"allow": "127.0.0.1"}})
    sender.send(*packets)
    assert spans(reader.segment()) == (0, 4 * SIZE)
    assert axis_values(reader.description["axes"][0])[0] == 5e9
    daemon.logged("the sender has 3 MS/s at 11.46728515625 GHz, but the configuration's")
