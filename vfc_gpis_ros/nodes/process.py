"""A node's process, from its arguments to a clean exit."""

import os
import signal
import sys
import threading
from collections.abc import Callable

import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.nodes.dds import profile_variables

_SIGNALS = [signal.SIGINT, signal.SIGTERM]
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as by nohup
    _SIGNALS.append(signal.SIGHUP)


def run(name: str, serve: Callable[[Node, Executor, threading.Event], None]) -> None:
    """Call `serve` with a new node, its executor, and an event that a signal to end sets.

    rclpy's own handler would end ROS at once, before the last work is saved and logged. An
    InputError from `serve` is the user's to mend: it is logged, and the exit status is 1.
    """
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        # ros2 launch repeats the terminal's Ctrl-C, which must not cut the exit short.
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        stop.set()

    for number in _SIGNALS:
        signal.signal(number, on_signal)
    os.environ.update(profile_variables())
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # a bad argument or parameter file
        sys.exit(f"{name}: {error}")
    node, executor = Node(name), SingleThreadedExecutor()
    executor.add_node(node)
    try:
        serve(node, executor, stop)
    except (InputError, InvalidTopicNameException) as error:
        node.get_logger().fatal(str(error))
        sys.exit(1)
    finally:
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()
