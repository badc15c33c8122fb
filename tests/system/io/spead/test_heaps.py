"""Channelised heaps in and out, and spead2 at the other end."""

import json
import socket
import subprocess

import numpy as np
import pytest
from harness import PATIENCE, product, send, spectrad, stream
from heaps import SYNC, channels_of, listen, packet_stream
from peers import ask_peer, needs_peers, peer_command
from ports import free_ports

AXES = [{"antenna": 3}, {"polarization": 2}]
CHANNELISED = {"heaps": "channelised", "timestamp_step": 64, "heap_samples": 8, "channels": AXES}
CHANNELISED |= {"bins": 32, "bin_width": 1e6 / 64, "sample_rate": 1e6 / 64, "sync_time": SYNC}


def channelise(serve, addresses, start_time="2030-01-01T00:00:00.000320Z", **keys):
    """Sends 35 spectra, of which the first is number 5. Returns the daemon, and those spectra."""
    output = {"spead": addresses, "heap_samples": 8, "sync_time": SYNC, "packet_bytes": 200} | keys
    made = product(["fft", "shift", {"quantize": {"gain": 3}}], 64)
    made["outputs"].append(output)
    signal = {"format": "cf32_le", "channels": AXES, "sample_rate": 1e6, "start_time": start_time}
    daemon = serve(stream(made, **signal))
    reader = daemon.reader()
    send(daemon.input(), np.random.default_rng(1).standard_normal(35 * 64 * 12, "f4").tobytes())
    return daemon, reader.segment().results


def test_a_receiver_gets_its_part_of_the_band(serve):
    _, reader, address = listen(serve, "spead", frame=None, **CHANNELISED, first_bin=32)
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        _, sent = channelise(serve, [other.getsockname()[1], address])
    segment = reader.segment()
    assert np.array_equal(segment.results, sent[3:, :, 32:] @ [1, 1j])
    assert segment.data[0]["time"] == "2030-01-01T00:00:00.000512000Z"


def test_heaps_that_do_not_fit_the_receiver_are_named(serve):
    daemon, _, address = listen(serve, "spead", frame=None, **CHANNELISED)
    channelise(serve, address)
    assert daemon.has_problem("reaches past")["streams"][0]["samples_received"] == 0


def test_spectra_off_the_common_grid_are_not_sent(serve):
    with socket.socket(type=socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        daemon, _ = channelise(serve, sink.getsockname()[1], "2030-01-01T00:00:00.000321Z")
        daemon.has_problem("give the input align: 64")


# Both leave by os._exit, since spead2 4.5.1 sometimes hangs while the interpreter shuts down.
SPEAD2_READS = """
import json, os, sys, spead2, spead2.recv
stream = spead2.recv.Stream(spead2.ThreadPool(), ring_config=spead2.recv.RingStreamConfig(heaps=99))
stream.add_udp_reader(int(sys.argv[1]), bind_hostname="127.0.0.1")
print("ready", flush=True)
items, heaps = spead2.ItemGroup(), []
while len(heaps) < 12:
    if got := items.update(stream.get()):
        heaps.append({name: item.value.tolist() if name == "feng_raw" else int(item.value)
                      for name, item in got.items()})
print(json.dumps(heaps), flush=True)
os._exit(0)
"""


@needs_peers
def test_spead2_reads_our_heaps(serve):
    (port,) = free_ports(1)
    with subprocess.Popen(peer_command(SPEAD2_READS, port), stdout=subprocess.PIPE) as peer:
        try:
            peer.stdout.readline()
            _, sent = channelise(serve, port, first_antenna=10)
            heaps = json.loads(peer.communicate(timeout=PATIENCE)[0])
        finally:
            peer.kill()
    expected = sent[3:].reshape(4, 8, 3, 2, 64, 2).transpose(0, 2, 4, 1, 3, 5)
    for heap, (time, antenna) in zip(heaps, np.ndindex(4, 3), strict=True):
        assert np.array_equal(heap.pop("feng_raw"), expected[time, antenna])
        assert heap == {"timestamp": 512 * (time + 1), "feng_id": 10 + antenna, "frequency": 0}


SPEAD2_SENDS = """
import os, sys, numpy as np, spead2, spead2.send
config = spead2.send.StreamConfig(rate=2e6, max_packet_size=1472)
stream = spead2.send.UdpStream(spead2.ThreadPool(), [("127.0.0.1", int(sys.argv[1]))], config)
items = spead2.send.ItemGroup(flavour=spead2.Flavour(4, 64, int(sys.argv[2]), 0))
for id, name in (0x2000, "time"), (0x3101, "polarisation"):
    items.add_item(id, name, "", (), format=[("u", int(sys.argv[2]))])
items.add_item(0x3300, "samples", "", (4096,), dtype=">i2")
for heap_number, polarisation in np.ndindex(5, 2):
    items["time"].value, items["polarisation"].value = 4096 * heap_number, polarisation
    items["samples"].value = (np.arange(4096) + 4096 * heap_number) * (1 - 2 * polarisation)
    heap = items.get_heap(data="all")
    heap.repeat_pointers = True
    stream.send_heap(heap)
stream.send_heap(items.get_end())
print("null", flush=True)
os._exit(0)
"""


@needs_peers
@pytest.mark.parametrize("flavour", [48, 40])
def test_spead2_sends_to_us(serve, flavour):
    keys = {"format": "ri16_be", "channels": 2, "items": {"timestamp": "0x2000"}}
    daemon, reader, address = listen(serve, "spead", **keys)
    ask_peer(SPEAD2_SENDS, address.split(":")[1], flavour)
    assert np.array_equal(channels_of(reader.segment()), np.outer([1, -1], np.arange(5 * 4096)))
    assert daemon.health()["status"] == "ok"


@pytest.mark.parametrize(
    ("keys", "stages", "words"),
    [
        ({"heap_samples": 3}, None, "fills whole bytes"),
        ({"channels": 4, "source_ids": [1, 2]}, None, "a list of 4"),
        ({"channels": 2, "source_ids": [1, "0x1"]}, None, "has 1 twice"),
        ({"items": {"data": 3}}, None, "7 or more"),
        ({"first_bin": 3}, None, "only for heaps: channelised"),
        ({"heaps": "channelised", "bins": 4, "bin_width": 1}, None, "timestamp_step"),
        ({}, ["fft"], "complex spectra of 8 bits"),
        ({}, ["fft", "quantize"], "129 bins cannot be shared evenly among 2"),
        ({"format": "ci8"}, ["fft", "quantize"], "put shift before quantize"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, keys, stages, words):
    described = packet_stream("spead", stages or [], **keys)
    if stages:
        described["products"]["p"]["outputs"] = [{"spead": [7001, 7002]}]
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": {"s": described}}))
    assert words in spectrad("check", tmp_path / "c.yaml", status=2).stderr
