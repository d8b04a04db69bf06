"""Putting the page together."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path, PurePath
from string import Template

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.cli.report import tables
from vfc_gpis_ros.cli.report.trajectory import trajectory_plot
from vfc_gpis_ros.cli.report.viewer import viewer
from vfc_gpis_ros.cli.results import Results
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.messages.wire import SECOND

_KEY = "Each motion layer has a colour. Outliers are red."


def write_report(path: Path, results: Results, overlays: Sequence[bytes]) -> None:
    """`overlays` are those of the results, as JPEG."""
    summary = results.summary
    sections = {
        "Surface": _surface(results),
        "Step by step": "".join(_figure(png, "png", text) for text, png in results.figures),
        "Trajectory": trajectory_plot(results.trajectory) if results.trajectory else "",
        "Motion": _motion(results, overlays) + tables.layers(summary),
        "Used and dropped": tables.usage(summary),
    }
    body = [f"<h2>{title}</h2>\n{content}" for title, content in sections.items() if content]
    script = _source("viewer.js")
    page = Template(_source("page.html")).substitute(
        title=escape(_title(summary)),
        style=_source("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        sections="\n".join([tables.headline(summary), *body, tables.details(summary)]),
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _title(summary: Mapping[str, str]) -> str:
    names = [summary["bag"]] if "bag" in summary else [PurePath(p).name for p in summary["inputs"]]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _surface(results: Results) -> str:
    if results.mesh is None or results.surface is None:
        return ""
    points, labels = results.surface.labels()
    return viewer(
        results.mesh,
        gpis.Labels(transform(results.world_from_surface, points), labels),
        transform(results.world_from_surface, results.surface.contacts().points),
        np.reshape([pose[:3, 3] for _, pose in results.trajectory or ()], (-1, 3)),
    )


def _motion(results: Results, overlays: Sequence[bytes]) -> str:
    stamps = [stamp for stamp, _ in results.overlays]
    figures = [
        _figure(jpeg, "jpeg", f"Stamp {stamp / SECOND:.3f} s" if stamp else "The matches")
        for stamp, jpeg in zip(stamps, overlays, strict=True)
    ]
    grid = f'<div class="pictures">{"".join(figures)}</div><p class="hint">{_KEY}</p>'
    return grid if figures else ""


def _figure(picture: bytes, kind: str, caption: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
    text = escape(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
