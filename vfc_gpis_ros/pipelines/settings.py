"""Settings, each declared once. ROS parameters, YAML files and the docs' tables come from here."""

import dataclasses
import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

from vfc_gpis_ros.errors import InputError

Value = TypeVar("Value")
Self = TypeVar("Self", bound="Declared")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class Setting(NamedTuple):
    name: str
    kind: type  # bool, int, float or str
    is_list: bool
    default: Any
    description: str
    unit: str
    limits: tuple[float, float] | None  # inclusive, for each item of a list too
    choices: tuple[str, ...]
    live: bool  # whether it may change while a node runs

    def checked(self, value: Any) -> Any:
        """The value as this setting's type. A list may be given as its only item."""
        if not self.is_list:
            return self._checked_item(value)
        items = value if isinstance(value, list | tuple) else [value]
        # ROS cannot tell the type of an empty list, so [""] stands for one.
        return (
            tuple(self._checked_item(item) for item in items)
            if any(item != "" for item in items)
            else ()
        )

    def _checked_item(self, value: Any) -> Any:
        if self.kind is float and type(value) is int:
            value = float(value)
        if not isinstance(value, self.kind) or isinstance(value, bool) != (self.kind is bool):
            expected = _KINDS[self.kind]
        elif self.limits and not self.limits[0] <= value <= self.limits[1]:  # type: ignore[operator]
            expected = f"from {self.limits[0]:g} to {self.limits[1]:g} {self.unit}".strip()
        elif isinstance(value, float) and not math.isfinite(value):
            expected = "finite"
        elif self.choices and value not in self.choices:
            expected = f"one of {', '.join(self.choices)}"
        else:
            return value
        raise InputError(f"{self.name} is {value!r}; it must be {expected}.")


def setting(
    default: Value,
    description: str,
    unit: str = "",
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    live: bool = False,
) -> Value:
    """A field of a Settings class: a bool, int, float or str, or a tuple of one of them."""
    facts = {"description": description, "unit": unit, "limits": limits, "choices": choices}
    return dataclasses.field(default=default, metadata={**facts, "live": live})


@dataclass(frozen=True)
class Declared:
    """Fields made with `setting`. A subclass may add checks across settings in `__post_init__`."""

    def __post_init__(self) -> None:
        for each in self.describe():
            object.__setattr__(self, each.name, each.checked(getattr(self, each.name)))

    @classmethod
    def describe(cls) -> list[Setting]:
        hints, described = get_type_hints(cls), []
        for field in dataclasses.fields(cls):
            items = get_args(hints[field.name])
            kind = items[0] if items else hints[field.name]
            described.append(
                Setting(field.name, kind, bool(items), field.default, **field.metadata)
            )
        return described

    @classmethod
    def from_values(cls: type[Self], values: Mapping[str, Any]) -> Self:
        """The defaults, overridden by `values`. A bad or misspelt one raises InputError."""
        cls._check_names(values)
        return cls(**values)

    def changed(self: Self, values: Mapping[str, Any]) -> Self:
        """A copy with new values for settings that may change at run time."""
        self._check_names(values)
        changed = dataclasses.replace(self, **values)
        for each in self.describe():
            if not each.live and getattr(changed, each.name) != getattr(self, each.name):
                raise InputError(f"{each.name} is fixed at launch. Restart the node to change it.")
        return changed

    @classmethod
    def _check_names(cls, values: Mapping[str, Any]) -> None:
        names = [field.name for field in dataclasses.fields(cls)]
        for name in values:
            if name not in names:
                raise no_such_setting(name, names)


def no_such_setting(name: str, names: list[str]) -> InputError:
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = f'Did you mean "{close[0]}"?' if close else f"There are: {', '.join(names)}."
    return InputError(f'There is no setting "{name}". {hint}')


@dataclass(frozen=True)
class Settings(Declared):
    """What every pipeline has."""

    max_wait: float = setting(
        1.0, "How long data waits for its TF, CameraInfo or mask.", "s", (0, 30), live=True
    )
    max_lag: float = setting(
        0.3, "A live frame left this long is dropped for a newer one.", "s", (0, 30), live=True
    )
    max_tf_gap: float = setting(
        1.0, "The longest silence of a moving transform to interpolate across.", "s", (0, 10)
    )
    pose_topics: tuple[str, ...] = setting(
        (),
        "Where to take the poses that `/tf` lacks: a TFMessage, Odometry, PoseStamped or "
        "PoseWithCovarianceStamped topic. Empty: found by itself.",
    )
    pose_frame: str = setting(
        "", "Whose pose `pose_topics` gives. Empty: an Odometry's child, or the sensor's TF root."
    )
    restamp: bool = setting(
        False, "Place data by when it arrives, for a driver whose clock is not that of TF."
    )
