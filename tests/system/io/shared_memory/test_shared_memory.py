"""Producers in C that write into the ring themselves."""

import os
import signal
import socket
import stat
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import ROOT, product, stream, wait_for
from reference import assert_close, encode, noise, welch

DENSITY = [{"window": "hann"}, "fft", {"power": "density"}, {"average": 50}]
SCRIPTED = r"""
#include <spectrad.h>
#include <stdio.h>
#include <stdlib.h>
#define EXPECT(condition) if (!(condition)) return printf("line %d\n", __LINE__), 1
static struct spectrad_producer producer;
static int write_ones(int64_t samples) {
  void* room = spectrad_reserve(&producer, samples, 0);
  return room == NULL ? -1 : (memset(room, 1, samples * 2), spectrad_commit(&producer, samples));
}
int main(int count, char** arguments) {
  EXPECT(count == 2 && spectrad_open(&producer, arguments[1]) == 0);
  EXPECT(strcmp(producer.stream.format, "ci8") == 0);
  EXPECT(spectrad_reserve(&producer, 1 << 30, 1) == NULL && errno == EINVAL);
  EXPECT(spectrad_commit(&producer, 1) < 0 && errno == EINVAL);
  EXPECT(spectrad_set_time(&producer, 1798196400000000000, 0) < 0 && errno == EINVAL);
  EXPECT(spectrad_set_time(&producer, 1798196400, 500000000) == 0);
  EXPECT(write_ones(1024) == 0 && spectrad_gap(&producer, 1000) == 0 && write_ones(1024) == 0);
  EXPECT(spectrad_end_segment(&producer) == 0);
  while (write_ones(1024) == 0) {}
  EXPECT(errno == EAGAIN);
  puts("full");
  fflush(stdout);
  while (spectrad_reserve(&producer, producer.stream.most_samples, 1) != NULL) {
    if (spectrad_commit(&producer, 1024) < 0) break;
  }
  EXPECT(errno == EPIPE);
  return 0;
}
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("producers")
    (folder / "scripted.c").write_text(SCRIPTED)
    for source in (ROOT / "docs/examples/produce.c", folder / "scripted.c"):
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/client/c"]
        subprocess.run(["cc", *flags, source, "-o", folder / source.stem], check=True)
    return folder


def shared(chain, **keys):
    entry = stream(chain, shared_memory="ring", **keys)
    del entry["input"]["listen"]
    return entry


@pytest.mark.parametrize("layout", [{}, {"channels": 3, "planar": 1000}], ids=["one", "planar"])
def test_the_example_feeds_a_stream_through_many_laps(serve, device, programs, layout):
    made = noise(np.random.default_rng(1), layout.get("channels", 1), 600_000)
    data, values = encode(made, "ci24_le", layout.get("planar", 1))
    daemon = serve(shared(product(DENSITY), format="ci24_le", buffer="256KiB", **layout), device)
    reader = daemon.reader()
    assert stat.S_IMODE((daemon.folder / "ring").stat().st_mode) == 0o660
    for first in (0, 600_000):
        with ThreadPoolExecutor() as pool:
            segment = pool.submit(reader.segment)
            subprocess.run([programs / "produce", daemon.folder / "ring"], input=data, check=True)
        assert segment.result().data[0]["first_sample"] == first
        assert_close(segment.result().results, welch(values, 1024, 0, 50))
    daemon.stop()
    assert not (daemon.folder / "ring").exists()


def test_a_crash_ends_the_segment_and_a_second_producer_waits_its_turn(serve, programs):
    data, values = encode(noise(np.random.default_rng(2), 1, 100_000), "ci8")
    daemon = serve(shared(product(DENSITY), format="ci8"))
    command = [programs / "produce", daemon.folder / "ring"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as first:
        first.stdin.write(data)  # It commits 65536 samples, and dies with the rest in the ring.
        first.stdin.flush()
        wait_for(lambda: daemon.stream()["samples_received"] == 65536)
        second = subprocess.run(command, input=data, capture_output=True, check=False)
        assert f"process {first.pid} is writing".encode() in second.stderr
        os.kill(first.pid, signal.SIGKILL)
    subprocess.run(command, input=data, check=True)
    reader = daemon.reader()
    assert_close(reader.segment().results, welch(values[:, :65536], 1024, 0, 50))
    assert_close(reader.segment().results, welch(values, 1024, 0, 50))
    assert daemon.health()["status"] == "ok"


def test_times_gaps_a_full_ring_and_a_daemon_that_stops(serve, programs):
    daemon = serve(shared(product([]), format="ci8", sample_rate=1012, buffer="64KiB"))
    with subprocess.Popen(
        [programs / "scripted", daemon.folder / "ring"], stdout=subprocess.PIPE
    ) as producer:
        assert producer.stdout.readline() == b"full\n"
        reader = daemon.reader()
        first, second = reader.segment(), reader.segment()
        assert reader.next()["clock"] == "arrival"
        daemon.close()
    assert producer.returncode == 0
    assert [one.data[0]["time"][11:22] for one in (first, second)] == ["11:00:00.50", "11:00:02.50"]
    assert [(gap["samples"], gap["cause"]) for gap in second.gaps] == [(1000, "sender")]
    assert np.all(second.results == (1 + 1j) / 128)


@pytest.mark.parametrize("request_", [(2, 10**6, 0), (0, 2**62, 0), (3, -1, 0), (9, 0, 0), (1, 1)])
def test_a_producer_that_breaks_the_rules_is_disconnected_and_cannot_shrink_the_ring(
    serve, request_
):
    daemon = serve(shared(product([]), format="ci8"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as producer:
        producer.connect(str(daemon.folder / "ring"))
        (ring,) = socket.recv_fds(producer, 1000, 1)[1]
        with pytest.raises(PermissionError):
            os.ftruncate(ring, 0)
        os.close(ring)
        producer.send(struct.pack(f"{len(request_)}q", *request_))
        assert producer.recv(1000) == b""
    daemon.logged("disconnecting producer")
    assert (daemon.health()["status"], daemon.stream()["samples_received"]) == ("ok", 0)
