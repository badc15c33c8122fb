"""`bands`"""

import numpy as np
import pytest
import scipy.signal
from graphs import Graph
from model import Axis, Stage, require
from reference import assert_close, noise
from test_weighting import common_frequency

DENSITY = [{"window": "hann"}, "fft", {"power": "density"}]
AVERAGED = [*DENSITY, {"average": "all"}]


def band_powers(density, frequencies, width, ranges):
    low, high = np.transpose(ranges)[..., None]
    inside = np.minimum(high, frequencies + width / 2) - np.maximum(low, frequencies - width / 2)
    return density @ inside.clip(0).T


class Bands(Stage):
    name, odds, usual, works_on_slabs = "bands", 3, (3.7, 1), False

    def apply(self, signal, ranges):
        old, offset = signal.axes[-1], common_frequency(signal)
        return signal.but(
            x=band_powers(signal.x, old.values, abs(old.step), np.subtract(ranges, offset)),
            axes=(
                *signal.axes[:-1],
                Axis("band", "Hz", np.mean(ranges, 1) - offset, is_even=False),
            ),
            unit=signal.unit.removesuffix("/Hz"),
        )

    def draw(self, signal, dice):
        require(signal.axes and signal.unit.endswith("/Hz") and not signal.is_complex)
        axis = signal.axes[-1]
        require(signal.quantity == "power" and axis.unit == "Hz" and axis.is_even and axis.size > 1)
        # Beside a high carrier, a double holds a bin's edge to 1e-12 of a bin only if it is exact.
        highest = abs(axis.values + common_frequency(signal)).max()
        require(highest < 1e3 * abs(axis.step) or float(1024 * axis.step).is_integer())
        ends = dice.random.uniform(axis.values.min(), axis.values.max(), (dice.number(1, 4), 2))
        return (np.sort(ends) + common_frequency(signal)).tolist()


@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_a_bin_counts_by_its_share(agree, sideband):
    graph = Graph(1280, center_frequency=1e6, channels=2, sideband=sideband)
    ranges = (1e6 + np.array([[-500, -3], [-3, 4.5], [1, 2], [-100, 490]])).tolist()
    graph.add("p", [*DENSITY, {"bands": ranges}, {"average": 3}])
    graph.add("shifted", [*DENSITY, {"average": 3}, "shift", {"bands": ranges}, "db"])
    agree(graph)


@pytest.mark.parametrize(
    ("is_complex", "whole"), [(True, [-500, 500]), (False, [-7.8125, 507.8125])]
)
def test_the_whole_band_has_all_the_power(process, is_complex, whole):
    samples = noise(np.random.default_rng(1), 1, 640, is_complex)
    chain = ["fft", {"power": "density"}, {"average": "all"}, {"bands": {"ranges": {"all": whole}}}]
    run = process(samples, chain, frame=64, sample_rate=1000)
    assert run.values.item() == pytest.approx(np.mean(abs(samples) ** 2), rel=1e-6)
    (axis,) = run.description["axes"]
    assert (axis["labels"], axis["edges"], run.description["unit"]) == (["all"], [whole], "FS^2")


@pytest.mark.parametrize("fraction", [1, 3, 6, 12, 24])
def test_octaves_have_the_centres_and_edges_of_the_standard(process, fraction):
    samples = noise(np.random.default_rng(2), 2, 65536, False)
    run = process(
        samples, [*AVERAGED, {"bands": {"octave": fraction}}], frame=8192, sample_rate=48e3
    )
    centres = 1000 * 10 ** (0.3 * (np.arange(-300, 300) + (fraction % 2 == 0) / 2) / fraction)
    edges = np.outer(centres, 10 ** (np.array([-0.15, 0.15]) / fraction))
    kept = (np.diff(edges)[:, 0] >= 48e3 / 8192) & (edges[:, 1] <= 24e3)
    (axis,) = run.description["axes"]
    assert np.allclose(axis["values"], centres[kept], rtol=1e-12)
    assert np.allclose(axis["edges"], edges[kept], rtol=1e-12)
    assert len(set(axis["labels"])) == kept.sum()
    hertz, density = scipy.signal.welch(samples, 48e3, "hann", 8192, 0, detrend=False)
    assert_close(run.values[0], band_powers(density, hertz, hertz[1], edges[kept]))


def test_third_octaves_have_their_nominal_names(process):
    bands = {"bands": {"octave": 3, "from": 20, "to": "1.25kHz"}}
    run = process(np.ones((1, 1024)), [*AVERAGED, bands], sample_rate=48e3)
    names = run.description["axes"][0]["labels"]
    assert names[:4] + names[-3:] == [
        "20 Hz",
        "25 Hz",
        "31.5 Hz",
        "40 Hz",
        "800 Hz",
        "1 kHz",
        "1.25 kHz",
    ]
    assert "the band at 20 Hz is narrower than a bin" in run.said


def test_a_missing_bin_lowers_only_the_weight_of_its_band(process, weights):
    samples = np.random.default_rng(3).normal(size=(1, 2048, 2)) @ [1, 1j] + 30
    excise = {"excise": {"frames": 128, "false_alarm": 1e-9}}
    chain = ["fft", {"power": "density"}, excise, {"average": "all"}]
    bands = {"bands": [[-1.5, 2.5], [2.5, 6], [-0.4, 0.4]]}
    values = process(samples, [*chain, bands], frame=16, sample_rate=16).values
    assert weights().ravel().tolist() == [0.75, 1, 0]
    assert values.ravel()[:2] == pytest.approx([3 / 8, 3.5 / 8], rel=0.2)
    assert np.isnan(values.ravel()[2])


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        (
            "power: density, bands: [[100, 600]]",
            'band "100 Hz to 600 Hz", from 100 Hz to 600 Hz, but',
        ),
        ("power: spectrum, bands: [[1, 2]]", "put power: density before it"),
        ("power: density, db, bands: [[1, 2]]", "and db behind it"),
        ("power: density, bands: [[2, 1]]", "its lowest frequency and then its highest"),
        ("power: density, bands: [[1, 2], [1, 2]]", "is there twice"),
        ("power: density, bands: {octave: 2}", "1, 3, 6, 12"),
        ("power: density, bands: {octave: 1, to: 1kHz}", "but the spectrum reaches from"),
    ],
)
def test_refusals(check, stages, words):
    assert words in check(f"[fft, {stages}]", frame=64, input={"sample_rate": 1000}).stderr
