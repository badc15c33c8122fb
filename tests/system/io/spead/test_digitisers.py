"""Heaps of samples from several antennas, with all that a network does to them."""

import itertools
import random

import numpy as np
import pytest
from harness import wait_for
from heaps import (
    SYNC,
    channels_of,
    digitiser_heaps,
    listen,
    packet_stream,
    send_packets,
    spead_packet,
    voltages,
)

ARRAY = {"channels": [{"antenna": 2}, {"polarization": 2}], "heap_samples": 256, "sync_time": SYNC}


def flat(heaps):
    return list(itertools.chain(*heaps))


def test_both_polarisations_of_a_meerkat_digitiser(serve):
    daemon, reader, address = listen(serve, "spead", channels=2, sync_time=SYNC)
    samples = voltages(2, 8 * 4096)
    send_packets(address, flat(digitiser_heaps(samples, 4096 * 1000, ids=[0x5A0, 0x5A1]))[1:])
    segment = reader.segment()
    assert np.array_equal(channels_of(segment), samples[:, 4096:])
    assert (segment.data[0]["first_sample"], segment.gaps) == (0, [])
    assert segment.data[0]["time"] == "2030-01-01T00:00:04.100096000Z"
    assert daemon.health()["status"] == "ok"


def test_order_repeats_and_strangers_change_nothing(serve):
    daemon, reader, address = listen(serve, "spead", **ARRAY, source_ids=[9, "0x10", 3, 4])
    samples, dice = voltages(4, 40 * 256), random.Random(1)
    packets = flat(digitiser_heaps(samples, length=256, ids=[9, 16, 3, 4]))
    others = flat(digitiser_heaps(voltages(1, 2560, 2), length=256, ids=[5]))
    others += [dice.randbytes(size) for size in range(60)] + [packets[7][:-1]]
    mixed = []
    for at in range(0, len(packets), 16):
        some = packets[at : at + 16] + dice.sample(others, 4)
        mixed += dice.sample(some, len(some))
    send_packets(address, [packets[0], *mixed])
    assert np.array_equal(channels_of(reader.segment()), samples)
    assert daemon.health()["status"] == "ok"


def test_one_lost_packet_is_a_gap_in_all_and_health_names_its_antenna(serve):
    daemon, reader, address = listen(serve, "spead", **ARRAY)
    samples = voltages(4, 20 * 256)
    heaps = digitiser_heaps(samples, length=256)
    del heaps[12:15], heaps[5][2]
    send_packets(address, flat(heaps))
    segments = [reader.segment() for _ in range(3)]
    for segment, (first, end) in zip(segments, [(0, 5), (6, 12), (15, 20)], strict=True):
        assert np.array_equal(channels_of(segment), samples[:, first * 256 : end * 256])
        assert segment.data[0]["first_sample"] == first * 256
    gaps = [(gap["samples"], gap["cause"]) for segment in segments for gap in segment.gaps]
    assert gaps == [(256, "sender"), (768, "sender")]
    daemon.has_problem("missing from antenna 1, polarization 0$")


def test_with_flags_the_other_antennas_go_on(serve):
    stages = ["power", {"average": "all"}]
    daemon, reader, address = listen(serve, "spead", stages, **ARRAY, when_missing="flag")
    samples = voltages(4, 3000 * 256)
    heaps = digitiser_heaps(samples, length=256)
    there = np.ones((4, 3000, 1), bool)
    there[2:, 100:], there[0, 7], there[:, 50] = False, False, False
    send_packets(address, [heaps[at][one] for at, one in np.argwhere(there[..., 0].T)])
    (message,) = reader.segment().data
    expected = (samples.reshape(4, 3000, 256) ** 2).mean(1, where=there)
    assert message["values"][0] == pytest.approx(expected, rel=1e-5)
    assert message["weights"][0, :, 0] == pytest.approx(there.mean((1, 2)))
    daemon.has_problem("antenna 1, polarization 0; antenna 1, polarization 1")


def test_segments_begin_where_align_says(serve):
    _, reader, address = listen(serve, "spead", **ARRAY, align=1024)
    heaps = digitiser_heaps(voltages(4, 20 * 256), first=256, length=256)
    del heaps[8]
    send_packets(address, flat(heaps))
    times = [reader.segment().data[0]["time"] for _ in range(2)]
    assert times == ["2030-01-01T00:00:00.001024000Z", "2030-01-01T00:00:00.003072000Z"]


def test_one_wild_timestamp_costs_nothing_and_a_sender_may_start_anew(serve):
    daemon, reader, address = listen(serve, "spead", heap_samples=256, sync_time=SYNC)
    samples = voltages(1, 2560)
    packets = flat(digitiser_heaps(samples, 2**20, 256))
    wild = digitiser_heaps(samples, 2**40, 256)[0]
    send_packets(address, packets[:5] + wild + packets[5:])
    assert np.array_equal(channels_of(reader.segment()), samples)
    daemon.has_problem("time does not fit")
    send_packets(address, flat(digitiser_heaps(samples, 0, 256)))
    again = reader.segment()
    assert (again.data[0]["time"][:22], again.gaps) == ("2030-01-01T00:00:00.00", [])
    assert np.array_equal(channels_of(again), samples)
    daemon.logged("count has started anew")


def test_a_packet_that_does_not_fit_does_not_choose_the_digitiser(serve):
    _, reader, address = listen(serve, "spead", heap_samples=256)
    samples = voltages(1, 512)
    unfit = digitiser_heaps(samples, length=512, ids=[8])[0]
    send_packets(address, unfit + flat(digitiser_heaps(samples, length=256, ids=[2])))
    assert np.array_equal(channels_of(reader.segment()), samples)


def test_what_is_lost_during_a_reload_is_a_gap(serve):
    keys = ARRAY | {"hole_timeout": "3s"}
    daemon, reader, address = listen(serve, "spead", **keys)
    heaps = digitiser_heaps(voltages(4, 2560), length=256)
    send_packets(address, flat(heaps[:4]))
    wait_for(lambda: daemon.stream()["samples_received"] == 1024)
    assert daemon.reload(packet_stream("spead", **keys, buffer="2MiB", reorder="900ms")) is None
    send_packets(address, flat(heaps[6:]))
    segments = [reader.segment() for _ in range(3)]
    gaps = [(gap["first_sample"], gap["samples"]) for each in segments for gap in each.gaps]
    assert gaps == [(1024, 512)]


@pytest.mark.parametrize(
    ("packet", "words"),
    [
        (spead_packet({0x1600: 0, 0x3101: 0}, 0x3300, bytes(4096)), "heap of 4096 bytes"),
        (spead_packet({0x1600: 0, 0x3101: 0}, 0x3300, bytes(99), 5100, 5120), None),
        (spead_packet({0x1600: 0, 0x4101: 0}, 0x4300, bytes(5120)), "without item 0x3300"),
        (spead_packet({0x3101: 0}, 0x3300, bytes(5120)), "without item 0x1600"),
        (b"GET / HTTP/1.1", "no SPEAD packet"),
    ],
    ids=["size", "overlong", "layout", "timestamp", "other"],
)
def test_packets_of_another_layout_give_no_samples(serve, packet, words):
    daemon, _, address = listen(serve, "spead")
    send_packets(address, [packet])
    assert daemon.has_problem(words or "missing from")["streams"][0]["samples_received"] == 0
