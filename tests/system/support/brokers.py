"""NATS servers for the tests, and what a pool's results are compared by."""

import asyncio
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spectrad as client
from harness import PATIENCE, ROOT, send, wait_for
from ports import free_ports
from reference import assert_close, noise

sys.path.append(str(ROOT / "build/python"))  # ./run tests installs nats-py there.

SERVER = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
NEWER_SERVER = ROOT / "build/newer-nats/nats-server"  # .ci/fetch-newer-nats puts it there.
needs_nats = pytest.mark.skipif(
    not (SERVER and importlib.util.find_spec("nats")), reason="needs nats-server and nats-py"
)
PSD = [{"window": "hann"}, "fft", {"power": "density"}, {"average": 4}]
RADIO = {"sample_rate": 48000, "center_frequency": 1e6}
DATED = RADIO | {"start_time": "2030-01-01T00:00:00Z"}


class Server:
    def __init__(
        self, folder, settings="", host="127.0.0.1", port=None, wrapper=(), program=SERVER
    ):
        folder.mkdir(exist_ok=True)
        self.address = f"{host}:{port or free_ports(1)[0]}"
        self.url, self.log = f"nats://{self.address}", folder / "log"
        self.command = [*wrapper, program]
        self.path = folder / "nats.conf"
        self.path.write_text(
            f'listen: "{self.address}"\njetstream {{store_dir: "{folder}"}}\n{settings}'
        )
        self.process = None

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*self.command, "-c", self.path], stderr=log)
        wait_for(lambda: "Server is ready" in self.log.read_text() or self.process.poll())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


def ask(servers, call, body=None):
    from spectrad.broker import Broker  # It needs nats-py.

    broker = Broker([server.address for server in servers], False, client.Login())
    try:
        return json.loads(broker.request(call, body)[1])
    finally:
        broker.close()


def publish(server, messages):
    """Stores each (subject, headers, body) in JetStream."""
    import nats

    async def store():
        async with await nats.connect(server.url) as link:
            for subject, headers, body in messages:
                await link.jetstream().publish(subject, body, PATIENCE, headers=headers)

    asyncio.run(store())


def pooled(settings, broker, **keys):
    """The stream of one daemon, as a pool has it."""
    own = {"listen", "protocol", "start_time"}
    source = {key: value for key, value in settings["input"].items() if key not in own}
    return {
        "input": source | {"nats": broker, **keys},
        "products": {
            name: one | {"outputs": [{"nats": broker}]}
            for name, one in settings["products"].items()
        },
    }


def metric(daemon, name):
    """Summed over its streams."""
    values = re.findall(rf"^spectrad_{name}\S* (\S+)", daemon.get("/metrics")[1].decode(), re.M)
    assert values, name
    return sum(map(float, values))


def read(address, **options):
    return client.read(address, timeout=PATIENCE, **options)


def segments(reader, count=1):
    """All messages up to the end of so many."""
    messages = []
    for message in reader.messages():
        messages.append(message)
        if (count := count - isinstance(message, client.End)) == 0:
            return messages
    raise AssertionError("the results broke off")


def assert_same(ours, expected):
    def facts(message):
        if not isinstance(message, client.Result):
            return message
        return message.first_sample, message.frames, message.clock, message.description

    for one, other in zip(ours, expected, strict=True):
        assert facts(one) == facts(other), (facts(one), facts(other))
        if isinstance(one, client.Result):
            assert_close(one.values, other.values)
            # Each message rounds its time, and the results in it count from that.
            assert abs(one.time - other.time) <= np.timedelta64(3, "ns"), (one.time, other.time)


def feeder(settings, broker, **keys):
    return {"input": settings["input"] | keys, "forward": {"nats": broker}}


def samples(count, seed=0):
    return noise(np.random.default_rng(seed), 1, count)[0].astype("<c8")


def problems(daemon):
    return "; ".join(daemon.health()["problems"])


def alone(serve, settings, sends):
    """What one daemon makes of those segments, by product."""
    daemon = serve(settings)
    with ThreadPoolExecutor() as threads:
        found = {
            name: threads.submit(segments, read(daemon.output(product=name)), len(sends))
            for name in settings["products"]
        }
        for data in sends:
            send(daemon.input(), data)
    return {name: messages.result() for name, messages in found.items()}
