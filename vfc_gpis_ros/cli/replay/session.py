"""One replay, from the command's options to the files that it leaves."""

import math
import shutil
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from vfc_gpis_ros.cli.bags import Bag, Record
from vfc_gpis_ros.cli.folder import ERROR, check_folder, drafting, publish
from vfc_gpis_ros.cli.images import read_mask
from vfc_gpis_ros.cli.replay.collector import Collector
from vfc_gpis_ros.cli.replay.playback import play
from vfc_gpis_ros.cli.replay.players import Player
from vfc_gpis_ros.cli.replay.settings import NODES, PICK_TOPIC, choose_settings
from vfc_gpis_ros.cli.results import Results, describe_mesh
from vfc_gpis_ros.cli.writers import write_results
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.gpis import warm_ups
from vfc_gpis_ros.jit.precompile import precompiling
from vfc_gpis_ros.messages.images import write_image
from vfc_gpis_ros.messages.wire import IMAGE, SECOND, Stamp, parse
from vfc_gpis_ros.pipelines.motion.pipeline import MotionPipeline
from vfc_gpis_ros.pipelines.settings import Settings
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

_HOW_TO_SET = "To change a setting, add --set NAME=VALUE."


def replay(options: Namespace) -> Results:
    """Raises InputError, with the reason, if the bag's data gives no result."""
    check_folder(options.out)
    if options.write_bag and options.out.resolve().is_relative_to(options.write_bag.resolve()):
        raise InputError("--write-bag needs a folder of its own, beside --out or inside it.")
    with closing(Bag(options.bag)) as bag, drafting(options.out) as draft:
        results = _play(bag, options, draft)
        write_results(draft, results)
        folder = publish(draft)
    summary = results.summary
    if ERROR in summary:
        if options.write_bag:  # it is this run's, and would bar the next try
            shutil.rmtree(options.write_bag)
        kept = f" The earlier results are kept, and this run's files are in {folder}."
        raise InputError(summary[ERROR] + kept * (folder != options.out))
    print(*summary["notes"], *_describe(summary), f"The results are in {folder}.", sep="\n")
    return results


def _play(bag: Bag, options: Namespace, folder: Path) -> Results:
    motion_settings, surface_settings, notes = choose_settings(bag, options)
    notes += bag.notes
    span = _span(bag, options.start, options.end)
    motion = _player(MotionPipeline, motion_settings, bag, span[0])
    surface = _player(SurfacePipeline, surface_settings, bag, span[0])
    if motion and options.mask:
        mask = write_image(0, "", read_mask(options.mask) * np.uint8(255), "mono8")
        motion.play([Record(span[0], PICK_TOPIC, parse(mask, IMAGE))])
    with (
        closing(Collector(folder, span, motion, surface, options.write_bag)) as collector,
        precompiling(*_warm_ups(motion, surface)),
    ):
        play(bag, span, motion, surface, collector)
        notes += _keep_surface(surface.pipeline, collector.results) if surface else []

    results, fields = collector.results, collector.motion_file.count
    players = [each for each in (surface, motion) if each]
    notes += [text for each in players for text in each.pipeline.advice()]
    results.summary = {
        "bag": bag.path.resolve().name,
        "seconds": (span[1] - span[0]) / SECOND,
        **_counts(results, fields),
        **{each.pipeline.name: each.pipeline.summary() for each in players},
        "notes": notes,
        "log": collector.log,
    }
    if results.trajectory == []:
        results.summary[ERROR] = " ".join(["No frame was tracked.", *notes])
    elif results.mesh is None and (surface or not fields):
        missing = "surface" if surface else "motion field"
        results.summary[ERROR] = " ".join([f"The bag gave no {missing}.", *notes, _HOW_TO_SET])
    return results


def _player(kind: Any, settings: Settings | None, bag: Bag, start: Stamp) -> Player | None:
    return Player(kind, settings, bag.types, start) if settings else None


def _warm_ups(motion: Player | None, surface: Player | None) -> list[Callable[[], object]]:
    """What a first run will compile, in that order. The mesh comes last."""
    first = motion.pipeline.warm_ups() if motion else ()
    return [*first, warm_ups.fuse_depth, warm_ups.mesh_tile] if surface else list(first)


def _span(bag: Bag, start: float, end: float) -> tuple[Stamp, Stamp]:
    length = (bag.end - bag.start) / SECOND
    if not 0 <= start < min(end, length) or math.isnan(end):
        raise InputError(
            f"--start {start:g} to --end {end:g} is no part of the bag, which lasts {length:.3f} s."
        )
    stop = bag.start + round(end * SECOND) if end < length else bag.end
    return bag.start + round(start * SECOND), stop


def _keep_surface(pipeline: Any, results: Results) -> list[str]:
    """Put the surface in the results, or return why there is no mesh."""
    if pipeline.workspace.is_empty:
        return []
    for topic, tally in pipeline.summary()["inputs"].items():
        if tally["dropped"].get("sensor moves", 0) > tally["used"]:
            return [f"Most of {topic} has no pose.", tally["explanations"]["sensor moves"]]
    mesh = pipeline.displays.mesh()
    if not len(mesh.triangles):
        size = pipeline.workspace.surface.resolution
        return [f"The data is too sparse for a mesh at {size:g} m. Try a larger --resolution."]
    results.mesh, results.surface = mesh, pipeline.workspace.surface
    results.world_from_surface = pipeline.workspace.world_from_map
    grid = pipeline.navigation.whole_grid()
    results.occupancy = grid if grid.has_floor else None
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
    for node in (node for node in NODES if node in summary):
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
