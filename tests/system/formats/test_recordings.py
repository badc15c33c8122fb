"""Real recordings give their known peaks, and a large planar array its magnitudes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import axis_values, product, send, spectrad, stream
from reference import assert_close

WELCH = [{"window": "hann"}, "fft", {"power": "density"}, {"average": "all"}, "db"]
KNOWN = {  # Name: the input's keys, bytes of header, and the peak of each channel.
    "modes1.cu8": ({"format": "cu8", "sample_rate": 2e6}, 0, [(990, -57.326)]),
    "urh_esaver.cs8": ({"format": "cs8"}, 0, [(27, 19.598)]),
    "dmr_call_48k.sigmf-data": ({"format": "cf32", "sample_rate": 48e3}, 0, [(1009, -37.790)]),
    "sigmf_logo.sigmf-data": (
        {"format": "ri16_le", "sample_rate": 48e3, "channels": 2},
        0,
        [(1, -40.535), (1, -38.646)],
    ),
    "sample.dada": (
        {"format": "ci8", "sample_rate": 16e6, "channels": 2, "counts": True},
        4096,
        [(0, -46.229)],
    ),
}


def test_known_peaks_over_tcp(serve, device, recordings):
    daemon = serve(
        {name: stream(product(WELCH, overlap="50%"), **known[0]) for name, known in KNOWN.items()},
        device,
    )
    for name, (_, header, peaks) in KNOWN.items():
        send(daemon.input(name), (recordings / name).read_bytes()[header:])
        (result,) = daemon.reader(name).segment().results
        for spectrum, (place, level) in zip(result, peaks, strict=False):
            assert (spectrum.argmax(), spectrum.max()) == (place, pytest.approx(level, abs=1e-3))


def test_reads_that_end_in_mid_sample_change_nothing(serve, device, recordings, tmp_path):
    data = (recordings / "dmr_call_48k.sigmf-data").read_bytes()[:80000]
    spectrad(
        "process",
        "-",
        "-o",
        tmp_path / "whole.npy",
        "--format",
        "cf32",
        "--stages",
        "[fft]",
        "--devices",
        device,
        input=data,
    )
    daemon = serve(stream(product(["fft"])), device)
    reader = daemon.reader()
    for piece in (1, 3, 7, 1023):
        send(daemon.input(), data, range(piece, len(data), piece))
        assert_close(reader.segment().results, np.load(tmp_path / "whole.npy"))
    assert axis_values(reader.description["axes"][0]) == pytest.approx(np.fft.fftfreq(1024))


def test_planar_channels_of_131072_from_a_file_and_over_tcp(serve, device, tmp_path):
    channels, size = (24 if device == "cpu" else 360), 131072
    samples = np.random.default_rng(4).standard_normal((2, channels, size * 2), "<f4").view("<c8")
    samples.tofile(tmp_path / "array.cf32")

    def check(results):
        assert results.shape == samples.shape
        for index in np.ndindex(2, channels):
            assert_close(results[index], np.abs(np.fft.fft(samples[index].astype(complex))))

    flags = [
        "--channels",
        channels,
        "--planar",
        size,
        "--frame",
        size,
        "--stages",
        "[fft, magnitude]",
    ]
    spectrad(
        "process", tmp_path / "array.cf32", "-o", tmp_path / "out.npy", *flags, "--devices", device
    )
    check(np.load(tmp_path / "out.npy", mmap_mode="r"))

    products = {
        "p": product(["fft", "magnitude"], size),
        "mean": product(["fft", "power", {"average": 5}], size),
    }
    daemon = serve(stream(products, channels=channels, planar=size), device)
    with ThreadPoolExecutor() as pool:
        segments = [pool.submit(daemon.reader("s", name).segment) for name in products]
        send(daemon.input(), samples.ravel())
    magnitudes, means = (segment.result().results for segment in segments)
    check(magnitudes)
    assert_close(means, (magnitudes.astype(float) ** 2).mean(0, keepdims=True))
    daemon.stop()
