"""`when_missing: flag`: lost samples are left out of their sums, and results carry weights."""

import json
import warnings
from contextlib import closing

import numpy as np
import pytest
import spectrad as client
from descriptor_store import RestartingDaemon
from framed_sender import Sender
from harness import ANY_PORT, product, spectrad, stream, wait_for
from reference import TOLERANCE, noise

WAITING = [{"listen": ANY_PORT, "when_slow": "wait"}]
FRAMES, CHANNELS, SIZE = 96, 3, 64
LOST = [(70, 71), (5 * SIZE, 7 * SIZE), (16 * SIZE - 1, 24 * SIZE), (90 * SIZE + 3, 91 * SIZE + 3)]
BEAMS = np.array([[1, 1j, 2], [0, 1, -1]])

# Channel 1 is missing from every third frame too.
SOME_MISSING = {"kernel": "channel == 1 && frame % 3 == 0 ? Complex(0, 0) / Real(0) : x"}


def flagging(products, **keys):
    return stream(products, **{"protocol": "framed", "when_missing": "flag"} | keys)


def send_with_losses(sender, samples, lost, first=0, end=None):
    """`samples` is [samples, channels], as it is stored."""
    end = end or len(samples)
    for start, stop in [*lost, (end, end)]:
        payload = samples[first:start].tobytes()
        sender.say(payload, type="data", first_sample=first, bytes=len(payload))
        if stop > start:
            sender.say(type="gap", first_sample=start, samples=stop - start)
        first = stop


def mean_of(values, weights, frames):
    """The weighted mean of each so many frames, and its weight."""
    shape = (-1, frames, *values.shape[1:])
    total = weights.reshape(shape).sum(1)
    return np.nansum((values * weights).reshape(shape), 1) / total, total / frames


def expectations(samples):
    """For each product: its keys, and the values and weights that it has to give."""
    x = samples.astype(complex)
    for start, stop in LOST:
        x[start:stop] = np.nan
    spectra = np.fft.fft(x.reshape(FRAMES, SIZE, CHANNELS).transpose(0, 2, 1))
    there, powers = 1.0 * ~np.isnan(spectra), abs(spectra) ** 2
    some = spectra.copy()
    some[::3, 1] = np.nan
    some_there = 1.0 * ~np.isnan(some)
    shares = abs(BEAMS) / abs(BEAMS).sum(1, keepdims=True)
    beam_weights = np.einsum("bc,fck->fbk", shares, some_there)
    beams = np.where(beam_weights, np.einsum("bc,fck->fbk", BEAMS, np.nan_to_num(some)), np.nan)
    means, mean_weights = mean_of(powers, there, 4)
    eights, counts = (
        powers.reshape(-1, 8, CHANNELS, SIZE),
        there.reshape(-1, 8, CHANNELS, SIZE).sum(1),
    )
    ratio = counts * np.nansum(eights**2, 1) / np.nansum(eights, 1) ** 2
    crossed = (
        some[:, [0, 0]].conj() * some[:, [1, 2]],
        some_there[:, [0, 0]] * some_there[:, [1, 2]],
    )
    stacks = means.reshape(-1, 3, CHANNELS, SIZE).swapaxes(1, 2)
    ripples = abs(np.fft.rfft(stacks, axis=2))
    stack_weights = mean_weights.reshape(-1, 3, CHANNELS, 1, SIZE).mean(1) * ~np.isnan(ripples)
    fine = np.fft.fftshift(means, -1)[..., 4:12].reshape(-1, CHANNELS, 4, 2).mean(-1)
    power, pairs = ["fft", "power"], {"cross": {"pairs": [[0, 1], [0, 2]]}}
    blanked = ["fft", {"select": [0, 1, 2]}, SOME_MISSING]
    hides_nans = {"kernel": "x > 0 ? x : 0"}
    return {
        "spectra": (["fft"], spectra, there),
        "means": ([*power, {"average": 4}], means, mean_weights),
        "long": ([*power, {"average": 48}], *mean_of(powers, there, 48)),
        "twice": ([*power, {"average": 4}, {"average": 12}], *mean_of(powers, there, 48)),
        "top": ([*power, {"max": 8}], np.nanmax(eights, 1), counts / 8),
        "least": ([*power, {"min": 8}, hides_nans], np.nanmin(eights, 1), counts / 8),
        "kurtosis": (
            [*power, {"kurtosis": 8}],
            (counts + 1) / (counts - 1) * (ratio - 1),
            counts / 8,
        ),
        "fine": (
            [*power, {"average": 4}, "shift", {"slice": [[4, 12]]}, {"rebin": 2}],
            fine,
            mean_weights[..., :4],
        ),
        "pairs": ([*blanked, pairs, {"average": 2}, {"average": 6}], *mean_of(*crossed, 12)),
        "beams": ([*blanked, {"combine": "../beams.npy"}], beams, beam_weights),
        "beam_powers": (
            [*blanked, {"combine": "../beams.npy"}, "power", {"average": 8}],
            *mean_of(abs(beams) ** 2, beam_weights, 8),
        ),
        "array": (
            [*blanked, "power", {"mean": "channel"}],
            np.nanmean(abs(some) ** 2, 1, keepdims=True),
            some_there.mean(1, keepdims=True),
        ),
        "ripple": (
            {"from": "means", "frame": 3, "stages": [{"fft": 0}, "magnitude"]},
            ripples,
            stack_weights,
        ),
    }


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("piece", [FRAMES, 5], ids=["at once", "in small blocks"])
def test_what_is_missing_is_left_out_of_every_kind_of_sum(
    serve, device, precision, piece, tmp_path
):
    np.save(tmp_path / "beams.npy", BEAMS)
    samples = noise(np.random.default_rng(3), CHANNELS, FRAMES * SIZE).T.astype("<c8", order="C")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, of sums that have no terms.
        expected = expectations(samples)
    products = {
        name: ({"frame": SIZE, "stages": keys} if isinstance(keys, list) else keys)
        | {"precision": precision, "outputs": WAITING}
        for name, (keys, _, _) in expected.items()
    }
    daemon = serve(flagging(products, channels=CHANNELS), device)
    readers = {name: daemon.reader("s", name) for name in products}
    with closing(Sender(daemon.input())) as sender:
        for first in range(0, len(samples), piece * SIZE):
            end = min(len(samples), first + piece * SIZE)
            lost = [(max(a, first), min(b, end)) for a, b in LOST if a < end and b > first]
            send_with_losses(sender, samples, lost, first, end)
            wait_for(
                lambda end=end: daemon.stream()["samples_received"]
                + daemon.stream()["samples_dropped"]
                == end
            )
        sender.say(type="end", next_sample=len(samples))
        for name, (_, values, weights) in expected.items():
            segment = readers[name].segment()
            assert not segment.gaps, name
            given = np.concatenate([each["weights"] for each in segment.data])
            np.testing.assert_allclose(given, weights, 1e-6, err_msg=name)
            assert np.array_equal(np.isnan(segment.results), weights == 0), name
            error = np.linalg.norm(np.nan_to_num(segment.results - values))
            assert error < TOLERANCE[precision] * np.linalg.norm(np.nan_to_num(values)), name
    assert daemon.stream()["samples_dropped"] == sum(stop - start for start, stop in LOST)
    assert "overflow" not in (daemon.folder / "log").read_text()


def ramps(frame=1, length=4, outputs=WAITING, **keys):
    return flagging(product([{"average": length}], frame, outputs), format="rf32_le", **keys)


def test_python_and_files_have_the_weights_and_old_ones_go_with_their_files(serve):
    outputs = [*WAITING, {"file": "p.npy"}, {"file": "r.npy", "rotate": "400B", "keep": 1}]
    daemon = serve(ramps(outputs=outputs))
    reader = client.read(daemon.output())
    with closing(Sender(daemon.input())) as sender:
        send_with_losses(sender, np.arange(12, dtype="<f4"), [(3, 8)])
        sender.say(type="end", next_sample=12)
        results = reader.segment()
    assert [each.weights.item() for each in results] == [0.75, 0, 1]
    np.testing.assert_equal([each.values.item() for each in results], [1, np.nan, 9.5])
    daemon.stop()
    assert client.load(daemon.folder / "p.npy").weights.ravel().tolist() == [0.75, 0, 1]
    kept = sorted(path.name for path in daemon.folder.glob("r*"))
    assert kept == ["r-2.npy", "r-2.npy.jsonl", "r-2.weights.npy"]


def test_more_losses_than_one_task_can_name(serve):
    daemon = serve(ramps(length=6000))
    reader = daemon.reader()
    with closing(Sender(daemon.input())) as sender:
        send_with_losses(
            sender, np.arange(6000, dtype="<f4"), [(n, n + 1) for n in range(1, 6000, 2)]
        )
        result = reader.next()
    assert (result["values"].item(), result["weights"].item()) == (2999, 0.5)


def test_a_loss_that_the_ring_cannot_hold_is_still_a_gap(serve):
    daemon = serve(ramps(buffer="64KiB"))
    reader = daemon.reader()
    with closing(Sender(daemon.input())) as sender:
        send_with_losses(sender, np.ones(100_008, "<f4"), [(4, 100_004)])
        reader.segment()
        assert reader.next() == {
            "type": "gap",
            "first_sample": 4,
            "samples": 100_000,
            "cause": "sender",
        }


@pytest.mark.parametrize("afterwards", ["flag", "gap"])
def test_samples_stay_missing_across_a_restart(tmp_path, afterwards):
    samples = np.arange(16, dtype="<f4")
    config = {"devices": "cpu", "streams": {"s": ramps(8, 1)}}
    with closing(RestartingDaemon(tmp_path, config)) as daemon:
        reader = daemon.wait_until_ready().reader()
        with closing(Sender(daemon.input())) as sender:
            send_with_losses(sender, samples, [(1, 3)], 0, 5)
            sender.until(received=5)
        daemon.write(config | {"streams": {"s": ramps(8, 1, when_missing=afterwards)}})
        daemon.restart()
        reader.segment()
        with closing(Sender(daemon.input())) as sender:
            send_with_losses(sender, samples, [], 5)
            sender.say(type="end", next_sample=16)
            segment = reader.segment()
    if afterwards == "flag":
        np.testing.assert_equal(segment.results[:, 0, 0], [np.nan, 8])
    else:
        assert [(gap["first_sample"], gap["samples"]) for gap in segment.gaps] == [(0, 3)]
        assert segment.results[:, 0, 0].tolist() == [3]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (flagging(product(["fft", "power", "detect"])), "above"),
        (flagging(product(["fft", "power", {"average": 2}, {"kurtosis": 9}])), "whole or missing"),
        ({"input": ramps()["input"], "forward": {"nats": "nats://127.0.0.1:1"}}, "carry no flags"),
    ],
)
def test_what_cannot_allow_for_weights_is_refused(tmp_path, settings, message):
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": {"s": settings}}))
    assert message in spectrad("check", tmp_path / "c.yaml", status=2).stderr
