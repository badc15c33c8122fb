import json

import numpy as np
import pytest
from comparison import assert_graphs_agree
from file_runs import Reading
from harness import load_file, spectrad


@pytest.fixture
def agree(device, tmp_path):
    """Runs graphs on each device and in both precisions, and compares them with the model."""

    def run(*graphs, **keys):
        named = {f"s{number}": graph for number, graph in enumerate(graphs)}
        return assert_graphs_agree(named, tmp_path / "daemon", device, **keys)

    return run


@pytest.fixture
def process(device, tmp_path):
    """Runs `spectrad process` on each device, on a file or an array of [channels, samples]."""

    def run(source, stages, **flags):
        if isinstance(source, np.ndarray):
            kind = "c" if np.iscomplexobj(source) else "r"
            source.T.astype("<c8" if kind == "c" else "<f4").tofile(tmp_path / "samples")
            flags = {"format": f"{kind}f32_le", "channels": len(source)} | flags
            source = "samples"
        words = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items()]
        words += ["--stages", json.dumps(stages), "--devices", device]
        done = spectrad("process", source, "-o", "out.npy", *words, cwd=tmp_path)
        return Reading(*load_file(tmp_path / "out.npy"), done.stderr)

    return run


@pytest.fixture
def weights(tmp_path):
    """Loads those of the last run of `process`."""
    return lambda: np.load(tmp_path / "out.weights.npy")


@pytest.fixture
def check(tmp_path):
    """Runs `spectrad check` on a chain, which stands on line 8. By default it has to be refused."""

    def run(stages, device="cpu", status=2, frame="[8, 16]", more="", input=None, **options):
        keys = json.dumps({"listen": 0, "format": "rf32_le"} | (input or {}))
        (tmp_path / "c.yaml").write_text(
            f"devices: {device}\nstreams:\n  s:\n    input: {keys}\n"
            f"    products:\n      p:\n        frame: {frame}\n        stages: {stages}\n{more}"
        )
        return spectrad("check", "c.yaml", status=status, cwd=tmp_path, **options)

    return run
