"""How long `--help` takes, and a node until it is ready: at first, and from its cache."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import NodeProcess, stay_on_loopback

NODES = {
    "gpis_node": ("gpis", {}),
    "vfc_node": ("vfc", {}),
    "vfc_node, tracking": ("vfc", {"track": True}),
}


def until_ready(name, parameters, environment=None):
    started = time.perf_counter()
    node = NodeProcess(name, env=environment, **parameters)
    try:
        node.wait_for_log("Ready.")
        return time.perf_counter() - started
    finally:
        node.close()


def until_help():
    started = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("vfc-gpis"), "--help"], check=True, capture_output=True
    )
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm-only", action="store_true", help="leave out the first compile")
    options = parser.parse_args()
    stay_on_loopback()
    print(f"vfc-gpis --help: {min(until_help() for _ in range(3)):.2f} s")
    for title, node in NODES.items():
        line = f"{title}: ready in {min(until_ready(*node) for _ in range(3)):.2f} s"
        if not options.warm_only:
            with tempfile.TemporaryDirectory() as cache:
                first = until_ready(*node, os.environ | {"NUMBA_CACHE_DIR": cache})
            line += f"; {first:.0f} s the first time"
        print(line)
