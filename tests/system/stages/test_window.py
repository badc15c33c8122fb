"""`window`"""

import numpy as np
import scipy.signal
from graphs import Graph
from model import Stage

WINDOWS = ["hann", "hamming", "blackman", "blackmanharris", "flattop", "boxcar", ("kaiser", 8.6)]


def window_stage(window):
    """The entry for a window that is named as SciPy names it."""
    return {"window": window if isinstance(window, str) else {"name": window[0], "beta": window[1]}}


class Window(Stage):
    name, usual = "window", (1, 0.5)

    def apply(self, signal, name, beta=None, axes=None):
        grid, changed = signal.grid, {}
        for place in signal.find(axes):
            axis = signal.every_axis[place]
            taper = scipy.signal.get_window(name if beta is None else (name, beta), axis.size)
            grid = grid * signal.along(place, taper)
            changed[place] = axis.but(taper=taper * (1 if axis.taper is None else axis.taper))
        return signal.with_grid(grid, changed)

    def draw(self, signal, dice):
        return {"name": "hamming", "axes": dice.axes(signal)}


def test_each_window_is_scipys_periodic_one_along_each_axis(agree):
    graph = Graph(np.ones((1, 63)), format="rf32_le")
    for number, window in enumerate(WINDOWS):
        graph.add(f"w{number}", [window_stage(window)], [7, 9])
    agree(graph)
