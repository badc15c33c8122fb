"""Results against SciPy and NumPy, on each device, with the bytes cut at random.

Every case is a stream of one daemon, with a ring so small that it is lapped and cut finely.
"""

import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import scipy.signal
from harness import Daemon, product, send, stream
from reference import (
    FORMATS,
    assert_close,
    encode,
    frames_of,
    noise,
    reduce,
    welch,
)
from test_cross import cross
from test_kurtosis import spectral_kurtosis
from test_window import WINDOWS, window_stage
from test_zoom import zoom

RATE = 48000.0


@dataclass
class Case:
    stages: list
    expected: Callable  # Of the samples, [channels, samples].
    frame: int | list = 256
    overlap: int = 0
    samples: int = 20000
    input: dict = field(default_factory=dict)
    make: Callable = noise
    decimate: int = 0
    taps: int = 1


def psd(frame=256, overlap=0, average=7, window="hann", scaling="density", detrend=False, **more):
    options = {"fs": RATE, "window": window, "scaling": scaling, "detrend": detrend and "constant"}
    stages = ["detrend"] * detrend + [
        window_stage(window),
        "fft",
        {"power": scaling},
        {"average": average},
    ]
    return Case(
        stages, lambda x: welch(x, frame, overlap, average, **options), frame, overlap, **more
    )


def chain(stages, function, frame=256, overlap=0, **more):
    return Case(stages, lambda x: function(frames_of(x, frame, overlap)), frame, overlap, **more)


def hann(size):
    return scipy.signal.get_window("hann", size)


def power(x):
    return np.abs(np.fft.fft(x)) ** 2


def centred(x):
    return x - x.mean(tuple(range(2, x.ndim)), keepdims=True)


def near_30000(random, channels, samples, _complex):
    return random.integers(29997, 30004, (channels, samples)) / 32768


def bounded_away_from_zero(random, channels, samples, _complex):
    return random.uniform(0.1, 0.9, (channels, samples))


fft, shift, REAL = np.fft.fft, np.fft.fftshift, {"format": "rf32_le"}
CASES = {
    f"format-{name}": chain(["fft"], fft if name[0] == "c" else np.fft.rfft, input={"format": name})
    for name in FORMATS
}
CASES |= {
    f"counts-{name}": chain([], lambda x: x, input={"format": name, "counts": True})
    for name in ("cu8", "ri24_be", "ru32_le")
}
for size in (1, 2, 7, 8, 97, 1000, 1021, 4096, 10007):
    for name in ("ci16_le", "ri16_le"):
        CASES[f"size-{size}-{name}"] = psd(
            size, size // 2, input={"format": name}, samples=min(size * 300, 90000)
        )
CASES |= {
    f"window-{index}": psd(255, window=window, scaling="spectrum")
    for index, window in enumerate(WINDOWS)
}
CASES |= {
    f"overlap-{overlap}": psd(256, overlap, 50, samples=9000) for overlap in (1, 100, 192, 255)
}
CASES |= {
    f"average-{frames}": psd(64, 16, frames, samples=200000) for frames in (1, 2, 33, 1000, "all")
}
for channels, planar in (
    (2, 1),
    (3, 1),
    (37, 1),
    (2, 2),
    (3, 100),
    (4, 256),
    (2, 1024),
    (5, 1500),
    (24, 3000),
):
    layout = {"channels": channels, "planar": planar, "buffer": "2MiB"}
    samples = 24000 // planar * planar
    CASES[f"layout-{channels}-{planar}-psd"] = psd(700, 350, 5, samples=samples, input=layout)
    CASES[f"layout-{channels}-{planar}-fft"] = chain(
        ["fft"], np.fft.rfft, 255, 10, samples=samples, input=layout | {"format": "ri24_le"}
    )
CASES |= {
    "large-frame": psd(
        131072, 65536, 4, samples=131072 * 6, input={"format": "ci8", "buffer": "1MiB"}
    ),
    "ring-of-one-frame": psd(8192, 4096, 3, samples=100000, input={"buffer": "64KiB"}),
    "scale": chain(
        ["fft"],
        lambda x: fft(x) * np.array([[2], [-1e-3]]),
        input={"channels": 2, "scale": [2, -1e-3]},
    ),
    "detrend": psd(detrend=True, input={"format": "cu8"}),
    "detrend-long": psd(5000, detrend=True, input={"channels": 3, "planar": 1000}),
    "detrend-far-from-zero": psd(
        detrend=True, make=near_30000, input={"format": "ri16_le", "counts": True}
    ),
    "detrend-after-window": chain(
        [{"window": "hann"}, "detrend"], lambda x: centred(x * hann(256))
    ),
    "detrend-then-slice": chain(["detrend", {"slice": [[3, 40]]}], lambda x: centred(x)[..., 3:40]),
    "slice-then-detrend": chain([{"slice": [[3, 40]]}, "detrend"], lambda x: centred(x[..., 3:40])),
    "magnitude": chain(["fft", "magnitude"], lambda x: np.abs(fft(x))),
    "magnitude-of-real": chain(["magnitude"], np.abs, input=REAL),
    "power": chain(["fft", "power"], power),
    "full": chain([{"fft": {"full": True}}], fft, 255, input=REAL),
    "max": chain(["fft", "power", {"max": 40}], lambda x: reduce(power(x), np.max, 40), 64),
    "min": chain(["fft", "power", {"min": 40}], lambda x: reduce(power(x), np.min, 40), 64),
    "max-of-signed": chain([{"max": 3}], lambda x: reduce(x, np.max, 3), input=REAL),
    "min-of-all": chain([{"min": "all"}], lambda x: reduce(x, np.min, "all"), input=REAL),
    "coherent-average": chain(
        ["fft", {"average": 30}, "magnitude"], lambda x: np.abs(reduce(fft(x), np.mean, 30))
    ),
    "fft-after-average": chain(
        [{"average": 30}, "detrend", "fft"], lambda x: fft(centred(reduce(x, np.mean, 30)))
    ),
    "envelope": chain(["magnitude", "fft"], lambda x: np.fft.rfft(np.abs(x))),
    "shift-odd": chain(["fft", "shift"], lambda x: shift(fft(x), -1), 101),
    "shift-twice": chain(["fft", "shift", "shift"], lambda x: shift(shift(fft(x), -1), -1), 101),
    "shift-slice": chain(
        ["fft", "power", {"average": 9}, "shift", {"slice": [[20, -20]]}],
        lambda x: shift(reduce(power(x), np.mean, 9), -1)[..., 20:-20],
        101,
    ),
    "window-shift-slice": chain(
        ["fft", {"window": "hann"}, "shift", {"slice": [[5, None]]}],
        lambda x: shift(fft(x) * hann(101), -1)[..., 5:],
        101,
    ),
    "slice-then-density": Case(
        ["fft", {"slice": [[5, 200]]}, {"power": "density"}],
        lambda x: welch(x, 256, 0, 1, fs=RATE, window="boxcar")[..., 5:],
        input=REAL,
    ),
    "ten-windows": chain([{"window": "hann"}] * 10, lambda x: x * hann(256) ** 10),
    "db-of-power": chain(
        ["power", {"average": 4}, "db"],
        lambda x: 10 * np.log10(reduce(x**2, np.mean, 4)),
        make=bounded_away_from_zero,
        input=REAL,
    ),
    "db-of-magnitude": chain(
        ["magnitude", {"db": 2e-5}],
        lambda x: 20 * np.log10(x / 2e-5),
        make=bounded_away_from_zero,
        input=REAL,
    ),
    "image": chain(
        [{"window": "hann"}, "fft"],
        lambda x: np.fft.rfft2(x * hann(12)[:, None] * hann(17)),
        [12, 17],
        input=REAL,
    ),
    "image-shifted": chain(["fft", "shift"], lambda x: shift(np.fft.fft2(x), (-2, -1)), [11, 6]),
    "first-axis": chain(
        [{"fft": [0]}, {"slice": [[1, 5], [2, 9]]}],
        lambda x: np.fft.rfft(x, axis=2)[..., 1:5, 2:9],
        [12, 17],
        input=REAL | {"channels": 2, "planar": 50},
    ),
    "volume": chain(
        ["detrend", {"fft": [2, 0]}],
        lambda x: np.fft.rfftn(centred(x), axes=(4, 2)),
        [6, 5, 7],
        input=REAL,
    ),
}
CASES |= {
    f"kurtosis-{frames}": chain(
        [{"window": "hann"}, "fft", {"power": "density"}, {"kurtosis": frames}, "shift"],
        lambda x, frames=frames: shift(reduce(power(x * hann(64)), spectral_kurtosis, frames), -1),
        64,
        samples=64 * 2001,
        input={"channels": 3},
    )
    for frames in (2, 33, 1000, "all")
}
CASES |= {
    f"kurtosis-at-a-scale-of-{scale}": chain(
        ["fft", "power", {"kurtosis": 20}, {"slice": [[3, 90]]}],
        lambda x: reduce(np.abs(np.fft.rfft(x)) ** 2, spectral_kurtosis, 20)[..., 3:90],
        255,
        input=REAL | {"scale": scale},
    )
    for scale in (1e-15, 1e15)
}


def zoomed(case, decimate, offset=7001.0, **keys):
    sign = -1 if keys.get("sideband") == "lower" else 1
    return replace(
        case,
        stages=[{"zoom": {"frequency": 1e6 + offset, "decimate": decimate}}, *case.stages],
        expected=lambda x: case.expected(zoom(x, sign * offset, RATE, decimate)),
        input={"center_frequency": 1e6, **keys},
        decimate=decimate,
    )


def csd(x, pairs, frame=256, overlap=100):
    options = {"fs": RATE, "nperseg": frame, "noverlap": overlap, "detrend": False}
    options["return_onesided"] = np.isrealobj(x)
    return np.stack([scipy.signal.csd(x[a], x[b], **options)[1] for a, b in pairs])[None]


def stokes(x):
    return cross(x, "stokes")


def bank(x, size=32, taps=4):
    weights = np.hanning(size * taps) * np.sinc((np.arange(size * taps) + 0.5) / size - taps / 2)
    frames = frames_of(x, size * taps, size * (taps - 1)) * weights / np.linalg.norm(weights)
    return fft(frames.reshape(*frames.shape[:2], taps, size).sum(2))


CASES |= {
    f"zoom-by-{decimate}": zoomed(chain([], lambda x: x, 20, 7, samples=60000), decimate)
    for decimate in (1, 2, 7, 48, 100)
}
CASES |= {
    "zoom-by-1000": zoomed(chain([], lambda x: x, 9, samples=200000), 1000, buffer="1MiB"),
    "zoom-downwards": zoomed(chain(["fft"], fft, 64), 5, -9000.5, format="cu8"),
    "zoom-lower-sideband": zoomed(chain(["fft"], fft, 64), 5, sideband="lower"),
    "zoom-real": zoomed(chain([], lambda x: x, 64), 6, format="ru16_be", channels=3),
    "zoom-planar": zoomed(
        psd(128, 64, 5, scaling="spectrum"), 4, format="ci8", channels=5, planar=2500
    ),
    "zoom-image": zoomed(chain(["fft"], np.fft.fft2, [6, 10]), 3),
    "zoom-bank": zoomed(Case([{"polyphase": 4}, "fft"], bank, 32, taps=4), 9),
    "zoom-stokes": zoomed(
        chain(["fft", {"cross": "stokes"}], lambda x: stokes(fft(x))), 3, channels=2
    ),
}
PAIRS, TWO = [[0, 1], [2, 0], [1, 1], [1, 2], [0, 1]], {"channels": 2}
CASES |= {
    f"csd-{name}-{planar}": Case(
        [
            {"window": "hann"},
            "fft",
            {"cross": {"pairs": PAIRS, "scaling": "density"}},
            {"average": "all"},
        ],
        lambda x: csd(x, PAIRS),
        overlap=100,
        samples=60000,
        input={"format": name, "channels": 3, "planar": planar, "buffer": "256KiB"},
    )
    for name in ("ci16_le", "rf32_le")
    for planar in (1, 3000)
}
CASES |= {
    "cross-all": chain(
        ["fft", {"cross": "all"}, {"average": 5}, "shift"],
        lambda x: shift(reduce(cross(fft(x), "all"), np.mean, 5), -1),
        64,
        input={"channels": 9},
    ),
    "cross-fewer": chain(
        ["fft", {"cross": [4, 1]}, {"average": 3}, "ifft"],
        lambda x: np.fft.ifft(reduce(cross(fft(x), [(4, 1)]), np.mean, 3)),
        input={"channels": 6},
    ),
    "cross-after-average": chain(
        ["fft", {"average": 7}, {"cross": "stokes"}, {"kernel": "x * 2"}],
        lambda x: 2 * stokes(reduce(fft(x), np.mean, 7)),
        input=TWO,
    ),
    "cross-then-db": chain(
        ["fft", {"cross": [0, 1]}, {"average": 40}, "magnitude", "db"],
        lambda x: 10 * np.log10(np.abs(reduce(cross(fft(x), [(0, 1)]), np.mean, 40))),
        input=TWO,
    ),
    "stokes": chain(
        [{"window": "hann"}, "fft", {"cross": "stokes"}, {"max": 9}, {"slice": [[9, 99]]}],
        lambda x: reduce(stokes(fft(x * hann(256))), np.max, 9)[..., 9:99],
        input=TWO,
    ),
    "stokes-of-samples": chain(
        [{"cross": "stokes"}, "detrend", "fft"],
        lambda x: np.fft.rfft(centred(stokes(x * np.array([[2], [3]])))),
        input=TWO | {"format": "cu8", "scale": [2, 3]},
    ),
}
WAYS = {"single": {}, "cufft": {"engine": "cufft"}, "double": {"precision": "double"}}


def settings(case):
    products = {
        name: product(case.stages, case.frame, overlap=case.overlap, **keys)
        for name, keys in WAYS.items()
    }
    return stream(products, **{"sample_rate": RATE, "buffer": "128KiB", **case.input})


@pytest.fixture(scope="module")
def daemon(device, tmp_path_factory):
    config = {"devices": device, "streams": {name: settings(case) for name, case in CASES.items()}}
    daemon = Daemon(tmp_path_factory.mktemp("accuracy"), config)
    try:
        yield daemon.wait_until_ready()
        assert daemon.health()["devices"][0]["restarts"] == 0, daemon.log
        daemon.stop()
    finally:
        daemon.close()


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_scipy(daemon, name):
    case, random = CASES[name], np.random.default_rng(zlib.crc32(name.encode()))
    keys = settings(case)["input"]
    samples = case.make(random, keys.get("channels", 1), case.samples, keys["format"][0] == "c")
    data, values = encode(samples, keys["format"], keys.get("planar", 1), keys.get("counts", False))
    cuts = sorted(random.integers(0, len(data), 20))

    readers = [daemon.reader(name, way) for way in WAYS]
    with ThreadPoolExecutor() as pool:
        segments = [pool.submit(reader.segment) for reader in readers]
        send(daemon.input(name), data, cuts)

    span = int(np.prod(case.frame))
    hop = (span - case.overlap) * (case.decimate or 1)
    span = (span * case.taps + 55) * case.decimate or span
    for keys, pending in zip(WAYS.values(), segments, strict=True):
        segment = pending.result()
        assert_close(segment.results, case.expected(values), keys.get("precision", "single"))
        assert sum(segment.frames) == (case.samples - span) // hop + 1
        assert segment.end == {
            "type": "end",
            "next_sample": case.samples,
            "unused_samples": (case.samples - span) % hop,
        }
        covered = np.cumsum([0] + [data["count"] * data["frames"] * hop for data in segment.data])
        assert [data["first_sample"] for data in segment.data] == list(covered[:-1])
        assert segment.gaps == []
