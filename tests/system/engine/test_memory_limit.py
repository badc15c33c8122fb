"""A start or a reload takes no more memory than the daemon's cgroup has left."""

import pytest
from disks import copying, in_mount_namespace
from harness import ANY_PORT

MiB = 2**20
LIMIT = 500 * MiB


class Cgroup:
    """The files of a cgroup with a limit, which stand in for the kernel's in a mount namespace."""

    def __init__(self, folder, version):
        self.version = version
        self.group = folder / "groups" / ("memory/slice" if version == 1 else "slice")
        (self.group / "unit").mkdir(parents=True)
        (folder / "own").write_text(f"{'4:memory' if version == 1 else '0:'}:/slice/unit\n")
        self.use(0)
        self.wrapper = in_mount_namespace(
            f"mount --bind {folder}/groups /sys/fs/cgroup"
            f" && mount --bind {folder}/own /proc/$$/cgroup"
        )

    def use(self, shared, cached=0):
        """The kernel counts shared memory, as of a ring, in its total of cache too."""
        limit, usage, prefix, cache = {
            1: ("limit_in_bytes", "usage_in_bytes", "total_", "cache"),
            2: ("max", "current", "", "file"),
        }[self.version]
        stat = {cache: shared + cached, "shmem": shared}
        stat |= {"inactive_file": cached // 2, "active_file": cached // 2}
        lines = "".join(f"{prefix}{key} {value}\n" for key, value in stat.items())
        for name, text in {limit: LIMIT, usage: shared + cached, "stat": lines}.items():
            (self.group / f"memory.{name}").write_text(f"{text}\n")


def ring(size):
    return copying({"listen": ANY_PORT}, buffer=f"{size}MiB")


@pytest.mark.parametrize("version", [1, 2])
def test_a_reload_must_fit_beside_what_is_running(serve, tmp_path, version):
    cgroup = Cgroup(tmp_path, version)
    daemon = serve(ring(64), options={"wrapper": cgroup.wrapper})

    cgroup.use(shared=440 * MiB)
    assert "60 MiB is available" in (daemon.reload(ring(72)) or "applied")

    # New workers on the same ring need only their own memory.
    changed = ring(64)
    changed["products"]["p"]["frame"] = 512
    assert daemon.reload(changed) is None

    # With the same workers, nothing more is needed.
    cgroup.use(shared=LIMIT)
    changed["products"]["p"]["outputs"].append({"file": "out.npy"})
    assert daemon.reload(changed) is None
    assert "is available" in daemon.reload(ring(64))

    cgroup.use(shared=100 * MiB, cached=400 * MiB)
    assert daemon.reload(ring(72)) is None
