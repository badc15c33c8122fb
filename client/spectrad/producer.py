"""The producer's side of a `shared_memory` input. client/c/spectrad.h has the same in C."""

import ctypes
import mmap
import os
import socket
import struct
import weakref

import numpy as np
from numpy.typing import NDArray

from .pages import map_at, unmap

GREETING = struct.Struct("7q")
REQUEST = struct.Struct("3q")
ROOM = struct.Struct("2q")
WAIT, _ASK, COMMIT, _GAP, END = range(5)


class Producer:
    """It never waits by itself, so that its owner can read results meanwhile."""

    def __init__(self, path: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.connect(path)
        greeting, (file,), _, _ = socket.recv_fds(self.socket, 1024, 1, socket.MSG_CMSG_CLOEXEC)
        _, size, sample_bytes, _, granule, most_samples, _ = GREETING.unpack_from(greeting)
        self.sample_bytes: int = sample_bytes
        self.granule: int = granule
        self.most_samples: int = most_samples
        self.room = 0
        """The samples that can be written now."""
        self._size, self._offset = size, 0
        self._committed: int | None = None  # Since it asked for room, while that is unanswered.
        try:
            # The ring is mapped twice, end to end, so that every range of it is contiguous.
            address = map_at(None, 2 * size, mmap.MAP_SHARED, file)
            map_at(address + size, size, mmap.MAP_SHARED, file)
        finally:
            os.close(file)
        memory = (ctypes.c_uint8 * (2 * size)).from_address(address)
        weakref.finalize(memory, unmap, address, 2 * size)
        self.ring = memoryview(memory)

    def next_bytes(self, samples: int) -> NDArray[np.uint8]:
        return np.frombuffer(self.ring, np.uint8, samples * self.sample_bytes, self._offset)

    def ask(self, samples: int) -> None:
        """When there is room for so many, the socket has an answer for `hear`."""
        if self._committed is None:
            self.socket.send(REQUEST.pack(WAIT, samples, 0))
            self._committed = 0

    def hear(self) -> None:
        if not (answer := self.socket.recv(ROOM.size)):
            raise EOFError
        self.room, self._committed = ROOM.unpack(answer)[1] - (self._committed or 0), None

    def commit(self, samples: int) -> None:
        self.socket.send(REQUEST.pack(COMMIT, samples, 0))
        self.room -= samples
        self._offset = (self._offset + samples * self.sample_bytes) % self._size
        if self._committed is not None:
            self._committed += samples

    def end_segment(self) -> None:
        self.socket.send(REQUEST.pack(END, 0, 0))
