"""A pipeline as a node. The main thread receives, and a second thread does the work."""

import gc
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.task import Future
from rclpy.validate_topic_name import validate_topic_name
from threadpoolctl import threadpool_limits

from vfc_gpis_ros.jit.kernels import loaded_kernels
from vfc_gpis_ros.nodes.host import NodeHost
from vfc_gpis_ros.nodes.interfaces import interface
from vfc_gpis_ros.nodes.parameters import declare_settings, follow_changes
from vfc_gpis_ros.nodes.subscriber import Subscriber
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import SET_BOOL, Service

_FOLLOW_PERIOD = 0.2  # seconds of the steady clock, since simulated time may stand still


def serve(pipeline_type: Any, node: Node, executor: Executor, stop: threading.Event) -> None:
    """Run a `Pipeline` subclass on `node` until `stop` is set."""
    host = NodeHost(node)
    pipeline = pipeline_type(declare_settings(node, pipeline_type.settings_type), host)
    for topic in (topic for each in pipeline.inputs for topic in each.topics):
        validate_topic_name(topic)
    follow_changes(node, pipeline.settings, pipeline.change)
    host.advertise(pipeline.outputs)

    with ThreadPoolExecutor(1, "pipeline") as worker:
        started = worker.submit(pipeline.start)
        while not wait([started], _FOLLOW_PERIOD).done:
            if stop.is_set():
                os._exit(0)  # the compiler cannot be interrupted, and there is nothing to save yet
        started.result()
        threadpool_limits(1, "blas")  # its threads spin while they wait for a robot's busy cores
        gc.freeze()  # a collection that walks the compiler's objects would cost several frames

        warmed = loaded_kernels()
        working = worker.submit(_work, pipeline, stop)
        try:
            _receive(pipeline, host, node, executor, stop)
        finally:
            stop.set()
        working.result()
    if late := sorted(loaded_kernels() - warmed):
        host.log("warning", f"Kernels were loaded in mid-stream. Please report this: {late}")


def _work(pipeline: Pipeline, stop: threading.Event) -> None:
    try:
        while not stop.is_set():
            if not pipeline.step():
                pipeline.wait()
    finally:
        stop.set()
        pipeline.finish()


def _receive(
    pipeline: Pipeline, host: NodeHost, node: Node, executor: Executor, stop: threading.Event
) -> None:
    for service in pipeline.services:
        _offer(service, pipeline, node, executor)
    subscribers: dict[tuple[str, str], Subscriber] = {}
    resent = [each.topic for each in pipeline.outputs if each.resent]
    missed: list[str] = []
    while not stop.is_set():
        _follow_inputs(pipeline, node, subscribers)
        for topic in missed:  # a round later, since DDS lists a reader before it has matched it
            pipeline.resend(topic)
        missed = [topic for topic in resent if host.has_new_volatile_reader(topic)]
        until = time.monotonic() + _FOLLOW_PERIOD
        while time.monotonic() < until:
            executor.spin_once(timeout_sec=_FOLLOW_PERIOD / 2)


def _follow_inputs(
    pipeline: Pipeline, node: Node, subscribers: dict[tuple[str, str], Subscriber]
) -> None:
    wanted = {(each.role, topic): each for each in pipeline.inputs for topic in each.topics}
    for key in subscribers.keys() - wanted.keys():
        subscribers.pop(key).close()
    for key, each in wanted.items():
        if key not in subscribers:
            subscribers[key] = Subscriber(node, each, key[1], partial(pipeline.receive_bytes, *key))
        subscribers[key].follow()


def _offer(service: Service, pipeline: Pipeline, node: Node, executor: Executor) -> None:
    """Input goes on arriving while the worker answers."""

    async def answer(request: Any, response: Any) -> Any:
        reply = pipeline.call(service.name, *([request.data] if service.type == SET_BOOL else []))
        answered: Any = Future(executor=executor)

        def resume(_: object) -> None:
            answered.set_result(True)
            executor.wake()

        reply.add_done_callback(resume)
        await answered
        response.success, response.message = reply.result()
        return response

    group = ReentrantCallbackGroup()
    node.create_service(interface(service.type), service.name, answer, callback_group=group)
