"""`quantize`"""

import numpy as np
import pytest
from harness import product, send, stream
from model import Stage, require
from reference import encode, noise


def quantize(values, bits=8, gain=1):
    limit = 2 ** (bits - 1) - 1
    parts = np.clip(np.rint(np.stack([values.real, values.imag]) * gain), -limit, limit)
    return parts[0] + 1j * parts[1] if np.iscomplexobj(values) else parts[0]


class Quantize(Stage):
    name, odds, followed_by = "quantize", 3, "magnitude"

    def apply(self, signal, bits, gain):
        require(signal.quantity == "amplitude" and not (signal.is_complex and len(signal.axes) > 2))
        # A value near the middle of two integers could go either way.
        scaled = np.stack([signal.x.real, signal.x.imag]) * gain
        require(abs(scaled % 1 - 0.5).min() > 1e-5 * abs(scaled).max())
        return signal.but(x=quantize(signal.x, bits, gain), unit="counts")

    def draw(self, signal, dice):
        require(abs(signal.x).max() > 0)
        return {"bits": dice.pick([2, 3]), "gain": float(2.71 / abs(signal.x).max())}


@pytest.mark.parametrize(("bits", "dtype"), [(4, "|i1"), (8, "|i1"), (12, "<i2")])
def test_results_are_integers_and_what_is_clipped_is_counted(serve, device, bits, dtype):
    data, values = encode(noise(np.random.default_rng(1), 3, 6400), "ci16")
    gain = 2**bits
    chain = [{"quantize": {"bits": bits, "gain": gain}}, {"slice": [[0, 64]]}]
    daemon = serve(stream(product(chain, 64), format="ci16", channels=3), device)
    reader = daemon.reader()
    send(daemon.input(), data)
    results = reader.segment().results
    assert (reader.description["dtype"], reader.description["shape"]) == (dtype, [3, 64, 2])
    expected = quantize(values, bits, gain).reshape(3, 100, 64).swapaxes(0, 1)
    assert np.array_equal(results[..., 0] + 1j * results[..., 1], expected)
    clipped = sum(
        (abs(np.rint(gain * part)) > gain / 2 - 1).sum() for part in (values.real, values.imag)
    )
    assert daemon.stream()["clipped_values"] == clipped > 0


def test_dither_keeps_a_weak_level_and_is_the_same_however_it_is_cut(process):
    level = np.full((2, 2**17), 0.3 - 0.1j)
    dithered = {"quantize": {"dither": True}}
    values = process(level, [dithered], frame=64).values
    assert values.mean((0, 1, 2)) == pytest.approx([0.3, -0.1], abs=0.004)
    for one, other in [
        (values[:, 0], values[:, 1]),
        (values[1:], values[:-1]),
        (values[..., 0], values[..., 1]),
    ]:
        centred = [(each - each.mean(0)).ravel() for each in (one, other)]
        assert abs(np.corrcoef(*centred)[0, 1]) < 0.02
    part = process(level, [dithered, {"slice": [[5, 9]]}], frame=64, buffer="64KiB").values
    assert np.array_equal(part, values[:, :, 5:9])


def test_integers_pass_through_a_ring(serve, device):
    data, values = encode(noise(np.random.default_rng(2), 1, 64 * 40), "ri16")
    products = {
        "p": product([{"average": 1}, {"quantize": {"gain": 128}}], 64),
        "later": product([{"average": 40}], 64) | {"from": "p"},
    }
    del products["later"]["frame"]
    daemon = serve(stream(products, format="ri16"), device)
    readers = [daemon.reader("s", name) for name in products]
    send(daemon.input(), data)
    expected = quantize(values, 8, 128).reshape(40, 1, 64)
    assert np.array_equal(readers[0].segment().results, expected)
    assert readers[1].segment().results[0] == pytest.approx(expected.mean(0), abs=1e-5)


def test_a_missing_value_is_0_with_a_weight_of_0(process, weights):
    samples = noise(np.random.default_rng(3), 1, 16 * 512)
    samples += np.exp(2j * np.pi * 3 / 16 * np.arange(16 * 512))
    chain = ["fft", {"excise": {"frames": 256, "false_alarm": 1e-9}}]
    for more, rows in ([], 512), ([{"average": 128}], 4):
        values = process(samples, [*chain, *more, {"quantize": {"gain": 20}}], frame=16).values
        expected = np.ones((rows, 1, 16, 2))
        expected[:, :, 3] = 0
        assert np.array_equal(weights(), expected)
        assert not values[:, :, 3].any()
        assert values.any()
