"""Measures a flat-out stream alone, beside 1,000 loitering connections, and beside a live page.

Usage: measure_loiterers.py [DEVICE]
"""

import contextlib
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import _paths  # noqa: F401
from harness import ANY_PORT, PROGRAM, Daemon, connect, product, stream
from load import DATA

SECONDS = 2
BEGINNINGS = [b"", b'{"type":"da', b"GET /healthz HTTP/1.1\r\nHo"]


def measure(daemon, meanwhile=lambda: time.sleep(0.05)):
    """Samples a second, and the slowest answer of /healthz."""
    first, start, slowest = daemon.stream()["samples_received"], time.monotonic(), 0
    while time.monotonic() < start + SECONDS:
        meanwhile()
        asked = time.monotonic()
        last = daemon.stream()["samples_received"]
        slowest = max(slowest, time.monotonic() - asked)
    return (last - first) / (time.monotonic() - start), slowest


def beside_loiterers(daemon):
    ports = [daemon.http, daemon.input(), daemon.output(), daemon.input("framed")]
    with contextlib.ExitStack() as loiterers:
        for index in range(1000):
            with contextlib.suppress(ConnectionError):
                loiterers.enter_context(connect(ports[index % 4])).sendall(BEGINNINGS[index % 3])
        return measure(daemon)


def beside_a_page(daemon):
    return measure(daemon, lambda: daemon.get("/page/rows?product=s/p") and time.sleep(0.03))


def main(folder, device="cpu"):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    chain = product(["fft", "power", {"average": 1024}], 4096, [{"listen": ANY_PORT}])
    streams = {"s": stream(chain, format="ci8"), "framed": stream(chain, protocol="framed")}
    daemon = Daemon(folder, {"devices": device, "streams": streams}).wait_until_ready()
    (folder / "noise").write_bytes(DATA)
    with subprocess.Popen(
        [PROGRAM, "send", folder / "noise", daemon.input(), "--repeat"]
    ) as sender:
        time.sleep(SECONDS)
        cases = {"alone": measure, "loiterers": beside_loiterers, "a page": beside_a_page}
        rounds = [[case(daemon) for case in cases.values()] for _ in range(5)]
        sender.terminate()
    daemon.close()
    for name, figures in zip(cases, zip(*rounds, strict=True), strict=True):
        rates, waits = zip(*figures, strict=True)
        least, median, most = (pick(rates) / 1e6 for pick in (min, statistics.median, max))
        print(f"{name}: {median:.0f} MS/s ({least:.0f} to {most:.0f});", end=" ")
        print(f"/healthz within {1e3 * max(waits):.1f} ms")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch), *sys.argv[1:])
