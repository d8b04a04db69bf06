"""Buffers in which Fast DDS passes large messages at the first try.

With its default 512 KB of shared memory, one overlay or mesh that is overwritten on its way holds
up the process's other topics, /tf among them, for seconds. An image overruns its UDP buffer too.
"""

import os
import shutil
from importlib.metadata import version
from pathlib import Path

_PROFILE = Path(__file__).with_name("fastdds.xml")
_SHARED_MEMORY = Path("/dev/shm")
_AMPLE_BYTES = 2**28  # a container has a quarter of this by default, and others need it
_KILTED_RCLPY = 9


def profile_variables(profile: Path = _PROFILE) -> dict[str, str]:
    """What to add to the environment. Nothing, if the user has configured Fast DDS."""
    configured = any(name.startswith(("FASTDDS_", "FASTRTPS_")) for name in os.environ)
    ample = _SHARED_MEMORY.is_dir() and shutil.disk_usage(_SHARED_MEMORY).free > _AMPLE_BYTES
    if configured or not ample:
        return {}
    prefix = "FASTDDS" if int(version("rclpy").split(".")[0]) >= _KILTED_RCLPY else "FASTRTPS"
    return {f"{prefix}_DEFAULT_PROFILES_FILE": str(profile)}
