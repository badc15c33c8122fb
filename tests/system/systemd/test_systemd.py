"""The installed files, and the service under a real systemd."""

import ctypes
import gzip
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import (
    ANY_PORT,
    PROGRAM,
    connect,
    needs,
    product,
    send,
    spectrad,
    stream,
    wait_for,
)
from load import DATA, PERIOD, Auditor, Flood, powers
from ports import free_ports
from real_systemd import BUILD, UNSHARE, Service, Systemd, install, only_child
from reference import tone

SPECTRUM = ["fft", {"power": "spectrum"}]
TONE = tone(4096).astype("<c8").tobytes()
pytestmark = pytest.mark.skipif(
    not (BUILD / "cmake_install.cmake").exists(), reason="needs a build folder"
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    install(folder := tmp_path_factory.mktemp("prefix"))
    return folder


@pytest.fixture
def systemd():
    if not Path("/lib/systemd/systemd").exists():
        pytest.skip("needs systemd")
    if subprocess.run([*UNSHARE, "true"], check=False).returncode:
        pytest.skip("needs root for systemd's namespaces")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        manager = Systemd(Path(folder))
        yield manager
        manager.close()


def start(systemd, streams, instance=None, **keys):
    service = Service(
        systemd, {"streams": {"s": streams} if "input" in streams else streams, **keys}, instance
    )
    systemd.control("start", service.unit)
    return service.wait_until_ready()


@needs("systemd-analyze")
@pytest.mark.parametrize("unit", ["spectrad.service", "spectrad@.service"])
def test_the_units_are_valid_and_hardened(prefix, unit):
    path = prefix / "lib/systemd/system" / unit
    assert (
        run(
            "systemd-analyze",
            "verify",
            "--recursive-errors=no",
            "--man=no",
            path,
            path.with_name("spectrad.socket"),
        )
        == ""
    )
    assert "Overall exposure" in run(
        "systemd-analyze", "security", "--offline=true", "--threshold=30", path
    )


def test_an_install_keeps_the_configuration_and_its_program_finds_its_workers(prefix, tmp_path):
    config = prefix / "etc/spectrad/spectrad.yaml"
    assert "product psd" in spectrad("check", config).stdout
    config.write_text("mine")
    install(prefix)
    assert config.read_text() == "mine"
    command = [
        prefix / "bin/spectrad",
        "process",
        "-",
        "--format",
        "cf32",
        "-o",
        tmp_path / "out.npy",
    ]
    subprocess.run(command, input=TONE, check=True)
    assert os.access(prefix / "bin/spectrad-bench", os.X_OK)
    assert np.load(tmp_path / "out.npy").argmax() == 100


@needs("man")
def test_the_man_page_has_every_flag_and_no_fault(prefix):
    page = prefix / "share/man/man1/spectrad.1.gz"
    text = run("man", "--warnings", "-l", page, env=os.environ | {"MANWIDTH": "400"})
    for command in re.findall(
        r"^\.SS spectrad (\w+)", gzip.decompress(page.read_bytes()).decode(), re.M
    ):
        for flag in set(re.findall(r"--[a-z-]+", spectrad(command, "--help").stdout)) - {"--help"}:
            assert flag in text
    assert "spectrad reload" in text


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("s", "serve send status set stages schema"),
        ("tail --t", "--token-file"),
        ("process --o", "--output --observation --overlap"),
        ("drill h", "hang"),
        ("serve x", ""),
    ],
)
def test_the_shell_completes_commands_and_flags(prefix, typed, offered):
    script = f"""source {prefix}/share/bash-completion/completions/spectrad
        COMP_WORDS=(spectrad {typed}); COMP_CWORD={len(typed.split())}
        _spectrad {PROGRAM}; echo "${{COMPREPLY[@]}}" """
    assert run("bash", "-c", script).strip() == offered


@pytest.mark.parametrize("form", ["text", "json"])
def test_lines_in_the_journal_have_priorities(tmp_path, form):
    streams = {"s": stream({"frame": 8, "stages": []})}
    (tmp_path / "c.yaml").write_text(
        json.dumps({"devices": "cpu", "log": {"format": form}, "streams": streams})
    )
    with (tmp_path / "log").open("w") as log:
        status = os.fstat(log.fileno())
        environment = os.environ | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        with subprocess.Popen(
            [PROGRAM, "serve", tmp_path / "c.yaml"], stderr=log, env=environment
        ) as daemon:
            wait_for(lambda: "ready" in (tmp_path / "log").read_text())
            daemon.terminate()
        subprocess.run([PROGRAM, "serve", "none.yaml"], stderr=log, env=environment, check=False)
    *lines, refusal = (tmp_path / "log").read_text().splitlines()
    texts = [
        (line[:3], json.loads(line[3:])["message"] if form == "json" else line[3:])
        for line in lines
    ]
    assert {("<4>", "s/p: has no outputs"), ("<6>", "stopped")} <= set(texts)
    assert refusal.startswith("<3>")


def test_a_reload_can_turn_the_log_to_json(serve):
    daemon = serve(stream(product(SPECTRUM), unit='a"\\é'))
    daemon.write(
        {
            **daemon.config,
            "log": {"format": "json"},
            "streams": {"t": stream(product(SPECTRUM), unit='a"\\é')},
        }
    )
    daemon.process.send_signal(1)
    daemon.logged('"reloaded"')
    lines = [json.loads(line) for line in daemon.log.splitlines() if line.startswith("{")]
    assert {tuple(line) for line in lines} == {("time", "level", "message")}
    assert any('a"\\é' in line["message"] for line in lines)


def test_it_is_started_when_a_device_is_and_shows_its_health(systemd):
    service = start(systemd, stream(product(SPECTRUM)))
    assert service.health()["status"] == "ok"
    assert systemd.show("StatusText") == "ok: 1 of 1 device running, 0 of 1 stream flowing"
    second = start(systemd, stream(product(SPECTRUM, 512)), "second")
    for each, peak in [(service, 100), (second, 50)]:
        send(each.input(), TONE)
        assert each.reader().segment().results[0].argmax() == peak
    systemd.control("stop", "spectrad")
    assert (systemd.show("Result"), systemd.show("ActiveState", second.unit)) == (
        "success",
        "active",
    )


def test_a_refused_configuration_fails_the_start_or_the_reload_and_no_more(systemd):
    service = Service(systemd, {"streams": {}})
    systemd.control("start", "spectrad", check=False)
    assert (systemd.show("ActiveState"), systemd.show("NRestarts")) == ("failed", "0")
    service = start(systemd, stream(product(SPECTRUM)))
    pid, good = systemd.show("MainPID"), service.config
    service.write({**good, "streams": {"s": stream(product(["ftt"]))}})
    systemd.control("reload", "spectrad", check=False)
    wait_for(lambda: 'did you mean "fft"' in systemd.show("StatusText"))
    service.write({**good, "streams": {"s": stream(product(SPECTRUM, 512))}})
    systemd.control("reload", "spectrad")
    assert service.reader().description["shape"] == [1, 512]
    assert (systemd.show("ActiveState"), systemd.show("MainPID")) == ("active", pid)


def test_twenty_restarts_under_load_lose_nothing(systemd):
    products = {"a": powers(500, 123, 37), "b": powers(4096, 0, 3)}
    ring = {"format": "ci16_le", "buffer": "2MiB"}
    with socket.create_server(("127.0.0.1", 0)) as source:
        streams = {
            "s": stream(products, **ring),
            "framed": stream(products, protocol="framed", **ring),
            "dialled": stream(products, connect=source.getsockname()[1], **ring),
        }
        service = start(systemd, streams, shutdown_timeout="60s")
        auditors = {
            name: [Auditor(service.output(name, each)) for each in products] for name in streams
        }
        floods = {"dialled": Flood(connection=source.accept()[0])}
    floods["s"] = Flood(service.input())
    pipe, end = socket.socketpair()
    with (
        end,
        subprocess.Popen(
            [PROGRAM, "send", "-", service.input("framed"), "--protocol", "framed"], stdin=end
        ) as sender,
    ):
        end.close()
        floods["framed"] = Flood(connection=pipe)
        pids = set()
        for _ in range(20):
            for some in auditors.values():
                some[0].wait_for(some[0].next + PERIOD)
            systemd.control("restart", "spectrad")
            pids.add(systemd.show("MainPID"))
        sent = {name: flood.end() for name, flood in floods.items()}
    assert (sender.returncode, len(pids), systemd.show("NFileDescriptorStore")) == (0, 20, "0")
    for name, some in auditors.items():
        for auditor in some:
            auditor.wait_for(sent[name])
            assert (auditor.next, auditor.ends[:-1]) == (sent[name], [0] * 20)


def test_a_restart_keeps_the_time_a_half_sent_sample_and_those_who_wait(systemd):
    outputs = [{"listen": ANY_PORT}, {"listen": ANY_PORT, "protocol": "raw"}]
    service = start(systemd, stream(product([], outputs=outputs), sample_rate=1024))
    reader = service.reader()
    with (
        connect(service.input()) as sender,
        connect(service.stream()["outputs"][1]["listen"]) as raw,
    ):
        wait_for(lambda: service.stream()["outputs"][1]["readers"])
        sender.sendall(TONE[: 8 * 1500 + 3])
        wait_for(lambda: service.stream()["samples_received"] == 1500)
        for _ in range(2):
            systemd.control("restart", "spectrad")
        sender.sendall(TONE[8 * 1500 + 3 :])
        sender.close()
        first, empty, second = (reader.segment() for _ in range(3))
        assert raw.makefile("rb").read(len(TONE)) == TONE
    assert first.end == empty.end == {"type": "end", "next_sample": 1024, "unused_samples": 0}
    assert first.results.tobytes() + second.results.tobytes() == TONE
    times = [np.datetime64(segment.data[0]["time"][:-1]) for segment in (first, second)]
    assert times[1] - times[0] == np.timedelta64(1, "s")


def test_a_restart_into_another_format_misreads_nothing_and_a_stop_keeps_nothing(systemd):
    (port,) = free_ports(1)
    service = start(systemd, stream(product(SPECTRUM), listen=port, format="ci16_le"))
    reader = service.reader()
    with connect(service.input()) as sender:
        sender.sendall(DATA[: 4 * 1101])
        wait_for(lambda: service.stream()["samples_received"] == 1101)
        service.write({**service.config, "streams": {"s": stream(product(SPECTRUM), listen=port)}})
        systemd.control("restart", "spectrad")
        assert sender.recv(1) == b""
    send(service.input(), TONE)
    reader.segment()
    after = reader.segment()
    assert [(gap["first_sample"], gap["samples"]) for gap in after.gaps] == [(1024, 77)]
    assert (after.data[0]["first_sample"], after.results.argmax(-1).tolist()) == (1101, [[100]] * 4)
    address = service.input()
    systemd.control("stop", "spectrad")
    assert reader.next() is None
    with pytest.raises(ConnectionRefusedError):
        connect(address)


def test_a_connection_to_the_socket_unit_starts_it(systemd):
    ports = dict(zip(["7100", "7101", "9470"], free_ports(3), strict=True))
    unit = systemd.units / "spectrad.socket"
    unit.write_text(re.sub("|".join(ports), lambda found: str(ports[found[0]]), unit.read_text()))
    outputs = [{"listen": ports["7101"], "when_slow": "wait"}]
    streams = {"s": stream(product(SPECTRUM, outputs=outputs), listen=ports["7100"])}
    service = Service(systemd, {"streams": streams, "http": ports["9470"]})
    systemd.control("start", "spectrad.socket")
    assert systemd.show("ActiveState") == "inactive"
    for order in ("restart", "stop", "stop"):
        send(f"127.0.0.1:{ports['7100']}", TONE)
        assert (
            service.wait_until_ready().reader().segment().results.argmax(-1).tolist() == [[100]] * 4
        )
        service.readers.pop().close()
        systemd.control(order, "spectrad")


@pytest.mark.parametrize("thread", ["ingest", "output", "http", "engine"])
def test_the_watchdog_starves_when_any_loop_is_stuck(systemd, thread):
    systemd.amend("spectrad.service", "[Service]\nWatchdogSec=2\nRestart=no\nLimitCORE=0\n")
    start(systemd, stream(product(SPECTRUM)))
    if thread == "ingest":
        time.sleep(3)
        assert systemd.show("ActiveState") == "active"
    tasks = Path(f"/proc/{only_child(systemd.pid)}/task").iterdir()
    task = next(int(task.name) for task in tasks if (task / "comm").read_text().strip() == thread)

    # Only a tracer can stop one thread of a process. It lets go when its own thread ends.
    def hold():
        seize, interrupt = 0x4206, 0x4207
        assert [ctypes.CDLL(None).ptrace(call, task, 0, 0) for call in (seize, interrupt)] == [0, 0]
        wait_for(lambda: systemd.show("Result") == "watchdog")

    with ThreadPoolExecutor(1) as pool:
        pool.submit(hold).result()
