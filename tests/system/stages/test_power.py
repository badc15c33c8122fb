"""`magnitude` and `power`"""

import numpy as np
from graphs import Graph
from model import Stage, bracketed, require
from reference import welch


class Magnitude(Stage):
    name, usual = "magnitude", (4, 2 / 3)

    def apply(self, signal):
        quantity = "magnitude" if signal.quantity == "amplitude" else signal.quantity
        return signal.without_phase(x=np.abs(signal.x), quantity=quantity)


def squared(signal, squares, scaling):
    """The signal whose values are those squares, scaled as scipy.signal.welch does."""
    require(signal.quantity in ("amplitude", "magnitude"))
    unit = bracketed(signal.unit) + "^2"
    if scaling != "none":
        squares = squares * (2 if signal.is_one_sided else 1)
    for place, axis in enumerate(signal.axes, len(signal.channel_axes)):
        if scaling == "none" or not axis.spectrum:
            continue
        size = axis.source.size
        taper = np.ones(size) if axis.source.taper is None else axis.source.taper
        if scaling == "density":
            squares, unit = squares * axis.source.step / np.sum(taper**2), f"{unit}/Hz"
        else:
            squares = squares / taper.sum() ** 2
        if axis.spectrum == "half":
            sides = np.where(2 * np.arange(axis.size) % size == 0, 1, 2)
            squares = squares * signal.along(place, sides)
    return signal.without_phase(x=squares, unit=unit, quantity="power")


def draw_scaling(signal, dice):
    """Only a first spectrum is scaled, since SciPy has nothing to say of others."""
    *before, last = ("", *signal.history)
    is_first = last == "fft" and set(before) <= {"", "zoom", "window", "polyphase"}
    is_first = is_first and not any(axis.spectrum for axis in signal.channel_axes)
    return dice.pick(["none", "spectrum", "density"]) if is_first else "none"


class Power(Stage):
    name, usual = "power", (3, 0.5)

    def apply(self, signal, scaling="none"):
        return squared(signal, np.abs(signal.x) ** 2, scaling)

    def draw(self, signal, dice):
        return draw_scaling(signal, dice)


def test_both_scalings_are_welchs(agree):
    graphs = [Graph(1000, format=name) for name in ("rf32_le", "cf32_le")]
    for graph in graphs:
        for scaling in ("spectrum", "density"):
            stages = [{"window": "hann"}, "fft", {"power": scaling}]
            expected = welch(graph.values, 50, 0, 1, fs=1024, scaling=scaling)
            assert np.allclose(graph.add(scaling, stages, 50).signal.x, expected, 1e-12, 0)
    agree(*graphs)
