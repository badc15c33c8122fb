"""`delay`, and an array that follows a moving source with it."""

import os
import signal as signals
from dataclasses import replace

import numpy as np
import pytest
from harness import connect, product, send, spectrad, stream, wait_for
from model import Stage, require
from reference import noise

RATE, CENTRE = 1e6, 1.4204e9


class Delay(Stage):
    name, odds, opening, followed_by = "delay", 0, (0, 1 / 4), "fft"
    works_on_slabs, spreads_errors = False, True

    def apply(self, signal, seconds, limit):
        framing, (time, *others) = signal.framing, signal.axes
        require(framing and not others and not signal.history)
        reach = int(np.ceil(limit * signal.rate))
        require(all(x.shape[1] > 2 * reach for _, x in framing.segments))
        shifts = np.rint(np.array(seconds) * signal.rate).astype(int)
        segments = [
            (
                first,
                np.stack(
                    [
                        row[reach - shift : len(row) - reach - shift]
                        for row, shift in zip(x, shifts, strict=True)
                    ]
                ),
            )
            for first, x in framing.segments
        ]
        fields = replace(framing, segments=segments, reach=2 * reach).cut(time.size)

        def turn(spectra):
            require(signal.is_complex or spectra.axes[0].spectrum == "half")
            offsets = spectra.channel_frequencies
            mixed = spectra.axes[0].values - time.carrier
            sky = spectra.axes[0].values + (0 if offsets is None else offsets[:, None])
            turns = sky * np.c_[seconds] - mixed * np.c_[shifts] / signal.rate
            return spectra.but(x=spectra.x * np.exp(-2j * np.pi * time.direction * turns))

        axes = (time.but(values=time.values + reach / signal.rate),)
        return signal.but(axes=axes, after_transform=turn, **fields)

    def draw(self, signal, dice):
        # The model's phases are good to 1e-16 of their turns.
        require(abs(signal.axes[-1].carrier) < 1e6 and signal.channel_frequencies is None)
        samples = dice.random.uniform(-9, 9, signal.channels)
        return {"seconds": (samples / signal.rate).tolist(), "limit": 9.5 / signal.rate}


def sky(delays, rates, samples, real=False, direction=1):
    """Noise from one source, as antennas get it whose delays grow at those rates."""
    offsets, time = np.fft.fftfreq(samples, 1 / RATE), np.arange(samples) / RATE
    spectrum = noise(np.random.default_rng(4), 1, samples) * (abs(offsets) < 0.47 * RATE)
    spectrum *= (offsets > 0.03 * RATE) | (not real)
    delayed = spectrum * np.exp(-2j * np.pi * offsets * np.c_[delays])
    growth = np.c_[rates] * time
    rows = np.fft.ifft(delayed) - growth * np.fft.ifft(delayed * 2j * np.pi * offsets)
    rows *= np.exp(-2j * np.pi * direction * CENTRE * (np.c_[delays] + growth)) * samples**0.5
    return rows.real if real else rows


def assert_coherent(products):
    """Of [results, pairs, bins], with the pairs of three antennas."""
    for pair, own, other in (1, 0, 3), (2, 0, 5), (4, 3, 5):
        powers = np.sqrt(products[:, own].real * products[:, other].real)
        lit = powers > 0.05 * powers.mean()
        coherence = (products[:, pair] / powers)[lit]
        assert lit.mean() > 0.5
        assert abs(coherence).min() > 0.99
        assert abs(np.angle(coherence, deg=True)).max() < 1


DELAYS, RATES = np.array([0, 3000.37e-6, -4500.81e-6]), np.array([0, 2e-8, -1.3e-8])
CORRELATE = [{"polyphase": 4}, "fft", {"cross": "all"}, {"average": 250}]


@pytest.mark.parametrize(
    ("real", "sideband", "more"),
    [
        (False, "upper", []),
        (True, "upper", []),
        (False, "lower", []),
        (True, "lower", []),
        (False, "upper", [{"zoom": {"frequency": [CENTRE + 1e5], "decimate": 2}}]),
    ],
)
def test_the_fringes_of_a_moving_source_stand_still(process, real, sideband, more):
    samples = sky(DELAYS, RATES, 2**17, real, -1 if sideband == "lower" else 1)
    # What reaches an antenna later has to be read later, when its delay has grown a little more.
    delay = {"delay": {"seconds": (-DELAYS * (1 + RATES)).tolist(), "rate": (-RATES).tolist()}}
    flags = {"frame": 64, "sample_rate": RATE, "center_frequency": CENTRE, "sideband": sideband}
    assert_coherent(process(samples, [delay, *more, *CORRELATE], **flags).values[:-1])


def test_whole_samples_step_within_a_block_and_with_any_ring(process):
    ramp = np.arange(20000.0)[None]
    chain = [{"delay": {"rate": 1e-3, "limit": 25}}, "fft", "magnitude"]
    firsts = process(ramp, chain, frame=8, precision="double").values[:, 0, 0] / 8 - 3.5
    delays = 25 + 8 * np.arange(len(firsts)) - firsts
    assert abs(delays - 1e-3 * (8 * np.arange(len(firsts)) + 28.5)).max() < 0.56
    assert np.unique(np.rint(delays)).tolist() == list(range(21))
    small = process(ramp, chain, frame=8, precision="double", buffer="64KiB").values
    assert np.array_equal(small[:, 0, 0] / 8 - 3.5, firsts)


def model(stretches, separator=" ", ending="\n"):
    rows = [
        "# The first stretch begins at sample 0.",
        separator.join(["From", "to", "channel", "c0", "c1"]),
    ]
    for start, end in stretches:
        times = [f"2030-01-01T00:00:{each:09.6f}Z" for each in (start, end)]
        for channel, (delay, rate) in enumerate(zip(DELAYS, RATES, strict=True)):
            numbers = [channel, -(delay * (1 + rate) + rate * start), -rate]
            rows.append(separator.join([*times, *map(str, numbers)]))
    return ending.join([*rows, "", ""]).encode()


def test_a_model_is_replaced_live_outlasts_a_death_and_runs_out(serve, device, tmp_path):
    (tmp_path / "first").write_bytes(model([(0, 0.031), (0.031, 0.07)]))
    (tmp_path / "next").write_bytes(model([(0.04, 0.06), (0.06, 0.09), (0.09, 0.12)], ";", "\r\n"))
    keys = {"channels": 3, "sample_rate": RATE, "center_frequency": CENTRE}
    chain = [{"delay": {"file": str(tmp_path / "first")}}, *CORRELATE]
    config = stream(product(chain, 64), start_time="2030-01-01T00:00:00Z", **keys)
    daemon = serve(config, device, control=str(tmp_path / "control"))
    reader = daemon.reader()
    samples = sky(DELAYS, RATES, 150000).T.astype("<c8", order="C")
    with connect(daemon.input()) as sender:
        sender.sendall(samples[:40000])
        spectrad(
            "set",
            "s/p/delay",
            f"file={tmp_path / 'next'}",
            "--at",
            50001,
            "--socket",
            tmp_path / "control",
        )
        os.kill(daemon.health()["devices"][0]["pid"], signals.SIGKILL)
        sender.sendall(samples[40000:])
    results = reader.segment().results
    assert_coherent(results[:6])
    assert np.isnan(results[7:].real).all()
    assert daemon.has_problem("p has values that are NaN, because a delay is past its limit, or")


def test_a_delay_that_grows_past_its_limit_is_nan_in_its_own_channel(serve, device):
    chain = [{"delay": {"rate": [0, 0.01], "limit": 20}}, "fft", "magnitude"]
    daemon = serve(stream(product(chain, 16), channels=2), device)
    reader = daemon.reader()
    send(daemon.input(), np.ones((4000, 2), "<c8"))
    lost = np.isnan(reader.segment().results).all(2)
    assert not lost[:, 0].any()
    assert np.array_equal(np.flatnonzero(lost[:, 1]), np.arange(127, len(lost)))
    wait_for(lambda: daemon.stream()["unmodelled_values"] == 16 * lost.sum())


@pytest.mark.parametrize(
    ("stages", "rows", "words"),
    [
        ("[window: hann, delay, fft]", "", "has to come first"),
        ("[delay: 1, power]", "", "needs fft between delay and any reduction"),
        ("[delay: 1, average: 2, fft]", "", "needs fft between delay and any reduction"),
        ("[delay: 1, sum: channel, fft]", "", "has to come before sum"),
        ("[delay: [1, 2, 3], fft]", "", "has delays for 3 channels, and the stream has 2"),
        ("[delay: {seconds: 9, limit: 8}, fft]", "", "past its limit"),
        ("[delay: 1e9, fft]", "", "samples either way, and the limit is"),
        (
            "[delay: {file: m}, fft]",
            "0 1 0 0\n0 1 1 0\n1 2 1 0",
            "m:3: this stretch of time has no row for channel 0",
        ),
        ("[delay: {file: m}, fft]", "0 2 0 0\n1 3 0 0", "m:2: this stretch of time begins before"),
        ("[delay: {file: m}, fft]", "0 1 0 0,5\n", "m:1: the row has commas and spaces"),
        ("[delay: {file: m}, fft]", "0;1;0;0,5\n", "m:1: field 4 has a comma"),
        ("[delay: {file: m}, fft]", "0,1,0,,1\n", "m:1: field 4 must be a number"),
        ("[delay: {file: m}, fft]", "0 2030-01-01T00:00:00Z 0 0", "the same kind in every row"),
    ],
)
def test_what_would_give_a_wrong_delay_is_refused(check, tmp_path, stages, rows, words):
    (tmp_path / "m").write_text(rows)
    assert words in check(stages, frame=16, input={"channels": 2}).stderr


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("from,to,channel,c1,c0\n0,1,0,0,1\n", "m:1: field 4 must be c0"),
        ("0,1,0,0,#N/A\n", "m:1: field 5 must be a number"),
        ("#one\n0 1 0 0 # two\n0\t1\t1\t0\t#VALUE!\n", "m:3: field 5 must be a number"),
    ],
)
def test_a_spreadsheets_other_order_or_error_is_not_misread(check, tmp_path, model, words):
    (tmp_path / "m").write_text(model)
    assert words in check("[delay: {file: m}, fft]", frame=8, input={"sample_rate": 1}).stderr
