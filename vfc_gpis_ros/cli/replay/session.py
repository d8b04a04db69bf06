"""One replay, from the command's options to the files that it leaves."""

import math
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vfc_gpis_ros.cli.bags import Bag, BagWriter, Record
from vfc_gpis_ros.cli.replay.collector import Collector
from vfc_gpis_ros.cli.replay.params import read_values
from vfc_gpis_ros.cli.replay.playback import play
from vfc_gpis_ros.cli.replay.players import Player
from vfc_gpis_ros.cli.replay.routing import Routing
from vfc_gpis_ros.cli.replay.topics import listing
from vfc_gpis_ros.cli.results import Results, describe_mesh, prepare, write_results
from vfc_gpis_ros.messages.images import write_image
from vfc_gpis_ros.messages.wire import IMAGE, SECOND, Stamp, parse
from vfc_gpis_ros.pipelines.motion.pipeline import MotionPipeline
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings

_NODES = {"gpis": SurfaceSettings, "vfc": MotionSettings}
_PICK_TOPIC = "/vfc/first_mask"
_HOW_TO_SET = "To change a setting, add --set NAME=VALUE."


def replay(options: Namespace) -> Results:
    """Raises ValueError, with the reason, if the bag's data gives no result."""
    with ExitStack() as stack:
        bag = stack.enter_context(closing(Bag(options.bag)))
        motion_settings, surface_settings, notes = _settings(bag, options)
        span = _span(bag, options.start, options.end)
        motion = (
            Player(MotionPipeline, motion_settings, bag.types, span[0]) if motion_settings else None
        )
        surface = (
            Player(SurfacePipeline, surface_settings, bag.types, span[0])
            if surface_settings
            else None
        )
        if motion and options.mask:
            motion.play([Record(span[0], _PICK_TOPIC, _read_mask(options.mask))])
        writer = options.write_bag and stack.enter_context(closing(BagWriter(options.write_bag)))
        prepare(options.out)
        collector = Collector(options.out, span, motion, surface, writer)
        stack.callback(collector.motion_file.close)
        play(bag, span, motion, surface, collector)
    results = collector.results
    players = [each for each in (surface, motion) if each]
    if surface:
        notes += _keep_surface(surface.pipeline, results)
    notes += [text for each in players for text in each.pipeline.advice()]
    results.summary = {
        "bag": bag.path.resolve().name,
        "seconds": (span[1] - span[0]) / SECOND,
        **_counts(results, collector.motion_file.count),
        **{each.pipeline.name: each.pipeline.summary() for each in players},
        "notes": notes,
        "log": collector.log,
    }
    write_results(options.out, results)
    if results.trajectory == []:
        raise ValueError(" ".join(["No frame was tracked.", *notes]))
    if results.mesh is None and (surface or not collector.motion_file.count):
        missing = "surface" if surface else "motion field"
        raise ValueError(" ".join([f"The bag gave no {missing}.", *notes, _HOW_TO_SET]))
    print(*notes, *_describe(results.summary), f"The results are in {options.out}.", sep="\n")
    return results


def _settings(
    bag: Bag, options: Namespace
) -> tuple[MotionSettings | None, SurfaceSettings | None, list[str]]:
    """Each pipeline's settings, or None if it has nothing to do; and notes on what is left out."""
    values = read_values(_NODES, options.params, options.set)
    gpis, vfc = values["gpis"], values["vfc"]
    given = {"resolution": options.resolution, "world_frame": options.frame}
    gpis |= {name: value for name, value in given.items() if value is not None}
    track = options.track or vfc.get("track") is True
    if options.mask and not track:
        raise ValueError("--mask marks the object to track. Add --track.")
    if track and (options.frame or options.only == "surface"):
        raise ValueError(
            "--track fuses in a frame of its own. Leave out --frame and --only surface."
        )
    routing = Routing(bag, _NODES, values, options.topic)
    seen = routing.surface_topics()
    moving = (
        {} if options.only == "surface" else routing.motion_topics(seen.get("depth_topics", ()))
    )
    if track and not (moving and moving["depth_topics"]):
        needs = "--track needs images and depth images from one camera, each with its CameraInfo."
        raise ValueError(" ".join([needs, *routing.notes, listing(bag)]))
    seen = {} if options.only == "motion" else seen
    if not seen and not moving:
        needs = "The bag has no usable cloud, depth, contacts or video."
        raise ValueError(" ".join([needs, *routing.notes, listing(bag)]))
    vfc |= {**moving, "track": track, **({"mask_topics": _PICK_TOPIC} if options.mask else {})}
    motion, gpis = MotionSettings.from_values(vfc), gpis | seen
    if track:
        gpis |= {"tracked": True, "world_frame": motion.tracked_frame, "mask_topics": "/vfc/mask"}
    return (
        motion if moving else None,
        SurfaceSettings.from_values(gpis) if seen else None,
        routing.notes,
    )


def _span(bag: Bag, start: float, end: float) -> tuple[Stamp, Stamp]:
    length = (bag.end - bag.start) / SECOND
    if not 0 <= start < min(end, length) or math.isnan(end):
        raise ValueError(
            f"--start {start:g} to --end {end:g} is no part of the bag, which lasts {length:.3f} s."
        )
    stop = bag.start + round(end * SECOND) if end < length else bag.end
    return bag.start + round(start * SECOND), stop


def _read_mask(path: Path) -> Any:
    data = np.frombuffer(path.read_bytes(), np.uint8)
    pixels = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) if data.size else None
    if pixels is None or not pixels.any():
        raise ValueError(f'"{path}" must be a picture that is black but for the object to track.')
    return parse(
        write_image(0, "", np.where(pixels.any(axis=2), 255, 0).astype(np.uint8), "mono8"), IMAGE
    )


def _keep_surface(pipeline: Any, results: Results) -> list[str]:
    """Put the surface in the results, or return why there is no mesh."""
    if pipeline.scene.is_empty:
        return []
    mesh = pipeline.displays.mesh()
    if not len(mesh.triangles):
        size = pipeline.scene.surface.resolution
        return [f"The data is too sparse for a mesh at {size:g} m. Try a larger --resolution."]
    results.mesh, results.surface = mesh, pipeline.scene.surface
    results.world_from_surface = pipeline.scene.world_from_map
    return []


def _counts(results: Results, fields: int) -> dict[str, Any]:
    counts: dict[str, Any] = {"mesh": None, "motion_fields": fields}
    if mesh := results.mesh:
        counts["mesh"] = describe_mesh(mesh)
    if results.trajectory is not None:
        counts["tracked_frames"] = len(results.trajectory)
    return counts


def _describe(summary: dict[str, Any]) -> list[str]:
    lines = []
    for node in (node for node in _NODES if node in summary):
        for topic, tally in summary[node]["inputs"].items():
            drops = "".join(f", dropped {n} ({reason})" for reason, n in tally["dropped"].items())
            lines.append(f"{node}: {topic}: used {tally['used']} of {tally['received']}{drops}")
    if mesh := summary["mesh"]:
        sigma = 1000 * mesh["median_sigma"]
        lines.append(
            f"A mesh of {mesh['triangles']} triangles, with a median sigma of {sigma:.2g} mm."
        )
    if summary["motion_fields"]:
        lines.append(f"{summary['motion_fields']} motion fields.")
    return lines
