"""Settings as ROS parameters."""

from array import array
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.pipelines.names import foreign_names
from vfc_gpis_ros.pipelines.settings import Declared, Setting

S = TypeVar("S", bound=Declared)


def declare_settings(node: Node, settings_type: type[S]) -> S:
    """Declare a parameter for each setting. InputError if one is bad or misspelt."""
    # rclpy ignores the names that it does not know, and has no public list of what was given.
    given = {
        name: _value(parameter)
        for name, parameter in node._parameter_overrides.items()
        if not node.has_parameter(name) and not name.startswith("qos_overrides.")
    }
    own = [each.name for each in settings_type.describe()]
    if foreign := foreign_names(given, own):
        node.get_logger().warning(f"Ignoring unknown parameters: {', '.join(foreign)}.")
    settings = settings_type.from_values({name: given[name] for name in own if name in given})
    for each in settings.describe():
        value = getattr(settings, each.name)
        if each.is_list:
            value = list(value) or [""]
        node.declare_parameter(each.name, value, _descriptor(each), ignore_override=True)
    return settings


def follow_changes(
    node: Node, settings: Declared, change: Callable[[Mapping[str, Any]], None]
) -> None:
    """Pass new values to `change`, which refuses them by raising InputError."""
    names = {each.name for each in settings.describe()}

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        try:
            change({each.name: _value(each) for each in parameters if each.name in names})
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)


def _value(parameter: Parameter) -> Any:
    """An empty list arrives with no type and no value."""
    if parameter.value is None:
        return []
    return list(parameter.value) if isinstance(parameter.value, array) else parameter.value


def _descriptor(setting: Setting) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=setting.description + (f" [{setting.unit}]" if setting.unit else ""),
        additional_constraints=" | ".join(setting.choices),
        read_only=not setting.live,
        dynamic_typing=True,  # so that 2 serves for 2.0; the settings check the type
    )
    if setting.limits and not setting.is_list:
        low, high = map(setting.kind, setting.limits)
        if setting.kind is int:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
