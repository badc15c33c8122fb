"""Zooms that run inside a GPU's fused kernel, against SciPy's filter and NumPy's transform."""

import os
import re

import numpy as np
import pytest
import scipy.signal
import yaml
from harness import product, spectrad, stream
from reference import assert_close, encode, frames_of, noise
from test_fused import ENDINGS, WINDOWS, run
from test_zoom import zoom

RATE = 1000
PATIENT = {"standby": False, "start_timeout": "2min", "stall_timeout": "5min"}

CASES = {  # The frame, `decimate`, the bands, the input's keys, and the endings.
    "usual": (1024, 10, [123], {"format": "ci8"}, ["mean", "spectra", "part"]),
    "within-a-warp": (256, 2, [-77, 0, 301], {"format": "cu8"}, ["max", "level"]),
    "widest": (4096, 16, [499], {"format": "cf32_le"}, ["mean", "sizes"]),
    "uneven": (1000, 3, [250], {"format": "ru16_be", "channels": 2}, ["stokes", "kurtosis"]),
    "odd": (375, 1, [1, 2], {"format": "ci24_le", "channels": 3, "planar": 40}, ["level", "min"]),
    "packed": (3072, 7, [111], {"format": "ri10", "channels": 4}, ["mean"]),
}


def products_of(size, decimate, bands, endings):
    """Each is 1 Hz from the one before, or they would share a zoom, which is then not fused."""
    products = {}
    for index, ending in enumerate(endings):
        frequencies = [band - index for band in bands]
        frequency = frequencies if len(bands) > 1 else frequencies[0]
        stages = [{"zoom": {"frequency": frequency, "decimate": decimate}}]
        stages += ["detrend"] * (ending == "level")
        stages += [{"window": WINDOWS.get(ending)}] * (ending in WINDOWS)
        products[ending] = product([*stages, "fft", *ENDINGS[ending][0]], size)
    return products


def check_case(serve, device, name, frames, environment):
    size, decimate, bands, keys, endings = CASES[name]
    channels, planar = keys.get("channels", 1), keys.get("planar", 1)
    scale = 0.5 + np.arange(channels)
    products = products_of(size, decimate, bands, endings)
    settings = stream(products, sample_rate=RATE, scale=scale.tolist(), buffer="16MiB", **keys)
    daemon = serve(settings, device, {"env": os.environ | environment}, watchdog=PATIENT)

    samples = -(-(frames * size + 55) * decimate // planar) * planar
    made = noise(np.random.default_rng(size), channels, samples, keys["format"][0] == "c")
    made = 0.8 * made + 0.2 * np.cos(2 * np.pi * bands[0] / RATE * np.arange(samples))
    if "f32" in keys["format"]:
        made[0, 5::1000] = np.nan
    data, values = encode(made, keys["format"], planar)
    values = np.where(np.isnan(values), 0, values) * scale[:, None]

    for index, (ending, ours) in enumerate(run(daemon, "s", products, data).items()):
        zoomed = np.stack([zoom(values, band - index, RATE, decimate) for band in bands], 1)
        cut = frames_of(zoomed.reshape(channels * len(bands), -1), size)
        cut = cut - cut.mean(-1, keepdims=True) * (ending == "level")
        spectra = np.fft.fft(cut * scipy.signal.get_window(WINDOWS.get(ending, "boxcar"), size))
        expected = ENDINGS[ending][1](spectra)
        # Kurtosis is a ratio, so it would blow up the rounding errors in the filter's stop band.
        bins = abs(np.fft.fftfreq(size)) < 0.4 if ending == "kurtosis" else slice(None)
        assert_close(ours.reshape(expected.shape)[..., bins], expected[..., bins])


@pytest.mark.parametrize("name", CASES)
def test_a_small_zoom_agrees_with_scipy(serve, device, name):
    check_case(serve, device, name, 83, {})


def test_a_small_zoom_as_it_is_made_for_the_oldest_kind(serve, gpu):
    check_case(serve, gpu, "widest", 5, {"SPECTRAD_OLDEST_GPU": "1"})


@pytest.mark.parametrize("name", ["usual", "within-a-warp", "uneven"])
def test_a_small_zoom_takes_several_frames_in_turn(serve, gpu, name):
    """It is small enough for `tests/sanitize-gpu racecheck`."""
    check_case(serve, gpu, name, 13, {"SPECTRAD_FEW_BLOCKS": "1"})


def test_a_small_zoom_is_retuned_and_keeps_the_phase_of_the_stream(serve, device, tmp_path):
    control = str(tmp_path / "control")
    stages = [{"zoom": {"frequency": 100, "decimate": 4}}, "fft"]
    settings = stream(product(stages, 512), format="ci16_le", sample_rate=RATE, buffer="1MiB")
    daemon = serve(settings, device, control=control)
    data, values = encode(noise(np.random.default_rng(1), 1, 600_001), "ci16_le")
    for segment, frequency in enumerate((100, -321)):
        spectrad("set", "s/p/zoom", f"frequency={frequency}", "--socket", control)
        expected = frames_of(zoom(values, frequency, RATE, 4, segment * values.size), 512)
        assert_close(run(daemon, "s", ["p"], data)["p"], np.fft.fft(expected))
        daemon.readers[-1].close()
        daemon.logged(rf"(?s)(reader \S+ left.*){{{segment + 1}}}")


@pytest.mark.parametrize("before", [[], [{"delay": {"seconds": [0.0103, -0.02]}}]], ids=len)
def test_a_small_zoom_whose_spectra_are_shared_gives_what_cufft_does(serve, device, before):
    stages = [*before, {"zoom": {"frequency": 100, "decimate": 5}}, "fft", "power"]
    products = {
        f"{name}-{engine}": product([*stages, {name: 9}], 256, engine=engine)
        for name in ("average", "max")
        for engine in ("auto", "cufft")
    }
    daemon = serve(stream(products, format="ci8", channels=2, sample_rate=RATE), device)
    data, _ = encode(noise(np.random.default_rng(2), 2, 200_000), "ci8")
    results = run(daemon, "s", products, data)
    for name in ("average", "max"):
        assert_close(results[f"{name}-auto"], results[f"{name}-cufft"])


@pytest.mark.parametrize(
    ("decimate", "keys", "note"),
    [
        (10, {}, "fused"),
        (17, {}, "not fused: it decimates by more than 16"),
        (10, {"frame": 8192}, "not fused: the frame's size is not from 256 to 4096"),
        (10, {"overlap": 1}, "not fused: the frames overlap, and so share its values"),
    ],
)
def test_check_says_whether_a_zoom_is_fused(tmp_path, device, decimate, keys, note):
    if (device, note) == ("cpu", "fused"):
        note = "not fused: only a GPU fuses zoom"
    stages = [{"zoom": {"frequency": 0, "decimate": decimate}}, "fft", "power"]
    config = {"devices": device, "streams": {"s": stream(product(stages, **keys))}}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    assert re.search(rf"\n +zoom .*  {note}\n", spectrad("check", tmp_path / "c.yaml").stdout)
