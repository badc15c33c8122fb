"""The rate and the frequency are taken from wherever a radio program has left them."""

import struct
import zlib

import numpy as np
import pytest
from file_runs import IQ, PAIRS, read, refusal, sigmf, tuning, wav, written
from harness import product

pytestmark = pytest.mark.usefixtures("in_own_folder")

FLOATS = IQ.astype("<c8")


@pytest.mark.parametrize(
    ("name", "data", "rate", "frequency"),
    [
        ("2031-05-06_07-08-09_6000000SPS_1701300000Hz.s16", PAIRS, 6e6, 1701.3e6),
        ("2031-05-06_07-08-09-123_1000000SPS_137100000Hz.f32", FLOATS, 1e6, 137.1e6),
        ("gqrx_20310506_070809_98200000_2048000_fc.raw", FLOATS, 2.048e6, 98.2e6),
        ("sigdigger_20310506_070809Z_250000_433000000_float32_iq.raw", FLOATS, 250e3, 433e6),
        ("pass-f4.375000e+08-s1.000000e+06-t20310506070809.cfile", FLOATS, 1e6, 437.5e6),
        ("g017_868.3M_1024k.cs16", PAIRS, 1.024e6, 868.3e6),
        ("USRP-20310506_070809-433_92MHz-2_5MSps-2MHz.complex32s", PAIRS, 2.5e6, 433.92e6),
        ("roof_1090MHz_2Msps.cs16", PAIRS, 2e6, 1090e6),
        ("roof_2031_05_06_1090MHz_2Msps.cs16", PAIRS, 2e6, 1090e6),
        ("roof_2031-05-06_07-08-09_1090MHz_2Msps.cs16", PAIRS, 2e6, 1090e6),
        ("roof_20310506_0708_1090MHz_2Msps.cs16", PAIRS, 2e6, 1090e6),
        ("roof_20310506_170809_2Msps.cs16", PAIRS, 2e6, 0),
        ("roof_001_915MHz_10Msps_BW_8MHz.cs16", PAIRS, 10e6, 915e6),
        ("tone_1kHz_48ksps.cf32", FLOATS, 48e3, 0),
    ],
)
def test_the_name_of_bare_samples_gives_their_tuning(name, data, rate, frequency):
    assert tuning(written(name, data)) == (rate, frequency)
    assert np.array_equal(read(name, "--frame", 100).values.ravel(), IQ)


@pytest.mark.parametrize(
    ("name", "frequency"),
    [
        ("baseband_7074000Hz_07-08-09_06-05-2031.wav", 7.074e6),
        ("SDRSharp_20310506_070809Z_118500000Hz_IQ.wav", 118.5e6),
        ("HDSDR_20310506_070809Z_14200kHz_RF.wav", 14.2e6),
        ("06-May-2031 070809.000 3.650MHz.wav", 3.65e6),
        ("20310506T070809Z_77500_DL0ABC_iq.wav", 77500),
    ],
)
def test_the_name_of_a_wav_gives_the_frequency_of_its_iq(name, frequency):
    assert tuning(wav(name), "--iq") == (8000, frequency)
    assert tuning(name) == (8000, 0)
    assert "likely I and Q" in read(name, "--frame", 100).said


@pytest.mark.parametrize(
    "name",
    ["tone_440Hz.wav", "HDSDR_20310506_070809Z_14200kHz_AF.wav", "audio_7074000Hz_07-08.wav"],
)
def test_another_frequency_in_a_name_is_not_the_centre(name):
    assert tuning(wav(name), "--iq") == (8000, 0)


@pytest.mark.parametrize(
    "stem",
    [
        "cap_915MHz_10Msps_8MHz",
        "cap_915MHz_BW_8MHz_10Msps",
        "cap-915MHz-BW-8MHz-10Msps",
        "cap_BW_8MHz_10Msps",
        "cap_10Msps_to_2Msps",
        "garage_433_92MHz_2MSps",
        "adsb_1090MHz_2_4Msps",
        "g001_433_92M_250k",
    ],
)
def test_an_ambiguous_name_gives_a_warning_and_no_tuning(stem):
    name = written(f"{stem}.cs16", PAIRS)
    said = read(name, "--frame", 100).said
    assert "its name is ambiguous" in said
    assert "from its name" not in said
    flags = ["--sample-rate", "1M", "--center-frequency", "5M"]
    assert "warning" not in read(name, "--frame", 100, *flags).said


def test_flags_come_before_the_header_and_that_before_the_name(serve, tmp_path):
    name = wav("2031-05-06_07-08-09_9000SPS_137100000Hz.wav")
    assert tuning(name, "--iq") == (8000, 137.1e6)
    assert tuning(name, "--iq", "--center-frequency", "5M", "--sample-rate", 50) == (50, 5e6)
    said = read(name, "--iq", "--frame", 100, "--center-frequency", "5M").said
    assert "sample_rate 8000 from its WAV header" in said
    assert "5M from --center-frequency (in place of 137100000 from its name)" in said
    played = {"file": str(tmp_path / name), "iq": True}
    daemon = serve({"input": played, "products": {"p": product([], 100)}})
    assert "center_frequency 137100000 from its name" in daemon.log


@pytest.mark.parametrize(
    "text",
    [
        "center_frequency=433920000\nsample_rate=250000\nlatitude=0\n",
        "\ufeffSample_Rate = 250000\r\n\r\ncenter_frequency = 433920000",
    ],
)
def test_a_portapacks_side_file_gives_the_tuning(text):
    written("BBD_0007.TXT", text.encode())
    assert tuning(written("BBD_0007.C16", PAIRS)) == (250e3, 433.92e6)
    assert "sample_rate 250000 from BBD_0007.TXT" in read("BBD_0007.C16", "--frame", 100).said
    small = (PAIRS // 256).astype("i1")
    values = read(written("BBD_0007.C8", small), "--frame", 100).values
    assert np.array_equal(values.ravel(), small @ [1, 1j] / 128)


def test_a_side_file_that_cannot_be_read_is_named():
    written("r.txt", b"sample_rate=250,000\ncenter_frequency=1\n")
    assert "from r.txt: sample_rate has a comma" in refusal(written("r.c16", PAIRS))
    assert tuning("r.c16", "--sample-rate", "250k") == (250e3, 1)


def test_gnu_radios_detached_header_gives_a_tuning_that_does_not_change():
    def header(frequency):
        entries = {b"\7rx_rate": 32e3, b"\7rx_freq": frequency}
        pairs = [b"\t\7\2\0" + key + struct.pack(">Bd", 4, x) for key, x in entries.items()]
        return b"".join(pairs) + b"\6"

    written("r.cfile.hdr", header(9e6), header(9e6))
    assert tuning(written("r.cfile", FLOATS)) == (32e3, 9e6)
    written("r.cfile.hdr", header(9e6), header(8e6))
    assert tuning("r.cfile") == (32e3, 0)
    assert "rx_freq changes" in read("r.cfile", "--frame", 100).said


def test_a_sigmf_description_is_found_from_the_dataset_that_it_names():
    sigmf(dataset="r.dat", captures=[{"frequency": 5e6, "header_bytes": 8}])
    assert tuning(written("r.dat", bytes(8), PAIRS)) == (100, 5e6)
    assert np.array_equal(read("r.dat", "--frame", 100).values.ravel(), IQ)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-8"])
def test_sdr_consoles_xml_gives_frequency_and_time(encoding):
    xml = '<?xml version="1.0"?><R><Definition UTCSeconds="86400" RadioCenterFreq="3650000"/></R>'
    wav("r.wav", auxi=xml.encode(encoding).ljust(400, b"\0"))
    assert tuning("r.wav", "--iq") == (8000, 3.65e6)
    (segment,) = read("r.wav", "--iq", "--frame", 100).lines("segment")
    assert segment["time"].startswith("1970-01-02T00:00:00.0")


@pytest.mark.parametrize(("bits", "data"), [(16, PAIRS), (24, PAIRS.astype("<i4") * 256)])
def test_sdrangels_own_files_have_their_tuning_time_and_scale(bits, data):
    header = struct.pack("<I2Q2I", 48000, 10_489_550_000, 2_000_000_000_250, bits, 0)
    written("r.bin", header, struct.pack("<I", zlib.crc32(header)), data)
    assert tuning("r.bin") == (48000, 10_489_550_000)
    reading = read("r.bin", "--frame", 100)
    assert np.array_equal(reading.values.ravel(), IQ)
    assert reading.lines("segment")[0]["time"].startswith("2033-05-18T03:33:20.25")
    assert "checksum" in refusal(written("r.sdriq", header, bytes(4), data))


def test_sdrangels_sigmf_has_full_scale_at_its_own_depth():
    sigmf(data=PAIRS.astype("<i4") * 256, datatype="ci32_le", **{"sdrangel:rx_bits": 24})
    assert np.array_equal(read("r", "--frame", 100).values.ravel(), IQ)
    assert np.array_equal(read("r", "--frame", 100, "--counts").values.ravel(), IQ * 2**23)
