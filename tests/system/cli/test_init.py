"""`spectrad init`: what it prints has to run as it is."""

import json
import re
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml
from harness import ANY_PORT, load_file, spectrad, wait_for
from reference import assert_close, encode, tone
from trial_radio import needs_radio

JOBS = ["spectrum", "events", "levels", "filterbank", "pulses", "correlator", "images"]


def checked(folder, *arguments):
    """The configuration, once `check` and the schema that it names have accepted it."""
    text = spectrad("init", *arguments).stdout
    (folder / "my.yaml").write_text(text)
    spectrad("check", folder / "my.yaml")
    schema = Path(re.match(r"# yaml-language-server: \$schema=(.*)\n", text)[1])
    jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_text()))
    return yaml.safe_load(text)["streams"]["main"]


def run_to_its_end(serve, *arguments):
    text = re.sub(r"127\.0\.0\.1:\d+", ANY_PORT, spectrad("init", *arguments).stdout)
    daemon = serve(text.replace("realtime: true", ""))
    wait_for(lambda: daemon.stream("main")["state"] == "ended")
    daemon.stop()
    return daemon.folder


@pytest.mark.parametrize("job", JOBS)
def test_each_job_has_a_configuration_of_its_own(job, tmp_path):
    assert checked(tmp_path, "--job", job.upper())["products"]


@needs_radio
@pytest.mark.parametrize("job", sorted({*JOBS, "survey"} - {"levels", "images"}))
def test_a_radio_takes_the_place_of_the_usual_input(job, tmp_path):
    radio = "driver=trial, label=#1: mast"
    keys = checked(tmp_path, "--job", job, "--soapy", radio, "--sample-rate", "1M")["input"]
    assert (keys["soapy"], keys["sample_rate"]) == (radio, "1M")
    assert ("sweep" in keys) == (job == "survey")


def test_flags_replace_and_add_keys(tmp_path):
    flags = ["--center-frequency", "1090M", "--frame", "4096", "--unit", "V", "--scale", "2"]
    stream = checked(tmp_path, "--rtl-tcp", "[::1]:1234", *flags)
    assert stream["input"].items() >= {"rtl_tcp": "[::1]:1234", "center_frequency": "1090M"}.items()
    assert (stream["input"]["unit"], stream["products"]["psd"]["frame"]) == ("V", 4096)
    assert "listen" in checked(tmp_path, "--sample-rate", "48k")["input"]


@pytest.mark.parametrize("name", ["a.cu8", "x: [y] #1, 'q\".cu8", "é {time}.cu8"])
def test_a_recording_of_any_name_is_played_from_anywhere(name, serve, tmp_path, in_own_folder):
    Path(name).write_bytes(encode(tone(2**16, 0.5), "cu8")[0])
    (file,) = run_to_its_end(serve, name, "--sample-rate", "1024k").glob("psd-*.npy")
    values, (description, *_) = load_file(file)
    assert (values[0, 0].argmax(), description["sample_rate"]) == (100, 1024e3)


def test_a_volume_gets_its_transform(serve, tmp_path):
    volume = np.random.default_rng(1).normal(size=(6, 10, 12)).astype("f4")
    np.save(tmp_path / "volume.npy", volume)
    folder = run_to_its_end(serve, tmp_path / "volume.npy")
    assert_close(np.load(folder / "transform.npy")[0, 0], np.fft.rfftn(volume))


def test_the_search_of_a_real_filterbank_file_finds_its_burst(serve, recordings):
    folder = run_to_its_end(serve, recordings / "28.fil", "--job", "pulses")
    lines = map(json.loads, (folder / "candidates.jsonl").read_text().splitlines())
    assert [line["dm"] for line in lines if "dm" in line] == [pytest.approx(475, abs=10)]


def test_every_real_recording_that_describes_itself_gets_one(recordings, tmp_path):
    kinds = {
        ".wav",
        ".fil",
        ".tim",
        ".map",
        ".tif",
        ".pcapng",
        ".sigmf-meta",
        ".cu8",
        ".dada",
        ".raw",
    }
    files = [file for file in recordings.iterdir() if file.suffix in kinds]
    assert len(files) > 15
    for file in files:
        assert checked(tmp_path, file)["input"]["file"] == str(file)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--job", "survay"], "survey"),
        (["missing.cu8"], "missing.cu8"),
        (["a.bin"], "give --format"),
        (["-"], "standard input"),
        (["a.cu8", "--job", "levels"], "give --sample-rate"),
        (["a.cu8", "--job", "correlator"], "give --channels"),
        (["a.cu8", "--job", "survey"], "give --soapy or --rtl-tcp"),
        (["a.cu8", "--rtl-tcp", "1234"], "only one of"),
        (["--rtl-tcp", "1234", "--job", "images"], "not for a radio"),
        (["--sample-rate", "2,4M"], "sample_rate"),
    ],
)
def test_what_would_not_run_is_refused_and_nothing_is_printed(arguments, cause, in_own_folder):
    for name in ("a.cu8", "a.bin"):
        Path(name).write_bytes(bytes(range(256)) * 16)
    done = spectrad("init", *arguments, status=2)
    assert cause in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("arguments", "bursts"),
    [(["urh_esaver.cs8", "--sample-rate", "1M"], 3), (["dmr_call_48k.sigmf-meta"], 26)],
)
def test_the_job_events_finds_each_real_burst_once(arguments, bursts, serve, recordings):
    folder = run_to_its_end(serve, recordings / arguments[0], *arguments[1:], "--job", "events")
    lines = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    assert sum(line.get("state") == "end" and "joined" not in line for line in lines) == bursts
