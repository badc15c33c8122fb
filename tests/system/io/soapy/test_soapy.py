"""The input `soapy`, through a module that plays recordings and has a radio's faults."""

import numpy as np
import pytest
from harness import ANY_PORT, axis_values, product, send, spectrad, stream, wait_for
from trial_radio import WITH_RADIO, carriers, device_of, needs_radio

pytestmark = needs_radio

BUFFER = 2048
SPECTRUM = [{"window": "hann"}, "fft", {"power": "spectrum"}, "db"]


@pytest.fixture
def radio(serve, tmp_path):
    """Starts a daemon on the radio. It is plugged in only once the reader is there."""

    def start(stages=(), keys=None, others=None, **arguments):
        usual = {
            "soapy": device_of(tmp_path, **arguments),
            "sample_rate": 256e3,
            "center_frequency": 100e6,
        }
        described = {"input": usual | (keys or {}), "products": {"p": product(list(stages))}}
        (tmp_path / "unplugged").touch()
        daemon = serve({"s": described, **(others or {})}, options=WITH_RADIO, control="c")
        reader = daemon.reader()
        (tmp_path / "unplugged").unlink()
        return daemon, reader

    return start


def next_data(reader):
    while (message := reader.next())["type"] != "data":
        pass
    return message


def until(reader, sample):
    """Asserts that every sample so far is in a result, a gap or the unused end of a segment."""
    values, gaps, due = {}, [], 0
    while due < sample:
        message = reader.next()
        if message["type"] == "end":
            due += message["unused_samples"]
            assert message["next_sample"] == due
        elif message["type"] == "gap":
            assert message["first_sample"] == due
            gaps.append((due, message["samples"], message["cause"]))
            due += message["samples"]
        elif message["type"] == "data":
            assert message["first_sample"] == due
            for frame in message["values"]:
                values[due], due = frame, due + 1024
    return values, gaps


def esaver(recordings):
    path = recordings / "urh_esaver.cs8"
    return {"file": path, "native": "CS8"}, np.fromfile(path, "i1").reshape(-1, 2) @ [1, 1j] / 128


def test_a_recording_comes_in_the_radios_own_format_with_its_time(radio, recordings, tmp_path):
    arguments, samples = esaver(recordings)
    keys = {"antenna": "B", "settings": {"biastee": "true"}, "channels": 2}
    daemon, reader = radio(keys=keys, clock="utc", **arguments)
    first = next_data(reader)
    assert (first["time"], first["clock"]) == ("2030-01-01T00:00:00.000000000Z", "sender")
    assert np.array_equal(first["values"][0], [samples[:1024], samples[1:1025]])
    assert daemon.health()["status"] == "ok"
    daemon.stop()
    assert (tmp_path / "calls").read_text() == "biastee true\nantenna B\nantenna B\nstart\nclose\n"


def test_twelve_bits_in_sixteen_reach_full_scale(radio, tmp_path):
    np.array([2047, -2048, 1, 0], "<i2").tofile(tmp_path / "r")
    _, reader = radio(file=tmp_path / "r", native="CS16", full_scale=2048)
    assert next_data(reader)["values"][0, 0, :2].tolist() == [2047 / 2048 - 1j, 1 / 2048]


@pytest.mark.parametrize("clock", ["utc", "own"])
def test_an_overflow_is_a_gap_of_its_own_length(radio, recordings, clock):
    arguments, samples = esaver(recordings)
    _, reader = radio(overflow=5, clock=clock, **arguments)
    values, gaps = until(reader, 20 * BUFFER)
    assert gaps == [(5 * BUFFER, 3 * BUFFER, "sender")]
    assert all(np.array_equal(frame[0], samples[at : at + 1024]) for at, frame in values.items())


@pytest.mark.parametrize("clock", ["counting", "none"])
def test_an_overflow_of_unknown_length_ends_the_segment(radio, recordings, clock):
    daemon, reader = radio(overflow=5, clock=clock, **esaver(recordings)[0])
    assert reader.segment().end["next_sample"] in (0, 5 * BUFFER)
    daemon.logged("has lost samples before sample 10240, and does not say how many")
    assert daemon.stream()["losses_reported"] == 1


@pytest.mark.parametrize(
    ("fault", "words"), [("crash", "was ended by SIGSEGV"), ("hang", "no samples for 3 s")]
)
def test_a_driver_that_fails_takes_nothing_with_it(radio, recordings, fault, words):
    arguments, samples = esaver(recordings)
    other = {"other": stream(product([]), format="rf32_le")}
    daemon, reader = radio(others=other, **{fault: 6}, **arguments)
    next_one = daemon.reader("other")
    wait_for(lambda: daemon.stream()["samples_received"] >= 6 * BUFFER)
    send(daemon.input("other"), np.ones(1024, "<f4"))
    assert next_one.segment().results.sum() == 1024
    values, gaps = until(reader, 12 * BUFFER)
    assert (gaps, words in daemon.log) == ([], True)
    assert np.array_equal(values[6 * BUFFER][0], samples[:1024])
    assert daemon.health()["status"] == "ok"
    assert len(daemon.pids()) == 3


def test_an_unplugged_radio_is_tried_until_it_is_back(radio, tmp_path):
    daemon, reader = radio(keys={"format": "cf32_le"})
    next_data(reader)
    (tmp_path / "unplugged").touch()
    daemon.has_problem("the radio driver=trial.*: (there is no such radio|.*no match)")
    reader.segment()
    (tmp_path / "unplugged").unlink()
    next_data(reader)
    wait_for(lambda: daemon.health()["status"] == "ok")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {"center_frequency": 5e9},
            "not take center_frequency 5000000000; it has 24000000 to 1766000000 Hz",
        ),
        ({"sample_rate": 256_400}, "asked for sample_rate 256400, and has taken 256000"),
        ({"gain": 50}, "not take gain 50; it has 0 to 40 dB"),
        ({"gain": "auto"}, "no automatic gain"),
        ({"antenna": "C"}, 'no antenna "C"; it has A, B'),
        ({"bandwidth": 1e5}, "not take its bandwidth: its filter is fixed"),
        ({"channels": 3}, "channels is 3, and it receives 2"),
        ({"format": "ci8"}, 'no format "CS8"; it has CF32'),
    ],
)
def test_a_setting_that_the_radio_refuses_is_named(radio, keys, words):
    daemon, _ = radio(keys={"format": "cf32_le"} | keys)
    daemon.has_problem(words)


def test_gain_and_frequency_change_live_and_no_result_mixes_two(radio, tmp_path):
    daemon, reader = radio(
        SPECTRUM, {"format": "cf32_le"}, carriers=carriers({100.05e6: -20, 200.01e6: -30})
    )

    def change(*assignments, status=0):
        return spectrad(
            "set", "s/input", *assignments, "--socket", daemon.folder / "c", status=status
        ).stderr

    def peaks_until(wanted):
        seen = []
        while wanted not in seen:
            for (levels,) in next_data(reader)["values"]:
                seen.append(
                    (
                        axis_values(reader.description["axes"][0])[levels.argmax()],
                        round(levels.max()),
                    )
                )
        return set(seen)

    assert peaks_until((100.05e6, -20)) == {(100.05e6, -20)}
    change("gain=10")
    assert peaks_until((100.05e6, -10)) <= {(100.05e6, -20), (100.05e6, -10)}
    assert "it has 24000000 to" in change("center_frequency=1MHz", status=2)
    assert "leave out --at" in change("gain=0", "--at", 10**9, status=2)
    change("center_frequency=200MHz")
    assert peaks_until((200.01e6, -20)) <= {(100.05e6, -10), (200.01e6, -20)}
    assert (tmp_path / "calls").read_text().count("start") == 1

    described = daemon.config["streams"]["s"]
    described["input"]["antenna"] = "A"
    assert daemon.reload(described) is None
    reader.segment()
    wait_for(lambda: (tmp_path / "calls").read_text().count("start") == 2)
    assert peaks_until((200.01e6, -20)) == {(200.01e6, -20)}


def test_a_frequency_that_a_product_refuses_never_reaches_the_radio(radio):
    daemon, reader = radio(
        ["fft", {"power": "density"}, {"bands": [[100e6, 100.1e6]]}], {"format": "cf32_le"}
    )
    next_data(reader)
    spectrad("set", "s/input", "center_frequency=101MHz", "--socket", daemon.folder / "c", status=2)
    received = daemon.stream()["samples_received"]
    assert wait_for(lambda: daemon.stream()["samples_received"] > received + 20 * BUFFER)
    assert daemon.stream()["samples_dropped"] == 0


def test_radios_are_listed_as_inputs_name_them():
    listing = spectrad("radios", **WITH_RADIO).stdout
    assert 'soapy: "driver=trial, serial=7"  The radio of the tests' in listing


def test_what_a_radio_needs_is_asked_for(tmp_path):
    for keys, words in [("", "sample_rate"), (", sample_rate: 1M", "center_frequency")]:
        (tmp_path / "c.yaml").write_text(
            f"streams: {{s: {{input: {{soapy: driver=trial{keys}}}, "
            f"products: {{p: {{frame: 8, stages: [], outputs: [listen: '{ANY_PORT}']}}}}}}}}"
        )
        assert words in spectrad("check", tmp_path / "c.yaml", status=2).stderr
