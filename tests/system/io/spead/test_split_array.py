"""Two channelising and two correlating machines, beside one that does it all."""

import itertools
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from harness import Reader, needs, product, wait_for
from heaps import SYNC, digitiser_heaps, send_packets, voltages
from networks import ISOLATE, Machine, ip, make_switch

CHANNELISE = [{"polyphase": 4}, "fft", {"slice": [[0, 64]]}, {"quantize": {"gain": 0.1}}]
CORRELATE = [{"cross": "all"}, {"average": 32}]
DIGITISERS = ["239.1.0.1:7148", "239.1.0.2:7148"]
BANDS = ["239.2.0.1:7148", "239.2.0.2:7148"]
COMMON = {"sync_time": SYNC, "reorder": "1s", "hole_timeout": "4s"}
RESULTS = [{"listen": "0.0.0.0:7101"}]


def antennas(count):
    return [{"antenna": count}, {"polarization": 2}]


def from_digitisers(addresses, first, made):
    count = 2 * len(addresses)
    keys = {"spead": addresses, "sample_rate": 128_000, "heap_samples": 1024, "align": 4096}
    keys |= {"channels": antennas(count), "source_ids": [*range(first, first + 2 * count)]}
    return {"input": keys | COMMON, "products": made}


def correlator(part):
    keys = {"spead": BANDS[part], "heaps": "channelised", "channels": antennas(4)}
    keys |= {"sample_rate": 1000, "timestamp_step": 128, "heap_samples": 16, "when_missing": "flag"}
    keys |= {"first_bin": 32 * part, "bins": 32, "bin_width": 1000}
    made = {"stages": CORRELATE, "precision": "double", "outputs": RESULTS}
    return {"input": keys | COMMON, "products": {"p": made}}


@needs("unshare", "nsenter", "ip")
def test_the_visibilities_are_one_daemons_and_outlast_a_channeliser(serve, request):
    if "OWN_NETWORK" not in os.environ:
        if subprocess.run([*ISOLATE, "true"], check=False).returncode:
            pytest.skip("needs network namespaces")
        again = [sys.executable, "-m", "pytest", "-q", f"{__file__}::{request.node.name}"]
        subprocess.run([*ISOLATE, *again], env=os.environ | {"OWN_NETWORK": "1"}, check=True)
        return
    make_switch()
    ip("route", "add", "239.0.0.0/8", "dev", "switch")
    machines = (Machine(number) for number in itertools.count(1))

    def start(described):
        machine = next(machines)
        ip("route", "add", "239.0.0.0/8", "dev", "eth0", wrapper=machine.wrapper)
        daemon = serve(described, options={"wrapper": machine.wrapper}, http=f"{machine.host}:9470")
        daemon.results = f"{machine.host}:7101"
        return daemon

    whole = start(
        from_digitisers(DIGITISERS, 0, {"p": product(CHANNELISE + CORRELATE, 128, RESULTS)})
    )
    correlators = [start(correlator(part)) for part in (0, 1)]
    channelisers = []
    for index in (0, 1):
        heaps = {"spead": BANDS, "sync_time": SYNC, "heap_samples": 16, "first_antenna": 2 * index}
        made = {"p": product(CHANNELISE, 128, [heaps | {"packet_bytes": 1024}])}
        channelisers.append(start(from_digitisers([DIGITISERS[index]], 4 * index, made)))
    readers = [Reader(daemon.results) for daemon in (whole, *correlators)]

    # The first three heaps come before a multiple of align, and the last one fills the filter.
    samples = voltages(8, 1024 * (3 + 80 + 1)) // 2 + voltages(1, 1024 * 84, 2) // 2
    for index, packets in enumerate(digitiser_heaps(samples, 1024 * 1001, 1024)):
        if index == 3 + 40 + 1:
            wait_for(lambda: all(each.stream()["samples_received"] == 320 for each in correlators))
            channelisers[1].process.kill()
        send_packets(DIGITISERS[0], packets[:4])
        send_packets(DIGITISERS[1], packets[4:])
        time.sleep(0.008)

    one, *parts = (reader.segment() for reader in readers)
    expected, joined = one.results[:20], np.concatenate([part.results for part in parts], -1)
    assert parts[0].data[0]["time"] == one.data[0]["time"]
    assert np.array_equal(joined[:10], expected[:10])
    lives = np.triu_indices(8)[1] < 4
    assert np.array_equal(joined[10:, lives], expected[10:, lives])
    assert np.isnan(joined[10:, ~lives]).all()
    assert (parts[1].data[-1]["weights"][-1, :, 0] == lives).all()
    correlators[0].has_problem("missing from antenna 2; antenna 3$")
