"""The examples in the manual's pages on samples, graphs and new stages."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT, spectrad


@pytest.mark.parametrize("page", ["samples.md", "graphs.md"])
def test_check_prints_the_table_that_the_page_shows(page, tmp_path):
    blocks = re.findall(r"```\w*\n(.*?)```", (ROOT / "docs/reference" / page).read_text(), re.S)
    (tmp_path / "c.yaml").write_text(blocks[0])
    printed = spectrad("check", tmp_path / "c.yaml").stdout
    assert "GIVES" in blocks[1]
    assert " ".join(blocks[1].split()) in " ".join(printed.split())


@pytest.mark.parametrize("name", ["clip.cpp", "cpu.cpp", "cuda.cu"])
def test_the_new_stage_compiles(name, tmp_path):
    page = (ROOT / "docs/how-to/new-stage.md").read_text()
    (source,) = re.findall(rf"```cpp\n// pipeline/stages/clip/{name}\n(.*?)```", page, re.S)
    (tmp_path / name).write_text(source)
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if name.endswith(".cu") and not nvcc:
        pytest.skip("needs the compiler for a GPU")
    command = [nvcc, "-c"] if name.endswith(".cu") else ["c++", "-fsyntax-only"]
    subprocess.run([*command, "-std=c++20", f"-I{ROOT}", name], cwd=tmp_path, check=True)
