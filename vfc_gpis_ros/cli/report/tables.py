"""A command's summary as HTML. Every value passes through `_tag`, which keeps it text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, TypeAlias

from vfc_gpis_ros.cli.report.looks import length_in_words

Summary: TypeAlias = Mapping[str, Any]
_NODES = "gpis", "vfc"
_COUNTS = {
    "contacts": "Contacts",
    "motion_fields": "Motion fields",
    "tracked_frames": "Tracked frames",
    "matches": "Matches",
    "inliers": "Inliers",
}


def headline(summary: Summary) -> str:
    """The main figures, and the notes."""
    status, figures = summary.get("gpis", {}).get("status", summary), {}
    if "seconds" in summary:
        figures["Recording"] = f"{summary['seconds']:.1f} s"
    if status.get("world_frame"):
        figures["Frame"] = status["world_frame"]
    if mesh := summary.get("mesh"):
        figures["Resolution"] = length_in_words(status["resolution"])
        figures["Triangles"] = f"{mesh['triangles']:,}"
        figures["Median sigma"] = length_in_words(mesh["median_sigma"])
    figures |= {name: f"{summary[key]:,}" for key, name in _COUNTS.items() if summary.get(key)}
    if "layers" in summary:
        figures["Layers"] = str(len(summary["layers"]) or "No consensus")
    cards = "".join(f"<div>{_tag('dt', k)}{_tag('dd', v)}</div>" for k, v in figures.items())
    notes = "".join(f'<div class="note">{_tag("span", n)}</div>' for n in summary.get("notes", ()))
    return f'<dl class="figures">{cards}</dl>{notes}'


def usage(summary: Summary) -> str:
    """What became of each topic's messages, or of each file's points."""
    topics = [
        (node, topic, tally["received"], tally["used"], _drops(tally))
        for node in _NODES
        for topic, tally in summary.get(node, {}).get("inputs", {}).items()
    ]
    files = [
        (each["file"], each["taken_as"], each["points"], each["used"], _drops(each))
        for each in summary.get("files", ())
    ]
    return _table(("Node", "Topic", "Received", "Used", "Dropped"), topics) + _table(
        ("File", "Taken as", "Points", "Used", "Dropped"), files
    )


def layers(summary: Summary) -> str:
    rows = [
        (
            number,
            layer["matches"],
            ", ".join(f"{each:.4g}" for each in layer["median_displacement"]),
            layer.get("verdict", ""),
        )
        for number, layer in enumerate(summary.get("layers", ()))
    ]
    header = "Layer", "Matches", "Median displacement", "Rigidity"
    width = 4 if any(row[3] for row in rows) else 3
    return _table(header[:width], [row[:width] for row in rows])


def details(summary: Summary) -> str:
    rest = {key: value for key, value in summary.items() if key != "log"}
    texts = {
        "Log": "\n".join(summary.get("log", ())),
        "summary.json": json.dumps(rest, indent=2, ensure_ascii=False),
    }
    return "".join(
        f"<details>{_tag('summary', name)}{_tag('pre', text)}</details>"
        for name, text in texts.items()
        if text
    )


def _drops(tally: Summary) -> str:
    why = tally.get("explanations", {})
    lines = [f"{n:,} ({reason}) {why.get(reason, '')}" for reason, n in tally["dropped"].items()]
    return "\n".join(lines) or "none"


def _table(header: Iterable[str], rows: Sequence[Iterable[Any]]) -> str:
    lines = ["".join(_tag("th", name) for name in header)]
    lines += ["".join(_tag("td", cell) for cell in row) for row in rows]
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>" if rows else ""


def _tag(name: str, value: Any) -> str:
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return f"<{name}>{escape(text)}</{name}>"
