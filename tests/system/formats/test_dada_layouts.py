"""A DADA header's instrument, encoding, byte order, state and order are honoured, or refused."""

import numpy as np
import pytest
from file_runs import RANDOM, dada, read, refusal, tuning

pytestmark = pytest.mark.usefixtures("in_own_folder")

VOLTAGES = RANDOM.integers(-128, 128, (4096, 3, 2, 2))  # Time, band, polarisation, part.


def channels(voltages):
    return (voltages @ [1, 1j]).reshape(len(voltages), -1).T


def heaped(voltages, length):
    """To heap, polarisation, band, time, part."""
    return voltages.reshape(-1, length, *voltages.shape[1:]).transpose(0, 3, 2, 1, 4)


@pytest.mark.parametrize("bands", [1, 3])
def test_meerkats_heaps_are_put_in_order(bands):
    voltages = VOLTAGES[:, :bands].astype("i1")
    dada("r.dada", heaped(voltages, 256), INSTRUMENT="MKBF", NCHAN=bands, ORDER="FTP")
    assert np.array_equal(read("r.dada").channels(), channels(voltages))
    dada("r.dada", heaped(voltages[np.arange(4096) ^ 1], 256), INSTRUMENT="MKBFRo", NCHAN=bands)
    assert np.array_equal(read("r.dada").channels(), channels(voltages))


def test_caspsr_takes_turns_of_four_samples():
    real = VOLTAGES[:, :1, :, :1].astype("i1")
    dada("r.dada", heaped(real, 4), INSTRUMENT="CASPSR", NDIM=1)
    assert np.array_equal(read("r.dada").channels(), real[:, 0, :, 0].T)


@pytest.mark.parametrize(
    ("keys", "zero"),
    [({}, 32768), ({"ENCODING": "OFFSETBINARY"}, 32768), ({"ENCODING": "TWOSCOMPLEMENT"}, 0)],
)
def test_the_parkes_wideband_receiver_has_long_blocks_in_offset_binary(keys, zero):
    stored = (heaped(VOLTAGES[:, :1], 2048) + zero).astype("<u2")
    dada("r.dada", stored, INSTRUMENT="UWB", NBIT=16, **keys)
    assert np.array_equal(read("r.dada").channels(), channels(VOLTAGES[:, :1]))


@pytest.mark.parametrize(
    ("dtype", "zero", "keys"),
    [
        (">i2", 0, {"NBIT": 16, "ENDIAN": "BIG"}),
        (">f4", 0, {"NBIT": 32, "ENDIAN": "Big"}),
        (">u2", 32768, {"NBIT": 16, "ENDIAN": "BIG", "ENCODING": "OFFSETBINARY"}),
        ("u1", 128, {"ENCODING": "OFFSETBINARY"}),
    ],
)
def test_byte_order_and_encoding_are_as_stated(dtype, zero, keys):
    dada("r.dada", (VOLTAGES + zero).astype(dtype), NCHAN=3, **keys)
    assert np.array_equal(read("r.dada").channels(), channels(VOLTAGES))


def test_an_order_counts_only_for_axes_longer_than_one():
    voltages = VOLTAGES.astype("i1")
    dada("r.dada", voltages[:, :1], ORDER="FTP")
    assert np.array_equal(read("r.dada").channels(), channels(voltages[:, :1]))
    dada("r.dada", voltages.swapaxes(1, 2), ORDER="TPF", NCHAN=3)
    assert np.array_equal(read("r.dada").channels(), channels(voltages))


def test_detected_powers_have_no_sky_frequency():
    powers = VOLTAGES[:, 0, :, 0].astype("<f4") ** 2
    assert tuning(dada("r.dada", powers, STATE="PPQQ", NBIT=32, NDIM=1, BW=-2)) == (2e6, 0)
    reading = read("r.dada")
    assert np.array_equal(reading.channels(), powers.T)
    assert "detected powers" in reading.said


def test_part_of_a_heap_is_reported():
    stored = heaped(VOLTAGES[:, :1].astype("i1"), 256).ravel()[:-24]
    assert "last 1000 bytes" in read(dada("r.dada", stored, INSTRUMENT="MKBF")).said


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"ENCODING": "SIGNMAGNITUDE"}, "ENCODING"),
        ({"ENDIAN": "MIDDLE"}, "ENDIAN"),
        ({"STATE": "Folded"}, "STATE"),
        ({"STATE": "Nyquist"}, "NDIM is 2"),
        ({"STATE": "Intensity", "NDIM": 1}, "detected powers as integers"),
        ({"ORDER": "TFPT", "NCHAN": 3}, "ORDER"),
        ({"INSTRUMENT": "BPSR"}, "INSTRUMENT"),
        ({"INSTRUMENT": "UWB"}, "INSTRUMENT"),
        ({"INSTRUMENT": "MKBF", "OBS_OFFSET": 512}, "within a heap"),
        ({"NANT": 3}, "NANT"),
    ],
)
def test_a_layout_that_is_not_known_is_refused_by_its_key(keys, cause):
    assert cause in refusal(dada("r.dada", VOLTAGES.astype("i1"), **keys))
