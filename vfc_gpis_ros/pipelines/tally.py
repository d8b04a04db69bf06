"""Counts of what was received, used and dropped."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from vfc_gpis_ros.messages.wire import DIAGNOSTICS, Stamp, build, header, serialise

OK, WARN = 0, 1


@dataclass
class Tally:
    """One topic's messages. Those neither used nor dropped are still in the queue."""

    received: int = 0
    used: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    explanations: dict[str, str] = field(default_factory=dict)  # the latest for each reason

    def summary(self) -> dict[str, Any]:
        return {
            "received": self.received,
            "used": self.used,
            "dropped": dict(self.dropped),
            "explanations": dict(self.explanations),
        }


def write_diagnostics(
    stamp: Stamp, name: str, problems: list[str], summary: dict[str, Any]
) -> bytes:
    """A pipeline's summary, with keys such as "/points used" and "/points dropped: no TF"."""
    values = dict(summary["status"])
    for topic, tally in summary["inputs"].items():
        values[f"{topic} received"], values[f"{topic} used"] = tally["received"], tally["used"]
        values |= {f"{topic} dropped: {why}": count for why, count in tally["dropped"].items()}
    pairs = [build("diagnostic_msgs/msg/KeyValue", key=k, value=str(v)) for k, v in values.items()]
    status = build(
        "diagnostic_msgs/msg/DiagnosticStatus",
        level=WARN if problems else OK,
        name=name,
        message=" ".join(problems) or "OK",
        hardware_id="none",
        values=pairs,
    )
    return serialise(build(DIAGNOSTICS, header=header(stamp, ""), status=[status]))
