"""Results from a `listen` output, or from a broker."""

from collections.abc import Iterator

import numpy as np

from .broker import Login
from .connection import Connection, Message, Refused
from .feed import Feed
from .messages import Description, End, Event, Gap, Result

GREETING_SECONDS = 5


class Reader:
    """It is connected from when it is made. Iterating gives results, until the daemon stops."""

    def __init__(self, connection: Connection | Feed, timeout: float | None = None) -> None:
        self._connection = connection
        self._timeout = timeout
        self._messages = self._listen()
        self.gaps: list[Gap] = []
        """Those since the last result."""
        try:
            self._description = self._greeting() if isinstance(connection, Connection) else None
        except BaseException:
            self.close()
            raise

    @property
    def description(self) -> Description:
        """The latest. From a broker it comes with the first message, which this waits for."""
        if self._description is None:
            self._description = Description.parse(self._connection.hear(self._timeout))
        return self._description

    def __iter__(self) -> "Reader":
        return self

    def __next__(self) -> Result:
        return next(message for message in self._messages if isinstance(message, Result))

    def messages(self) -> Iterator[Result | Gap | End | Event]:
        """Results, and also each gap, event and end of a segment as it comes."""
        return self._messages

    def events(self) -> Iterator[Event]:
        """The onset and the end of each signal. Results are passed over."""
        return (message for message in self._messages if isinstance(message, Event))

    def segment(self) -> list[Result]:
        """The results up to the next end of a segment."""
        results = []
        for message in self._messages:
            if isinstance(message, End):
                break
            if isinstance(message, Result):
                results.append(message)
        return results

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _greeting(self) -> Description:
        try:
            message = self._connection.hear(GREETING_SECONDS)
        except (TimeoutError, EOFError):
            message = {"type": None}
        if message["type"] != "description":
            raise Refused(
                f"{self._connection.address} sends no description: "
                "it is an input, the http address or a raw output"
            )
        return Description.parse(message)

    def _listen(self) -> Iterator[Result | Gap | End | Event]:
        in_segment = False
        with self:
            while True:
                try:
                    message = self._connection.hear(self._timeout)
                except EOFError:
                    break
                payload = self._connection.payload(message.get("bytes", 0))
                if message["type"] == "description":
                    self._description = Description.parse(message)
                elif message["type"] == "data":
                    in_segment = True
                    yield from self._results(message, payload)
                elif message["type"] == "gap":
                    self.gaps.append(Gap.parse(message))
                    yield self.gaps[-1]
                elif message["type"] == "event":
                    yield Event.parse(message, self.description)
                elif message["type"] == "end":
                    in_segment = False
                    yield End(message["next_sample"], message["unused_samples"])
        if in_segment:
            raise ConnectionError(
                f"{self._connection.address} closed before the end of the segment"
            )

    def _results(self, message: Message, payload: bytearray) -> Iterator[Result]:
        description, count, frames = self.description, message["count"], message["frames"]
        values = np.frombuffer(payload, description.dtype).reshape(count, *description.shape)
        later = np.arange(count, dtype=np.int64) * frames * description.hop
        for one, samples, time in zip(
            values, later, description.times(message, later), strict=True
        ):
            gaps, self.gaps = tuple(self.gaps), []
            yield Result(
                one,
                description,
                message["first_sample"] + int(samples),
                frames,
                time,
                message["clock"],
                gaps,
            )


def read(
    address: str | int,
    *,
    token: str | None = None,
    timeout: float | None = None,
    login: Login | None = None,
    from_start: bool = False,
) -> Reader:
    """Connects to a `listen` output such as "127.0.0.1:7101", or to "nats://HOST/STREAM/PRODUCT".

    `timeout` is the longest silence, in seconds, before TimeoutError. With `from_start`, a broker
    gives all that it still has, and not only what comes from now on.
    """
    if str(address).lower().startswith(("nats://", "tls://")):
        return Reader(Feed(str(address), login or Login(token=token), from_start), timeout)
    if login or from_start:
        raise ValueError("login and from_start are only for an address that begins with nats://")
    return Reader(Connection(address, token, timeout), timeout)
