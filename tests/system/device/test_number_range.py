"""Values that are too large or too small for the precision, and negative ones in db."""

import json
import re

import numpy as np
import pytest
from harness import product, send, spectrad, stream
from reference import assert_close, encode, frames_of, noise

FRAME, FRAMES = 256, 80
SAMPLES = noise(np.random.default_rng(1), 2, FRAME * FRAMES)
HANN = {"window": "hann"}
CAUSES = {"overflowed": "overflow", "underflowed": "underflow", "being negative": "negative"}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def process(device, samples, stages, *flags, name="cf32_le"):
    """Returns the values that the stored samples mean, and the count of each warning's cause."""
    data, values = encode(samples, name)
    with open("in.raw", "wb") as file:
        file.write(data)
    flags = ["--format", name, "--channels", len(samples), "--frame", FRAME, *flags]
    flags += ["--stages", json.dumps(stages), "--devices", device, "-o", "out.npy"]
    log = spectrad("process", "in.raw", *flags).stderr
    found = re.findall(rf"warning: (\d+) values? .*?({'|'.join(CAUSES)})", log)
    return values, {CAUSES[words]: int(count) for count, words in found}


def spectra(values):
    return np.fft.fft(frames_of(values, FRAME))


@pytest.mark.parametrize("engine", ["auto", "cufft"])
@pytest.mark.parametrize(
    "ending",
    [
        ["power"],
        ["power", {"average": "all"}, "db"],
        ["power", {"max": "all"}],
        ["power", {"min": "all"}, "db"],
        ["magnitude", {"max": "all"}, "db"],
        ["power", "db", {"max": "all"}],
        ["power", {"kurtosis": "all"}],
        [{"cross": "all"}, "magnitude", {"min": "all"}],
    ],
    ids=str,
)
def test_no_stage_hides_a_transform_that_overflows(serve, device, ending, engine):
    samples = SAMPLES.copy()
    samples[:, 40 * FRAME : 41 * FRAME] = 2e38
    chain = product(["fft", *ending], FRAME, engine=engine)
    daemon = serve(stream(chain, channels=2), device)
    reader = daemon.reader()
    send(daemon.input(), encode(samples, "cf32_le")[0])
    results = reader.segment().results
    assert not np.isfinite(results[40 if len(results) > 1 else 0, :, 0]).any()
    assert daemon.stream()["overflowed_values"] == np.sum(~np.isfinite(results))


def test_a_kernel_does_not_hide_an_overflow_before_it(device):
    stages = ["fft", "power", {"kernel": "x < 1 ? x : 1"}]
    _, counts = process(device, 1e25 * SAMPLES, stages)
    assert (np.load("out.npy") == 1).all()
    assert counts == {"overflow": SAMPLES.size}


@pytest.mark.parametrize(
    ("name", "size", "flags"),
    [
        ("cf32_le", 1e25, []),
        ("cf64_le", 1e60, []),
        ("ci16_le", 1, ["--scale", 1e25]),
        ("cf64_le", 1e200, ["--precision", "double"]),
    ],
)
def test_overflows_are_counted_whatever_makes_the_values_large(device, name, size, flags):
    _, counts = process(device, size * SAMPLES, ["fft", "power", {"average": 8}], *flags, name=name)
    assert counts == {"overflow": SAMPLES.size // 8}


@pytest.mark.parametrize(
    ("name", "size", "stages", "flags"),
    [
        ("cf32_le", 1e-30, ["fft", "power"], []),
        ("cf32_le", 1e-22, [HANN, "fft", "power", {"average": 8}], []),
        ("cf32_le", 1e-30, [HANN, "fft", "power", {"max": 8}, "db"], []),
        ("cf32_le", 1e-30, ["fft", "power", {"kurtosis": 8}], []),
        ("cf32_le", 1e-30, ["fft", {"cross": "all"}, {"average": 8}], []),
        ("cf32_le", 1e-30, ["fft", {"kernel": {"code": "norm(x)", "output": "power"}}], []),
        ("cf32_le", 1e-30, [{"zoom": {"frequency": 0.1, "decimate": 2}}, "fft", "power"], []),
        ("rf32_le", 1e-17, ["fft", {"power": "density"}, {"average": 8}], ["--sample-rate", "1G"]),
        ("cf32_le", 1e-18, ["fft", "magnitude", "db"], []),
        ("cf64_le", 1e-60, ["fft"], []),
        ("ci8", 1, ["fft", "power", {"average": 8}], ["--scale", 1e-30]),
        ("cf64_le", 1e-200, ["fft", "power"], ["--precision", "double"]),
    ],
    ids=str,
)
def test_an_underflow_is_warned_of(device, name, size, stages, flags):
    _, counts = process(device, size * SAMPLES, stages, *flags, name=name)
    assert counts.keys() == {"underflow"}


def test_a_faint_channel_underflows_beside_a_strong_one(device):
    _, counts = process(device, SAMPLES * [[1], [1e-30]], ["fft", "power"])
    assert counts == {"underflow": FRAME * FRAMES}


@pytest.mark.parametrize("size", [1e-21, 1e25])
def test_double_precision_cures_both(device, size):
    values, counts = process(device, size * SAMPLES, ["fft", "power"], "--precision", "double")
    assert_close(np.load("out.npy"), np.abs(spectra(values)) ** 2, "double")
    assert not counts


@pytest.mark.parametrize("precision", ["single", "double"])
def test_silence_and_the_rounding_noise_beside_a_carrier_are_no_underflow(device, precision):
    samples = np.exp(2j * np.pi * np.arange(FRAME * 4) / 4) * [[0], [1e-3]]
    stages = [HANN, "fft", {"power": "density"}, {"average": 2}, "db"]
    assert not process(device, samples, stages, "--precision", precision, name="cf64_le")[1]
    assert (np.load("out.npy")[:, 0] == -300).all()


@pytest.mark.parametrize("size", [1e-34, 1e-21, 1e20, 1e35])
@pytest.mark.parametrize("before", [[], ["shift"]], ids=["fused", "swept"])
def test_magnitude_has_the_whole_range_of_a_float(device, before, size):
    values, counts = process(device, size * SAMPLES, ["fft", *before, "magnitude"])
    expected = np.abs(spectra(values))
    assert_close(np.load("out.npy"), np.fft.fftshift(expected, -1) if before else expected)
    assert not counts


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_magnitude_has_the_whole_range_of_a_double(device, size):
    flags = ["--precision", "double"]
    _, counts = process(device, size * SAMPLES, ["magnitude"], *flags, name="cf64_le")
    assert_close(np.load("out.npy") / size, np.abs(frames_of(SAMPLES, FRAME)), "double")
    assert not counts


@pytest.mark.parametrize("reduction", [[], [{"max": 7}]], ids=["stored", "reduced"])
def test_db_counts_the_negative_values_of_a_difference(device, reduction):
    np.save("dark.npy", np.full(FRAME, 0.25))
    stages = ["power", {"subtract": "dark.npy"}, "db", *reduction]
    values, counts = process(device, SAMPLES, stages, name="ci8")
    assert counts == {"negative": np.sum(np.abs(values) ** 2 < 0.25)}


def test_frames_in_slabs_are_watched_too(serve, device):
    samples = noise(np.random.default_rng(2), 1, 400 * 400)
    streams = {
        name: stream(product(["fft", "power"], [400, 400]), buffer="8MiB", scale=scale)
        for name, scale in (("overflowed", 1e25), ("underflowed", 1e-30))
    }
    for name, settings in streams.items():
        daemon = serve(settings, device, device_memory="1MiB")
        reader = daemon.reader()
        send(daemon.input(), encode(samples, "cf32_le")[0])
        reader.segment()
        assert " slabs" in daemon.log
        assert daemon.stream()[f"{name}_values"] >= samples.size


def test_the_daemon_names_the_product_and_keeps_counting_over_a_reload(serve):
    products = {"p": product(["power"], FRAME), "q": product(["magnitude"], FRAME)}
    daemon = serve(stream(products))
    readers = [daemon.reader(product=name) for name in products]
    for rounds in (1, 2):
        send(daemon.input(), np.full(FRAME, 1e30, "<c8").tobytes())
        for reader in readers:
            reader.segment()
        metrics = daemon.get("/metrics")[1].decode()
        pattern = r'values_out_of_range_total{stream="s",product="(.)",cause="overflow"} (\d+)'
        assert dict(re.findall(pattern, metrics)) == {"p": str(rounds * FRAME), "q": "0"}
        assert not daemon.reload(stream(products | {"q": product(["magnitude"], FRAME // 2)}))
    daemon.logged(r"warning +s/p: \d+ values overflowed")


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_a_filterbank_file_warns_of_doubles_that_its_floats_cannot_hold(size):
    (size * SAMPLES[0]).astype("<c8").tofile("in.cf32")
    flags = ["--sample-rate", "1k", "--precision", "double", "--stages", "[fft, power]"]
    assert "32-bit floats" in spectrad("process", "in.cf32", *flags, "-o", "out.fil").stderr


def log_of(samples, stages, *flags):
    np.save("in.npy", samples)
    flags = ["--frame", FRAME, "--stages", stages, "--devices", "cpu", *flags]
    return spectrad("process", "in.npy", *flags, "-o", "out.npy").stderr


@pytest.mark.parametrize(
    ("stages", "flags", "warning"),
    [
        ("[fft]", ["--scale", 1e-50], "scale gives the samples, 1e-50, is too small"),
        ("[fft]", ["--scale", 2e-45], "scale gives the samples, 2e-45, is too small"),
        ("[fft]", ["--scale", 1e50], "scale gives the samples, 1e+50, is too large"),
        ("[multiply: tiny.npy]", [], "table of multiply, 1e-50, is too small"),
        ("[subtract: tiny.npy]", [], "table of subtract, 1e-50, is too small"),
        ("[kernel: {code: x * g, params: {g: 1e-50}}]", [], "parameter g, 1e-50, is too small"),
        ("[kernel: {code: x * g, params: {g: 1e50}}]", [], "parameter g, 1e+50, is too large"),
    ],
    ids=str,
)
def test_a_constant_that_single_precision_cannot_hold_is_warned_of(stages, flags, warning):
    np.save("tiny.npy", np.full(FRAME, 1e-50))
    samples = SAMPLES[0].astype("c8")
    assert f"{warning} for single precision" in log_of(samples, stages, *flags)
    assert " is too " not in log_of(samples, stages, *flags, "--precision", "double")


def test_a_factor_that_power_derives_is_warned_of():
    np.save("in.npy", SAMPLES[0, :30].astype("c8"))
    needle = {"window": {"name": "kaiser", "beta": 500}}  # Its peak falls between three samples.
    flags = ["--frame", 3, "--stages", json.dumps([needle, needle, "fft", {"power": "spectrum"}])]
    log = spectrad("process", "in.npy", *flags, "--devices", "cpu", "-o", "out.npy").stderr
    assert "power or cross, 1.05e+49, is too large for single precision" in log


def test_a_table_is_judged_by_the_largest_number_of_each_channel():
    samples = SAMPLES.T.astype("c8")
    np.save("tails.npy", np.logspace(0, -60, FRAME))
    np.save("gains.npy", [[1], [1e-50]])
    assert " is too " not in log_of(samples, "[multiply: tails.npy]", "--channels", 2)
    assert "1e-50, is too small" in log_of(samples, "[multiply: gains.npy]", "--channels", 2)


def test_any_scale_can_bring_stored_doubles_into_single_precision():
    assert " is too " not in log_of(1e60 * SAMPLES[0], "[fft]", "--scale", 1e-60)
    assert_close(np.load("out.npy"), spectra(SAMPLES[:1]))


@pytest.mark.parametrize(("size", "fault"), [(1e200, "overflowed"), (1e-200, "underflowed")])
@pytest.mark.parametrize("precision", ["single", "double"])
def test_double_precision_is_advised_only_in_single(precision, size, fault):
    log = log_of(size * SAMPLES[0], "[fft, power]", "--precision", precision)
    assert fault in log
    assert ("double precision" in log) == (precision == "single")


def test_the_daemon_advises_each_product_by_its_own_precision(serve):
    products = {"p": product(["power"], FRAME, precision="double"), "q": product([], FRAME)}
    daemon = serve(stream(products, format="cf64_le"))
    send(daemon.input(), np.full(FRAME, 1e200, "<c16").tobytes())
    daemon.logged(r"s/p: \d+ values overflowed.*; use a smaller scale\n")
    daemon.stop()
    assert re.search(r"in all, \d+ values overflowed.*, or double precision\n", daemon.log)
