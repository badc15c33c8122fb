"""A real systemd, as a user's manager in namespaces of its own, with the installed units."""

import os
import re
import subprocess
from pathlib import Path

from harness import PATIENCE, PROGRAM, Daemon, wait_for

BUILD = PROGRAM.parents[1]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
UNSHARE = [
    "unshare",
    "--mount",
    "--pid",
    "--ipc",
    "--uts",
    "--cgroup",
    "--fork",
    "--kill-child",
    "--mount-proc",
]
# A user's manager cannot apply these. tests/package boots a whole system, which does.
PRIVILEGED = r"User|Supplementary\w+|Device\w+|Capability\w+|Private\w+|Protect\w+|RemoveIPC"
# It needs a tree of control groups to write to, but not a real one.
BOOT = """
mount -t tmpfs run /run && mount -t tmpfs groups /sys/fs/cgroup
mkdir -p /run/systemd/system
cd /sys/fs/cgroup && mkdir systemd && cd systemd
for group in . init.scope app.slice app.slice/spectrad.service app.slice/spectrad.socket \\
    app.slice/app-spectrad.slice app.slice/app-spectrad.slice/spectrad@second.service; do
  mkdir -p $group && ln -s /dev/null $group/cgroup.procs
done
chown -hR 65534 /sys/fs/cgroup
"$@" /lib/systemd/systemd --user --unit=idle.target &  # As process 1 it would be the system's.
wait
"""


def only_child(pid):
    (child,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return child


def install(prefix):
    command = ["cmake", "--install", BUILD, "--prefix", prefix]
    subprocess.run(command, check=True, capture_output=True)


class Systemd:
    def __init__(self, folder):
        self.folder = folder
        install(folder)
        self.units = folder / "lib/systemd/system"
        for unit in [*self.units.glob("*.service"), *self.units.glob("*.d/*.conf")]:
            text = re.sub(rf"^({PRIVILEGED})=.*\n", "", unit.read_text(), flags=re.M)
            unit.write_text(
                text.replace("[Service]", f"[Service]\nStandardError=append:{folder}/%N/log")
            )
        for target in ("idle", "basic", "sockets", "shutdown"):
            (self.units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
        for name in ("home", "run", "spectrad", "spectrad@second"):
            (folder / name).mkdir(mode=0o700)
            os.chown(folder / name, 65534, 65534)
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": f"{folder}/home",
            "XDG_RUNTIME_DIR": f"{folder}/run",
            "SYSTEMD_UNIT_PATH": str(self.units),
        }
        self.process = subprocess.Popen(
            [*UNSHARE, "sh", "-ec", BOOT, "sh", *NOBODY], env=self.environment
        )
        wait_for((folder / "run/systemd/private").exists)
        self.pid = only_child(only_child(self.process.pid))

    def inside(self, *command):
        return ["nsenter", "--target", self.pid, "--mount", "--pid", *command]

    def control(self, *arguments, check=True):
        command = self.inside(*NOBODY, "systemctl", "--user", *arguments)
        done = subprocess.run(
            command,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        assert (done.returncode == 0) == check, done.stderr
        return done.stdout.strip()

    def show(self, key, unit="spectrad"):
        return self.control("show", "--value", "-p", key, unit)

    def amend(self, unit, text):
        with (self.units / unit).open("a") as file:
            file.write(text)
        self.control("daemon-reload")

    def close(self):
        self.process.kill()
        self.process.wait()


class Service(Daemon):
    """The harness's daemon, but started by systemd."""

    def __init__(self, systemd, config, instance=None):
        self.unit = f"spectrad@{instance}" if instance else "spectrad"
        self.process = systemd.process
        self.folder = systemd.folder / self.unit
        self.path = systemd.folder / f"etc/spectrad/{instance or 'spectrad'}.yaml"
        self.readers, self.headers = [], {}
        self.write({"devices": "cpu", **config})
