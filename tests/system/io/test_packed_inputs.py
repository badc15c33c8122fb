"""Packed samples through each kind of input. Products here copy their frames."""

import os
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import spectrad as client
from brokers import alone, assert_same, feeder, needs_nats, pooled, read, segments
from descriptor_store import RestartingDaemon
from file_runs import read as process
from file_runs import refusal, sigmf, written
from framed_sender import Sender
from harness import PATIENCE, ROOT, connect, product, send, spectrad, stream, wait_for
from packing import VDIF_LEVELS, decode, unpack
from reference import assert_close, encode, frames_of, tone

BYTES = np.random.default_rng(5).bytes(300_000)
TEN_BITS = decode(BYTES, "ri10")


def copying(frame=7, **keys):
    entry = stream(product([], frame), **{"format": "ri10"} | keys)
    if {"shared_memory", "zeromq"} & keys.keys():
        del entry["input"]["listen"]
    return entry


def gaps_in(*found):
    return [(gap["first_sample"], gap["samples"]) for segment in found for gap in segment.gaps]


@pytest.mark.parametrize("piece", [1, 3, 7, 1023])
def test_reads_may_end_inside_a_sample(serve, piece):
    daemon = serve(copying(format="ci10", channels=3))
    reader, data = daemon.reader(), BYTES[: piece * 90]
    send(daemon.input(), data, range(piece, len(data), piece))
    assert_close(reader.segment().results, frames_of(decode(data, "ci10", 3), 7))


def test_stray_bytes_are_reported_and_do_not_shift_the_next_connection(serve):
    daemon = serve(stream(product(["fft", "power"]), format="ci10"))
    reader, (data, _) = daemon.reader(), encode(tone(2048, 0.5), "ci10")
    send(daemon.input(), data[: 1536 * 5 // 2 + 3])
    assert reader.segment().end["stray_bytes"] == 3
    daemon.logged("the last 3 bytes did not make a whole group of 2 packed samples of 5 bytes")
    send(daemon.input(), data)
    segment = reader.segment()
    assert segment.data[0]["first_sample"] == 1536
    assert segment.results.argmax(-1).ravel().tolist() == [100, 100]


def test_a_full_ring_drops_whole_granules(serve):
    daemon = serve(copying(100, buffer="64KiB", when_full="drop"), watchdog={"stall_timeout": "1h"})
    worker = daemon.health()["devices"][0]["pid"]
    os.kill(worker, signal.SIGSTOP)  # Or it might empty the ring before the last bytes come.
    with connect(daemon.input()) as sender:
        sender.sendall(BYTES[:200_003])
        counts = ("samples_received", "samples_dropped")
        wait_for(lambda: sum(map(daemon.stream().get, counts)) == 160_000)
        os.kill(worker, signal.SIGCONT)
        reader = daemon.reader()
        before = reader.segment()
        wait_for(lambda: daemon.stream()["ring_fill"] == 0)
        sender.sendall(BYTES[200_003:200_005])  # The read that is waiting still drops these.
        wait_for(lambda: sum(map(daemon.stream().get, counts)) == 160_004)
        sender.sendall(BYTES[200_005:210_000])
    after = reader.segment()
    assert gaps_in(after)[0][0] == before.end["next_sample"]
    first = after.data[0]["first_sample"]
    assert first == 160_004
    assert_close(after.results, frames_of(TEN_BITS[:, first:168_000], 100))


def test_a_framed_sender_resumes_and_leaves_gaps_in_whole_granules(serve):
    daemon = serve(copying(protocol="framed", bit_order="low"))
    reader, values = daemon.reader(), decode(BYTES, "ri10", bit_order="low")
    with closing(Sender(daemon.input())) as sender:
        assert (sender.ack["format"], sender.ack["bit_order"]) == ("ri10", "low")
        assert sender.ack["window"] % 4 == 0
        sender.say(BYTES[:503], type="data", first_sample=0, bytes=1000)
        assert sender.until(received=400, delivered=396)["delivered"] == 396
    with closing(Sender(daemon.input())) as sender:
        assert sender.ack["received"] == 400
        sender.say(BYTES[495:1000], type="data", first_sample=396, bytes=505)
        sender.say(type="gap", first_sample=800, samples=4)
        sender.say(BYTES[1005:2000], type="data", first_sample=804, bytes=995)
        sender.say(type="end", next_sample=1600)
        sender.until(delivered=1600)
    before, after = reader.segment(), reader.segment()
    assert gaps_in(before, after) == [(800, 4)]
    assert_close(before.results, frames_of(values[:, :800], 7))
    assert_close(after.results, frames_of(values[:, 804:1600], 7))
    for message, words in [
        ({"type": "data", "first_sample": 1602, "bytes": 5}, "a multiple of 4"),
        ({"type": "data", "first_sample": 1600, "bytes": 4}, "a multiple of 5"),
        ({"type": "gap", "first_sample": 1600, "samples": 3}, "a multiple of 4"),
    ]:
        with closing(Sender(daemon.input())) as sender:
            sender.say(**message)
            assert words in sender.reason()


@pytest.mark.parametrize("flags", [[], ["--protocol", "framed"], ["--connections", 3]])
def test_send_passes_a_file_on(serve, tmp_path, flags):
    keys = {"format": "ru2", "bit_order": "low", "channels": 3, "levels": VDIF_LEVELS}
    daemon = serve(copying(999, protocol="framed" if flags else "raw", buffer="64KiB", **keys))
    (path := tmp_path / "samples").write_bytes(BYTES)
    layout = ["--format", "ru2", "--channels", 3, "--samples", 399_996, *flags]
    with ThreadPoolExecutor() as pool:
        segment = pool.submit(daemon.reader().segment)
        spectrad("send", path, daemon.input(), "--bit-order", "low", *layout)
    values = decode(BYTES, "ru2", 3, bit_order="low", levels=VDIF_LEVELS)
    assert_close(segment.result().results, frames_of(values, 999))
    assert segment.result().end["next_sample"] == 399_996
    if flags:
        assert "ru2 low" in spectrad("send", path, daemon.input(), *layout, status=2).stderr
    odd = spectrad("send", path, daemon.input(), "--format", "ri10", "--samples", 6, status=2)
    assert "a multiple of 4" in odd.stderr


def test_process_reads_a_file_and_reports_its_last_bytes(in_own_folder):
    flags = ["--bit-order", "low", "--levels=-3.3165,-1,1,3.3165", "--channels", 3, "--planar", 5]
    reading = process(written("x", BYTES[:3002]), "--format", "ru2", "--frame", 100, *flags)
    expected = decode(BYTES[:3000], "ru2", 3, 5, "low", levels=VDIF_LEVELS)
    assert np.array_equal(reading.channels(), expected)
    assert "did not make a whole group of 4 packed planar rounds" in reading.said
    assert reading.lines("end")[0]["stray_bytes"] == 2
    named = process(written("x.ri10", BYTES[:1000]), "--frame", 100)
    assert np.array_equal(named.channels(), TEN_BITS[:, :800])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["ci8", "--bit-order", "low"], "--bit-order: bit_order is only for packed formats"),
        (["ci4", "--bit-order", "little"], "--bit-order"),
        (["ci12_le"], "unknown format"),
        (["cs12"], "unknown format"),
        (["ru3"], "unknown format"),
        (["ru2", "--levels", "1,2,3"], "levels has 3 values, and ru2 has 4 codes"),
        (["ri16", "--levels", "1,2"], "levels is for integers of up to 12 bits"),
        (["ru1", "--levels", "0,0"], "all levels are 0"),
        (["ru1", "--levels", "1,1e39"], "1e-30 to 1e30"),
        (["ru1", "--levels", "1,nan"], "nan"),
    ],
)
def test_what_cannot_be_meant_is_refused(in_own_folder, flags, words):
    assert words in refusal(written("x", BYTES[:9000]), "--format", *flags)


def test_names_that_other_programs_give_their_own_packings_are_not_guessed(in_own_folder):
    assert "does not tell its format" in refusal(written("x.cs12", BYTES[:9000]))
    assert "core:datatype" in refusal(sigmf(datatype="ci12"))


@pytest.mark.parametrize(
    ("keys", "step"),
    [
        ({"format": "ri10"}, 2**-9),
        ({"format": "cu12", "bit_order": "low", "channels": 2}, 2 / 4095),
        ({"format": "ri4", "channels": 3, "planar": 5}, 2**-3),
        ({"format": "ru2", "bit_order": "low", "levels": [0.9, -0.3, 0.3, -0.9]}, 0.6),
    ],
    ids=lambda value: value["format"] if isinstance(value, dict) else "",
)
def test_the_generator_gives_each_value_its_nearest_code(serve, keys, step):
    signal = {"tones": [{"frequency": 100 / 1024, "amplitude": 0.8}], "samples": 10240}
    results = serve(copying(10240, generator=signal, **keys)).reader().segment().results
    expected = tone(10240, 0.8) if keys["format"][0] == "c" else tone(10240, 0.8).real
    error = results - expected
    assert results.shape == (1, keys.get("channels", 1), 10240)
    assert max(abs(error.real).max(), abs(error.imag).max()) <= step / 2 + 1e-6


@pytest.mark.parametrize(("name", "channels"), [("ri10", 1), ("ci4", 1), ("ru1", 3)])
def test_a_producer_fills_the_ring_through_many_laps(serve, tmp_path, name, channels):
    source, flags = ROOT / "docs/examples/produce.c", ["-std=c99", f"-I{ROOT}/client/c"]
    subprocess.run(["cc", *flags, source, "-o", tmp_path / "produce"], check=True)
    keys = {"format": name, "channels": channels, "buffer": "64KiB"}
    daemon = serve(copying(1001, shared_memory="ring", **keys))
    with ThreadPoolExecutor() as pool:
        segment = pool.submit(daemon.reader().segment)
        subprocess.run([tmp_path / "produce", daemon.folder / "ring"], input=BYTES, check=True)
    assert_close(segment.result().results, frames_of(decode(BYTES, name, channels), 1001))


def test_a_zeromq_stream_finds_its_place_after_a_loss_inside_a_granule(serve):
    zmq = pytest.importorskip("zmq")
    with zmq.Context() as context, context.socket(zmq.XPUB) as sender:
        sender.rcvtimeo = sender.linger = 1000 * PATIENCE
        daemon = serve(copying(zeromq=sender.bind_to_random_port("tcp://127.0.0.1")))
        sender.recv()
        for first, end in [(0, 501), (501, 1002), (1503, 1504), (1504, 3000)]:
            sender.send(struct.pack("<HBQQ", 0x5FF0, 1, first, 0) + BYTES[first:end])
    reader = daemon.reader()
    before, after = reader.segment(), reader.segment()
    assert gaps_in(before, after) == [(800, 404)]
    assert_close(before.results, frames_of(TEN_BITS[:, :800], 7))
    assert_close(after.results, frames_of(TEN_BITS[:, 1204:2400], 7))


@pytest.mark.parametrize("bit_order", ["high", "low"])
def test_the_python_client_packs_integers(serve, bit_order):
    keys = {"channels": 3, "planar": 3, "bit_order": bit_order, "counts": True}
    daemon = serve(copying(12, protocol="framed", **keys))
    numbers = unpack(BYTES[:4500], 10).reshape(3, 1200) - 512
    with ThreadPoolExecutor() as pool:
        segment = pool.submit(daemon.reader().segment)
        with client.Sender(daemon.input()) as sender:
            sender.send(numbers[:, :101])
            with pytest.raises(ValueError, match="5 samples are not a whole group of 12"):
                sender.end()
            with pytest.raises(ValueError, match="holds -512 to 511"):
                sender.send(np.full((3, 1), 512))
            sender.send(numbers[:, 101:])
    assert np.array_equal(segment.result().results, frames_of(numbers, 12))


@needs_nats
def test_a_pool_cuts_pieces_on_granules(serve, broker, tmp_path):
    server = broker("max_payload: 16384").start()
    products = {"p": product(["fft", "power", {"average": 3}], 101, overlap={"samples": 10})}
    keys = {"sample_rate": 50_000, "start_time": "2026-12-25T11:00:00Z", "bit_order": "low"}
    one = stream(products, format="ri10", **keys)
    pool, sensor = serve(pooled(one, server.url)), serve(feeder(one, server.url))
    sends = [BYTES[:200_003], BYTES[:5000]]
    for data in sends:
        send(sensor.input(), data)
    found = segments(read(f"{server.url}/s/p", from_start=True), len(sends))
    assert_same(found, alone(serve, one, sends)["p"])
    assert pool.stream()["samples_received"] == 164_000
    (path := tmp_path / "samples").write_bytes(BYTES)
    other_order = spectrad("send", path, f"{server.url}/s", "--format", "ri10", status=2)
    assert "ri10 low" in other_order.stderr


def test_a_restart_and_a_new_ring_keep_a_frame_that_begins_inside_a_byte(tmp_path):
    config = {"devices": "cpu", "streams": {"s": copying(101)}}
    with closing(RestartingDaemon(tmp_path, config)) as daemon:
        reader = daemon.wait_until_ready().reader()
        with connect(daemon.input()) as sender:
            sender.sendall(BYTES[:703])
            wait_for(lambda: daemon.stream()["samples_received"] == 560)
            daemon.restart()
            sender.sendall(BYTES[703:1401])
            wait_for(lambda: daemon.stream()["samples_received"] >= 560)
            assert not daemon.reload(copying(101, buffer="1MiB"))
            sender.sendall(BYTES[1401:5000])
        found = [reader.segment() for _ in range(3)]
    assert gaps_in(*found) == []
    results = np.concatenate([segment.results for segment in found])
    assert_close(results, frames_of(TEN_BITS[:, :4000], 101))


def test_a_restart_with_the_other_order_of_bits_does_not_go_on(tmp_path):
    config = {"devices": "cpu", "streams": {"s": copying(101)}}
    with closing(RestartingDaemon(tmp_path, config)) as daemon:
        with connect(daemon.wait_until_ready().input()) as sender:
            sender.sendall(BYTES[:50])
            wait_for(lambda: daemon.stream()["samples_received"] == 40)
            daemon.hand_over()
        daemon.write(config | {"streams": {"s": copying(101, bit_order="low")}})
        daemon.resume()
        daemon.logged("its input has changed.* 40 samples were in no frame")


def test_a_reload_changes_the_levels(serve):
    daemon = serve(copying(8, format="ru1", levels=[0, 1]))
    reader = daemon.reader()
    send(daemon.input(), b"\x0f")
    assert reader.segment().results.sum() == 4
    assert not daemon.reload(copying(8, format="ru1", levels=[0, 5]))
    send(daemon.input(), b"\x0f")
    assert reader.segment().results.sum() == 20
