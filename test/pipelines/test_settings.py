from dataclasses import dataclass

import pytest

from vfc_gpis_ros.pipelines.settings import Settings, setting


@dataclass(frozen=True)
class Example(Settings):
    size: float = setting(1.0, "A size.", "m", (0, 2), live=True)
    count: int = setting(1, "A count.")
    mode: str = setting("a", "A mode.", choices=("a", "b"))
    topics: tuple[str, ...] = setting(("in",), "Topics.")
    corner: tuple[float, ...] = setting((), "A corner.")


def test_values_take_their_settings_types():
    given = Example.from_values({"size": 2, "topics": "one", "corner": [1, 2.5]})
    assert (given.size, given.topics, given.corner) == (2.0, ("one",), (1.0, 2.5))
    assert isinstance(given.size, float)
    assert Example.from_values({"topics": [""]}).topics == ()


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ({"sise": 1}, 'Did you mean "size"'),
        ({"size": 3}, "from 0 to 2 m"),
        ({"size": float("nan")}, "from 0 to 2 m"),
        ({"size": "big"}, "a number"),
        ({"size": True}, "a number"),
        ({"count": 1.5}, "a whole number"),
        ({"mode": "c"}, "one of a, b"),
        ({"corner": [1, float("inf")]}, "finite"),
        ({"restamp": 1}, "true or false"),
    ],
)
def test_a_bad_value_is_an_error_that_says_what_is_expected(values, text):
    with pytest.raises(ValueError, match=text):
        Example.from_values(values)


def test_only_live_settings_change_at_run_time():
    assert Example().changed({"size": 0.5, "count": 1}).size == 0.5
    with pytest.raises(ValueError, match="count is fixed at launch"):
        Example().changed({"count": 2})
