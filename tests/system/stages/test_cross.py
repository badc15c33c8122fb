"""`cross`"""

import numpy as np
import scipy.signal
from graphs import Graph
from model import Axis, Stage, require
from test_power import draw_scaling, squared


def pairs_of(pairs, channels):
    return np.triu_indices(channels) if pairs == "all" else np.transpose(pairs)


def cross(x, pairs):
    """Of [frames, channels, ...]. `pairs` is as the stage takes it."""
    if pairs == "stokes":
        one, other, product = np.abs(x[:, 0]) ** 2, np.abs(x[:, 1]) ** 2, x[:, 0].conj() * x[:, 1]
        return np.stack([one + other, one - other, 2 * product.real, 2 * product.imag], 1)
    firsts, seconds = pairs_of(pairs, x.shape[1])
    return x[:, firsts].conj() * x[:, seconds] + 0j


class Cross(Stage):
    name, usual, works_on_slabs = "cross", (3, 0.5), False

    def apply(self, signal, pairs, scaling="none"):
        require("cross" not in signal.history)
        if pairs == "stokes":
            axis, names = "stokes", tuple("IQUV")
        else:
            known = signal.channel_names or range(signal.channels)
            both = zip(*pairs_of(pairs, signal.channels), strict=True)
            axis, names = "pair", tuple(f"{known[one]}*{known[other]}" for one, other in both)
        return squared(signal, cross(signal.x, pairs), scaling).but(
            channel_axes=(Axis.even(axis, "", len(names)),), channel_names=names, signed=True
        )

    def draw(self, signal, dice):
        some = dice.random.integers(signal.channels, size=(dice.number(1, 4), 2)).tolist()
        pairs = dice.pick([some, "all", "stokes" if signal.channels == 2 else some])
        return {"pairs": pairs, "scaling": draw_scaling(signal, dice)}


def test_a_density_is_scipys_csd(agree):
    graph = Graph(640, channels=2, format="rf32_le", channel_names=["x", "y"])
    pair = {"cross": {"pairs": [[0, 1]], "scaling": "density"}}
    signal = graph.add("p", [{"window": "hann"}, "fft", pair, {"average": "all"}]).signal
    expected = scipy.signal.csd(*graph.values, 1024, nperseg=64, noverlap=0, detrend=False)[1]
    assert np.allclose(signal.x[0, 0], expected, 1e-12, 0)
    assert signal.channel_names == ("x*y",)
    agree(graph)
