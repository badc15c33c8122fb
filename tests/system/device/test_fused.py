"""Fused kernels and filter banks against NumPy, each beside the general path.

On a GPU they also run as they are made for the oldest kind, with its 64 KiB of shared memory.
"""

import os
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.signal
from harness import Daemon, product, send, spectrad, stream
from reference import assert_close, encode, frames_of, noise, reduce


def kurtosis(powers, axis):
    count = len(powers)
    spread = count * (powers**2).sum(axis) / powers.sum(axis) ** 2 - 1
    return (count + 1) / (count - 1) * spread if count > 1 else spread + 1


def stokes(spectra):
    x, y = spectra.swapaxes(0, 1)
    product = 2 * x.conj() * y
    return np.stack(
        [abs(x) ** 2 + abs(y) ** 2, abs(x) ** 2 - abs(y) ** 2, product.real, product.imag], 1
    )


# The ending "level" also begins with detrend.
ENDINGS = {
    "mean": (["power", {"average": 37}], lambda x: reduce(abs(x) ** 2, np.mean, 37)),
    "max": (["power", {"max": 3}], lambda x: reduce(abs(x) ** 2, np.max, 3)),
    "min": (["magnitude", {"min": "all"}], lambda x: reduce(abs(x), np.min, "all")),
    "sizes": (["magnitude"], abs),
    "spectra": ([], lambda x: x),
    "kurtosis": (["power", {"kurtosis": 7}], lambda x: reduce(abs(x) ** 2, kurtosis, 7)),
    "stokes": ([{"cross": "stokes"}, {"average": 37}], lambda x: reduce(stokes(x), np.mean, 37)),
    "pairs": (
        [{"cross": [[1, 0], [1, 1]]}, {"average": 2}],
        lambda x: reduce(x[:, [1, 1]].conj() * x, np.mean, 2),
    ),
    "level": (["power", {"average": 5}], lambda x: reduce(abs(x) ** 2, np.mean, 5)),
    "part": ([{"slice": [[1, 9]]}, "power"], lambda x: abs(x[..., 1:9]) ** 2),
}
LAYOUTS = [{}, {"channels": 3}, {"channels": 2, "planar": 5000}, {"channels": 2, "planar": 40}]
SCALARS = ["i8", "u8", "i16_le", "f32_le", "u16_be", "i24_le", "f32_be"]
PLAIN = ["max", "min", "sizes", "spectra", "part"]
CASES = {}
for bits in range(4, 22):
    for kind in "cr":
        turn = len(CASES)
        keys = {"format": kind + SCALARS[turn % 7], **LAYOUTS[turn // 2 % 4 * (turn % 3 > 0)]}
        CASES[f"{kind}{2**bits}"] = (2**bits, keys, ["mean", PLAIN[turn % 5]])
# Stages that do and do not come out even, and matrices whose sides do not fill their tiles.
for size in (
    36,
    50,
    100,
    486,
    1000,
    1536,
    3125,
    7680,
    15625,
    16200,
    16875,
    30720,
    10**5,
    3 * 2**18,
):
    for kind in "cr" if size % 2 == 0 else "c":
        turn = len(CASES)
        keys = {"format": kind + SCALARS[turn % 7], **LAYOUTS[turn // 2 % 4 * (turn % 3 > 0)]}
        CASES[f"{kind}{size}"] = (size, keys, ["mean", PLAIN[turn % 5]])
for size, name in {
    64: "cu8",
    600: "rf32_le",
    4096: "cu16_be",
    16384: "ri8",
    45000: "ru8",
    65536: "ci24_le",
}.items():
    CASES[f"two-of-{size}"] = (
        size,
        {"format": name, "channels": 2},
        ["kurtosis", "stokes", "pairs", "level"],
    )
for size, name in {2**15: "cu8", 2**16: "cf32_le", 2**17: "ci8"}.items():
    CASES[f"in-a-cluster-{size}"] = (size, {"format": name}, ["mean", "min"])
for size, name in {2**22: "ci8", 3**15: "cu8", 2**24: "ri8"}.items():
    CASES[f"long-{size}"] = (size, {"format": name}, ["mean"])
for channels, name in {2: "ri8", 7: "ci8", 33: "ci16_be", 256: "cf32_le"}.items():
    CASES[f"among-{channels}"] = (250, {"format": name, "channels": channels}, ["mean", "level"])
for size, name in {16875: "cu16_le", 18750: "ri8", 2 * 3**9: "ri16", 2**16: "ru8"}.items():
    CASES[f"long-level-{size}"] = (size, {"format": name}, ["level", "spectra"])
CASES["among-3-in-a-cluster"] = (2**15, {"format": "ci8", "channels": 3}, ["mean"])
CASES["planar-in-parts"] = (1024, {"format": "ci16", "channels": 40, "planar": 8192}, ["mean"])


# Each ending of a case has another window, or the products would share their transform.
WINDOWS = {
    "mean": "hann",
    "spectra": "hamming",
    "kurtosis": "hann",
    "stokes": "hamming",
    "level": "blackman",
}


def settings(size, keys, endings, engines=("auto", "cufft")):
    products = {
        f"{ending}-{engine}": product(
            [
                *["detrend"] * (ending == "level"),
                *[{"window": WINDOWS.get(ending)}] * (ending in WINDOWS),
                "fft",
                *ENDINGS[ending][0],
            ],
            size,
            overlap="25%",
            engine=engine,
        )
        for ending in endings
        for engine in engines
    }
    return stream(products, scale=[0.5 + index for index in range(keys.get("channels", 1))], **keys)


# Each group has a daemon. The driver compiles for the oldest GPU one kernel at a time.
GROUPS = [list(CASES)[first::7] for first in range(7)]


@pytest.fixture(scope="module", params=["cpu", "gpu", "oldest-gpu"])
def way(request):
    return request.param, "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture(params=range(len(GROUPS)))
def daemon(request, way, tmp_path_factory):
    kind, device = way
    # Only a GPU has other code for the long frames.
    names = (name for name in GROUPS[request.param] if device != "cpu" or CASES[name][0] <= 2**15)
    cases = {name: CASES[name] for name in names}
    streams = {name: settings(*case) for name, case in cases.items()}
    for entry, (size, *_) in zip(streams.values(), cases.values(), strict=True):
        entry["input"]["buffer"] = max(2**22, min(128 * size, 2**28))
    watchdog = {"standby": False, "start_timeout": "2min"}
    oldest = {"SPECTRAD_OLDEST_GPU": "1"} if "oldest" in kind else {}
    config = {"devices": device, "streams": streams, "watchdog": watchdog}
    daemon = Daemon(tmp_path_factory.mktemp("fused"), config, env=os.environ | oldest)
    try:
        daemon.cases = cases
        yield daemon.wait_until_ready()
        assert daemon.health()["devices"][0]["restarts"] == 0, daemon.log
        daemon.stop()
    finally:
        daemon.close()


def run(daemon, name, products, data):
    with ThreadPoolExecutor(len(products)) as pool:
        pending = {key: pool.submit(daemon.reader(name, key).segment) for key in products}
        send(daemon.input(name), data)
    return {key: segment.result().results for key, segment in pending.items()}


def test_every_kind_of_size_agrees_with_numpy(daemon):
    for name, case in daemon.cases.items():
        check_case(daemon, name, case, 2**20)


FOLDS_AND_STORES = ["mean", "max", "sizes", "spectra", "kurtosis", "stokes", "level"]
KERNELS = {  # Each with every way to read and to write that it has.
    "within-a-warp": (256, "ci8", FOLDS_AND_STORES),
    "whole": (4096, "ci8", FOLDS_AND_STORES),
    "whole-real": (2048, "ri16", FOLDS_AND_STORES),
    "whole-uneven": (1500, "cu8", FOLDS_AND_STORES),
    "whole-widest": (16384, "cf32_le", ["mean", "sizes"]),
    **{f"cluster-{bits}": (2**bits, "ci8", ["mean", "min"]) for bits in (15, 16, 17)},
    "two-passes": (18000, "ci8", FOLDS_AND_STORES),
    "two-passes-real": (32768, "ri8", FOLDS_AND_STORES),
    "two-passes-long": (2**18, "ci8", ["mean"]),
}


@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel_takes_several_frames_in_turn(gpu, tmp_path, name):
    """It is small enough for `tests/sanitize-gpu racecheck`."""
    size, format_, endings = KERNELS[name]
    keys = {"format": format_, "channels": 2 if "stokes" in endings else 1}
    case = (size, keys, endings, ["auto"])
    watchdog = {"standby": False, "start_timeout": "2min", "stall_timeout": "5min"}
    config = {"devices": gpu, "streams": {name: settings(*case)}, "watchdog": watchdog}
    daemon = Daemon(tmp_path, config, env=os.environ | {"SPECTRAD_FEW_BLOCKS": "1"})
    try:
        check_case(daemon.wait_until_ready(), name, case, 6 * size * keys["channels"] + 2**14)
        daemon.stop()
    finally:
        daemon.close()


def check_case(daemon, name, case, most_samples):
    size, keys, endings, *_ = case
    random, channels = np.random.default_rng(zlib.crc32(name.encode())), keys.get("channels", 1)
    planar, complex_ = keys.get("planar", 1), keys["format"][0] == "c"
    samples = -(-max(2 * size, min(60 * size, most_samples // channels)) // planar) * planar
    made = noise(random, channels, samples, complex_)
    if "level" in endings:
        made = made * 0.9 + 0.1
    if "f32" in keys["format"]:
        made[0, 5::1000] = np.nan
    data, values = encode(made, keys["format"], planar)
    values[np.isnan(values)] = 0
    frames = frames_of(values, size, size // 4) * (0.5 + np.arange(channels))[:, None]

    for key, ours in run(daemon, name, settings(*case)["products"], data).items():
        ending = key.split("-")[0]
        window = scipy.signal.get_window(WINDOWS.get(ending, "boxcar"), size)
        means = frames.mean(-1, keepdims=True) * (ending == "level")
        spectra = (np.fft.fft if complex_ else np.fft.rfft)((frames - means) * window)
        assert_close(ours, ENDINGS[ending][1](spectra))


def prototype(size, taps, window="hann"):
    index = np.arange(size * taps)
    weights = scipy.signal.get_window(window, size * taps, fftbins=False)
    weights *= np.sinc((index + 0.5) / size - taps / 2)
    return weights / np.linalg.norm(weights)


BANKS = {  # The frame, the stage's options, the overlap, and the input's keys.
    "plain": (256, {}, 0, {"format": "ri8"}),
    "wide": (16384, {"taps": 16}, 0, {"format": "ri8"}),
    "odd": (75, {"taps": 3, "window": "hamming"}, 0, {"format": "cu8", "channels": 3}),
    "oversampled": (128, {"taps": 8}, 32, {"format": "ci16_be"}),
    "one-tap": (64, {"taps": 1}, 0, {"format": "ci32_le"}),
    "planar": (
        512,
        {"taps": 21, "window": {"name": "kaiser", "beta": 6}},
        0,
        {"format": "rf64_le", "channels": 2, "planar": 1000},
    ),
}


def test_filter_banks_agree_with_their_definition(serve, device):
    ways = {"auto": {}, "cufft": {"engine": "cufft"}, "double": {"precision": "double"}}
    streams = {
        name: stream(
            {
                way: product([{"polyphase": options}, "fft"], size, overlap=overlap, **more)
                for way, more in ways.items()
            },
            buffer="2MiB",
            **keys,
        )
        for name, (size, options, overlap, keys) in BANKS.items()
    }
    daemon = serve(streams, device)
    for name, (size, options, overlap, keys) in BANKS.items():
        taps, window = options.get("taps", 16), options.get("window", "hann")
        complex_, samples = keys["format"][0] == "c", size * 125 // 1000 * 1000
        made = noise(np.random.default_rng(size), keys.get("channels", 1), samples, complex_)
        data, values = encode(made, keys["format"], keys.get("planar", 1))
        spans = frames_of(values, size * taps, size * (taps - 1) + overlap)
        weights = prototype(size, taps, window if isinstance(window, str) else ("kaiser", 6))
        folded = (spans * weights).reshape(*spans.shape[:2], taps, size).sum(2)
        for way, ours in run(daemon, name, ways, data).items():
            expected = (np.fft.fft if complex_ else np.fft.rfft)(folded)
            assert_close(ours, expected, "double" if way == "double" else "single")


def test_a_filter_bank_reads_true_levels_and_keeps_a_tone_in_its_channel(serve, device):
    chains = {
        name: ["polyphase", "fft", {"power": name}, {"average": "all"}, "db"]
        for name in ("spectrum", "density")
    }
    daemon = serve(
        stream({name: product(chains[name], 256) for name in chains}, sample_rate=1e6), device
    )
    time = np.arange(2**20)
    on_bin = run(daemon, "s", chains, np.exp(2j * np.pi * 25 / 256 * time).astype("<c8"))
    assert on_bin["spectrum"][0, 0, 25] == pytest.approx(0, abs=1e-3)
    assert np.delete(on_bin["spectrum"][0, 0], 25).max() < -60
    for reader in daemon.readers:
        reader.close()
    daemon.logged(r"(?s)(reader \S+ left.*){2}")
    white = np.random.default_rng(1).standard_normal(2**21, "<f4") / np.float32(2**0.5)
    assert run(daemon, "s", chains, white)["density"].mean() == pytest.approx(-60, abs=0.02)


@pytest.mark.parametrize("stages", ["[window: hann, polyphase, fft]", "[polyphase, power]"])
def test_a_filter_bank_stands_first_before_fft(stages, tmp_path):
    flags = ["-o", tmp_path / "o.npy", "--format", "ci8", "--stages", stages]
    assert "has to come first" in spectrad("process", "-", *flags, input=b"", status=2).stderr


def test_threads_of_one_cpu_device_share_its_work(serve):
    data, values = encode(noise(np.random.default_rng(3), 1, 2**22), "ci8")
    chain = product([{"kernel": "2 * x"}, "fft", "power", {"average": 1000}])
    for threads in (3, 1):
        daemon = serve(stream(chain, format="ci8"), cpu_threads=threads)
        expected = reduce(abs(np.fft.fft(2 * frames_of(values, 1024))) ** 2, np.mean, 1000)
        assert_close(run(daemon, "s", ["p"], data)["p"], expected)
        tasks = os.listdir(f"/proc/{daemon.health()['devices'][0]['pid']}/task")
        assert len(tasks) == (5 if threads == 3 else 2)


@pytest.mark.parametrize("name", ["ci8", "cu8", "ci16_le", "cu16_le", "cf32_le"])
def test_the_cpus_own_transform_at_each_size(serve, name):
    chains = {
        f"{2**bits}": product(
            [{"window": "hann"}, "fft", "power", {"average": 33}], 2**bits, overlap=7
        )
        for bits in range(9, 18)
    }
    made = noise(np.random.default_rng(7), 1, 2**19)
    made[0, 5::1000] *= np.nan if "f32" in name else 1
    data, values = encode(made, name)
    values[np.isnan(values)] = 0
    for size, ours in run(serve(stream(chains, format=name, scale=3)), "s", chains, data).items():
        frames = 3 * frames_of(values, int(size), 7) * scipy.signal.get_window("hann", int(size))
        assert_close(ours, reduce(abs(np.fft.fft(frames)) ** 2, np.mean, 33))
