"""`above`"""

import numpy as np
import pytest
from graphs import Graph
from model import Stage


class Above(Stage):
    name, is_drawn = "above", False

    def apply(self, signal, level):
        return signal.without_phase(x=1.0 * (signal.x > level), quantity="magnitude", unit="share")


def test_its_level_can_change(agree):
    graph = Graph(640, format="ri8")
    graph.add("p").add({"above": 0.3}, [(300, {"level": -0.3})])
    agree(graph)


def test_occupancy_is_a_short_chain(process):
    time = np.arange(6400)
    samples = np.exp(0.25j * np.pi * time) * (time % 640 < 192) + 0.1 * np.exp(-0.5j * np.pi * time)
    bands = {"bands": [[100, 150], [-300, -200], [300, 400]]}
    chain = ["fft", {"power": "density"}, bands, "db", {"above": "-30 dB"}, {"average": "all"}]
    values = process(samples[None], chain, frame=64, sample_rate=1000).values
    assert values.ravel() == pytest.approx([0.3, 1, 0])


def test_a_level_in_another_unit_is_refused(check):
    assert "never below 0; for decibels, put db" in check("[fft, power, above: -60]").stderr
    assert 'in "dBm", but its values are in dB(FS^2)' in check("[power, db, above: -6 dBm]").stderr
    check("[power, db, above: -6 dBFS]", status=0)
