"""VITA 49 packets that come twice, out of turn, or among those of other kinds and streams."""

import random
import time

import numpy as np
import pytest
from digitiser import SIZE, SPECTRUM, Digitiser, numbers, receiver, spans, values
from harness import axis_values, wait_for

CLOCKS = {"running": {}, "standing": {"tick": 10**9}, "absent": {"time": (0, 0)}}


def assert_whole(segment, stored, first=0):
    assert (spans(segment), segment.gaps) == ((first, first + len(stored)), [])
    assert np.array_equal(segment.results, values(stored))


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_repeat_from_any_distance_is_used_once(serve, clock):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon, **CLOCKS[clock]), numbers(240)
    packets = sender.data(stored)
    mixed = packets[:100]
    for back, at in zip([*range(34), 47, 48, 99], range(100, 240, 3), strict=False):
        mixed += [packets[at], packets[at - back], *packets[at + 1 : at + 3]]
    sender.send(sender.context(), *mixed, *packets[at + 3 :])
    assert_whole(reader.segment(), stored)
    assert daemon.stream()["bytes_discarded"] == 37 * SIZE * 4
    assert daemon.health()["status"] == "ok"


def test_a_long_run_of_repeats_and_a_last_one_are_used_once(serve):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon), numbers(80)
    packets = sender.data(stored)
    sender.send(sender.context(), *packets[:60], *packets[20:], packets[3])
    assert_whole(reader.segment(), stored)
    wait_for(lambda: daemon.stream()["bytes_discarded"] == 41 * SIZE * 4)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_signal_that_repeats_itself_is_no_repeat(serve, clock):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon, **CLOCKS[clock]), np.tile(numbers(1), (70, 1))
    packets = sender.data(stored)
    sender.send(sender.context(), *packets[:50], *packets[52:])
    assert_whole(reader.segment(), stored[: 50 * SIZE])
    assert spans(reader.segment()) == (52 * SIZE, 70 * SIZE)


def test_a_sender_that_starts_again_at_once_with_other_samples_loses_none(serve):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon), numbers(40)
    early, late = stored[: 10 * SIZE], stored[10 * SIZE :]
    sender.send(sender.context(), *sender.data(early), *sender.data(late))
    assert_whole(reader.segment(), early)
    assert_whole(reader.segment(), late, 10 * SIZE)


def test_a_packet_that_comes_after_its_gap_shifts_nothing(serve):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon), numbers(80)
    packets = sender.data(stored)
    sender.send(sender.context(), *packets[:9], *packets[11:50])
    assert_whole(reader.segment(), stored[: 9 * SIZE])
    sender.send(*packets[9:11], *packets[50:])
    assert spans(reader.segment()) == (11 * SIZE, 80 * SIZE)
    daemon.has_problem("lost at the sender, or on their way")


@pytest.mark.parametrize("clock", CLOCKS)
def test_packets_change_places_across_context_packets_and_at_the_start(serve, clock):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon, **CLOCKS[clock]), numbers(60)
    packets, context = sender.data(stored), sender.context()
    dice = random.Random(2)
    mixed = [packets[1], context, packets[0], packets[2]]
    for at in range(3, 60, 3):
        mixed += dice.sample([*packets[at : at + 3], context], 4)
    sender.send(context, *mixed)
    assert_whole(reader.segment(), stored)


@pytest.mark.parametrize("order", ["9 c 10", "c 9 10", "10 c 9", "c 10 9"])
def test_a_retune_holds_from_its_own_time_in_whatever_order_it_comes(serve, order):
    daemon, reader = receiver(serve)
    sender = Digitiser(daemon)
    packets = sender.data(numbers(20))
    named = {"9": packets[9], "10": packets[10], "c": sender.context(2e9, 10 * SIZE)}
    sender.send(sender.context(1e9), *packets[:9], *map(named.get, order.split()), *packets[11:])
    for centre, first in ((1e9, 0), (2e9, 10)):
        segment = reader.segment()
        assert (spans(segment), segment.gaps) == ((first * SIZE, (first + 10) * SIZE), [])
        assert axis_values(reader.description["axes"][0])[0] == centre


def test_a_retune_that_is_told_early_waits_and_a_copy_of_the_old_context_changes_nothing(serve):
    daemon, reader = receiver(serve)
    sender = Digitiser(daemon)
    packets, old = sender.data(numbers(150)), sender.context(1e9)
    sender.send(old, *packets[:5], sender.context(2e9, 100 * SIZE), *packets[5:140], old)
    sender.send(*packets[140:])
    for centre, first, end in ((1e9, 0, 100), (2e9, 100, 150)):
        assert spans(reader.segment()) == (first * SIZE, end * SIZE)
        assert axis_values(reader.description["axes"][0])[0] == centre
    assert daemon.health()["status"] == "ok"


def test_a_retune_that_is_told_late_names_the_samples_with_the_wrong_tuning(serve):
    daemon, reader = receiver(serve, hole_timeout="10s")
    sender = Digitiser(daemon)
    packets = sender.data(numbers(60))
    sender.send(sender.context(1e9), *packets[:50])
    wait_for(lambda: daemon.stream()["samples_received"] == 50 * SIZE)
    sender.send(sender.context(2e9, 10 * SIZE), *packets[50:])
    assert spans(reader.segment()) == (0, 50 * SIZE)
    daemon.has_problem(f"the {40 * SIZE} samples before sample {50 * SIZE} have the wrong tuning")


def test_the_stream_s_own_packets_that_are_cut_short_or_too_late_are_a_problem(serve):
    daemon, _ = receiver(serve, hole_timeout="10s")
    sender = Digitiser(daemon)
    packets = sender.data(numbers(30))
    sender.send(sender.context(), *packets[3:20])
    wait_for(lambda: daemon.stream()["samples_received"] == 17 * SIZE)
    sender.send(*packets[:3], *packets[20:29])
    daemon.has_problem("came too late")
    sender.send(packets[29][:-4])
    daemon.has_problem("is cut short")


@pytest.mark.parametrize("tick", [10**9, 5 * SIZE], ids=["standing", "coarse"])
def test_where_the_clock_stands_the_counter_finds_losses_and_the_time_counts_on(serve, tick):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon, rate=SIZE * 1000, tick=tick), numbers(60)
    packets = sender.data(stored)
    sender.send(sender.context(), *packets[:30], *packets[32:])
    assert_whole(reader.segment(), stored[: 30 * SIZE])
    after = reader.segment()
    assert spans(after) == (32 * SIZE, 60 * SIZE)
    assert after.data[0]["time"] == "2030-03-17T17:46:40.032000000Z"
    daemon.logged("time stands still")


def test_spectrum_packets_are_no_samples(serve):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon), numbers(20)
    spectra = sender.data(-stored // 2, flags=SPECTRUM)
    sender.send(sender.context(), *spectra)
    health = daemon.has_problem("hold spectra, and not samples")
    assert health["streams"][0]["samples_received"] == 0
    sender.send(*(one for pair in zip(spectra, sender.data(stored), strict=True) for one in pair))
    assert_whole(reader.segment(), stored)


def test_the_context_of_another_stream_does_not_capture_the_input(serve):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon), numbers(20)
    packets, stranger = sender.data(stored), Digitiser(daemon, 8, 1000, stream_id=9).context(5)
    sender.send(stranger, sender.context(), stranger, *packets[:10])
    assert_whole(reader.segment(), stored[: 10 * SIZE])
    time.sleep(0.1)  # The input is free again, since the sender has gone silent.
    sender.send(stranger, *packets[10:])
    assert_whole(reader.segment(), stored[10 * SIZE :], 10 * SIZE)
