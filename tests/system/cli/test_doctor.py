"""`spectrad doctor`, on this machine and on made-up ones."""

import os
import re
import resource
import subprocess
from pathlib import Path

import builds
import harness
import pytest
from harness import spectrad
from trial_gpu import install_trial_gpu


def findings(status=0, **options):
    """Each finding and its advice on one line, with single spaces."""
    printed = spectrad("doctor", status=status, **options).stdout
    return re.sub(r" +", " ", re.sub(r"\n +->", " ->", printed))


@pytest.fixture
def with_gpu(tmp_path, monkeypatch):
    def run(mode="shared", worker=None, **files):
        environment = install_trial_gpu(tmp_path, monkeypatch, mode)
        for name, content in files.items():
            (tmp_path / name).write_text(str(content))
        if worker:
            script = tmp_path / "spectrad-worker-cuda"
            script.write_text(script.read_text().replace(*worker))
        return findings(env=environment)

    return run


def test_a_cpu_alone_is_enough():
    said = findings(env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert re.search(r"^ok cpu \d+ cores?; it computes correctly$", said, re.M)
    assert f"ok cache {os.environ['CACHE_DIRECTORY']}" in said
    assert said.endswith("spectrad can run here, on cpu.\n")


def test_a_real_gpu_passes_with_its_driver_and_its_link(gpu):
    said = findings()
    assert "PROBLEM" not in said
    assert "cuBLAS" not in said
    assert re.search(r"ok driver it supports CUDA 1\d\.\d+, and this build is of CUDA 1\d", said)
    query = ["--query-gpu=pcie.link.gen.max,pcie.link.width.current", "--format=csv,noheader"]
    told = subprocess.check_output(["nvidia-smi", "-i", "0", *query], text=True)
    assert "its link is PCIe {} with {} of".format(*re.findall(r"\d+", told)) in said
    assert f"can run here, on cpu, {gpu}" in said


def test_without_a_worker_that_works_it_exits_with_1(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "PROGRAM", builds.install(tmp_path))
    builds.upgrade_worker(tmp_path)
    said = findings(1)
    assert re.search(r"PROBLEM cpu .*another build.* -> ", said)
    assert "cannot run here" in said


def test_each_limit_of_the_process_is_named_with_its_cure():
    def confine():
        resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_AS, (2**36, 2**36))

    environment = os.environ | {"CACHE_DIRECTORY": "/proc/none", "CXX": "no-such-compiler"}
    said = findings(preexec_fn=confine, env=environment)
    for finding in [
        r"limits only 512 files can be open -> .*LimitNOFILE",
        r"limits files are limited to 1 GiB -> .*ulimit -f",
        r"limits virtual memory is limited to 64 GiB -> .*ulimit -v",
        r"cache there is no folder.* -> set XDG_CACHE_HOME",
        r"cpu it cannot compile the stage `kernel` -> .*install g\+\+",
    ]:
        assert re.search(f"^note {finding}", said, re.M), said


def test_the_socket_buffer_is_the_kernels_limit():
    limit = min(int(Path("/proc/sys/net/core/rmem_max").read_text()), 2**26)
    verdict, size, unit = re.search(r"(\w+) sockets .* buffer (\S+) (.)iB", findings()).groups()
    assert float(size) * {"K": 2**10, "M": 2**20}[unit] == pytest.approx(limit, rel=1e-3)
    assert verdict == ("ok" if limit == 2**26 else "note")


def test_a_gpu_is_shown_with_its_link(with_gpu):
    said = with_gpu(width=16, most_generation=5)
    assert "ok driver it supports CUDA 13.0, and this build is of CUDA 12.4\n" in said
    assert "ok cuda:0 Trial, 7.451 GiB; it computes correctly\n" in said
    assert "ok cuda:0 its link is PCIe 5 with 16 of 16 lanes: at most 63 GB/s\n" in said
    assert said.endswith("on cpu, cuda:0.\n")


def test_a_narrow_link_heat_and_exclusive_mode_are_notes(with_gpu):
    said = with_gpu("exclusive", width=4, most_generation=3, reasons=0x40)
    assert "note cuda:0 its link is PCIe 3 with 4 of 16 lanes: at most 3.9 GB/s -> " in said
    assert "note cuda:0 it is slowed down, by heat -> " in said
    assert "note cuda:0 it is in exclusive-process mode" in said
    assert said.endswith("on cpu, cuda:0.\n")


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ({"versions": "12020 13000"}, "driver .*12.2.*13.0 -> .*580 or later, or build .* 12.2"),
        ({"versions": "11040 12040"}, "driver .* -> install NVIDIA's driver 525 or later$"),
        ({"action": 1}, "cuda:0 Trial.*asks for a reset -> .*--gpu-reset"),
        ({"worker": ("exec cat versions", "echo no libcufft >&2; exit 127")}, "driver .*libcufft"),
        # The sleep keeps the worker's socket open until its exit status can be had.
        (
            {"worker": ("exec 9<lock", "sleep 1 & exit 3")},
            "cuda:0 Trial.*status 3.* -> .*`devices`",
        ),
    ],
)
def test_a_gpu_that_cannot_work_is_a_problem_and_the_cpu_remains(with_gpu, fault, finding):
    said = with_gpu(**fault)
    assert re.search(f"^PROBLEM {finding}", said, re.M), said
    assert said.endswith("can run here, on cpu.\n")
