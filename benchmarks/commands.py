"""Each command's whole time and peak memory, start-up and report included, from a warm cache."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from vfc_gpis_ros import sim
from vfc_gpis_ros.cli.bags import BagWriter, full_name
from vfc_gpis_ros.messages.wire import SECOND
from vfc_gpis_ros.sim import scenes, stream

FRAMES = 60  # two seconds of a camera


def bag(folder, scene, width, height, topics, *options):
    camera = sim.Camera(width, height)
    with closing(BagWriter(folder / "bag")) as writer:
        for frame in range(FRAMES):
            view, stamp = scene().view(camera, frame / 30), SECOND + frame * SECOND // 30
            for sent in stream.camera_messages(view, stamp, topics):
                writer.write(stamp, full_name(sent.topic), sent.type, sent.data)
    return "replay", folder / "bag", *options


def cloud_file(path, points):
    if path.suffix == ".xyz":
        np.savetxt(path, points, fmt="%.5f")
    else:
        header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n"
        header += "".join(f"property float {axis}\n" for axis in "xyz") + "end_header\n"
        path.write_bytes(header.encode() + points.astype("<f4").tobytes())
    return path


def scan(folder, width, height, suffix):
    points = scenes.room_tour().view(sim.Camera(width, height), 0.0).camera_points()
    return "reconstruct", cloud_file(folder / f"a.{suffix}", points.reshape(-1, 3))


def merged(folder, solid, count, noise, suffix):
    points = np.vstack([solid().surface_points(count // 10, seed) for seed in range(10)])
    points += np.random.default_rng(0).normal(0, noise, points.shape)
    return "reconstruct", cloud_file(folder / f"a.{suffix}", points)


def contacts(folder, count):
    np.savetxt(folder / "a.csv", sim.box().surface_points(count), fmt="%.5f", header="x y z")
    return "reconstruct", "--contacts", folder / "a.csv"


def matches(folder, count):
    rng = np.random.default_rng(0)
    source = rng.uniform(0, (1280, 720), (count, 2))
    target = 1.02 * source + (12, -5) + rng.normal(0, 0.5, source.shape)
    target[: count // 3] = rng.uniform(0, (1280, 720), (count // 3, 2))
    table, header = np.hstack([source, target]), "x,y,target_x,target_y"
    np.savetxt(folder / "a.csv", table, "%.3f", ",", header=header, comments="")
    return "match", folder / "a.csv"


def images(folder, width, height):
    camera, paths = sim.Camera(width, height), (folder / "a.png", folder / "b.png")
    for path, seconds in zip(paths, (0.0, 1.0), strict=True):
        cv2.imwrite(str(path), scenes.tabletop().view(camera, seconds).image)
    return "match", *paths


def clouds(folder, width, height):
    camera, paths = sim.Camera(width, height), (folder / "a.ply", folder / "b.ply")
    for path, seconds in zip(paths, (3.0, 3.3), strict=True):
        cloud_file(path, scenes.room_tour().view(camera, seconds).camera_points().reshape(-1, 3))
    return "match", *paths


def demo(_):
    return ("demo",)


TOUR, NO_TF = scenes.room_tour, stream.RGBD[1:]
CASES = {
    "demo": (demo,),
    "replay, 2 s of 320x240 RGB-D": (bag, TOUR, 320, 240, stream.RGBD),
    "replay, 2 s of 1280x720 RGB-D": (bag, TOUR, 1280, 720, stream.RGBD),
    "replay, 2 s of 1280x720 clouds": (bag, TOUR, 1280, 720, stream.CLOUDS),
    "replay --track, 2 s of 1280x720": (bag, TOUR, 1280, 720, NO_TF, "--track"),
    "reconstruct, a 160x120 scan, XYZ": (scan, 160, 120, "xyz"),
    "reconstruct, a 1280x720 scan, PLY": (scan, 1280, 720, "ply"),
    "reconstruct, 10,000 merged, XYZ": (merged, sim.mug, 10_000, 0.0002, "xyz"),
    "reconstruct, 1,000,000 merged, PLY": (merged, sim.room, 1_000_000, 0.002, "ply"),
    "reconstruct, 1,000,000 merged, XYZ": (merged, sim.room, 1_000_000, 0.002, "xyz"),
    "reconstruct, 50 contacts": (contacts, 50),
    "reconstruct, 20,000 contacts": (contacts, 20_000),
    "match, 10 matches": (matches, 10),
    "match, 1,000,000 matches": (matches, 1_000_000),
    "match, two 320x240 images": (images, 320, 240),
    "match, two 1280x720 images": (images, 1280, 720),
    "match, two 1280x720 clouds": (clouds, 1280, 720),
}


def timed(arguments, out):
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    command = [Path(sys.executable).with_name("vfc-gpis"), *arguments, "--out", out]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases with one of these in the name")
    parser.add_argument("--runs", type=int, default=2, help="of which the fastest counts")
    options = parser.parse_args()
    print(f"{'':36}{'clock':>9}{'CPU':>9}{'memory':>10}")
    for name, (write, *arguments) in CASES.items():
        if any(word in name for word in options.words or [""]):
            with tempfile.TemporaryDirectory() as folder:
                # A child's peak memory starts from its parent's, so inputs are made elsewhere.
                with ProcessPoolExecutor(1) as pool:
                    command = pool.submit(write, Path(folder), *arguments).result()
                clock, cpu, memory = min(
                    timed(command, f"{folder}/out") for _ in range(options.runs)
                )
            print(f"{name:36}{clock:7.2f} s{cpu:7.2f} s{memory:7.0f} MB", flush=True)
