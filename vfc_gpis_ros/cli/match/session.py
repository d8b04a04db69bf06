"""What `vfc-gpis match` does: read, fit, and write the labels, the flow and the pictures."""

import argparse
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.cli.folder import FLOW, FLOW_PICTURE, LABELLED, check_folder, drafting, publish
from vfc_gpis_ros.cli.match.inputs import Pair, read_pair
from vfc_gpis_ros.cli.match.pictures import flow_colours, on_blank, side_by_side
from vfc_gpis_ros.cli.results import Results
from vfc_gpis_ros.cli.writers import write_results
from vfc_gpis_ros.matching.flow import cloud_flow, dense_flow
from vfc_gpis_ros.matching.fpfh import THRESHOLD_VOXELS
from vfc_gpis_ros.matching.photometric_flow import refined_flow

_BATCH = 1000  # rows to format in one call, which is twice as fast as numpy's or csv's writer


def match(options: argparse.Namespace) -> None:
    inputs = [path for path in (options.first, options.second) if path]
    check_folder(options.out, inputs)
    pair, threshold = read_pair(options), options.threshold
    if threshold is None and pair.voxel and options.method == "layered":
        threshold = THRESHOLD_VOXELS * pair.voxel
    field = vfc.fit(pair.source, pair.target, threshold, options.method)
    flow = _flow(field, pair)
    summary = {
        "inputs": [str(path) for path in inputs],
        "method": options.method,
        "threshold": threshold,
        "voxel": pair.voxel,
        "matches": len(field.layer),
        "inliers": int(field.inliers.sum()),
        "layers": [_describe(field, index) for index in range(field.layer_count)],
        "flow_answered": None if flow is None else float(np.isfinite(flow).mean()),
    }
    overlay = side_by_side(field, *pair.images) if pair.images else on_blank(field)

    with drafting(options.out) as draft:
        _write_labelled(draft / LABELLED, field)
        _write_flow(draft, flow)
        write_results(draft, Results(summary, overlays=[(0, overlay)]))
        publish(draft)
    print(_in_words(field), f"The results are in {options.out}.")
    if flow is None:
        print("No dense flow: the sources do not look like pixels. If they are, give --size W H.")


def _flow(field: vfc.Field, pair: Pair) -> Array | None:
    if pair.cloud is not None:
        return cloud_flow(field, pair.cloud)
    if pair.images:
        return refined_flow(field, *pair.images)
    return dense_flow(field, pair.shape) if pair.shape else None


def _describe(field: vfc.Field, index: int) -> dict[str, Any]:
    source, target = field.source[field.layer == index], field.target[field.layer == index]
    described: dict[str, Any] = {
        "matches": len(source),
        "median_displacement": np.median(target - source, axis=0).tolist(),
    }
    if source.shape[1] == 3:
        rigid = vfc.fit_rigid(source, target)
        described["verdict"] = rigid.verdict
        if rigid.verdict != "degenerate":
            described["target_from_source"] = rigid.target_from_source.tolist()
            described["covariance"], described["rms"] = rigid.covariance.tolist(), rigid.rms
    return described


def _write_labelled(path: Path, field: vfc.Field) -> None:
    """The matches in their order, under a header that `match` reads back."""
    axes = "xyz"[: field.source.shape[1]]
    labels = field.inliers, field.layer, field.probability
    table = np.column_stack([field.source, field.target, *labels])
    header = *axes, *(f"target_{axis}" for axis in axes), "inlier", "layer", "probability"
    row = "%r," * 2 * len(axes) + "%d,%d,%.6f\n"
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(header) + "\n")
        for batch in np.array_split(table, len(table) // _BATCH + 1):
            file.write(row * len(batch) % tuple(batch.ravel().tolist()))


def _write_flow(folder: Path, flow: Array | None) -> None:
    if flow is not None:
        np.save(folder / FLOW, flow)
    if flow is not None and flow.ndim == 3:
        (folder / FLOW_PICTURE).write_bytes(cv2.imencode(".png", flow_colours(flow))[1].tobytes())


def _in_words(field: vfc.Field) -> str:
    if not field.layer_count:
        return f"No consensus among {len(field.layer):,} matches."
    layers = "one layer" if field.layer_count == 1 else f"{field.layer_count} layers"
    return f"{field.inliers.sum():,} of {len(field.layer):,} matches are inliers, in {layers}."
