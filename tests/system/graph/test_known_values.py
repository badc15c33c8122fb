"""Values that are known without computing them: each is a fault that other tools have had."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import Daemon, axis_values, product, send, stream
from reference import (
    FORMATS,
    assert_close,
    encode,
    frames_of,
    noise,
    tone,
    welch,
)
from test_window import WINDOWS, window_stage

SPECTRUM = [{"window": "hann"}, "fft", {"power": "spectrum"}]
DENSITY = [{"window": "hann"}, "fft", {"power": "density"}, {"average": "all"}]
COMPLEX_FORMATS = [name for name in FORMATS if name[0] == "c"]
REAL_SIZES = (6, 7, 30, 34, 254, 255, 262, 1000, 1021, 1024, 2042, 4374, 8192, 20014, 30000, 65536)
STREAMS = {
    "windows": stream(
        {
            f"w{i}": product([window_stage(w), "fft", {"power": "spectrum"}, "db"])
            for i, w in enumerate(WINDOWS)
        }
    ),
    "floor": stream({f"n{size}": product(DENSITY, size) for size in (256, 65536)}, sample_rate=1e6),
    "last-bin": stream(
        {f"n{size}": product(["fft", {"power": "spectrum"}], size) for size in (7, 8)},
        format="rf64_le",
    ),
    "bins": stream(product(["fft", "shift", "magnitude"], 7)),
    "image": stream(
        product([{"fft": {"full": True}}, "shift", "magnitude"], [11, 11]), format="rf32_le"
    ),
    "bytes": stream(product([], 2), format="cu8"),
    "stray": stream(product(SPECTRUM), format="ci16_le"),
    "nan": stream(
        {"a": product([*SPECTRUM, {"average": 100}], overlap=512), "b": product(SPECTRUM, 4000)}
    ),
    "nan-planar": stream(product([], 100), format="rf64_be", channels=3, planar=1000),
    "silence": stream(
        {"two": product([*SPECTRUM, {"average": 2}, "db"]), "one": product([*SPECTRUM, "db"])}
    ),
    "drift": stream(product(["power", {"average": "all"}], 1), format="rf32_le"),
    "neighbours": stream(
        {str(size): product(["fft"], size) for size in REAL_SIZES}, format="rf32_le", channels=2
    ),
    "twins": stream(
        {"a": product(["fft"]), "b": product(SPECTRUM, 300, overlap=100), "c": product(["fft"])},
        format="rf32_le",
    ),
    **{name: stream(product(SPECTRUM), format=name) for name in COMPLEX_FORMATS},
}
for settings in STREAMS.values():
    settings["input"]["buffer"] = "4MiB"


@pytest.fixture(scope="module")
def run(device, tmp_path_factory):
    """Sends a segment to a stream, and returns what each of its products gives."""
    daemon = Daemon(tmp_path_factory.mktemp("known"), {"devices": device, "streams": STREAMS})

    def exchange(name, data):
        readers = {key: daemon.reader(name, key) for key in STREAMS[name]["products"]}
        with ThreadPoolExecutor(len(readers)) as pool:
            pending = {key: pool.submit(reader.segment) for key, reader in readers.items()}
            send(daemon.input(name), data)
        exchange.descriptions = {key: reader.description for key, reader in readers.items()}
        return {key: segment.result() for key, segment in pending.items()}

    try:
        exchange.daemon = daemon.wait_until_ready()
        yield exchange
        daemon.stop()
    finally:
        daemon.close()


def test_a_carriers_level_does_not_depend_on_the_window(run):
    for segment in run("windows", tone(1024).astype("<c8")).values():
        assert segment.results[0, 0, 100] == pytest.approx(0, abs=1e-4)


def test_the_noise_floor_does_not_move_with_the_size(run):
    samples = np.random.default_rng(1).normal(0, 0.5**0.5, 2**21).astype("<f4")
    for segment in run("floor", samples).values():
        assert 10 * np.log10(segment.results.mean()) == pytest.approx(-60, abs=0.02)


def test_the_last_bin_is_doubled_only_for_an_odd_size(run):
    segments = run("last-bin", np.eye(8)[0])
    assert segments["n7"].results.ravel() * 49 == pytest.approx([1, 2, 2, 2])
    assert segments["n8"].results.ravel() * 64 == pytest.approx([1, 2, 2, 2, 1])


def test_shift_does_not_assume_equal_halves(run):
    bins = run("bins", np.fft.ifft(np.arange(7)).astype("<c8"))["p"].results.ravel()
    assert bins == pytest.approx([4, 5, 6, 0, 1, 2, 3], abs=1e-5)
    image = run("image", np.ones(121, "<f4"))["p"].results[0, 0]
    assert np.argwhere(image > 1e-3).tolist() == [[5, 5]]
    assert [axis_values(axis)[5] for axis in run.descriptions["p"]["axes"]] == [0, 0]


def test_unsigned_bytes_are_centred(run):
    values = run("bytes", bytes([0, 127, 128, 255]))["p"].results.view("<f4").ravel()
    assert values == pytest.approx([-1, -0.003922, 0.003922, 1], abs=1e-6)


@pytest.mark.parametrize("name", COMPLEX_FORMATS)
def test_i_and_q_keep_their_places(run, name):
    assert run(name, encode(tone(1024, 0.9), name)[0])["p"].results.argmax() == 100


def test_a_stray_byte_does_not_shift_the_next_connection(run):
    reader, data = run.daemon.reader("stray"), encode(tone(2048, 0.9), "ci16_le")[0]
    send(run.daemon.input("stray"), data[: 1536 * 4 + 1])
    send(run.daemon.input("stray"), data)
    assert reader.segment().end == {
        "type": "end",
        "next_sample": 1536,
        "unused_samples": 512,
        "stray_bytes": 1,
    }
    second = reader.segment()
    assert second.results.argmax(-1).ravel().tolist() == [100, 100]
    assert second.data[0]["first_sample"] == 1536
    run.daemon.logged("stray: the last 1 byte did not make a whole sample")


def test_a_nan_is_read_as_zero_and_counted_once(run):
    samples = tone(101 * 512).astype("<c8")
    samples[[5000, 40000]] = complex(np.nan, 1), complex(0, np.inf)
    segments = run("nan", samples)
    samples[[5000, 40000]] = 0
    assert_close(
        segments["a"].results,
        welch(samples[None].astype(complex), 1024, 512, 100, scaling="spectrum"),
    )
    assert np.isfinite(segments["b"].results).all()
    assert [segment.end["non_finite_samples"] for segment in segments.values()] == [2, 2]
    assert run.daemon.stream("nan")["non_finite_samples"] == 2
    run.daemon.logged(r"nan: read \d samples? as 0")


def test_nans_are_counted_in_every_channel(run):
    samples = np.ones((3, 5000))
    samples[[0, 1, 2, 2], [0, 999, 1000, 4999]] = np.nan
    segment = run("nan-planar", encode(samples, "rf64_be", 1000)[0])["p"]
    assert (segment.results.sum(), segment.end["non_finite_samples"]) == (15000 - 4, 4)


def test_power_is_averaged_before_decibels_and_silence_has_a_floor(run):
    segments = run("silence", np.concatenate([np.zeros(1024), tone(1024)]).astype("<c8"))
    assert segments["two"].results[0, 0, 100] == pytest.approx(-3.0103, abs=1e-3)
    assert (segments["one"].results[0] == -300).all()


def test_ten_million_frames_do_not_drift(run):
    segment = run("drift", np.full(10**7, 0.1**0.5, "<f4"))["p"]
    assert segment.frames == [10**7]
    assert segment.results.item() == pytest.approx(0.1, rel=1e-6)


def test_a_loud_channel_does_not_leak_into_a_quiet_one(run):
    samples = noise(np.random.default_rng(2), 2, 200000, False) * np.array([[1e6], [1e-3]])
    data, values = encode(samples, "rf32_le")
    for size, segment in run("neighbours", data).items():
        assert_close(segment.results[:, 1], np.fft.rfft(frames_of(values, int(size))[:, 1]))


def test_products_do_not_spoil_each_others_input(run):
    data, values = encode(noise(np.random.default_rng(3), 1, 1024 * 50, False), "rf32_le")
    segments = run("twins", data)
    for name in "ac":
        assert_close(segments[name].results, np.fft.rfft(values.reshape(50, 1, 1024)))
    assert_close(segments["b"].results, welch(values, 300, 100, 1, scaling="spectrum"))
