"""Nodes as processes, and a client that talks to them over DDS, for live tests and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import psutil
import rclpy
import yaml
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.nodes.dds import profile_variables
from vfc_gpis_ros.nodes.interfaces import interface

DRIVER_PROFILE = Path(__file__).parents[1] / "config/fastdds.xml"
PATIENCE, COMPILE_PATIENCE = 60.0, 900.0  # seconds, enough for a loaded machine
UNHURRIED = {"max_lag": 30, "max_wait": 30}  # a node's settings, so that load costs it no data
RELIABLE = QoSProfile(depth=1000)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def stay_on_loopback():
    """Keep this process and its children apart from any robot, and from other runs."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(_claim_domain()[0])
    os.environ.pop("ROS_STATIC_PEERS", None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


@cache
def _claim_domain():
    """A domain that no other run has, and the socket whose name holds it until this one ends."""
    claim = socket.socket(socket.AF_UNIX)
    for domain in range(50, 100):
        with suppress(OSError):
            claim.bind(f"\0vfc_gpis_ros domain {domain}")
            return domain, claim
    raise RuntimeError("Other runs hold every domain from 50 to 99.")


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
        self._publishers, self._reports, self.processes = {}, None, []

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

    def meet(self, *names):
        """Wait until these nodes, or all that run, know every publisher and reader made here.

        DDS announces them in order, so a node that answers a new service client knows them all.
        It drops an answer for a client that it does not yet know, so the question is repeated.
        """
        for name in names or [each.name for each in self.processes if each.process.poll() is None]:
            client = self.node.create_client(GetParameters, f"{name}/get_parameters")
            self.wait_until(client.service_is_ready)
            wait_until(lambda client=client: self._is_answered(client))
            self.node.destroy_client(client)

    def advertise(self, topic, kind, qos=RELIABLE, readers=1):
        """Make a publisher, in place of any before it, and wait for its readers."""
        self.withdraw(topic)
        self._publishers[topic] = self.node.create_publisher(interface(kind), topic, qos)
        self.wait_for_readers(topic, readers)

    def wait_for_readers(self, topic, readers=1):
        self.wait_until(lambda: self._publishers[topic].get_subscription_count() >= readers)
        self.meet()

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
        """Subscribe, and wait until the topic's publisher and this reader know each other."""
        self.node.create_subscription(interface(kind), topic, callback, qos, raw=raw)
        self.wait_until(lambda: self.node.count_publishers(topic))
        self.meet()

    def listen(self, topic, kind, qos=RELIABLE):
        """A list that fills with the messages, as rclpy reads them."""
        messages = []
        self.subscribe(topic, kind, messages.append, qos)
        return messages

    def report(self, name):
        """The latest values of a node's /diagnostics."""
        if self._reports is None:
            self._reports = {}
            self.subscribe("/diagnostics", wire.DIAGNOSTICS, self._on_diagnostics)
        return self.wait_until(lambda: self._reports.get(name))

    def count(self, name, key):
        return int(self.report(name).get(key, 0))

    def settled(self, name, topic):
        """How many of a topic's messages a node has used or dropped."""
        ends = f"{topic} used", f"{topic} dropped"
        return sum(int(n) for key, n in self.report(name).items() if key.startswith(ends))

    def call(self, service, kind, **request):
        client = self.node.create_client(kind, service)
        self.wait_until(client.service_is_ready)
        self.meet()
        reply = client.call_async(kind.Request(**request))
        self.wait_until(reply.done)
        return reply.result()

    def set_parameter(self, node, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(f"{node}/set_parameters", SetParameters, parameters=parameters).results[0]

    def _is_answered(self, client):
        reply = client.call_async(GetParameters.Request())
        with suppress(TimeoutError):
            self.wait_until(reply.done, patience=5.0)
        return reply.done()

    def _on_diagnostics(self, message):
        for status in message.status:
            values = {each.key: each.value for each in status.values}
            self._reports[status.name] = {"message": status.message, **values}
