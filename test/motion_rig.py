"""Feeds a motion pipeline with simulated cameras, and keeps what it publishes."""

import numpy as np
import rig
from drivers import START

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_columns
from vfc_gpis_ros.messages.images import write_image
from vfc_gpis_ros.pipelines.motion.pipeline import MotionPipeline
from vfc_gpis_ros.sim.stream import camera_messages

RGBD = ("depth/camera_info", "depth/image", "camera_info", "image")


class Rig(rig.Rig):
    """Every output is read, and time passes as the stamps say."""

    def __init__(self, offered=RGBD, kind=MotionPipeline, **settings):
        super().__init__(kind, live=False, **settings)
        self.offered, self.read = offered, {each.topic for each in self.pipeline.outputs}
        self.publishers = {self.resolve(topic): () for topic in offered}

    def send_bytes(self, topic, data, kind=wire.IMAGE):
        self.send(topic, wire.parse(data, kind))

    def show(self, number, view, topics=None, frame="camera", delay=0):
        """Send a simulated view as the frame of that number."""
        self.seconds = number / 30
        for each in camera_messages(view, stamp(number) + delay, topics or self.offered):
            message = wire.parse(each.data, each.type)
            message.header.frame_id = frame
            self.send(each.topic, message)

    def play(self, views, start=0):
        for number, view in enumerate(views, start):
            self.show(number, view)
        return self

    def send_mask(self, mask, when=0, frame=""):
        self.send_bytes("mask", write_image(when, frame, mask * np.uint8(255), "mono8"))
        return self

    def messages(self, topic):
        kind = next(each.type for each in self.pipeline.outputs if each.topic == topic)
        return [wire.parse(data, kind) for data in self.sent[topic]]

    def field(self, index=-1):
        """The sources, displacements and layers of a published field."""
        names = ["x", "y", "z", "dx", "dy", "dz", "layer"]
        table = read_columns(self.messages("~/motion")[index], names)
        return table[:, :3], table[:, 3:6], table[:, 6]

    def diagnosis(self):
        self.run(1.0)
        return self.messages("/diagnostics")[-1].status[0]


def stamp(number):
    return START + number * wire.SECOND // 30
