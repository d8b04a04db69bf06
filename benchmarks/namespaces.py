"""Two network namespaces joined by one link, as a robot and a workstation. Needs root."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

import psutil

# Neither namespace has any other link, so discovery may use the whole subnet.
ENVIRONMENT = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}


def inside(namespace):
    """What to put before a command to run it there."""
    return ["ip", "netns", "exec", namespace]


def megabytes_sent():
    """By this namespace over the link, which shows that the data did not go by shared memory."""
    return psutil.net_io_counters(pernic=True)["cable"].bytes_sent / 2**20


@contextmanager
def robot_and_workstation():
    names = [f"vfc_gpis_{role}_{os.getpid()}" for role in ("robot", "workstation")]
    with ExitStack() as stack:
        for name in names:
            _ip(f"netns add {name}")
            stack.callback(_ip, f"netns delete {name}")
        _ip(f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}")
        for host, name in enumerate(names, start=1):
            _ip(f"-n {name} address add 192.0.2.{host}/24 dev cable")
            _ip(f"-n {name} link set lo up")
            _ip(f"-n {name} link set cable up")
            _ip(f"-n {name} route add 224.0.0.0/4 dev cable")
        yield names


def _ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)
