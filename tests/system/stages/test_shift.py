"""`shift`"""

import numpy as np
from graphs import Graph
from model import Stage, require


class Shift(Stage):
    name, odds = "shift", 2

    def apply(self, signal, axes=None, inverse=False):
        places, every = signal.find(axes), signal.every_axis
        if axes is None:
            places = [place for place in places if every[place].spectrum == "full"]
        shift = np.fft.ifftshift if inverse else np.fft.fftshift
        changed = {n: every[n].at(shift(np.arange(every[n].size))) for n in places}
        return signal.with_grid(shift(signal.grid, [place + 1 for place in places]), changed)

    def draw(self, signal, dice):
        spectra = {axis.spectrum for axis in signal.axes}
        if "full" in spectra:
            return {}
        require("half" not in spectra)
        return {"axes": dice.axes(signal), "inverse": True}


def test_it_sorts_a_two_sided_axis_and_leaves_a_half_spectrum_alone(agree):
    graph = Graph(280, format="rf32_le")
    signal = graph.add("p", ["fft", "shift"], [7, 8]).signal
    assert all(axis.is_in_order for axis in signal.axes)
    graph.add("back", ["fft", "shift", {"shift": {"inverse": True}}], [7, 8])
    agree(graph)
