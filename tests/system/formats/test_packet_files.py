"""Captures of a network, and files of packets end to end."""

import socket
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from file_runs import read, refusal, written
from harness import axis_values, needs
from heaps import SYNC, digitiser_heaps, spead_packet, voltages
from packing import pack

pytestmark = pytest.mark.usefixtures("in_own_folder")

SAMPLES = voltages(2, 6 * 4096)
HEAPS = [heap for both in digitiser_heaps(SAMPLES, 8192, ids=[70, 71]) for heap in both]
RATE = ["--sample-rate", 4096]
DIFI = "Example1_1Msps_8bits.pcapng"
ETHERNET = {4: bytes(12) + b"\x08\x00", 6: bytes(12) + b"\x86\xdd"}


def ip_packets(payload, number, version, most):
    """One datagram, in fragments of at most so many bytes."""
    udp = struct.pack(">4H", 5000, 7148, 8 + len(payload), 0) + payload
    for at in range(0, len(udp), most):
        part, more = udp[at : at + most], at + most < len(udp)
        if version == 4:
            head = struct.pack(
                ">2B3H2B", 0x45, 0, 20 + len(part), number, more << 13 | at // 8, 1, 17
            )
            yield head + bytes(2) + 2 * socket.inet_aton("10.0.0.1") + part
            continue
        extension = struct.pack(">2BHI", 17, 0, at | more, number) * (len(udp) > most)
        head = struct.pack(">IH2B", 6 << 28, len(extension + part), 44 if extension else 17, 1)
        yield head + bytes(32) + extension + part


def frames(datagrams, version=4, most=65000, link=None):
    link = ETHERNET[version] if link is None else link
    return [
        link + packet
        for number, datagram in enumerate(datagrams)
        for packet in ip_packets(datagram, number, version, most)
    ]


def pcap(frames, link_type=1, order="<", snapshot=1 << 16):
    records = [
        struct.pack(order + "4I", 0, 0, len(frame[:snapshot]), len(frame)) + frame[:snapshot]
        for frame in frames
    ]
    head = struct.pack(order + "I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, snapshot, link_type)
    return written("r.pcap", head, *records)


def datagrams_of(path):
    raw, at = Path(path).read_bytes(), 24
    while at < len(raw):
        (size,) = struct.unpack_from("<I", raw, at + 8)
        yield raw[at + 58 : at + 16 + size]
        at += 16 + size


@pytest.mark.parametrize(
    ("name", "rate", "count", "peak"),
    [
        (DIFI, 1e6, 72_000, (70, -70.125)),
        ("Example2_100Msps_12bits.pcapng", 100e6, 297_600, (932, -86.253)),
        ("example.vita49", 40e6, 241_062, None),
    ],
)
def test_real_captures_of_vita_49(recordings, name, rate, count, peak):
    reading = read(recordings / name, "--frame", count)
    assert (reading.values.shape, reading.description["sample_rate"]) == ((1, 1, count), rate)
    levels = scipy.signal.welch(
        reading.values[0, 0], rate, "hann", 1024, 0, detrend=False, return_onesided=False
    )[1]
    if peak:
        assert (levels.argmax(), round(10 * np.log10(levels.max()), 3)) == peak
    else:
        axis = read(recordings / name, stages="[fft]").description["axes"][0]
        assert axis_values(axis)[0] == 5805e6


@needs("editcap")
def test_pcapng_as_wireshark_writes_it(recordings):
    subprocess.run(["editcap", "-a", "3:a remark", recordings / DIFI, "r.pcapng"], check=True)
    assert Path("r.pcapng").read_bytes().startswith(b"\n\r\r\n")
    assert np.array_equal(read("r.pcapng").values, read(recordings / DIFI).values)


def test_vita_49_that_is_lost_swapped_and_repeated(recordings):
    whole = read(recordings / DIFI, "--frame", 720).values
    packets = list(datagrams_of(recordings / DIFI))
    data = [packet for packet in packets if packet[0] >> 4 == 1]
    contexts = [packet for packet in packets if packet[0] >> 4 == 4]
    order = [*range(10), 11, 10, 12, 12, *range(13, 40), *range(43, 100)]
    reading = read(pcap(frames([data[at] for at in order] + contexts)), "--frame", 720)
    assert np.array_equal(reading.values, np.delete(whole, [40, 41, 42], 0))
    assert [(gap["first_sample"], gap["samples"]) for gap in reading.lines("gap")] == [
        (28800, 2160)
    ]
    assert "passed over 1 packet" in reading.said
    assert "give format" in refusal(pcap(frames(data)))


def test_two_streams_of_vita_49_have_to_be_chosen_from(recordings):
    packets = list(datagrams_of(recordings / DIFI))
    others = [packet[:4] + b"\0\0\0\x09" + packet[8:] for packet in packets[:50] + packets[100:]]
    name = pcap(frames(packets + others))
    assert "1 is stream 0x9 at" in refusal(name)
    assert len(read(name, "--capture", 1, "--frame", 720).values) == 50


@pytest.mark.parametrize(
    "make",
    [
        lambda: written("r.bin", *HEAPS),
        lambda: pcap(frames(HEAPS[::-1] + HEAPS[:2]), order=">"),
        lambda: pcap(frames(HEAPS, most=1480)),
        lambda: pcap(frames(HEAPS, 6)),
        lambda: pcap(frames(HEAPS, 6, 1232)[::-1]),
        lambda: pcap(frames(HEAPS, link=bytes(12) + b"\x81\0\0\5\x08\0")),
        lambda: pcap(frames(HEAPS, link=b"\2\0\0\0"), 0),
        lambda: pcap(frames(HEAPS, link=b""), 101),
        lambda: pcap(frames(HEAPS, link=bytes(14) + b"\x08\0"), 113),
        lambda: pcap(frames(HEAPS, link=b"\x08\0" + bytes(18)), 276),
        lambda: pcap([bytes(12) + b"\x08\6" + bytes(28), *frames([b"\x23" + bytes(47), *HEAPS])]),
    ],
)
def test_a_digitisers_heaps_on_every_kind_of_link(make):
    reading = read(make(), *RATE, "--sync-time", SYNC)
    assert np.array_equal(reading.channels(), SAMPLES)
    assert reading.lines("segment")[0]["time"] == "2030-01-01T00:00:02.000000000Z"


def test_a_lost_fragment_costs_its_heap():
    some = frames(HEAPS, most=1480)
    del some[17]
    reading = read(pcap(some), *RATE)
    assert np.array_equal(reading.channels(), np.delete(SAMPLES, range(8192, 12288), 1))
    assert [(gap["first_sample"], gap["samples"]) for gap in reading.lines("gap")] == [(8192, 4096)]


def test_heaps_in_several_packets_and_of_other_sizes():
    samples = voltages(1, 1024)[0] // 4
    packets = [
        spead_packet(
            {0x1600: at, 0x3101: 0}, 0x3300, pack(samples[at + part :][:128], 8), part, 256
        )
        for at in range(0, 1024, 256)
        for part in (128, 0)
    ]
    name = pcap(frames(packets))
    assert "256 samples apart, which does not fit ri10; give its format" in refusal(name, *RATE)
    assert np.array_equal(read(name, *RATE, "--format", "ri8").channels()[0], samples)


@pytest.mark.parametrize("count", [b"", bytes(8)])
def test_vdif_with_and_without_its_transport_protocol(recordings, count):
    raw = (recordings / "sample.vdif").read_bytes()
    name = pcap(frames([count + raw[at : at + 5032] for at in range(0, len(raw), 5032)]))
    assert np.array_equal(read(name).values, read(recordings / "sample.vdif").values)


def test_a_capture_that_was_stopped_in_a_record():
    name = written("cut.pcap", Path(pcap(frames(HEAPS))).read_bytes()[:-100])
    reading = read(name, *RATE)
    assert np.array_equal(reading.channels(), SAMPLES[:, :-4096])
    assert "are not a whole record" in reading.said


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pcap(frames(HEAPS), snapshot=96), "the ends of 12 packets were not captured"),
        (lambda: pcap(frames([b"hello"])), "no UDP packets of VITA 49, SPEAD or VDIF"),
        (lambda: pcap(frames(HEAPS), 105), "its link type 105 is not"),
        (lambda: written("r.pcap", bytes(99)), "does not begin as pcap"),
        (lambda: pcap(frames([spead_packet({0x1600: 0}, 0x4300, bytes(64))])), "replay them to"),
    ],
)
def test_what_cannot_be_read_is_named(make, words):
    assert words in refusal(make(), *RATE)
