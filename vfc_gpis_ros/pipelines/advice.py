"""Why nothing appears, and what to do about it."""

import re

from vfc_gpis_ros.pipelines.inbox import Inbox, Stream
from vfc_gpis_ros.pipelines.ports import Host

_MAX_NAMED = 8


def why_nothing_appears(inbox: Inbox, host: Host) -> list[str]:
    sensors = [stream for stream in inbox.streams.values() if stream.input.sensor]
    heard = [stream for stream in sensors if stream.tally.received]
    if not heard:
        return _why_silent(sensors, host)
    with inbox.lock:
        return [text for stream in heard if (text := _why_unused(stream, host))]


def is_ours(topic: str) -> bool:
    """Whether a topic is one of the nodes' outputs, which is no sensor."""
    return bool(re.search(r"/(gpis|vfc)/\w+$", topic))


def _why_silent(streams: list[Stream], host: Host) -> list[str]:
    published = {t: types for t, types in host.published_topics().items() if not is_ours(t)}
    texts, unpublished, remappings = [], [], dict[str, str]()
    for stream in streams:
        name, types = host.resolve(stream.topic), stream.input.types
        wanted = " or ".join(kind.rpartition("/")[2] for kind in types)
        fitting = sorted(topic for topic in published if set(published[topic]) & set(types))
        if name in fitting:
            texts.append(
                f"{name} has a publisher, but no message has come. If `ros2 topic hz {name}` shows "
                "none either, check the driver. Large messages may need the Fast DDS profile."
            )
        elif name in published:
            texts.append(f"{name} carries {', '.join(published[name])}, not {wanted}.")
        else:
            unpublished.append(name)
            if fitting:
                others = ", ".join(fitting[:_MAX_NAMED])
                remappings.setdefault(
                    wanted, f"Remap {stream.topic} to one of these {wanted} topics: {others}."
                )
    if texts or not unpublished:
        return texts
    nothing = ["No other topic has a type that fits, so start the driver, and check ROS_DOMAIN_ID."]
    return [f"Nothing publishes {', '.join(unpublished)}.", *(remappings.values() or nothing)]


def _why_unused(stream: Stream, host: Host) -> str:
    name, tally = host.resolve(stream.topic), stream.tally
    if tally.dropped:
        reason, count = tally.dropped.most_common(1)[0]
        dropped = f"{count} of {tally.received} messages on {name} were dropped ({reason})."
        return f"{dropped} {tally.explanations[reason]}"
    return f"Messages on {name} are waiting. {stream.obstacle}" if stream.obstacle else ""
