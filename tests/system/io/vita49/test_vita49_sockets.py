"""Receiving packets: several sockets, joined datagrams, long reordering, the kernel's drops."""

import os
import random
import signal
import socket
import struct
import time

import numpy as np
import pytest
from digitiser import SIZE, Digitiser, listening, numbers, receiver, spans, values
from harness import ANY_PORT, spectrad, wait_for

UDP_SEGMENT = 103


def assert_whole(segment, stored, first=0):
    assert spans(segment) == (first, first + len(stored))
    assert np.array_equal(segment.results, values(stored))


def send_joined(address, packets):
    """The kernel cuts one call into datagrams, and may hand them over joined."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, len(packets[0]))
        sender.sendto(b"".join(packets), address)


def test_joined_datagrams_are_taken_apart_and_the_last_may_be_shorter(serve):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon), numbers(600)
    packets = sender.data(stored)
    for first in range(0, 600, 60):
        send_joined(sender.address, [*packets[first : first + 60], sender.context()])
    assert_whole(reader.segment(), stored)
    assert daemon.stream()["bytes_discarded"] == 0


@pytest.mark.parametrize(("seed", "sockets", "threads"), [(0, 4, 1), (1, 4, 2), (2, 1, 3)])
def test_one_stream_through_several_readers_in_any_order(serve, seed, sockets, threads):
    keys = {"vita49": [ANY_PORT] * sockets, "threads": threads}
    daemon, reader = receiver(serve, [], reorder="400ms", hole_timeout="1s", **keys)
    sender, stored, dice = Digitiser(daemon), numbers(4000), random.Random(seed)
    packets = sender.data(stored)
    bursts = [(first, packets[first : first + 20]) for first in range(0, 4000, 20)]
    bursts.sort(key=lambda burst: burst[0] + dice.uniform(0, 1500))
    for index, (first, burst) in enumerate(bursts):
        send_joined(dice.choice(sender.addresses), burst)
        if index == 30 * seed:
            sender.send(sender.context(sample=first * SIZE))
    assert_whole(reader.segment(), stored)
    assert daemon.health()["status"] == "ok"


def test_a_packet_may_be_hundreds_of_places_late(serve):
    daemon, reader = receiver(serve, [], reorder="400ms")
    sender, stored = Digitiser(daemon), numbers(900)
    packets = sender.data(stored)
    sender.send(sender.context(), *packets[:9], *packets[10:800])
    time.sleep(0.05)
    sender.send(packets[9], *packets[800:])
    assert_whole(reader.segment(), stored)


def test_a_large_backlog_goes_into_a_small_ring_in_order_and_ahead_of_its_gap(serve):
    daemon, reader = receiver(serve, [], hole_timeout="2s", buffer="8MiB", when_full="wait")
    sender, stored, length = Digitiser(daemon), numbers(60_000), 20 * SIZE
    for index, row in enumerate(stored.astype(">i2").reshape(3000, -1)):
        if index != 2500:
            sender.send(sender.head(1, row.tobytes(), index, index * length))
    sender.send(sender.context())  # All of the 23 MB has waited for this.
    assert_whole(reader.segment(), stored[: 2500 * length])
    assert_whole(reader.segment(), stored[2501 * length :], 2501 * length)


def test_a_long_run_that_comes_after_its_gap_is_no_new_beginning(serve):
    daemon, reader = receiver(serve, [], hole_timeout="2s")
    sender, stored = Digitiser(daemon), numbers(300)
    packets = sender.data(stored)
    sender.send(sender.context(), *packets[:50], *packets[150:200])
    assert_whole(reader.segment(), stored[: 50 * SIZE])
    sender.send(*packets[50:150], *packets[200:])
    assert_whole(reader.segment(), stored[150 * SIZE :], 150 * SIZE)
    assert daemon.stream()["bytes_discarded"] == 100 * SIZE * 4


def test_a_reload_keeps_the_packets_that_wait_behind_a_hole(serve):
    keys = {"vita49": [ANY_PORT] * 2, "reorder": "1s", "hole_timeout": "3s"}
    daemon, reader = receiver(serve, [], **keys)
    sender, stored = Digitiser(daemon), numbers(100)
    packets = sender.data(stored)
    sender.send(sender.context(), *packets[:40], *packets[41:])
    addresses = daemon.stream()["input"]["vita49"]
    daemon.reload({"devices": "cpu", "streams": {"s": listening([], **keys, stream_id=7)}})
    assert daemon.stream()["input"]["vita49"] == addresses
    sender.send(packets[40])
    assert_whole(reader.segment(), stored)


def test_several_sockets_need_timestamps(serve, tmp_path):
    daemon, _ = receiver(serve, [], vita49=[ANY_PORT] * 2)
    sender = Digitiser(daemon, time=(0, 0))
    sender.send(sender.context(), *sender.data(numbers(20)))
    daemon.has_problem("several addresses or threads, and have no timestamps")
    assert daemon.stream()["samples_received"] == 0
    (path := tmp_path / "c.yaml").write_text(
        "streams: {s: {input: {vita49: [7001, 7002], timestamps: false},"
        " products: {p: {frame: 64, stages: [fft], outputs: [listen: 7003]}}}}"
    )
    assert "need their timestamps" in spectrad("check", path, status=2).stderr


def test_what_the_kernel_drops_is_counted_and_is_a_gap(serve):
    daemon = serve(listening([], format="ci16_be", sample_rate=1e9, when_full="wait"))
    sender, payload, count = Digitiser(daemon, time=(0, 3)), bytes(60000), 3000
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    for index in range(count):
        sender.send(sender.head(1, struct.pack(">I", index) + payload[4:], index, index * 15000))
    daemon.process.send_signal(signal.SIGCONT)
    dropped = wait_for(lambda: daemon.stream()["packets_dropped"])
    daemon.has_problem("the kernel dropped packets")
    wait_for(lambda: daemon.stream()["samples_received"] == (count - dropped) * 15000)
    sender.send(sender.head(1, payload, count, count * 15000))
    wait_for(lambda: daemon.stream()["samples_dropped"] == dropped * 15000)


def test_a_small_buffer_is_told_with_its_remedy(serve):
    with open("/proc/sys/net/core/rmem_max") as limit:
        is_small = int(limit.read()) < 2**26
    without_privilege = ["setpriv", "--bounding-set=-net_admin"] if os.geteuid() == 0 else []
    config = listening([], format="ci8", sample_rate=1e9)
    daemon = serve(config, options={"wrapper": without_privilege})
    assert ("sysctl -w net.core.rmem_max=67108864" in daemon.log) == is_small
