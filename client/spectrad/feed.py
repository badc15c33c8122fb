"""A product's messages from a NATS broker, in order and once each."""

import io
import json
import logging
import re
import time
from collections import deque

from .broker import Broker, Login
from .connection import Message, Refused
from .sorter import Sorter


class Feed:
    """It is heard as a Connection is. Once it is made, the broker is tried for ever."""

    def __init__(self, address: str, login: Login, from_start: bool) -> None:
        match = re.fullmatch(r"(nats|tls)://([^/@]+)/([\w.-]+)/([\w.-]+)", address, re.I | re.A)
        if not match:
            raise ValueError("a broker's address is written as nats://HOST:4222/STREAM/PRODUCT")
        self.address = address
        stream, product = (name.replace(".", "~") for name in (match[3], match[4]))
        self._subject = f"spectrad.results.{stream}.{product}"
        self._name = self._subject.replace(".", "+")
        self._queue = f"spectrad+pieces+{stream}"
        self._broker = Broker(match[2].split(","), match[1].lower() == "tls", login)
        self._sorter = Sorter()
        self._parcels: deque[bytes] = deque()
        self._unread = io.BytesIO()
        self._sequence, self._mark, self._next_check, self._trouble = 1, "", 0.0, ""
        try:
            if (info := self._broker.ask(f"STREAM.INFO.{self._name}")) and not from_start:
                self._sequence = info["state"]["last_seq"] + 1
                self._mark = info["config"].get("description", "")
                self._skip_pieces_that_are_out()
        except BaseException:
            self.close()
            raise

    def hear(self, timeout: float | None) -> Message:
        began = time.monotonic()
        while not (line := self._unread.readline()):
            if self._parcels:
                self._unread = io.BytesIO(self._parcels.popleft())
            elif not self._try_fetch():
                if timeout is not None and time.monotonic() - began > timeout:
                    raise TimeoutError(
                        f"{self.address}: {self._trouble or 'no results'} for {timeout:g} s"
                    )
                time.sleep(0.25 if self._trouble else 0.02)
        message: Message = json.loads(line)
        return message

    def payload(self, size: int) -> bytearray:
        return bytearray(self._unread.read(size))

    def close(self) -> None:
        self._broker.close()

    def _skip_pieces_that_are_out(self) -> None:
        info = self._broker.ask(f"STREAM.INFO.{self._queue}")
        if info and (consumer := self._broker.ask(f"CONSUMER.INFO.{self._queue}.pool")):
            series = json.loads(info["config"]["description"])["series"]
            self._sorter.series[series].next = consumer["delivered"]["stream_seq"] + 1

    def _try_fetch(self) -> bool:
        try:
            found = self._fetch()
        except OSError as error:
            if self._trouble != str(error):
                logging.getLogger("spectrad").warning("%s: %s; trying again", self.address, error)
            self._trouble = str(error)
            return False
        self._trouble = ""
        return found

    def _fetch(self) -> bool:
        if self._trouble or time.monotonic() > self._next_check:
            queue = self._sorter.is_waiting and self._broker.ask(f"STREAM.INFO.{self._queue}")
            if not (info := self._broker.ask(f"STREAM.INFO.{self._name}")):
                raise ConnectionError(f"the broker has nothing under {self._subject} yet")
            mark = info["config"].get("description", "")
            if mark != self._mark or info["state"]["last_seq"] + 1 < self._sequence:
                self._sequence, self._mark = 1, mark  # It has been made anew.
            self._next_check = time.monotonic() + 1
            # What had left the queue, and is not among the results read since, has made way.
            if queue and self._sequence > info["state"]["last_seq"]:
                series = json.loads(queue["config"]["description"])["series"]
                self._parcels.extend(self._sorter.raise_floor(series, queue["state"]["first_seq"]))
        wanted = {"seq": self._sequence, "next_by_subj": self._subject}
        headers, part = self._broker.request(f"DIRECT.GET.{self._name}", wanted)
        if headers[""]:
            return False
        self._sequence = int(headers["Nats-Sequence"]) + 1
        label = json.loads(headers.get("Spectrad", "{}"))
        if label.get("version") != 1:
            raise Refused(
                f"a message of {self._subject} is not spectrad's, or needs a later client"
            )
        self._parcels.extend(self._sorter.add(label, part))
        return True
