"""The demo's pictures, each a few panels side by side."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.cli.demo.recording import Stage
from vfc_gpis_ros.cli.demo.shading import shaded
from vfc_gpis_ros.cli.report.looks import CONTACT, PALETTE, css_colour, sigma_range
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.matching.overlay import OUTLIER_COLOUR, layer_colours

_BACK, _INK, _DIM, _RULE = "#12161c", "#e8edf4", "#9aa7b8", "#2e3744"
_STYLE = {
    **dict.fromkeys(["figure.facecolor", "axes.facecolor", "savefig.facecolor"], _BACK),
    **dict.fromkeys(["axes.labelcolor", "xtick.color", "ytick.color"], _DIM),
    **dict.fromkeys(["axes.edgecolor", "grid.color"], _RULE),
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.1,
    "text.color": _INK,
    "font.size": 11,
    "axes.titlesize": 12.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_SIGMA_RATIO = 40  # between the ends of the colour scale
_LINES = 400  # more would hide the image
_AZIMUTH = -1.9  # from the camera's, so that the unseen side shows


def draw_all(
    image: Array, field: vfc.Field, stages: Sequence[Stage]
) -> Iterator[tuple[str, str, bytes]]:
    """Each picture's file name, its caption if the report is to show it, and the PNG."""
    matches, shapes = partial(_matches, image, field), partial(_shapes, stages)
    error = partial(_error, stages)

    def overview(figure: Any) -> None:
        top, bottom = figure.subfigures(2, 1, height_ratios=[1, 1.15])
        left, right = top.subfigures(1, 2, width_ratios=[2, 1.15])
        matches(left)
        error(right)
        shapes(bottom)

    yield "overview.png", "", _png(overview, 12, 7)
    yield "matches.png", "VFC on SIFT matches between two frames.", _png(matches, 11, 4.4)
    yield "shape.png", "The closed shape, before and after the touches.", _png(shapes, 11, 3.6)
    yield "error.png", "The error against the simulated duck.", _png(error, 11, 3.6)


def _png(draw: Callable[[Any], None], width: float, height: float) -> bytes:
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure((width, height), dpi=100, constrained_layout=True)
        draw(figure)
        figure.savefig(stream := io.BytesIO(), format="png")
    return stream.getvalue()


def _matches(image: Array, field: vfc.Field, figure: Any) -> None:
    before, after = figure.subplots(1, 2)
    before.set_title(f"The camera's {len(field.layer):,} matches")
    after.set_title(f"VFC keeps {field.inliers.sum():,}")
    some = subsample(len(field.layer), _LINES)
    for axes, shown in (before, some), (after, some[field.inliers[some]]):
        axes.imshow(image, cmap="gray", vmin=0, vmax=280)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        axes.set_axis_off()
        for layer in np.unique(field.layer[shown]):
            chosen = shown[field.layer[shown] == layer]
            colour = css_colour(OUTLIER_COLOUR if layer < 0 else layer_colours(layer))
            ends = np.stack([field.source[chosen], field.target[chosen]])
            axes.plot(ends[..., 0], ends[..., 1], color=colour, linewidth=0.8)
            axes.plot(*ends[1].T, ".", color=colour, markersize=2.5)


def _shapes(stages: Sequence[Stage], figure: Any) -> None:
    first, last = stages[0], stages[-1]
    highest = sigma_range(first.mesh.variance)[1]
    ends = highest / _SIGMA_RATIO, highest
    touched = f"After touch {len(stages) - 1}"
    panels = [
        ("After one view: the side seen", first, 0.35),
        ("After one view: the far side", first, _AZIMUTH),
        (f"{touched}: the far side", last, _AZIMUTH),
    ]
    row = figure.subplots(1, len(panels))
    for axes, (title, stage, azimuth) in zip(row, panels, strict=True):
        axes.set_title(title)
        axes.set_axis_off()
        picture, contacts = shaded(stage.mesh, stage.contacts, azimuth, ends)
        axes.imshow(picture)
        if len(contacts):
            style = {"color": css_colour(CONTACT), "edgecolors": "white", "linewidths": 0.7}
            axes.scatter(*contacts.T, s=28, label="contact", **style)
            axes.legend(loc="lower right", handletextpad=0, borderpad=0, labelcolor=_DIM)
    scale = ScalarMappable(LogNorm(*np.multiply(1000, ends)), ListedColormap(PALETTE / 255))
    bar = figure.colorbar(scale, ax=row, shrink=0.8, pad=0.02, label="Sigma (mm)")
    bar.ax.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    bar.ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())


def _error(stages: Sequence[Stage], figure: Any) -> None:
    axes = figure.subplots()
    axes.plot(
        [1000 * each.error for each in stages], "o-", color="#5aa9ff", ms=3, label="True error"
    )
    axes.plot(
        [1000 * each.sigma for each in stages], "--", color="#ffc247", label="Predicted sigma"
    )
    axes.set(title="Touch by touch", xlabel="Touches", ylabel="Mean (mm)", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.grid(axis="y")
    axes.legend()
