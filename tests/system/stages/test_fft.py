"""`fft` and `ifft`"""

import numpy as np
from graphs import Graph
from model import Axis, Stage, require


def reciprocal(unit):
    return {"s": "Hz", "Hz": "s", "": ""}[unit]


def spectrum_of(axis, is_half):
    bins = (np.fft.rfftfreq if is_half else np.fft.fftfreq)(axis.size, abs(axis.step))
    if axis.is_band:
        bins = np.arange(len(bins)) / abs(axis.step) / axis.size
    return Axis(
        "lag" if axis.name == "frequency" else "frequency",
        reciprocal(axis.unit),
        axis.carrier + axis.direction * bins,
        axis.direction / abs(axis.step) / axis.size,
        source=axis,
        spectrum="half" if is_half else "full",
    )


def inverse_of(axis, size):
    """The axis that a spectrum came from. Another size spans the same time in other steps."""
    source = axis.source
    if not source and axis.name == "frequency":
        return Axis.even("time", reciprocal(axis.unit), size, step=1 / abs(axis.step) / size)
    if not source:
        return Axis.even("index", "", size)
    # Bins that were shifted, or cut from a spectrum, are a band that begins at the first of them.
    is_band = source.is_band or axis.spectrum == "part" or axis.values[0] != source.carrier
    back = source.but(
        taper=None, carrier=axis.values[0], is_band=is_band, source=None, spectrum=None
    )
    if size == source.size:
        return back
    step = source.step * source.size / size
    start = source.values.min() if step > 0 else source.values.max()
    return back.but(values=start + step * np.arange(size), step=step)


class Fft(Stage):
    name, odds, usual, spreads_errors = "fft", 2, (2, 1), True

    def apply(self, signal, axes=None, full=False):
        places, is_half = signal.find(axes), not (signal.is_complex or full)
        grid = (np.fft.rfftn if is_half else np.fft.fftn)(signal.grid, axes=np.add(places, 1))
        changed = {
            n: spectrum_of(signal.every_axis[n], is_half and n == places[-1]) for n in places
        }
        return signal.with_grid(grid, changed, quantity="amplitude")

    def draw(self, signal, dice):
        return {"axes": dice.axes(signal), "full": dice.chance(1 / 3)}


def in_order_of_inverse(signal, axes):
    """The last axis that holds a half spectrum goes last, as irfftn wants it."""
    places = signal.find(axes)
    halves = [place for place in places if signal.every_axis[place].spectrum == "half"]
    return [place for place in places if [place] != halves[-1:]] + halves[-1:]


class Ifft(Stage):
    name, odds, spreads_errors = "ifft", 2, True

    def apply(self, signal, axes=None, real=None):
        places, every = in_order_of_inverse(signal, axes), signal.every_axis
        sizes, last = [every[place].size for place in places], every[places[-1]]
        require(not any(every[place].is_regrouped for place in places))
        if real is None and last.spectrum == "half":
            require(last.values[0] == last.source.carrier)
            real = last.source.size
        sizes[-1] = real or sizes[-1]
        grid = (np.fft.irfftn if real else np.fft.ifftn)(signal.grid, sizes, np.add(places, 1))
        changed = {n: inverse_of(every[n], grid.shape[n + 1]) for n in places}
        return signal.with_grid(grid, changed, quantity="amplitude")

    def draw(self, signal, dice):
        options = {"axes": dice.axes(signal)}
        if dice.chance(1 / 3):
            size = signal.every_axis[in_order_of_inverse(signal, options["axes"])[-1]].size
            options["real"] = dice.number(2, 2 * size + 8)
        return options


def test_an_inverse_gives_back_the_samples_and_their_axes_for_odd_and_even_sizes(agree):
    graph = Graph(500, format="rf32_le", center_frequency=1e6)
    for name, frame in {"odd": [6, 7], "even": [7, 6], "line": 33}.items():
        frames = graph.add(f"{name}-samples", [], frame).signal
        assert np.allclose(graph.add(name, ["fft", "ifft"], frame).signal.x, frames.x)
    agree(graph)
