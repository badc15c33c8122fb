"""Files of every kind give all their samples and what they say of them, or a reason why not."""

import io
import json
import os
import struct
import tarfile
import wave

import numpy as np
import pytest
from harness import axis_values, load_file, product, spectrad, stream
from reference import assert_close

RANDOM = np.random.default_rng(4)
PAIRS = RANDOM.integers(-30000, 30000, (600, 2)).astype("<i2")
IQ = (PAIRS / 32768).view(complex).ravel()
WELCH = ["--overlap", "50%", "--stages", "[window: hann, fft, power: density, average: all, db]"]


@pytest.fixture
def read(tmp_path):
    """The frames of a file as they are, the notes beside them, and what was said meanwhile."""

    def run(path, *flags):
        chain = [] if "--stages" in flags else ["--stages", "[]", "--precision", "double"]
        done = spectrad(
            "process", path, "-o", tmp_path / "out.npy", "--devices", "cpu", "-q", *chain, *flags
        )
        return (*load_file(tmp_path / "out.npy"), done.stderr)

    return run


def refusal(path, *flags, **options):
    return spectrad(
        "process", path, "-o", "out.npy", "--devices", "cpu", *flags, status=2, **options
    ).stderr


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, content):
    with open(name, "wb") as file:
        file.write(content)
    return name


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


def sigmf(captures=({},), data=None, **keys):
    def cored(entry):
        return {f"core:{key}": value for key, value in entry.items()}

    description = {
        "global": cored({"datatype": "ci16_le", "version": "1.2.0", "sample_rate": 100, **keys}),
        "captures": [cored({"sample_start": 0, **capture}) for capture in captures],
        "annotations": [],
    }
    written(keys.get("dataset", "r.sigmf-data"), PAIRS.tobytes() if data is None else data)
    return written("r.sigmf-meta", json.dumps(description).encode())


def segments(notes):
    return [
        (note["first_sample"], note.get("time", "")[11:22])
        for note in notes
        if note["type"] == "segment"
    ]


def test_sigmf_gives_rate_frequency_and_time_and_flags_override(read):
    sigmf([{"frequency": 11467285156.25, "datetime": "2030-01-01T01:02:03.5Z"}])
    for name in ("r.sigmf-meta", "r.sigmf-data", "r", "r.sigmf"):
        rows, notes, _ = read(name, "--frame", 100, "--stages", "[fft]")
        assert_close(rows[:, 0], np.fft.fft(IQ.reshape(6, 100)))
        assert axis_values(notes[0]["axes"][0])[1] == 11467285157.25
        assert segments(notes) == [(0, "01:02:03.50")]
    flags = ["--sample-rate", 200, "--center-frequency", 5, "--start-time", "2031-01-01T04:00:00Z"]
    _, notes, _ = read("r", "--frame", 100, "--stages", "[fft]", *flags)
    assert (axis_values(notes[0]["axes"][0])[1], segments(notes)) == (7, [(0, "04:00:00.00")])


def test_captures_are_one_segment_until_a_sample_is_missing_or_the_time_jumps(read):
    def at(start, second, **keys):
        return {"sample_start": start, "datetime": f"2030-01-01T00:00:{second:02}Z", **keys}

    captures = [at(0, 0, global_index=50), at(100, 1), at(200, 9), at(400, 12, global_index=550)]
    data = b"".join(b"head" + part.tobytes() for part in np.split(PAIRS, [100, 200, 400])) + b"end"
    sigmf(
        [capture | {"header_bytes": 4} for capture in captures],
        data,
        trailing_bytes=3,
        dataset="r.dat",
    )
    rows, notes, _ = read("r.sigmf-meta", "--frame", 200)
    assert np.array_equal(rows.ravel(), IQ)
    assert segments(notes) == [(0, "00:00:00.00"), (200, "00:00:09.00"), (500, "00:00:12.00")]
    assert [(note["first_sample"], note["samples"]) for note in notes if note["type"] == "gap"] == [
        (400, 100)
    ]


def test_captures_at_two_frequencies_need_a_choice(read):
    sigmf([{"frequency": 1e6}, {"sample_start": 200, "frequency": 2e6}])
    assert "at 1 MHz and at 2 MHz; choose one" in refusal("r")
    rows, notes, _ = read("r", "--frame", 100, "--capture", 1, "--stages", "[fft]")
    assert_close(rows[:, 0], np.fft.fft(IQ[200:].reshape(4, 100)))
    assert axis_values(notes[0]["axes"][0])[0] == 2e6
    assert len(segments(read("r", "--frame", 100, "--center-frequency", 0)[1])) == 2
    assert "2 captures" in refusal("r", "--capture", 2)


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_an_archive_gives_each_of_its_recordings(read, form):
    sigmf(datatype="ri16_le", num_channels=2)
    with tarfile.open("r.sigmf", "w", format=form) as archive:
        for name in ("é" * 45, "x" * 85):
            for part in ("data", "meta"):
                archive.add(f"r.sigmf-{part}", f"{name}/{name[:30]}.sigmf-{part}")
    rows, notes, _ = read("r.sigmf", "--frame", 600)
    assert np.array_equal(rows, [PAIRS.T / 32768] * 2)
    assert [first for first, _ in segments(notes)] == [0, 600]
    os.truncate("r.sigmf", 3000)
    assert "cut short" in refusal("r.sigmf")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("100", '"1,000"', "core:sample_rate must be a number"),
        ("100", "0", "core:sample_rate is 0"),
        ("core:sample_rate", "core:Sample-Rate", 'SigMF spells "core:sample_rate"'),
        ("core:sample_rate", "sample_rate", 'SigMF spells "core:sample_rate"'),
        ("core:version", "core:sample_rate", "twice"),
        ("ci16_le", "ci12_le", "core:datatype"),
        ('start": 0', 'start": 601', "data end before the capture"),
        ('start": 0}', 'start": 5}, {"core:sample_start": 4}', "not in the order"),
        ('"core:version": "1.2.0"', '"core:metadata_only": true', "no samples"),
        ('"core:version": "1.2.0"', '"core:dataset": "../r"', "same folder"),
        ('"core:version": "1.2.0"', '"core:dataset": "none"', "it needs none"),
        ("[]}", "[],}", "not JSON"),
        ("[]}", "[" * 100_000, "nested past"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_description_is_refused_with_its_cause(old, new, cause):
    with open(sigmf()) as file:
        written("r.sigmf-meta", file.read().replace(old, new).encode())
    assert cause in refusal("r.sigmf-meta")


def wav(frames=PAIRS):
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(frames.tobytes())
    return buffer.getvalue()


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"])
def test_wav_agrees_with_libsndfile(read, form, subtype):
    soundfile = pytest.importorskip("soundfile")
    soundfile.write("r.WAV", PAIRS / 32768, 44100, subtype, format=form)
    expected = soundfile.read("r.WAV")[0]
    rows, notes, said = read("r.WAV", "--frame", 600)
    assert (notes[0]["sample_rate"], said) == (44100, "")
    assert np.array_equal(rows[0], expected.T)
    assert np.array_equal(
        read("r.WAV", "--frame", 600, "--iq")[0].ravel(), expected.view(complex).ravel()
    )


@pytest.mark.parametrize("length", [0, 2**32 - 1, 2**31 - 1, 2404])
def test_an_unfinished_wav_gives_all_its_samples_and_a_warning(read, length):
    written("r.wav", wav()[:40] + struct.pack("<I", length) + wav()[44:])
    rows, _, said = read("r.wav", "--frame", 100, "--iq")
    assert np.array_equal(rows.ravel(), IQ)
    assert "reading the 600 samples that it has" in said


def test_a_wav_whose_length_has_wrapped_gives_all_its_samples(read):
    with open("r.wav", "wb") as file:
        file.write(wav())
        file.seek(44 + 2**32)
        file.write(PAIRS.tobytes() + chunk(b"LIST", b"INFO"))
    said = spectrad(
        "check",
        written(
            "c.yaml",
            json.dumps(
                {
                    "devices": "cpu",
                    "streams": {
                        "s": {"input": {"file": "r.wav"}, "products": {"p": {"stages": []}}}
                    },
                }
            ).encode(),
        ),
    ).stderr
    assert f"wrapped round at 4 GiB; reading the {2**30 + 600} samples" in said


def test_a_wav_with_more_than_it_says_is_refused_with_a_way_out(read):
    written("r.wav", wav()[:40] + struct.pack("<I", 400) + wav()[44:])
    assert "2000 more follow that are no chunk; if they are samples too, give" in refusal("r.wav")
    rows = read("r.wav", "--frame", 100, "--skip-bytes", 44, "--format", "ci16_le")[0]
    assert np.array_equal(rows.ravel(), IQ)


def test_a_radios_wav_has_many_chunks_a_time_and_a_frequency(read):
    auxi = struct.pack("<16H2I", 2030, 1, 0, 2, 3, 4, 5, 60, *[0] * 8, 7_100_000, 0)
    parts = [chunk(b"data", part.tobytes()) + chunk(b"odd ", b"x") for part in np.split(PAIRS, 3)]
    written("r.bin", wav()[:36] + chunk(b"auxi", auxi) + b"".join(parts))
    rows, notes, _ = read("r.bin", "--frame", 600, "--iq", "--stages", "[fft]")
    assert_close(rows.ravel(), np.fft.fft(IQ))
    assert (axis_values(notes[0]["axes"][0])[0], segments(notes)) == (7.1e6, [(0, "03:04:05.06")])
    assert "likely I and Q" in read("r.bin", "--frame", 600)[2]


def test_a_header_is_not_taken_for_samples_in_a_pipe(read):
    assert "begins as a .wav file does" in refusal("-", "--format", "ci16_le", input=wav())
    flags = ["--format", "ci16_le", "--skip-bytes", 44, "--frame", 600, "--stages", "[]"]
    spectrad("process", "-", "-o", "out.npy", "--devices", "cpu", *flags, input=wav())
    assert np.array_equal(np.load("out.npy").ravel(), IQ)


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
