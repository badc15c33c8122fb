"""The example workloads over TCP, and the known values of a real image and a real volume."""

import json
import os
import re
import signal
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from harness import ROOT, axis_values, connect, example, product, send, spectrad, stream, wait_for
from reference import assert_close, encode, frames_of, noise

TABLES = ROOT / "config/examples/tables"


@pytest.fixture
def random():
    return np.random.default_rng(11)


def results_of(daemon, data):
    """Of every product of the daemon's one stream, by name."""
    (health,) = daemon.health()["streams"]
    names = [output["product"] for output in health["outputs"]]
    with ThreadPoolExecutor(len(names)) as pool:
        pending = {name: pool.submit(daemon.reader(health["name"], name).segment) for name in names}
        send(health["input"]["listen"], data)
    return {name: segment.result().results for name, segment in pending.items()}


@pytest.fixture
def start(serve, device):
    return lambda name, **keys: serve(f"devices: [{device}, {device}]\n{example(name)}", **keys)


def test_a_kernel_and_two_transforms(start, random):
    data, values = encode(noise(random, 1, 65536 * 40), "ci16_le")
    mixed = 2 * values * np.exp(-2j * np.pi * (np.arange(values.size) % 16) / 16)
    quarters = np.fft.fft(frames_of(mixed, 65536)).reshape(40, 1, 4, -1)
    results = results_of(start("kernel-chain.yaml"), data)
    assert_close(results["quarters"], np.abs(np.fft.fft(quarters)))


def test_range_doppler_finds_a_target_at_its_delay_and_frequency(start, random):
    chirp = np.exp(1j * np.pi * 0.8 * (np.arange(128) - 64) ** 2 / 128)
    pulses = 0.1 * noise(random, 64, 512)
    doppler = -5 * 10e6 / 512 / 64
    pulses[:, 200:328] += 0.05 * chirp * np.exp(2j * np.pi * -5 * np.arange(64) / 64)[:, None]
    data, values = encode(pulses.ravel(), "ci16_le")
    daemon = start("range-doppler.yaml")
    ours = results_of(daemon, data)["map"][0, 0]

    matched = np.load(TABLES / "matched-filter.npy")
    ranges = np.fft.ifft(np.fft.fft(values.reshape(64, 512)) * matched)
    spectra = np.fft.fft(ranges * scipy.signal.get_window("hann", 64)[:, None], axis=0)
    assert_close(ours, np.abs(np.fft.fftshift(spectra, 0)) ** 2)
    row, column = np.unravel_index(ours.argmax(), ours.shape)
    across, along = daemon.readers[0].description["axes"]
    assert (across["unit"], axis_values(across)[row]) == ("Hz", pytest.approx(doppler))
    assert (along["unit"], axis_values(along)[column]) == ("s", pytest.approx(20e-6))


def test_camera_frames(start, random):
    images = random.integers(0, 65536, (5, 1, 1040, 1392), "<u2")
    results = results_of(start("camera.yaml"), images)
    flat = (images.astype(float) - np.load(TABLES / "dark.npy")) * np.load(TABLES / "flat.npy")
    assert_close(results["half"], np.fft.rfft2(flat), "double")
    assert_close(results["full"], np.fft.fft2(flat), "double")

    window = np.outer(*(scipy.signal.get_window("hann", size) for size in (1040, 1392)))
    tapered = (flat - flat.mean((2, 3), keepdims=True)) * window
    density = (np.abs(np.fft.rfft2(tapered)) ** 2).mean(0, keepdims=True) / (window**2).sum()
    density[..., 1:-1] *= 2
    assert_close(results["power"], density, "double")


def test_a_gpu_takes_several_camera_frames_at_once(gpu):
    report = spectrad("check", ROOT / "config/examples/camera.yaml").stdout
    assert report.count("up to 3 frames of 1 channel") == 3


def test_a_volume_that_fits_one_device(start, random):
    volumes = random.standard_normal((2, 1, 128, 128, 128), "<f4")
    results = results_of(start("volume.yaml"), volumes)
    spectra = np.fft.rfftn(volumes.astype(float), axes=(2, 3, 4))
    assert_close(results["spectrum"], spectra)
    blurred = scipy.ndimage.fourier_gaussian(spectra, (0, 0, 1.5, 1.5, 1.5), 128)
    assert_close(results["blurred"], np.fft.irfftn(blurred, axes=(2, 3, 4)))


def test_a_volume_in_slabs_survives_a_death_in_each_round(serve, device, random, tmp_path):
    volume = random.standard_normal((201, 190, 196 * 2), "<f4").view("<c8")
    expected = np.fft.fftshift(np.fft.fftn(volume.astype(complex)))[None, None]
    # A stopped worker must not be killed at a deadline, nor be passed over for a late check.
    watchdog = "watchdog: {standby: true, check_every: 1h, stall_timeout: 1h}"
    config = f"devices: [{device}, {device}]\n{watchdog}\n{example('volume-in-slabs.yaml')}"
    daemon = serve(config, options={"flags": ["--trace", tmp_path / "trace.json"]})
    wait_for(lambda: all(worker["state"] == "running" for worker in daemon.health()["devices"]))
    assert_close(results_of(daemon, volume)["spectrum"], expected)
    slabs = sum(worker["blocks"] for worker in daemon.health()["devices"])
    assert all(worker["blocks"] > 0 for worker in daemon.health()["devices"])
    daemon.readers[0].close()
    daemon.logged("reader .* left")

    def strike():
        """Stops both workers, since either may get all slabs, and kills one that holds some."""
        wait_for(lambda: all("standby_pid" in one for one in daemon.health()["devices"]))
        before = daemon.health()["devices"]
        for one in before:
            os.kill(one["pid"], signal.SIGSTOP)
        yield

        def grown(key):
            now = daemon.health()["devices"]
            return [index for index in (0, 1) if now[index][key] > before[index][key]]

        # A standby finishes a slab only while its own worker is late with another.
        victim = wait_for(lambda: grown("blocks"))[0]
        os.kill(before[1 - victim]["pid"], signal.SIGCONT)
        os.kill(before[victim]["pid"], signal.SIGKILL)
        wait_for(lambda: grown("blocks_redone") == [victim])
        yield

    def settle_at(blocks):
        wait_for(lambda: sum(one["blocks"] for one in daemon.health()["devices"]) == blocks)

    # With no reader, a second volume's result keeps its buffers, and a third stops between rounds.
    first_round = int(daemon.logged(r"round (\d+) slabs")[1])
    death = strike()
    next(death)
    send(daemon.input("volume"), volume)
    next(death)
    send(daemon.input("volume"), volume)
    settle_at(2 * slabs + first_round)
    death = strike()
    next(death)
    reader = daemon.reader("volume", "spectrum")
    assert_close(reader.segment().results, expected)
    next(death)
    assert_close(reader.segment().results, expected)

    daemon.stop()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    computed = [event["name"] for event in events if event.get("cat") == "compute"]
    assert computed.count("volume round 1") == 3 * first_round
    assert computed.count("volume round 2") == 3 * (slabs - first_round)


def test_a_sum_in_slabs_outlasts_a_death_and_a_reload(serve, device, random):
    volumes = 3 + random.standard_normal((7, 1, 50, 60, 70), "<f4")
    chain = ["detrend", "fft", "power", {"average": 5}, "shift", "db"]
    products = {"p": product(chain, [50, 60, 70])}
    daemon = serve(stream(products, format="rf32_le"), device, device_memory="1500KiB")
    assert daemon.logged(r"(?s)slabs.*for their mean.*of sums each")
    rounds = [int(count) for count in re.findall(r"round (\d+) slabs", daemon.log)]
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        sender.sendall(volumes[:2])
        wait_for(lambda: daemon.health()["devices"][0]["blocks"] == 2 * sum(rounds[:3]))
        os.kill(daemon.health()["devices"][0]["pid"], signal.SIGKILL)
        sender.sendall(volumes[2:3])
        wait_for(lambda: daemon.health()["devices"][0]["blocks"] == 3 * sum(rounds[:3]))
        products["new"] = product(["fft"], outputs=[{"listen": "127.0.0.1:0"}])
        assert not daemon.reload(stream(products, format="rf32_le"))
        sender.sendall(volumes[3:])
    centred = volumes - volumes.astype(float).mean((2, 3, 4), keepdims=True)
    powers = np.fft.fftshift(np.abs(np.fft.rfftn(centred, axes=(2, 3, 4))) ** 2, (2, 3))
    segment = reader.segment()
    assert segment.frames == [5, 2]
    assert_close(10 ** (segment.results / 10), np.stack([powers[:5].mean(0), powers[5:].mean(0)]))


def test_ten_million_counts_are_exact_to_the_last(start, random):
    counts = random.integers(0, 2**32, 10_000_000, "<u4")
    counts[-1] = 2**32 - 1
    daemon = start("element-wise.yaml")
    wait_for(lambda: all(worker["state"] == "running" for worker in daemon.health()["devices"]))
    assert np.array_equal(results_of(daemon, counts)["sums"].ravel(), counts + 200.0)
    assert all(worker["blocks"] > 0 for worker in daemon.health()["devices"])


def tiff_pixels(path):
    """Of a big-endian file whose strips follow each other."""
    data = path.read_bytes()
    (directory,) = struct.unpack_from(">I", data, 4)
    (entries,) = struct.unpack_from(">H", data, directory)
    tags = struct.iter_unpack(">HHII", data[directory + 2 :][: 12 * entries])
    count, offset = next((count, value) for tag, _, count, value in tags if tag == 273)
    (start,) = (offset,) if count == 1 else struct.unpack_from(">I", data, offset)
    return data[start : start + 1040 * 1392 * 2]


@pytest.mark.parametrize("memory", ["1GiB", "8MiB"], ids=["whole", "slabs"])
def test_the_mist_tile(serve, device, recordings, memory):
    pixels = tiff_pixels(recordings / "mist_phase_img_r001_c001.tif")
    chains = {"size": ["fft", "magnitude"], "back": ["fft", "ifft"]}
    products = {name: product(chains[name], [1040, 1392], precision="double") for name in chains}
    daemon = serve(stream(products, format="ru16_be", counts=True), device, device_memory=memory)
    assert ("slabs" in daemon.log.split("input listen")[1]) == (memory == "8MiB")
    results = results_of(daemon, pixels)
    assert results["size"][0, 0, 0, :2] == pytest.approx([3399935962, 19839189.204], abs=1e-3)
    assert_close(results["back"].ravel(), np.frombuffer(pixels, ">u2").astype(float), "double")


@pytest.mark.parametrize("memory", ["1GiB", "700KiB"], ids=["whole", "slabs"])
def test_the_emdb_volume(serve, device, recordings, memory):
    voxels = (recordings / "EMD-3001.map").read_bytes()[1184:]
    chains = {"size": ["fft", "magnitude"], "back": ["fft", "ifft"]}
    products = {name: product(chains[name], [25, 43, 73]) for name in chains}
    daemon = serve(stream(products, format="rf32_le"), device, device_memory=memory)
    assert ("slabs" in daemon.log.split("input listen")[1]) == (memory != "1GiB")
    results = results_of(daemon, voxels)
    assert results["size"][0, 0, 2, 1, 5] == pytest.approx(1218.1695, abs=1e-3)
    assert_close(results["back"].ravel(), np.frombuffer(voxels, "<f4"))


def test_a_product_in_slabs_beside_whole_ones_counts_each_nan_once(serve, device, random):
    values = random.standard_normal((3, 1, 50, 60, 70), "<f4")
    spoilt = values.copy()
    spoilt[::2, 0, ::7, 3, 5], values[::2, 0, ::7, 3, 5] = np.nan, 0
    volume = product(["fft"], [50, 60, 70])
    products = {"volume": volume, "planes": product(["fft", "power", {"average": 40}], [60, 70])}
    for chosen in (products, {"volume": volume, "again": volume}):
        daemon = serve(stream(chosen, format="rf32_le"), device, device_memory="1500KiB")
        results = results_of(daemon, spoilt)
        assert_close(results["volume"], np.fft.rfftn(values.astype(float), axes=(2, 3, 4)))
        assert daemon.stream()["non_finite_samples"] == 16
        if "planes" in chosen:
            powers = np.abs(np.fft.rfft2(values.reshape(150, 1, 60, 70))) ** 2
            assert_close(results["planes"][:3], powers[:120].reshape(3, 40, 1, 60, 36).mean(1))


def test_two_products_of_one_spectrum_are_both_right(serve, device, random):
    data, values = encode(noise(random, 1, 8192, False), "rf32_le")
    chains = {"back": ["fft", "ifft"], "lags": ["fft", "power", "ifft"], "bins": ["fft"]}
    daemon = serve(stream({name: product(chains[name]) for name in chains}, format="rf32"), device)
    results, frames = results_of(daemon, data), frames_of(values, 1024)
    assert_close(results["back"], frames)
    assert_close(results["bins"], np.fft.rfft(frames))
    assert_close(results["lags"], np.fft.irfft(np.abs(np.fft.rfft(frames)) ** 2))


def test_a_trace_has_each_task_in_order_on_its_devices_rows(device, tmp_path, random):
    random.integers(-99, 99, 2**25, np.int8).tofile(tmp_path / "in.ci8")
    flags = ["-o", tmp_path / "out.npy", "--devices", f"{device},{device}", "--buffer", "8MiB"]
    spectrad("process", tmp_path / "in.ci8", *flags, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = [event["args"]["name"] for event in events if event["ph"] == "M"]
    rows = ["upload", "compute", "download"]
    assert names == [device, *rows, f"{device}#2", *rows]

    spans = [event for event in events if event["ph"] == "X"]
    blocks = [span for span in spans if (span["name"], span["cat"]) == ("input", "compute")]
    assert sum(span["args"]["samples"] for span in blocks) == 2**24
    for key in (lambda span: span["tid"], lambda span: span["args"]["task"]):
        ends = {}
        for span in spans:
            # The GPU's clock is matched to the host's afresh each second, within microseconds.
            assert span["ts"] > ends.get(key(span), 0) - 100
            ends[key(span)] = span["ts"] + span["dur"]
    assert {span["cat"] for span in spans} == ({"compute"} if device == "cpu" else set(rows))
    refusal = spectrad(
        "process", tmp_path / "in.ci8", *flags, "--trace", tmp_path / "in.ci8", status=2
    )
    assert "ending in .json" in refusal.stderr
    assert (tmp_path / "in.ci8").stat().st_size == 2**25
