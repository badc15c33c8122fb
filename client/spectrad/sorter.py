"""Turns a product's messages, in the order in which a pool stored them, back into one daemon's."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from .connection import Message

MOST_HELD_BYTES = 1 << 30
MOST_SOURCES = 1024


@dataclass
class Parcel:
    label: Message
    parts: dict[int, bytes] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(map(len, self.parts.values()))

    def whole(self) -> bytes | None:
        parts, size = [], 0
        while part := self.parts.get(size):
            parts.append(part)
            size += len(part)
        return b"".join(parts) if size == self.label["bytes"] else None


@dataclass
class Series:
    next: int = 0
    held: dict[int, dict[int, Parcel]] = field(default_factory=lambda: defaultdict(dict))
    """By number and length: two tries may differ."""
    held_bytes: int = 0

    def add(self, label: Message, part: bytes) -> Iterator[tuple[Message, bytes]]:
        if label["number"] >= self.next:
            parcel = self.held[label["number"]].setdefault(label["bytes"], Parcel(label))
            self.held_bytes += len(part) - len(parcel.parts.get(label["offset"], b""))
            parcel.parts[label["offset"]] = part
        while self.held:
            number = min(self.held)
            is_full = self.held_bytes > MOST_HELD_BYTES and len(self.held) > 1
            if number > max(self.next, label["floor"]) and not is_full:
                break
            wholes = [(one, body) for one in self.held[number].values() if (body := one.whole())]
            if not wholes and number >= label["floor"] and not is_full:
                break
            self.held_bytes -= sum(one.size for one in self.held.pop(number).values())
            self.next = number + 1
            if wholes:
                yield wholes[0][0].label, wholes[0][1]
        self.next = max(self.next, label["floor"])


def _line(**message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


class Sorter:
    def __init__(self) -> None:
        self.series: dict[str, Series] = defaultdict(Series)
        self._source = ""
        self._next_samples: dict[str, int] = {}

    def add(self, label: Message, part: bytes) -> Iterator[bytes]:
        """Gives the messages that are now in order."""
        for place, body in self.series[label["series"]].add(label, part):
            source, first = place["source"], place["first_sample"]
            if first < self._next_samples.get(source, 0):
                continue
            if source != self._source:
                yield from self._turn_to(source, first)
            if first > (due := self._next_samples[source]):
                yield _line(type="gap", first_sample=due, samples=first - due, cause="slow_reader")
            self._next_samples[source] = first + place["samples"]
            yield body

    def _turn_to(self, source: str, first: int) -> Iterator[bytes]:
        """A feeder that was reloaded goes on counting. Any other leaves the last without an end."""
        due = self._next_samples.get(self._source, first)
        goes_on = source not in self._next_samples and first >= due
        if not goes_on:
            yield _line(type="end", next_sample=due, unused_samples=0, if_open=True)
        if len(self._next_samples) >= MOST_SOURCES:
            self._next_samples.clear()
        self._source = source
        self._next_samples.setdefault(source, due if goes_on else 0)
