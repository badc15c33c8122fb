"""`polyphase`. With `baseband`, each channel is the stream mixed down, filtered and decimated."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.signal
from harness import product, send, stream, wait_for
from model import Stage, require
from reference import assert_close, encode, noise

TAPS = 6
BANK = [{"polyphase": {"taps": TAPS, "baseband": True}}, "fft"]


def prototype(size, taps, window="hann"):
    """The filter of `polyphase`."""
    weights = scipy.signal.get_window(window, size * taps, fftbins=False)
    weights = weights * np.sinc((np.arange(size * taps) + 0.5) / size - taps / 2)
    return weights / np.linalg.norm(weights)


class Polyphase(Stage):
    name, odds, opening, followed_by = "polyphase", 0, (2, 1 / 3), "fft"
    spreads_errors = True

    def apply(self, signal, taps=16, window="hann", baseband=False):
        require(signal.framing and len(signal.axes) == 1)
        (size,), framing = signal.shape, signal.framing
        weights, fields = prototype(size, taps, window), framing.cut(size * taps)
        x = (fields.pop("x") * weights).reshape(-1, signal.channels, taps, size).sum(2)
        if baseband:
            # Turning each bin by its frame's place is a delay, which a roll by whole values gives.
            places = (
                fields["first"] + 28 * framing.decimate * bool(framing.reach)
            ) / framing.decimate
            require((places % 1 == 0).all())
            x = np.stack([np.roll(each, int(by), -1) for each, by in zip(x, places, strict=True)])
        return signal.but(axes=(signal.axes[0].but(taper=weights),), x=x, **fields)

    def draw(self, signal, dice):
        return {"taps": dice.pick([2, 3, 8]), "window": "hamming", "baseband": dice.chance(0.5)}


def channelise(samples, first_sample, size, hop):
    """[frames, bins], by a mixer and a filter for each bin."""
    turns = np.outer(np.arange(size), first_sample + np.arange(len(samples))) % size / size
    mixed = samples * np.exp(-2j * np.pi * turns)
    weights = prototype(size, TAPS)
    return scipy.signal.oaconvolve(mixed, weights[None, ::-1], "valid", axes=1)[:, ::hop].T


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize(
    ("name", "size", "hop"), [("ci16_le", 32, 27), ("rf32_le", 64, 32), ("rf32_le", 15, 4)]
)
def test_the_phase_goes_on_across_blocks_devices_and_segments(
    serve, device, name, size, hop, precision
):
    data, (values,) = encode(noise(np.random.default_rng(size), 1, 70_001, name[0] == "c"), name)
    chain = product(BANK, size, overlap={"samples": size - hop}, precision=precision)
    daemon = serve(stream(chain, format=name, buffer="64KiB"), [device, "cpu"])
    wait_for(lambda: all(each["state"] == "running" for each in daemon.health()["devices"]))
    reader = daemon.reader()
    for first in (0, len(values)):
        with ThreadPoolExecutor() as pool:
            segment = pool.submit(reader.segment)
            send(daemon.input(), data)
        expected = channelise(values, first, size, hop)
        expected = expected if name[0] == "c" else expected[:, : size // 2 + 1]
        assert_close(segment.result().results[:, 0], expected, precision)


def test_behind_zoom_a_carrier_keeps_its_phase_in_a_segment_that_begins_anywhere(serve, device):
    rate, length, phase = 6400, 5003, 0.7
    stages = [{"zoom": {"frequency": 1000, "decimate": 4}}, *BANK]
    daemon = serve(stream(product(stages, 16, overlap={"samples": 5}), sample_rate=rate), device)
    reader = daemon.reader()
    for first in (0, length):
        time = (first + np.arange(length)) / rate
        carrier = np.exp(
            1j * (2 * np.pi * 700 * time + phase)
        )  # Three bins below the zoom's centre.
        send(daemon.input(), carrier.astype("<c8").tobytes())
        assert np.angle(reader.segment().results[:, 0, -3]) == pytest.approx(phase, abs=1e-5)
