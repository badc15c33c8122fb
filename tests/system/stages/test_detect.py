"""`detect`, and its events: how many noise gives, what they say of signals, and where they go."""

import functools
import json
import re
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spectrad as client
from harness import (
    ANY_PORT,
    Daemon,
    axis_values,
    connect,
    product,
    send,
    spectrad,
    stream,
    wait_for,
)
from model import Stage, require

RATE, CENTRE = 1.024e6, 100e6
RADIO = {"sample_rate": RATE, "center_frequency": CENTRE}
HANN = [{"window": "hann"}, "fft", {"power": "density"}]


def compare_events(signal, threshold, results, events, description):
    """Each event has a hit for its peak, and each hit away from the band's edges is in an event."""
    hits = np.where(signal.x > threshold, results, -np.inf)
    centres = signal.first + signal.span / 2
    covered = np.full(hits.shape[:2], -np.inf)
    for event in events:
        during = abs(centres - event["first_sample"] - event["samples"] / 2) <= event["samples"] / 2
        channel = event["channel"]
        assert event["peak"] in hits[during, channel]
        covered[during, channel] = np.maximum(covered[during, channel], event["peak"])
    bins = axis_values(description["axes"][0]).argsort()
    inner = bins[len(bins) // 5 : -(len(bins) // 5)]
    # Without a model of the noise a short result is not searched, and the first may be short.
    may_be_short = (signal.places_in_segments == 0) & (signal.period is None)
    assert (hits[..., inner].max(2) <= covered)[
        signal.is_whole & ~may_be_short | signal.takes_all
    ].all()


class Detect(Stage):
    """The reference is for a fixed threshold, so many decibels above a given noise level."""

    name, odds, closing = "detect", 0, (1, 0.9)

    def apply(self, signal, above, noise):
        ratios = {"magnitude": 10 ** (above / 20), "power": 10 ** (above / 10)}
        threshold = noise * ratios[signal.quantity] if signal.has_levels else noise + above
        return signal.but(checks=(functools.partial(compare_events, signal, threshold),))

    def draw(self, signal, dice):
        """The threshold lies in the widest gap among the highest twentieth of the values."""
        require(signal.has_levels or (signal.quantity == "decibels" and not signal.signed))
        require(len(signal.axes) == 1 and signal.shape[0] >= 32 and not signal.is_complex)
        axis = signal.axes[0]
        require(axis.spectrum in ("full", "half") and signal.history.count("fft") == 1)
        require(not {"ifft", "slice", "rebin", "sum", "mean"} & set(signal.history))
        highest = np.sort(signal.x, None)[-2 - signal.x.size // 20 :]
        gap = np.diff(highest).argmax()
        require(highest[gap + 1] - highest[gap] >= 1e-3 * np.abs(highest).max())
        threshold = float(highest[gap : gap + 2].mean())
        require(threshold > 0 or signal.quantity == "decibels")
        levels = {"magnitude": threshold / 10, "power": threshold / 100}
        return {"above": 20, "noise": levels.get(signal.quantity, threshold - 20)}


def gaussian(seed, count):
    """Of power 1."""
    parts = np.random.default_rng(seed).standard_normal(2 * count, np.float32)
    return parts.view(np.complex64) * np.float32(0.5**0.5)


def ends(events):
    return [event for event in events if event["state"] == "end" and "joined" not in event]


def windowed(name, average=None):
    return [{"window": name}, "fft", "power", *([{"average": average}] if average else [])]


NOISE_CASES = {  # Stages, frame, overlap, false_alarm, more options.
    "boxcar": (["fft", "power"], 1024, 0, 1e-4, {}),
    "hann": (windowed("hann"), 1024, 0, 1e-4, {}),
    "often": (windowed("hann"), 1024, 0.5, 1e-2, {}),
    "magnitude": ([{"window": "hann"}, "fft", "magnitude"], 4096, 0.75, 1e-5, {}),
    "flattop": (windowed("flattop"), 1024, 0.75, 1e-4, {}),
    "averaged": (windowed("hann", 8), 1024, 0.5, 1e-4, {}),
    "overlapped": ([*windowed("blackmanharris", 16), "shift", "db"], 512, 0.875, 1e-4, {}),
    "barely-moving": (windowed("boxcar", 3), 256, 0.9, 1e-5, {}),
    "long": (windowed("hann", 200), 1024, 0.75, 2e-3, {}),
    "small": (windowed("hann"), 64, 0.5, 1e-4, {}),
    "large": (windowed("hann", 2), 65536, 0.5, 1e-4, {}),
    "narrow-reference": (windowed("hann", 4), 1024, 0.5, 1e-4, {"reference": "32kHz"}),
    "known-noise": ([*HANN, {"average": 4}], 1024, 0.5, 1e-4, {"noise": 1 / RATE}),
    "bank": ([{"polyphase": 8}, "fft", "power", {"average": 4}], 1024, 0, 2e-4, {}),
    "real": (windowed("blackman", 4), 256, 0.5, 2e-4, {}),
    "zoom": (
        [{"zoom": {"frequency": CENTRE, "decimate": 4}}, *windowed("hann", 2)],
        512,
        0.5,
        4e-4,
        {},
    ),
}


@pytest.fixture(scope="module")
def noisy(device, tmp_path_factory):
    streams = {
        name: stream(
            product([*stages, {"detect": {"false_alarm": rate, **more}}], frame, overlap=overlap),
            format="rf32_le" if name == "real" else "cf32_le",
            **RADIO,
        )
        for name, (stages, frame, overlap, rate, more) in NOISE_CASES.items()
    }
    daemon = Daemon(tmp_path_factory.mktemp("noise"), {"devices": device, "streams": streams})
    try:
        yield daemon.wait_until_ready()
    finally:
        daemon.close()


def run(daemon, samples, name="s", cuts=()):
    reader = daemon.reader(name)
    with ThreadPoolExecutor() as pool:
        segment = pool.submit(reader.segment)
        send(daemon.input(name), samples.tobytes(), cuts)
    reader.close()
    return segment.result()


@pytest.mark.parametrize("name", NOISE_CASES)
def test_noise_gives_events_at_the_rate_that_was_set(noisy, name):
    segment = run(noisy, gaussian(zlib.crc32(name.encode()), 2**22), name)
    expected = NOISE_CASES[name][3] * segment.results.size * (0.8 if name == "zoom" else 1)
    assert expected > 100
    print(f"{name}: {len(ends(segment.events)) / expected:.2f} of {expected:.0f}")
    assert 0.5 < len(ends(segment.events)) / expected < 2


def test_a_short_last_average_has_a_threshold_of_its_own(serve, device):
    stages = [*windowed("hann", 1000), {"detect": 1e-3}]
    daemon = serve(stream(product(stages, 262144), buffer="16MiB"), device)
    segment = run(daemon, gaussian(1, 3 * 262144))
    assert segment.frames == [3]
    assert 0.5 < len(ends(segment.events)) / (1e-3 * 262144) < 2


@pytest.mark.parametrize("reduction", ["average", "kurtosis"])
def test_a_level_that_long_results_never_reach_is_not_passed_by_a_short_one(serve, reduction):
    daemon = serve(stream(product(["fft", "power", {reduction: 256}, {"detect": {"above": 5}}])))
    segment = run(daemon, gaussian(1, 260 * 1024))
    assert (segment.frames, segment.events) == ([256, 4], [])


def bursts(count=2**19):
    """A carrier throughout, 100 kHz of noise 20 dB up, and a blip. The noise has a power of 1."""
    time = np.arange(count)
    samples = gaussian(2, count) + np.exp(2j * np.pi * -300e3 / RATE * time)
    spectrum = np.fft.fft(gaussian(3, 102400))
    spectrum[np.abs(np.fft.fftfreq(102400, 1 / RATE) - 200e3) > 50e3] = 0
    samples[102400:204800] += 10 * np.fft.ifft(spectrum)
    samples[307200:311296] += 2 * np.exp(2j * np.pi * 10.25e3 / RATE * time[:4096])
    return samples.astype("<c8")


def detecting(**options):
    return [*HANN, {"average": 4}, "db", {"detect": options}]


def test_events_say_when_where_and_how_strong(serve, device):
    keys = RADIO | {"start_time": "2030-01-01T00:00:00Z"}
    daemon = serve(stream(product(detecting()), **keys), device)
    events = run(daemon, bursts()).events
    assert [(event["state"], event["id"]) for event in events] == [
        *[("onset", 0), ("onset", 1), ("end", 1)],
        *[("onset", 2), ("end", 2), ("end", 0)],
    ]
    wide, blip, carrier = ends(events)
    assert (wide["first_sample"], wide["samples"], wide["duration"]) == (102400, 102400, 0.1)
    assert wide["time"] == "2030-01-01T00:00:00.100000000Z"
    assert wide["center_frequency"] == pytest.approx(CENTRE + 200e3, abs=1e3)
    assert wide["bandwidth"] == pytest.approx(100e3, abs=2e3)
    assert (blip["first_sample"], blip["samples"]) == (307200, 4096)
    assert blip["center_frequency"] == pytest.approx(CENTRE + 10.25e3, abs=50)
    assert (carrier["first_sample"], carrier["samples"]) == (0, 2**19)
    assert (carrier["low_frequency"], carrier["bandwidth"]) == (CENTRE - 301.5e3, 3e3)
    assert carrier["level"] == pytest.approx(10 * np.log10(1024 / 1.5), abs=1)
    assert carrier["peak"] == pytest.approx(-10 * np.log10(1500), abs=0.5)
    assert ["cut_short" in event for event in (wide, blip, carrier)] == [False, False, True]
    assert 'spectrad_events_total{stream="s",product="p"} 3\n' in daemon.get("/metrics")[1].decode()


@pytest.mark.parametrize(
    ("options", "kilohertz"),
    [
        ({"min_duration": "5ms"}, [200, -300]),
        ({"bands": [["99.6MHz", "99.8MHz"], [CENTRE, CENTRE + 20e3]]}, [10, -300]),
        ({"above": "31 dB"}, [10]),
        ({"above": 10, "noise": -40}, [10]),
    ],
)
def test_options_choose_among_them(serve, options, kilohertz):
    events = ends(run(serve(stream(product(detecting(**options)), **RADIO)), bursts()).events)
    found = [(event["center_frequency"] - CENTRE) / 1e3 for event in events]
    assert found == pytest.approx(kilohertz, abs=1)


def test_they_are_the_same_however_the_work_is_cut(serve, device):
    channels = np.stack([gaussian(4, 2**19), bursts(), bursts().conj()])
    stages = detecting(false_alarm=1e-3)
    whole = serve(stream(product(stages, precision="double"), channels=3, **RADIO))
    expected = run(whole, channels.T).events
    layout = {"channels": 3, "planar": 1024, "buffer": "64KiB"}
    cut = serve(stream(product(stages, precision="double"), **layout, **RADIO), [device, "cpu"])
    events = run(
        cut, channels.reshape(3, -1, 1024).swapaxes(0, 1), cuts=range(7, 10**7, 300007)
    ).events
    assert len(events) == len(expected) > 50
    for ours, theirs in zip(events, expected, strict=True):
        assert ours | {"time": 0} == pytest.approx(theirs | {"time": 0}, rel=1e-9)


def test_two_signals_that_meet_become_one(serve):
    spectra = np.ones((8, 256))
    spectra[1:, [50, 60]] = spectra[5, 50:60] = 100
    daemon = serve(stream(product(["fft", "power", {"detect": {"above": 20}}], 256)))
    events = run(daemon, np.fft.ifft(spectra).astype("<c8")).events
    assert [(event["state"], event["id"], event.get("joined")) for event in events] == [
        *[("onset", 0, None), ("onset", 1, None)],
        *[("end", 1, 0), ("end", 0, None)],
    ]
    assert events[-1]["bandwidth"] == 11 / 256
    # The floor is taken for the median of noise, which is ln 2 of its mean.
    assert events[-1]["level"] == pytest.approx(40 + 10 * np.log10(np.log(2)), abs=0.01)


def test_a_reload_ends_an_event_only_if_it_changes_the_product(serve):
    products = {"p": product(detecting()), "q": product(detecting())}
    daemon = serve(stream(products, **RADIO))
    kept, changed = daemon.reader(), daemon.reader(product="q")
    with connect(daemon.input()) as sender:
        sender.sendall(bursts()[:40960].tobytes())
        wait_for(lambda: b'product="q"} 1\n' in daemon.get("/metrics")[1])
        assert not daemon.reload(stream(products | {"q": product(detecting(above=9))}, **RADIO))
        sender.sendall(bursts()[40960:81920].tobytes())
    spans = [
        [(event["id"], event["first_sample"], event["samples"]) for event in ends(segment.events)]
        for segment in (kept.segment(), changed.segment())
    ]
    assert spans == [[(0, 0, 81920)], [(0, 0, 40960), (1, 40960, 40960)]]


def test_files_python_and_tail_get_them(serve, tmp_path):
    outputs = [{"listen": ANY_PORT}, {"file": "events.jsonl"}, {"file": "psd.npy"}]
    daemon = serve(stream(product(detecting(), outputs=outputs), **RADIO))
    reader = client.read(daemon.output())
    send(daemon.input(), bursts().tobytes())
    daemon.stop()
    heard = sorted((event for event in reader.events() if event.is_whole), key=lambda e: e.id)
    assert [event.first_sample for event in heard] == [0, 102400, 307200]
    assert list(client.load_events(daemon.folder / "events.jsonl")) == heard
    file = client.load(daemon.folder / "psd.npy")
    assert (list(file.events), file.segments) == (heard, (slice(0, 128),))
    assert {path.name for path in daemon.folder.glob("events*")} == {"events.jsonl"}

    (tmp_path / "in.cf32").write_bytes(bursts().tobytes())
    flags = ["--frame", 1024, "--sample-rate", RATE, "-o", tmp_path / "found.jsonl"]
    for _ in range(2):
        assert "3 events in 128 results" in spectrad("process", tmp_path / "in.cf32", *flags).stderr
    lines = [json.loads(line) for line in (tmp_path / "found.jsonl").read_text().splitlines()]
    assert [line["type"] for line in lines] == ["description", "segment", *["event"] * 6, "end"]
    assert {path.name for path in tmp_path.glob("found*")} == {"found.jsonl"}

    source = {"file": str(tmp_path / "in.cf32")}
    playing = serve(stream(product(detecting()), **source, **RADIO))
    printed = spectrad("tail", playing.output(), "--count", 100).stdout
    assert re.search(r"# event 1 ends in channel 0: 100\.\d+ MHz, .* 102400 for 100 ms\n", printed)
