"""Real captures of DIFI and VITA 49, sent to a daemon over UDP."""

import socket
import struct
import time

import numpy as np
import pytest
import scipy.signal
from harness import ANY_PORT, product
from reference import assert_close

DENSITY = [{"window": "hann"}, "fft", {"power": "density"}, {"average": "all"}]


def datagrams_in_pcap(raw):
    at = 24
    while at < len(raw):
        (size,) = struct.unpack_from("<I", raw, at + 8)
        yield raw[at + 16 + 42 : at + 16 + size]  # Behind the headers of Ethernet, IP and UDP.
        at += 16 + size


def packets_end_to_end(raw):
    at = 0
    while at < len(raw):
        size = 4 * struct.unpack_from(">H", raw, at + 2)[0]
        yield raw[at : at + size]
        at += size


def samples_in(packet, bits):
    """None for a packet that is not data. All of these have both time stamps."""
    if packet[0] >> 4 != 1:
        return None
    payload = packet[28 if packet[0] & 8 else 20 : -4 if packet[0] & 4 else None]
    digits = np.unpackbits(np.frombuffer(payload, "u1"))
    weights = 0.5 ** np.arange(bits) * [-1, *[1] * (bits - 1)]
    return digits[: len(digits) // (2 * bits) * 2 * bits].reshape(-1, 2, bits) @ weights @ [1, 1j]


@pytest.mark.parametrize(
    ("name", "bits", "rate", "count"),
    [
        ("Example1_1Msps_8bits.pcapng", 8, 1e6, 72_000),
        ("Example2_100Msps_12bits.pcapng", 12, 100e6, 297_600),
        ("example.vita49", 16, 40e6, 241_062),
    ],
)
def test_a_capture_is_one_segment_with_the_spectrum_of_its_samples(
    serve, recordings, name, bits, rate, count
):
    unpack = packets_end_to_end if name.endswith(".vita49") else datagrams_in_pcap
    packets = list(unpack((recordings / name).read_bytes()))
    source = {"vita49": ANY_PORT, "hole_timeout": "2s"}
    daemon = serve({"input": source, "products": {"p": product(DENSITY)}})
    reader, (host, port) = daemon.reader(), daemon.stream()["input"]["vita49"].split(":")
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for packet in packets:
            sender.sendto(packet, (host, int(port)))
            time.sleep(0.002)  # The socket's buffer may be small.
    segment = reader.segment()
    assert (segment.end["next_sample"], segment.gaps) == (count, [])
    samples = np.concatenate(
        [one for packet in packets if (one := samples_in(packet, bits)) is not None]
    )
    _, expected = scipy.signal.welch(
        samples, rate, "hann", 1024, 0, detrend=False, return_onesided=False
    )
    assert_close(segment.results[0, 0], expected)
