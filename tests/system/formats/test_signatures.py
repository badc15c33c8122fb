"""A known container is never taken for bare samples, and bare samples never for a container."""

import gzip
import io
import json
import pickle
import struct
import subprocess
import tarfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from file_runs import IQ, PAIRS, RANDOM, dada, read, refusal, sigmf, wav, written
from harness import PROGRAM, product, spectrad, stream

pytestmark = pytest.mark.usefixtures("in_own_folder")

BODY = PAIRS.tobytes()
TABLE = "".join(f"{index / 100:.2f};{value:.4f}\r\n" for index, value in enumerate(IQ.real))


def saved(save, *arguments, **options):
    save(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


FOREIGN = {
    "TDMS": b"TDSm" + struct.pack("<2I2Q", 14, 4713, len(BODY), 0) + BODY,
    "UFF": b"    -1\r\n    58b     1     2\r\n" + BODY,
    "text, which": ("time;m/s²\r\n" + TABLE).encode("latin-1"),
    "is text": TABLE.encode("utf-16"),
    "numpy.loadtxt": ",".join(map(str, PAIRS.ravel())).encode(),
    "it is text": TABLE.encode("utf-16-le"),
    "text, which spectrad": TABLE.encode("utf-16-be"),
    "pickle": pickle.dumps(IQ, 2),
    "Python pickle": pickle.dumps(IQ, 4),
    "Arrow": b"ARROW1\0\0" + BODY,
    "PGM": b"P5\n# a comment\n40 30\n65535\n" + BODY,
    "MATLAB": saved(scipy.io.savemat, {"x": IQ}),
    "NumPy archive": saved(np.savez, x=IQ),
    "HDF5": b"\x89HDF\r\n\x1a\n" + BODY,
    "FITS": b"SIMPLE  =                    T".ljust(80) + b"BITPIX  = 16".ljust(2800) + BODY,
    "pcap": struct.pack(">I2H4I", 0xA1B23C4D, 2, 4, 0, 0, 9000, 1) + BODY,
    "GNU Radio": b"\x09\x07\x02\x00\x07rx_rate\x04" + struct.pack(">d", 1e6) + BODY,
    "rtl_tcp": b"RTL0" + struct.pack(">2I", 5, 29) + BODY,
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_format_that_is_not_read_is_named_under_any_name_and_in_a_pipe(name):
    written("r.cs16", FOREIGN[name])
    assert name in refusal("r.cs16")
    assert name in refusal("r.cs16", "--format", "ri16_le")
    said = refusal("-", "--format", "ri16_le", input=FOREIGN[name])
    assert name in said
    assert "--format" not in said


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("sample.vdif", "VDIF"),
        ("sample_arochime.vdif", "VDIF"),
        ("sample.m5b", "Mark 5B"),
        ("sample_puppi.raw", "GUPPI"),
        ("GBT_J1807-0847.tim", "SIGPROC"),
        ("Example1_1Msps_8bits.pcapng", "pcap"),
        ("example.vita49", "VITA 49"),
        ("EMD-3001.map", "MRC"),
        ("mist_phase_img_r001_c001.tif", "TIFF"),
        ("sample.dada", "DADA"),
    ],
)
def test_a_real_file_is_known_by_its_content(recordings, name, kind):
    assert kind in refusal("-", "--format", "ci8", input=(recordings / name).read_bytes())


def test_bare_takes_every_byte_as_a_sample():
    content = FOREIGN["TDMS"]
    flags = ["--format", "ru8", "--counts", "--frame", len(content), "--bare"]
    assert read(written("r.wav", content), *flags).values.ravel().tolist() == list(content)
    assert read("-", *flags, input=content).values.ravel().tolist() == list(content)


def test_the_daemon_and_send_refuse_a_container_and_take_it_if_it_is_bare(serve, tmp_path):
    content = FOREIGN["HDF5"]
    path = written(str(tmp_path / "r.bin"), content)
    chain = product([], len(content))
    keys = {"format": "ru8", "counts": True}
    config = {"devices": "cpu", "streams": {"s": stream(chain, file=path, **keys)}}
    assert (
        "HDF5" in spectrad("check", written("c.yaml", json.dumps(config).encode()), status=2).stderr
    )

    daemon = serve(
        {"played": stream(chain, file=path, bare=True, **keys), "s": stream(chain, **keys)}
    )
    readers = [daemon.reader(name) for name in ("played", "s")]
    assert "HDF5" in spectrad("send", path, daemon.input(), status=2).stderr
    assert "HDF5" in spectrad("send", "-", daemon.input(), input=content, status=2).stderr
    assert daemon.stream()["samples_received"] == 0
    spectrad("send", path, daemon.input(), "--bare")
    for reader in readers:
        assert reader.segment().results.ravel().tolist() == list(content)


def test_a_header_that_comes_slowly_is_still_seen():
    content = Path(wav("r.wav")).read_bytes()
    command = [PROGRAM, "process", "-", "--format", "ci16_le", "-o", "out.npy", "--devices", "cpu"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as program:
        program.stdin.write(content[:3])
        program.stdin.flush()
        time.sleep(1)
        said = program.communicate(content[3:])[1].decode()
    assert program.returncode == 2
    assert "(WAV)" in said


def test_a_dada_header_is_known_whichever_key_comes_first():
    voltages = RANDOM.integers(-99, 99, (1024, 2, 2)).astype("i1")
    assert np.array_equal(read(dada("r.bin", voltages)).channels(), (voltages @ [1, 1j]).T)


@pytest.mark.parametrize("dtype", ["u1", "i1", "<i2", ">i2", "<i4", ">i4", "<f4"])
def test_quiet_regular_or_offset_samples_are_bare(dtype):
    steps = np.arange(40960)
    signals = [0 * steps, steps % 100, 60 + 25 * np.sin(steps / 9)]
    signals += [level + RANDOM.integers(-1, 2, len(steps)) for level in (0, 6, 49, 100)]
    names = [written(f"{n}.dat", x.astype(dtype).tobytes()) for n, x in enumerate(signals)]
    kind = np.dtype(dtype)
    name = f"r{kind.kind}{8 * kind.itemsize}" + "_be" * (dtype[0] == ">")
    values = read(*names, "--format", name, "--counts").values
    assert np.array_equal(values.ravel(), np.concatenate(signals).astype(dtype))


def test_sigmf_data_that_are_a_container_are_refused():
    sigmf(data=np.frombuffer(gzip.compress(BODY), "u1"))
    assert "begin as gzip does" in refusal("r")


def test_an_archive_of_other_files_is_not_samples():
    written("r.cs16", BODY)
    with tarfile.open("r.dat", "w") as archive:
        archive.add("r.cs16")
    with zipfile.ZipFile("z.dat", "w") as archive:
        archive.write("r.cs16")
    for name in ("r.dat", "z.dat"):
        assert "holds no .sigmf-meta; unpack it" in refusal(name, "--format", "ci16_le")
    assert "tar" in refusal("-", "--format", "ci16_le", input=Path("r.dat").read_bytes())
