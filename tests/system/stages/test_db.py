"""`db`"""

import numpy as np
import pytest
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


@pytest.mark.parametrize(
    ("stage", "unit", "level"),
    [
        ({"db": "dBm"}, "V", 13.0103),
        ({"db": {"unit": "dbm", "ohms": 75}}, "V", 11.2494),
        ({"db": "dBm"}, "mV", -46.9897),
    ],
)
def test_one_volt_rms_in_dbm(process, stage, unit, level):
    samples = np.sqrt(2) * np.cos(2 * np.pi * np.arange(1024) / 8)[None]
    run = process(samples, [{"window": "hann"}, "fft", {"power": "spectrum"}, stage], unit=unit)
    assert (run.values.max(), run.description["unit"]) == (pytest.approx(level, abs=1e-3), "dBm")


def test_dbm_needs_volts_and_a_scaling(check):
    volts = {"status": 0, "frame": 64, "input": {"unit": "V"}}
    assert "give the input unit: V" in check("[fft, power: spectrum, db: dBm]").stderr
    assert "dBm/Hz" in check("[fft, power: density, db: dBm]", **volts).stdout
    assert "true only behind power: spectrum" in check("[fft, power, db: dBm]", **volts).stderr
    assert "ohms goes with unit: dBm" in check("[fft, power, db: {ohms: 75}]").stderr
