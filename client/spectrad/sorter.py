"""Turns a product's messages, in the order in which a pool stored them, back into one daemon's."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from .connection import Message

MOST_HELD_BYTES = 1 << 30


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
    source: str = ""
    next_sample: int = 0

    def add(self, label: Message, part: bytes) -> Iterator[bytes]:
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
                yield from self._give(wholes[0][0].label, wholes[0][1])
        self.next = max(self.next, label["floor"])

    def _give(self, label: Message, body: bytes) -> Iterator[bytes]:
        missed = label["first_sample"] - self.next_sample if label["source"] == self.source else 0
        if missed < 0:
            return
        if missed > 0:
            gap = {"first_sample": self.next_sample, "samples": missed, "cause": "slow_reader"}
            yield json.dumps({"type": "gap", **gap}).encode() + b"\n"
        self.source, self.next_sample = label["source"], label["first_sample"] + label["samples"]
        yield body
