import json

import pytest
from comparison import assert_graphs_agree
from harness import spectrad


@pytest.fixture
def agree(device, tmp_path):
    """Runs graphs on each device and in both precisions, and compares them with the model."""

    def run(*graphs, **keys):
        named = {f"s{number}": graph for number, graph in enumerate(graphs)}
        return assert_graphs_agree(named, tmp_path / "daemon", device, **keys)

    return run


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
