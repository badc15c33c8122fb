"""`spectrad.Pipeline`, and frames that are given to a `Sender` whole."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import spectrad
from harness import PROGRAM, ROOT, product, stream, wait_for
from reference import assert_close

RANDOM = np.random.default_rng(4)


@pytest.fixture(autouse=True)
def on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}:{os.environ['PATH']}")


def descendants(process):
    tasks = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [each for child in children for each in descendants(child)]


def is_running(process):
    try:
        return ") Z" not in Path(f"/proc/{process}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("dtype", ["float32", "complex128", "uint16"])
def test_one_frame_in_gives_numpys_transform(device, dtype):
    volume = RANDOM.integers(0, 4000, (12, 20, 30)).astype(dtype)
    transform = np.fft.fftn if dtype == "complex128" else np.fft.rfftn
    with spectrad.Pipeline(volume.shape, dtype, ["fft"], devices=device) as pipeline:
        spectra = [pipeline(each) for each in (volume, np.asfortranarray(volume), volume[::-1])]
        stack = pipeline([volume, 2 * volume])
    precision = "double" if dtype == "complex128" else "single"
    for spectrum, source in zip(spectra, (volume, volume, volume[::-1]), strict=True):
        assert_close(spectrum, transform(source), precision)
    assert_close(stack, np.stack([transform(volume), 2 * transform(volume)]), precision)


@pytest.mark.parametrize("in_place", [False, True], ids=["ordinary", "empty"])
def test_map_keeps_the_order_also_if_every_result_is_kept(device, in_place):
    images = RANDOM.normal(size=(3, 300, 400))
    with spectrad.Pipeline((300, 400), float, ["fft"], devices=device, buffer="8MiB") as pipeline:

        def arrays():
            for number in range(60):
                array = pipeline.empty() if in_place else np.empty((300, 400))
                yield np.multiply(images[number % 3], number + 1, out=array)

        spectra = list(pipeline.map(arrays()))
    for number, spectrum in enumerate(spectra):
        assert_close(spectrum, (number + 1) * np.fft.rfft2(images[number % 3]), "double")
    assert len(spectra) == 60


def test_a_signal_longer_than_the_ring_is_scipys_welch(device):
    signals = RANDOM.normal(size=(2, 300_001)).astype("f4")
    stages = [{"window": "hann"}, "fft", {"power": "density"}, {"average": "all"}]
    keys = {"overlap": "50%", "channels": 2, "sample_rate": 48e3, "buffer": "256KiB"}
    with spectrad.Pipeline(1000, "float32", stages, devices=device, **keys) as pipeline:
        first, second = pipeline.map([signals, signals[:, :5000]])
        frequencies = pipeline.description.frequencies
    expected = scipy.signal.welch(signals, 48e3, nperseg=1000, detrend=False)
    assert np.allclose(frequencies, expected[0])
    assert_close(first, expected[1])
    assert_close(
        second, scipy.signal.welch(signals[:, :5000], 48e3, nperseg=1000, detrend=False)[1]
    )


def test_a_filter_bank_never_reaches_from_one_array_into_the_next():
    samples = RANDOM.normal(size=640).astype("f4")
    with spectrad.Pipeline(64, "f4", [{"polyphase": 4}, "fft"], devices="cpu") as pipeline:
        results = [pipeline(samples), *pipeline.map([samples, samples])]
        with pytest.raises(RuntimeError, match="too short for one result"):
            pipeline(samples[:64])
    assert results[0].shape == (7, 33)
    assert np.array_equal(results[0], results[2])


def test_tables_are_found_from_the_scripts_folder_and_a_map_can_be_left(in_own_folder):
    np.save("gains.npy", np.array([[2.0], [3]]))
    stages = [{"multiply": Path("gains.npy")}]
    with spectrad.Pipeline(4, "i2", stages, channels=2, devices="cpu") as pipeline:
        for _ in pipeline.map(np.full((2, 4), number, "i2") for number in range(1000)):
            break
        array = pipeline.empty()
        array[:] = 5
        assert pipeline(array).tolist() == [[10] * 4, [15] * 4]


def test_mistakes_are_named_and_leave_it_working():
    with pytest.raises(spectrad.Refused, match=r'^unknown stage "ftt"; did you mean "fft"'):
        spectrad.Pipeline(8, "f4", ["ftt"], devices="cpu")
    with pytest.raises(spectrad.Refused, match='did you mean "sample_rate"'):
        spectrad.Pipeline(8, "f4", ["fft"], devices="cpu", sample_rte=1)
    with spectrad.Pipeline((4, 8), "u1", ["power"], devices="cpu") as pipeline:
        with pytest.raises(ValueError, match=r"takes the shape \(4, 8\).* not \(8, 4\)$"):
            pipeline(np.ones((8, 4), "u1"))
        with pytest.raises(ValueError, match=r"not \(4, 8, 3\); channels come first"):
            pipeline(np.ones((4, 8, 3), "u1"))
        with pytest.raises(TypeError, match="takes uint8, and int16 does not fit"):
            pipeline(np.ones((4, 8), "i2"))
        array = pipeline.empty()
        with pytest.raises(ValueError, match="has to be given next"):
            pipeline(np.ones((4, 8), "u1"))
        array.fill(3)
        assert (pipeline(array) == 9).all()
        with pytest.raises(ValueError, match="only once"):
            pipeline(array)
    with pytest.raises(ValueError, match="is closed"):
        pipeline(array)


def test_a_killed_worker_costs_nothing_and_a_killed_daemon_is_an_error(device):
    before = set(descendants(os.getpid()))
    with spectrad.Pipeline(4096, "f4", ["power"], devices=device) as pipeline:
        daemon, *workers = (each for each in descendants(os.getpid()) if each not in before)
        os.kill(workers[0], signal.SIGKILL)
        with pytest.warns(UserWarning, match="its worker (died|was ended by SIGKILL)"):
            wait_for(lambda: not is_running(workers[0]))
            assert (pipeline(np.full(4096, 3, "f4")) == 9).all()
            assert (pipeline(np.full(4096, 2, "f4")) == 4).all()
        os.kill(daemon, signal.SIGKILL)
        with pytest.raises(RuntimeError, match="spectrad has ended with the status -9"):
            pipeline(np.ones(4096, "f4"))


def test_a_killed_script_leaves_no_process_and_no_file(tmp_path):
    script = "import spectrad; p = spectrad.Pipeline(8, 'f4', ['fft'], devices='cpu')"
    script += "; print(flush=True); input()"
    environment = os.environ | {
        "PYTHONPATH": str(ROOT / "client"),
        "TMPDIR": str(tmp_path.parent.parent),
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as process:
        process.stdout.readline()
        started = descendants(process.pid)
        process.kill()
    assert len(started) >= 2
    wait_for(lambda: not any(map(is_running, started)))
    assert not list(tmp_path.parent.parent.glob("spectrad-*"))


def test_a_sender_takes_an_image_or_a_stack_of_them(serve):
    daemon = serve(stream(product([], [6, 8]), format="ru16_le", counts=True, protocol="framed"))
    images = RANDOM.integers(0, 4096, (4, 6, 8))
    with spectrad.read(daemon.output()) as reader, spectrad.Sender(daemon.input()) as sender:
        sender.send(images[0])
        sender.send(images[1:])
        with pytest.raises(ValueError, match=r"or frames of \(6, 8\), not \(8, 6\)"):
            sender.send(images[0].T)
        sender.end()
        assert np.array_equal([each.values[0] for each in reader.segment()], images)


def test_the_manuals_example_prints_what_it_shows():
    code, shown = re.findall(
        r"```\w*\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.S
    )[:2]
    own = os.environ | {"PYTHONPATH": str(ROOT / "client")}
    assert subprocess.check_output([sys.executable, "-c", code], env=own, text=True) == shown


@pytest.mark.filterwarnings("error::UserWarning")
def test_nans_are_told_in_the_call_that_had_them():
    clean, spoilt = np.ones(64, "f4"), np.full(64, np.nan, "f4")
    with spectrad.Pipeline(64, "f4", ["power"], devices="cpu") as pipeline:
        for arrays in [spoilt], [clean, spoilt, clean]:
            with pytest.warns(UserWarning, match="64 samples were NaN or infinite"):
                assert len(list(pipeline.map(arrays))) == len(arrays)
            assert (pipeline(clean) == 1).all()


def test_slips_get_advice_for_python():
    for stage in "max: 10", ("window", "hann"):
        with pytest.raises(TypeError, match="a name or a dict"):
            spectrad.Pipeline(64, "f4", [stage])
    with pytest.raises(TypeError, match="did you mean 'overlap'"):
        spectrad.Pipeline(64, "f4", ["fft"], overlapp=3)
