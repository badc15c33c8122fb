"""A sender that hops in frequency, and one whose numbers stay packed."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from digitiser import RATE, SIZE, Digitiser, listening, numbers, receiver, values
from harness import axis_values
from reference import assert_close

HOPS = int(os.environ.get("SPECTRAD_HOPS", "200"))
DWELL = 10  # Packets.


def test_a_hundred_hops_a_second_are_followed_with_no_new_worker(serve, device):
    stages = ["fft", "power", {"average": 4}]
    daemon = serve(listening(stages, sample_rate=RATE, format="ci12"), device)
    daemon.wait_for_standbys()
    reader, sender, workers = daemon.reader(), Digitiser(daemon, bits=12), daemon.pids()
    stored = numbers(HOPS * DWELL, 12)
    packets = sender.data(stored)
    centres = [1e9 + 5e6 * (hop * 7 % 40) for hop in range(HOPS)]

    def read():
        dwells = [(reader.segment(), reader.description) for _ in centres[:-1]]
        return dwells, time.monotonic()

    with ThreadPoolExecutor(1) as pool:
        reading, began = pool.submit(read), time.monotonic()
        for hop, centre in enumerate(centres):
            time.sleep(max(0, began + hop / 100 - time.monotonic()))
            first = hop * DWELL
            sender.send(sender.context(centre, first * SIZE), *packets[first : first + DWELL])
        dwells, ended = reading.result()
    print(f"{HOPS} hops: the last was read {ended - began:.2f} s after the first was sent")

    powers = abs(np.fft.fft(values(stored, 12))).reshape(HOPS, DWELL, 1, SIZE) ** 2
    for hop, (segment, description) in enumerate(dwells):
        assert axis_values(description["axes"][0])[0] == centres[hop]
        assert (segment.gaps, segment.frames) == ([], [4, 4, 2])
        assert segment.data[0]["first_sample"] == hop * DWELL * SIZE
        assert_close(
            segment.results, np.stack([part.mean(0) for part in np.split(powers[hop], [4, 8])])
        )
    assert daemon.pids() == workers


@pytest.mark.parametrize(
    ("bits", "channels", "name"),
    [(4, 1, "ci4"), (8, 1, "ci8"), (12, 1, "ci12"), (10, 2, "ci10"), (10, 1, None), (7, 1, None)],
)
def test_numbers_stay_packed_if_each_sample_fills_whole_bytes(serve, bits, channels, name):
    daemon, reader = receiver(serve, [], channels=channels, timestamps=False)
    sender, stored = Digitiser(daemon, bits), numbers(8, bits)
    sender.send(sender.context(), *sender.data(stored))
    expected = values(stored, bits).reshape(-1, SIZE, channels).swapaxes(1, 2)
    assert_close(reader.segment().results, expected)
    assert re.findall(r"input vita49 \S+: (\w+)", daemon.log)[-1] == (name or "ci16_be")
