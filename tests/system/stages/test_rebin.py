"""`rebin`"""

import numpy as np
from graphs import Graph
from model import Stage, require


class Rebin(Stage):
    name, works_on_slabs, spreads_errors = "rebin", False, True

    def apply(self, signal, factor):
        require(signal.axes and signal.shape[-1] >= factor > 1)
        old, size = signal.axes[-1], signal.shape[-1] // factor

        def means(values):
            return values[..., : size * factor].reshape(*values.shape[:-1], size, factor).mean(-1)

        # A coarse spectrum can still be shifted, but the model says no more of it.
        new = old.but(values=means(old.values), step=old.step * factor, taper=None, labels=None)
        is_whole = old.size % factor == 0
        wraps = int(np.argmin(old.values * np.sign(old.step)))
        new = new.but(is_even=old.is_even and (wraps == 0 or (is_whole and wraps % factor == 0)))
        if old.spectrum == "full" and not is_whole:
            new = new.but(spectrum="part")
        return signal.but(x=means(signal.x), axes=(*signal.axes[:-1], new.but(is_regrouped=True)))

    def draw(self, signal, dice):
        return dice.pick([2, 2, 3, 4, 8])


def test_a_coarse_bin_lies_in_the_middle_of_its_fine_ones(agree):
    graph = Graph(640, center_frequency=1e6)
    axis = graph.add("p", ["fft", "power", "shift", {"rebin": 4}]).signal.axes[0]
    assert (axis.values[:2] - 1e6).tolist() == [-488, -424]
    late = graph.add("late", ["fft", "power", {"average": 5}, {"rebin": 4}, "shift"]).signal
    assert late.axes[0].values.tolist() == axis.values.tolist()
    agree(graph)


def test_a_remainder_is_left_out(agree):
    graph = Graph(700, format="rf32_le", channels=2)
    assert graph.add("p", ["fft", "magnitude", {"rebin": 4}]).signal.shape == (8,)
    assert graph.add("rows", [{"rebin": 3}], [5, 7]).signal.shape == (5, 2)
    agree(graph)


def test_a_bin_across_the_ends_of_the_band_is_warned_of(check):
    input = {"format": "cf32_le"}
    assert "put shift before it" in check("[fft, rebin: 3]", status=0, frame=8, input=input).stderr
    assert "needs a last axis of at least 9 values" in check("[rebin: 9]", frame=8).stderr
    assert "put it before rebin" in check("[fft, rebin: 2, power: density]", frame=8).stderr
