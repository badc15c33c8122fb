"""`dedisperse`, on samples and on spectra."""

import numpy as np
import pytest
from model import Stage
from reference import assert_close, frames_of, noise


def lag(frequency):
    """In seconds, for a DM of 1."""
    return 1e12 / 2.41e-4 / frequency**2


class Dedisperse(Stage):
    name, is_drawn = "dedisperse", False

    @staticmethod
    def apply(spectra, frequencies, step, dms, count):
        """The first `count` sums of [time, channels, bins], as [time, channels, dms]."""
        shifts = np.rint(np.c_[dms] * (lag(frequencies) - lag(frequencies.max())) / step).astype(
            int
        )
        bins = np.arange(len(frequencies))
        return np.stack(
            [spectra[np.arange(count)[:, None] + each, :, bins].sum(1) for each in shifts], -1
        )


@pytest.mark.parametrize(("real", "direction"), [(False, 1), (False, -1), (True, 1), (True, -1)])
def test_samples_come_back_as_they_left_the_pulsar(process, real, direction):
    rate, carrier, dm, count = 2e6, 400e6, 12.5, 2**17
    offsets = (np.fft.rfftfreq if real else np.fft.fftfreq)(count, 1 / rate)
    middle = carrier + real * direction * rate / 4
    sky = carrier + direction * offsets
    spectrum = noise(np.random.default_rng(1), 2, len(offsets)) * (
        abs(sky - middle) < (0.24 if real else 0.48) * rate
    )
    turns = direction * dm * lag(middle) * (sky - middle) ** 2 / sky
    inverse = np.fft.irfft if real else np.fft.ifft
    sent, received = inverse(spectrum), inverse(spectrum * np.exp(2j * np.pi * turns))
    flags = {
        "sample_rate": rate,
        "center_frequency": carrier,
        "sideband": "upper" if direction > 0 else "lower",
    }
    run = process(received, [{"dedisperse": dm}], frame=256, **flags)
    start = round(run.description["axes"][0]["start"] * rate)
    ours = run.channels()
    assert ours.shape[1] > 0.8 * count
    assert abs(ours - sent[:, start:][:, : ours.shape[1]]).max() < 1e-3 * abs(sent).max()
    assert_close(
        process(received, [{"dedisperse": dm}], frame=256, buffer="384KiB", **flags).values,
        run.values,
    )


def test_a_pulse_that_comes_later_at_lower_frequencies_is_gathered_in_each_subband(process):
    rate, dm, time = 1e6, 30, np.arange(2**16) / 1e6
    samples = np.zeros((3, len(time)), complex)
    for row, centre in zip(samples, (599e6, 600e6, 601e6), strict=True):
        for offset in (-3e5, 0, 3e5):
            arrival = 0.03 + dm * (lag(centre + offset) - lag(centre))
            row += np.exp(-(((time - arrival) / 4e-5) ** 2) + 2j * np.pi * offset * time)
    flags = {
        "sample_rate": rate,
        "center_frequency": 600e6,
        "subband_width": 1e6,
        "channels": "[subband: 3]",
    }
    run = process(samples, [{"dedisperse": dm}, "power"], frame=64, **flags)
    powers = run.channels()
    near = abs(run.description["axes"][0]["start"] + time[: powers.shape[1]] - 0.03) < 1e-4
    assert (powers[:, near].sum(1) > 0.99 * powers.sum(1)).all()


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("dm", [70.3, [0, 150, 33.3, 33.4]], ids=["one", "list"])
def test_listed_trials_are_the_plain_sums_of_shifted_bins(process, dm, precision):
    samples = noise(np.random.default_rng(2), 2, 50 * 4 * 6000).astype("c8")
    chain = ["fft", "power", {"average": 4}, {"dedisperse": {"dm": dm}}]
    run = process(
        samples, chain, frame=50, sample_rate=2e6, center_frequency=3e8, precision=precision
    )
    powers = (
        (abs(np.fft.fft(frames_of(samples.astype(complex), 50))) ** 2)
        .reshape(6000, 4, 2, 50)
        .mean(1)
    )
    frequencies = 3e8 + np.fft.fftfreq(50, 1 / 2e6)
    sweep = round(np.max(dm) * (lag(frequencies.min()) - lag(frequencies.max())) / 1e-4)
    expected = Dedisperse.apply(powers, frequencies, 1e-4, np.atleast_1d(dm), 6000 - sweep)
    assert_close(run.values, expected if isinstance(dm, list) else expected[..., 0], precision)
    assert run.description["samples_per_result"] == 200


def test_the_real_burst_has_its_known_sum(process, recordings):
    sums = process(recordings / "28.fil", [{"dedisperse": 475.284}]).values[:, 0]
    assert (len(sums), sums.argmax(), sums.max(), np.median(sums)) == (
        5120 - 494,
        1602,
        47540,
        42797,
    )


def test_a_range_follows_every_track_closely_and_does_not_depend_on_the_blocks(process):
    frequencies, step = 8e8 - 4e6 * np.arange(77), 2e-3
    lags = (lag(frequencies) - lag(frequencies[0])) / step
    flags = {
        "channels": 1,
        "bins": 77,
        "bin_width": -4e6,
        "center_frequency": 8e8,
        "sample_rate": 1 / step,
    }
    chain = [{"dedisperse": {"from": 3, "to": 300}}]
    # With one value in each bin, a trial's series shows how far from the track each bin is read.
    for dm in (3, 11, 60, 300):
        spectra = np.zeros((9000, 77))
        spectra[np.rint(2000 + dm * lags).astype(int), np.arange(77)] = 1
        run = process(spectra.reshape(1, -1), chain, **flags)
        dms = np.array(run.description["axes"][0]["values"])
        trial = abs(dms - dm).argmin()
        series, smear = run.values[:, 0, trial], max(1, dm * lags[-1] / 77)
        assert series.sum() == pytest.approx(77)
        errors = np.arange(len(series)) - 2000
        middle = np.average(errors, weights=series)
        assert abs(middle) < smear
        assert np.sqrt(np.average((errors - middle) ** 2, weights=series)) < 0.7 * smear
    assert (dms[0], dms[-1]) == (3, 300)
    assert np.diff(dms)[0] * lags[-1] == pytest.approx(1)
    spectra = np.random.default_rng(3).integers(0, 99, (1, 77 * 12000)).astype(float)
    whole = process(spectra, chain, **flags).values
    assert np.array_equal(process(spectra, chain, buffer="1280KiB", **flags).values, whole)


@pytest.mark.parametrize(
    ("stages", "keys", "words"),
    [
        ("[dedisperse: 10]", {"center_frequency": 0}, "a band above 0 Hz"),
        ("[dedisperse: 1e6]", {"center_frequency": 3e7}, "has a sweep of"),
        ("[dedisperse: [1, 2]]", {}, "put fft and power before it"),
        ("[fft, dedisperse: 10]", {}, "or else a spectrum's powers"),
        ("[fft, power, dedisperse: 1e6]", {"center_frequency": 3e7}, "no ring holds"),
        ("[fft, power, excise, average: 256, dedisperse: 1]", {}, "without weights"),
        ("[fft, power, average: {frames: 1s, align: utc}, dedisperse: 1]", {}, "at even times"),
        ("[fft, power, dedisperse: {from: 5, to: 5}]", {}, "above from"),
    ],
)
def test_what_cannot_be_dedispersed_is_refused(check, stages, keys, words):
    band = {"format": "ci8", "sample_rate": 1e6, "center_frequency": 1e9} | keys
    assert words in check(stages, frame=64, input=band).stderr
