"""Runs the built programs as a user would, and speaks their wire format."""

import contextlib
import functools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[3]
RELEASED = ROOT / "tests/system/released"  # A folder of what each release wrote.
PROGRAM = Path(os.environ.get("SPECTRAD", ROOT / "build/bin/spectrad")).resolve()
RECORDINGS = Path(
    os.environ.get("SPECTRAD_RECORDINGS", ROOT.parent / "shared/recordings")
).resolve()
PATIENCE = int(
    os.environ.get("SPECTRAD_PATIENCE", "120")
)  # Seconds. Only a failing test waits this long.
ANY_PORT = "127.0.0.1:0"


def spectrad(*arguments, status=0, **options):
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        capture_output=True,
        timeout=PATIENCE,
        check=False,
        **options,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    return done


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)
    return value


def connect(address, **options):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host.strip("[]"), int(port)), timeout=PATIENCE, **options)


def send(address, data, cuts=()):
    """Sends one segment, cut at those offsets, and waits until the daemon has read it."""
    view = memoryview(data).cast("B")
    with connect(address) as sender:
        sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start, stop in zip([0, *cuts], [*cuts, len(view)], strict=True):
            sender.sendall(view[start:stop])
            if 0 < len(cuts) < 100:
                time.sleep(0.001)
        sender.shutdown(socket.SHUT_WR)
        assert sender.recv(1) == b""


def product(stages, frame=1024, outputs=None, **keys):
    waiting = [{"listen": ANY_PORT, "when_slow": "wait"}]
    return {"frame": frame, "stages": stages, "outputs": outputs or waiting, **keys}


def stream(products, **keys):
    """`products` is one product, which is then named p, or a map of them."""
    source = {} if {"connect", "file", "generator"} & keys.keys() else {"listen": ANY_PORT}
    return {
        "input": {**source, "format": "cf32_le", **keys},
        "products": {"p": products} if "stages" in products else products,
    }


def example(name):
    """An example configuration, listening on free ports."""
    text = (ROOT / "config/examples" / name).read_text()
    text = re.sub(r": (tables|kernels)/", rf": {ROOT}/config/examples/\1/", text)
    return re.sub(r"(http|listen): 127\.0\.0\.1:\d+", rf"\1: {ANY_PORT}", text)


@dataclass
class Segment:
    data: list = field(default_factory=list)
    gaps: list = field(default_factory=list)
    events: list = field(default_factory=list)
    end: dict | None = None

    @property
    def results(self):
        return np.concatenate([message["values"] for message in self.data])

    @property
    def frames(self):
        return [message["frames"] for message in self.data for _ in range(message["count"])]


def hello(token):
    return json.dumps({"type": "hello", "token": token}).encode() + b"\n"


class Reader:
    def __init__(self, address, token=None):
        self.socket = address if isinstance(address, socket.socket) else connect(address)
        if token:
            self.socket.sendall(hello(token))
        self.file = self.socket.makefile("rb")
        self.description = self.next()
        assert self.description["type"] == "description"

    def next(self):
        line = self.file.readline()
        if not line:
            return None
        message = json.loads(line)
        if message["type"] == "description":
            self.description = message
        if message["type"] == "data":
            values = np.frombuffer(self.file.read(message["bytes"]), self.description["dtype"])
            message["values"] = values.reshape(message["count"], *self.description["shape"])
            if "weights" in self.description:
                told = json.loads(self.file.readline())
                assert (told["type"], told["count"]) == ("weights", message["count"])
                weights = np.frombuffer(self.file.read(told["bytes"]), self.description["weights"])
                message["weights"] = weights.reshape(message["values"].shape)
        return message

    def segment(self):
        segment = Segment()
        while (message := self.next())["type"] != "end":
            lists = {"data": segment.data, "gap": segment.gaps, "event": segment.events}
            lists.get(message["type"], []).append(message)
        segment.end = message
        return segment

    def close(self):
        self.file.close()
        self.socket.close()


@functools.cache
def opener_for(context):
    return urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )


def get(url, method="GET", headers=None, context=None):
    opener = opener_for(context)
    request = urllib.request.Request(url, method=method, headers=headers or {})
    try:
        with opener.open(request, timeout=PATIENCE) as reply:
            return reply.status, reply.read(), reply.headers
    except urllib.error.HTTPError as reply:
        return reply.code, reply.read(), reply.headers


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


def axis_values(axis):
    return np.roll(axis["start"] + axis["step"] * np.arange(axis["size"]), axis["roll"])


def load_file(path):
    """A .npy output, and the lines beside it."""
    lines = Path(f"{path}.jsonl").read_text().splitlines()
    return np.load(path), [json.loads(line) for line in lines]


class Daemon:
    def __init__(self, folder, config, wrapper=(), flags=(), **options):
        """`config` is a map, or the text of a file."""
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.readers = []
        self.headers = {}
        self.path = path = folder / "spectrad.yaml"
        self.write(config)
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*wrapper, PROGRAM, "serve", path, *flags], stderr=log, **options
            )

    def write(self, config):
        self.config = config
        text = config if isinstance(config, str) else json.dumps({"http": ANY_PORT, **config})
        self.path.write_text(text)

    def reload(self, streams=None, **keys):
        """Changes those keys, and sends SIGHUP. Returns the refusal, if there is one."""
        if streams:
            keys["streams"] = {"s": streams} if "input" in streams else streams
        self.write({**self.config, **keys})
        before = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        return self.logged(r"info +reloaded\n|old configuration goes on: (.*)\n", before)[1]

    def wait_until_ready(self):
        self.logged(r"info +ready\n")
        self.http = self.logged(r"health at http://(\S+)/healthz")[1]
        return self

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def logged(self, pattern, start=0):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log[start:])
            assert match or not ended, self.log
            return match

        return wait_for(found)

    def get(self, path, method="GET", **headers):
        return get(f"http://{self.http}{path}", method, self.headers | headers)[:2]

    def health(self):
        return json.loads(self.get("/healthz")[1])

    def has_problem(self, words):
        """Waits for a problem with those words, and returns the health that has it."""

        def found():
            health = self.health()
            return any(re.search(words, problem) for problem in health["problems"]) and health

        return wait_for(found)

    def stream(self, name="s"):
        return next(stream for stream in self.health()["streams"] if stream["name"] == name)

    def input(self, name="s"):
        return self.stream(name)["input"]["listen"]

    def output(self, name="s", product="p"):
        outputs = self.stream(name)["outputs"]
        return next(
            out["listen"] for out in outputs if out["product"] == product and "listen" in out
        )

    def reader(self, name="s", product="p"):
        self.readers.append(Reader(self.output(name, product)))
        return self.readers[-1]

    def pids(self):
        """Its own and its children's, without those that read a GPU's health."""
        children = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        pids = [self.process.pid]
        for pid in (pid for path in children for pid in path.read_text().split()):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if Path(f"/proc/{pid}/comm").read_text() != "spectrad-nvml\n":
                    pids.append(int(pid))
        return pids

    def memory(self, kinds="Pss"):
        """Bytes that the daemon and its workers hold, with shared pages counted once."""
        rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in self.pids())
        return sum(map(int, re.findall(rf"^(?:{kinds}): +(\d+)", rollups, re.M))) * 1024

    def data_memory(self):
        """Without the libraries, whose share changes as other programs come and go."""
        return self.memory("Pss_Anon|Pss_Shmem")

    def wait_for_standbys(self):
        def ready(device):
            return device["name"].startswith("cpu") or "standby_pid" in device

        wait_for(lambda: all(map(ready, self.health()["devices"])))

    def cpu_seconds(self):
        threads = (path for pid in self.pids() for path in Path(f"/proc/{pid}/task").iterdir())
        return sum(int((path / "schedstat").read_text().split()[0]) for path in threads) / 1e9

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0, self.log

    def close(self):
        for reader in self.readers:
            reader.close()
        self.process.kill()
        self.process.wait()
