"""`fft` and `ifft`"""

import numpy as np
from graphs import Graph
from model import Axis, Stage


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
        numbers, is_half = signal.frame_axes(axes), not (signal.is_complex or full)
        x = (np.fft.rfftn if is_half else np.fft.fftn)(signal.x, axes=np.add(numbers, 2))
        changed = {n: spectrum_of(signal.axes[n], is_half and n == numbers[-1]) for n in numbers}
        return signal.with_axes(changed, x=x, quantity="amplitude")

    def draw(self, signal, dice):
        return {"axes": dice.axes(signal), "full": dice.chance(1 / 3)}


def in_order_of_inverse(signal, axes):
    """The last axis that holds a half spectrum goes last, as irfftn wants it."""
    numbers = signal.frame_axes(axes)
    halves = [number for number in numbers if signal.axes[number].spectrum == "half"]
    return [number for number in numbers if [number] != halves[-1:]] + halves[-1:]


class Ifft(Stage):
    name, odds, spreads_errors = "ifft", 2, True

    def apply(self, signal, axes=None, real=None):
        numbers = in_order_of_inverse(signal, axes)
        sizes, last = [signal.shape[number] for number in numbers], signal.axes[numbers[-1]]
        if real is None and last.spectrum == "half":
            real = last.source.size
        sizes[-1] = real or sizes[-1]
        x = (np.fft.irfftn if real else np.fft.ifftn)(signal.x, sizes, np.add(numbers, 2))
        changed = {n: inverse_of(signal.axes[n], x.shape[n + 2]) for n in numbers}
        return signal.with_axes(changed, x=x, quantity="amplitude")

    def draw(self, signal, dice):
        options = {"axes": dice.axes(signal)}
        if dice.chance(1 / 3):
            size = signal.shape[in_order_of_inverse(signal, options["axes"])[-1]]
            options["real"] = dice.number(2, 2 * size + 8)
        return options


def test_an_inverse_gives_back_the_samples_and_their_axes_for_odd_and_even_sizes(agree):
    graph = Graph(500, format="rf32_le", center_frequency=1e6)
    for name, frame in {"odd": [6, 7], "even": [7, 6], "line": 33}.items():
        frames = graph.add(f"{name}-samples", [], frame).signal
        assert np.allclose(graph.add(name, ["fft", "ifft"], frame).signal.x, frames.x)
    agree(graph)
