"""All pairs of many channels, and beams of them. On a GPU the pairs are products of matrices."""

import numpy as np
import pytest
from harness import product, send, stream
from reference import assert_close, encode, frames_of, noise


def visibilities(spectra, frames):
    first, second = np.triu_indices(spectra.shape[1])
    parts = (
        part.transpose(2, 1, 0) for part in np.split(spectra, range(frames, len(spectra), frames))
    )
    return np.stack(
        [(part.conj() @ part.swapaxes(1, 2))[:, first, second].T / part.shape[2] for part in parts]
    )


def results_of(daemon, data):
    reader = daemon.reader()
    send(daemon.input(), data)
    return reader.segment().results


@pytest.mark.parametrize(
    ("channels", "frame", "frames", "count"),
    [(8, 5, 3, 100), (9, 40, 700, 1500), (64, 17, 1500, 1500), (130, 4, 300, 650)],
)
def test_every_pair_is_as_exact_beside_a_far_stronger_one(
    serve, device, channels, frame, frames, count
):
    made = 0.01 * noise(np.random.default_rng(channels), channels, frame * count)
    made += 0.7 * np.exp(
        2j * np.pi * (np.arange(frame * count) / frame + np.arange(channels)[:, None] / 7)
    )
    data, values = encode(made, "ci16")
    scale = 10.0 ** np.linspace(-6, 6, channels)
    chain = ["fft", "shift", {"cross": "all"}, {"average": frames}]
    daemon = serve(
        stream(product(chain, frame), format="ci16", channels=channels, scale=scale.tolist()),
        device,
    )
    first, second = np.triu_indices(channels)
    ours = results_of(daemon, data) / (scale[first] * scale[second])[:, None]
    expected = visibilities(np.fft.fftshift(np.fft.fft(frames_of(values, frame)), -1), frames)
    assert_close(ours, expected)
    assert not ours[:, first == second].imag.any()


@pytest.mark.parametrize(("channels", "count"), [(12, 4096), (2048, 2)])
def test_sums_of_bytes_are_exact_in_double_precision(serve, device, channels, count):
    made = np.random.default_rng(1).integers(-127, 128, (count * 2, channels, 2)).astype("i1")
    made[:, :3] = 127
    chain = ["quantize", {"cross": "all"}, {"average": count}]
    keys = {"format": "ci8", "counts": True, "channels": channels}
    daemon = serve(stream(product(chain, 2, precision="double"), **keys), device)
    values = made.astype(float).view(complex)[..., 0].T
    assert np.array_equal(results_of(daemon, made), visibilities(frames_of(values, 2), count))


def test_a_beam_of_n_antennas_gains_n(serve, device, tmp_path):
    random, antennas = np.random.default_rng(2), 48
    phases = np.exp(2j * np.pi * random.random(antennas))
    tone = np.exp(2j * np.pi * 5 / 16 * np.arange(16 * 3001))
    samples = noise(random, antennas, len(tone)) + phases[:, None] * tone
    np.save(tmp_path / "w.npy", np.stack([np.eye(antennas)[0], phases.conj()]))
    chain = ["fft", {"combine": str(tmp_path / "w.npy")}, "power", {"average": "all"}]
    daemon = serve(stream(product(chain, 16), channels=antennas), device)
    (powers,) = results_of(daemon, samples.T.astype("<c8", order="C"))
    floors = np.delete(powers, 5, 1).mean(1)
    alone, beam = powers[:, 5] / floors - 1
    assert beam / alone == pytest.approx(antennas, rel=0.03)
