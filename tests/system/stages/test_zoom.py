"""`zoom`, and what it does to carriers and noise, measured from outside."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.signal
from harness import axis_values, product, send, stream, wait_for
from model import Axis, Stage, require
from reference import assert_close, encode

RATE, CENTRE, BAND = 1.024e6, 100e6, 100.2e6
RADIO = {"sample_rate": RATE, "center_frequency": CENTRE}


def zoom(values, offset, rate, decimate, first_sample=0):
    """[channels, samples], mixed by a phase that is exact, filtered and decimated."""
    step = Fraction(offset) / Fraction(rate)
    indices = first_sample + np.arange(values.shape[-1], dtype=object)
    turns = (indices * step.numerator % step.denominator / step.denominator).astype(float)
    taps = scipy.signal.firwin(56 * decimate - 1, 0.9 / decimate, window=("kaiser", 8.6))
    mixed = (values * np.exp(-2j * np.pi * turns))[:, 1:]
    return scipy.signal.fftconvolve(mixed, taps[None], "valid", axes=-1)[:, ::decimate]


class Zoom(Stage):
    name, odds, opening = "zoom", 0, (1, 1 / 3)
    works_on_slabs, spreads_errors = False, True

    def apply(self, signal, frequency, decimate):
        framing, last = signal.framing, signal.axes[-1]
        require(framing and all(x.shape[1] >= 56 * decimate for _, x in framing.segments))
        offsets = last.direction * (np.atleast_1d(frequency) - last.carrier)
        segments = []
        for first, values in framing.segments:
            bands = [zoom(values, float(each), signal.rate, decimate, first) for each in offsets]
            segments.append((first, np.stack(bands, 1).reshape(-1, bands[0].shape[1])))
        if isinstance(frequency, list):
            # The new axis has the frequencies, and those of the frame count from them.
            band = Axis("band", "Hz", np.array(frequency), is_even=False)
            endings = [f".{index}" for index in range(band.size)] if band.size > 1 else [""]
            names = signal.names and tuple(name + end for name in signal.names for end in endings)
            signal = signal.but(channel_axes=(*signal.channel_axes, band), channel_names=names)
            frequency = 0
        framing = replace(framing, segments=segments, decimate=decimate, reach=55 * decimate)
        fields = framing.cut(int(np.prod(signal.shape)))
        fields["x"] = fields["x"].reshape(*fields["x"].shape[:2], *signal.shape)
        axes = [
            axis.but(values=axis.values * decimate, step=axis.step * decimate)
            for axis in signal.axes
        ]
        axes[0] = axes[0].but(values=axes[0].values + 28 * decimate / signal.rate)
        axes[-1] = axes[-1].but(carrier=frequency)
        return signal.but(
            axes=tuple(axes), framing=framing, is_one_sided=not signal.is_complex, **fields
        )

    def draw(self, signal, dice):
        require(signal.framing and all(axis.unit != "Hz" for axis in signal.channel_axes))
        last = signal.axes[-1]
        offsets = dice.random.choice(signal.rate // 2 - 1, dice.number(1, 3), replace=False) + 1
        frequencies = (last.carrier + last.direction * offsets).tolist()
        frequency = frequencies if dice.chance(1 / 3) else frequencies[0]
        return {"frequency": frequency, "decimate": dice.pick([1, 2, 3, 5])}


def zoom_to(decimate, *stages):
    return [{"zoom": {"frequency": BAND, "decimate": decimate}}, *stages]


def carriers(frequencies, samples):
    """One in each channel."""
    return np.exp(2j * np.pi * np.outer(np.arange(samples), frequencies - CENTRE) / RATE)


@pytest.mark.parametrize("decimate", [2, 5, 64])
def test_the_band_is_flat_and_aliases_are_80_db_down(serve, device, decimate):
    width = RATE / decimate
    inside = np.linspace(-0.4, 0.4, 41) * width
    outside = np.geomspace(width / 2, RATE / 2, 200) * np.resize([1, -1], 200)
    samples = carriers(BAND + np.r_[inside, outside], 72 * decimate).astype("<c8")
    stages = zoom_to(decimate, "power", "db")
    daemon = serve(stream(product(stages, 16), channels=241, **RADIO), device)
    reader = daemon.reader()
    send(daemon.input(), samples.tobytes())
    (levels,) = reader.segment().results
    assert np.abs(levels[:41]).max() < 0.001
    assert levels[41:].max() < -80


@pytest.mark.parametrize(("name", "power"), [("cf32_le", 1), ("rf32_le", 0.5)])
def test_a_carrier_and_noise_read_as_they_do_without_it(serve, device, name, power):
    count = 2**20
    noise = np.random.default_rng(1).normal(0, 0.5**0.5, 2 * count).view(complex)
    samples = np.stack([carriers(np.array([BAND + 5000]), count)[:, 0], noise], 1)
    products = {
        scaling: product(
            zoom_to(16, {"window": "hann"}, "fft", {"power": scaling}, {"average": "all"}), 256
        )
        for scaling in ("spectrum", "density")
    }
    daemon = serve(stream(products, channels=2, format=name, **RADIO), device)
    readers = [daemon.reader(product=scaling) for scaling in products]
    is_real = name[0] == "r"
    send(
        daemon.input(), (samples.real.astype("<f4") if is_real else samples.astype("<c8")).tobytes()
    )
    spectrum, density = (reader.segment().results[0] for reader in readers)
    frequencies = axis_values(readers[0].description["axes"][0])
    assert frequencies[spectrum[0].argmax()] == BAND + 5000
    assert spectrum[0].max() == pytest.approx(power, rel=2e-4)
    flat = np.abs(frequencies - BAND) < 0.4 * RATE / 16
    assert density[1, flat].mean() == pytest.approx(1 / RATE, rel=0.02)
    assert readers[0].description["hop"] == 256 * 16
    assert readers[0].description["noise_bandwidth"] == pytest.approx(1.5 * 250)


def test_many_narrow_bands(process):
    samples = np.random.default_rng(1).normal(size=(1, 200 * (256 + 55), 2)) @ [1, 1j]
    samples = (samples + 10 * carriers(np.array([BAND]), samples.size).T).astype("c8")
    bands = BAND + 1000 * np.arange(130)
    stages = [{"zoom": {"frequency": bands.tolist(), "decimate": 200}}]
    (ours,) = process(samples, stages, frame=256, **RADIO).values
    for band in (0, 1, 129):
        expected = zoom(samples.astype(complex), bands[band] - CENTRE, RATE, 200)
        assert_close(ours[band], expected[0])


def test_the_phase_goes_on_across_blocks_devices_and_segments(serve, device):
    samples = carriers(np.array([BAND + 123.0]), 500_001).astype("<c8")
    daemon = serve(stream(product(zoom_to(10), 100), buffer="128KiB", **RADIO), [device, "cpu"])
    wait_for(lambda: all(each["state"] == "running" for each in daemon.health()["devices"]))
    reader = daemon.reader()
    for first in (0, len(samples)):
        send(daemon.input(), samples.tobytes())
        ours = reader.segment().results.reshape(1, -1)
        expected = zoom(samples.T.astype(complex), BAND - CENTRE, RATE, 10, first)
        assert_close(ours, expected[:, : ours.size])
    assert all(each["blocks"] > 0 for each in daemon.health()["devices"])


@pytest.mark.parametrize("name", ["cf32_le", "rf32_le"])
@pytest.mark.parametrize(
    "detector",
    [
        "magnitude",
        {"kernel": {"code": "abs(x)", "output": "real"}},
        {"kernel": {"code": "abs(x)", "output": "magnitude"}},
    ],
    ids=str,
)
def test_the_spectrum_of_an_envelope_counts_from_0_hz(serve, name, detector):
    time = np.arange(2**15) / RATE
    envelope = 1 + 0.5 * np.cos(2 * np.pi * 3000 * time)
    samples = envelope * carriers(np.array([BAND]), len(time))[:, 0]
    stages = zoom_to(16, detector, "fft", {"power": "spectrum"}, {"average": "all"})
    daemon = serve(stream(product(stages, 256), format=name, **RADIO))
    reader = daemon.reader()
    send(daemon.input(), encode(samples, name)[0])
    ((powers,),) = reader.segment().results
    assert axis_values(reader.description["axes"][0]) == pytest.approx(250 * np.arange(129))
    # The zoom keeps one of the two sides of a real signal, which has half of its amplitude.
    amplitude = 1 if name[0] == "c" else 0.5
    assert powers[[0, 12]] == pytest.approx(amplitude**2 * np.array([1, 0.5**2 / 2]), rel=1e-3)
