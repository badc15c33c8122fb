"""Stands before a NATS server, and answers for message ids as a cluster of later servers does."""

import contextlib
import json
import re
import socket
import threading

from harness import connect

# What a cluster says of an id that it has noted, but whose message it has not stored.
NOT_STORED = {
    "2.10": {"stream": "any", "seq": 0, "duplicate": True},
    "2.11": {
        "error": {"code": 409, "err_code": 10158, "description": "duplicate id is in process"},
        "stream": "any",
        "seq": 0,
    },
}


def commands(link):
    """Yields the words of each command of the protocol, and all its bytes."""
    with link.makefile("rb") as file:
        while line := file.readline():
            words = line.split()
            has_body = words[0] in (b"PUB", b"HPUB", b"MSG", b"HMSG")
            yield words, line + (file.read(int(words[-1]) + 2) if has_body else b"")


class Proxy:
    """It remembers each id that the server has refused, and never passes that id on again.

    `first_try` may also spoil the first try of every message. With "lost" the server never sees
    that try, and with "slow" it stores it. Either way the client is told that it is not stored.
    """

    def __init__(self, server, version, first_try=None):
        self.server, self.first_try = server, first_try
        self.answer = json.dumps(NOT_STORED[version]).encode()
        self.seen, self.refused, self.ids_by_inbox = set(), set(), {}
        self.false_answers = self.sent_together = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"nats://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = self.listener.accept()[0], connect(self.server.address)
                for way in ((*ends, self.from_client), (*ends[::-1], self.from_server)):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.relay, args=way, daemon=True).start()

    @staticmethod
    def relay(source, sink, change):
        with contextlib.suppress(OSError), sink:
            for words, command in commands(source):
                sink.sendall(change(words, command))

    def from_client(self, words, command):
        if words[0] != b"HPUB":
            return command
        inbox, name = words[2], re.search(rb"Nats-Msg-Id: (\S+)", command)[1]
        spoiled = self.first_try if name not in self.seen else None
        self.seen.add(name)
        self.sent_together += b"Nats-Expected-Last-Sequence" in command
        if name not in self.refused and not spoiled:
            self.ids_by_inbox[inbox] = name
            return command
        self.false_answers += 1
        # The server carries the answer to the client's inbox, like any other message.
        answer = b"PUB %b %d\r\n%b\r\n" % (inbox, len(self.answer), self.answer)
        return answer + (command.replace(inbox, b"nobody", 1) if spoiled == "slow" else b"")

    def from_server(self, words, command):
        if words[0] == b"MSG" and re.search(rb'"err_code":1007[17]', command):
            self.refused.add(self.ids_by_inbox[words[1]])
        return command

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
