"""A sender of the framed protocol that is written from the manual, and the stream that it feeds."""

import json

import numpy as np
from harness import connect, product, stream
from reference import encode, noise

DENSITY = [{"window": "hann"}, "fft", {"power": "density"}]
SAMPLES = 2**20
DATA, VALUES = encode(noise(np.random.default_rng(7), 1, SAMPLES), "ci8")


class Sender:
    def __init__(self, address=None, connection=None):
        self.socket = connection or connect(address)
        self.file = self.socket.makefile("rb")
        self.ack = self.next()

    def next(self):
        return json.loads(self.file.readline())

    def say(self, payload=b"", **message):
        self.socket.sendall(json.dumps(message).encode() + b"\n" + payload)

    def data(self, first, end, shift=0, **keys):
        payload = DATA[2 * first : 2 * end]
        self.say(payload, type="data", first_sample=first + shift, bytes=len(payload), **keys)

    def until(self, **least):
        while any(self.ack[key] < value for key, value in least.items()):
            self.ack = self.next()
        return self.ack

    def reason(self):
        *_, last = map(json.loads, self.file.readlines())
        assert last["type"] == "error"
        return last["reason"]

    def close(self):
        self.file.close()
        self.socket.close()


def framed(frames=64, outputs=None, **keys):
    chain = product([*DENSITY, {"average": frames}], outputs=outputs)
    return stream(chain, **{"format": "ci8", "protocol": "framed", **keys})
