"""An MRC file is a stack or a volume, of the numbers that its header says, under any name."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from file_runs import RANDOM, read, refusal, written

mrcfile = pytest.importorskip("mrcfile")
pytestmark = pytest.mark.usefixtures("in_own_folder")

ARRAY = RANDOM.integers(0, 256, (4, 6, 17))
IMOD = 1146047817


def mrc(name, data, words=(), **fields):
    """`words` are set by their numbers in the standard, counted from 1."""
    with mrcfile.new(name, data, overwrite=True) as file:
        for field, value in fields.items():
            file.header[field] = value
    header = np.memmap(name, "<i4", "r+", shape=256)
    for number, value in dict(words).items():
        header[number - 1] = value
    header.flush()
    return name


@pytest.mark.parametrize(
    ("name", "fields", "is_volume"),
    [
        ("r.mrc", {"ispg": 0, "mz": 4}, True),
        ("r.mrc", {"ispg": 0, "mz": 1}, False),
        ("r.mrc", {"ispg": 0, "mz": 4, "words": {39: IMOD}}, False),
        ("r.rec", {"ispg": 0, "mz": 4, "words": {39: IMOD}}, True),
        ("r.MRCS", {"ispg": 1}, False),
        ("r.st", {"ispg": 0, "mz": 4}, False),
        ("r.rec", {"ispg": 1}, True),
        ("r", {"ispg": 1, "map": b"", "machst": 0}, True),
    ],
)
def test_the_header_and_the_name_tell_a_volume_from_a_stack(name, fields, is_volume):
    values = read(mrc(name, ARRAY.astype("f4"), **fields)).values
    assert np.array_equal(values, ARRAY[None, None] if is_volume else ARRAY[:, None])


def test_a_big_endian_file_needs_no_machine_stamp():
    with mrcfile.new("r.mrc", ARRAY.astype(">i2")) as file:
        file.header.machst = 0
    assert np.array_equal(read("r.mrc").values[0, 0], ARRAY)


def test_a_compressed_map_is_read():
    written("r.map.gz", gzip.compress(Path(mrc("r.map", ARRAY.astype("f4"))).read_bytes()))
    assert np.array_equal(read("r.map.gz").values[0, 0], ARRAY)


def test_bytes_are_unsigned_if_the_headers_range_shows_it():
    stored = ARRAY.astype("u1").view("i1")
    assert np.array_equal(read(mrc("r.mrc", stored)).values[0, 0], stored)
    mrc("r.mrc", stored, nversion=0, dmin=ARRAY.min(), dmax=ARRAY.max())
    assert np.array_equal(read("r.mrc").values[0, 0], ARRAY)
    assert "whether its bytes are signed" in read(mrc("r.mrc", stored, nversion=0, dmax=-999)).said
    assert np.array_equal(read("r.mrc", "--format", "ru8").values[0, 0], ARRAY)


@pytest.mark.parametrize("dtype", ["<f2", ">f2"])
def test_mode_12_is_half_floats(dtype):
    volume = RANDOM.normal(size=ARRAY.shape).astype(dtype)
    assert np.array_equal(read(mrc("r.mrc", volume)).values[0, 0], volume)


def test_mode_101_has_two_values_in_a_byte():
    padded = np.pad(ARRAY % 16, [(0, 0), (0, 0), (0, 1)])
    packed = (padded[..., ::2] + 16 * padded[..., 1::2]).astype("u1").view("i1")
    assert np.array_equal(read(mrc("r.mrc", packed, mode=101, nx=17)).values[0, 0], ARRAY % 16)


def test_a_layout_that_cannot_be_read_is_refused():
    assert "MRC mode is 7" in refusal(mrc("r.rec", ARRAY.astype("f4"), mode=7))
    assert "not whole volumes of 3" in refusal(mrc("r.mrc", ARRAY.astype("f4"), ispg=401, mz=3))
