"""Machines on a switch, made of network namespaces. The caller has to run under ISOLATE."""

import os
import subprocess

from harness import wait_for

ISOLATE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def ip(*words, wrapper=()):
    subprocess.run([*wrapper, "ip", *map(str, words)], check=True)


class Machine:
    def __init__(self, number):
        self.host, self.cable = f"10.9.0.{number}", f"cable{number}"
        self.holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        own = os.readlink("/proc/self/ns/net")
        wait_for(lambda: os.readlink(f"/proc/{self.holder.pid}/ns/net") != own)
        self.wrapper = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        ip(
            "link",
            "add",
            "name",
            self.cable,
            "type",
            "veth",
            "peer",
            "name",
            "eth0",
            "netns",
            self.holder.pid,
        )
        ip("link", "set", self.cable, "up")
        ip("address", "add", f"{self.host}/24", "dev", "eth0", wrapper=self.wrapper)
        ip("link", "set", "eth0", "up", wrapper=self.wrapper)
        ip("link", "set", "lo", "up", wrapper=self.wrapper)
        self.plug(True)

    def plug(self, is_in):
        """Packets vanish, and the machine sees no change in its link."""
        ip("link", "set", self.cable, *(["master", "switch"] if is_in else ["nomaster"]))


def make_switch():
    ip("link", "add", "name", "switch", "type", "bridge", "mcast_snooping", 0)
    ip("address", "add", "10.9.0.100/24", "dev", "switch")
    for link in ("switch", "lo"):
        ip("link", "set", link, "up")
