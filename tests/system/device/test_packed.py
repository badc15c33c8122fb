"""Packed samples and levels on both devices, against the unpacker in support/packing.py."""

import itertools
import os
from contextlib import closing

import numpy as np
import pytest
from comparison import assert_graphs_agree, compare_graph, settings_of
from graphs import Graph
from harness import Daemon, product, send, stream
from packing import PACKED_FORMATS, VDIF_LEVELS, WIDTHS, decode, pack
from reference import assert_close, encode, tone

SPECTRUM = [{"window": "hann"}, "fft", "power", {"average": 5}]
# Runs that end inside a byte, and runs that are long enough to be uploaded apart.
LAYOUTS = [{}, {"channels": 3}, {"channels": 3, "planar": 7}, {"channels": 2, "planar": 32768}]


def read_back(serve, device, cases):
    """Each case is some bytes and the keys of an input. Returns the values of each."""
    streams = {
        f"s{number}": stream(product([], 1, precision="double"), buffer="64KiB", **keys)
        for number, (_, keys) in enumerate(cases)
    }
    daemon = serve(streams, device, watchdog={"standby": False})
    found = []
    for name, (data, _) in zip(streams, cases, strict=True):
        reader = daemon.reader(name)
        send(daemon.input(name), data)
        found.append(reader.segment().results.ravel().tolist())
    return found


def test_known_bytes_mean_what_the_manual_says(serve, device):
    counts, low = {"counts": True}, {"bit_order": "low"}
    cases = [
        ("007ff801ff", {"format": "ri10", **counts}, [1, -1, -512, 511]),  # As MeerKAT has them.
        ("007ff801ff", {"format": "ri10", "scale": 1024}, [2, -2, -1024, 1022]),
        ("7ff801", {"format": "ci12", **counts}, [2047 - 2047j]),
        ("23c1ab", {"format": "cu12", **counts, **low}, [complex(0x123, 0xABC)]),
        ("8f", {"format": "ci4"}, [-1 - 0.125j]),
        ("8f", {"format": "ci4", **low}, [-0.125 - 1j]),
        ("0f", {"format": "ru4"}, [-1, 1]),
        ("1b", {"format": "ru2"}, [-1, -1 / 3, 1 / 3, 1]),
        ("1b", {"format": "ri2"}, [0, 0.5, -1, -0.5]),
        ("e4", {"format": "ru2", "levels": VDIF_LEVELS, **low}, VDIF_LEVELS),
        ("1b", {"format": "ri2", "levels": [5, 6, 7, 8], "scale": 2, **counts}, [10, 12, 14, 16]),
        ("c1", {"format": "ru1"}, [1, 1, -1, -1, -1, -1, -1, 1]),
        ("c1", {"format": "ri1", **low}, [-1, 0, 0, 0, 0, 0, -1, -1]),
        ("ff02", {"format": "ci8", "levels": [code**2 for code in range(256)]}, [255**2 + 4j]),
    ]
    found = read_back(serve, device, [(bytes.fromhex(data), keys) for data, keys, _ in cases])
    assert found == [pytest.approx(values, abs=1e-15) for *_, values in cases]


@pytest.mark.parametrize("bit_order", ["high", "low"])
def test_i_and_q_keep_their_places(serve, device, bit_order):
    names = [name for name in PACKED_FORMATS if name[0] == "c"]
    chain = product(["fft", "power", {"slice": [[1, 1024]]}])
    streams = {name: stream(chain, format=name, bit_order=bit_order) for name in names}
    daemon = serve(streams, device, watchdog={"standby": False})
    for name in names:
        reader = daemon.reader(name)
        send(daemon.input(name), encode(tone(1024, 0.9), name, bit_order=bit_order)[0])
        assert 1 + reader.segment().results.argmax() == 100, name


def varied_input(name, turn):
    """Over the formats of one width, the turns give each layout each order of bits."""
    keys = {"format": name, "bit_order": ["high", "low"][turn // 4 % 2], **LAYOUTS[turn % 4]}
    if turn % 3 == 1:
        codes = 2 ** int(name[2:])
        keys["levels"] = np.random.default_rng(turn).normal(size=codes).round(4).tolist()
    return keys


@pytest.mark.parametrize("bits", WIDTHS)
def test_every_path_reads_frames_that_begin_inside_a_byte(device, tmp_path, bits):
    names = [name for name in PACKED_FORMATS if int(name[2:]) == bits]
    graphs = {}
    for turn, name in enumerate([*names, *names[::-1]]):
        keys = varied_input(name, turn) | {"counts": turn == 5}
        graph = graphs[f"{name}-{turn}"] = Graph(65536 if turn % 4 == 3 else 4200, turn, **keys)
        graph.add("fused", SPECTRUM, 256, overlap=37)
        graph.add("odd", ["detrend", "fft"], 99, overlap=10)
        graph.add("image", [{"shift": [0, 1]}, "fft", "magnitude"], [7, 9])
        graph.add("bank", [{"polyphase": 4}, "fft"], 50, overlap=turn % 2 * 13)
        graph.add("zoom", [{"zoom": {"frequency": 100, "decimate": 3}}, "fft"], 31)
        if "channels" in keys and turn != 7:
            graph.add("cross", ["fft", {"cross": "all"}, {"average": 3}], 64, overlap=1)
    assert_graphs_agree(graphs, tmp_path, device)


@pytest.mark.parametrize("oldest", [False, True], ids=["gpu", "oldest-gpu"])
def test_fused_kernels_of_every_shape_unpack(gpu, tmp_path, oldest):
    graphs = {}
    names = itertools.cycle(["ri10", "ci4", "ru2", "ci10", "cu1", "ru1", "ci12", "ru12", "cu2"])
    for turn, (power, name) in enumerate(zip(range(5, 19), names, strict=False)):
        keys = varied_input(name, turn // 2 * 3 % 8 if turn % 2 else 4 * (turn % 4 == 2))
        planar = 8 * keys.get("planar", 1)
        samples = -(-max(3 * 2**power, 9000) // planar) * planar
        graph = graphs[f"{name}-{power}"] = Graph(samples, turn, **keys, buffer="16MiB")
        graph.add("p", SPECTRUM, 2**power, overlap=5)
    config = {"streams": {name: settings_of(graph) for name, graph in graphs.items()}}
    config |= {"devices": gpu, "watchdog": {"standby": False, "start_timeout": "2min"}}
    environment = os.environ | ({"SPECTRAD_OLDEST_GPU": "1"} if oldest else {})
    with closing(Daemon(tmp_path, config, env=environment)) as daemon:
        daemon.wait_until_ready()
        for name, graph in graphs.items():
            compare_graph(daemon, name, graph)


@pytest.mark.parametrize("name", ["ri10", "cu2", "ru1"])
def test_tasks_of_a_few_channels_begin_inside_a_byte(device, tmp_path, name):
    graph = Graph(3 * 32768, format=name, channels=12, planar=32768, buffer="4MiB")
    graph.add("p", [*SPECTRUM[:3], {"average": 16}], 1024, overlap=3)
    assert_graphs_agree({"s": graph}, tmp_path, device, workers=2, device_memory="2MiB")


@pytest.mark.parametrize(
    "keys",
    [
        {"format": "ri10"},
        {"format": "cu1", "channels": 3, "bit_order": "low"},
        {"format": "ru2", "channels": 2, "planar": 16384, "levels": VDIF_LEVELS},
    ],
    ids=lambda keys: keys["format"],
)
def test_slabs_begin_inside_a_byte(device, tmp_path, keys):
    graph = Graph(20 * 16384, buffer="8MiB", **keys)
    graph.add("p", ["fft", "magnitude"], [405, 399])
    log = assert_graphs_agree({"s": graph}, tmp_path, device, workers=2, device_memory="2MiB")
    assert " slabs" in log


@pytest.mark.parametrize(
    ("keys", "counter"),
    [
        ({"levels": [-1e25, 1e25]}, "overflowed_values"),
        ({"levels": [-1e-25, 1e-25]}, "underflowed_values"),
        ({"scale": 1e25}, "overflowed_values"),
        ({"scale": 1e-25}, "underflowed_values"),
        ({"levels": [-1e-25, 1e-25], "scale": 1e-25}, "underflowed_values"),
        ({"levels": [-1e25, 1e25], "scale": 1e-25}, None),
    ],
)
def test_values_out_of_range_are_counted(serve, device, keys, counter):
    daemon = serve(stream(product(["fft", "power"], 64), format="cu1", **keys), device)
    reader = daemon.reader()
    data = pack(np.random.default_rng(1).integers(0, 2, 1280), 1)
    send(daemon.input(), data)
    results, health = reader.segment().results, daemon.stream()
    counted = [key for key in ("overflowed_values", "underflowed_values") if health[key] > 0]
    assert counted == [counter] * bool(counter)
    if not counter:
        assert_close(results, abs(np.fft.fft(decode(data, "cu1").reshape(-1, 1, 64))) ** 2)
