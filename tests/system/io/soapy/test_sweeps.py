"""`sweep`: a radio hops through a range, and each result is one spectrum of it all."""

import json
import socket
import struct
import threading
import time
from contextlib import suppress

import numpy as np
import pytest
import scipy.signal
from harness import ANY_PORT, axis_values, product, spectrad, wait_for
from trial_radio import WITH_RADIO, carriers, device_of, needs_radio

pytestmark = needs_radio

SPECTRUM = [{"window": "flattop"}, "fft", {"power": "spectrum"}]
RANGE = {"from": "100MHz", "to": "106MHz", "dwell": "32ms"}

# With 1.024 MS/s, hops are 768 kHz wide. Some lie on a seam, and some where a hop's filter droops.
LEVELS = {
    100.1e6: -20,
    100.768e6: -30,
    101.535e6: -10,
    102.35e6: -25,
    103.0725e6: -20,
    105.9e6: -40,
}


def sweeping(folder, stages, outputs=None, sweep=RANGE, **arguments):
    device = device_of(folder, carriers=carriers(LEVELS), **arguments)
    keys = {"soapy": device, "format": "cf32_le", "sample_rate": 1.024e6, "sweep": sweep}
    return {"input": keys, "products": {"p": product(stages, outputs=outputs)}}


def spectra(reader, count):
    found = []
    while len(found) < count:
        message = reader.next()
        found += list(message["values"][:, 0]) if message["type"] == "data" else []
    return found


def assert_carriers(hertz, levels):
    places = scipy.signal.find_peaks(levels, -70, distance=10)[0]
    assert hertz[places] == pytest.approx(list(LEVELS), abs=1000)
    assert levels[places] == pytest.approx(list(LEVELS.values()), abs=0.05)


def test_each_carrier_shows_once_at_its_frequency_and_level(serve, tmp_path, device):
    daemon = serve(sweeping(tmp_path, [*SPECTRUM, "shift", "db"], overflow=20), device, WITH_RADIO)
    reader = daemon.reader()
    for levels in spectra(reader, 2):
        hertz = axis_values(reader.description["axes"][0])
        assert hertz.tolist() == list(range(100_000_000, 106_000_001, 1000))
        assert_carriers(hertz, levels)
        floor = np.where(levels < -75, 10 ** (levels / 10), np.nan)
        sides = [np.nanmean(floor[at : at + 384]) for at in range(384, 5376, 384)]
        assert np.ptp(10 * np.log10(sides)) < 0.5
    assert daemon.health()["status"] == "ok"
    assert reader.description["samples_per_result"] / reader.description[
        "sample_rate"
    ] == pytest.approx(8 * 0.187)


def test_detect_and_a_csv_take_it_like_any_spectrum(serve, tmp_path):
    outputs = [{"file": str(tmp_path / "survey.csv")}]
    stages = [*SPECTRUM, {"average": 2}, "db", {"detect": {"above": 20}}]
    daemon = serve(
        sweeping(tmp_path, stages, outputs, RANGE | {"every": "600ms"}), options=WITH_RADIO
    )
    wait_for(lambda: (tmp_path / "survey.csv").read_text().count("\n") >= 2)
    daemon.stop()
    fields = (tmp_path / "survey.csv").read_text().splitlines()[0].split(", ")
    assert fields[2:5] == ["100000000", "106001000", "1000"]
    assert_carriers(np.arange(100e6, 106.0005e6, 1e3), np.array(fields[6:-1], float))
    notes = map(json.loads, (tmp_path / "survey.csv.jsonl").read_text().splitlines())
    onsets = [note["center_frequency"] for note in notes if note.get("state") == "onset"]
    assert onsets == pytest.approx(list(LEVELS), abs=500)


def test_a_sweep_that_is_cut_short_is_a_gap(serve, tmp_path):
    (tmp_path / "unplugged").touch()
    daemon = serve(
        sweeping(tmp_path, [*SPECTRUM, {"max": "all"}, "db"], crash=40), options=WITH_RADIO
    )
    reader = daemon.reader()
    (tmp_path / "unplugged").unlink()
    gap = reader.next()
    assert (gap["type"], gap["first_sample"], gap["samples"]) == ("gap", 0, 32768)
    assert spectra(reader, 1)[0].max() == pytest.approx(-10, abs=0.05)


def test_samples_that_pile_up_in_the_driver_do_not_count_for_the_next_hop(serve, tmp_path):
    (tmp_path / "unplugged").touch()
    daemon = serve(sweeping(tmp_path, [*SPECTRUM, "db"], lag=15), options=WITH_RADIO)
    reader = daemon.reader()
    (tmp_path / "unplugged").unlink()
    levels = spectra(reader, 1)[0]
    assert (tmp_path / "lag").exists()
    assert_carriers(axis_values(reader.description["axes"][0]), levels)


def test_a_period_that_is_too_short_is_told_of(serve, tmp_path):
    sweep = RANGE | {"dwell": "1ms", "every": "10ms"}
    daemon = serve(sweeping(tmp_path, SPECTRUM, [{"listen": ANY_PORT}], sweep), options=WITH_RADIO)
    daemon.has_problem("a sweep takes .* longer than its period of 10 ms")


@pytest.mark.parametrize("clock", ["own", "none"])
def test_a_sweep_that_overflows_keep_from_finishing_is_told_of(serve, tmp_path, clock):
    (tmp_path / "busy").touch()
    described = sweeping(tmp_path, [*SPECTRUM, "db"], sweep=RANGE | {"every": "3s"}, clock=clock)
    daemon = serve(described, options=WITH_RADIO)
    reader = daemon.reader()
    daemon.logged("the radio has lost samples at 100.384 MHz, so that hop begins again")
    health = daemon.has_problem("a sweep is overdue, since the radio keeps losing samples")
    assert health["status"] == "degraded"
    (tmp_path / "busy").unlink()
    (levels,) = spectra(reader, 1)
    assert_carriers(axis_values(reader.description["axes"][0]), levels)
    wait_for(lambda: daemon.health()["status"] == "ok")


def obey(connection, piled_up):
    """As rtl_tcp does, with buffers of stale samples behind each command."""
    tuning, time_base = [0, 0], np.arange(4096)
    connection.sendall(b"RTL0" + bytes(8))

    def listen():
        with suppress(ConnectionError):
            while len(command := connection.recv(5, socket.MSG_WAITALL)) == 5:
                if command[0] == 1:
                    tuning[1] = struct.unpack(">I", command[1:])[0]

    threading.Thread(target=listen, daemon=True).start()
    while True:
        turns = (101.2e6 - tuning[0]) / 1.024e6
        samples = 0.5 * (abs(turns) < 0.5) * np.exp(2j * np.pi * turns * time_base)
        before, tuning[0] = tuning
        data = (127.5 * samples.view(float) + 128).astype("u1").tobytes()
        connection.sendall(data * piled_up * (before != tuning[0]))
        connection.sendall(data[:1001])
        time.sleep(0.004)
        connection.sendall(data[1001:])


@pytest.mark.parametrize(("settle", "piled_up"), [("60ms", 0), ("500ms", 200)])
def test_rtl_tcp_sweeps(serve, settle, piled_up):
    def accept():
        with server.accept()[0] as connection, suppress(ConnectionError):
            obey(connection, piled_up)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        keys = {
            "rtl_tcp": f"127.0.0.1:{server.getsockname()[1]}",
            "sample_rate": 1.024e6,
            "settle": settle,
        }
        keys["sweep"] = {"from": 100e6, "to": 103e6, "dwell": "4ms"}
        daemon = serve({"input": keys, "products": {"p": product([*SPECTRUM, "db"])}})
        (levels,) = spectra(daemon.reader(), 1)
    assert scipy.signal.find_peaks(levels, -30, distance=10)[0].tolist() == [1200]
    assert levels.max() == pytest.approx(-6.02, abs=0.1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda s: s["input"].update(center_frequency=1e8),
            "center_frequency does not go with a sweep",
        ),
        (
            lambda s: s["input"].update(sweep=RANGE | {"to": 1e6}),
            "from a lower frequency to a higher",
        ),
        (
            lambda s: s["input"].update(sweep=RANGE | {"every": "1ms"}),
            "at least the dwell of all its hops",
        ),
        (lambda s: s["input"].update(sweep=RANGE | {"dwell": "1h"}), "give a shorter dwell"),
        (lambda s: s["products"]["p"].update(overlap="50%"), "one axis and no overlap"),
        (
            lambda s: s["products"]["p"].update(stages=["polyphase", "fft", "power"]),
            "has to begin as",
        ),
    ],
)
def test_refusals(tmp_path, change, words):
    change(described := sweeping(tmp_path, SPECTRUM))
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": {"s": described}}))
    assert words in spectrad("check", tmp_path / "c.yaml", status=2).stderr
