import pytest
from harness import load_file, spectrad


@pytest.fixture
def read(tmp_path):
    """The frames of a file as they are, the notes beside them, and what was said meanwhile."""

    def run(path, *flags):
        chain = [] if "--stages" in flags else ["--stages", "[]", "--precision", "double"]
        done = spectrad(
            "process", path, "-o", tmp_path / "out.npy", "--devices", "cpu", "-q", *chain, *flags
        )
        return (*load_file(tmp_path / "out.npy"), done.stderr)

    return run
