"""Bad configurations are refused with their cause and place; good ones in any spelling are not."""

import socket

import pytest
from harness import spectrad

GOOD = """\
devices: cpu
streams:
  vhf:
    input:
      listen: 127.0.0.1:0
      format: ci16_le
      sample_rate: 2.4e6
    products:
      psd:
        frame: 4096
        overlap: 50%
        stages: [window: hann, fft, power: density, average: 64]
        outputs: [file: out.npy]
"""
STAGES = "[window: hann, fft, power: density, average: 64]"
RATE = "sample_rate: 2.4e6"
BOMB = "".join(f"a{i}: &a{i} [{', '.join([f'*a{i - 1}' if i else 'x'] * 9)}]\n" for i in range(12))
FAULTS = [  # What is replaced, by what; the line, and what the message says.
    ("overlap", "overlpa", 11, 'unknown key "overlpa"; did you mean "overlap"?'),
    ("sample_rate", "Sample-Rate", 7, 'did you mean "sample_rate"?'),
    (
        "frame: 4096",
        "frame: big",
        10,
        'frame must be a whole number from 1 to 134217728, not "big"',
    ),
    ("frame: 4096", "frame:", 10, "not empty"),
    ("frame: 4096", "frame: 4,096", 10, "comma"),
    ("frame: 4096", "frame: [4,096]", 10, "leading zero"),
    ("frame: 4096", "frame: 4.096", 10, "whole number"),
    ("frame: 4096", "frame: [65536, 65536, 65536]", 10, "limit of 1099511627776 samples"),
    ("frame: 4096", "frame: [2, 2, 2, 2]", 10, "1 to 3 axes"),
    ("frame: 4096", "frame: 4096\n        frame: 1024", 11, "given twice"),
    ("50%", "4096", 11, "less than a frame"),
    ("file: out.npy", "{file: out.npy, rotate: 10m}", 13, "could be min or MiB"),
    ("file: out.npy", "{file: out.npy, rotate: 3600}", 13, "a time such as 10min"),
    ("file: out.npy", "{file: out.npy, keep: [1h, 2h]}", 13, "two limits of one kind"),
    ("file: out.npy", "file: out.npy, rotate: 1h", 13, "write {file: ..., rotate: ...}"),
    ("file: out.npy", "{listen: 0, rotate: 1h}", 13, 'unknown key "rotate"'),
    ("file: out.npy", "{listen: 0, allow: []}", 13, "1 to 1024 networks"),
    ("file: out.npy", "{listen: 0, allow: [10.1]}", 13, "addresses or networks"),
    ("file: out.npy", "{listen: 0, allow: [010.0.0.1]}", 13, "addresses or networks"),
    ("file: out.npy", "{listen: 0, allow: [10.0.0.7/8]}", 13, "one host or its network"),
    ("file: out.npy", "{listen: 0, allow: [10.0.0.0/33]}", 13, "from 0 to 32"),
    ("file: out.npy", "{listen: 0, token: secret}", 13, "not the token itself"),
    ("file: out.npy", "{listen: 0, token: {file: none}}", 13, "cannot read the token"),
    ("file: out.npy", "{listen: 0, token: {file: vhf.yaml}}", 13, "must hold one token"),
    ("file: out.npy", "{file: out.npy, keep: 1k}", 13, "could be files or KiB"),
    ("file: out.npy", "{file: out.npy, rotate: 1GiB, keep: 1MiB}", 13, "less than one file"),
    ("file: out.npy", "{listen: 0, allow: 0.0.0.0}", 13, "0.0.0.0/0 is all"),
    ("file: out.npy", "listen: 7, listen: 0.0.0.0:7", 13, "port 7 is already used"),
    ("listen: 127.0.0.1:0", "rtl_tcp: 1234", 5, "one channel of cu8"),
    ("listen: 127.0.0.1:0", "zeromq: tcp://*:5555", 5, "the sender's address"),
    ("file: out.npy", "{zeromq: 0, tags: true}", 13, "only for protocol: raw"),
    (RATE, "token: {file: t}", 7, "only for listen inputs with protocol: framed"),
    ("ci16_le", "ci16_el", 6, 'did you mean "ci16_le"?'),
    ("      format: ci16_le\n", "", 4, 'input needs the key "format"'),
    (RATE, "sample_rate: -1", 7, "sample_rate must be"),
    (RATE, "channels: 4194305", 7, "from 1 to 4194304"),
    (RATE, "scale: [1, 2]", 7, "2 values for 1 channel"),
    (RATE, "file: x.raw", 7, '"listen" and "file" cannot stand together'),
    (RATE, "repeat: true", 7, "only for file inputs"),
    (RATE, "start_time: 2026-12-25 11:00:00", 7, "with its zone"),
    (RATE, "channels: 100\n      buffer: 1MiB", 8, "cannot hold a frame"),
    (RATE, "buffer: 900TiB", 3, "is available"),
    (RATE, 'unit: "a\\nb"', 7, r'"a\x0ab"'),
    ("vhf:", "../vhf:", 3, 'the name "../vhf"'),
    ("out.npy", "out.txt", 13, "ends in .npy, .fil, .uvh5, .csv, .png or .jsonl"),
    ("file: out.npy", "listen: 7101, listen: 7101", 13, "already used at"),
    ("devices: cpu", "devices: [gpu]", 1, "cpu and cuda:N"),
    ("devices: cpu", "devices: [cuda:99]", 1, "there is no device cuda:99"),
    ("devices: cpu", "devices: cpu\ndevice_memory: 10KiB", 4, "but device_memory is 10 KiB"),
    (STAGES, "[fft, axes: [1]]", 12, "write fft: {axes: ...}"),
    (STAGES, "[window: kaiser, beta: 8]", 12, "write window: {name: kaiser, beta: 8.6}"),
    (STAGES, "[fft, full: true]", 12, '"full" is an option of fft'),
    (STAGES, "[window:hann]", 12, "space after the colon"),
    (STAGES, "[window: hanning]", 12, 'window cannot be "hanning"; did you mean "hann"?'),
    (STAGES, "[ftt]", 12, 'did you mean "fft"?'),
    (STAGES, "[fft, db]", 12, "stage 2, db, got complex values of shape [4096], and needs powers"),
    (STAGES, "[power: density]", 12, "put fft before it"),
    (STAGES, "[fft, max: 3]", 12, "needs real values"),
    (STAGES, "[fft, magnitude, kurtosis: 64]", 12, "put power before it"),
    (STAGES, "[fft, power, kurtosis: 1]", 12, "at least 2 frames"),
    (STAGES, "[fft, zoom: {frequency: 0, decimate: 2}]", 12, "has to come first"),
    (STAGES, "[zoom: {frequency: 2MHz, decimate: 2}]", 12, "-1.2 MHz to 1.2 MHz"),
    (STAGES, "[zoom: {frequency: 0, decimate: 65536}]", 12, "decimate less"),
    (STAGES, "[fft, cross: stokes]", 12, "2 channels, and the stream has 1"),
    (STAGES, "[fft, cross: [[0, 1]]]", 12, "names channel 1"),
    (STAGES, "[fft, cross: density]", 12, "stokes, all, or pairs"),
    (STAGES, "[fft, cross: all, db]", 12, "put magnitude before it"),
    (STAGES, "[fft, power, detect: 10 dB]", 12, "{above: 10 dB}"),
    (STAGES, "[fft, power, detect, db]", 12, "has to come last"),
    (STAGES, "[power, detect]", 12, "one axis of frequencies"),
    (STAGES, "[fft, detect]", 12, "put power or magnitude before it"),
    (STAGES, "[fft, power, max: 4, detect]", 12, 'give "above"'),
    (STAGES, "[fft, power, db, average: 4, detect]", 12, 'give "above"'),
    (STAGES, "[fft, power, detect: 0.5]", 12, "from 1e-15 to 0.01"),
    (STAGES, "[fft, power, detect: {above: -40}]", 12, "over the noise"),
    (STAGES, "[fft, power, detect: {noise: -40}]", 12, "put db before it"),
    (STAGES, "[fft, power, detect: {reference: 64}]", 12, "with its unit"),
    (STAGES, "[fft, power, detect: {bands: [2M, 3M]}]", 12, "has no bin in its band"),
    ("file: out.npy", "file: out.jsonl", 13, "end the stages with detect"),
    (STAGES, "[average: 0]", 12, "from 1 to"),
    (STAGES, "[fft: {axes: [1]}]", 12, "needs an axis 1"),
    (STAGES, "[slice: [[9, 3]]]", 12, "keeps something"),
    (STAGES, "[" + "fft, " * 33 + "]", 12, "at most 32 stages"),
    (STAGES, "[" * 20 + "]" * 20, 12, "limit of 16 levels"),
    (STAGES, "[" * 50000 + "]" * 50000, None, "limit of 16 levels"),
    (STAGES, "&loop [*loop]", 12, "limit of 16 levels"),
    (STAGES, "[fft", None, "not valid YAML"),
    ("      format", "\tformat", 6, "it has a tab"),
    ("streams:", "streams:\u00a0", None, "no-break space"),
    ("\n", "\r", None, "CR alone"),
    (RATE, "generator: {noise: 0,1}", 7, 'the number after "noise" has a comma'),
    ("file: out.npy", "listen: 0, when_slow: wait", 13, "write {listen: ..., when_slow: ...}"),
    ("out.npy", "at-{time}.npy", 13, "needs quotes"),
    ("out.npy", '"at-{date}.npy"', 13, "{product} and one {time}"),
    (STAGES, "[fft: 512]", 12, "the size is the product's frame"),
    (STAGES, "[average: 1m]", 12, "or a duration such as"),
    ("listen: 127.0.0.1:0", "file: voice.m4a", 5, "compressed sound"),
    ("devices: cpu\n", BOMB, None, "with aliases written out"),
    ("devices: cpu", "#" * 2**20, None, "limit of 1 MiB"),
    (GOOD, GOOD + "---\n" + GOOD, 15, "second YAML document"),
    (GOOD, "", None, 'needs the key "streams"'),
]


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "vhf.yaml"
    path.write_text(GOOD)
    return path


@pytest.mark.parametrize("command", ["check", "serve"])
@pytest.mark.parametrize(
    ("old", "new", "line", "cause"), FAULTS, ids=[fault[3] for fault in FAULTS]
)
def test_a_fault_is_named_with_its_place(config, command, old, new, line, cause):
    config.write_text(GOOD.replace(old, new))
    message = spectrad(command, config, status=2).stderr
    assert cause in message
    assert f"vhf.yaml:{line or ''}" in message
    assert len(message.splitlines()) == 1


@pytest.mark.parametrize(
    "text",
    [
        GOOD.replace("\n", "\r\n").encode(),
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        f"---\n{GOOD.replace(chr(10), '  ' + chr(10))}...\n".encode(),
        GOOD.replace("ci16_le", "CS16")
        .replace("hann, fft", "Hann, FFT")
        .replace("cpu", "[CPU]")
        .encode(),
        GOOD.replace("2.4e6", "'2.4 MS/s'").replace("4096", "4_096").replace("50%", "0.5").encode(),
        GOOD.replace("window: hann", "window: {name: hann}")
        .replace("fft", "fft: {axes: [-1]}")
        .encode(),
    ],
    ids=["crlf", "bom", "utf-16", "markers", "case", "numbers", "long-forms"],
)
def test_another_spelling_gives_the_same_product(config, text):
    clean = spectrad("check", config).stdout
    config.write_bytes(text)
    assert spectrad("check", config).stdout == clean


def test_a_port_in_use_is_refused_and_leaves_no_file(config):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        config.write_text(GOOD.replace("out.npy]", f"out.npy, listen: {port}]"))
        message = spectrad("serve", config, status=2).stderr
    assert f"vhf.yaml:13: cannot listen on 127.0.0.1:{port}: Address already in use" in message
    assert list(config.parent.iterdir()) == [config]


def test_files_that_cannot_be_opened_are_refused(config):
    config.write_text(GOOD.replace("out.npy", "absent/out.npy"))
    assert "vhf.yaml:13: cannot write" in spectrad("serve", config, status=2).stderr
    assert "vhf.yaml:13: cannot write" in spectrad("check", config).stderr
    config.write_text(GOOD.replace("listen: 127.0.0.1:0", "file: absent.raw"))
    assert "vhf.yaml:5: cannot read" in spectrad("serve", config, status=2).stderr
    assert "No such file" in spectrad("serve", config.with_name("absent.yaml"), status=2).stderr
    assert "Is a directory" in spectrad("serve", config.parent, status=2).stderr


def test_a_plan_that_only_the_worker_finds_too_large_is_refused(config, device):
    # Each stream's windows would fit, but not those of both.
    text = GOOD.replace("cpu", f"{device}\ndevice_memory: 2MiB").replace("4096", "16384")
    text = text.replace(STAGES, "[" + "window: hann, " * 15 + "fft, power, slice: [0, 1]]")
    config.write_text(text + text[text.index("  vhf:") :].replace("vhf", "uhf"))
    message = spectrad("serve", config, status=2).stderr
    assert f'{device}: stream "uhf" needs at least' in message
    assert list(config.parent.iterdir()) == [config]


def test_what_is_allowed_but_seldom_meant_is_warned_of(config):
    config.write_text(GOOD.replace("50%", "50").replace("density,", "density, db,"))
    warnings = spectrad("check", config).stderr
    assert "write 50% for a share" in warnings
    assert "put db after average" in warnings
