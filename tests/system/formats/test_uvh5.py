"""Visibilities in UVH5, as pyuvdata reads and checks them."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from disks import as_seen_by, small_disk
from harness import load_file, product, send, spectrad, stream, wait_for
from peers import ask_peer, needs_peers

pytestmark = pytest.mark.usefixtures("in_own_folder")

SITE = {"latitude": -30.7131, "longitude": "21:26:34.8", "altitude": 1054}
ANTENNAS = {"m0": [0, 0, 0], "m1": [130.5, -20, 1], "east-2": [-900, 4000, -6]}
ARRAY = {"telescope": "trial", "site": SITE, "antennas": ANTENNAS}
START = "2024-03-01T02:00:00Z"
KEYS = {"sample_rate": 64e3, "center_frequency": 1420e6, "start_time": START}
CHAIN = ["fft", {"cross": "all"}, {"average": 50}]
DUAL = [{"antenna": 3}, {"polarization": 2}]

# Any warning of the reader's is an error, and its own geometry is put beside the file's.
READER = """
import json, sys, warnings, astropy.utils.iers, numpy, pyuvdata
from astropy.coordinates import AltAz, SkyCoord
from astropy.time import Time
astropy.utils.iers.conf.auto_download = False
with warnings.catch_warnings():
    warnings.simplefilter("error")
    data = pyuvdata.UVData.from_file(sys.argv[1], strict_uvw_antpos_check=True, fix_autos=False)
    data.check(strict_uvw_antpos_check=True, check_autos=True)
theirs = data.copy()
theirs._set_app_coords_helper()
theirs.set_uvws_from_antenna_positions(update_vis=False)
phased = data.copy()
if len(sys.argv) > 2:
    time, place = Time(data.time_array[0], format="jd"), data.telescope.location
    aim = SkyCoord(AltAz(az=sys.argv[2], alt=sys.argv[3], obstime=time, location=place)).icrs
    phased.phase(ra=aim.ra.rad, dec=aim.dec.rad, cat_name="aim")
numpy.savez(
    "read.npz", values=data.data_array, flags=data.flag_array, shares=data.nsample_array,
    uvw=[data.uvw_array, theirs.uvw_array], phased=phased.data_array, hertz=data.freq_array,
    places=data.telescope.get_enu_antpos(), seconds=data.integration_time,
)
print(json.dumps({
    "times": list(Time(numpy.unique(data.time_array), format="jd").isot),
    "pairs": numpy.array(data.get_antpairs()).tolist(), "products": data.get_pols(),
    "names": list(data.telescope.antenna_names), "telescope": data.telescope.name,
    "centre": data.phase_center_catalog[0]["cat_name"],
}))
"""


def noise(samples, channels):
    shape = (samples, channels, 2)
    return np.random.default_rng(4).normal(size=shape).astype("f4").view("c8")[..., 0]


def correlator(outputs, observation=ARRAY, stages=CHAIN, **keys):
    described = stream(
        product(stages, 16, [{"file": str(name)} for name in outputs]), **KEYS | keys
    )
    return described | {"observation": observation}


def correlate(samples, observation=ARRAY, *flags, status=0, stages=CHAIN, channels=DUAL):
    samples.astype("c8").tofile("in.cf32")
    flags = [*flags, *(f"--{key.replace('_', '-')}={value}" for key, value in KEYS.items())]
    flags += ["--channels", json.dumps(channels), "--observation", json.dumps(observation)]
    chain = ["--frame", 16, "--stages", json.dumps(stages), "--devices", "cpu"]
    return spectrad("process", "in.cf32", "-o", "v.uvh5", *flags, *chain, status=status).stderr


@needs_peers
@pytest.mark.parametrize("precision", ["single", "double"])
def test_pyuvdata_finds_every_baseline_and_product(precision):
    samples = noise(2000, 6)
    correlate(samples, ARRAY, "--precision", precision)
    told, read = ask_peer(READER, "v.uvh5"), np.load("read.npz")
    assert told["times"] == [f"2024-03-01T02:00:00.0{at}" for at in ("06", "19", "28")]
    assert (told["names"], told["telescope"]) == (list(ANTENNAS), "trial")
    assert told["products"] == ["xx", "yy", "xy", "yx"]
    assert read["hertz"].tolist() == [1420e6 + 4e3 * bin for bin in range(-8, 8)]
    assert read["seconds"].tolist() == [0.0125] * 12 + [0.00625] * 6
    assert np.allclose(read["places"], list(ANTENNAS.values()), rtol=0, atol=1e-6)
    assert np.allclose(*read["uvw"], rtol=0, atol=1e-6)
    spectra = np.fft.fftshift(np.fft.fft(samples.reshape(-1, 16, 3, 2), axis=1), 1)
    expected = [
        [
            (run[..., first, p].conj() * run[..., second, q]).mean(0)
            for p, q in [(0, 0), (1, 1), (0, 1), (1, 0)]
        ]
        for run in np.split(spectra, [50, 100])
        for first, second in told["pairs"]
    ]
    assert np.allclose(read["values"], np.swapaxes(expected, 1, 2), rtol=0, atol=3e-4)
    assert (read["flags"].any(), set(read["shares"].ravel())) == (False, {1})


@needs_peers
def test_baselines_towards_a_source_are_those_that_pyuvdata_works_out():
    aim = {"source": "PKS 1934-63", "ra": "19:39:25.03", "dec": "-63:42:45.6", "dut1": -0.0033}
    correlate(noise(800, 6), ARRAY | aim | {"feeds": "circular"})
    told = ask_peer(READER, "v.uvh5")
    assert (told["centre"], told["products"]) == ("PKS 1934-63", ["rr", "ll", "rl", "lr"])
    # The pole's wandering, which the file leaves out, turns 4 km by under a centimetre.
    assert np.allclose(*np.load("read.npz")["uvw"], rtol=0, atol=0.01)


@needs_peers
@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_pyuvdata_stops_the_fringes_of_a_source_off_the_zenith(sideband):
    places = np.array([[0, 0, 0], [3.1, -2, 0.1], [-5, 7, 0]])
    azimuth, height = np.radians([40, 55])
    towards = [np.sin(azimuth) * np.cos(height), np.cos(azimuth) * np.cos(height), np.sin(height)]
    samples = noise(800, 1) * np.exp(2j * np.pi * 1420e6 * (places @ towards) / 299_792_458)
    observation = ARRAY | {"antennas": dict(zip("abc", places.tolist(), strict=True))}
    samples = samples if sideband == "upper" else samples.conj()
    correlate(samples, observation, "--sideband", sideband, channels=3)
    assert ask_peer(READER, "v.uvh5", "40d", "55d")["products"] == ["xx"]
    read = np.load("read.npz")
    assert abs(np.angle(read["values"], deg=True)).max() > 60
    assert abs(np.angle(read["phased"], deg=True)).max() < 1


@needs_peers
def test_what_excise_leaves_out_is_flagged():
    samples = noise(2048, 6)
    samples[:1024, 2] += 30
    stages = [
        "fft",
        {"excise": {"frames": 64, "false_alarm": 1e-6}},
        {"cross": "all"},
        {"average": 64},
    ]
    correlate(samples, stages=stages)
    told, read = ask_peer(READER, "v.uvh5"), np.load("read.npz")
    with_it = [1 in pair for pair in told["pairs"]]
    assert read["flags"][:, 8, 0].tolist() == with_it + [False] * 6
    assert (read["flags"] == (read["shares"] == 0)).all()
    assert read["flags"].sum() == read["flags"][:, 8].sum() == 7
    assert not Path("v.uvh5.weights.npy").exists()


@needs_peers
def test_a_killed_daemon_leaves_a_file_that_opens(serve):
    daemon = serve(correlator([Path("v.uvh5").absolute()], channels=DUAL))
    send(daemon.input(), noise(8000, 6))
    wait_for(lambda: '"end"' in Path("v.uvh5.jsonl").read_text())
    daemon.process.kill()
    daemon.process.wait()
    assert len(ask_peer(READER, "v.uvh5")["times"]) == 10


@needs_peers
def test_a_full_disk_is_a_gap_and_spoils_nothing(serve, tmp_path):
    path = tmp_path / "disk/v.uvh5"
    stages = ["fft", {"cross": "all"}, {"average": 1}]
    daemon = serve(
        correlator([path], stages=stages, channels=DUAL),
        options={"wrapper": small_disk(path.parent)},
    )
    for _ in range(12):
        send(daemon.input(), noise(1600, 6))
    daemon.has_problem("No space left")
    subprocess.run(["cp", as_seen_by(daemon, path), "v.uvh5"], check=True)
    rows = len(ask_peer(READER, "v.uvh5")["times"])
    assert (100 <= rows < 1200, len(np.load("read.npz")["values"])) == (True, 6 * rows)


def test_files_rotate_by_size(serve):
    described = correlator([Path("v.uvh5").absolute(), Path("v.npy").absolute()], channels=DUAL)
    described["products"]["p"]["outputs"][0]["rotate"] = "256KiB"
    daemon = serve(described)
    send(daemon.input(), noise(80_000, 6))
    daemon.stop()
    sizes = [path.stat().st_size for path in Path().glob("v*.uvh5")]
    assert (len(load_file("v.npy")[0]), len(sizes) > 2, max(sizes) <= 256 << 10) == (
        100,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"observation": {"antennas": ANTENNAS}}, "needs the site in the stream's observation"),
        (
            {"observation": {"site": SITE}},
            "needs 3 antennas in the stream's observation, which has 0",
        ),
        ({"channels": 6}, "name a last channel axis polarization"),
        ({"channels": DUAL[::-1]}, "polarisations as the last channel axis"),
        ({"stages": ["fft", "power"]}, "complex spectra of all pairs"),
        ({"stages": ["fft", {"cross": [[0, 1]]}]}, "complex spectra of all pairs"),
        ({"stages": ["fft", {"cross": "all"}, {"select": [0, 1, 2]}]}, "of all pairs"),
        ({"observation": {"site": SITE | {"latitude": 121}}}, "from -90 to 90 degrees"),
        ({"observation": {"antennas": {"a": [1, 2]}}}, "[east, north, up] in metres"),
    ],
)
def test_what_the_file_lacks_is_named(change, words):
    assert words in correlate(noise(800, 6), status=2, **change)
