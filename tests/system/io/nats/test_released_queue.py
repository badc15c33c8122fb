"""A pool takes up what each release has left in a broker. record_queue.py makes the recordings."""

import json
from base64 import b64decode

import numpy as np
import pytest
import scipy.signal
import spectrad as client
from brokers import ask, metric, needs_nats, problems, publish, read, segments
from harness import RELEASED, spectrad, wait_for
from reference import assert_close

pytestmark = needs_nats

RECORDINGS = sorted(RELEASED.glob("*/queue.json"))
QUEUE = "spectrad+pieces+s"


def restore(server, recording):
    for stream in recording["streams"]:
        name, messages = stream["config"]["name"], stream["messages"]
        assert "error" not in ask([server], f"STREAM.CREATE.{name}", stream["config"])
        # A piece's sequence numbers its results, so those that were done keep their places.
        done = messages[0]["seq"] - 1
        publish(server, [(messages[0]["subject"], None, b"")] * done)
        assert ask([server], f"STREAM.PURGE.{name}")["purged"] == done
        publish(
            server,
            [(one["subject"], one["headers"], b64decode(one.get("data", ""))) for one in messages],
        )
    consumer = {"stream_name": QUEUE, "config": recording["consumer"]}
    assert "error" not in ask([server], f"CONSUMER.DURABLE.CREATE.{QUEUE}.pool", consumer)


def assert_segment(messages, first, samples):
    """Each result is the mean power of two frames of 64 that overlap by half."""
    *results, end = messages
    starts = range(0, len(samples) - 63, 64)
    assert [result.first_sample for result in results] == [first + start for start in starts]
    for result, start in zip(results, starts, strict=True):
        stretch = samples[start : start + 96]
        _, power = scipy.signal.welch(
            stretch, nperseg=64, detrend=False, return_onesided=False, scaling="spectrum"
        )
        assert_close(result.values[0], power)
    assert end.next_sample == first + len(samples)


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.parent.name)
def test_stored_results_and_waiting_pieces_of_a_release_are_read_whole(serve, broker, path):
    recording = json.loads(path.read_text())
    server = broker(recording["server"]).start()
    restore(server, recording)
    daemon = serve(json.loads(json.dumps(recording["settings"]).replace("BROKER", server.url)))

    samples = (np.frombuffer(b64decode(recording["samples"]), "<i2") / 32768).view(complex)
    (_, count), (second, _) = recording["segments"]
    reader = read(address := f"{server.url}/s/p", from_start=True)
    assert_segment(segments(reader), 0, samples[:count])
    gap, *rest = segments(reader)
    assert gap == client.Gap(count, second - count, "sender")
    assert_segment(rest, second, samples[count:])
    assert rest[0].time == np.datetime64("2030-01-01", "ns") + round(second / 4608 * 1e9)

    assert "s/p, sample 0" in spectrad("tail", address, "--from-start", "-n", 1).stdout
    wait_for(lambda: metric(daemon, "queue_pieces") == 0)
    assert ask([server], "STREAM.INFO.spectrad+parts+s")["state"]["messages"] == 0
    assert not problems(daemon)
