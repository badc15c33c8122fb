"""`excise`"""

import re

import numpy as np
import pytest
from harness import product, send, stream
from model import Stage
from reference import assert_close, frames_of


class Excise(Stage):
    name, is_drawn = "excise", False

    @staticmethod
    def apply(spectra, frames, lowest, highest):
        runs = spectra[: len(spectra) // frames * frames].reshape(-1, frames, *spectra.shape[1:])
        powers = abs(runs) ** 2
        spread = frames * (powers**2).sum(1, keepdims=True) / powers.sum(1, keepdims=True) ** 2 - 1
        kurtosis = (frames + 1) / (frames - 1) * spread
        kept = np.where((kurtosis >= lowest) & (kurtosis <= highest), runs, np.nan)
        return kept.reshape(-1, *spectra.shape[1:])


def gaussian(seed, *shape):
    return np.random.default_rng(seed).standard_normal((*shape, 2), "<f4").view("<c8")[..., 0]


@pytest.fixture
def limits(check):
    def find(**options):
        told = check(f"[fft, excise: {options}]", status=0, frame=16).stdout
        return [float(each) for each in re.search(r"kurtosis kept +(\S+) to (\S+)", told).groups()]

    return find


@pytest.mark.parametrize(("frames", "share"), [(32, 0.02), (64, 0.01), (256, 0.01), (1024, 0.05)])
def test_noise_loses_the_share_that_was_asked_for(process, weights, frames, share):
    chain = [
        "fft",
        "power",
        {"excise": {"frames": frames, "false_alarm": share}},
        {"average": "all"},
    ]
    process(gaussian(frames, 1, 2**22), chain, frame=64)
    assert 1 - weights().mean() == pytest.approx(share, rel=0.25)


def test_interference_is_left_out_of_averages_that_do_not_line_up_with_the_runs(
    serve, device, limits
):
    samples = gaussian(1, 2, 32 * 5000)
    samples[0, 20000:60000] += 2 * np.exp(2j * np.pi * 5 / 32 * np.arange(40000))
    samples[1, 90000:90100] *= 20
    excise = {"excise": {"frames": 64}}
    products = {
        "powers": product(["fft", "power", excise, {"average": 300}], 32, overlap=8),
        "pairs": product(["fft", excise, {"cross": [[0, 1]]}, {"average": 300}], 32, overlap=8),
    }
    daemon = serve(stream(products, channels=2, buffer="128KiB"), device)
    readers = {name: daemon.reader("s", name) for name in products}
    send(daemon.input(), samples.T.copy())
    kept = Excise.apply(
        np.fft.fft(frames_of(samples.astype(complex), 32, 8)), 64, *limits(frames=64)
    )
    assert np.isnan(kept[900:2400, 0, 5]).mean() > 0.95
    for name, values in {
        "powers": abs(kept) ** 2,
        "pairs": kept[:, :1].conj() * kept[:, 1:],
    }.items():
        segment = readers[name].segment()
        assert sum(segment.frames) == len(kept)
        parts = np.split(values, range(300, len(values), 300))
        shares = np.stack([1 - np.isnan(part).mean(0) for part in parts])
        assert np.concatenate([each["weights"] for each in segment.data]) == pytest.approx(
            shares, abs=1e-6
        )
        sums = np.stack([np.nansum(part, 0) / len(part) for part in parts])
        assert_close(np.nan_to_num(segment.results) * shares, sums)


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ("[excise]", "put fft before it"),
        ("[fft, power, average: 4, excise]", "put it before the reduction"),
        ("[fft, power, excise, average: {frames: 1s, align: utc}]", "takes in runs"),
        ("[fft, power, sum: channel, excise]", "before any sum or db"),
        ("[fft, power, rebin: 2, shift, excise]", "before any sum or db"),
        ("[fft, power, db, excise]", "before any sum or db"),
        ("[fft, excise: 8]", "from 32 to 65536"),
    ],
)
def test_what_it_cannot_judge_is_refused(check, stages, words):
    assert words in check(stages, frame=16, input={"sample_rate": 1000}).stderr
