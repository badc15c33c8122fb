"""Parameters that change from a sample on: by `spectrad set`, and by a reload."""

import socket
import tempfile
from contextlib import closing
from pathlib import Path

import change_parameters
import numpy as np
import pytest
import spectrad as client
from descriptor_store import RestartingDaemon
from harness import ANY_PORT, axis_values, connect, product, send, spectrad, stream, wait_for

START = "2030-01-01T00:00:00Z"


def gained(gain=1, offset=0, **keys):
    """A stream of ones comes out as gain + offset."""
    kernel = {"code": "x * gain + offset", "params": {"gain": gain, "offset": offset}}
    return stream(product([{"kernel": kernel}, {"average": 4}], 2, **keys), format="rf32_le")


def ones(count):
    return np.ones(count, "<f4").tobytes()


def levels(segment):
    return segment.results[:, 0, 0].tolist()


@pytest.fixture
def control():
    with tempfile.TemporaryDirectory() as short:  # The path of a socket has about 100 bytes.
        yield f"{short}/control"


@pytest.fixture
def set_(control):
    return lambda *words, **options: spectrad("set", *words, "--socket", control, **options)


def test_an_average_goes_on_across_a_change_and_readers_and_notes_are_told(
    serve, device, control, set_
):
    outputs = [{"listen": ANY_PORT, "when_slow": "wait"}, {"file": "p.npy"}]
    daemon = serve(gained(outputs=outputs), device, control=control)
    daemon.wait_for_standbys()
    reader, workers = client.read(daemon.output()), daemon.pids()
    # Frames begin at 8, 10, 12 and 14, so the last two of that result have the new values.
    assert set_("s/p/kernel", "gain=5", "offset=2", "--at", 11).stdout == "set from sample 11\n"
    send(daemon.input(), ones(24))
    messages = [message for _, message in zip(range(5), reader.messages(), strict=False)]
    assert [m.values[0, 0] for m in messages if isinstance(m, client.Result)] == [1, 4, 7]
    assert messages[1] == client.Change(11)
    assert daemon.pids() == workers
    daemon.stop()
    stored = client.load(daemon.folder / "p.npy")
    assert (stored.changes, stored.segments) == ((11,), (slice(0, 3),))


def test_changes_may_be_asked_for_in_any_order_and_at_a_time(serve, control, set_):
    settings = gained()
    settings["input"] |= {"sample_rate": 80, "start_time": START}
    daemon = serve(settings, control=control)
    reader = daemon.reader()
    set_("s/p/kernel", "gain=3", "--at", 24)
    assert "sample 16" in set_("s/input", "scale=10", "--at", "2030-01-01T01:00:00.2+01:00").stdout
    set_("s/p/KERNEL#1", "params={gain: 2}", "--at", 8)
    send(daemon.input(), ones(32))
    assert levels(reader.segment()) == [1, 2, 20, 30]
    assert "sample 32" in set_("s/p/kernel", "offset=-30").stdout
    send(daemon.input(), ones(8))
    assert levels(reader.segment()) == [0]


def test_another_frequency_ends_the_average_and_brings_a_description(serve, control, set_):
    settings = stream(
        product(["fft", "power", {"average": 4}], 8), center_frequency=100, sample_rate=8
    )
    daemon = serve(settings, control=control)
    reader = daemon.reader()
    set_("s/input", "center_frequency=2 kHz", "--at", 47)
    send(daemon.input(), ones(2 * 80))
    told = [reader.next() for _ in range(5)]
    assert [(m["type"], m.get("first_sample"), m.get("frames")) for m in told] == [
        ("data", 0, 4),
        ("data", 32, 2),
        ("description", 48, None),
        ("data", 48, 4),
        ("end", None, None),
    ]
    assert axis_values(told[2]["axes"][0])[0] == 2000


def test_a_threshold_changes_while_an_event_goes_on(serve, control, set_):
    stages = ["fft", "power", {"detect": {"above": 20, "noise": 1}}]
    daemon = serve(stream(product(stages, 64), sample_rate=64), control=control)
    reader = daemon.reader()
    set_("s/p/detect", "above=30", "--at", 640)
    set_("s/p/detect", "above=40", "--at", 1280)
    send(daemon.input(), np.ones(64 * 60, "<c8"))  # 36 dB in bin 0.
    (end,) = [event for event in reader.segment().events if event["state"] == "end"]
    assert (end["first_sample"], end["samples"]) == (0, 1280)


REFUSED = {
    "t/p/multiply file=a.npy": 'there is no stream "t"',
    "s/q/multiply file=a.npy": 's has no product "q"',
    "s/p/multiply#2 file=a.npy": 'p has no stage "multiply#2"; its stages are zoom, multiply',
    "s/p file=a.npy": "STREAM/PRODUCT/STAGE",
    "s/p/multiply a.npy": "must be KEY=VALUE",
    "s/p/multiply fiel=a.npy": 'did you mean "file"?',
    "s/p/multiply file=missing.npy": "cannot use",
    "s/p/multiply file=long.npy": "s/p/multiply: stage 2, multiply, got complex values of shape",
    "s/p/multiply file=complex.npy": "a table of another shape or type",
    "s/p/zoom decimate=4": "change it in the configuration, and reload",
    "s/p/zoom frequency=9": "needs a frequency within the stream's band",
    "s/p/zoom frequency=0.1 frequency=0.2": "a second time",
    "s/p/kernel gian=2": 'did you mean "gain"?',
    "s/p/kernel gain=2,5": "comma",
    "s/p/kernel gain=": "one value",
    "s/input sample_rate=2": "cannot be set, but center_frequency and scale can",
    "s/input scale=[1,2]": "scale has 2 values for 1 channel",
    "s/input scale=2 --at 1": "is in the past; the stream has received all before sample 4",
    "s/input scale=2 --at 12:00": "a date and time with its zone",
    "s/input scale=2 --at 2030-01-01T00:00:00Z": "needs the stream's sample_rate",
}


def test_what_is_refused_says_why_and_changes_nothing(serve, control, set_, tmp_path):
    for name, table in {"a": np.ones(8), "long": np.ones(9), "complex": np.ones(8) * 1j}.items():
        np.save(tmp_path / f"{name}.npy", table)
    kernel = {"code": "x * gain", "params": {"gain": 1}}
    stages = [
        {"zoom": {"frequency": 0, "decimate": 2}},
        {"multiply": "../a.npy"},
        {"kernel": kernel},
    ]
    daemon = serve(stream(product(stages, 8)), control=control)
    reader = daemon.reader()
    send(daemon.input(), ones(8))
    reader.segment()
    for words, message in REFUSED.items():
        assert message in set_(*words.split(), status=2, cwd=tmp_path).stderr, words
    send(daemon.input(), np.ones(126, "<c8"))
    np.testing.assert_allclose(reader.next()["values"], 1, 1e-5)


def test_only_so_many_changes_can_wait(serve, control, set_):
    daemon = serve(gained(), control=control)
    for sample in range(1, 1025):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as asker:
            asker.connect(control)
            asker.send(f"set\0/\0{8 * sample}\0s/p/kernel\0gain={sample}\0".encode())
            assert asker.recv(99).startswith(b"+")
    assert "1024 changes that are waiting" in set_("s/input", "scale=2", status=2).stderr
    reader = daemon.reader()
    send(daemon.input(), ones(8 * 1025))
    assert levels(reader.segment()) == [1, *range(1, 1025)]
    set_("s/input", "scale=2")


def test_a_reload_of_parameters_starts_no_worker_and_undoes_only_what_it_changes(
    serve, device, control, set_
):
    daemon = serve(gained(), device, control=control)
    daemon.wait_for_standbys()
    reader, workers = daemon.reader(), daemon.pids()
    set_("s/p/kernel", "gain=2", "offset=10")
    set_("s/p/kernel", "offset=1000", "--at", 28)
    with connect(daemon.input()) as sender:
        sender.sendall(ones(13))
        wait_for(lambda: daemon.stream()["samples_received"] == 13)
        assert daemon.reload(gained(offset=100)) is None
        sender.sendall(ones(23))
    segment = reader.segment()
    assert (levels(segment), segment.frames) == ([12, 12, 102, 102, 1002], [4, 2, 4, 4, 4])
    assert reader.description["first_sample"] == 12
    assert daemon.pids() == workers


def test_values_outlive_new_workers_and_a_restart(tmp_path, control, set_):
    np.save(tmp_path / "one.npy", [1.0, 1])
    np.save(tmp_path / "t.npy", [7.0, 7])
    settings = stream(product([{"multiply": "one.npy"}, {"average": 4}], 2), format="rf32_le")
    config = {"devices": "cpu", "control": control, "streams": {"s": settings}}
    with closing(RestartingDaemon(tmp_path, config)) as daemon:
        reader = daemon.wait_until_ready().reader()
        set_("s/p/multiply", "file=t.npy", cwd=tmp_path)
        set_("s/input", "scale=3", "--at", 16)
        (tmp_path / "t.npy").unlink()
        settings["products"]["q"] = product(["fft"])
        assert daemon.reload(settings) is None
        send(daemon.input(), ones(8))
        assert levels(reader.segment()) == [7]
        daemon.restart()
        send(daemon.input(), ones(16))
        assert levels(reader.segment()) == [7, 21]


def test_a_reload_that_a_set_value_does_not_fit_is_refused(serve, control, set_):
    def zoomed(centre):
        zoom = {"zoom": {"frequency": 100, "decimate": 4}}
        return stream(product([zoom], 8), sample_rate=100, center_frequency=centre)

    daemon = serve(zoomed(100), control=control)
    set_("s/p/zoom", "frequency=140")
    assert "a value from spectrad set does not fit it" in daemon.reload(zoomed(80))
    set_("s/p/zoom", "frequency=110")
    assert daemon.reload(zoomed(80)) is None


def test_many_changes_under_load_each_take_effect_at_their_sample(device):
    with tempfile.TemporaryDirectory() as short:
        assert "150 changes" in change_parameters.run(Path(short), 1.5, 100, device)
