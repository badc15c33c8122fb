"""`multiply` and `subtract`, and the tables that they read."""

import io

import numpy as np
import pytest
from harness import product, send, stream
from model import Stage
from reference import assert_close, encode, frames_of, noise

DATA, VALUES = encode(noise(np.random.default_rng(2), 2, 640), "cf64_le")
X = frames_of(VALUES, 64)


class Table(Stage):
    """A subclass has `operate`, and the `size` of the numbers that suit a signal."""

    def apply(self, signal, file):
        x = self.operate(signal.x, np.load(file))
        became_complex = np.iscomplexobj(x) and not signal.is_complex
        return signal.but(x=x, quantity="amplitude" if became_complex else signal.quantity)

    def draw(self, signal, dice):
        shape = [dice.pick([1, length]) for length in signal.x.shape[1:]]
        if dice.in_slabs:  # A whole table would not fit the device.
            shape[dice.number(1, len(shape) - 1)] = 1
        shape = shape[dice.number(0, len(shape) - 1) :]
        values = noise(dice.random, 1, int(np.prod(shape)), dice.chance(0.5))
        return dice.save(self.size(signal) * values.reshape(shape))

    def draw_change(self, signal, options, dice):
        old = np.load(options)
        values = noise(dice.random, 1, old.size, np.iscomplexobj(old)).reshape(old.shape)
        return {"file": dice.save(self.size(signal) * values)}


class Multiply(Table):
    name, operate = "multiply", np.multiply

    def size(self, signal):
        return 1


class Subtract(Table):
    name, operate = "subtract", np.subtract

    def size(self, signal):
        return np.abs(signal.x).mean()


def saved(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), **options)
    return file.getvalue()


def test_tables_however_numpy_saves_them(serve, tmp_path):
    table = np.arange(2 * 4 * 16).reshape(2, 4, 16) % 7
    types = ["u1", "i1", ">u2", "<i2", ">i4", "<u4", "<i8", ">u8", ">f4", "<f8", ">c8", "<c16"]
    files = [saved(table.astype(name)) for name in types]
    files += [saved(np.asfortranarray(table)), saved(table[None], version=(2, 0))]
    files += [saved(table > 3), saved(np.float64(2.5))]
    for index, content in enumerate(files):
        (tmp_path / f"{index}.npy").write_bytes(content)
    products = {f"p{n}": product([{"multiply": f"../{n}.npy"}], [4, 16]) for n in range(len(files))}
    daemon = serve(stream(products, format="cf64_le", channels=2))
    send(daemon.input(), DATA)
    for name, content in zip(products, files, strict=True):
        expected = X.reshape(10, 2, 4, 16) * np.load(io.BytesIO(content))
        assert_close(daemon.reader("s", name).segment().results, expected)


BAD_TABLES = {
    "not a .npy file": b"1,2,3\n4,5,6\n",
    "is cut short": saved(np.ones(16))[:-1],
    "has more than": saved(np.ones(16)) * 2,
    "at [2, 5] is NaN or infinite": saved(np.where(np.arange(128).reshape(8, 16) == 37, np.inf, 1)),
    "not integers, float32": saved(np.array(["a"])),
    "no values": saved(np.ones(0)),
    "past the limit": saved(np.ones(16)).replace(b"(16,), }" + b" " * 9, b"(16000000000,), }"),
    "stage 1, subtract, got real values of shape [8, 16], and needs a table that broadcasts to "
    "[1, 8, 16], with the channels first; its table is [16, 8]": saved(np.ones((16, 8))),
}


@pytest.mark.parametrize("message", BAD_TABLES)
def test_a_bad_table_is_refused(check, tmp_path, message):
    (tmp_path / "t.npy").write_bytes(BAD_TABLES[message])
    assert message in check("[subtract: t.npy]").stderr
