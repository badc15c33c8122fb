"""VDIF, Mark 5B, GUPPI raw, channelised DADA and SIGPROC: real files, and broken ones."""

import json
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from file_runs import dada, read, refusal, written
from harness import PROGRAM, axis_values, spectrad

pytestmark = pytest.mark.usefixtures("in_own_folder")

H = 3.316505
MARK5B = ["--sample-rate", "32M", "--channels", 8]


def peak(samples, rate):
    levels = scipy.signal.welch(
        samples, rate, "hann", 1024, 512, detrend=False, return_onesided=np.isrealobj(samples)
    )[1]
    return levels.argmax(), round(10 * np.log10(levels.max()), 3)


def start_of(reading):
    return reading.lines("segment")[0]["time"]


def test_vdif_of_eight_threads(recordings):
    reading = read(recordings / "sample.vdif", "--frame", 1000)
    samples = reading.channels()
    assert (samples.shape, reading.description["sample_rate"]) == ((8, 40000), 32e6)
    assert samples[:2, :8].tolist() == [[-1, -1, H, -1, 1, -1, H, -1], [1, 1, 1, -H, 1, 1, -H, -H]]
    assert peak(samples[1], 32e6) == (40, -61.166)
    assert start_of(reading) == "2014-06-16T05:56:07.000000000Z"


def test_vdif_that_does_not_say_its_rate(recordings):
    path = recordings / "sample_arochime.vdif"
    assert "give sample_rate" in refusal(path)
    reading = read(path, "--sample-rate", 390625, "--frame", 5)
    samples = reading.channels().reshape(2, 1024, 5)
    assert samples[0, :4, 0].tolist() == [-7j, 2 - 2j, -1 - 1j, 1 - 1j]
    assert (abs(samples) ** 2).sum((1, 2)) == pytest.approx([26686, 26999])
    assert [axis["name"] for axis in reading.description["channel_axes"]] == ["thread", "channel"]
    assert start_of(reading) == "2016-04-22T08:45:31.788759040Z"


def test_mark_5b(recordings):
    path = recordings / "sample.m5b"
    assert "give sample_rate and channels" in refusal(path)
    assert "give a date" in read(path, *MARK5B).said
    reading = read(path, *MARK5B, "--date", "2013-06-01", "--frame", 1000)
    samples = reading.channels()
    assert samples[0, :8].tolist() == [-H, -H, H, -H, 1, 1, -1, 1]
    assert (samples.shape, samples[1, :4].tolist()) == ((8, 20000), [-1, H, -1, 1])
    assert peak(samples[0], 32e6) == (437, -61.143)
    assert start_of(reading) == "2014-06-13T05:30:01.000000000Z"


def test_guppi_raw(recordings):
    reading = read(recordings / "sample_puppi.raw", "--frame", 64)
    samples = reading.channels()
    assert (samples.shape, samples[1, 0]) == ((8, 3904), 14 + 21j)
    assert samples[0, :4].tolist() == [-7 + 12j, 5 - 3j, 11 + 2j, 8 - 11j]
    assert peak(samples[0], 250) == (209, 6.505)
    assert start_of(reading) == "2018-01-14T14:11:33.000000000Z"
    assert [axis["name"] for axis in reading.description["channel_axes"]] == [
        "subband",
        "polarization",
    ]


def test_sigproc_filterbanks_are_spectra(recordings):
    reading = read(recordings / "28.fil")
    assert (reading.values.shape, reading.values.sum()) == ((5120, 1, 336), 219206550)
    assert reading.values[0, 0, :4].tolist() == [165, 106, 109, 121]
    assert axis_values(reading.description["axes"][0])[[0, -1]].tolist() == [1465e6, 1130e6]
    assert reading.description["sample_rate"] == pytest.approx(1 / 0.00126646875)
    stacked = read(recordings / "28.fil", "--frame", 100, "--overlap", "50%").values
    assert np.array_equal(stacked[3, 0], reading.values[150:250, 0])
    packed = read(recordings / "parkes_2bit.fil").values[:, 0]
    assert (packed.shape, packed[0, :8].tolist()) == ((4096, 832), [1, 2, 2, 0, 2, 2, 2, 3])
    assert packed[:, :4].sum(0).tolist() == [5900, 5864, 6606, 5879]


def test_a_sigproc_time_series_is_samples(recordings):
    samples = read(recordings / "GBT_J1807-0847.tim", "--frame", 30).channels()[0]
    assert (len(samples), samples[:4].tolist()) == (131130, [-28, 110, -190, 92])
    assert peak(samples, 1 / 163.84e-6) == (2, 37.819)


def sigproc(data, **keys):
    def counted(text):
        return struct.pack("<i", len(text)) + text.encode()

    keys = {"nchans": 8, "nifs": 2, "fch1": 100.0, "foff": 1.0, "tsamp": 0.5} | keys
    fields = (
        counted(key) + struct.pack("<d" if isinstance(value, float) else "<i", value)
        for key, value in keys.items()
    )
    return written("r.fil", counted("HEADER_START"), *fields, counted("HEADER_END"), data)


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16, 32])
def test_sigproc_of_every_width(bits):
    values = np.random.default_rng(bits).integers(0, 2 ** min(bits, 16), (50, 2, 8))
    data = (
        np.packbits(values.reshape(-1, 1) >> np.arange(bits) & 1, bitorder="little")
        if bits < 32
        else values.astype("<f4")
    )
    assert np.array_equal(read(sigproc(data.tobytes(), nbits=bits)).values, values)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"nbits": 3}, "its nbits is 3"),
        ({}, "has no nbits"),
        ({"nbits": 8, "nchans": -1}, "-1 channels"),
        ({"nbits": 8, "tsamp": 0.0}, "tsamp is not above 0"),
        ({"nbits": 8, "fchannel": 1.0}, 'the key "fchannel"'),
    ],
)
def test_a_sigproc_header_that_makes_no_sense_is_refused(keys, words):
    assert words in refusal(sigproc(bytes(160), **keys))


CODES = np.random.default_rng(5).integers(0, 4, (6, 2, 64, 2))  # Sets, threads, time and channels.


def vdif(change=lambda number, thread, words: words):
    """`change` may alter a frame's header, or return None to leave the frame out."""
    frames = []
    for number, thread in np.ndindex(6, 2):
        words = [
            100 + number // 4,
            40 << 24 | number % 4,
            1 << 24 | 8,
            1 << 26 | (7 - 5 * thread) << 16,
        ]
        if words := change(number, thread, words):
            bits = CODES[number, 1 - thread].reshape(-1, 1) >> np.arange(2) & 1
            frames.append(
                struct.pack("<4I", *words)
                + bytes(16)
                + np.packbits(bits, bitorder="little").tobytes()
            )
    return written("r.vdif", *frames), "--sample-rate", 256, "--frame", 64


def test_an_invalid_or_absent_frame_is_a_gap_or_is_flagged_in_its_own_thread():
    def spoil(number, thread, words):
        return {(1, 0): [2**31, 0, words[2], 0], (4, 1): None}.get((number, thread), words)

    expected = np.array([-H, -1, 1, H])[CODES].swapaxes(2, 3).reshape(6, 4, 64)
    reading = read(*vdif(spoil))
    assert np.array_equal(reading.values, expected[[0, 2, 3, 5]])
    assert [(gap["first_sample"], gap["samples"]) for gap in reading.lines("gap")] == [
        (64, 64),
        (256, 64),
    ]
    assert reading.lines("segment")[-1]["time"] == "2020-01-01T00:01:41.250000000Z"
    expected[1, 2:] = expected[4, :2] = np.nan
    assert np.array_equal(
        read(*vdif(spoil), "--when-missing", "flag").values, expected, equal_nan=True
    )


@pytest.mark.parametrize(
    ("word", "value", "words"),
    [
        (3, 7 << 16 | 3 << 26, "at byte 384 has another layout"),
        (1, 40 << 24 | 9, "too many for a sample_rate"),
        (1, 40 << 24, "the same time and thread"),
    ],
)
def test_a_vdif_frame_that_does_not_fit_the_others_is_refused(word, value, words):
    def spoil(number, thread, header):
        return [
            value if (number, thread, index) == (3, 0, word) else each
            for index, each in enumerate(header)
        ]

    assert words in refusal(*vdif(spoil))


def guppi(samples, indices, **keys):
    """Blocks of 100 samples, from [time, subband, polarisation, part]."""
    keys = {
        "OBSFREQ": 1400,
        "OBSBW": -4,
        "OBSNCHAN": 4,
        "NPOL": 4,
        "NBITS": 8,
        "TBIN": "'1e-06 '",
        "BLOCSIZE": 1600,
        "STT_IMJD": 60000,
        "STT_SMJD": 10,
        "PKTSIZE": 160,
        "DIRECTIO": 1,
        "SRC_NAME": "'B0329+54'",
        "RA_STR": "'03:32:59.37'",
        "DEC_STR": "'-00:34:43.6'",
        "TELESCOP": "'GBT'",
    } | keys
    blocks = []
    for index in indices:
        cards = "".join(
            f"{key:<8}= {value:<70}" for key, value in (keys | {"PKTIDX": 10 * index}).items()
        ) + "END".ljust(80)
        block = samples[100 * index :][:100].swapaxes(0, 1).tobytes()
        blocks += [cards.encode().ljust(1536, b"\0"), block.ljust(2048, b"\0")]
    return written("r.0000.raw", *blocks)


def test_guppi_with_padding_and_a_lost_block():
    samples = np.random.default_rng(6).integers(-99, 99, (400, 4, 2, 2)).astype("i1")
    reading = read(guppi(samples, [0, 1, 3]), "--frame", 100)
    expected = samples.astype(float).view(complex).reshape(4, 100, 8).swapaxes(1, 2)
    assert np.array_equal(reading.values, expected[[0, 1, 3]])
    assert reading.lines("segment")[1]["time"] == "2023-02-25T00:00:10.000300000Z"
    assert axis_values(reading.description["channel_axes"][0]).tolist() == [
        1401.5e6,
        1400.5e6,
        1399.5e6,
        1398.5e6,
    ]
    assert "PKTIDX that goes back" in refusal(guppi(samples, [1, 0]))
    assert "do not fit each other" in refusal(guppi(samples, [0], BLOCSIZE=1601))


def test_a_search_filterbank_from_guppi_raw_has_a_true_header_and_is_levelled():
    time = np.arange(40000)
    samples = (
        np.random.default_rng(7).normal(0, 1, (40000, 4, 2, 2)) * np.c_[[5, 10, 15, 20]][..., None]
    )
    samples[:, 1, 0, 0] += 40 * (time // 80 == 400) * np.cos(np.pi * time / 2)
    samples[:, 1, 0, 1] += 40 * (time // 80 == 400) * np.sin(np.pi * time / 2)
    stages = "[fft, power, sum: polarization, average: 10, join]"
    spectrad(
        "process",
        guppi(samples.astype("i1"), range(400)),
        "-o",
        "o.fil",
        "--bits",
        8,
        "--frame",
        8,
        "--stages",
        stages,
        "--devices",
        "cpu",
    )
    reading = read("o.fil")
    rows = reading.values[:, 0]
    assert rows[50:].mean(0) == pytest.approx(128, abs=2)
    assert np.delete(rows, 400, 0)[50:].std(0) == pytest.approx(16, abs=2)
    assert axis_values(reading.description["axes"][0])[rows[400].argmax()] == 1400.25e6
    header = Path("o.fil").read_bytes()[:400]
    for key, form, value in (
        ("src_raj", "<d", 33259.37),
        ("src_dej", "<d", -3443.6),
        ("telescope_id", "<i", 6),
    ):
        assert struct.unpack_from(form, header, header.index(key.encode()) + len(key)) == (
            pytest.approx(value),
        )
    assert b"B0329+54" in header


def test_channelised_dada_has_subbands_unless_the_channels_are_given():
    data = np.zeros((64, 4, 2, 2), "i1")
    name = dada("r.dada", data, NCHAN=4, BW=8)
    subbands = read(name, "--frame", 8).description["channel_axes"][0]
    assert axis_values(subbands).tolist() == [797e6, 799e6, 801e6, 803e6]
    assert (
        read(name, "--frame", 8, "--channels", 8).description["channel_axes"][0]["name"]
        == "channel"
    )


@pytest.mark.parametrize(
    "name", ["sample.vdif", "sample.m5b", "sample_puppi.raw", "28.fil", "GBT_J1807-0847.tim"]
)
def test_a_damaged_header_is_read_or_refused_and_never_crashes(recordings, name):
    random, whole = np.random.default_rng(8), (recordings / name).read_bytes()[:50000]
    header = {".vdif": 20, ".m5b": 16, ".raw": 6400}.get(Path(name).suffix, 320)
    Path("c.yaml").write_text(
        json.dumps(
            {
                "devices": "cpu",
                "streams": {
                    "s": {
                        "input": {"file": name}
                        | ({"sample_rate": 32e6, "channels": 8} if "m5b" in name else {}),
                        "products": {"p": {"stages": []}},
                    }
                },
            }
        )
    )
    for turn in range(60):
        damaged = np.frombuffer(whole, "u1").copy()
        damaged[random.integers(0, header, 1 + header // 400)] = random.choice(
            list(b"\0\x7f\xff19-e")
        )
        written(name, damaged[: random.integers(1, 2 * header) if turn % 6 == 0 else None])
        assert subprocess.run([PROGRAM, "check", "c.yaml"], capture_output=True).returncode in (
            0,
            2,
        )
