"""Feeds a motion pipeline with simulated cameras, and keeps what it publishes."""

from collections import defaultdict

import numpy as np

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_columns
from vfc_gpis_ros.messages.images import write_image
from vfc_gpis_ros.pipelines.motion import MotionPipeline
from vfc_gpis_ros.sim.stream import camera_messages

START, PERIOD = 100 * wire.SECOND, wire.SECOND // 30
RGBD = ("depth/camera_info", "depth/image", "camera_info", "image")


class Rig:
    """The pipeline's host. Time passes as the stamps say."""

    live = False

    def __init__(self, offered=RGBD, unread=(), pipeline=MotionPipeline, **settings):
        self.offered, self.unread, self.time = offered, unread, START
        self.sent, self.logged = defaultdict(list), []
        self.pipeline = pipeline(pipeline.settings_type.from_values(settings), self)
        self.pipeline.start()

    def now(self):
        return self.time / wire.SECOND

    def ros_time(self):
        return self.time

    def is_read(self, topic):
        return topic not in self.unread

    def publish(self, topic, data):
        self.sent[topic].append(data)

    def log(self, level, text):
        self.logged.append(text)

    def resolve(self, topic):
        return topic

    def published_topics(self):
        return dict.fromkeys(self.offered, ())

    def send(self, topic, data, kind=wire.IMAGE):
        role = next(each.role for each in self.pipeline.inputs if topic in each.topics)
        self.pipeline.receive_bytes(role, topic, data, kind)
        while self.pipeline.step():
            pass

    def show(self, number, view, topics=None):
        """Send a simulated view as the frame of that number."""
        self.time = stamp(number)
        for each in camera_messages(view, self.time, topics or self.offered):
            self.send(each.topic, each.data, each.type)

    def show_in_frame(self, number, view, frame, topics, delay=0):
        self.time = stamp(number) + delay
        for each in camera_messages(view, self.time, topics):
            message = wire.parse(each.data, each.type)
            message.header.frame_id = frame
            self.send(each.topic, wire.serialise(message), each.type)

    def send_mask(self, mask, when=0, frame=""):
        self.send("mask", write_image(when, frame, mask * np.uint8(255), "mono8"))

    def read(self, topic):
        kind = next(each.type for each in self.pipeline.outputs if each.topic == topic)
        return [wire.parse(data, kind) for data in self.sent[topic]]

    def field(self, index=-1):
        """The sources, displacements and layers of a published field."""
        names = ["x", "y", "z", "dx", "dy", "dz", "layer"]
        table = read_columns(self.read("~/motion")[index], names)
        return table[:, :3], table[:, 3:6], table[:, 6]

    def dropped(self, topic):
        return self.pipeline.summary()["inputs"][topic]["dropped"]


def stamp(number):
    return START + number * PERIOD
