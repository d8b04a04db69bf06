"""rclpy's class for a type that a pipeline names."""

from importlib import import_module
from typing import Any


def interface(name: str) -> Any:
    """The class for a name such as "std_srvs/srv/Trigger". ImportError if it is not installed."""
    package, kind, title = name.split("/")
    return getattr(import_module(f"{package}.{kind}"), title)
