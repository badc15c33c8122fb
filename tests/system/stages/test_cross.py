"""`cross`"""

from contextlib import suppress

import numpy as np
import scipy.signal
from graphs import Graph
from model import Axis, Stage, Unfit, require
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


def polarisations_of(signal):
    """The place of the channel axis along which the Stokes parameters are found."""
    names = [axis.name for axis in signal.channel_axes]
    require("polarization" in names or names == ["channel"])
    place = names.index("polarization") if "polarization" in names else 0
    require(signal.channel_axes[place].size == 2)
    return place


class Cross(Stage):
    name, usual, works_on_slabs = "cross", (3, 0.5), False

    def apply(self, signal, pairs, scaling="none"):
        require("cross" not in signal.history)
        if pairs == "stokes":
            place = polarisations_of(signal)
            both = np.moveaxis(signal.grid, place + 1, 1)
            grid = np.moveaxis(cross(both, pairs), 1, place + 1)
            axis = Axis.even("stokes", "", 4, labels=tuple("IQUV"))
            crossed = signal.with_grid(grid, {place: axis})
        else:
            known = signal.names or range(signal.channels)
            both = zip(*pairs_of(pairs, signal.channels), strict=True)
            names = tuple(f"{known[one]}*{known[other]}" for one, other in both)
            axis = Axis.even("pair", "", len(names), labels=names)
            crossed = signal.but(x=cross(signal.x, pairs), channel_axes=(axis,), channel_names=None)
        return squared(crossed, crossed.x, scaling).but(signed=True)

    def draw(self, signal, dice):
        choices = [dice.random.integers(signal.channels, size=(dice.number(1, 4), 2)).tolist()]
        choices += ["all"] * (signal.channels <= 8)
        with suppress(Unfit):
            polarisations_of(signal)
            choices += ["stokes"]
        return {"pairs": dice.pick(choices), "scaling": draw_scaling(signal, dice)}


def test_a_density_is_scipys_csd(agree):
    graph = Graph(640, channels=2, format="rf32_le", channel_names=["x", "y"])
    pair = {"cross": {"pairs": [[0, 1]], "scaling": "density"}}
    signal = graph.add("p", [{"window": "hann"}, "fft", pair, {"average": "all"}]).signal
    expected = scipy.signal.csd(*graph.values, 1024, nperseg=64, noverlap=0, detrend=False)[1]
    assert np.allclose(signal.x[0, 0], expected, 1e-12, 0)
    assert signal.names == ("x*y",)
    agree(graph)


def test_the_limit_on_mixed_values_counts_them_where_they_are_mixed(check):
    many = {"frame": 4096, "input": {"format": "ci8", "channels": 512}}
    assert "where channels are mixed" in check("[fft, cross: all, average: 4]", **many).stderr
    check("[fft, slice: [[0, 16]], cross: all, average: 4]", status=0, **many)
