"""The ports that tests reserve."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
from ports import free_ports, is_unused


def test_no_port_is_given_twice_in_one_process_or_in_two():
    ours = free_ports(3) + free_ports(3)
    code = "from ports import free_ports; print(*free_ports(150))"
    theirs = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    assert len({*ours, *map(int, theirs.split())}) == 156


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_another_programs_port_does_not_count_as_unused(kind):
    (port,) = free_ports(1)
    with socket.socket(type=kind) as other:
        other.bind(("127.0.0.1", port))
        assert not is_unused(port)
    assert is_unused(port)
