"""Which of a bag's topics go to which input of each pipeline."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

from vfc_gpis_ros.cli.bags import Bag, full_name
from vfc_gpis_ros.cli.replay.params import Values
from vfc_gpis_ros.cli.replay.topics import TRANSPORT, camera_info_for, frame_in, listing, role_of
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.pipelines.advice import is_ours
from vfc_gpis_ros.pipelines.settings import Settings

_SUFFIX = "_topics"
_INFO_ROLES = {"depth": "depth_info", "image": "camera_info", "gel": "gel_info"}
_RANGE_ROLES, _TOUCH_ROLES = ("depth", "points"), ("contacts", "contact_point", "wrench", "gel")


class Routing:
    """The user's choices stand. Otherwise a sole candidate is taken, and several asked about."""

    def __init__(
        self, bag: Bag, nodes: Mapping[str, type[Settings]], values: Values, named: Sequence[str]
    ) -> None:
        self.notes: list[str] = []  # why something that the user may expect is left out
        self._bag, self._values = bag, values
        self._defaults = {
            node: {
                s.name.removesuffix(_SUFFIX): s for s in kind.describe() if s.name.endswith(_SUFFIX)
            }
            for node, kind in nodes.items()
        }
        self._found: dict[str | None, list[str]] = defaultdict(list)
        for topic in bag.types:
            if not is_ours(topic):
                self._found[role_of(bag, topic)].append(topic)
        self._chosen: dict[str, list[str]] = defaultdict(list)
        for text in named:
            self._name(text)

    def surface_topics(self) -> dict[str, tuple[str, ...]]:
        """The `*_topics` settings of the surface pipeline. Empty if it would have no sensor."""
        roles = self._given("gpis")
        if not any(role in roles for role in _RANGE_ROLES):
            for topic in _ask("depth or cloud", self._range_candidates()):
                roles.setdefault(role_of(self._bag, topic) or "", []).append(topic)
        roles.setdefault("contacts", self._found["contacts"])
        roles.setdefault("gel", self._calibrated(self._found["gel"]))
        # Any other wrench may be at the wrist, whose contacts are not on a known fingertip.
        roles = self._completed("gpis", roles)
        has_sensor = any(roles.get(role) for role in _RANGE_ROLES + _TOUCH_ROLES)
        if self._found["wrench"] and not has_sensor:
            self.notes.append(
                f"To take {self._found['wrench'][0]} as a fingertip's wrench, name it with --topic."
            )
        return _as_settings(roles) if has_sensor else {}

    def motion_topics(self, depths: Sequence[str], track: bool) -> dict[str, tuple[str, ...]]:
        """As `surface_topics`. The surface's depth, if there is any, lifts the matches to 3D.

        A tracker can also do with depth alone.
        """
        roles = self._given("vfc")
        if "image" not in roles:
            videos = [each for each in self._found["image"] if self._bag.counts[each] > 1]
            roles["image"] = _ask("image", _without_copies(videos))
            if self._found["image"] and not videos:
                self.notes.append("There is no motion field, since no topic has two images.")
        roles.setdefault("matches", self._found["matches"])
        if "depth_topics" not in self._values["vfc"]:
            paired = (
                len(depths) == len(roles["image"])
                and self._calibrated(roles["image"]) == roles["image"]
            )
            roles["depth"] = list(depths) if paired or (track and not roles["image"]) else []
        if "points_topics" not in self._values["vfc"]:
            roles["points"] = []
        has_sensor = any(roles[role] for role in ("image", "matches", "points", *["depth"] * track))
        return _as_settings(self._completed("vfc", roles)) if has_sensor else {}

    def _name(self, text: str) -> None:
        """Take in a --topic: TOPIC, or ROLE=TOPIC."""
        stated, _, topic = text.rpartition("=")
        roles = sorted({role for each in self._defaults.values() for role in each})
        role = stated or role_of(self._bag, self._in_bag(topic))
        if role not in roles:
            raise InputError(
                f'Give --topic "{text}" as ROLE=TOPIC, with one of {", ".join(roles)}.'
            )
        self._chosen[role].append(self._in_bag(topic))

    def _given(self, node: str) -> dict[str, list[str]]:
        """The roles that the user has filled, with --topic or in the node's settings."""
        roles = {}
        for role, declared in self._defaults[node].items():
            topics = declared.checked(self._values[node].get(declared.name, declared.default))
            if role in self._chosen:
                roles[role] = self._chosen[role]
            elif topics != declared.default:
                roles[role] = [self._in_bag(topic) for topic in topics]
        return roles

    def _completed(self, node: str, roles: dict[str, list[str]]) -> dict[str, list[str]]:
        """With each image's CameraInfo, and the topics that a live node would take by name."""
        for role, info in _INFO_ROLES.items():
            found = [camera_info_for(self._bag, topic) for topic in roles.get(role, ())]
            unfound = [f"{topic}/camera_info" for topic in roles.get(role, ())]
            roles.setdefault(info, [a or b for a, b in zip(found, unfound, strict=True)])
        for role, declared in self._defaults[node].items():
            usual = [full_name(topic) for topic in declared.default if role not in _RANGE_ROLES]
            roles.setdefault(role, [topic for topic in usual if topic in self._bag.types])
        return {role: roles[role] for role in self._defaults[node]}

    def _range_candidates(self) -> list[str]:
        """One topic for each sensor: its depth rather than the cloud made from it."""
        depths = self._calibrated(_without_copies(self._found["depth"]))
        frames = {frame_in(self._bag, topic) for topic in depths}
        return depths + [
            each for each in self._found["points"] if frame_in(self._bag, each) not in frames
        ]

    def _calibrated(self, topics: list[str]) -> list[str]:
        given = self._chosen.keys() | {
            name.removesuffix(_SUFFIX) for each in self._values.values() for name in each
        }
        kept = []
        for topic in topics:
            if _INFO_ROLES.get(role_of(self._bag, topic) or "") in given or camera_info_for(
                self._bag, topic
            ):
                kept.append(topic)
            else:
                self.notes.append(
                    f"{topic} has no CameraInfo, so it cannot be placed in 3D. Record one with it."
                )
        return kept

    def _in_bag(self, topic: str) -> str:
        if full_name(topic) not in self._bag.types:
            raise InputError(f"The bag has no messages on {topic}. {listing(self._bag)}")
        return full_name(topic)


def _as_settings(roles: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    return {role + _SUFFIX: tuple(topics) for role, topics in roles.items()}


def _without_copies(topics: list[str]) -> list[str]:
    """One of image_transport's copies of each topic: the raw one, or else the first by name."""
    copies: dict[str, str] = {}
    for topic in sorted(topics):
        copies.setdefault(TRANSPORT.sub("", topic), topic)
    return list(copies.values())


def _ask(what: str, candidates: list[str]) -> list[str]:
    if len(candidates) < 2:
        return candidates
    question = f"The bag has {len(candidates)} {what} topics"
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(f"{question}: {', '.join(candidates)}. Choose one or more with --topic.")
    numbered = {str(number): topic for number, topic in enumerate(candidates, 1)}
    print(f"{question}:", *(f"  {number}  {topic}" for number, topic in numbered.items()), sep="\n")
    print("Which? Give one number or several: ", end="", flush=True)
    answers = sys.stdin.readline().replace(",", " ").split()
    if not answers or not numbered.keys() >= set(answers):
        raise InputError(f"Answer with numbers from 1 to {len(candidates)}, or use --topic.")
    return [numbered[answer] for answer in dict.fromkeys(answers)]
