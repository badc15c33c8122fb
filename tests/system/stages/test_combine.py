"""`combine`"""

import numpy as np
import pytest
from graphs import Graph
from model import Axis, Stage
from reference import assert_close, noise


class Combine(Stage):
    name, works_on_slabs, spreads_errors = "combine", False, True

    def apply(self, signal, file):
        weights = np.load(file)
        beams, inner = len(weights), (1,) * max(0, len(signal.shape) - weights.ndim + 2)
        spread = weights.reshape(
            beams, signal.channels, *inner, *weights.shape[2:][: len(signal.shape)]
        )
        x = (signal.x[:, None] * spread).sum(2)
        axis, frequencies = Axis.even("beam", "", beams), signal.channel_frequencies
        if frequencies is not None and len(set(frequencies)) == 1:
            axis = axis.but(unit="Hz", values=np.full(beams, frequencies[0]), is_even=False)
        became_complex = np.iscomplexobj(x) and not signal.is_complex
        return signal.but(
            x=x,
            channel_axes=(axis,),
            channel_names=None,
            quantity="amplitude" if became_complex else signal.quantity,
        )

    def draw(self, signal, dice):
        shape = [dice.pick([1, 2, 3, 11]), signal.channels, *signal.shape[-1:]][: dice.number(2, 3)]
        weights = noise(dice.random, 1, int(np.prod(shape)), dice.chance(0.5)).reshape(shape)
        return dice.save(np.abs(weights) if signal.has_levels else weights)

    def draw_change(self, signal, options, dice):
        return {"file": dice.save(np.flip(np.load(options)) * 2)}


def test_a_beam_that_is_steered_at_a_source_gains_the_number_of_antennas(agree, tmp_path):
    phases = np.exp(2j * np.pi * np.arange(16) * 0.137)
    graph = Graph(phases[:, None] * noise(np.random.default_rng(1), 1, 640, True), channels=16)
    np.save(tmp_path / "w.npy", [phases.conj(), np.eye(16)[0]])
    stages = ["fft", {"combine": str(tmp_path / "w.npy")}, "power", {"average": 10}]
    ((steered, one),) = graph.add("p", stages).signal.x
    assert steered == pytest.approx(16**2 * one, rel=1e-5)
    agree(graph)


@pytest.mark.parametrize("format", ["rf32_le", "ci8"])
def test_real_or_complex_weights_for_all_bins_or_for_each(agree, tmp_path, format):
    graph = Graph(7000, format=format, channels=[{"antenna": 3}, {"polarization": 2}])
    for number, (shape, is_complex) in enumerate(
        [((9, 6), False), ((2, 6), True), ((1, 6, 700), False), ((17, 6, 700), True)]
    ):
        path = tmp_path / f"{number}.npy"
        np.save(path, noise(graph.random, 1, int(np.prod(shape)), is_complex).reshape(shape))
        graph.add(f"p{number}", [{"combine": str(path)}], [2, 700])
    agree(graph)


@pytest.mark.parametrize(("format", "channels"), [("rf32_le", 9), ("ci8", 21), ("cf32_le", 2048)])
def test_many_beams_of_many_channels(agree, tmp_path, format, channels):
    graph = Graph(13 * 45, format=format, channels=channels)
    for number, (shape, is_complex) in enumerate([((9,), False), ((43, 13), True)]):
        shape = (shape[0], channels, *shape[1:])
        path = tmp_path / f"{number}.npy"
        np.save(path, noise(graph.random, 1, int(np.prod(shape)), is_complex).reshape(shape))
        graph.add(f"p{number}", [{"combine": str(path)}], 13)
    agree(graph)


def test_a_long_sum_of_like_terms_does_not_drift(process, tmp_path):
    samples = np.random.default_rng(1).uniform(1, 2, (2048, 16 * 40)).astype("f4")
    weights = np.random.default_rng(2).uniform(1, 2, (16, 2048))
    np.save(tmp_path / "w.npy", weights)
    beams = process(samples, [{"combine": "w.npy"}], frame=16).values
    assert_close(beams.transpose(1, 0, 2).reshape(16, -1), weights @ samples)


@pytest.mark.parametrize("shape", [(2,), (2, 3), (3, 2, 8), (1, 2, 8, 16)])
def test_weights_of_another_shape_are_refused(check, tmp_path, shape):
    np.save(tmp_path / "w.npy", np.ones(shape))
    refusal = check("[combine: w.npy]", input={"channels": 2}).stderr
    assert "c.yaml:8" in refusal
    assert f"[beams, 2] or [beams, 2, 16]; its table is {list(shape)}" in refusal
