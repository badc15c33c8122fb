"""Runs graphs in a daemon, in both precisions, and holds what readers get to the model."""

import itertools
import json
import os
import signal as signals
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from descriptor_store import RestartingDaemon
from harness import ANY_PORT, axis_values, connect, spectrad, stream, wait_for
from reference import assert_close

PRECISIONS = ("single", "double")


def settings_of(graph):
    outputs = [{"listen": ANY_PORT, "when_slow": "wait"}]
    products = {}
    for (name, product), precision in itertools.product(graph.products.items(), PRECISIONS):
        keys = product.keys | {"stages": product.stages, "precision": precision, "outputs": outputs}
        if "from" in keys:
            keys["from"] += f"-{precision}"
        products[f"{name}-{precision}"] = keys
    return stream(products, **graph.input)


def assert_graphs_agree(graphs, folder, device, workers=1, **keys):
    """`graphs` maps the names of streams to graphs. Returns the daemon's log.

    A restart ends the segments of all streams, so a graph with restarts has to be alone.
    """
    config = {"streams": {name: settings_of(graph) for name, graph in graphs.items()}}
    config |= {"devices": [device] * workers, "watchdog": {"standby": False}, **keys}
    with tempfile.TemporaryDirectory() as short:  # The path of a socket has about 100 bytes.
        config["control"] = f"{short}/control"
        with closing(RestartingDaemon(folder, config)) as daemon:
            daemon.wait_until_ready()
            for name, graph in graphs.items():
                compare_graph(daemon, name, graph)
            if not any(graph.kills for graph in graphs.values()):
                assert [each["restarts"] for each in daemon.health()["devices"]] == [0] * workers
            return daemon.log


def set_parameters(daemon, name, graph):
    """Asks for all the changes ahead, so that those which still wait have to outlive restarts."""
    changes = [(sample, "input", {"scale": scale}) for sample, scale in graph.scales]
    for (key, product), precision in itertools.product(graph.products.items(), PRECISIONS):
        changes += [(at, f"{key}-{precision}/{stage}", new) for at, stage, new in product.changes]
    for sample, target, options in sorted(changes, key=lambda change: change[0]):
        values = [f"{key}={json.dumps(value)}" for key, value in options.items()]
        flags = ["--at", sample, "--socket", daemon.config["control"]]
        spectrad("set", f"{name}/{target}", *values, *flags)


def kill_a_worker(daemon, choice):
    """Stops a worker, so that it gets work and keeps it, and kills it a moment later."""
    devices = wait_for(lambda: [d for d in daemon.health()["devices"] if d["state"] == "running"])
    pid = devices[choice % len(devices)]["pid"]
    os.kill(pid, signals.SIGSTOP)
    killer = threading.Timer(0.05, os.kill, (pid, signals.SIGKILL))
    killer.start()
    return killer


def play(daemon, name, graph):
    """Sends the samples, and upsets the daemon wherever the graph says."""
    stops = sorted({*graph.breaks, *graph.restarts, *graph.kills, graph.samples})
    data, started_at, sender = memoryview(graph.data), 0, None
    for start, stop in itertools.pairwise([0, *stops]):
        if start in graph.restarts:
            wait_for(
                lambda sent=start - started_at: daemon.stream(name)["samples_received"] >= sent
            )
            daemon.restart()
            started_at = start
        killer = kill_a_worker(daemon, stops.index(stop)) if start in graph.kills else None
        sender = sender or connect(daemon.input(name))
        sender.sendall(data[len(data) * start // graph.samples : len(data) * stop // graph.samples])
        if killer:
            killer.join()
        if stop in (*graph.breaks, graph.samples):
            sender.shutdown(socket.SHUT_WR)
            assert sender.recv(1) == b""
            sender = sender.close()


def compare_graph(daemon, name, graph):
    print(name, graph.input, graph.samples, graph.breaks, graph.restarts, graph.kills, graph.scales)
    for key, product in graph.products.items():
        print(" ", key, product.keys, product.stages, product.changes)
    cases = list(itertools.product(graph.products, PRECISIONS))
    readers = [daemon.reader(name, f"{key}-{precision}") for key, precision in cases]
    count = 1 + len(graph.breaks) + len(graph.restarts)
    set_parameters(daemon, name, graph)
    with ThreadPoolExecutor(len(readers)) as pool:
        pending = pool.map(lambda reader: [reader.segment() for _ in range(count)], readers)
        play(daemon, name, graph)
    for (key, precision), reader, segments in zip(cases, readers, pending, strict=True):
        print("  comparing", key, precision)
        compare_product(segments, reader.description, graph.products[key], precision)
    health = daemon.stream(name)
    assert (health["overflowed_values"], health["underflowed_values"]) == (0, 0)
    if not graph.restarts:  # A restart sets the counters back.
        has_negatives = any(product.signal.has_negatives for product in graph.products.values())
        assert (health["negative_values"] > 0) == has_negatives


def compare_product(segments, description, product, precision):
    signal, hop = product.signal, description["hop"]
    compare_description(description, signal)

    def length(data):
        return data["samples"] // data["count"] if "samples" in data else data["frames"] * hop

    places = [
        (number, data["first_sample"] + index * length(data), length(data))
        for number, segment in enumerate(segments)
        for data in segment.data
        for index in range(data["count"])
    ]
    assert places == list(zip(signal.segments, signal.first, signal.lengths, strict=True))
    assert [gap for segment in segments for gap in segment.gaps] == []
    results = np.concatenate([data["values"] for segment in segments for data in segment.data])
    assert np.iscomplexobj(results) == signal.is_complex
    assert_close(results, signal.x, precision)
    for check in signal.checks:
        check(results, [event for segment in segments for event in segment.events], description)


def compare_description(description, signal):
    assert description["shape"] == list(signal.x.shape[1:])
    assert description["unit"] == signal.unit
    assert description["sample_rate"] == signal.rate
    assert signal.hop in (description["hop"], None)
    assert description.get("samples_per_result") == signal.period
    assert description.get("channel_names") == (signal.names and list(signal.names))
    plain = {"name": "channel", "unit": "", "size": 1, "start": 0, "step": 1, "roll": 0}
    axes = description.get("channel_axes", [plain]) + description["axes"]
    for ours, axis in zip(axes, signal.every_axis, strict=True):
        compare_axis(ours, axis)


def compare_axis(ours, axis):
    assert (ours["name"], ours["unit"], ours["size"]) == (axis.name, axis.unit, axis.size)
    values = np.array(ours["values"]) if "values" in ours else axis_values(ours)
    rounding = 1e-14 * np.abs(axis.values).max() + 1e-9 * abs(axis.step)
    assert np.abs(values - axis.values).max() <= rounding, (ours, axis.values)
