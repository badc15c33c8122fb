"""The mistakes of a newcomer: each loses nothing, and is answered with its cause."""

from pathlib import Path

import numpy as np
import pytest
from harness import spectrad

pytestmark = pytest.mark.usefixtures("in_own_folder")


@pytest.mark.parametrize(
    ("name", "output"), [("x.npy", "./x.npy"), ("x.npy", "link.npy"), ("x.weights.npy", "x.npy")]
)
def test_process_never_replaces_its_input(name, output):
    np.save(name, np.arange(4096.0))
    Path("link.npy").symlink_to(name)
    assert "would replace the input" in spectrad("process", name, "-o", output, status=2).stderr
    assert np.array_equal(np.load(name), np.arange(4096.0))


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        ("doctr", 'unknown command "doctr"; did you mean "doctor"?'),
        ("process x.cu8 --samplerate 1M -o y.npy", 'did you mean "--sample-rate"?'),
        ("init --centre-frequency=1G", 'did you mean "--center-frequency"?'),
    ],
)
def test_a_mistyped_word_gets_the_nearest(arguments, answer):
    assert answer in spectrad(*arguments.split(), status=2).stderr


def test_a_forgotten_rate_is_told():
    Path("x.cu8").write_bytes(bytes(range(256)) * 16)
    assert "without --sample-rate" in spectrad("process", "x.cu8", "-o", "y.npy").stderr
    assert "without --sample-rate" in spectrad("init", "x.cu8").stderr
    assert "without" not in spectrad("init", "x.cu8", "--sample-rate", "1M").stderr


def test_a_recording_is_no_configuration():
    Path("x.cu8").write_bytes(b'"\\\0\t' + bytes(range(256)))
    assert "`spectrad init` writes" in spectrad("serve", "x.cu8", status=2).stderr


def test_a_slip_of_indentation_is_not_blamed_on_a_quoted_name():
    Path("my.yaml").write_text(spectrad("init").stdout.replace("    products:", "   products:"))
    assert "indented alike" in spectrad("check", "my.yaml", status=2).stderr


def test_a_filterbank_file_needs_to_be_told_what_to_find(recordings):
    said = spectrad("process", recordings / "28.fil", "-o", "c.jsonl", status=2).stderr
    assert "dedisperse" in said
