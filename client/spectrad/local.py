"""The reader's side of a `shared_memory` output. client/c/spectrad.h has the same in C."""

import json
import mmap
import os
import select
import socket
import struct
import weakref
from collections import deque
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from .connection import Refused
from .copying import copy_into
from .pages import make_private
from .sources import Received

PROTOCOL = 101
MAP, UNMAP, LOOK, TAKEN, RELEASED = range(5)
SIGNAL = struct.Struct("4q")
PIECE = struct.Struct("3q")
COUNTS = struct.Struct("64x4q8x")  # Of a message: its pieces, its weights' pieces, and its line.

MOST_LENT = 2  # While so many messages are in use, later ones are copied.
LEAST_LENT_BYTES = 16384  # Less is copied sooner than it is lent.


class LocalSource:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.address: str | int = os.fspath(path)
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            self.socket.connect(os.fspath(path))
        except OSError as error:
            self.socket.close()
            error.filename = self.address
            raise
        self._poll = select.poll()
        self._poll.register(self.socket, select.POLLIN)
        self._maps: dict[int, mmap.mmap] = {}
        self._lent: dict[int, weakref.ref[NDArray[np.uint8]]] = {}
        self._events: deque[Received] = deque()
        self._process = os.getpid()

    def receive(self, timeout: float | None) -> Received:
        while not self._events:
            if timeout is not None and not self._poll.poll(1000 * timeout):
                raise TimeoutError
            try:
                packet, files, _, _ = socket.recv_fds(self.socket, 1024, 1, socket.MSG_CMSG_CLOEXEC)
            except ConnectionResetError:
                continue  # It comes ahead of the daemon's last words.
            try:
                if (sheet := self._follow(packet, files)) is not None:
                    return self._read(sheet)
            finally:
                for file in files:
                    os.close(file)
        return self._events.popleft()

    def close(self, may_be_overwritten: bool = True) -> None:
        """Results that are still in use become copies, at the same addresses, if they have to."""
        lent = [
            values for reference in list(self._lent.values()) if (values := reference()) is not None
        ]
        self._lent.clear()
        for values in lent if may_be_overwritten else ():
            make_private(values)
        self._maps.clear()
        self.socket.close()

    def _follow(self, packet: bytes, files: list[int]) -> int | None:
        """Returns the number of the mapping that holds a message, if the signal is for one."""
        if not packet:
            raise EOFError
        if len(packet) != SIGNAL.size or SIGNAL.unpack(packet)[0] != PROTOCOL:
            raise Refused(f"{self.address} is not a shared_memory output that this client knows")
        _, kind, number, size = SIGNAL.unpack(packet)
        if kind == MAP:
            self._maps[number] = mmap.mmap(files[0], size, prot=mmap.PROT_READ)
        elif kind == UNMAP:
            del self._maps[number]
        return int(number) if kind == LOOK else None

    def _read(self, number: int) -> Received:
        sheet = self._maps[number]
        count, weight_count, line, line_bytes = COUNTS.unpack_from(sheet)
        pieces = [
            np.frombuffer(self._maps[where], np.uint8, size, offset)
            for where, offset, size in PIECE.iter_unpack(sheet[COUNTS.size : line])
        ]
        message, *events = map(json.loads, sheet[line : line + line_bytes].splitlines())
        self._events.extend(map(Received, events))
        weights = _joined(pieces[count:]) if weight_count else None
        lends = count == 1 and len(pieces[0]) >= LEAST_LENT_BYTES and len(self._lent) < MOST_LENT
        values = pieces[0] if lends else _joined(pieces[:count])
        # If the daemon has cut this reader off, what was just copied may have changed meanwhile.
        try:
            self.socket.send(SIGNAL.pack(PROTOCOL, TAKEN if lends else RELEASED, number, 0))
        except ConnectionError:
            raise ConnectionError(f"{self.address} has disconnected this reader") from None
        if lends:
            self._lent[number] = weakref.ref(values, lambda _: self._release(number))
        return Received(message, values, weights)

    def _release(self, number: int) -> None:
        if self._lent.pop(number, None) is not None and os.getpid() == self._process:
            with suppress(OSError):
                self.socket.send(SIGNAL.pack(PROTOCOL, RELEASED, number, 0))


def _joined(pieces: list[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    whole, done = np.empty(sum(map(len, pieces)), np.uint8), 0
    for piece in pieces:
        copy_into(whole[done : done + len(piece)], piece)
        done += len(piece)
    whole.flags.writeable = False
    return whole
