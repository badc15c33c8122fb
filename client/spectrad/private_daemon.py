"""A daemon that serves one script, and ends with it."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import warnings
from typing import Any

from .connection import Refused
from .local import LocalSource
from .producer import Producer


class PrivateDaemon:
    """It has one stream with one product, and shared memory at both ends."""

    def __init__(self, top: dict[str, Any], keys: dict[str, Any], product: dict[str, Any]) -> None:
        program = shutil.which("spectrad")
        if program is None:
            raise FileNotFoundError("the program spectrad is not on the PATH")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._log_read, self._owner = 0, os.getpid()
        # The folder is needed only until both ends are connected, so a kill leaves nothing behind.
        with tempfile.TemporaryDirectory(prefix="spectrad-") as folder:
            output = {"shared_memory": f"{folder}/out", "when_slow": "wait"}
            stream = {
                "input": keys | {"shared_memory": f"{folder}/in"},
                "products": {"results": product | {"outputs": [output]}},
            }
            config = {"log": {"format": "json"}, **top, "streams": {"pipeline": stream}}
            self._start(program, json.dumps(config, default=_plain))
            try:
                self._wait_until_ready()
                self.results = LocalSource(f"{folder}/out")
                self.producer = Producer(f"{folder}/in")
            except BaseException:
                self.stop()
                raise

    def _start(self, program: str, config: str) -> None:
        # It is no part of the script's service, and the terminal's Ctrl-C is for the script alone.
        service = (
            "NOTIFY_SOCKET",
            "WATCHDOG_USEC",
            "LISTEN_FDS",
            "JOURNAL_STREAM",
            "RUNTIME_DIRECTORY",
        )
        with tempfile.TemporaryFile("w+") as file:
            file.write(config)
            file.flush()
            self._process = subprocess.Popen(
                [program, "serve", f"/dev/fd/{file.fileno()}", "--while-stdin", "--folder", "."],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                pass_fds=[file.fileno()],
                env={key: value for key, value in os.environ.items() if key not in service},
                start_new_session=True,
            )

    def _wait_until_ready(self) -> None:
        while "ready" not in self.read_log():
            if self._process.poll() is not None:
                raise self.failure()
            time.sleep(0.005)

    def read_log(self) -> list[str]:
        """The new lines. Warnings and errors among them become Python's warnings."""
        text = os.pread(self._log.fileno(), 1 << 20, self._log_read).rpartition(b"\n")
        self._log_read += len(text[0]) + len(text[1])
        entries = [json.loads(line) for line in text[0].splitlines() if line.startswith(b"{")]
        for entry in entries:
            # NaNs reach the log late. The Pipeline tells of them itself, in the call that had them.
            is_news = (
                entry["level"] in ("warning", "error") and "NaN or infinite" not in entry["message"]
            )
            if is_news and self._process.poll() is None:
                warnings.warn(f"spectrad: {_without_place(entry['message'])}", stacklevel=4)
        return [entry["message"] for entry in entries]

    def is_own(self) -> bool:
        """False in a process that was forked from the one that started it."""
        return os.getpid() == self._owner

    def is_ending(self) -> bool:
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            return False
        return True

    def failure(self) -> Exception:
        """Why it has ended."""
        status = self._process.wait()
        size = os.fstat(self._log.fileno()).st_size
        lines = os.pread(self._log.fileno(), 65536, max(0, size - 65536)).decode(errors="replace")
        last = lines.strip().rpartition("\n")[2]
        reason = json.loads(last)["message"] if last.startswith("{") else last
        reason = _without_place(reason.removeprefix("spectrad: error: "))
        if status == 2:
            return Refused(reason)
        return RuntimeError(f"spectrad has ended with the status {status}; it last said: {reason}")

    def stop(self) -> None:
        if self._process.stdin is not None:
            self._process.stdin.close()
        self._process.terminate()
        self._process.wait()
        self._log.close()


def _without_place(text: str) -> str:
    return re.sub(r"/dev/fd/\d+:\d+: ", "", text)


def _plain(value: Any) -> Any:
    """For JSON: a path as text, and NumPy's numbers as Python's."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)
