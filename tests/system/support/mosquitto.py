"""A real Mosquitto on the loopback, and its own subscriber."""

import json
import subprocess

from harness import connect, needs, wait_for
from ports import free_ports

needs_mosquitto = needs("mosquitto", "mosquitto_sub")


class Mosquitto:
    """It keeps its subscribers' messages across a restart."""

    def __init__(self, folder, settings="allow_anonymous true", flags=()):
        (self.port,) = free_ports(1)
        self.path, self.flags = (
            folder / "mosquitto.conf",
            ["-h", "localhost", "-p", str(self.port), *flags],
        )
        self.path.write_text(
            f"user root\npersistence true\npersistence_location {folder}/\nmax_queued_messages 0\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )
        self.start()
        self.subscribe("-E")

    def start(self):
        def listens():
            try:
                return connect(f"127.0.0.1:{self.port}").close() or True
            except ConnectionRefusedError:
                return False

        self.process = subprocess.Popen(["mosquitto", "-c", self.path], stderr=subprocess.DEVNULL)
        wait_for(listens)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def subscribe(self, *flags):
        command = [
            "mosquitto_sub",
            *self.flags,
            "-c",
            "-i",
            "reader",
            "-q",
            "1",
            "-t",
            "#",
            "-F",
            "%r\t%t\t%p",
        ]
        printed = subprocess.run(
            [*command, *flags], capture_output=True, text=True, check=False
        ).stdout
        return [line.split("\t", 2) for line in printed.splitlines()]

    def messages(self, topic):
        """Those since the last call."""
        return [json.loads(text) for _, own, text in self.subscribe("-W", "1") if own == topic]

    def retained(self):
        return {
            topic: text
            for is_retained, topic, text in self.subscribe("-W", "1")
            if is_retained == "1"
        }
