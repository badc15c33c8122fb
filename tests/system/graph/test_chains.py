"""Seeded random chains of all the stages, against NumPy.

They run on whole frames, and on frames that a small device_memory cuts into slabs.
"""

import os
import re
from collections import Counter

import pytest
from comparison import assert_graphs_agree
from harness import spectrad
from model import all_stages
from random_graphs import draw_chain

USUAL_CHAINS = 120
CHAINS = int(os.environ.get("SPECTRAD_CHAINS", USUAL_CHAINS))


def test_every_stage_that_the_program_knows_has_a_reference(tmp_path):
    (tmp_path / "in.cf32").write_bytes(bytes(8192))
    flags = ["--stages", "[qqqqqqqqqqqq]", "-o", tmp_path / "out.npy"]
    refusal = spectrad("process", tmp_path / "in.cf32", *flags, status=2).stderr
    assert set(re.search(r"known here: (.*)", refusal)[1].split(", ")) == set(all_stages())


def test_every_stage_is_in_five_chains(device, tmp_path):
    """Further seeds are run for the stages that the usual ones draw too seldom."""
    lacking = Counter({name: 5 for name, stage in all_stages().items() if stage.is_drawn})
    further = {}
    for seed in range(1000):
        chain = draw_chain(seed, tmp_path)
        drawn = Counter(set(chain.products["p"].signal.history))
        if seed >= USUAL_CHAINS and drawn & lacking:
            further[f"c{seed}"] = chain
        if not (lacking := lacking - drawn):
            break
    assert not lacking
    assert run_and_count_cuts(further, tmp_path, device) == 0


@pytest.mark.parametrize("first", range(0, CHAINS, 30))
def test_random_chains_agree_with_numpy(device, tmp_path, first):
    chains = {f"c{seed}": draw_chain(seed, tmp_path) for seed in range(first, first + 30)}
    assert run_and_count_cuts(chains, tmp_path, device) == 0


@pytest.mark.parametrize("first", range(0, CHAINS // 6, 10))
def test_random_chains_in_slabs_agree_with_numpy(device, tmp_path, first):
    chains = ({f"c{seed}": draw_chain(seed, tmp_path, True)} for seed in range(first, first + 10))
    cuts = [run_in_little_memory(each, tmp_path / min(each), device) for each in chains]
    assert sum(cuts) >= 10  # Of 20: small ones fit whole.


def run_in_little_memory(chains, folder, device):
    """A chain with many transforms of awkward sizes may need more than 1 MiB for their plans."""
    try:
        return run_and_count_cuts(chains, folder, device, device_memory="1MiB")
    except AssertionError as failure:
        if not re.search(r"needs 1\.\d+ MiB on a device, but device_memory is 1 MiB", str(failure)):
            raise
    return run_and_count_cuts(chains, folder / "again", device, device_memory="2MiB")


def run_and_count_cuts(chains, folder, device, **keys):
    """Checks the chains in one daemon. Returns how many of their products it cut into slabs."""
    log = assert_graphs_agree(chains, folder, device, workers=2, **keys)
    return len(re.findall(r" round \d+ slabs.*\n", log))
