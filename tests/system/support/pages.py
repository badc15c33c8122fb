"""What the tests of the live page share."""

import numpy as np
from harness import ANY_PORT, product, send

SPECTRUM = ["fft", {"power": "spectrum"}]


def unread(stages, frame, **keys):
    return product(stages, frame, [{"listen": ANY_PORT}], **keys)


def show(browser, daemon, samples, name="s"):
    browser.shows("facts", "values")
    send(daemon.input(name), samples.tobytes())


def pixels(browser, y):
    row = f"plot.getContext('2d').getImageData(62, {y}, plot.width - 76, 1).data"
    return np.reshape(browser.run(f"return Array.from({row})"), (-1, 4))
