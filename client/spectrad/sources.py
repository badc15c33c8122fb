"""Whole messages, from a TCP output or from a broker."""

import functools
import time
from typing import Any, NamedTuple, Protocol

from .connection import Connection, Message, Refused
from .feed import Feed

GREETING_SECONDS = 5


class Received(NamedTuple):
    message: Message
    payload: Any = b""
    """Any object that holds bytes."""
    weights: Any = None


class Source(Protocol):
    address: str | int

    def receive(self, timeout: float | None) -> Received:
        """Raises TimeoutError after a silence, and EOFError when the daemon has closed."""

    def close(self) -> None: ...


class WireSource:
    def __init__(self, connection: Connection | Feed) -> None:
        self.address: str | int = connection.address
        self._connection = connection
        self._has_weights = False

    def receive(self, timeout: float | None) -> Received:
        message = self._connection.hear(timeout)
        payload = self._connection.payload(message.get("bytes", 0))
        if message["type"] == "description":
            self._has_weights = "weights" in message
        if message["type"] != "data" or not self._has_weights:
            return Received(message, payload)
        try:
            weights = self._connection.payload(self._connection.hear(timeout)["bytes"])
        except EOFError:
            raise ConnectionError(f"{self.address} closed within a result") from None
        return Received(message, payload, weights)

    def close(self) -> None:
        self._connection.close()


class TcpSource(WireSource):
    """If its output has `keep`, it connects again after a break, and goes on where it was."""

    def __init__(
        self, address: str | int, token: str | None, timeout: float | None, patience: float
    ) -> None:
        self._open = functools.partial(Connection, address, token, timeout)
        self._patience = patience
        self._run: str | None = None  # Only an output with keep tells one.
        self._next_sample: int | None = None
        self._had: list[Message] = []  # Since the results or the gap that end there.
        self._hop, self._in_segment, self._is_resuming = 1, False, False
        self._tcp = self._open()
        super().__init__(self._tcp)

    def resume_from(self, sample: int | None) -> None:
        """What comes until the daemon has answered is passed over."""
        self._is_resuming = True
        self._tcp.say({"type": "resume", "first_sample": sample})

    def receive(self, timeout: float | None) -> Received:
        while True:
            try:
                received = super().receive(timeout)
                if self._is_news(received.message):
                    return received
            except (OSError, EOFError) as error:
                # A time-out of the kernel's has a number, and means that the peer has vanished.
                if self._run is None or (isinstance(error, TimeoutError) and not error.errno):
                    raise
                self._connect_again(error)

    def _connect_again(self, cause: Exception) -> None:
        deadline, pause = time.monotonic() + self._patience, 0.01
        while True:
            self._tcp.close()
            try:
                self._connection = self._tcp = self._open()
                super().receive(GREETING_SECONDS)  # The description will come again.
                run = super().receive(GREETING_SECONDS).message.get("run")
                is_lost = run != self._run and (self._in_segment or run is None)
                if not is_lost:
                    self.resume_from(self._next_sample if run == self._run else None)
                break
            except (OSError, EOFError):
                if time.monotonic() > deadline:
                    self._run = None
                    raise ConnectionError(f"lost {self.address}, and could not resume") from cause
                time.sleep(pause := min(2 * pause, 1))
        if is_lost:
            self._run = None
            raise ConnectionError(f"{self.address} has started again, and results are lost")
        if run != self._run:
            self._run, self._next_sample = run, None

    def _is_news(self, message: Message) -> bool:
        kind = message["type"]
        if kind == "position":
            self._run = message["run"]
            self._next_sample = message.get("next_sample", self._next_sample)
        if self._is_resuming:
            self._is_resuming = kind != "resumed"
            return False
        if kind == "goodbye":
            self._run = None
        elif kind == "description":
            self._hop = message["hop"]
        elif kind in ("data", "gap"):
            samples = message.get("samples") or message["count"] * message["frames"] * self._hop
            self._next_sample, self._had = message["first_sample"] + samples, []
            self._in_segment |= kind == "data"
        elif self._run is not None:
            if message in self._had:
                return False
            self._had.append(message)
        self._in_segment &= kind != "end"
        return True


def first_description(source: Source) -> Message:
    try:
        message = source.receive(GREETING_SECONDS).message
    except (TimeoutError, EOFError):
        message = {"type": None}
    if message["type"] != "description":
        raise Refused(
            f"{source.address} sends no description: "
            "it is an input, the http address or a raw output"
        )
    return message
