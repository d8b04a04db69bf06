"""Self-calibration's gain and cost: a wrist's stereo camera circles a table in 12 s, at 30 Hz."""

import time
from dataclasses import replace

import numpy as np

from vfc_gpis_ros import sim
from vfc_gpis_ros.cli.bags import Record, full_name
from vfc_gpis_ros.cli.replay.players import Player
from vfc_gpis_ros.messages.wire import SECOND, parse
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings
from vfc_gpis_ros.sim.stream import DEPTH, camera_messages

RATE, LAP, START = 30, 12.0, 1_700_000_000 * SECOND
SCENE = (
    sim.box((0.08, 0.12, 0.07)).at(0.07, -0.07, 0.035)
    | sim.sphere(0.045).at(-0.08, -0.04, 0.045)
    | sim.cylinder(0.035, 0.1).at(0.0, 0.09, 0.05)
    | sim.table()
)
SETTINGS = {"world_frame": "world", "resolution": 0.003, "crop_box": [-0.3] * 3 + [0.3] * 3}
MOUNT = sim.pose((0.003, -0.002, 0.0035), (0.006, -0.007, 0.005))
ARMS = {  # the mount's error, the latency, and the jitter along each axis
    "true": (np.eye(4), 0.0, 0.0),
    "5 mm and 0.6 degrees off": (MOUNT, 0.0, 0.0),
    "also 30 ms late": (MOUNT, 0.03, 0.0),
    "also 1 mm and 0.1 degrees of jitter": (MOUNT, 0.03, 0.0006),
}


def path(seconds):
    phase = 2 * np.pi * seconds / LAP
    azimuth, distance = phase + 0.25 * np.sin(2 * phase), 0.55 + 0.05 * np.sin(2 * phase + 2)
    roll = sim.pose(rotation=(0, 0, 0.6 * np.sin(2 * phase + 1)))
    return sim.look_from(azimuth, distance, 0.8 + 0.25 * np.sin(3 * phase)) @ roll


def run(views, mount, latency, jitter):
    """A pipeline without self-calibration and one with it, in turns; and each frame's CPU time."""
    both = [SurfaceSettings.from_values(SETTINGS | {"self_calibrate": on}) for on in (False, True)]
    players = [Player(SurfacePipeline, settings, {}, START) for settings in both]
    rng, times = np.random.default_rng(0), np.zeros((2, len(views)))
    for n, view in enumerate(views):
        shake = sim.pose(rng.normal(0, jitter, 3), rng.normal(0, 1.7 * jitter, 3))
        stated = replace(view, world_from_camera=path(n / RATE + latency) @ mount @ shake)
        sent = camera_messages(stated, START + n * SECOND // RATE, DEPTH)
        records = [Record(e.stamp, full_name(e.topic), parse(e.data, e.type)) for e in sent]
        for on in n % 2, 1 - n % 2:
            began = time.process_time()
            players[on].play(records)
            times[on, n] = 1000 * (time.process_time() - began)
    return players, times


def quality(player):
    player.finish()
    mesh = player.pipeline.workspace.read().mesh()
    above = mesh.vertices[:, 2] > 0.015
    errors = np.abs(SCENE.distance(mesh.vertices[above]))
    covered = np.mean(errors < 2 * np.sqrt(mesh.variance[above]))
    return f"{1000 * errors.mean():.2f} mm, {covered:.0%} within two sigma"


def main():
    camera = sim.StereoCamera()
    views = [camera.render(SCENE, path(n / RATE)) for n in range(round(LAP * RATE))]
    run(views[:100], MOUNT, 0.0, 0.0)  # loads the kernels
    for name, arm in ARMS.items():
        (without, with_it), (off, on) = run(views, *arm)
        print(
            f"{name}: {quality(without)} -> {quality(with_it)}.",
            f"A frame takes {np.median(off):.1f} ms, and {np.median(on - off):.1f} more.",
            f"In all {on.sum() / off.sum():.2f} times as long; the longest pause {on.max():.0f} ms",
        )


if __name__ == "__main__":
    main()
