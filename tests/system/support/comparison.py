"""Runs graphs in a daemon, in both precisions, and holds what readers get to the model."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from harness import ANY_PORT, Daemon, axis_values, send, stream
from reference import assert_close

PRECISIONS = ("single", "double")


def settings_of(graph):
    outputs = [{"listen": ANY_PORT, "when_slow": "wait"}]
    products = {
        f"{name}-{precision}": product.keys
        | {"stages": product.stages, "precision": precision, "outputs": outputs}
        for name, product in graph.products.items()
        for precision in PRECISIONS
    }
    return stream(products, **graph.input)


def assert_graphs_agree(graphs, folder, device, workers=1, **keys):
    """`graphs` maps the names of streams to graphs. Returns the daemon's log."""
    config = {"streams": {name: settings_of(graph) for name, graph in graphs.items()}}
    config |= {"devices": [device] * workers, "watchdog": {"standby": False}, **keys}
    with closing(Daemon(folder, config)) as daemon:
        daemon.wait_until_ready()
        for name, graph in graphs.items():
            compare_graph(daemon, name, graph)
        assert [worker["restarts"] for worker in daemon.health()["devices"]] == [0] * workers
        return daemon.log


def compare_graph(daemon, stream_name, graph):
    print(stream_name, graph.input)
    readers = {
        (name, precision): daemon.reader(stream_name, f"{name}-{precision}")
        for name in graph.products
        for precision in PRECISIONS
    }
    with ThreadPoolExecutor(len(readers)) as pool:
        pending = {key: pool.submit(reader.segment) for key, reader in readers.items()}
        send(daemon.input(stream_name), graph.data)
    for (name, precision), reader in readers.items():
        product = graph.products[name]
        print(" ", name, precision, product.keys, product.stages)
        compare_product([pending[name, precision].result()], reader.description, product, precision)
    health = daemon.stream(stream_name)
    assert (health["overflowed_values"], health["underflowed_values"]) == (0, 0)
    has_negatives = any(product.signal.has_negatives for product in graph.products.values())
    assert (health["negative_values"] > 0) == has_negatives


def compare_product(segments, description, product, precision):
    signal, hop = product.signal, description["hop"]
    compare_description(description, signal)
    places = [
        (number, data["first_sample"] + index * data["frames"] * hop, data["frames"] * hop)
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
    assert (description["sample_rate"], description["hop"]) == (signal.rate, signal.hop)
    assert description.get("samples_per_result") == signal.period
    assert description.get("channel_names") == (signal.channel_names and list(signal.channel_names))
    for ours, axis in zip(description["axes"], signal.axes, strict=True):
        compare_axis(ours, axis)


def compare_axis(ours, axis):
    assert (ours["name"], ours["unit"], ours["size"]) == (axis.name, axis.unit, axis.size)
    values = np.array(ours["values"]) if "values" in ours else axis_values(ours)
    rounding = 1e-14 * np.abs(axis.values).max() + 1e-9 * abs(axis.step)
    assert np.abs(values - axis.values).max() <= rounding, (ours, axis.values)
