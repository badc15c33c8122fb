"""Draining, a GPU's health, and exclusive-process mode, with a CPU worker posing as the GPU."""

import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, connect, needs, product, send, spectrad, stream, wait_for
from reference import assert_close, encode, noise, welch
from trial_gpu import install_trial_gpu

DENSITY = [{"window": "hann"}, "fft", {"power": "density"}, {"average": 300}]
STREAM = stream(product(DENSITY), format="ci8", buffer="4MiB")
DATA, VALUES = encode(noise(np.random.default_rng(7), 1, 2**20), "ci8")

# A CPU worker has fewer slots than the daemon expects of a GPU's, so it gets a frame at a time.
FRAMES = stream(product(DENSITY[:-1]), format="ci8")
FRAME, SPECTRUM = DATA[:2048], welch(VALUES[:, :1024], 1024, 0, 1)


@pytest.fixture
def on_trial_gpu(serve, tmp_path, monkeypatch):
    def start(mode="shared", devices=("cuda:0",), **watchdog):
        options = {"env": install_trial_gpu(tmp_path, monkeypatch, mode)}
        daemon = serve(
            FRAMES,
            list(devices),
            options,
            control="c",
            watchdog={"retry_every": "100ms", "check_every": "1h"} | watchdog,
        )
        wait_for(lambda: gpu_of(daemon).get("power_watts") and set(states(daemon)) == {"running"})
        return daemon

    return start


def states(daemon):
    return [device["state"] for device in daemon.health()["devices"]]


def gpu_of(daemon):
    return daemon.health()["devices"][0].get("gpu", {})


def children(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
    return [int(pid) for task in tasks for pid in task.read_text().split()]


def order(daemon, *words, status=0):
    done = spectrad(*words, "--socket", daemon.folder / "c", status=status)
    return done.stdout + done.stderr


def test_a_drained_device_gives_its_work_to_the_others_also_across_a_reload(serve):
    daemon = serve(STREAM, ["cpu", "cpu"], control="c")
    reader = daemon.reader()
    wait_for(lambda: states(daemon) == ["running"] * 2)
    with connect(daemon.input()) as sender:
        sender.sendall(DATA)
        assert "cpu is drained" in order(daemon, "drain", "cpu")
        assert len(children(daemon)) == 1
        assert (
            daemon.reload(
                STREAM
                | {"products": STREAM["products"] | {"q": product([], outputs=[{"listen": 0}])}}
            )
            is None
        )
        assert (states(daemon), daemon.health()["problems"]) == (
            ["drained", "running"],
            ["cpu is drained"],
        )
        assert "no device is left" in order(daemon, "drain", "cpu#2")
        sender.sendall(DATA)
        assert "each is drained" in daemon.reload(STREAM)
        assert (daemon.health()["status"], children(daemon)) == ("down", [])
        order(daemon, "undrain", "cpu")
    assert_close(reader.segment().results, welch(np.tile(VALUES, 2), 1024, 0, 300))
    assert [device["restarts"] for device in daemon.health()["devices"]] == [0, 0]
    assert "there is cpu, cpu#2" in order(daemon, "drain", "cuda:0", status=2)


@needs("cc", "promtool")
def test_readings_are_in_the_health_and_the_metrics(on_trial_gpu, tmp_path):
    daemon = on_trial_gpu()
    assert gpu_of(daemon) == {
        "temperature_celsius": 61,
        "power_watts": 123.456,
        "ecc_corrected": 3,
        "ecc_uncorrected": 1,
        "pcie_width": 8,
        "pcie_max_width": 16,
        "pcie_generation": 5,
        "throttling": ["power_cap"],
        "recovery_action": "none",
    }
    (tmp_path / "xid").write_text("13")
    wait_for(lambda: gpu_of(daemon).get("xids") == {"13": 1})
    assert daemon.health()["status"] == "ok"
    (tmp_path / "reasons").write_text("64")
    daemon.has_problem("cuda:0 is slowed down: heat")
    text = daemon.get("/metrics")[1].decode()
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert 'spectrad_gpu_xids_total{device="cuda:0",xid="13"} 1\n' in text
    assert 'spectrad_gpu_throttled{device="cuda:0",cause="heat"} 1\n' in text
    offered = set(re.findall(r"spectrad_(gpu_\w+)", text))
    for name in ("alerts.yml", "dashboard.json"):
        assert (
            set(re.findall(r"spectrad_(gpu_\w+)", (ROOT / "systemd" / name).read_text())) <= offered
        )
    assert [
        name for name in offered if name not in (ROOT / "docs/reference/gpu-health.md").read_text()
    ] == []
    order(daemon, "drain", "cuda:0")
    assert children(daemon) == []


@needs("cc")
@pytest.mark.parametrize(
    ("file", "value", "action"),
    [
        ("action", 4, "reset"),
        ("xid", 119, "reset"),
        ("action", 2, "reboot"),
        ("error", 15, "reboot"),
    ],
)
def test_a_gpu_that_needs_a_repair_is_let_go_and_taken_back(
    on_trial_gpu, tmp_path, file, value, action
):
    script = f"cd {tmp_path}; echo $SPECTRAD_ACTION >>told; until [ -e done ]; do sleep 0.02; done"
    daemon = on_trial_gpu(devices=["cuda:0", "cpu"], on_quarantine=["sh", "-c", script])
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        sender.sendall(FRAME)
        (tmp_path / file).write_text(str(value))
        wait_for((tmp_path / "told").exists)
        assert len(children(daemon)) == 2  # The command, and the CPU's worker.
        assert (states(daemon), gpu_of(daemon)["needs"]) == (["quarantined", "running"], action)
        daemon.has_problem(f"cuda:0 is quarantined: it needs a {action}")
        sender.sendall(FRAME)
        (tmp_path / "done").touch()
        daemon.logged("on_quarantine exited")
        if file != "xid":
            with pytest.raises(subprocess.TimeoutExpired):
                daemon.process.wait(0.5)
            assert states(daemon)[0] == "quarantined"
            (tmp_path / file).unlink()
        wait_for(lambda: states(daemon) == ["running"] * 2)
    assert (tmp_path / "told").read_text() == f"{action}\n"
    assert_close(reader.segment().results, np.tile(SPECTRUM, (2, 1, 1)))


@needs("cc")
def test_an_nvml_that_dies_or_hangs_costs_only_the_readings(on_trial_gpu, tmp_path):
    daemon = on_trial_gpu()
    (monitor,) = (
        pid for pid in children(daemon) if "nvml" in Path(f"/proc/{pid}/comm").read_text()
    )
    os.kill(monitor, signal.SIGKILL)
    daemon.logged("its health cannot be read: spectrad-nvml was ended by SIGKILL")
    wait_for(lambda: "power_watts" in gpu_of(daemon))
    (tmp_path / "hang").write_text("1")
    send(daemon.input(), FRAME)
    assert_close(daemon.reader().segment().results, SPECTRUM)
    wait_for(
        lambda: gpu_of(daemon)
        == {"recovery_action": "none", "error": "NVML has not answered for 10 s"}
    )
    assert daemon.health()["status"] == "ok"
    (tmp_path / "hang").unlink()
    wait_for(lambda: "power_watts" in gpu_of(daemon))


@needs("cc", "flock")
def test_an_exclusive_gpu_has_one_worker_through_reloads_and_a_crash(on_trial_gpu, tmp_path):
    daemon = on_trial_gpu("exclusive")
    daemon.logged("cuda:0 is in exclusive-process mode")
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        for name in ("q", "r"):
            sender.sendall(FRAME)
            assert (
                daemon.reload(
                    FRAMES
                    | {
                        "products": FRAMES["products"]
                        | {name: product([], outputs=[{"listen": 0}])}
                    }
                )
                is None
            )
            wait_for(lambda: states(daemon) == ["running"])
        os.kill(daemon.health()["devices"][0]["pid"], signal.SIGKILL)
        sender.sendall(FRAME)
    assert_close(reader.segment().results, np.tile(SPECTRUM, (3, 1, 1)))
    assert (daemon.health()["devices"][0]["restarts"], (tmp_path / "collisions").exists()) == (
        1,
        False,
    )


def test_a_real_gpus_readings_are_nvidia_smis(serve, gpu):
    daemon = serve(STREAM, gpu)
    ours = wait_for(lambda: gpu_of(daemon))
    keys = {
        "temperature_celsius": "temperature.gpu",
        "power_limit_watts": "enforced.power.limit",
        "pcie_width": "pcie.link.width.current",
        "pcie_max_generation": "pcie.link.gen.max",
        "ecc_uncorrected": "ecc.errors.uncorrected.volatile.total",
    }
    query = [
        "nvidia-smi",
        "-i",
        "0",
        f"--query-gpu={','.join(keys.values())}",
        "--format=csv,noheader,nounits",
    ]
    heat, *theirs = map(float, subprocess.check_output(query, text=True).split(","))
    assert [ours[key] for key in keys] == [pytest.approx(heat, abs=3), *theirs]
