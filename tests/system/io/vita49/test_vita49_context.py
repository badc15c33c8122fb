"""What VITA 49's context packets and trailers say, and retunes that cannot be followed at once."""

import signal
import struct
import time

import numpy as np
import pytest
from digitiser import (
    CENTRE,
    INVERTED,
    RATE,
    SAMPLE_LOSS,
    SIZE,
    Digitiser,
    enabled,
    listening,
    numbers,
    receiver,
    spans,
    values,
)
from harness import PATIENCE, axis_values, wait_for
from reference import assert_close


def word(value):
    return struct.pack(">I", value)


def carrier(hertz, real=False):
    phase = 2 * np.pi * hertz / RATE * np.arange(8 * SIZE)
    parts = [np.cos(phase)] if real else [np.cos(phase), np.sin(phase)]
    return np.round(9000 * np.stack(parts, 1)).astype(int)


def peak(reader):
    spectrum = np.abs(reader.segment().results[0, 0])
    return axis_values(reader.description["axes"][0])[spectrum.argmax()]


@pytest.mark.parametrize(
    ("intermediate", "inverted"), [(750e3, False), (750e3, True), (2250e3, False), (3750e3, True)]
)
def test_real_samples_have_the_reference_frequency_at_their_if(serve, intermediate, inverted):
    daemon, reader = receiver(serve, format="ri16_be")
    sender, above = Digitiser(daemon), 250e3
    state = enabled(INVERTED) if inverted else 0
    at_the_digitiser = intermediate + (-above if inverted else above)
    sender.send(
        sender.context(1e9, intermediate=intermediate, state=state, real=True),
        *sender.data(carrier(at_the_digitiser, real=True)),
    )
    assert peak(reader) == 1e9 + above


@pytest.mark.parametrize(
    ("state", "trailer", "offset"),
    [(enabled(INVERTED), 0, -250e3), (0, enabled(INVERTED), -250e3), (INVERTED, INVERTED, 250e3)],
    ids=["context", "trailer", "not enabled"],
)
def test_a_carrier_keeps_its_frequency_in_an_inverted_spectrum(serve, state, trailer, offset):
    daemon, reader = receiver(serve)
    sender = Digitiser(daemon)
    sender.send(sender.context(state=state), *sender.data(carrier(250e3), trailer=word(trailer)))
    assert peak(reader) == CENTRE + offset


def test_no_frame_spans_a_loss_that_the_sender_reports(serve):
    daemon, reader = receiver(serve)
    sender, stored = Digitiser(daemon), numbers(30)
    packets = sender.data(stored, trailer=word(SAMPLE_LOSS))  # Not enabled, so it says nothing.
    packets[9] = sender.data(stored, trailer=word(enabled(SAMPLE_LOSS)))[9]
    packets.insert(20, sender.context(sample=20 * SIZE, state=enabled(SAMPLE_LOSS)))
    sender.send(sender.context(state=SAMPLE_LOSS), *packets)
    assert [spans(reader.segment()) for _ in range(4)] == [
        (first * SIZE, end * SIZE) for first, end in ((0, 9), (9, 10), (10, 20), (20, 30))
    ]
    assert daemon.has_problem("lost at the sender")["streams"][0]["losses_reported"] == 2


@pytest.mark.parametrize("bits", [8, 12])
def test_a_packing_field_may_count_i_and_q_together(serve, bits):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon, bits), numbers(10, bits)
    sender.send(sender.context(field=2 * bits), *sender.data(stored))
    assert np.array_equal(reader.segment().results, values(stored, bits))
    assert daemon.health()["status"] == "ok"


def test_sixteen_bits_in_the_manner_of_gr_difi_ask_for_the_byte_order(serve):
    daemon, reader = receiver(serve, [])
    sender, stored = Digitiser(daemon), numbers(20)
    packets = sender.data(stored.astype("i2").byteswap().astype(int))
    sender.send(sender.context(field=32), *packets[:10])
    reader.segment()
    daemon.has_problem("byte order.*format: ci16_le")
    assert not daemon.reload(listening([], format="ci16_le"))
    sender.send(*packets[10:])
    assert np.array_equal(reader.segment().results, values(stored)[10:])
    assert daemon.health()["status"] == "ok"


def test_a_retune_waits_for_a_late_reader_and_loses_nothing(serve):
    daemon = serve(listening(), shutdown_timeout="1s")
    sender, stored = Digitiser(daemon), numbers(30)
    packets = sender.data(stored)
    # Another frequency alone needs no new plan, so the depth changes too.
    stored[: 10 * SIZE] &= ~0xF
    narrow = Digitiser(daemon, bits=12)
    sender.send(narrow.context(1e9), *narrow.data(stored[: 10 * SIZE] >> 4))
    wait_for(lambda: daemon.stream()["state"] == "waiting_for_output")
    sender.send(sender.context(2e9), *packets[10:20])
    daemon.has_problem("not yet planned for the sender's 3 MS/s at 2 GHz.*waiting_for_output")
    time.sleep(1.5)
    sender.send(*packets[20:])
    reader = daemon.reader()
    for centre, first, end in ((1e9, 0, 10), (2e9, 10, 30)):
        segment = reader.segment()
        assert (spans(segment), segment.gaps) == ((first * SIZE, end * SIZE), [])
        assert_close(segment.results, np.fft.fft(values(stored)[first:end]))
        assert axis_values(reader.description["axes"][0])[0] == centre
    assert daemon.health()["status"] == "ok"


@pytest.mark.parametrize("mishap", ["edited", "missing"])
def test_a_retune_keeps_the_tables_that_were_last_loaded(serve, tmp_path, mishap):
    np.save(table := tmp_path / "gain.npy", np.full(SIZE, 2, "f4"))
    daemon, reader = receiver(serve, [{"multiply": str(table)}])
    table.unlink() if mishap == "missing" else np.save(table, np.full(SIZE, 5, "f4"))
    sender, stored = Digitiser(daemon), numbers(10)
    sender.send(sender.context(), *sender.data(stored))
    assert np.array_equal(reader.segment().results, 2 * values(stored))


def test_a_tuning_that_did_not_fit_is_tried_again_after_a_reload(serve):
    def watching(highest):
        return listening(["fft", "power", {"detect": {"bands": [0, highest]}}], sample_rate=RATE)

    daemon = serve(watching(1e6))
    reader, sender = daemon.reader(), Digitiser(daemon)
    packets = sender.data(numbers(20))
    sender.send(sender.context(2e9), *packets[:10])
    daemon.has_problem("do not fit the sender's tuning")
    assert not daemon.reload(watching(3e9))
    sender.send(*packets[10:])
    segment = reader.segment()
    assert [(gap["first_sample"], gap["samples"]) for gap in segment.gaps] == [(0, 10 * SIZE)]
    assert spans(segment) == (10 * SIZE, 20 * SIZE)


def test_packets_that_still_wait_at_a_stop_become_a_gap(serve):
    daemon, reader = receiver(serve)
    sender = Digitiser(daemon)
    sender.send(*sender.data(numbers(6)))
    daemon.has_problem("no context packet")
    daemon.process.send_signal(signal.SIGTERM)
    gap = {"type": "gap", "first_sample": 0, "samples": 6 * SIZE, "cause": "failed"}
    assert (reader.next(), daemon.process.wait(PATIENCE)) == (gap, 0)
