"""Nodes as processes, and a client that talks to them over DDS, for live tests and benchmarks."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import psutil
import rclpy
import yaml
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.nodes.dds import profile_variables
from vfc_gpis_ros.nodes.interfaces import interface

DRIVER_PROFILE = Path(__file__).parents[1] / "config/fastdds.xml"
PATIENCE, COMPILE_PATIENCE = 60.0, 900.0  # seconds, enough for a loaded machine
RELIABLE = QoSProfile(depth=1000)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def stay_on_loopback():
    """Keep this process and its children apart from any robot, and from other runs."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)
    os.environ.pop("ROS_STATIC_PEERS", None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def wait_until(condition, patience=PATIENCE, meanwhile=lambda: time.sleep(0.02)):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {patience:g} s.")
        meanwhile()
    return value


class NodeProcess:
    def __init__(self, name, remap=None, command=None, prefix=(), env=None, **parameters):
        command = command or [sys.executable, "-m", f"vfc_gpis_ros.nodes.{name}_node"]
        arguments = [*prefix, *command, "--ros-args", "--disable-external-lib-logs"]
        for key, value in parameters.items():
            text = yaml.safe_dump(value, default_flow_style=True, width=10**6).splitlines()[0]
            arguments += ["-p", f"{key}:={text}"]
        for old, new in (remap or {}).items():
            arguments += ["-r", f"{old}:={new}"]
        self.name, self.log = name, ""
        self.process = subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def wait_for_log(self, text, patience=COMPILE_PATIENCE):
        wait_until(lambda: text in self.log or not self._reader.is_alive(), patience)
        assert text in self.log, f'{self.name} exited without "{text}":\n{self.log}'

    def wait_for_exit(self):
        status = self.process.wait(PATIENCE)
        self._reader.join()
        return status

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait_for_exit()

    def megabytes(self):
        return psutil.Process(self.process.pid).memory_info().rss / 2**20

    def cpu_seconds(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def close(self):
        try:
            self.interrupt()
        finally:
            self.process.kill()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.log += line


class Client(ExitStack):
    """One node of its own, and the processes that it starts. Leaving the `with` ends them all."""

    def __init__(self, profile=DRIVER_PROFILE):
        super().__init__()
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        self.callback(context.shutdown)
        with patch.dict(os.environ, profile_variables(profile) if profile else {}):
            self.node = rclpy.create_node(f"client_{os.getpid()}", context=context)
        self.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self.callback(self._executor.shutdown)
        self._publishers, self._reports, self.processes = {}, {}, []

    def launch(self, name, **options):
        process = NodeProcess(name, **options)
        self.callback(process.close)
        self.processes.append(process)
        return process

    def start(self, name, **options):
        """Launch a node, and wait until it is ready."""
        process = self.launch(name, **options)
        process.wait_for_log("Ready.")
        return process

    def spin(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def wait_until(self, condition, patience=PATIENCE):
        return wait_until(condition, patience, lambda: self._executor.spin_once(timeout_sec=0.02))

    def advertise(self, topic, kind, qos=RELIABLE, readers=1):
        """Make a publisher, in place of any before it, and wait for its readers."""
        self.withdraw(topic)
        publisher = self._publishers[topic] = self.node.create_publisher(
            interface(kind), topic, qos
        )
        self.wait_until(lambda: publisher.get_subscription_count() >= readers)

    def withdraw(self, topic):
        if topic in self._publishers:
            self.node.destroy_publisher(self._publishers.pop(topic))

    def publish(self, topic, kind, data):
        if topic not in self._publishers:
            self.advertise(topic, kind)
        self._publishers[topic].publish(data)

    def send(self, messages):
        for each in messages:
            self.publish(each.topic, each.type, each.data)

    def subscribe(self, topic, kind, callback, qos=RELIABLE, raw=False):
        """Subscribe, and wait until the topic's publisher is known."""
        self.node.create_subscription(interface(kind), topic, callback, qos, raw=raw)
        self.wait_until(lambda: self.node.count_publishers(topic))

    def listen(self, topic, kind, qos=RELIABLE):
        """A list that fills with the messages, as rclpy reads them."""
        messages = []
        self.subscribe(topic, kind, messages.append, qos)
        return messages

    def report(self, name):
        """The latest values of a node's /diagnostics."""
        if not self._reports:
            self.subscribe("/diagnostics", wire.DIAGNOSTICS, self._on_diagnostics)
        return self.wait_until(lambda: self._reports.get(name))

    def count(self, name, key):
        return int(self.report(name).get(key, 0))

    def call(self, service, kind, **request):
        client = self.node.create_client(kind, service)
        self.wait_until(client.service_is_ready)
        reply = client.call_async(kind.Request(**request))
        self.wait_until(reply.done)
        return reply.result()

    def set_parameter(self, node, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(f"{node}/set_parameters", SetParameters, parameters=parameters).results[0]

    def _on_diagnostics(self, message):
        for status in message.status:
            values = {each.key: each.value for each in status.values}
            self._reports[status.name] = {"message": status.message, **values}
