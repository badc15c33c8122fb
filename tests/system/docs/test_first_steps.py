"""The README, the tutorial and the explanations, as a newcomer follows them."""

import json
import re
import signal
import subprocess

import numpy as np
import pytest
from harness import ROOT, get, load_file, needs, spectrad, wait_for
from how_to import page_with_free_ports, shell_for, type_in
from reference import assert_close

# These build or install, so the scripts in tests/package run them, each in a system of its own.
ELSEWHERE = ("./run ", "sudo ")


def test_every_command_that_builds_or_installs_is_run_by_the_package_tests():
    scripts = "".join((ROOT / "tests/package" / name).read_text() for name in ("newcomer", "guest"))
    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/tutorial.md").read_text()
    commands = re.findall(r"^\./run \w+", pages, re.M)
    assert len(commands) == 4
    assert [command for command in commands if command not in scripts] == []
    assert "grep '^sudo ' /tutorial.md" in scripts


def test_the_readmes_example_runs_as_pasted(tmp_path):
    text = page_with_free_ports(ROOT / "README.md")
    building, example = re.findall(r"```sh\n(.*?)```", text, re.S)
    assert all(line.startswith(ELSEWHERE) for line in building.splitlines())
    with shell_for(tmp_path, example) as shell:
        wait_for(lambda: (file := tmp_path / "psd.npy").exists() and file.stat().st_size > 8192)
        assert get(re.search(r"<(http://.*?)>", text)[1])[0] == 200
        shell.signal_all(signal.SIGINT)
    values, (description, *_) = load_file(tmp_path / "psd.npy")
    assert values[0, 0].argmax() * description["axes"][0]["step"] == 250e3


@needs("prometheus", "promtool")
def test_the_tutorial_gives_what_it_shows(tmp_path):
    text = page_with_free_ports(ROOT / "docs/tutorial.md")
    printed = type_in(text, tmp_path, ELSEWHERE)
    assert "spectrad can run here" in printed["spectrad doctor"]
    everything = [" ".join(line.split()) for line in "".join(printed.values()).splitlines()]
    for shown in "".join(re.findall(r"```text\n(.*?)```", text, re.S)).splitlines():
        assert any(" ".join(shown.split()) in line for line in everything), (shown, printed)
    guarded = next(said for command, said in printed.items() if command.endswith("-n 60"))
    assert re.search(r'^# event .*band "quiet" at 99.725 MHz.* dB over the mask', guarded, re.M)
    peaks = re.findall(r"peak (\S+) dB\(FS\^2\) at 100.2 MHz", "".join(everything))
    assert list(map(float, peaks)) == pytest.approx([-20] * 8, abs=0.05)
    status = next(said for command, said in printed.items() if " status " in command)
    assert re.search(r"^cpu +\w+ +.*\b1\b", status, re.M)
    assert 'ALERTS{alertname="ChannelInUse", alertstate="firing"' in "".join(everything)


def test_starting_from_ones_own_files(tmp_path, recordings):
    (np.fromfile(recordings / "urh_esaver.cs8", "u1") ^ 128).tofile(tmp_path / "capture.cu8")
    (tmp_path / "beam.fil").symlink_to(recordings / "28.fil")
    volume = np.random.default_rng(1).normal(size=(8, 12, 10))
    np.save(tmp_path / "volume.npy", volume)
    text = page_with_free_ports(ROOT / "docs/how-to/start.md")
    # The configuration that `init` prints has the usual ports.
    text = text.replace(
        "events > my.yaml", "events | sed -E 's/(127.0.0.1):[0-9]+/\\1:0/' > my.yaml"
    )
    printed = type_in(text, tmp_path)
    assert (tmp_path / "look.png").read_bytes().startswith(b"\x89PNG")
    assert '"state":"end"' in (tmp_path / "events.jsonl").read_text()
    candidate = json.loads(printed["grep '\"event\"' candidates.jsonl"])
    assert candidate["dm"] == pytest.approx(475, abs=10)
    assert_close(np.load(tmp_path / "transform.npy")[0, 0], np.fft.rfftn(volume))


@needs("promtool")
def test_the_rule_for_a_recording_fires_for_events_before_the_first_scrape(tmp_path):
    page = (ROOT / "docs/how-to/start.md").read_text()
    (tmp_path / "rules.yml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    cases = [
        ("3+0x20", "1m", 1),
        ("3+0x20", "10m", 0),
        ("0+0x20", "1m", 0),
        ("3+0x9 4+0x9", "12m", 1),
    ]
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": "spectrad_events_total", "values": values}],
            "alert_rule_test": [
                {"eval_time": when, "alertname": "SignalHeard", "exp_alerts": [{}] * alerts}
            ],
        }
        for values, when, alerts in cases
    ]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": tests}))
    subprocess.run(["promtool", "test", "rules", "test.yml"], cwd=tmp_path, check=True)


def test_the_levels_on_the_page_about_units(tmp_path):
    text = (
        (ROOT / "docs/explanation/units.md")
        .read_text()
        .replace("\N{MINUS SIGN}", "-")
        .replace("*", "")
    )
    rows = re.findall(r"^\| `(power: \w+)`, `db` \| (\d+) \| (\S+) \| (\S+) \|", text, re.M)
    assert len(rows) == 4
    noise = np.random.default_rng(1).normal(0, 0.01 / np.sqrt(2), 4_000_000).view(complex)
    tone = 0.1 * np.exp(0.2j * np.pi * np.arange(len(noise)))
    np.save(tmp_path / "x.npy", (tone + noise).astype("c8"))
    for power, frame, top, floor in rows:
        flags = ["--frame", frame, "--stages", f"[window: hann, fft, {power}, average: all, db]"]
        spectrad("process", "x.npy", "--sample-rate", "1M", *flags, "-o", "y.npy", cwd=tmp_path)
        levels = np.load(tmp_path / "y.npy")
        assert [levels.max(), np.median(levels)] == pytest.approx(
            [float(top), float(floor)], abs=0.06
        )
