"""Seeded random chains of all the stages, against NumPy.

They run on whole frames, and on frames that a small device_memory cuts into slabs.
"""

import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from chains import draw_chain
from harness import Daemon, axis_values, product, send, spectrad, stream
from reference import assert_close

USUAL_CHAINS = 120
CHAINS = int(os.environ.get("SPECTRAD_CHAINS", USUAL_CHAINS))
PRECISIONS = ("single", "double")


def test_the_chains_draw_every_stage_that_the_program_knows(tmp_path):
    (tmp_path / "in.cf32").write_bytes(bytes(8192))
    flags = ["--stages", "[qqqqqqqqqqqq]", "-o", tmp_path / "out.npy"]
    refusal = spectrad("process", tmp_path / "in.cf32", *flags, status=2).stderr
    known = re.search(r"known here: (.*)", refusal)[1].split(", ")
    chains = (draw_chain(seed, tmp_path, slabs=False) for seed in range(USUAL_CHAINS))
    drawn = Counter(name for chain in chains for name in set(chain.names))
    assert {name for name, count in drawn.items() if count >= 5} == set(known)


@pytest.mark.parametrize("first", range(0, CHAINS, 30))
def test_random_chains_agree_with_numpy(device, tmp_path, first):
    chains = [draw_chain(seed, tmp_path, slabs=False) for seed in range(first, first + 30)]
    assert run_and_count_cuts(chains, tmp_path, device) == 0


@pytest.mark.parametrize("first", range(0, CHAINS // 6, 10))
def test_random_chains_in_slabs_agree_with_numpy(device, tmp_path, first):
    chains = (draw_chain(seed, tmp_path, slabs=True) for seed in range(first, first + 10))
    cuts = [run_and_count_cuts([each], tmp_path, device, device_memory="1MiB") for each in chains]
    assert sum(cuts) >= 10  # Of 20: small ones fit whole.


def settings_of(chain):
    keys = {"frame": chain.frame, "overlap": {"samples": chain.overlap}}
    products = {name: product(chain.stages, precision=name, **keys) for name in PRECISIONS}
    buffer = "8MiB" if chain.slabs else "2MiB" if chain.decimate else "512KiB"
    return stream(products, buffer=buffer, **chain.input)


def run_and_count_cuts(chains, folder, device, **keys):
    """Checks the chains in one daemon. Returns how many of their products it cut into slabs."""
    config = {"streams": {chain.name: settings_of(chain) for chain in chains}}
    config |= {"devices": [device] * 2, "watchdog": {"standby": False}, **keys}
    daemon = Daemon(folder, config)
    try:
        daemon.wait_until_ready()
        for chain in chains:
            compare(daemon, chain)
        assert [worker["restarts"] for worker in daemon.health()["devices"]] == [0, 0]
        return len(re.findall(r" round \d+ slabs.*\n", daemon.log))
    finally:
        daemon.close()


def compare(daemon, chain):
    print(chain.name, chain.input, chain.frame, chain.overlap, chain.stages)
    readers = [daemon.reader(chain.name, precision) for precision in PRECISIONS]
    with ThreadPoolExecutor() as pool:
        segments = [pool.submit(reader.segment) for reader in readers]
        send(daemon.input(chain.name), chain.data)
    for precision, reader, future in zip(PRECISIONS, readers, segments, strict=True):
        segment = future.result()
        assert np.iscomplexobj(segment.results) == np.iscomplexobj(chain.x)
        assert_close(segment.results, chain.x, precision)
        if chain.threshold is not None:
            compare_events(segment, reader.description, chain)
    health = daemon.stream(chain.name)
    assert (health["overflowed_values"], health["underflowed_values"]) == (0, 0)
    assert (health["negative_values"] > 0) == (chain.negatives > 0)


def compare_events(segment, description, chain):
    """Each event has a hit for its peak, and each hit away from the band's edges is in an event."""
    hits = np.where(chain.x > chain.threshold, segment.results, -np.inf)
    centres = np.arange(len(hits)) * chain.result_frames * chain.hop + chain.span / 2
    covered = np.full(hits.shape[:2], -np.inf)
    for event in segment.events:
        during = abs(centres - event["first_sample"] - event["samples"] / 2) <= event["samples"] / 2
        channel = event["channel"]
        assert event["peak"] in hits[during, channel]
        covered[during, channel] = np.maximum(covered[during, channel], event["peak"])
    bins = axis_values(description["axes"][0]).argsort()
    inner = bins[len(bins) // 5 : -(len(bins) // 5)]
    assert (hits[..., inner].max(2) <= covered)[: chain.whole_results].all()
