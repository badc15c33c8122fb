"""A TCP connection to the daemon, on which lines of JSON go to and fro."""

import json
import socket
from typing import Any

Message = dict[str, Any]

LONGEST_LINE = 2 << 20


class Refused(Exception):
    """The daemon has said why it will not go on, or the peer is not what was asked for."""


class Connection:
    def __init__(self, address: str | int, token: str | None, timeout: float | None) -> None:
        host, _, port = str(address).rpartition(":")
        if not port.isdigit():
            raise ValueError(f"{address!r} is not an address such as '127.0.0.1:7101'")
        self.address = address
        self.socket = socket.create_connection(
            (host.strip("[]") or "127.0.0.1", int(port)), timeout
        )
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._unread = bytearray()
        if token is not None:
            self.say({"type": "hello", "token": token.strip()})

    def say(self, message: Message, payload: bytes | memoryview = b"") -> None:
        self.socket.sendall(json.dumps(message).encode() + b"\n")
        self.socket.sendall(payload)

    def hear(self, timeout: float | None) -> Message:
        """Raises TimeoutError if no whole line comes, and EOFError if the peer has closed."""
        before = self.socket.gettimeout()
        self.socket.settimeout(timeout)
        try:
            while (end := self._unread.find(b"\n")) < 0 and len(self._unread) < LONGEST_LINE:
                if not (piece := self.socket.recv(4096)):
                    raise self._cut_short() if self._unread else EOFError
                self._unread += piece
        except BlockingIOError:
            raise TimeoutError from None
        finally:
            self.socket.settimeout(before)
        try:
            message: Message = json.loads(self._unread[:end])
            kind = message["type"]
        except (ValueError, KeyError, TypeError):
            raise Refused(f"{self.address} does not send spectrad's lines of JSON") from None
        del self._unread[: end + 1]
        if kind == "error":
            raise Refused(f"{self.address}: {message.get('reason')}")
        return message

    def payload(self, size: int) -> bytearray:
        payload = bytearray(size)
        done = min(size, len(self._unread))
        payload[:done] = self._unread[:done]
        del self._unread[:done]
        while done < size:
            if not (more := self.socket.recv_into(memoryview(payload)[done:])):
                raise self._cut_short()
            done += more
        return payload

    def _cut_short(self) -> ConnectionError:
        return ConnectionError(f"{self.address} closed in the middle of a message")
