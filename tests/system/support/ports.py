"""Ports for a test that needs the number before its server starts, or after it has ended.

A number that the kernel has chosen will not do: once it is closed, the next bind to port 0 or the
next outgoing connection may get it. These lie below the kernel's usual choice, and each process
takes them from blocks that it has claimed, so that tests can run side by side.
"""

import itertools
import socket
from contextlib import ExitStack

BLOCKS = range(11000, 16000, 100)


def can_bind(unbound, address):
    try:
        unbound.bind(address)
    except OSError:
        return False
    return True


def is_unused(port):
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        return can_bind(tcp, ("", port)) and can_bind(udp, ("", port))


def own_ports():
    with ExitStack() as claims:  # An abstract socket's name is free again when its process ends.
        for first in BLOCKS:
            claim = claims.enter_context(socket.socket(socket.AF_UNIX))
            if can_bind(claim, f"\0spectrad-test-ports-{first}"):
                yield from filter(is_unused, range(first, first + BLOCKS.step))


OWN_PORTS = own_ports()


def free_ports(count):
    ports = list(itertools.islice(OWN_PORTS, count))
    assert len(ports) == count, f"all ports from {BLOCKS.start} to {BLOCKS.stop} are taken"
    return ports
