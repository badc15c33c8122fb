"""The output `mqtt`, against a real Mosquitto."""

import json
import subprocess

import numpy as np
import pytest
from harness import connect, product, send, spectrad, stream, wait_for
from mosquitto import Mosquitto, needs_mosquitto

pytestmark = needs_mosquitto

BANDS = {"bands": {"ranges": {'low "é"': [500, 1500], "high": [1500, 4000]}}}
LEVELS = ["fft", {"power": "density"}, BANDS, {"detect": {"mask": 0.1}}]
TOPIC = "spectrad/s/p"


@pytest.fixture
def broker(tmp_path):
    started = []

    def start(*arguments):
        started.append(Mosquitto(tmp_path, *arguments))
        return started[-1]

    yield start
    for each in started:
        each.stop()


def publishing(port, stages=LEVELS, frame=8, **options):
    return stream(
        product(stages, frame, [{"mqtt": f"mqtt://127.0.0.1:{port}"} | options]), sample_rate=8000
    )


def pulses(count):
    """Every second frame has a tone."""
    return (
        np.exp(0.25j * np.pi * np.arange(16 * count)) * (np.arange(16 * count) % 16 < 8)
    ).astype("<c8")


def test_results_events_and_what_is_retained(serve, broker):
    mosquitto = broker()
    daemon = serve(publishing(mosquitto.port))
    send(daemon.input(), pulses(1))
    wait_for(lambda: daemon.stream()["results"] == 2)
    daemon.stop()
    messages = mosquitto.messages(TOPIC)
    data = [message for message in messages if message["type"] == "data"]
    assert [(each["first_sample"], each["unit"]) for each in data] == [(0, "FS^2"), (8, "FS^2")]
    assert np.allclose([each["values"] for each in data], [[[1, 0]], [[0, 0]]], atol=1e-6)
    assert [each["band"] for each in messages if each["type"] == "event"] == ['low "é"'] * 2
    assert (messages[0]["type"], messages[-1]["type"]) == ("description", "end")
    retained = mosquitto.retained()
    assert (json.loads(retained[f"{TOPIC}/description"]), retained[f"{TOPIC}/status"]) == (
        messages[0],
        "offline",
    )


def test_every_event_arrives_across_the_brokers_restart(serve, broker):
    mosquitto = broker()
    daemon = serve(publishing(mosquitto.port, buffer="512KiB"))
    with connect(daemon.input()) as sender:
        sender.sendall(pulses(200))
        mosquitto.stop()
        daemon.has_problem("cannot publish to mqtt://127.0.0.1")
        sender.sendall(np.concatenate([pulses(200), np.zeros(80_000, "<c8")]))
    wait_for(lambda: daemon.stream()["results"] == 10_800)
    mosquitto.start()
    daemon.logged("is back")
    output = daemon.stream()["outputs"][0]
    daemon.stop()
    messages = mosquitto.messages(TOPIC)
    events = {(each["id"], each["state"]) for each in messages if each["type"] == "event"}
    assert events == {(number, state) for number in range(400) for state in ("onset", "end")}
    told = [each for each in messages if each["type"] in ("data", "gap")]
    covered = {
        at
        for each in told
        for at in range(each["first_sample"], each["first_sample"] + each["samples"], 8)
    }
    assert (covered, output["events_lost"], output["samples_lost"] > 0) == (
        set(range(0, 86_400, 8)),
        0,
        True,
    )


def test_the_broker_tells_of_a_daemon_that_is_killed(serve, broker):
    mosquitto = broker()
    daemon = serve(publishing(mosquitto.port, topic="site 1/hum"))
    wait_for(lambda: mosquitto.retained().get("site 1/hum/status") == "online")
    daemon.process.kill()
    wait_for(lambda: mosquitto.retained().get("site 1/hum/status") == "offline")


def test_tls_and_a_login(serve, broker, tmp_path):
    def run(words):
        subprocess.run(words.split(), cwd=tmp_path, check=True, capture_output=True)

    run("openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out ca -subj /CN=localhost")
    run("mosquitto_passwd -c -b users me secret")
    settings = f"password_file {tmp_path}/users\ncertfile {tmp_path}/ca\nkeyfile {tmp_path}/key"
    mosquitto = broker(settings, ["--cafile", f"{tmp_path}/ca", "-u", "me", "-P", "secret"])
    (tmp_path / "password").write_text("wrong")
    options = {"mqtt": f"mqtts://localhost:{mosquitto.port}/plant", "user": "me"}
    options["password"] = {"file": str(tmp_path / "password")}
    daemon = serve(publishing(0, **options))
    daemon.has_problem("certificate verify failed")
    options["ca"] = str(tmp_path / "ca")
    daemon.reload(publishing(0, **options))
    daemon.has_problem("not authorised")
    (tmp_path / "password").write_text("secret")
    daemon.reload()
    wait_for(lambda: mosquitto.retained().get("plant/s/p/status") == "online")
    assert "secret" not in daemon.log + json.dumps(daemon.health())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"stages": ["fft"], "frame": 16384}, "put bands, peaks, rebin or slice before it"),
        ({"stages": ["fft"], "values": False}, "needs events"),
        ({"topic": "a/#"}, "cannot be a topic"),
        ({"mqtt": "localhost"}, "a URL such as mqtt://HOST"),
        ({"mqtt": "mqtt://me:secret@localhost"}, "would show its secret"),
        ({"ca": "ca"}, "begins with mqtts://"),
    ],
)
def test_refusals(tmp_path, change, words):
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": {"s": publishing(1883, **change)}}))
    assert words in spectrad("check", tmp_path / "c.yaml", status=2).stderr
