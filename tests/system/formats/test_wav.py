"""A WAV file gives all its samples, even if its header has the wrong length."""

import json
import struct

import numpy as np
import pytest
from harness import axis_values, spectrad
from reference import assert_close
from small_files import IQ, PAIRS, refusal, segments, wav, written

pytestmark = pytest.mark.usefixtures("in_own_folder")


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
