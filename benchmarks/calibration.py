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


def run(views, mount, latency, jitter, calibrate):
    """The mean error on the objects, the share within two sigma, and each frame's CPU time."""
    settings = SurfaceSettings.from_values(SETTINGS | {"self_calibrate": calibrate})
    player, rng, times = Player(SurfacePipeline, settings, {}, START), np.random.default_rng(0), []
    for n, view in enumerate(views):
        shake = sim.pose(rng.normal(0, jitter, 3), rng.normal(0, 1.7 * jitter, 3))
        stated = replace(view, world_from_camera=path(n / RATE + latency) @ mount @ shake)
        sent = camera_messages(stated, START + n * SECOND // RATE, DEPTH)
        records = [Record(e.stamp, full_name(e.topic), parse(e.data, e.type)) for e in sent]
        began = time.process_time()
        player.play(records)
        times.append(1000 * (time.process_time() - began))
    player.finish()
    mesh = player.pipeline.workspace.read().mesh()
    above = mesh.vertices[:, 2] > 0.015
    errors = np.abs(SCENE.distance(mesh.vertices[above]))
    return errors.mean(), np.mean(errors < 2 * np.sqrt(mesh.variance[above])), times


def main():
    camera = sim.StereoCamera()
    views = [camera.render(SCENE, path(n / RATE)) for n in range(round(LAP * RATE))]
    run(views[:150], MOUNT, 0.0, 0.0, True)  # loads the kernels
    for name, arm in ARMS.items():
        for calibrate in False, True:
            error, covered, times = run(views, *arm, calibrate)
            print(
                f"{name}, {'on' if calibrate else 'off'}: {1000 * error:.2f} mm,",
                f"{covered:.0%} within two sigma; ms a frame: median {np.median(times):.1f},",
                f"mean {np.mean(times):.1f}, longest {max(times):.0f}",
            )


if __name__ == "__main__":
    main()
