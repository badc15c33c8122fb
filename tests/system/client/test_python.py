"""The Python package, against the daemon."""

import json
import random
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import harness
import numpy as np
import pytest
import spectrad
from harness import ANY_PORT, ROOT, product, stream
from ports import free_ports
from reference import FORMATS, assert_close, encode, noise, welch

DENSITY = [{"window": "hann"}, "fft", {"power": "density"}]
NOISE = noise(np.random.default_rng(5), 1, 2**20).astype("<c8")


def test_results_come_with_their_frequencies_times_and_gaps(serve):
    chain = product([*DENSITY, {"average": 4}], overlap="50%")
    daemon = serve(stream(chain, protocol="framed", sample_rate=1024, center_frequency=1e6))
    with spectrad.read(daemon.output()) as reader:
        with spectrad.Sender(daemon.input()) as sender:
            sender.send(NOISE[0, :3000], datetime(2030, 1, 1, tzinfo=UTC))
            sender.send(NOISE[:, 3000:6144])
            sender.gap(1024)
            sender.send(NOISE[0, :1024])
        daemon.stop()
        results = list(reader)
    assert_close(
        np.array([result.values for result in results[:3]]),
        welch(NOISE[:, :6144], 1024, 512, 4, fs=1024),
    )
    seconds = [
        (result.time - np.datetime64("2030-01-01")) / np.timedelta64(1, "s") for result in results
    ]
    assert (seconds, [result.frames for result in results]) == ([0, 2, 4, 7], [4, 4, 3, 1])
    assert [result.gaps for result in results] == [
        (),
        (),
        (),
        (spectrad.Gap(6144, 1024, "sender"),),
    ]
    assert np.array_equal(results[0].frequencies, 1e6 + np.fft.fftfreq(1024, 1 / 1024))


def test_a_reader_follows_a_reload_and_notices_a_crash(serve):
    daemon = serve(stream(product([], 4)))
    with spectrad.read(daemon.output()) as reader, harness.connect(daemon.input()) as sender:
        for size in (4, 8):
            daemon.reload(stream(product([], size)))
            sender.sendall(NOISE[0, :size].tobytes())
            assert np.array_equal(next(reader).values, NOISE[:, :size])
        daemon.close()
        with pytest.raises(ConnectionError, match="before the end of the segment"):
            next(reader)


def test_arrays_go_to_every_format_as_they_are(serve):
    layout = {"protocol": "framed", "channels": 3, "planar": 5, "counts": True, "buffer": "64KiB"}
    daemon = serve(
        {
            name: stream(product([], 20, precision="double"), format=name, **layout)
            for name in FORMATS
        }
    )
    for name in FORMATS:
        _, values = encode(noise(np.random.default_rng(1), 3, 20), name, counts=True)
        array = values
        if name[1] != "f":
            array = (np.stack([values.real, values.imag], -1) if name[0] == "c" else values).astype(
                int
            )
        with (
            spectrad.read(daemon.output(name)) as reader,
            spectrad.Sender(daemon.input(name)) as sender,
        ):
            sender.send(array[:, :7])
            sender.send(array[:, 7:])
            assert np.array_equal(next(reader).values, values), name


def test_what_would_be_misread_is_refused(serve, tmp_path):
    (tmp_path / "token").write_text("right")
    daemon = serve(
        stream(
            product([], 4),
            protocol="framed",
            format="ci8",
            channels=2,
            token={"file": str(tmp_path / "token")},
        )
    )
    with spectrad.Sender(daemon.input(), token="right\n") as sender:
        for array, cause in [
            (NOISE, "integers, with I and Q"),
            (np.ones((9, 2, 2), int), r"\(2, samples, 2\)"),
            (np.full((2, 9, 2), 128), "-128 to 127"),
        ]:
            with pytest.raises((TypeError, ValueError), match=cause):
                sender.send(array)
        with pytest.raises(ValueError, match="zone"):
            sender.send(np.ones((2, 9, 2), int), datetime(2030, 1, 1))
    with pytest.raises(spectrad.Refused, match="token is wrong"):
        spectrad.Sender(daemon.input(), token="wrong")
    with pytest.raises(spectrad.Refused, match="not an input"):
        spectrad.Sender(daemon.output())
    with pytest.raises(spectrad.Refused, match="no description"):
        spectrad.read(daemon.input(), token="right")
    assert daemon.stream()["samples_received"] == 0


def test_a_sender_resumes_through_broken_connections_stops_and_crashes(serve, tmp_path):
    (port,) = free_ports(1)
    outputs = [{"file": str(tmp_path / "out.npy")}]
    config = stream(product([], 100, outputs), protocol="framed", listen=port, buffer="64KiB")
    daemon, dice = serve(config), random.Random(2)
    with spectrad.Sender(port) as sender, ThreadPoolExecutor() as pool:
        for turn, piece in enumerate(np.array_split(NOISE[0, :1_000_000], 13)):
            sending = pool.submit(sender.send, piece)
            if turn % 4 == 3:
                daemon.close()
                daemon = serve(config)
            elif turn % 4 == 1:
                daemon.reload(
                    {**config, "input": {**config["input"], "buffer": dice.randint(2, 9) << 16}}
                )
            sending.result()
            if turn % 4 == 2:
                sender._connection.socket.shutdown(2)
    daemon.stop()
    covered = np.zeros(1_000_000, bool)
    for file in map(spectrad.load, tmp_path.glob("out*.npy")):
        places = file.first_samples[:, None] + np.arange(100)
        assert np.array_equal(file.values[:, 0], NOISE[0, places])
        assert file.gaps == ()
        covered[places] = True
    assert covered.all()


def test_a_file_opens_with_its_axes_times_and_gaps(serve):
    chain = product([*DENSITY, {"average": 3}], 100, [{"file": "out.npy"}, {"listen": ANY_PORT}])
    daemon = serve(
        stream(chain, protocol="framed", sample_rate=3e6, start_time="2030-01-01T00:00:00Z")
    )
    assert len(spectrad.load(daemon.folder / "out.npy").values) == 0
    with spectrad.read(daemon.output()) as reader, spectrad.Sender(daemon.input()) as sender:
        for _ in range(2):
            sender.send(NOISE[0, :850])
            sender.gap(7)
        results = reader.segment() + reader.segment()
    file = spectrad.load(daemon.folder / "out.npy")
    assert np.array_equal(file.values, [result.values for result in results])
    assert (
        file.first_samples.tolist()
        == [result.first_sample for result in results]
        == [0, 300, 600, 857, 1157, 1457]
    )
    assert (file.times - np.datetime64("2030-01-01")).astype(int).tolist() == [
        0,
        100000,
        200000,
        285667,
        385667,
        485667,
    ]
    assert (file.frames.tolist(), file.segments) == ([3, 3, 2] * 2, (slice(0, 3), slice(3, 6)))
    assert [gap.first_sample for gap in file.gaps] == [850, 1707]
    assert file.frequencies[1] == 30000


def test_the_manuals_examples_run(serve, tmp_path):
    _, sending, reading, loading = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.S
    )
    outputs = [{"listen": ANY_PORT, "when_slow": "wait"}, {"file": str(tmp_path / "psd.npy")}]
    daemon = serve(
        stream(
            product([*DENSITY, {"average": 64}], outputs=outputs),
            protocol="framed",
            sample_rate=1024e3,
        )
    )
    places = {"127.0.0.1:7100": daemon.input(), "127.0.0.1:7101": daemon.output()}

    def start(code):
        code = re.sub("|".join(places), lambda found: places[found[0]], code)
        return subprocess.Popen(
            [sys.executable, "-c", code],
            env={"PYTHONPATH": ROOT / "client"},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
        )

    reader = start(reading)
    assert start(sending).communicate() == ("", None)
    daemon.stop()
    assert reader.communicate()[0].count(" 100000.0 Hz\n") == 10
    assert start(loading).communicate()[0].startswith("(10, 1, 1024) FS^2/Hz")


@harness.needs("git")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_with_pip(tmp_path, source):
    pytest.importorskip("wheel")
    shutil.copytree(ROOT / "client", tmp_path / "repository/client")
    pip = [sys.executable, "-m", "pip", "--quiet", "--no-cache-dir"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", *offline, "repository/client"], cwd=tmp_path, check=True)
        (what,) = tmp_path.glob("*.whl")
    else:
        git = [
            "git",
            "-C",
            tmp_path / "repository",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
        ]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "A copy"]):
            subprocess.run([*git, *command], check=True)
        what = f"git+file://{tmp_path}/repository#subdirectory=client"
    subprocess.run([*pip, "install", *offline, "--target", tmp_path / "site", what], check=True)
    assert (tmp_path / "site/spectrad/py.typed").exists()
    code = "import spectrad, importlib.metadata as m"
    code += "; print(spectrad.load.__name__, *m.requires('spectrad'), m.version('spectrad'))"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "site", text=True)
    needs = "numpy>=1.22" + "nats-py[nkeys]>=2.17;extra==nats"
    version = harness.spectrad("--version").stdout.split()[1]
    assert re.sub("[ ()'\"]", "", said) == f"load{needs}{version}\n"


@pytest.mark.parametrize(
    ("name", "stages", "keys"),
    [
        ("28.fil", "dedisperse: {to: 1000}, pulses: 8", {"dm", "snr", "width"}),
        (
            "equisat.wav",
            "fft, power: density, bands: {ranges: {low: [500, 3000]}}, db, detect: {mask: -90}",
            {"band", "mask"},
        ),
    ],
)
def test_events_of_pulses_and_masks_have_all_their_keys(name, stages, keys, recordings, tmp_path):
    path = tmp_path / "events.jsonl"
    harness.spectrad("process", recordings / name, "--stages", f"[{stages}]", "-o", path)
    lines = map(json.loads, path.read_text().splitlines())
    message = next(line for line in lines if line.get("state") == "end")
    event = spectrad.load_events(path)[0]
    assert keys <= message.keys()
    assert {key: getattr(event, key) for key in message} == message | {"time": event.time}
