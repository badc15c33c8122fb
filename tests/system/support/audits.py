"""What mishaps.py holds a daemon to: its results, its files and its health."""

import http.client
import threading
import time

import numpy as np
import spectrad as client
from harness import PATIENCE, wait_for
from load import Background


def samples_of(spectra):
    return np.round(np.fft.ifft(np.asarray(spectra, complex)))


class ResultAudit(Background):
    """Each result, gap and end has to begin where the last left off, and each result be right."""

    def __init__(self, source, address):
        self.source, self.is_broker = source, address.startswith("nats:")
        self.reader = client.read(address, timeout=PATIENCE, from_start=self.is_broker)
        self.next = self.results = self.lost = self.stuck_until = 0
        self.rows = set()  # The first sample of each result.
        super().__init__()

    def run(self):
        with self.reader:
            for message in self.reader.messages():
                self.take(message)
                if self.is_broker and isinstance(message, client.End) and self.has_all():
                    return
                while time.monotonic() < self.stuck_until:
                    time.sleep(0.02)

    def take(self, message):
        place = self.source.name, self.next, message
        if isinstance(message, client.End):
            assert message.next_sample - message.unused_samples == self.next, place
            assert 0 <= message.unused_samples < self.reader.description.shape[-1], place
            self.next = message.next_sample
            return
        assert message.first_sample == self.next, place
        if isinstance(message, client.Gap):
            self.next += message.samples
            self.lost += message.samples
            return
        self.source.judge(samples_of(message.values), self.next, message.description.frequencies[0])
        self.rows.add(self.next)
        self.next += message.values.size
        self.results += 1

    def has_all(self, but=0):
        return self.source.outcome.done() and self.next + but >= (self.source.total or 0)

    def wait_for_all(self, but):
        self.stuck_until = 0
        wait_for(lambda: self.check() or self.has_all(but))

    def conclude(self):
        self.outcome.result(PATIENCE)
        assert self.source.total in (None, self.next), (self.source.name, self.source.total)
        assert self.results > 0, self.source.name


def audit_files(audit, folder, is_whole):
    """The files have the results that the reader got, or a gap in their place. Only a file that
    ended on a full disk, and so is not `is_whole`, may lack the note of a gap."""
    rows, gaps = [], []
    for path in folder.glob(f"{audit.source.name}*.npy"):
        file = client.load(path)
        for first, spectrum in zip(file.first_samples, file.values, strict=True):
            audit.source.judge(samples_of(spectrum), first, file.frequencies[0])
        rows += file.first_samples.tolist()
        gaps += [range(gap.first_sample, gap.first_sample + gap.samples) for gap in file.gaps]
    assert len(rows) == len(set(rows)) and set(rows) <= audit.rows, audit.source.name
    unexplained = [row for row in audit.rows - set(rows) if not any(row in gap for gap in gaps)]
    assert not (is_whole and unexplained), (audit.source.name, sorted(unexplained))


class HealthWatch(Background):
    """Whenever a stream's counters show a new loss, that stream has to have a problem."""

    def __init__(self, daemon):
        self.daemon, self.ending = daemon, threading.Event()
        super().__init__()

    def reloads(self):
        return self.check() or self.daemon.health()["reloads"]

    def run(self):
        before, asked_at = None, 0
        while not self.ending.wait(0.05):
            began, process = time.monotonic(), self.daemon.process
            try:
                health = self.daemon.health()
            except (OSError, http.client.HTTPException):  # A restart has cut the request off.
                continue
            is_comparable = before and before[0] is process is self.daemon.process
            if is_comparable and time.monotonic() - asked_at < 10:
                self.compare(before[1], health)
            before, asked_at = (process, health), began

    def compare(self, before, now):
        for old, new in zip(before["streams"], now["streams"], strict=False):
            keys = ["samples_dropped", "samples_failed"]
            assert all(new[key] >= old[key] for key in [*keys, "bytes_discarded"]), (old, new)
            # What rtl_tcp sends while it settles is a problem only for as long as it does.
            settles = "rtl_tcp" in new["input"] and new["bytes_discarded"] > 0
            if any(new[key] > old[key] for key in keys) and not settles:
                assert now["status"] != "ok", (old, new)
                assert any(one.startswith(f"{new['name']}: ") for one in now["problems"]), now

    def end(self):
        self.ending.set()
        self.outcome.result(PATIENCE)
