"""`fold`"""

from fractions import Fraction

import numpy as np
import pytest
from harness import product, send, stream
from model import Stage
from reference import assert_close, frames_of, noise


class Fold(Stage):
    name, is_drawn = "fold", False

    @staticmethod
    def apply(values, turns, bins):
        """`values` has time first. A turn that is NaN is left out."""
        places = np.floor(np.asarray(turns, float) % 1 * bins + 1e-9)
        return np.stack([values[places == place].mean(0) for place in range(bins)], 1)


def test_a_real_pulsar_folds_to_its_known_profile(process, recordings):
    fold = {"fold": {"period": 0.163714, "bins": 64}}
    for frame in (1, 30):
        (profile,) = process(recordings / "GBT_J1807-0847.tim", [fold], frame=frame).values[0]
        assert (profile.argmax(), profile.shape) == (28, (64,))
        assert [profile.max(), np.median(profile)] == pytest.approx([3408.630, -34.992], abs=2e-3)


@pytest.mark.parametrize("precision", ["single", "double"])
def test_spectra_fold_by_the_middle_of_their_frames(process, weights, precision):
    samples = noise(np.random.default_rng(1), 2, 16 * 3000).astype("c8")
    fold = {"fold": {"period": "10.37ms", "bins": 7, "frames": 1100, "epoch": 123}}
    run = process(
        samples, ["fft", fold], frame=16, sample_rate=1e5, precision=precision, buffer="64KiB"
    )
    spectra = np.fft.fft(frames_of(samples.astype(complex), 16))
    turns = (16 * np.arange(3000) + 7.5 - 123) / 1037
    parts = [slice(first, first + 1100) for first in (0, 1100, 2200)]
    assert_close(
        run.values,
        np.stack([Fold.apply(spectra[part], turns[part], 7) for part in parts]),
        precision,
    )
    assert weights().sum(2) == pytest.approx(1)
    assert run.description["axes"][0] | {"step": 0} == {
        "name": "phase",
        "unit": "",
        "size": 7,
        "start": 0,
        "step": 0,
        "roll": 0,
    }


def test_a_switched_source_with_its_settling_left_out(process, weights):
    time = np.arange(64000)
    samples = np.where(time % 640 < 320, 3.0, 1.0) + 50 * (time % 320 < 40)
    fold = {"fold": {"period": "640ms", "bins": 2, "blank": "64ms"}}
    values = process(samples[None], ["fft", "magnitude", fold], frame=32, sample_rate=1000).values
    assert values[0, 0, :, 0] == pytest.approx([96, 32])
    assert weights()[0, 0, :, 0] == pytest.approx([0.4, 0.4])


def test_averages_fold_behind_a_ring(process):
    samples = noise(np.random.default_rng(2), 1, 8 * 4000, False).astype("f4")
    chain = ["fft", "power", {"average": 4}, {"fold": {"period": 1001, "bins": 5}}]
    powers = (
        (abs(np.fft.rfft(frames_of(samples.astype(float), 8))) ** 2).reshape(1000, 4, 1, 5).mean(1)
    )
    expected = Fold.apply(powers, (32 * np.arange(1000) + 15.5) / 1001, 5)
    assert_close(process(samples, chain, frame=8).values[0], expected)


POLYCO = """\
1807-0847  10-Apr-21  000000.00   59314.00000000000  112.380200 -0.512 -6.1
 12345678901.250000    6.108201234567    1    2    4  1400.000
  0.10000000000000000D-01 -0.30000000000000000D+00  0.20000000000000000D+00
  0.50000000000000000D-01
1807-0847  10-Apr-21  000200.00   59314.00138888889  112.380200 -0.512 -6.1
 12345679634.500000    6.108201234567    1    2    3  1400.000  0.123 0.4
  0.00000000000000000D+00  0.70000000000000000D+00 -0.10000000000000000D+00
"""


def polyco_turns(seconds):
    """Counted from the first span's middle."""
    late = seconds > 60.001
    own = seconds - late * float(Fraction("0.00138888889") * 86400)
    terms = np.where(
        late, np.polyval([-0.1, 0.7, 0.5], own / 60), np.polyval([0.05, 0.2, -0.3, 0.26], own / 60)
    )
    return np.where(seconds > 181, np.nan, terms + own * 6.108201234567)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_polyco_gives_the_phase_and_health_says_when_it_has_run_out(
    serve, device, tmp_path, ending
):
    (tmp_path / "polyco.dat").write_bytes(POLYCO.replace("\n", ending).encode())
    fold = {"fold": {"polyco": str(tmp_path / "polyco.dat"), "bins": 16}}
    keys = {"format": "rf32_le", "sample_rate": 499.9, "start_time": "2021-04-09T23:59:30Z"}
    daemon = serve(stream(product([fold], 100), **keys), device)
    reader = daemon.reader()
    samples = np.random.default_rng(3).standard_normal(120000, "<f4")
    send(daemon.input(), samples)
    turns = polyco_turns(np.arange(120000) / 499.9 - 30)
    assert_close(reader.segment().results[0], Fold.apply(samples[:, None].astype(float), turns, 16))
    assert daemon.has_problem("a polyco does not cover their time")
    assert daemon.stream()["unmodelled_values"] == np.isnan(turns).sum() > 0


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("    4  1400", "    5  1400", "polyco.dat:2: another number of coefficients"),
        ("0.50000000000000000D-01", "0.5O", "polyco.dat:4: field 1 must be a number"),
        ("1807-0847  10-Apr-21  0002", "0329+54 10-Apr-21 0002", "for several pulsars"),
        (POLYCO, POLYCO[:76], "begins with a name"),
    ],
    ids=["count", "letter", "pulsars", "cut"],
)
def test_a_broken_polyco_is_refused(check, tmp_path, old, new, words):
    (tmp_path / "polyco.dat").write_text(POLYCO.replace(old, new))
    assert words in check("[fold: {polyco: polyco.dat}]", frame=8, input={"sample_rate": 1}).stderr


@pytest.mark.parametrize("cut", [1, 4, 9])
def test_a_polyco_that_has_lost_its_end_is_refused(check, tmp_path, cut):
    (tmp_path / "polyco.dat").write_text(POLYCO.rstrip()[:-cut])
    refusal = check("[fold: {polyco: polyco.dat}]", frame=8, input={"sample_rate": 1}).stderr
    assert "cut short in its last number" in refusal


def test_an_epoch_in_utc_asks_for_the_recordings_time(process):
    fold = {"fold": {"period": 0.1, "bins": 2, "epoch": "2030-01-01T00:00:00Z"}}
    assert "--start-time gives" in process(np.ones((1, 999)), [fold], frame=1, sample_rate=99).said
