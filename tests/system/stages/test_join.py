"""`join`"""

import numpy as np
import pytest
from graphs import RATE, Graph
from model import Stage, require


class Join(Stage):
    name, odds, closing, works_on_slabs = "join", 3, (0, 0.9), False

    def apply(self, signal):
        found = [
            place
            for place, axis in enumerate(signal.channel_axes)
            if axis.unit == "Hz" and axis.name in ("subband", "band")
        ]
        require(found and signal.axes and signal.axes[-1].unit == "Hz")
        place, bins = found[0], signal.axes[-1]
        require(bins.is_even)
        direction, subbands = np.sign(bins.step), signal.channel_axes[place].values
        order = np.argsort(direction * subbands, kind="stable")
        shifted = np.argsort(direction * bins.values)
        grid = np.moveaxis(signal.grid.take(order, place + 1)[..., shifted], place + 1, -2)
        values = np.add.outer(subbands[order], bins.values[shifted]).ravel()
        axis = bins.but(values=values, spectrum="part", taper=None, is_regrouped=True)
        changed = {place: None, len(signal.every_axis) - 1: axis.but(is_even=axis.is_in_order)}
        return signal.with_grid(grid, changed)


@pytest.mark.parametrize("width", [RATE, -RATE])
@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_a_tone_in_a_subband_has_its_sky_frequency(agree, width, sideband):
    samples = np.zeros((4, 2, 640), complex)
    samples[3, 1] = np.exp(2j * np.pi * 160 * np.arange(640) / RATE)
    axes = [{"subband": 4}, {"polarization": 2}]
    keys = {"channels": axes, "subband_width": width, "sideband": sideband, "center_frequency": 1e9}
    graph = Graph(samples.reshape(8, -1), **keys)
    for name, shift in (("shifted", ["shift"]), ("unshifted", [])):
        signal = graph.add(name, ["fft", {"power": "spectrum"}, *shift, "join"]).signal
        assert (signal.channels, signal.axes[0].is_even) == (2, True)
        offset = 160 if sideband == "upper" else -160
        assert signal.axes[0].values[signal.x[0, 1].argmax()] == 1e9 + 1.5 * width + offset
    agree(graph)


def test_subbands_that_overlap_list_their_frequencies_until_they_are_trimmed(agree):
    graph = Graph(640, channels=[{"polarization": 2}, {"subband": 3}], subband_width=768)
    assert not graph.add("all", ["fft", "join", {"power": "density"}]).signal.axes[0].is_even
    trimmed = graph.add("trimmed", ["fft", "power", "shift", {"slice": [[8, 56]]}, "join"])
    assert trimmed.signal.axes[0].is_even
    agree(graph)


def test_it_needs_subbands_and_their_spectra(check):
    assert "needs an axis named subband" in check("[fft, join]").stderr
    input = {"channels": [{"subband": 2}], "subband_width": 5}
    assert "put fft before it" in check("[join]", frame=8, input=input).stderr
