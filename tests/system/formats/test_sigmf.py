"""A SigMF recording gives its samples, rate, frequency and time, or a reason why not."""

import os
import tarfile

import numpy as np
import pytest
from harness import axis_values
from reference import assert_close
from small_files import IQ, PAIRS, refusal, segments, sigmf, written

pytestmark = pytest.mark.usefixtures("in_own_folder")


def test_sigmf_gives_rate_frequency_and_time_and_flags_override(read):
    sigmf([{"frequency": 11467285156.25, "datetime": "2030-01-01T01:02:03.5Z"}])
    for name in ("r.sigmf-meta", "r.sigmf-data", "r", "r.sigmf"):
        rows, notes, _ = read(name, "--frame", 100, "--stages", "[fft]")
        assert_close(rows[:, 0], np.fft.fft(IQ.reshape(6, 100)))
        assert axis_values(notes[0]["axes"][0])[1] == 11467285157.25
        assert segments(notes) == [(0, "01:02:03.50")]
    flags = ["--sample-rate", 200, "--center-frequency", 5, "--start-time", "2031-01-01T04:00:00Z"]
    _, notes, _ = read("r", "--frame", 100, "--stages", "[fft]", *flags)
    assert (axis_values(notes[0]["axes"][0])[1], segments(notes)) == (7, [(0, "04:00:00.00")])


def test_captures_are_one_segment_until_a_sample_is_missing_or_the_time_jumps(read):
    def at(start, second, **keys):
        return {"sample_start": start, "datetime": f"2030-01-01T00:00:{second:02}Z", **keys}

    captures = [at(0, 0, global_index=50), at(100, 1), at(200, 9), at(400, 12, global_index=550)]
    data = b"".join(b"head" + part.tobytes() for part in np.split(PAIRS, [100, 200, 400])) + b"end"
    sigmf(
        [capture | {"header_bytes": 4} for capture in captures],
        data,
        trailing_bytes=3,
        dataset="r.dat",
    )
    rows, notes, _ = read("r.sigmf-meta", "--frame", 200)
    assert np.array_equal(rows.ravel(), IQ)
    assert segments(notes) == [(0, "00:00:00.00"), (200, "00:00:09.00"), (500, "00:00:12.00")]
    assert [(note["first_sample"], note["samples"]) for note in notes if note["type"] == "gap"] == [
        (400, 100)
    ]


def test_captures_at_two_frequencies_need_a_choice(read):
    sigmf([{"frequency": 1e6}, {"sample_start": 200, "frequency": 2e6}])
    assert "at 1 MHz and at 2 MHz; choose one" in refusal("r")
    rows, notes, _ = read("r", "--frame", 100, "--capture", 1, "--stages", "[fft]")
    assert_close(rows[:, 0], np.fft.fft(IQ[200:].reshape(4, 100)))
    assert axis_values(notes[0]["axes"][0])[0] == 2e6
    assert len(segments(read("r", "--frame", 100, "--center-frequency", 0)[1])) == 2
    assert "2 captures" in refusal("r", "--capture", 2)


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_an_archive_gives_each_of_its_recordings(read, form):
    sigmf(datatype="ri16_le", num_channels=2)
    with tarfile.open("r.sigmf", "w", format=form) as archive:
        for name in ("é" * 45, "x" * 85):
            for part in ("data", "meta"):
                archive.add(f"r.sigmf-{part}", f"{name}/{name[:30]}.sigmf-{part}")
    rows, notes, _ = read("r.sigmf", "--frame", 600)
    assert np.array_equal(rows, [PAIRS.T / 32768] * 2)
    assert [first for first, _ in segments(notes)] == [0, 600]
    os.truncate("r.sigmf", 3000)
    assert "cut short" in refusal("r.sigmf")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("100", '"1,000"', "core:sample_rate must be a number"),
        ("100", "0", "core:sample_rate is 0"),
        ("core:sample_rate", "core:Sample-Rate", 'SigMF spells "core:sample_rate"'),
        ("core:sample_rate", "sample_rate", 'SigMF spells "core:sample_rate"'),
        ("core:version", "core:sample_rate", "twice"),
        ("ci16_le", "ci12_le", "core:datatype"),
        ('start": 0', 'start": 601', "data end before the capture"),
        ('start": 0}', 'start": 5}, {"core:sample_start": 4}', "not in the order"),
        ('"core:version": "1.2.0"', '"core:metadata_only": true', "no samples"),
        ('"core:version": "1.2.0"', '"core:dataset": "../r"', "same folder"),
        ('"core:version": "1.2.0"', '"core:dataset": "none"', "it needs none"),
        ("[]}", "[],}", "not JSON"),
        ("[]}", "[" * 100_000, "nested past"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_description_is_refused_with_its_cause(old, new, cause):
    with open(sigmf()) as file:
        written("r.sigmf-meta", file.read().replace(old, new).encode())
    assert cause in refusal("r.sigmf-meta")
