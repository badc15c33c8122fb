"""Records what a release leaves in a broker, for test_released_queue.py.

    SPECTRAD=RELEASE/build/bin/spectrad python3 tests/system/scripts/record_queue.py COMMIT

It writes released/COMMIT/queue.json. The release's pool has stored the results of a first segment
and has then stopped. A gap and a second segment wait in its queue, in pieces of two parts.
"""

import base64
import json
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import _paths  # noqa: F401
import numpy as np
import spectrad as client
from brokers import DATED, Server, ask, feeder, pooled, problems
from harness import RELEASED, Daemon, product, stream, wait_for

SERVER_SETTINGS = "max_payload: 8192"
STAGES = [{"window": "hann"}, "fft", {"power": "spectrum"}, {"average": 2}]
SETTINGS = stream(
    product(STAGES, 64, overlap=0.5),
    **DATED | {"format": "ci16_le", "protocol": "framed", "sample_rate": 4608},
)
FIRST, GAP, SECOND = 288, 100, 2600
CONSUMER = "spectrad+pieces+s.pool"


def text(data):
    return base64.b64encode(data).decode()


def dump(server, info):
    """A JetStream stream's settings and its messages, with their headers as the server has them."""
    name, state = info["config"]["name"], info["state"]
    sequences = range(state["first_seq"], state["last_seq"] + 1)
    messages = [ask([server], f"STREAM.MSG.GET.{name}", {"seq": n})["message"] for n in sequences]
    for message in messages:
        lines = base64.b64decode(message.pop("hdrs")).decode().strip().split("\r\n")[1:]
        message["headers"] = dict(line.split(": ", 1) for line in lines)
    return {"config": info["config"], "messages": messages}


def record(folder, stack):
    def serve(name, settings):
        daemon = Daemon(folder / name, {"devices": "cpu", "streams": {"s": settings}})
        stack.callback(daemon.close)
        daemon.wait_until_ready()
        wait_for(lambda: daemon.stream()["state"] == "idle" and not problems(daemon))
        return daemon

    server = Server(folder / "broker", SERVER_SETTINGS).start()
    stack.callback(server.kill)
    pool = serve("pool", pooled(SETTINGS, server.url))
    sensor = serve("sensor", feeder(SETTINGS, server.url))
    samples = np.random.default_rng(0).integers(-30000, 30000, (FIRST + SECOND, 2), "<i2")
    with client.Sender(sensor.input()) as sender:
        sender.send(samples[:FIRST])
        sender.end()
        wait_for(lambda: ask([server], f"CONSUMER.INFO.{CONSUMER}")["ack_floor"]["stream_seq"])
        pool.stop()
        sender.gap(GAP)
        sender.send(samples[FIRST:])
    sensor.stop()
    return {
        "server": SERVER_SETTINGS,
        "settings": pooled(SETTINGS, "BROKER"),
        "samples": text(samples.tobytes()),
        "segments": [[0, FIRST], [FIRST + GAP, SECOND]],
        "consumer": ask([server], f"CONSUMER.INFO.{CONSUMER}")["config"],
        "streams": [dump(server, info) for info in ask([server], "STREAM.LIST")["streams"]],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as servers:
        recording = record(Path(scratch), servers)
    path = RELEASED / sys.argv[1] / "queue.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x") as file:  # A release is recorded only once.
        print(json.dumps(recording, indent=1), file=file)
