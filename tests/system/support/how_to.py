"""Follows a page of the manual, command for command. Only its ports are changed, to free ones."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness import PATIENCE, PROGRAM, ROOT, wait_for
from ports import free_ports


def page_with_free_ports(path):
    text = path.read_text()
    numbers = set(re.findall(r"127\.0\.0\.1:(\d+)", text))
    ports = dict(zip(numbers, free_ports(len(numbers)), strict=True))
    return re.sub(r"\b\d+\b", lambda found: str(ports.get(found[0], found[0])), text)


@contextmanager
def shell_for(folder, script):
    """Runs bash in what looks like a built clone. In the end, waits for all that it started."""
    (folder / "build").mkdir()
    (folder / "build/bin").symlink_to(PROGRAM.parent)
    with tempfile.TemporaryDirectory() as short:  # The path of a socket has about 100 bytes.
        own = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "RUNTIME_DIRECTORY": short}
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=folder,
            env=os.environ | own | {"CUDA_VISIBLE_DEVICES": ""},
            stdout=subprocess.PIPE,  # Whatever bash starts holds this open.
            start_new_session=True,
        )
        shell.signal_all = lambda number: os.killpg(shell.pid, number)
        try:
            yield shell
            shell.communicate(timeout=PATIENCE)
        finally:
            with suppress(ProcessLookupError):
                shell.signal_all(signal.SIGKILL)


def type_in(text, folder, left_out=()):
    """Gives a page's commands to one shell, and saves its files as they come. It waits for a daemon
    to start, as a person would. Returns what each command has printed."""
    script, commands = ["trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT"], []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.S):
        if name := re.match(r"# (\S+)\n", block):
            script.append(f"printf %s {shlex.quote(block)} >{name[1]}")
        for command in block.splitlines() if language == "sh" else []:
            if command.startswith(left_out):
                continue
            log = f"printed{len(commands)}"
            commands.append(command)
            script.append(f"{{ {command}\n}} >{log} 2>&1")
            if command.startswith("spectrad serve"):
                script.append(f"until grep -q ' ready$' {log}; do kill -0 $!; sleep 0.1; done")
    with shell_for(folder, "\n".join(script)) as shell:
        pass
    logs = [folder / f"printed{index}" for index in range(len(commands))]
    printed = {
        line: log.read_text() for line, log in zip(commands, logs, strict=True) if log.exists()
    }
    assert shell.returncode == 0, printed
    return printed


def follow(name, folder, stand_ins=None, patience=PATIENCE, **environment):
    """Returns what each command has printed. `stand_ins` maps the names of hardware to others."""
    text = page_with_free_ports(ROOT / "docs/how-to" / name)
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
