"""Why nothing appears, and what to do about it."""

from vfc_gpis_ros.pipelines.inbox import Inbox, Stream
from vfc_gpis_ros.pipelines.ports import Host

_MAX_NAMED = 8


def why_nothing_appears(inbox: Inbox, host: Host) -> list[str]:
    sensors = [stream for stream in inbox.streams.values() if stream.input.sensor]
    heard = [stream for stream in sensors if stream.tally.received]
    if not heard:
        return [_why_silent(stream, host) for stream in sensors]
    with inbox.lock:
        return [text for stream in heard if (text := _why_unused(stream, host))]


def _why_silent(stream: Stream, host: Host) -> str:
    name, published = host.resolve(stream.topic), host.published_topics()
    wanted = " or ".join(kind.rpartition("/")[2] for kind in stream.input.types)
    fitting = sorted(t for t, types in published.items() if set(types) & set(stream.input.types))
    if name in fitting:
        return (
            f"{name} has a publisher, but no message has come. If `ros2 topic hz {name}` shows "
            "none either, check the driver; large best-effort messages need the Fast DDS profile."
        )
    if name in published:
        return f"{name} carries {', '.join(published[name])}, not {wanted}."
    if not fitting:
        return f"Nothing publishes {name}, or any other {wanted}."
    return (
        f"Nothing publishes {name}. Remap {stream.topic} to one of these {wanted} topics: "
        f"{', '.join(fitting[:_MAX_NAMED])}."
    )


def _why_unused(stream: Stream, host: Host) -> str:
    name, tally = host.resolve(stream.topic), stream.tally
    if tally.dropped:
        reason, count = tally.dropped.most_common(1)[0]
        dropped = f"{count} of {tally.received} messages on {name} were dropped ({reason})."
        return f"{dropped} {tally.explanations[reason]}"
    return f"Messages on {name} are waiting. {stream.obstacle}" if stream.obstacle else ""
