"""The manual's how-tos, command for command. Only their ports are changed, to free ones."""

import os
import re
import shlex
import subprocess
from contextlib import ExitStack

import pytest
from harness import PATIENCE, PROGRAM, ROOT, free_ports, needs, wait_for
from reference import encode, tone


def follow(name, folder, **environment):
    """Returns what each command has printed."""
    text = (ROOT / "docs/how-to" / name).read_text()
    numbers = set(re.findall(r"127\.0\.0\.1:(\d+)", text))
    ports = dict(zip(numbers, free_ports(len(numbers)), strict=True))
    text = re.sub(rf"\b({'|'.join(ports)})\b", lambda found: str(ports[found[1]]), text)
    for file, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", text, re.S):
        (folder / file).write_text(content)
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", **environment}
    commands = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines()
    logs = [folder / f"printed{index}" for index in range(len(commands))]
    with ExitStack() as running:
        for command, log in zip(commands, logs, strict=True):
            words, output = (
                shlex.split(command.removesuffix("&")),
                running.enter_context(log.open("w")),
            )
            process = running.enter_context(
                subprocess.Popen(words, cwd=folder, env=environment, stdout=output, stderr=output)
            )
            running.callback(process.kill)
            if command.startswith("spectrad serve"):
                wait_for(
                    lambda log=log, process=process: " ready\n" in log.read_text() or process.poll()
                )
            if not command.endswith("&"):
                assert process.wait(PATIENCE) == 0, log.read_text()
    return [log.read_text() for log in logs]


@needs("rtl_tcp", "cc", "stdbuf")
def test_watch_a_band_from_an_rtl_sdr(tmp_path):
    subprocess.run(
        [
            "cc",
            "-shared",
            "-fPIC",
            "-o",
            tmp_path / "dongle.so",
            ROOT / "tests/system/rtl_dongle.c",
        ],
        check=True,
    )
    (tmp_path / "tone.cu8").write_bytes(encode(tone(2**18, 0.5), "cu8")[0])
    (tmp_path / "rtl_tcp").write_text(
        f"#!/bin/sh\nexport LD_PRELOAD={tmp_path}/dongle.so RECORDING=tone.cu8\n"
        'exec stdbuf -oL /usr/bin/rtl_tcp "$@"'
    )
    (tmp_path / "rtl_tcp").chmod(0o755)
    server, _, tail = follow(
        "rtl-sdr.md", tmp_path, PATH=f"{tmp_path}:{PROGRAM.parent}:{os.environ['PATH']}"
    )
    assert len(re.findall(r"at 1\.0901953\d GHz \(bin 100\)", tail)) == 4
    for heard in [
        "freq correction -3",
        "sample rate 2000000",
        "freq 1090000000",
        "gain mode 1",
        "gain 402",
    ]:
        assert f"set {heard}\n" in server


def test_feed_from_gnuradio_and_back(tmp_path):
    pytest.importorskip("gnuradio.zeromq")
    assert "-20.0 dB at 100 kHz" in follow("gnuradio.md", tmp_path)[-1]
