"""Prints the peak of each spectrum from a spectrad output: read_spectra.py HOST PORT"""

import json
import socket
import sys

import numpy as np


def main(host: str, port: int) -> None:
    with socket.create_connection((host, port)) as connection, connection.makefile("rb") as wire:
        for line in wire:
            message = json.loads(line)
            payload = wire.read(message.get("bytes", 0))
            if message["type"] == "description":
                dtype, shape, axis = message["dtype"], message["shape"], message["axes"][-1]
                steps = np.roll(np.arange(axis["size"]), axis["roll"])
                frequencies = axis["start"] + axis["step"] * steps
            elif message["type"] == "data":
                for result in np.frombuffer(payload, dtype).reshape(-1, *shape):
                    print(f"{result[0].max():.3f} at {frequencies[result[0].argmax()]} Hz")
            elif message["type"] == "gap":
                print(f"lost {message['samples']} samples: {message['cause']}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
