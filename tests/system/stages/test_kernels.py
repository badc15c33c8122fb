"""`kernel`: what the user's own code can use, and what is said when it is wrong."""

import json

import numpy as np
import pytest
from harness import axis_values, product, send, spectrad, stream, wait_for
from model import Stage, require
from reference import assert_close, encode, frames_of, noise, reduce

DATA, VALUES = encode(noise(np.random.default_rng(2), 2, 640), "cf64_le")
X = frames_of(VALUES, 64)
U = X.real
UNARY = ["sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "exp2", "expm1", "log1p", "cbrt"]
UNARY += ["floor", "ceil", "round", "trunc", "fabs"]
KERNELS = {
    " + ".join(f"{name}(real(x))" for name in UNARY): sum(getattr(np, name)(U) for name in UNARY),
    "asin(x.re) + acos(x.im) * atan(2) + erf(x.re) + erfc(x.re)": (
        np.arcsin(U) + np.arccos(X.imag) * np.arctan(2) + 1
    ),
    "log(abs(x)) + log2(norm(x)) + log10(i + 1) + sqrt(channel)": (
        np.log(abs(X)) + np.log2(abs(X) ** 2) + np.log10(np.arange(1, 65)) + [[0], [1]]
    ),
    "pow(x.real(), 2) + hypot(x.imag(), 1) + atan2(1, x.re) + copysign(2, imag(x))": (
        U**2 + np.hypot(X.imag, 1) + np.arctan2(1, U) + 2 * np.sign(X.imag)
    ),
    "clamp(x.re, -0.5, 0) + min(i, 3) + fmax(x.re, 0) + fmin(x.re, 0) + abs(-2)": (
        U.clip(-0.5, 0) + np.arange(64).clip(0, 3) + U + 2
    ),
    "exp(x) * conj(x) / (2 - x) - pow(x, 3) + 1 / (x + 3 * I);": (
        np.exp(X) * X.conj() / (2 - X) - X**3 + 1 / (X + 3j)
    ),
    "x * position[-1] + shape[-1] + shape[2] + position[3] + isnan(x); // no return": (
        X * np.arange(64) + 65
    ),
    "sqrt(x) + log(-x) + polar(2, arg(x)) + Complex(1, pi)": (
        np.sqrt(X) + np.log(-X) + 2 * X / abs(X) + 1 + np.pi * 1j
    ),
    "if (i % 2) return 0;\nComplex y = x;\nfor (int i = 0; i < 3; ++i) y *= x;\nreturn y; // so": (
        X**4 * (np.arange(64) % 2 == 0)
    ),
}


class Kernel(Stage):
    """The reference knows two kernels. One drops the phase, and one uses all that it is told."""

    name = "kernel"
    TO_REAL = "real(x) + imag(x) / 2"
    GAIN = "x * (a + frame % 3 + channel / 2.0 + 1.0 * i / n + 1.0 * position[0] / shape[0])"

    def apply(self, signal, code, params=None, output=None):
        x = signal.x
        if (code, output) == (self.TO_REAL, "real"):
            return signal.without_phase(x=x.real + x.imag / 2)
        assert (code, output) == (self.GAIN, None)
        _, channel, *position = np.indices(x.shape, sparse=True)
        frame = signal.places_in_segments.reshape(-1, *[1] * (x.ndim - 1))
        i = np.arange(x[0, 0].size).reshape(signal.shape)
        gain = params["a"] + frame % 3 + channel / 2 + i / i.size + position[0] / signal.shape[0]
        return signal.but(x=x * gain, signed=False)

    def draw(self, signal, dice):
        require(signal.axes)
        if signal.is_complex and dice.chance(1 / 3):
            return {"code": self.TO_REAL, "output": "real"}
        return {"code": self.GAIN, "params": {"a": dice.pick([1, 2.5])}}

    def draw_change(self, signal, options, dice):
        return {"params": {"a": dice.number(3, 99)}} if "params" in options else None


@pytest.mark.parametrize("precision", ["single", "double"])
def test_what_a_kernel_can_use(serve, device, precision):
    products = {
        f"p{index}": product([{"kernel": code}], 64, precision=precision)
        for index, code in enumerate(KERNELS)
    }
    daemon = serve(stream(products, format="cf64_le", channels=2), device)
    send(daemon.input(), DATA)
    for name, expected in zip(products, KERNELS.values(), strict=True):
        assert_close(daemon.reader("s", name).segment().results, expected + 0j, precision)


def test_frames_count_from_their_segment_and_samples_from_the_stream(serve, device):
    where = {"kernel": {"code": "Complex(frame, sample)", "output": "complex"}}
    size = {"kernel": {"code": "abs(x)", "output": "real"}}
    chains = {"frames": [where], "results": [size, {"average": 4}, where], "sizes": [size]}
    products = {name: product(chains[name], 64, overlap=32) for name in chains}
    daemon = serve(stream(products, format="cf64_le", channels=2), device)
    readers = {name: daemon.reader("s", name) for name in chains}
    for first in (0, 640):
        send(daemon.input(), DATA, range(5000, len(DATA), 5000))
        ours = {name: reader.segment().results for name, reader in readers.items()}
        for name, count, hop in (("frames", 19, 32), ("results", 5, 128)):
            expected = np.arange(count) + 1j * (first + hop * np.arange(count))
            assert np.array_equal(ours[name][:, 1, 63], expected)
        assert_close(ours["sizes"], abs(frames_of(VALUES, 64, 32)))


def test_check_shows_a_compile_error_at_the_users_line(check, device, tmp_path):
    (tmp_path / "k.txt").write_bytes("\ufeffReal y = x;\r\n\r\n  y *= gian;\r\nreturn y;".encode())
    message = check("[kernel: {file: k.txt, params: {gain: 2}}]", device).stderr
    assert "k.txt:3: " in message
    assert 'in "y *= gian;"' in message
    block = "\n        - kernel: |\n            Real y = x;\n            return y +;"
    assert "c.yaml:11: " in check(block, device).stderr
    assert "output: complex" in check("[kernel: x * I]", device).stderr
    for wrong in (
        "x * 2,5",
        "x ^ 2",
        "x ** 2",
        "if (i) return x;",
        "Real y; return y;",
        "sin(x, 1)",
    ):
        assert "does not compile: c.yaml:8: " in check(f'[kernel: "{wrong}"]', device).stderr
    assert "does not compile" in spectrad("serve", tmp_path / "c.yaml", status=2).stderr
    check("[kernel: {file: k.txt, params: {gian: -2e-3}}]", device, status=0)


def test_without_a_compiler_the_cpu_says_so(check):
    message = check("[kernel: x + 1]", env={"PATH": "/nowhere"}).stderr
    assert "needs a C++ compiler: cannot run c++" in message
    check("[fft]", status=0, env={"PATH": "/nowhere"})


def test_a_kernel_that_never_returns_is_switched_off_and_the_rest_go_on(serve):
    endless = product([{"kernel": "while (true) {} return x;"}], 64)
    keys = {"format": "cf64_le", "channels": 2}
    streams = {"s": stream({"p": endless, "q": product([], 64)}, **keys)}
    streams["other"] = stream(product([{"average": 5}], 64), **keys)
    daemon = serve(streams, watchdog={"stall_timeout": "400ms"})
    send(daemon.input(), DATA)
    daemon.logged("s/p: .* so it is switched off")
    send(daemon.input("other"), DATA)
    assert_close(daemon.reader("other").segment().results, reduce(X, np.mean, 5))
    assert_close(daemon.reader("s", "q").segment().results, X)
    segment = daemon.reader().segment()
    assert sum(gap["samples"] for gap in segment.gaps if gap["cause"] == "failed") == 640
    wait_for(lambda: daemon.health()["devices"][0]["state"] == "running")
    assert daemon.health()["problems"] == [
        "s: p is switched off, because its work keeps killing workers"
    ]


BAD_CHAINS = {
    "[fft, reshape: [4, 32]]": "stage 2, reshape, got complex values of shape [8, 9], and needs a "
    "shape of 72 values in all, which [4, 32] is not",
    "[reshape: [-1, 5]]": "128 values in all",
    "[reshape: [-1, -1]]": "one -1",
    "[reshape: 2x2x2x16]": "1 to 3 axes",
    "[reshape: 128, fft: {axes: [1]}]": "of shape [128], and needs an axis 1",
    "[window: hann, reshape: 128, fft, power: density]": "put it before reshape",
    "[fft, slice: [[0, 8], [2, 5]], ifft]": "real: false",
    "[fft, ifft: {real: 0}]": "from 1 to",
    "[fft, magnitude, kernel: {code: x, output: complex}, max: 2]": "got complex values",
    "[multiply: 2]": "there is the kernel stage",
    "[multiply: absent.npy]": "No such file",
    "[kernel: {file: absent.txt}]": "No such file",
    "[kernel: {file: /dev/zero}]": "at most 64 KiB",
    "[kernel: pow(x, 2)]": "needs quotes",
    "[kernel: {code: x, params: {i: 1}}]": 'already has "i"',
    '[kernel: {code: x, params: {"a; b": 1}}]': "a parameter's name",
    '[kernel: " "]': "is empty",
}


@pytest.mark.parametrize("stages", BAD_CHAINS)
def test_a_chain_that_does_not_fit_is_refused(check, stages):
    message = check(stages).stderr
    assert "c.yaml:8: " in message
    assert BAD_CHAINS[stages] in message


def test_frames_that_are_too_large(check):
    assert "is available" in check("[fft]", frame="[8192, 8192, 8192]").stderr
    message = check("[fft, power, kurtosis: 2]", frame="[1024, 1024, 1024]").stderr
    assert "stage 3, kurtosis, has frames of 1073741824 values" in message
    message = check(
        "[fft, reshape: [-1, 9]]", frame="[99, 99, 99]", more="device_memory: 4MiB"
    ).stderr
    assert "only in chains without reshape" in message
    plan = check("[fft, shift]", status=0, frame="[99, 99, 99]", more="device_memory: 4MiB").stdout
    assert plan.count(" slabs of ") == 2


def test_axes_and_units_follow_inverses_and_kernels(serve):
    centred = ["fft", "shift"]
    chains = {
        "moved": [*centred, "ifft", "fft"],
        "undone": [*centred, {"shift": {"inverse": True}}, "ifft", "fft"],
        "band": [*centred, {"slice": [[72, 104]]}, "ifft", "fft"],
        "doppler": [{"reshape": [5, 25]}, {"fft": [0]}, {"slice": [[0, 5], [0, 1]]}],
        "level": ["fft", {"kernel": {"code": "norm(x)", "output": "power"}}, "db"],
    }
    keys = {"sample_rate": 1.25e6, "center_frequency": 1e9, "sideband": "lower", "unit": "V"}
    daemon = serve(stream({name: product(chains[name], 125) for name in chains}, **keys))
    send(daemon.input(), np.exp(2j * np.pi * 16 * np.arange(125) / 125).astype("<c8"))
    for name in chains:
        reader = daemon.reader("s", name)
        values = reader.segment().results.ravel()
        peak = (values if name == "level" else abs(values)).argmax()
        frequency = axis_values(reader.description["axes"][0])[peak]
        assert frequency == pytest.approx(-1e4 if name == "doppler" else 1e9 - 16e4, abs=1e-3)
    assert (reader.description["unit"], values[16]) == ("dB(V^2)", pytest.approx(41.938, abs=1e-3))
    assert daemon.log.count("put shift: {inverse: true} before it") == 1


def test_kernels_work_in_process_too(tmp_path):
    stages = json.dumps([{"kernel": "x * 2 + 1"}])
    flags = ["--format", "cf64", "--channels", 2, "--frame", 64, "--stages", stages]
    spectrad("process", "-", "-o", tmp_path / "o.npy", *flags, input=DATA)
    assert_close(np.load(tmp_path / "o.npy"), X * 2 + 1)
