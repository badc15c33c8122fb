"""Files of every kind give all their samples and what they say of them, or a reason why not."""

import os

import numpy as np
import pytest
from harness import axis_values, product, spectrad, stream
from reference import assert_close
from small_files import IQ, PAIRS, RANDOM, refusal, segments, sigmf, wav, written

pytestmark = pytest.mark.usefixtures("in_own_folder")
WELCH = ["--overlap", "50%", "--stages", "[window: hann, fft, power: density, average: all, db]"]


@pytest.mark.parametrize(
    ("name", "flags", "samples", "peaks"),
    [
        ("modes1.cu8", ["--sample-rate", "2e6"], 356868, [(990, -57.326)]),
        ("urh_esaver.cs8", [], 299046, [(27, 19.598)]),
        ("dmr_call_48k.sigmf-meta", [], 81600, [(1009, -37.790)]),
        ("sigmf_logo.sigmf-data", [], 288000, [(1, -40.535), (1, -38.646)]),
        ("iqengine_vita49_0x0", [], 1700, []),
        ("20200813T065220Z_77500_HB9ODP_iq.wav", ["--iq"], 360960, [(0, -22.500)]),
        ("equisat.wav", [], 34944, [(25, -41.756)]),
        ("sounddevices_A101_3.wav", [], 48044, [(21, -47.421)]),
        ("nuendo_LRC.wav", [], 48000, [(0, -300)] * 3),
        ("sample.dada", [], 16000, [(0, -46.229)]),
    ],
)
def test_a_real_recording_gives_its_known_peak(read, recordings, name, flags, samples, peaks):
    (result,), notes, _ = read(recordings / name, *flags, *WELCH)
    assert notes[-1]["next_sample"] == samples
    for spectrum, (place, level) in zip(result, peaks, strict=False):
        assert (spectrum.argmax(), spectrum.max()) == (place, pytest.approx(level, abs=1e-3))


def test_a_real_image_and_volume_give_their_known_values(read, recordings):
    flags = ["--stages", "[fft, magnitude]", "--precision", "double"]
    image = read(recordings / "mist_phase_img_r001_c001.tif", *flags)[0]
    assert image.shape == (1, 1, 1040, 697)
    assert image[0, 0, 0, :2] == pytest.approx([3399935962, 19839189.204], abs=1e-3)
    assert read(recordings / "EMD-3001.map", *flags)[0][0, 0, 2, 1, 5] == pytest.approx(
        1218.1695, abs=1e-3
    )


def test_a_real_dada_file_has_its_time_and_band(read, recordings):
    _, (description, segment, _), _ = read(recordings / "sample.dada", *WELCH)
    assert (segment["time"], segment["clock"]) == ("2013-07-02T01:39:20.000000000Z", "sender")
    assert (description["shape"], description["axes"][0]["start"]) == ([2, 1024], 312e6)


@pytest.mark.parametrize(
    ("extension", "dtype"), [("cfile", "<c8"), ("FC32", "<c8"), ("f32", "<f4")]
)
def test_raw_files_are_known_by_their_usual_extensions(read, extension, dtype):
    values = IQ.astype("<c8").view(dtype)
    assert np.array_equal(
        read(written(f"r.{extension}", values.tobytes()), "--frame", 100)[0].ravel(), values
    )


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "<i2", ">u2", ">i4", "<u4", "<f4", ">f8", "<c8", ">c16"]
)
def test_an_array_gives_its_values_in_its_own_shape(read, dtype):
    array = RANDOM.integers(0, 100, (3, 20, 30)).astype(dtype)
    np.save("r.npy", array)
    assert np.array_equal(read("r.npy")[0], array[None, None])
    assert np.array_equal(read("r.npy", "--frame", "20x30")[0], array[:, None])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("transposed", [False, True])
def test_an_array_of_channels_needs_to_be_called_so(read, order, transposed):
    np.save("r.npy", np.array(PAIRS.T if transposed else PAIRS, order=order))
    assert "channels" in refusal("r.npy")
    assert "channels" in refusal("r.npy", "--frame", 64)
    assert np.array_equal(read("r.npy", "--channels", 2, "--frame", 600)[0][0], PAIRS.T)


def test_an_array_that_is_not_whole_or_not_samples_is_refused():
    np.save("r.npy", np.arange(2000))
    assert 'values are "i8"' in refusal("r.npy")
    np.save("r.npy", IQ)
    os.truncate("r.npy", 5000)
    assert "takes 9600 bytes, and 4872 follow" in refusal("r.npy")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rowsperstrip": 7, "byteorder": ">"},
        {"tile": (16, 16), "compression": "zlib"},
        {"bigtiff": True},
    ],
    ids=["plain", "strips", "tiles", "big"],
)
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_a_tiff_stack_gives_a_frame_for_each_page(read, options, dtype):
    tifffile = pytest.importorskip("tifffile")
    stack = RANDOM.integers(0, 200, (5, 37, 45)).astype(dtype)
    tifffile.imwrite("r.tif", stack, photometric="minisblack", **options)
    assert np.array_equal(read("r.tif")[0], stack[:, None])
    assert np.array_equal(read("r.tif", "--frame", "5x37x45")[0], stack[None, None])
    assert "would cut across" in refusal("r.tif", "--frame", "45x37")
    os.truncate("r.tif", os.path.getsize("r.tif") * 2 // 3)
    assert "cannot read r.tif" in refusal("r.tif")


def test_colours_are_channels_and_unlike_pages_are_refused(read):
    tifffile = pytest.importorskip("tifffile")
    planes = RANDOM.integers(0, 200, (2, 3, 20, 30)).astype("u2")
    for order, stored in [("separate", planes), ("contig", np.moveaxis(planes, 1, -1))]:
        tifffile.imwrite("r.tif", stored, photometric="rgb", planarconfig=order)
        assert np.array_equal(read("r.tif")[0], planes)
    tifffile.imwrite("r.tif", planes[0, 0], append=True)
    assert "page 3 differs" in refusal("r.tif")


@pytest.mark.parametrize("dtype", ["i1", "<i2", ">f4", "<u2", "<c8"])
def test_mrc_is_a_volume_or_a_stack_as_it_says(read, dtype):
    mrcfile = pytest.importorskip("mrcfile")
    array = RANDOM.integers(0, 100, (4, 5, 6)).astype(dtype)
    with mrcfile.new("r.mrc", array) as file:
        file.set_extended_header(np.zeros(80, "u1"))
    assert np.array_equal(read("r.mrc")[0], array[None, None])
    with mrcfile.new("r.mrcs", array) as file:
        file.set_image_stack()
    assert np.array_equal(read("r.mrcs")[0], array[:, None])


def dada(**keys):
    keys = {"HDR_SIZE": 8192, "NBIT": 16, "NPOL": 2, "TSAMP": 0.5, "FREQ": 100, "BW": -1, **keys}
    header = "".join(f"{key}\t{value}  # A comment\r\n" for key, value in keys.items())
    return written("r.dada", header.encode().ljust(8192, b"\0") + PAIRS.tobytes())


def test_real_dada_samples_in_the_lower_sideband_run_down_from_the_bands_top(read):
    rows, notes, _ = read(
        dada(UTC_START="2030-01-01-05:00:00", OBS_OFFSET=4_000_000),
        "--frame",
        600,
        "--stages",
        "[fft]",
    )
    assert_close(rows[0], np.fft.rfft(PAIRS.T))
    assert axis_values(notes[0]["axes"][0])[[0, -1]].tolist() == pytest.approx([100.5e6, 99.5e6])
    assert segments(notes) == [(0, "05:00:00.50")]
    for keys, cause in [
        ({"NBIT": 2}, "2 bits"),
        ({"TSAMP": "0,5"}, "no number"),
        ({"ORDER": "FT"}, "order of their own"),
    ]:
        assert cause in refusal(dada(**keys))


def test_inputs_that_differ_are_refused_unless_a_flag_settles_it(read):
    sigmf()
    written("r.wav", wav())
    assert "differ in sample_rate" in refusal("r", "r.wav", "--iq")
    assert np.array_equal(
        read("r", "r.wav", "--iq", "--sample-rate", 5, "--frame", 600)[0][:, 0], [IQ] * 2
    )


def test_the_daemon_and_send_read_the_same_files(serve, tmp_path):
    sigmf(
        [{"datetime": "2030-01-01T00:00:00Z"}, {"sample_start": 200, "global_index": 300}],
        sample_rate=1e6,
    )
    played = {
        "input": {"file": str(tmp_path / "r.sigmf-meta")},
        "products": {"p": product([], 200)},
    }
    sent = {"format": "ci16_le", "sample_rate": 1e6}
    daemon = serve(
        {
            "played": played,
            "framed": stream(product([], 200), protocol="framed", **sent),
            "raw": stream(product([], 200), **sent),
        }
    )
    readers = {name: daemon.reader(name) for name in ("played", "framed", "raw")}
    spectrad("send", "r", daemon.input("framed"), "--protocol", "framed")
    assert "only --protocol framed" in spectrad("send", "r", daemon.input("raw")).stderr
    for name, reader in readers.items():
        first, second = reader.segment(), reader.segment()
        assert np.array_equal(np.concatenate([first.results, second.results]).ravel(), IQ)
        assert [gap["samples"] for gap in second.gaps] == [100] * (name != "raw")
        assert first.data[0]["time"].startswith("2030") == (name != "raw")
