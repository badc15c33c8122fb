"""Two CPU devices with learnt deadlines, beside a compiler that never rests: soak.py MINUTES

The load swings between flat out, a trickle and nothing, since a deadline that was learnt in one
must hold in the next. Every result is checked, and any restart is a false one.
"""

import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import _paths  # noqa: F401
import numpy as np
from harness import Daemon, connect, product, stream
from reference import assert_close, encode, noise, welch

LAP = 2**20
DATA, VALUES = encode(noise(np.random.default_rng(7), 1, LAP), "ci8")
DENSITY = [{"window": "hann"}, "fft", {"power": "density"}]
FRAMES = {"narrow": 1024, "wide": 131072}
HEAVY_SOURCE = (
    b"#include <regex>\nbool f(const char* s) { return std::regex_match(s, std::regex(s)); }"
)


def compile_until(done):
    count = 0
    while not done.is_set():
        command = ["c++", "-O2", "-x", "c++", "-c", "-", "-o", "/dev/null"]
        subprocess.run(command, input=HEAVY_SOURCE, check=True)
        count += 1
    return count


def feed(address, done):
    dice, laps = random.Random(1), 0
    with connect(address) as sender:
        while not done.is_set():
            pause, seconds = dice.choice([(0, 3), (0.2, 10), (10, 10)])
            until = time.monotonic() + seconds
            while time.monotonic() < until:
                sender.sendall(DATA)
                laps += 1
                time.sleep(pause)
    return laps


def verify(reader, frame):
    expected, position = welch(VALUES, frame, 0, LAP // frame)[0], 0
    while (data := reader.next())["type"] != "end":
        assert (data["type"], data["first_sample"]) == ("data", position)
        for result in data["values"]:
            assert_close(result, expected)
            position += data["frames"] * frame
    return position


def soak(daemon, minutes):
    done = threading.Event()
    with ThreadPoolExecutor(4) as pool:
        covered = [pool.submit(verify, daemon.reader("s", name), n) for name, n in FRAMES.items()]
        compiled = pool.submit(compile_until, done)
        laps = pool.submit(feed, daemon.input(), done)
        time.sleep(minutes * 60)
        done.set()
    restarts, blocks, repeated = (
        sum(device[key] for device in daemon.health()["devices"])
        for key in ("restarts", "blocks", "blocks_repeated")
    )
    print(f"{laps.result() * LAP} samples, {compiled.result()} compilations, {restarts} restarts")
    print(f"{repeated} of {blocks} blocks were repeated")
    assert repeated < 0.05 * blocks
    assert [samples.result() for samples in covered] == [laps.result() * LAP] * len(FRAMES)
    assert restarts == 0, daemon.log


if __name__ == "__main__":
    products = {name: product([*DENSITY, {"average": LAP // n}], n) for name, n in FRAMES.items()}
    config = {"devices": ["cpu", "cpu"], "streams": {"s": stream(products, format="ci8")}}
    with tempfile.TemporaryDirectory() as folder:
        running = Daemon(Path(folder), config)
        try:
            soak(running.wait_until_ready(), float(sys.argv[1]))
        finally:
            running.close()
