"""Astronomers' own readers agree with ours, and open what we write."""

import numpy as np
import pytest
from file_runs import read
from harness import spectrad
from peers import ask_peer, needs_peers

pytestmark = [needs_peers, pytest.mark.usefixtures("in_own_folder")]

BASEBAND = """
import json, sys, astropy.units, astropy.utils.iers, baseband, numpy
astropy.utils.iers.conf.auto_download = False
keys = json.loads(sys.argv[2])
if "sample_rate" in keys:
    keys["sample_rate"] *= astropy.units.Hz
with baseband.open(sys.argv[1], "rs", **keys) as file:
    numpy.save("theirs.npy", file.read())
    print(json.dumps(file.start_time.isot))
"""


@pytest.mark.parametrize(
    ("name", "flags", "keys"),
    [
        ("sample.vdif", [], "{}"),
        ("sample_arochime.vdif", ["--sample-rate", 390625], '{"sample_rate": 390625}'),
        (
            "sample.m5b",
            ["--sample-rate", "32M", "--channels", 8, "--date", "2014-01-01"],
            '{"sample_rate": 32e6, "nchan": 8, "kday": 56000}',
        ),
        ("sample_puppi.raw", [], "{}"),
        ("sample.dada", [], "{}"),
    ],
)
def test_baseband_decodes_the_same_samples(recordings, name, flags, keys):
    start = ask_peer(BASEBAND, recordings / name, keys)
    theirs = np.load("theirs.npy")
    if name.endswith(".raw"):
        theirs = theirs.swapaxes(1, 2)  # It has the polarisation first.
    if "chime" in name:
        theirs = theirs * 2.95  # It scales 4 bits to a spread of about 1.
    reading = read(recordings / name, "--frame", len(theirs), *flags)
    assert np.allclose(reading.channels(), theirs.reshape(len(theirs), -1).T, rtol=1e-6, atol=0)
    assert reading.lines("segment")[0]["time"].startswith(start)


READERS = """
import json, blimpy, numpy, your
one, other = blimpy.Waterfall("o.fil"), your.Your("o.fil")
numpy.save("theirs.npy", [one.data[:, 0], other.get_data(0, other.your_header.nspectra)])
header = other.your_header
print(json.dumps([one.header["source_name"], one.header["src_raj"].deg, header.ra_deg,
                  header.dec_deg, header.fch1, header.foff, header.nbits]))
"""


@pytest.mark.parametrize("bits", [8, 32])
def test_blimpy_and_your_open_our_filterbanks(recordings, bits):
    source = "{source: FRB180417, ra: 12:24:56, dec: -14:13:00}"
    flags = ["--stages", "[average: 2]", "--bits", bits, "--observation", source]
    spectrad("process", recordings / "28.fil", "-o", "o.fil", *flags, "--devices", "cpu")
    name, *numbers = ask_peer(READERS)
    assert name == "FRB180417"
    assert numbers == pytest.approx([186.23333, 186.23333, -14.216667, 1465, -1, bits])
    ours = read("o.fil").values[:, 0]
    assert np.array_equal(np.load("theirs.npy"), [ours, ours])
