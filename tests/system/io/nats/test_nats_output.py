"""One daemon's output to NATS, and the ways to log in."""

import re

import numpy as np
import pytest
import spectrad as client
from brokers import PSD, RADIO, ask, assert_same, needs_nats, problems, read, samples, segments
from harness import (
    ANY_PORT,
    needs,
    product,
    send,
    spectrad,
    stream,
    wait_for,
)
from logins import way_in
from reference import assert_close, tone

pytestmark = needs_nats


def test_one_daemon_stores_results_and_events_through_an_outage(serve, broker):
    server = broker()
    outputs = [{"nats": server.url}, {"listen": ANY_PORT, "when_slow": "wait"}]
    daemon = serve(stream(product([*PSD, "detect"], outputs=outputs), **RADIO))
    direct, expected = read(daemon.output()), []
    for step in (server.start, server.kill, server.start):
        send(daemon.input(), (samples(40960) + tone(40960)).astype("<c8").tobytes())
        expected += segments(direct)
        step()
        wait_for(
            lambda step=step: daemon.health()["status"]
            == ("ok" if step == server.start else "degraded")
        )
    assert sum(isinstance(message, client.Event) for message in expected) == 6
    assert_same(segments(read(f"{server.url}/s/p", from_start=True), 3), expected)


def test_results_wait_while_the_broker_keeps_too_little_to_hold_them(serve, broker):
    server = broker().start()
    outputs = [{"nats": {"servers": server.url, "size": "64KiB"}}]
    daemon = serve(stream(product(["fft"], 16384, outputs=outputs)))
    send(daemon.input(), samples(16384).tobytes())
    wait_for(lambda: "keeps only 64 KiB; set its max_bytes" in problems(daemon))
    name = "spectrad+results+s+p"
    settings = ask([server], f"STREAM.INFO.{name}")["config"]
    ask([server], f"STREAM.UPDATE.{name}", settings | {"max_bytes": 2**20})
    (result,) = read(f"{server.url}/s/p", from_start=True).segment()
    assert_close(result.values[0], np.fft.fft(samples(16384)))


@needs("openssl")
@pytest.mark.parametrize("kind", ["password", "token", "nkey", "credentials", "tls"])
def test_a_broker_may_ask_for_credentials_or_tls(serve, broker, tmp_path, kind):
    settings, login = way_in(kind, tmp_path)
    server = broker(settings).start()
    url = server.url.replace("127.0.0.1", "localhost")
    (tmp_path / "secret").write_text("sesame\n")
    keys = {
        key: {"file": f"{tmp_path}/secret"} if value == "sesame" else value
        for key, value in login.items()
    }
    # The certificate is not for the server's number.
    wrong = keys | {"servers": server.url} if kind == "tls" else url
    daemon = serve(
        {
            name: stream(product(["fft", "power"], outputs=[{"nats": way}]))
            for name, way in (("s", keys | {"servers": url}), ("t", wrong))
        }
    )
    send(daemon.input(), tone(1024).astype("<c8").tobytes())
    assert (
        next(read(f"{url}/s/p", login=client.Login(**login), from_start=True)).values.argmax()
        == 100
    )
    assert (
        "bin 100" in spectrad("tail", f"{url}/s/p", "--nats", keys, "--from-start", "-n", 1).stdout
    )
    assert re.match(
        r"t: .*cannot connect: .*(Authorization|SSL)", wait_for(lambda: problems(daemon))
    )
    assert "sesame" not in daemon.log
    with pytest.raises((client.Refused, OSError)):
        read(f"{server.url}/s/p")
