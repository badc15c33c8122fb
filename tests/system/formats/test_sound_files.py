"""Every container of libsndfile gives the samples that libsndfile's own reader gives."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from file_runs import PAIRS, read, refusal, written
from harness import product, spectrad, stream

soundfile = pytest.importorskip("soundfile")
pytestmark = pytest.mark.usefixtures("in_own_folder")

SOUND = PAIRS / 32768
MONO = {"SVX", "HTK", "SDS", "WVE", "XI"}
WITHOUT_A_MARK = {"HTK", "SD2"}
LOSSY = {"OGG", "MP3"}


def as_libsndfile_reads(name):
    with soundfile.SoundFile(name) as file:
        return file.read(file.frames, always_2d=True).T


@pytest.mark.parametrize("form", sorted(set(soundfile.available_formats()) - {"RAW"}))
def test_each_container_is_known_by_its_content(form):
    name = f"r.{form.lower()}" if form in WITHOUT_A_MARK else "r.dat"
    soundfile.write(name, SOUND[:, 0] if form in MONO else SOUND, 8000, format=form)
    reading = read(name, "--frame", 100)
    assert (
        np.abs(reading.channels() - as_libsndfile_reads(name)).max()
        < 1e-6 * (form in LOSSY) + 1e-12
    )
    assert (reading.description["sample_rate"] == 8000) == (form != "XI")
    assert ("warning" in reading.said) == (form in LOSSY)


@pytest.mark.parametrize(
    ("form", "subtype"),
    [
        ("WAV", "PCM_U8"),
        ("W64", "PCM_U8"),
        ("FLAC", "PCM_S8"),
        ("FLAC", "PCM_24"),
        ("AIFF", "PCM_32"),
        ("AIFF", "FLOAT"),
        ("CAF", "DOUBLE"),
        ("CAF", "ALAC_24"),
        ("AU", "ALAW"),
    ],
)
def test_no_bit_of_a_sample_is_lost(form, subtype):
    soundfile.write("r.dat", SOUND / 3, 8000, subtype, format=form)
    expected = as_libsndfile_reads("r.dat")
    assert np.array_equal(read("r.dat", "--frame", 100).channels(), expected)
    pairs = read("r.dat", "--frame", 100, "--iq")
    assert np.array_equal(pairs.values.ravel(), expected[0] + 1j * expected[1])
    assert "warning" not in pairs.said


def test_bw64_is_read_as_rf64():
    soundfile.write("r.wav", PAIRS, 8000, format="RF64")
    written("r.wav", b"BW64", Path("r.wav").read_bytes()[4:])
    assert np.array_equal(read("r.wav", "--frame", 100).channels(), SOUND.T)


@pytest.mark.parametrize("form", ["AIFF", "W64", "AU"])
def test_a_file_that_is_cut_short_gives_a_warning(form):
    soundfile.write("r.dat", PAIRS, 8000, format=form)
    os.truncate("r.dat", os.path.getsize("r.dat") - 400)
    reading = read("r.dat", "--frame", 100)
    assert np.array_equal(reading.channels(), SOUND[:500].T)
    assert "cut short" in reading.said


def encoded(form, samples=PAIRS, subtype=None):
    soundfile.write("whole.dat", samples, 8000, subtype, format=form)
    return Path("whole.dat").read_bytes()


@pytest.mark.parametrize("flags", [[], ["--iq"]])
@pytest.mark.parametrize("form", ["WAV", "AIFF", "CAF", "AU"])
def test_a_stale_length_is_refused_with_the_flags_that_read_everything(form, flags):
    rest = PAIRS[100:].astype("<i2" if form == "WAV" else ">i2")
    said = refusal(written("r.dat", encoded(form, PAIRS[:100]), rest), *flags)
    advice = re.search(r"give (--skip-bytes [^,]*)", said)[1].split()
    reading = read("r.dat", "--frame", 100, *flags, *advice)
    assert np.array_equal(reading.channels(), [SOUND @ [1, 1j]] if flags else SOUND.T)
    assert reading.description["sample_rate"] == 8000


@pytest.mark.parametrize("form", ["AIFF", "CAF", "AU"])
def test_a_file_that_was_never_closed_is_read_whole_with_a_warning(form):
    with soundfile.SoundFile("open.dat", "w", 8000, 2, format=form) as file:
        file.write(PAIRS)
        file.flush()
        written("r.dat", Path("open.dat").read_bytes())
    reading = read("r.dat", "--frame", 100)
    assert np.array_equal(reading.channels(), SOUND.T)
    assert "unfinished" in reading.said


def test_a_file_without_samples_gets_no_advice_on_the_frame():
    assert "there are no samples" in refusal(written("r.dat", encoded("AU", PAIRS[:0])))


ID3V1 = b"TAG" + bytes(125)
ID3V2 = b"ID3\3\0\0\0\0\x40\0" + b"x" * 8192


@pytest.mark.parametrize("tag", [b"", ID3V1], ids=["bare", "tagged"])
@pytest.mark.parametrize(
    "form", ["WAV", "RF64", "W64", "AIFF", "CAF", "AU", "FLAC", "OGG", "MP3", "NIST", "IRCAM"]
)
def test_joined_files_are_refused(form, tag):
    content = encoded(form, np.tile(PAIRS, (40, 1))) + tag
    assert "several files joined" in refusal(written("r.dat", content, content))


@pytest.mark.parametrize("tag", [ID3V1, ID3V2], ids=["ID3v1", "ID3v2"])
@pytest.mark.parametrize("form", ["WAV", "AIFF", "CAF", "AU", "FLAC", "OGG", "MP3"])
def test_a_tag_after_the_samples_is_passed_over(form, tag):
    values = read(written("r.dat", encoded(form), tag), "--frame", 100).channels()
    assert np.allclose(values, as_libsndfile_reads("whole.dat"), rtol=0, atol=1e-6)


def test_flac_that_is_cut_short_is_refused():
    soundfile.write("r.flac", np.tile(PAIRS, (30, 1)), 8000)
    os.truncate("r.flac", os.path.getsize("r.flac") // 2)
    assert "cut short" in refusal("r.flac")


def test_flags_may_regroup_a_files_numbers_but_not_cut_them_up():
    soundfile.write("r.aiff", PAIRS, 8000)
    pairs = read("r.aiff", "--frame", 100, "--format", "ci16_le", "--channels", 1).values
    assert np.array_equal(pairs.ravel(), SOUND @ [1, 1j])
    for flags in (["--format", "ri16_be"], ["--format", "cf32_le"], ["--channels", 1]):
        assert "as AIFF it gives 2 channels of ri16_le" in refusal("r.aiff", *flags)


def test_a_wavs_bytes_stay_unsigned_for_whoever_names_them_so(serve):
    soundfile.write("r.wav", SOUND[:, 0], 8000, "PCM_U8")
    stored = np.fromfile("r.wav", "u1")[-600:]
    assert np.array_equal(read("r.wav", "--frame", 100).values.ravel(), stored / 128 - 1)
    named = read("r.wav", "--frame", 100, "--format", "ru8", "--counts")
    assert np.array_equal(named.values.ravel(), stored)
    daemon = serve(stream(product([], 100), format="ru8", counts=True))
    reader = daemon.reader()
    spectrad("send", "r.wav", daemon.input())
    assert np.array_equal(reader.segment().results.ravel(), stored)


def test_a_decoded_file_can_be_repeated(serve):
    soundfile.write("r.flac", PAIRS, 8000)
    daemon = serve(stream(product([], 100), format="ri16_le", channels=2))
    reader = daemon.reader()
    spectrad("send", "r.flac", daemon.input(), "--repeat", "--samples", 1800, "--flat-out")
    assert np.array_equal(np.concatenate(reader.segment().results, axis=1), np.tile(SOUND.T, 3))
