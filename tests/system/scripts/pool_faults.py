"""Three NATS servers and three daemons, each in a network namespace, with faults under load.

Usage: pool_faults.py [--short] [FAULT...]; it moves into namespaces of its own first.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import _paths  # noqa: F401
import numpy as np
from brokers import Server, ask, assert_same, metric, pooled, read, segments
from harness import PATIENCE, PROGRAM, Daemon, connect, product, send, stream, wait_for
from networks import ISOLATE, Machine, make_switch

RATE = 1_000_000
STAGES = [{"window": "hann"}, "fft", {"power": "density"}, {"average": 64}]
ONE = stream(
    product(STAGES, 1024, overlap=0.9375),
    format="ci16_le",
    sample_rate=RATE,
    start_time="2030-01-01T00:00:00Z",
)


class Pool:
    def __init__(self, folder, stack, outage):
        make_switch()
        self.folder, self.stack, self.outage = folder, stack, outage
        hosts = [Machine(number) for number in (1, 2, 3)]
        routes = ", ".join(f'"nats://{machine.host}:6222"' for machine in hosts)
        self.servers = []
        for index, machine in enumerate(hosts):
            mesh = f'name: c, listen: "{machine.host}:6222", routes: [{routes}]'
            cluster = f"server_name: n{index}\ncluster {{{mesh}}}"
            self.servers.append(
                Server(folder / f"n{index}", cluster, machine.host, 4222, machine.wrapper).start()
            )
            stack.callback(self.servers[-1].kill)
        self.urls = [server.url for server in self.servers]
        self.machines = [Machine(number) for number in (11, 12, 13)]
        self.daemons = [self.join(index) for index in range(3)]
        wait_for(
            lambda: all(
                daemon.health()["status"] == "ok" and daemon.stream()["state"] == "idle"
                for daemon in self.daemons
            )
        )

    def serve(self, name, settings, wrapper=(), **keys):
        daemon = Daemon(
            self.folder / name, {"devices": "cpu", "streams": {"s": settings}, **keys}, wrapper
        )
        self.stack.callback(daemon.close)
        return daemon.wait_until_ready()

    def join(self, index):
        machine = self.machines[index]
        return self.serve(
            f"daemon{index}", pooled(ONE, self.urls), machine.wrapper, http=f"{machine.host}:9470"
        )

    def info(self, name):
        with suppress(OSError):
            return ask(self.servers, f"STREAM.INFO.{name}").get("cluster")
        return None

    def catch_at_work(self, daemon):
        """Returns its worker, which is stopped, once the daemon holds a piece."""
        worker = daemon.health()["devices"][0]["pid"]
        os.kill(worker, signal.SIGSTOP)
        wait_for(lambda: daemon.stream()["ring_fill"] > 0)
        return worker

    def kill_daemon(self):
        self.catch_at_work(self.daemons[0])
        self.daemons[0].close()
        wait_for(self.redeliveries_of(self.daemons[1:]))
        self.daemons[0] = self.join(0)

    def kill_broker(self):
        queue = "spectrad+pieces+s"
        leader = wait_for(lambda: (self.info(queue) or {}).get("leader"))
        server = self.servers[int(leader[1])]
        server.kill()
        wait_for(lambda: (self.info(queue) or {}).get("leader") not in (None, leader))
        time.sleep(self.outage / 2)
        server.start()

    def cut_daemon(self):
        redelivered = self.redeliveries_of(self.daemons[::2])
        worker = self.catch_at_work(self.daemons[1])
        self.machines[1].plug(False)
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGCONT)
        time.sleep(self.outage)
        wait_for(redelivered)
        self.machines[1].plug(True)
        self.daemons[1].logged("trying again")
        wait_for(lambda: self.daemons[1].health()["status"] == "ok")

    @staticmethod
    def redeliveries_of(daemons):
        def count():
            return sum(metric(daemon, "queue_redeliveries_total") for daemon in daemons)

        before = count()
        return lambda: count() > before


def feed(address, is_over):
    dice, sent = np.random.default_rng(1), []
    with connect(address) as sender:
        began = time.monotonic()
        while not is_over():
            sent.append(dice.integers(-9000, 9000, RATE // 10, "<i2").tobytes())
            sender.sendall(sent[-1])
            time.sleep(max(0, began + len(sent) / 20 - time.monotonic()))
    return b"".join(sent)


def rehearse(pool, faults):
    sensor = pool.serve(
        "sensor", {"input": ONE["input"] | {"buffer": "128MiB"}, "forward": {"nats": pool.urls}}
    )
    address = f"nats://{','.join(server.address for server in pool.servers)}/s/p"
    with ThreadPoolExecutor() as threads, (pool.folder / "tail").open("w+") as printed:
        tail = subprocess.Popen([PROGRAM, "tail", address, "--from-start"], stdout=printed)
        pool.stack.callback(tail.kill)
        heard, done = threads.submit(segments, read(address)), []
        sent = threads.submit(feed, sensor.input(), lambda: done)
        try:
            for fault in faults:
                time.sleep(pool.outage / 5)
                began = time.monotonic()
                getattr(pool, fault.replace("-", "_"))()
                print(f"{fault}: over after {time.monotonic() - began:.1f} s", flush=True)
            time.sleep(pool.outage / 5)
        finally:
            done.append(True)
        ours = heard.result(PATIENCE)
        single = pool.serve("single", ONE)
        expected = threads.submit(segments, read(single.output()))
        send(single.input(), sent.result())
        assert_same(ours, expected.result())
        wait_for(lambda: "# end" in (pool.folder / "tail").read_text())
    firsts = re.findall(r"^s/p, sample (\d+)", (pool.folder / "tail").read_text(), re.M)
    assert list(map(int, firsts)) == [result.first_sample for result in ours[:-1]]
    print(
        f"{len(ours) - 1} results of {ours[-1].next_sample} samples equal one daemon's, each once"
    )


def main():
    known = ["kill-daemon", "kill-broker", "cut-daemon"]
    parser = argparse.ArgumentParser()
    parser.add_argument("--short", action="store_true", help="outages of 3 s, in place of 10")
    parser.add_argument("faults", nargs="*", default=known, help=", ".join(known))
    arguments = parser.parse_args()
    if os.getpid() != 1:
        os.execvp(ISOLATE[0], [*ISOLATE, sys.executable, *sys.argv])
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        try:
            rehearse(Pool(folder, stack, 3 if arguments.short else 10), arguments.faults)
        except BaseException:
            for log in sorted(folder.glob("*/log")):
                print(f"== {log.parent.name}", *log.read_text().splitlines()[-15:], sep="\n")
            raise


if __name__ == "__main__":
    main()
