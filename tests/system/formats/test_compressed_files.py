"""A compressed file or archive gives what it would give unpacked."""

import bz2
import gzip
import lzma
import os
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from file_runs import IQ, PAIRS, RANDOM, read, refusal, sigmf, wav, written

pytestmark = pytest.mark.usefixtures("in_own_folder")

LONG = RANDOM.integers(-30000, 30000, (300_000, 2)).astype("<i2")
PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}


def packed(name, extension="gz"):
    return written(f"{name}.{extension}", PACKERS[extension](Path(name).read_bytes()))


@pytest.mark.parametrize("extension", PACKERS)
def test_the_content_is_read_by_its_own_name_or_header(extension):
    np.save("r.npy", LONG / 32768)
    for name in (written("r.cs16", LONG), wav("r.wav", LONG), "r.npy"):
        values = read(packed(name, extension), "--iq", "--frame", 1000).values
        assert np.array_equal(values.ravel(), LONG @ [1, 1j] / 32768)


def test_bytes_are_skipped_in_the_content():
    name = packed(written("r.dat", b"header", PAIRS))
    values = read(name, "--skip-bytes", 6, "--format", "ci16_le", "--frame", 100).values
    assert np.array_equal(values.ravel(), IQ)


@pytest.mark.parametrize("extension", [*PACKERS, "zip"])
def test_a_sigmf_archive_may_be_compressed(extension):
    sigmf("b", PAIRS)
    sigmf("a", LONG)
    name = f"r.sigmf.{extension}"
    members = ["b.sigmf-data", "b.sigmf-meta", "a.sigmf-data", "a.sigmf-meta"]
    if extension == "zip":
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member in members:
                archive.write(member, f"é/{member}")
    else:
        with tarfile.open(name, f"w:{extension}") as archive:
            for member in members:
                archive.add(member, f"é/{member}")
    reading = read(name, "--frame", 600)
    assert np.array_equal(reading.values.ravel(), np.concatenate([LONG @ [1, 1j] / 32768, IQ]))
    assert [line["first_sample"] for line in reading.lines("segment")] == [0, len(LONG)]


@pytest.mark.parametrize("extension", PACKERS)
def test_a_compressed_file_that_is_cut_short_is_refused(extension):
    name = packed(written("r.cs16", LONG), extension)
    os.truncate(name, os.path.getsize(name) * 9 // 10)
    assert "cut short" in refusal(name)


def test_compression_is_seen_under_any_name_and_refused_in_a_pipe():
    os.rename(packed(written("r.cs16", PAIRS)), "r.dat")
    assert np.array_equal(read("r.dat", "--format", "ci16_le", "--frame", 100).values.ravel(), IQ)
    assert "gzip" in refusal("-", "--format", "ci16_le", input=Path("r.dat").read_bytes())


def test_lzma_is_unpacked_under_any_name():
    content = lzma.compress(PAIRS.tobytes(), lzma.FORMAT_ALONE)
    for arguments in (["r.cs16.lzma"], ["r.dat", "--format", "ci16_le"]):
        written(arguments[0], content)
        assert np.array_equal(read(*arguments, "--frame", 100).values.ravel(), IQ)


@pytest.mark.parametrize("extension", PACKERS)
def test_joined_members_are_all_read_or_refused(extension):
    member = PACKERS[extension](PAIRS.tobytes())
    name = written(f"r.cs16.{extension}", member, member, bytes(512))
    assert np.array_equal(read(name, "--frame", 100).values.ravel(), np.tile(IQ, 2))
    written(name, member, bytes(512), member)
    if extension == "xz":  # Its format allows such padding.
        assert np.array_equal(read(name, "--frame", 100).values.ravel(), np.tile(IQ, 2))
    else:
        assert f"more begins at byte {len(member) + 512}" in refusal(name)


def test_joined_tar_archives_are_refused():
    with tarfile.open("r.sigmf", "w") as archive:
        archive.add(sigmf())
        archive.add("r.sigmf-data")
    assert "several files joined" in refusal(written("r.sigmf", Path("r.sigmf").read_bytes() * 2))
