"""Mappings at a given address, which Python's own `mmap` cannot make."""

import ctypes
import mmap
import os
from typing import Any

from numpy.typing import NDArray

MAP_FIXED = 0x10


def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc


def map_at(address: int | None, size: int, flags: int, file: int = -1) -> int:
    flags |= MAP_FIXED if address else 0
    mapped: int = _libc().mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, file, 0)
    if mapped == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return mapped


def unmap(address: int, size: int) -> None:
    _libc().munmap(address, size)


def make_private(values: NDArray[Any]) -> None:
    """Puts pages of this process's own in the place of the shared ones under those values."""
    first = values.ctypes.data // mmap.PAGESIZE * mmap.PAGESIZE
    size = values.ctypes.data + values.nbytes - first
    size += -size % mmap.PAGESIZE
    copy = ctypes.create_string_buffer(size)
    ctypes.memmove(copy, first, size)
    map_at(first, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    ctypes.memmove(first, copy, size)
