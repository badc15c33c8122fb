"""Files and captures that follow each other keep their samples together, and their time."""

import resource
import struct
import tarfile

import numpy as np
import pytest
from file_runs import IQ, PAIRS, dada, read, refusal, sigmf, wav, written
from harness import product, spectrad, stream

pytestmark = pytest.mark.usefixtures("in_own_folder")

CUTS = [(0, 250), (250, 430), (430, 600)]


def segments(reading):
    return [line["first_sample"] for line in reading.lines("segment")]


def times(reading):
    return [line["time"][:22] for line in reading.lines("segment")]


def dated(seconds):
    return f"2030-01-01T00:00:{seconds:05.2f}Z"


def auxi(seconds):
    whole, part = divmod(round(1000 * seconds), 1000)
    return struct.pack("<16HI", 2030, 1, 0, 1, 0, 0, whole, part, *[0] * 8, 7_000_000)


WRITERS = {
    "offset": lambda first, data: sigmf(f"{first}", data, offset=first),
    "global_index": lambda first, data: sigmf(f"{first}", data, [{"global_index": 7 + first}]),
    "datetime": lambda first, data: sigmf(f"{first}", data, [{"datetime": dated(first / 100)}]),
    "dada": lambda first, data: dada(f"{first}.dada", data, NBIT=16, NPOL=1, OBS_OFFSET=4 * first),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_files_that_continue_each_other_are_one_segment(writer):
    names = [WRITERS[writer](first, PAIRS[first:end]) for first, end in CUTS]
    reading = read(*names, "--frame", 100, "--counts")
    assert segments(reading) == [0]
    assert np.array_equal(reading.values.ravel(), PAIRS @ [1, 1j])
    after_gap = 430 if writer == "global_index" else 250
    assert segments(read(names[0], names[2], "--frame", 100)) == [0, after_gap]
    assert segments(read(names[1], names[0], "--frame", 100)) == [0, 180]


def test_wavs_whose_times_follow_are_one_segment():
    names = [wav(f"{index}.wav", auxi=auxi(time)) for index, time in enumerate([0, 0.075, 0.151])]
    assert segments(read(*names, "--iq", "--frame", 100)) == [0, 1200]


def test_another_time_frequency_or_observation_begins_a_segment():
    first = sigmf("a", captures=[{"datetime": dated(0), "frequency": 5}])
    later = sigmf("b", captures=[{"datetime": dated(7), "frequency": 5}], offset=600)
    retuned = sigmf("c", captures=[{"frequency": 6}], offset=600)
    continuing = sigmf("d", captures=[{"frequency": 5}], offset=600)
    for second, expected in [(later, [0, 600]), (retuned, [0, 600]), (continuing, [0])]:
        assert segments(read(first, second, "--frame", 100, "--center-frequency", 0)) == expected
    names = [
        dada(f"{day}.dada", PAIRS, UTC_START=f"2030-01-0{day + 1}-00:00:00", OBS_OFFSET=2400 * day)
        for day in range(2)
    ]
    assert segments(read(*names, "--frame", 100)) == [0, 600]


def test_the_recordings_of_an_archive_continue_each_other_too():
    with tarfile.open("all.sigmf", "w") as archive:
        for first, end in CUTS:
            archive.add(WRITERS["offset"](first, PAIRS[first:end]))
            archive.add(f"{first}.sigmf-data")
    assert np.array_equal(read("all.sigmf", "--frame", 600).values.ravel(), IQ)


GAPPED = [
    {"datetime": dated(1), "global_index": 0},
    {"sample_start": 200, "global_index": 350},
    {"sample_start": 400, "global_index": 1000},
]
COUNTED_ON = [dated(seconds)[:22] for seconds in (1, 4.5, 11)]


def test_a_capture_after_a_gap_counts_its_time_on():
    sigmf(captures=GAPPED)
    assert times(read("r", "--frame", 100)) == COUNTED_ON
    assert times(read("r", "--frame", 100, "--capture", 2)) == COUNTED_ON[2:]


def test_a_recording_after_a_gap_counts_its_time_on_as_a_capture_does():
    captures = [[capture | {"sample_start": 0}] for capture in GAPPED]
    names = [sigmf(f"{index}", PAIRS[:200], one) for index, one in enumerate(captures)]
    for flags in ([], ["--start-time", dated(1)]):
        reading = read(*names, "--frame", 100, *flags)
        assert segments(reading) == [0, 350, 1000]
        assert times(reading) == COUNTED_ON


def test_samples_before_the_first_capture_count_their_time_back():
    sigmf(captures=[{"sample_start": 250, "datetime": dated(7.25)}])
    reading = read("r", "--frame", 100)
    assert times(reading) == [dated(4.75)[:22]]
    assert np.array_equal(reading.values.ravel(), IQ)


def test_a_capture_at_another_frequency_counts_its_time_on():
    sigmf(captures=[{"datetime": dated(1), "frequency": 5}, {"sample_start": 350, "frequency": 6}])
    assert times(read("r", "--frame", 100, "--center-frequency", 0)) == COUNTED_ON[:2]


def test_time_is_counted_on_at_a_rate_that_only_a_flag_gives(serve):
    with open(sigmf(captures=GAPPED)) as file:
        written("r.sigmf-meta", file.read().replace(', "core:sample_rate": 100', "").encode())
    assert times(read("r", "--frame", 100, "--sample-rate", 100)) == COUNTED_ON
    daemon = serve(stream(product([], 200), protocol="framed", format="ci16_le", sample_rate=100))
    reader = daemon.reader()
    flags = ["--protocol", "framed", "--sample-rate", 100, "--flat-out"]
    spectrad("send", "r", daemon.input(), *flags)
    assert [reader.segment().data[0]["time"][:22] for _ in GAPPED] == COUNTED_ON


def test_a_gap_past_the_limit_is_refused_but_a_high_first_index_is_not():
    sigmf(captures=[{"global_index": 0}, {"sample_start": 300, "global_index": 2**62 - 1000}])
    assert "core:global_index, the gaps are past the limit" in refusal("r", "--frame", 100)
    sigmf(captures=[{"global_index": 2**61}, {"sample_start": 300, "global_index": 2**61 + 305}])
    assert segments(read("r", "--frame", 100)) == [0, 305]


def test_more_inputs_than_descriptors_are_read_in_turn():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    names = [written(f"{index}.cs16", pair) for index, pair in enumerate(PAIRS.reshape(300, -1))]
    assert np.array_equal(read(*names, "--frame", 2, preexec_fn=limit).values.ravel(), IQ)


def test_a_long_list_can_be_repeated(serve, tmp_path):
    parts = enumerate(PAIRS.reshape(40, -1))
    names = [written(str(tmp_path / f"{index}.cs16"), part) for index, part in parts]
    reader = serve(stream(product([], 15), file=names, format="ci16_le", repeat=True)).reader()
    results = [reader.segment().results for _ in range(120)]
    assert np.array_equal(np.concatenate(results).ravel(), np.tile(IQ, 3))


def test_a_hundred_thousand_captures_are_one_segment():
    data = np.resize(PAIRS, (100_000, 2))
    sigmf(data=data, captures=[{"sample_start": n, "global_index": n} for n in range(len(data))])
    assert np.array_equal(read("r", "--frame", 1000).values.ravel(), data @ [1, 1j] / 32768)
