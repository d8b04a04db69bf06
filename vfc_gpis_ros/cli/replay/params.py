"""Settings from a ROS parameter file and from NAME=VALUE."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ruamel.yaml import YAML, YAMLError

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.pipelines.names import foreign_names
from vfc_gpis_ros.pipelines.settings import Settings, no_such_setting

Values: TypeAlias = dict[str, dict[str, Any]]  # by node, then by setting
_SECTION = "ros__parameters"
_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def read_values(
    nodes: Mapping[str, type[Settings]], path: Path | None, assignments: Sequence[str]
) -> Values:
    """Each node's values. One given for no node in particular goes to each that has it."""
    values: Values = {node: {} for node in nodes}
    sections = list(_sections(_load(path, f'"{path}"'), "")) if path else []
    if path and not any(node in nodes or "*" in node for node, _ in sections):
        raise InputError(f'"{path}" has no settings for {" or ".join(nodes)}.')
    own = [each.name for kind in nodes.values() for each in kind.describe()]
    for node, section in sections:
        for name in foreign_names(section, own) if "*" in node else ():
            del section[name]  # a robot's other nodes read this section too
            if name not in _OF_ROS:
                print(f'Ignoring the unknown parameter "{name}" in {path}.')
    sections.sort(key=lambda section: "*" not in section[0])
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f'--set takes NAME=VALUE, not "{assignment}".')
        node, _, name = name.rstrip(":").rpartition(".")
        if node and node not in nodes:
            raise InputError(f'There is no node "{node}", only {" and ".join(nodes)}.')
        sections.append((node or "*", {name: _load(text, assignment) if text else ""}))
    for node, section in sections:
        if meant := {each: kind for each, kind in nodes.items() if each == node or "*" in node}:
            _share_out(section, meant, values)
    return values


def _share_out(
    section: Mapping[str, Any], nodes: Mapping[str, type[Settings]], values: Values
) -> None:
    names = {
        node: [field.name for field in dataclasses.fields(kind)] for node, kind in nodes.items()
    }
    for name, value in section.items():
        owners = [node for node in nodes if name in names[node]]
        if not owners and name not in _OF_ROS:
            raise no_such_setting(name, [each for node in nodes for each in names[node]])
        for node in owners:
            values[node][name] = value


def _sections(tree: Any, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each node's name, without its namespace, and its values. A bare mapping is for all."""
    if not isinstance(tree, dict):
        return
    if isinstance(tree.get(_SECTION), dict):
        yield key.rpartition("/")[2] or "*", dict(tree[_SECTION])
    elif not key and not any(isinstance(each, dict) for each in tree.values()):
        yield "*", tree
    else:
        for name, branch in tree.items():
            yield from _sections(branch, str(name))


def _load(source: Path | str, name: str) -> Any:
    try:
        return YAML(typ="safe").load(source)
    except (YAMLError, ValueError) as error:
        raise InputError(f"{name} is not YAML: {error}") from error
