"""Follows a how-to of the manual, command for command. Only its ports are changed, to free ones."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from harness import PATIENCE, PROGRAM, ROOT, free_ports, wait_for


def follow(name, folder, stand_ins=None, patience=PATIENCE, **environment):
    """Returns what each command has printed. `stand_ins` maps the names of hardware to others."""
    text = (ROOT / "docs/how-to" / name).read_text()
    numbers = set(re.findall(r"127\.0\.0\.1:(\d+)", text))
    ports = dict(zip(numbers, free_ports(len(numbers)), strict=True))
    text = re.sub(r"\b\d+\b", lambda found: str(ports.get(found[0], found[0])), text)
    for real, stand_in in (stand_ins or {}).items():
        text = text.replace(real, stand_in)
    for file, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", text, re.S):
        (folder / file).write_text(content)
    path = f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, **environment}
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
            is_daemon = command.startswith("spectrad serve")
            running.callback(process.terminate if is_daemon else process.kill)
            if is_daemon:
                wait_for(
                    lambda log=log, process=process: " ready\n" in log.read_text() or process.poll()
                )
            if not command.endswith("&"):
                assert process.wait(patience) == 0, log.read_text()
    return [log.read_text() for log in logs]
