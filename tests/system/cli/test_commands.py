"""The commands around the daemon, and the examples of the manual."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from harness import (
    PROGRAM,
    ROOT,
    connect,
    example,
    load_file,
    product,
    send,
    spectrad,
    stream,
    wait_for,
)
from ports import free_ports
from reference import assert_close, encode, noise, tone, welch

SPECTRUM = [{"window": "hann"}, "fft", {"power": "spectrum"}]
TONE = tone(4096).astype("<c8").tobytes()


def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen([PROGRAM, *map(str, arguments)], stdout=theirs, stderr=theirs) as child:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", 0) as terminal, pytest.raises(OSError):
            while True:
                shown += terminal.read(65536)
    assert child.returncode == 0, shown
    return shown.decode()


@pytest.fixture
def capture(tmp_path):
    (tmp_path / "tone.cf32").write_bytes(TONE)
    return tmp_path / "tone.cf32"


def test_process_takes_the_keys_as_flags_and_each_file_as_a_segment(tmp_path, device):
    expected = []
    for name in "ab":
        data, values = encode(
            noise(np.random.default_rng(ord(name)), 2, 5000), "ci16_be", 500, True
        )
        (tmp_path / name).write_bytes(data)
        expected.append(welch(values, 300, 75, 4, fs=8e3))
    flags = f"""--format ci16_be --sample-rate 8k --center-frequency 1e6 --channels 2 --planar 500
        --counts --frame 300 --overlap 25% --precision double
        --devices {device},{device} --device-memory 64MiB"""
    (tmp_path / "out.npy").write_text("an older result")
    stages = "[window: hann, fft, power: density, average: 4]"
    spectrad("process", "a", "b", "-o", "out.npy", "--stages", stages, *flags.split(), cwd=tmp_path)
    results, lines = load_file(tmp_path / "out.npy")
    assert_close(results, np.concatenate(expected), "double")
    assert lines[0]["axes"][0]["start"] == 996000
    assert [line["first_row"] for line in lines if line["type"] == "segment"] == [0, 6]
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "a",
        "b",
        "out.npy",
        "out.npy.jsonl",
    ]


def test_process_reads_a_shape_and_the_standard_input_and_reports_stray_bytes(tmp_path):
    done = spectrad(
        "process",
        "-",
        "-o",
        tmp_path / "out.npy",
        "--format",
        "cf32",
        "--frame",
        "32x64",
        "--stages",
        "fft",
        input=TONE + b"abc",
    )
    assert_close(np.load(tmp_path / "out.npy"), np.fft.fft2(tone(4096).reshape(2, 1, 32, 64)))
    assert "the last 3 bytes" in done.stderr


def test_process_shows_its_progress_on_a_terminal_only(tmp_path):
    (tmp_path / "long.cu8").write_bytes(bytes(2**26))
    arguments = [
        "process",
        tmp_path / "long.cu8",
        "-o",
        tmp_path / "out.npy",
        "--overlap",
        "75%",
        "--devices",
        "cpu",
    ]
    assert re.search(r"\[#* *\] +\d+%", on_terminal(*arguments))
    assert "\r" not in spectrad(*arguments).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tone.cf32 --frame 8192", "no input holds a frame of 8192 samples"),
        ("tone.cf32 --frame 1,024", "--frame: frame has a comma"),
        ("tone.cf32 --stages [db]", "--stages: stage 1, db"),
        ("tone.cf32 --devices cuda:99", "--devices: there is no device cuda:99"),
        ("tone.cf32 absent.cf32", "cannot read absent.cf32"),
        ("tone.cf32 --frmae 8", "--frmae"),
        ("-", "give --format"),
        ("out.npy --format cf32", "cannot read out.npy: it is not a .npy file"),
        (". --format cf32", "folder"),
    ],
)
def test_a_refused_process_leaves_the_old_output_alone(capture, arguments, cause):
    (capture.parent / "out.npy").write_text("precious")
    assert (
        cause
        in spectrad(
            "process", *arguments.split(), "-o", "out.npy", status=2, cwd=capture.parent
        ).stderr
    )
    assert (capture.parent / "out.npy").read_text() == "precious"
    assert len(list(capture.parent.iterdir())) == 2


def test_an_interrupted_process_leaves_nothing(tmp_path):
    command = [PROGRAM, "process", "-", "--format", "cf32", "-o", tmp_path / "out.npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
        child.stdin.write(TONE * 100)
        child.send_signal(signal.SIGINT)
        assert child.wait() == 1
    assert list(tmp_path.iterdir()) == []


def test_send_streams_files_and_test_signals(serve, capture):
    daemon = serve(stream(product(SPECTRUM)))
    reader = daemon.reader()
    for arguments, peaks in (
        ([capture], [100] * 4),
        ([capture, "--sample-rate", "100k", "--repeat", "--samples", 10240], [100] * 10),
        (["tone", "--format", "cf32", "--samples", 2048], [128] * 2),
        (["{tones: {frequency: -0.25}, samples: 1024}", "--format", "cf32"], [768]),
    ):
        spectrad("send", arguments[0], daemon.input(), *arguments[1:])
        assert reader.segment().results.argmax(-1).ravel().tolist() == peaks


def test_send_fails_when_it_is_turned_away_or_nobody_listens(serve, capture):
    daemon = serve(stream(product(SPECTRUM), listen=free_ports(1)[0]))
    address = daemon.input()
    with connect(address) as first:
        first.sendall(b"1")
        assert "is busy" in spectrad("send", capture, address, status=1).stderr
    daemon.stop()
    assert "cannot connect" in spectrad("send", capture, address, status=1).stderr


def test_tail_prints_peaks_or_draws_them(serve):
    daemon = serve(stream(product(SPECTRUM), sample_rate=1024e3, center_frequency=1e6))
    send(daemon.input(), TONE[:8192])
    line = spectrad("tail", daemon.output(), "-n", 1).stdout
    assert re.fullmatch(
        r"s/p, sample 0, 1 frame: peak -?0.000 dB\(FS\^2\) at 1.1 MHz \(bin 100\)\n", line
    )
    wait_for(lambda: daemon.stream()["outputs"][0]["readers"] == 0)
    send(daemon.input(), TONE)
    screen = on_terminal("tail", daemon.output(), "-n", 1)
    assert "█" in screen
    assert "488 kHz" in screen


def test_the_wrong_port_is_an_error(serve, tmp_path):
    daemon = serve(stream(product(SPECTRUM)))
    (tmp_path / "short.cu8").write_bytes(bytes(100))
    assert (
        "not an input" in spectrad("send", tmp_path / "short.cu8", daemon.output(), status=1).stderr
    )
    assert "sends no description" in spectrad("tail", daemon.input(), status=1).stderr


def test_tail_says_that_it_is_waiting_if_nothing_comes(serve):
    daemon = serve(stream(product(SPECTRUM)))
    command, pipe = [PROGRAM, "tail", daemon.output(), "-n", "1"], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as tail:
        select.select([tail.stderr], [], [], 30)
        send(daemon.input(), TONE[:8192])
        assert tail.stdout.read().startswith("s/p, sample 0")
        assert "still waiting for a new result" in tail.stderr.read()


def test_tail_tells_of_overflow_and_of_a_daemon_that_died(serve):
    daemon = serve(stream(product(SPECTRUM)))
    command, pipe = [PROGRAM, "tail", daemon.output()], subprocess.PIPE
    with (
        subprocess.Popen(command, stdout=pipe, stderr=pipe) as tail,
        connect(daemon.input()) as sender,
    ):
        sender.sendall(tone(1024, 1e30).astype("<c8"))
        assert b"overflowed" in tail.stdout.readline()
        daemon.close()
        assert b"closed before the end" in tail.stderr.read()
    assert tail.returncode == 1


def test_process_names_the_files_that_give_nothing(capture):
    capture.with_name("empty.cf32").touch()
    done = spectrad("process", "tone.cf32", "empty.cf32", "-o", "out.npy", cwd=capture.parent)
    assert "empty.cf32 is shorter than a frame" in done.stderr


def test_status_shows_the_health(serve):
    daemon = serve(stream(product(SPECTRUM)))
    send(daemon.input(), TONE)
    table = spectrad("status", daemon.http).stdout
    assert table.startswith("ok, up")
    assert re.search(r"^cpu +running +\d+ +0 ", table, re.M)
    assert re.search(r"^s +\w+ +4096 +0 ", table, re.M)
    assert (
        json.loads(spectrad("status", f"http://{daemon.http}/healthz", "--json").stdout)["status"]
        == "ok"
    )
    assert "no HTTP reply" in spectrad("status", daemon.output(), status=1).stderr


def test_demo_shows_its_strongest_tone():
    assert re.fullmatch(
        r"(demo/psd, .* at 145\.\d+ MHz \(bin 2901\)\n){3}", spectrad("demo", "--count", 3).stdout
    )


def test_bench_checks_a_volume_through_two_deaths(device):
    flags = ["--only", "volume", "--volume", 200, "--rounds", 1, "--duration", "1ms"]
    assert "a worker killed in each round" in spectrad("bench", "--devices", device, *flags).stdout


def test_bench_waits_for_workers_that_start_slowly_but_not_for_broken_ones(
    program_with_worker, tmp_path
):
    program_with_worker('[ -e broken ] && exit 3\n[ "$1" = serve ] && sleep 6')
    shutil.copy(PROGRAM.with_name("spectrad-bench"), tmp_path)
    flags = ["--devices", "cpu", "--only", "volume", "--volume", 200, "--duration", "1ms"]
    assert "a worker killed in each round" in spectrad("bench", *flags).stdout
    (tmp_path / "broken").touch()
    assert re.search(
        r"error: cpu\S* is \w+: its worker", spectrad("bench", *flags, status=1).stderr
    )


def test_bench_prints_each_rate_beside_its_ceiling():
    table = spectrad(
        "bench", "--devices", "cpu", "--duration", "50ms", "--rounds", 1, "--drills", 1
    ).stdout
    rows = re.findall(
        r"^(shared memory|1 TCP connection) +(\d+) .*S/s.*B/s.*B/s +[\d.]+%", table, re.M
    )
    assert len(set(rows)) == 3
    assert re.findall(r"^(hang|crash) +[\d.]+ .?s ", table, re.M) == ["hang", "crash"]


def test_bench_names_its_program_if_that_is_absent(tmp_path):
    alone = shutil.copy(PROGRAM, tmp_path)
    done = subprocess.run([alone, "bench"], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert f"cannot start {tmp_path}/spectrad-bench, which holds the benchmarks" in done.stderr


def test_bench_of_peers_slow_streams_and_latency():
    flags = ["--duration", "100ms", "--rounds", 1, "--streams", 20, "--python", sys.executable]
    table = spectrad("bench", "--devices", "cpu", "--only", "peers,streams,latency", *flags).stdout
    assert re.search(r"^4096 +SciPy +[\d.]+ M/s", table, re.M)
    assert len(re.findall(r"^\d+ frames? ", table, re.M)) == 4


def test_usage_errors_exit_with_2():
    for arguments in ([], ["nonsense"], ["serve"], ["tail", "nowhere"]):
        assert spectrad(*arguments, status=2).stderr


@pytest.mark.parametrize(
    "path", sorted((ROOT / "config/examples").glob("*.yaml")), ids=lambda path: path.name
)
def test_every_example_passes_check(path):
    report = spectrad("check", path).stdout
    assert all(topic in report for topic in ("shape", "unit", "averaging", "data rate", "memory"))
    assert ("resolution" in report) == (path.stem != "kernel-chain")  # That one's axes are bins.


def test_the_readmes_walk_with_nc_and_the_python_example(serve, recordings):
    daemon = serve(example("basic.yaml"))
    host, port = daemon.output("radio", "psd").split(":")
    script = ROOT / "docs/examples/read_spectra.py"
    with subprocess.Popen(
        [sys.executable, script, host, port], stdout=subprocess.PIPE, text=True
    ) as reader:
        daemon.logged("reader .* connected")
        with (recordings / "modes1.cu8").open() as recording:
            subprocess.run(
                ["nc", "-N", *daemon.input("radio").split(":")], stdin=recording, check=True
            )
        daemon.stop()
        assert reader.stdout.read() == "-57.326 at 1089933593.75 Hz\n"


def test_bench_of_packets_files_and_random_chains():
    flags = ["--duration", "50ms", "--rounds", 1, "--chains", 1, "--devices", "cpu"]
    table = spectrad("bench", "--only", "packets,striped-packets,files,chains", *flags).stdout
    assert len(re.findall(r"^\d UDP sockets? .* bare recvmmsg .*%$", table, re.M)) == 5
    assert re.search(r"8 BARE PREAD LOOPS.*\n.*B/s .*B/s .*%$", table, re.M)
    assert re.search(r"^1 +32768, 50% overlap, 8 channels .*%$", table, re.M)


def test_bench_of_a_channeliser_and_of_a_search_for_bursts():
    flags = ["--devices", "cpu", "--duration", "50ms", "--rounds", 1]
    table = spectrad("bench", "--only", "channeliser,bursts", *flags).stdout
    assert re.search(r"^[\d.]+ .S/s +[\d.]+ .S/s +[\d.]+%", table, re.M)
    assert re.search(r"^DM 0 to 10 with pulses, from a file to events +-?\d", table, re.M)


def test_bench_of_answers_and_a_rare_pulse():
    flags = ["--devices", "cpu", "--duration", "50ms", "--rounds", 1]
    table = spectrad("bench", "--only", "answers", *flags).stdout
    rows = re.findall(r"overlap, (\w+) +[\d.]+ .S/s", table)
    assert (rows, "caught and captured" in table) == (["histogram", "bands", "peaks", "mask"], True)


def test_bench_of_a_correlator_and_of_beams():
    flags = ["--duration", "50ms", "--rounds", 1, "--rows", "16 channels|beams", "--devices", "cpu"]
    table = spectrad("bench", "--only", "antennas", *flags).stdout
    assert re.search(r"16 channels, all pairs .*%\n.*256 channels to 16 beams .*%$", table)
