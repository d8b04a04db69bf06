"""Where a frame's time goes in vfc_node's pipeline: CPU time on one core, with no ROS."""

import argparse
import os
import time
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

os.environ.update(NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import cv2

from vfc_gpis_ros import sim, vfc
from vfc_gpis_ros.cli.bags import Record
from vfc_gpis_ros.cli.replay.players import Player
from vfc_gpis_ros.messages.wire import SECOND, parse
from vfc_gpis_ros.pipelines.motion import fields, pipeline, rgbd, tracks
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.sim.scenes import room_tour, tabletop, turntable
from vfc_gpis_ros.sim.stream import TYPES, camera_messages
from vfc_gpis_ros.tracking import initial_poses, mapping, tracker

RATE = 30
RGBD = ("depth/camera_info", "depth/image", "camera_info", "image")
FIELD, EVERYTHING = ["~/motion"], ["~/motion", "~/flow", "~/scene_flow", "~/overlay", "~/arrows"]
TRACK = ["/tf", "~/pose", "~/mask"]
STAGES = {
    "decoding": [(rgbd.RgbdCameras, "grey"), (rgbd.RgbdCameras, "decode")],
    "corners": [
        (fields, "match_corners"),
        *((initial_poses, name) for name in ("match_corners", "find_corners", "follow_corners")),
    ],
    "VFC": [(vfc, "fit"), (vfc, "fit_rigid")],
    "alignment": [(mapping.Mapper, "locate")],
    "mask": [(tracker, "label_object")],
    "keyframes": [(mapping.Mapper, "_keep")],
    "flow": [(fields, "refined_flow"), (fields.Samples, "moved")],
    "field": [(fields, "write_motion")],
    "overlay": [(fields, "draw_matches")],
    "messages": [
        *((fields, name) for name in ("write_arrows", "write_image", "write_scene_flow")),
        (tracks.Tracks, "_publish"),
    ],
}


def timed(function, stage, spent):
    def run(*arguments, **named):
        start = time.thread_time()
        result = function(*arguments, **named)
        spent[stage] += time.thread_time() - start
        return result

    return run


def measure(title, scene, topics, outputs, options, **settings):
    camera, spent, frames = sim.Camera(options.width, options.width * 3 // 4), Counter(), []
    types = {f"/{topic}": TYPES[topic] for topic in topics}
    player = Player(pipeline.MotionPipeline, MotionSettings(**settings), types, 0)
    player.wanted = set(outputs)
    for warm_up in player.pipeline.warm_ups():
        warm_up()
    with ExitStack() as stack:
        for stage, places in STAGES.items():
            for owner, name in places:
                stack.enter_context(
                    patch.object(owner, name, timed(getattr(owner, name), stage, spent))
                )
        for number in range(options.frames + 1):
            sent = camera_messages(
                scene.view(camera, number / RATE), SECOND + number * SECOND // RATE, topics
            )
            start = time.thread_time()
            player.play([Record(e.stamp, f"/{e.topic}", parse(e.data, e.type)) for e in sent])
            frames.append(time.thread_time() - start)
            if number == 0:
                spent.clear()
    total, status = sum(frames[1:]), player.pipeline.status()
    spent["the rest"] = total - sum(spent.values())
    stages = ", ".join(
        f"{stage} {1000 * seconds / options.frames:.1f}" for stage, seconds in spent.items()
    )
    failed = status["fields with no consensus"] + status.get("frames not tracked", 0)
    mean = total / options.frames
    print(f"{title}: {1000 * mean:.1f} ms a frame, at most {1000 * max(frames[1:]):.0f}", end="; ")
    print(f"{mean * RATE:.0%} of a core at {RATE} Hz; {failed} frames failed\n    {stages}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=90)
    parser.add_argument("--width", type=int, default=640)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    measure("pictures", tabletop(), ["image"], FIELD, options)
    measure("pictures, every output read", tabletop(), ["image"], EVERYTHING, options)
    measure("pictures and depth", tabletop(), RGBD, FIELD, options)
    measure("pictures and depth, every output read", tabletop(), RGBD, EVERYTHING, options)
    measure("tracking an object", turntable(period=4), ("mask", *RGBD), TRACK, options, track=True)
    measure("tracking a room", room_tour(), RGBD, TRACK, options, track=True)
