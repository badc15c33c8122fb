"""Seeded random graphs of products, against NumPy.

They have equal beginnings, `from`, several reductions, packed formats and channel axes.
Some are upset meanwhile: parameters change, workers are killed and the daemon restarts.
"""

import os

import pytest
from comparison import assert_graphs_agree
from random_graphs import draw_graph

USUAL_GRAPHS = 24
GRAPHS = int(os.environ.get("SPECTRAD_GRAPHS", USUAL_GRAPHS))


@pytest.mark.parametrize("first", range(0, GRAPHS, 8))
def test_random_graphs_agree_with_numpy(device, tmp_path, first):
    graphs = {f"g{seed}": draw_graph(seed, tmp_path) for seed in range(first, first + 8)}
    assert_graphs_agree(graphs, tmp_path, device, workers=2)


@pytest.mark.parametrize("seed", range(GRAPHS // 3))
def test_random_graphs_agree_with_numpy_whatever_happens_meanwhile(device, tmp_path, seed):
    graph = draw_graph(seed, tmp_path, is_upset=True)
    watchdog = {"standby": False, "retry_every": "200ms"}
    assert_graphs_agree({f"g{seed}": graph}, tmp_path, device, workers=2, watchdog=watchdog)
