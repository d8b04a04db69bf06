"""The demo, from recording to pictures."""

import argparse
import shutil
from contextlib import closing
from pathlib import Path

from ruamel.yaml import YAML
from tqdm import tqdm

from vfc_gpis_ros import sim, vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.cli import replay as replay_command
from vfc_gpis_ros.cli.bags import BagWriter
from vfc_gpis_ros.cli.demo.pictures import draw_all
from vfc_gpis_ros.cli.demo.recording import SCENE, SETTINGS, Recording, Stage
from vfc_gpis_ros.cli.folder import REPORT, check_folder
from vfc_gpis_ros.cli.replay.session import replay
from vfc_gpis_ros.cli.results import Results
from vfc_gpis_ros.cli.writers import write_results
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.gpis import warm_ups
from vfc_gpis_ros.jit.precompile import precompiling
from vfc_gpis_ros.matching.features import match_features
from vfc_gpis_ros.matching.sift import sift_features

BAG, PARAMS = "demo_bag", "demo_params.yaml"
MAX_TOUCHES = 200


def demonstrate(folder: Path, touches: int, seed: int) -> None:
    if not 1 <= touches <= MAX_TOUCHES or seed < 0:
        raise InputError(f"--touches must be from 1 to {MAX_TOUCHES}, and --seed 0 or more.")
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    print(
        "Looking at a simulated duck, then touching it. A first run compiles, which takes longer."
    )
    with precompiling(warm_ups.fuse_depth, vfc.warm_up, warm_ups.touch_and_close):
        stages = _record(folder, touches, seed)
    print("Replaying the recording.")
    results = _replay(folder)
    image, field = _match_two_frames(seed)
    for name, caption, png in draw_all(image, field, stages):
        (folder / name).write_bytes(png)
        results.figures += [(caption, png)] if caption else []
    results.summary["demo"] = {
        "matches": len(field.inliers),
        "inliers": int(field.inliers.sum()),
        "error_by_touch": [stage.error for stage in stages],
        "sigma_by_touch": [stage.sigma for stage in stages],
    }
    write_results(folder, results)
    print(
        f"The mean error is {1000 * stages[0].error:.1f} mm after one view, and "
        f"{1000 * stages[-1].error:.1f} mm after touch {len(stages) - 1}.",
        f"Look at {folder / 'overview.png'}, and open {folder / REPORT} to turn the mesh.",
        sep="\n",
    )


def _record(folder: Path, touches: int, seed: int) -> list[Stage]:
    bag = folder / BAG
    if bag.is_dir() and {path.stem for path in bag.iterdir()} <= {BAG, "metadata"}:
        shutil.rmtree(bag)  # an earlier run's
    YAML().dump({"/**/gpis": {"ros__parameters": SETTINGS}}, folder / PARAMS)
    with closing(BagWriter(bag)) as writer:
        stages = Recording(writer, seed).stages(touches)
        return list(tqdm(stages, total=touches + 1, unit="step", disable=None, leave=False))


def _replay(folder: Path) -> Results:
    parser = argparse.ArgumentParser()
    replay_command.add_arguments(parser)
    options = [f"--out={folder}", f"--params={folder / PARAMS}", "--", str(folder / BAG)]
    return replay(parser.parse_args(options))


def _match_two_frames(seed: int) -> tuple[Array, vfc.Field]:
    """The ends of the camera's sweep, which lie far enough apart for many matches to be wrong."""
    camera = sim.Camera(seed=seed)
    first, last = (SCENE.view(camera, seconds).image for seconds in (0.0, SCENE.period / 4))
    return last, vfc.fit(*match_features(sift_features(first), sift_features(last)))
