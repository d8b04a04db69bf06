"""The camera's position against time, as SVG."""

from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.messages.wire import SECOND, Stamp

_LEFT, _RIGHT, _TOP, _BOTTOM = 80, 1060, 20, 200
_AXES = {"x": "#ff6b6b", "y": "#5ae682", "z": "#5aa9ff"}
_MAX_POINTS = 2000
_GAP_PERIODS = 2.5  # after a longer silence the line breaks, since tracking was lost


def trajectory_plot(trajectory: Sequence[tuple[Stamp, Pose]]) -> str:
    seconds = np.array([(stamp - trajectory[0][0]) / SECOND for stamp, _ in trajectory])
    positions = np.array([pose[:3, 3] for _, pose in trajectory])
    periods = np.diff(seconds, prepend=0.0)
    stretch = np.cumsum(periods > _GAP_PERIODS * np.median(periods[-max(len(periods) - 1, 1) :]))
    shown = subsample(len(seconds), _MAX_POINTS)
    starts = np.diff(stretch[shown], prepend=-1) > 0
    low, high = positions.min(), max(positions.max(), positions.min() + 0.001)
    xs = np.interp(seconds[shown], (0, seconds.max() or 1), (_LEFT, _RIGHT))
    parts = [
        f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" stroke="#2e3744"/>',
        _text(_LEFT - 8, _TOP + 5, f"{high:.3f} m", "end"),
        _text(_LEFT - 8, _BOTTOM, f"{low:.3f} m", "end"),
        _text(_LEFT, _BOTTOM + 20, "0 s", "start"),
        _text(_RIGHT, _BOTTOM + 20, f"{seconds.max():.2f} s", "end"),
    ]
    for axis, (name, colour) in enumerate(_AXES.items()):
        ys = np.interp(positions[shown, axis], (low, high), (_BOTTOM, _TOP))
        steps = (
            f"M{x:.1f} {y:.1f}h0" if start else f"L{x:.1f} {y:.1f}"
            for x, y, start in zip(xs, ys, starts, strict=True)
        )
        parts.append(f'<path d="{"".join(steps)}" stroke="{colour}"/>')
        parts.append(f'<text x="{_RIGHT + 14}" y="{40 + 20 * axis}" fill="{colour}">{name}</text>')
    length = np.linalg.norm(np.diff(positions, axis=0), axis=1).sum()
    return (
        f'<figure><svg viewBox="0 0 1100 232" role="img">{"".join(parts)}</svg><figcaption>'
        f"The camera's position in the mesh's frame, over a path of {length:.3f} m. "
        "A gap is where tracking was lost.</figcaption></figure>"
    )


def _text(x: int, y: int, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
