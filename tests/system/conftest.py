import functools
import shutil
import subprocess
import sys
from pathlib import Path

# Tests import the helpers, the stages' references, the scripts and the Python client by name.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client"))
sys.path.insert(0, str(Path(__file__).resolve().parent / "scripts"))
sys.path.insert(0, str(Path(__file__).resolve().parent / "stages"))
sys.path.insert(0, str(Path(__file__).resolve().parent / "support"))

import harness
import pytest
from harness import PROGRAM, RECORDINGS, Daemon
from skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CACHE_DIRECTORY", str(tmp_path_factory.mktemp("cache")))
        yield


@functools.cache
def has_gpu():
    worker = PROGRAM.with_name("spectrad-worker-cuda")
    return worker.exists() and bool(
        subprocess.run([worker, "list"], capture_output=True, check=False).stdout
    )


@pytest.fixture(scope="session")
def gpu():
    if not has_gpu():
        pytest.skip("needs a GPU")
    return "cuda:0"


def pytest_itemcollected(item):
    """So that `-k gpu` chooses every test that needs one, whatever its name."""
    if "gpu" in item.fixturenames:
        item.extra_keyword_matches.add("gpu")


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "gpu" else "cpu"


@pytest.fixture
def recordings():
    if not RECORDINGS.is_dir():
        pytest.skip("needs the recordings; set SPECTRAD_RECORDINGS")
    return RECORDINGS


@pytest.fixture
def serve(tmp_path):
    """Starts a daemon on one stream, which is then named s, or on a map of them."""
    daemons = []

    def start(streams, device="cpu", options=None, **keys):
        config = streams
        if not isinstance(streams, str):
            config = {
                "devices": device,
                "streams": {"s": streams} if "input" in streams else streams,
                **keys,
            }
        daemons.append(Daemon(tmp_path / f"daemon{len(daemons)}", config, **(options or {})))
        return daemons[-1].wait_until_ready()

    yield start
    for daemon in daemons:
        daemon.close()


@pytest.fixture
def broker(tmp_path):
    from brokers import Server  # Only the tests that need a broker import the client for it.

    servers = []

    def make(settings="", **options):
        servers.append(Server(tmp_path / f"broker{len(servers)}", settings, **options))
        return servers[-1]

    yield make
    for server in servers:
        server.kill()


@pytest.fixture
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def program_with_worker(tmp_path, monkeypatch):
    """Puts a script in the CPU worker's place. It ends by becoming the real one."""

    def install(script):
        real = harness.PROGRAM.with_name("spectrad-worker-cpu")
        worker = tmp_path / real.name
        worker.write_text(f'#!/bin/sh\ncd "{tmp_path}"\n{script}\nexec "{real}" "$@"\n')
        worker.chmod(0o755)
        monkeypatch.setattr(harness, "PROGRAM", Path(shutil.copy(harness.PROGRAM, tmp_path)))

    return install
