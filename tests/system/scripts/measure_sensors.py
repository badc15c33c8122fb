"""Many sensors through one broker to a pool of two: measure_sensors.py [-n 100] [--piece 250ms]"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import _paths  # noqa: F401
from brokers import Server, metric, pooled, read
from harness import Daemon, product, stream, wait_for

RATE, RESULT = 48000, 1024 * 8
STAGES = [{"window": "hann"}, "fft", {"power": "density"}, {"average": 8}]
ONE = stream(product(STAGES), format="ci16_le", sample_rate=RATE)


def cpu_seconds(pids):
    fields = [Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def report(title, parties, seconds):
    before = {name: cpu_seconds(pids) for name, pids in parties.items()}
    time.sleep(seconds)
    print(title)
    for name, pids in parties.items():
        cores = (cpu_seconds(pids) - before[name]) / seconds
        threads = sum(len(os.listdir(f"/proc/{pid}/task")) for pid in pids)
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
        megabytes = pages * os.sysconf("SC_PAGESIZE") / 1e6
        print(f"  {name}: {cores:.2f} cores, {threads} threads, {megabytes:.0f} MB", flush=True)


def check_results(url, expected, name):
    with read(f"{url}/{name}/p", from_start=True) as reader:
        firsts = [result.first_sample for result in reader.segment()]
        assert firsts == list(expected), (name, len(firsts), next(reader.messages()))


def measure(folder, stack, sensors, piece, seconds, kills):
    def serve(name, streams, settings):
        config = {"devices": "cpu", "streams": dict.fromkeys(streams, settings)}
        daemon = Daemon(folder / name, config)
        stack.callback(daemon.close)
        return daemon.wait_until_ready()

    names = [f"s{number}" for number in range(sensors)]
    server = Server(folder / "broker").start()
    stack.callback(server.kill)
    shared = pooled(ONE, {"servers": server.url, "size": "4MiB"}, piece=piece)
    expected = range(0, RATE * seconds - 1023, RESULT)
    for_all_results = {"servers": server.url, "size": 2**22 + 5000 * len(expected)}
    shared["products"]["p"]["outputs"] = [{"nats": for_all_results}]
    pool = [serve(name, names, shared) for name in "ab"]
    wait_for(
        lambda: all(one["state"] == "idle" for each in pool for one in each.health()["streams"])
    )
    parties = {
        "broker": [server.process.pid],
        "one daemon": pool[0].pids(),
        "the other": pool[1].pids(),
    }
    time.sleep(6)
    report("idle", parties, 30 if seconds == 0 else 2)

    if seconds == 0:
        return
    (folder / "noise.raw").write_bytes(os.urandom(4 * RATE * seconds))
    source = {"file": f"{folder}/noise.raw", "format": "ci16_le", "sample_rate": RATE}
    source |= {"realtime": True, "buffer": "4MiB", "when_full": "drop"}
    forwarded = {"input": source, "forward": {"nats": server.url}}
    feeders = [serve(f"feeder{index}", names[index::5], forwarded) for index in range(5)]
    parties["five feeders"] = [pid for feeder in feeders for pid in feeder.pids()]
    report("loaded", parties, seconds / 3)
    if kills:
        pool[1].close()
        del parties["the other"]
    report("with one daemon killed" if kills else "still loaded", parties, seconds / 3)
    time.sleep(seconds / 3)
    print(f"{metric(pool[0], 'queue_pieces'):.0f} pieces are queued at the end", flush=True)
    streams = [one for feeder in feeders for one in feeder.health()["streams"]]
    print(
        f"the feeders have dropped {sum(one['samples_dropped'] for one in streams)} samples",
        flush=True,
    )

    with ProcessPoolExecutor() as readers:
        list(readers.map(partial(check_results, server.url, expected), names))
    print(f"{sensors} times {len(expected)} results, each once and with no gap")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("-n", type=int, default=100)
    parser.add_argument("--piece", default="250ms")
    parser.add_argument(
        "--seconds", type=int, default=15, help="of samples; 0 measures only idling"
    )
    parser.add_argument("--kill", action="store_true", help="one daemon, a third of the way in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        measure(
            Path(scratch), cleanup, arguments.n, arguments.piece, arguments.seconds, arguments.kill
        )
