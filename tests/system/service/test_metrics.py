"""/metrics counts what happened, and Prometheus's own tool agrees with it and with the alerts."""

import json
import os
import re
import signal
import subprocess

import numpy as np
import pytest
from harness import ANY_PORT, ROOT, connect, needs, product, send, stream, wait_for

SPECTRUM = ["fft", {"power": "spectrum"}]
ALERTS = ROOT / "systemd/alerts.yml"
QUIET, ON = "0x40", "0x9 1x30"
FIRING = {  # For each alert: a series, the values that leave it alone, and those that raise it.
    "Unreachable": ('up{job="spectrad"}', "1x18 0 1x20", "1x9 0x30"),
    "Down": ('spectrad_health{status="down"}', "0x18 1 0x20", ON),
    "SamplesDropped": ('spectrad_samples_dropped_total{cause="sender"}', "7x40", "0+5x40"),
    "FileFailing": ("spectrad_output_failing", QUIET, ON),
    "ProductSwitchedOff": ("spectrad_products_switched_off", QUIET, ON),
    "InputFailed": ('spectrad_stream_state{state="failed"}', QUIET, ON),
    "DeviceQuarantined": ('spectrad_device_state{state="quarantined"}', QUIET, ON),
    "DeviceRestarting": ("spectrad_device_restarts_total", "0x15 1x25", "0+1x40"),
    "WorkerUnkillable": ("spectrad_device_unkillable_workers", QUIET, ON),
    "GpuNeedsRepair": ("spectrad_gpu_needs_repair", QUIET, ON),
    "GpuSlowedDown": ('spectrad_gpu_throttled{cause="heat"}', "0x17 1x23", ON),
    "GpuMemoryErrors": ("spectrad_gpu_ecc_uncorrected", "2x40", "0x10 1x30"),
    "GpuLinkNarrow": ("spectrad_gpu_pcie_width", "16x40", "8x40"),
    "RingFilling": ("spectrad_ring_fill_ratio", "0.5x19 0.9 0.5x20", "0.9x40"),
    "InputDiscarding": ('spectrad_stream_state{state="dropping"}', "0x18 1 0x20", ON),
    "StreamBehind": ("spectrad_lag_seconds", "20x40", "0+10x40"),
    "StreamSilent": ("spectrad_stream_silent", QUIET, ON),
    "ReaderSlow": ('spectrad_output_samples_lost_total{cause="slow_reader"}', "7x40", "0+5x40"),
    "ReloadRefused": ("spectrad_last_reload_refused", "0x17 1x23", ON),
}


def metrics(daemon):
    lines = [line for line in daemon.get("/metrics")[1].decode().splitlines() if line[0] != "#"]
    pairs = (line.removeprefix("spectrad_").rsplit(" ", 1) for line in lines)
    return {name: float(value) for name, value in pairs}


@pytest.fixture
def daemon(serve, device):
    outputs = [{"listen": ANY_PORT}, {"file": 'a"b\\c.npy'}]
    return serve(
        {
            "s": stream(product(SPECTRUM, outputs=outputs)),
            "f": stream(product(SPECTRUM), protocol="framed"),
        },
        device,
    )


def test_the_counters_say_what_happened_and_go_on_through_a_reload(daemon, device):
    reader = daemon.reader()
    samples = np.ones(1024 * 100, "<c8")
    samples[:3] = np.nan
    os.kill(daemon.health()["devices"][0]["pid"], signal.SIGKILL)
    send(daemon.input(), samples.tobytes())
    reader.segment()
    with connect(daemon.input("f")) as sender:
        sender.sendall(b'{"type":"gap","first_sample":0,"samples":77}\n')
        assert daemon.reader("f").next()["type"] == "gap"
    lost = ["f: samples were lost at the sender, or on their way"]
    wait_for(lambda: daemon.health()["problems"] == lost)
    before = metrics(daemon)
    expected = {
        'health{status="degraded"}': 1,
        'samples_received_total{stream="s"}': 102400,
        'samples_non_finite_total{stream="s"}': 3,
        'samples_dropped_total{stream="f",cause="sender"}': 77,
        'samples_dropped_total{stream="f",cause="ring_full"}': 0,
        'results_total{stream="s"}': 100,
        'ring_fill_ratio{stream="s"}': 0,
        f'device_restarts_total{{device="{device}"}}': 1,
        f'readers{{stream="s",product="p",output="listen {ANY_PORT}"}}': 1,
    }
    assert {name: before[name] for name in expected} == expected
    busy = [
        before[f'device_busy_seconds_total{{device="{device}",phase="{phase}"}}']
        for phase in ("upload", "compute", "download")
    ]
    assert [time > 0 for time in busy] == [device != "cpu", True, device != "cpu"]
    assert sum(busy) < before["uptime_seconds"]
    assert (
        before['latency_seconds_count{stream="s"}']
        == before['latency_seconds_bucket{stream="s",le="+Inf"}']
        > 0
    )

    daemon.config["streams"]["s"]["input"]["buffer"] = "1MiB"
    daemon.config["streams"]["f"]["products"]["p"]["frame"] = 64
    assert daemon.reload() is None
    after = metrics(daemon)
    assert [
        name for name in before if re.search("_total|latency", name) and after[name] < before[name]
    ] == []


def test_latency_counts_the_time_that_samples_wait(serve):
    daemon = serve(stream(product(SPECTRUM)), watchdog={"stall_timeout": "600ms"})
    os.kill(daemon.health()["devices"][0]["pid"], signal.SIGSTOP)
    send(daemon.input(), bytes(8192))
    daemon.reader().segment()
    seen = metrics(daemon)
    assert seen['latency_seconds_bucket{stream="s",le="0.5"}'] == 0
    assert 0.5 < seen['latency_seconds_sum{stream="s"}'] < seen["uptime_seconds"]


@needs("promtool")
def test_promtool_passes_the_metrics_and_the_alerts_use_only_those(daemon):
    text = daemon.get("/metrics")[1]
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
    offered = set(re.findall(r"^# TYPE (\w+)", text.decode(), re.M))
    assert set(re.findall(r"\bspectrad_(?!gpu_)\w+", ALERTS.read_text())) <= offered
    for name in offered:
        page = "gpu-health.md" if name.startswith("spectrad_gpu_") else "monitoring.md"
        assert name.removeprefix("spectrad_") in (ROOT / "docs/reference" / page).read_text()


@needs("promtool")
def test_the_dashboard_asks_in_promql_for_metrics_that_exist(serve, tmp_path):
    daemon = serve(stream(product([*SPECTRUM, "detect"], 512, ["metrics", {"listen": 0}])))
    send(daemon.input(), bytes(4096))
    wait_for(lambda: b"spectrad_result{" in daemon.get("/metrics")[1])
    offered = set(re.findall(r"^\w+", daemon.get("/metrics")[1].decode(), re.M))
    text = ALERTS.with_name("dashboard.json").read_text()
    assert set(re.findall(r"\bspectrad_(?!gpu_)\w+", text)) <= offered
    panels = json.loads(text.replace("$__rate_interval", "1m"))["panels"]
    rules = [{"record": "r", "expr": each["expr"]} for panel in panels for each in panel["targets"]]
    (tmp_path / "r.yml").write_text(json.dumps({"groups": [{"name": "g", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", "--lint=none", tmp_path / "r.yml"], check=True)


@needs("promtool")
def test_each_alert_fires_when_it_should_and_only_then(tmp_path):
    names = re.findall(r"alert: Spectrad(\w+)", ALERTS.read_text())
    assert sorted(names) == sorted(FIRING)
    cases = [
        {
            "interval": "1m",
            "input_series": [
                {"series": series, "values": values},
                {"series": "spectrad_gpu_pcie_max_width", "values": "16x40"},
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "20m",
                    "exp_samples": [{"labels": f'{{alertname="Spectrad{name}"}}', "value": 1}]
                    * fires,
                }
            ],
        }
        for name, (series, *both) in FIRING.items()
        for fires, values in enumerate(both)
    ]
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": cases}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "cases.yml"], check=True)
    assert [
        name
        for name in names
        if f"`Spectrad{name}`" not in (ROOT / "docs/how-to/troubleshoot.md").read_text()
    ] == []
