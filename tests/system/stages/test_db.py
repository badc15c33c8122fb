"""`db`"""

import numpy as np
from graphs import Graph
from model import Stage, require


class Db(Stage):
    name, odds, usual = "db", 2, (6, 1 / 3)

    def apply(self, signal, reference=1):
        require(signal.has_levels)
        factor = 10 if signal.quantity == "power" else 20
        return signal.but(
            x=factor * np.log10(np.maximum(signal.x / reference, 10 ** (-300 / factor))),
            unit=f"dB({signal.unit})" if reference == 1 else f"dB({reference} {signal.unit})",
            quantity="decibels",
            has_negatives=signal.has_negatives or bool((signal.x < 0).any()),
        )

    def draw(self, signal, dice):
        return {"reference": dice.pick([1, 0.001])}


def test_a_magnitude_and_its_power_read_the_same(agree):
    graph = Graph(640)
    levels = [graph.add(name, ["fft", name, "db"]).signal.x for name in ("magnitude", "power")]
    assert np.allclose(*levels)
    agree(graph)
