"""A probe over a table at z = 0, whose sensor has a wrong zero or carries a heavy tool."""

from itertools import pairwise

import numpy as np
import pytest
from drivers import START, tf
from rig import Rig
from scipy.spatial.transform import Rotation

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

RATE, RADIUS, STIFFNESS = 100, 0.005, 10_000
DOWN = RADIUS - 8 / STIFFNESS


def route(*stops, seconds=0.4):
    """(x, z) in turn, each reached smoothly. It starts with a rest."""
    stops = np.array([stops[0], *stops], float)
    share = (1 - np.cos(np.linspace(0, np.pi, round(seconds * RATE), endpoint=False)))[:, None] / 2
    flat = np.vstack([a + share * (b - a) for a, b in pairwise(stops)])
    return np.insert(flat, 1, 0.0, axis=1)


def taps(count, first=0):
    stops = [(0.03 * k, z) for k in range(count) for z in (0.04, DOWN, DOWN, 0.04)]
    return route(*stops[first:])


def rate_of(values):
    return np.gradient(values, axis=0) * RATE


def table_force(path, friction=0.0):
    pressure = STIFFNESS * (RADIUS - path[:, 2:]).clip(0)
    return pressure * ([0, 0, 1] - friction * np.tanh(rate_of(path) * [1, 1, 0] / 0.002))


def contacts(path, extra=0.0, friction=0.0, turns=None, jitter=0.0):
    """Those that the surface holds at the end. `extra` is a force in the world's axes."""
    rig, rng = Rig(SurfacePipeline, world_frame="world", resolution=0.003), np.random.default_rng(0)
    rig.read.clear()
    on_tip, turns = table_force(path, friction), np.zeros_like(path) if turns is None else turns
    forces, torques = on_tip + extra + rng.normal(0, 0.05, path.shape), np.cross([0, 0, -1], on_tip)
    forces, torques = (Rotation.from_rotvec(-turns).apply(v) for v in (forces, RADIUS * torques))
    for count, place in enumerate(path + rng.normal(0, jitter, path.shape)):
        stamp = START + count * wire.SECOND // RATE
        load = {"force": forces[count], "torque": torques[count]}
        load = {name: dict(zip("xyz", v.tolist(), strict=True)) for name, v in load.items()}
        rig.send("/tf", tf(sim.pose(place, turns[count]), stamp, child="tip"))
        rig.send("wrench", wire.build(wire.WRENCH, header=wire.header(stamp, "tip"), wrench=load))
    return rig.pipeline.workspace.read().contacts().points


def assert_on_table(found, places):
    assert np.abs(found[:, 2]).max() < 0.003
    assert np.abs(found[:, :1] - places).min(0).max() < 0.004


def after(path, seconds):
    return np.arange(len(path))[:, None] > seconds * RATE


@pytest.mark.parametrize(
    "step", [(0, 0, 0.7), (0, 0, -3), (0, 2, 0), (-1, 0, 2), (2, 1, 1)], ids=str
)
@pytest.mark.parametrize("seconds", [0.3, 1.0, 1.8], ids=["at rest", "in a press", "on the way"])
def test_a_zero_that_steps_leaves_the_taps_and_nothing_else(step, seconds):
    path = taps(3)
    assert_on_table(contacts(path, after(path, seconds) * step), [0, 0.03, 0.06])


@pytest.mark.parametrize("rate", [(0, 0, 0.4), (0.3, 0, -0.3), (0, 0.4, 0)], ids=str)
def test_a_zero_that_drifts_fast_leaves_the_taps_and_nothing_else(rate):
    path = taps(4)
    drift = np.arange(len(path))[:, None] / RATE * rate
    assert_on_table(contacts(path, drift), [0, 0.03, 0.06, 0.09])


@pytest.mark.parametrize("away", [(0, 0.04), (-0.04, 0.04)], ids=["straight", "slanting"])
def test_a_start_in_contact_spoils_no_later_tap(away):
    path = route((0, DOWN), away, (0.03, 0.04), (0.03, DOWN), (0.03, 0.04))
    assert_on_table(contacts(path), [0.03])


@pytest.mark.parametrize("friction", [0, 0.3, 1.0])
@pytest.mark.parametrize("overshoot", [0, 0.002])
def test_a_slide_is_contact_all_the_way_and_before_it_ends(friction, overshoot):
    stops = (0, 0.03), (0, DOWN - overshoot * bool(friction)), (0, DOWN), (0.05, DOWN), (0.1, DOWN)
    found = contacts(route(*stops, seconds=0.8), friction=friction, jitter=2e-5)
    assert_on_table(found, np.linspace(0, 0.095, 20))


def test_a_slide_that_no_press_began_counts_once_its_load_has_gone():
    path = route((-0.02, RADIUS), (0, RADIUS), (0.05, RADIUS), (0.1, RADIUS), seconds=0.8)
    load = (after(path, 1.2) & ~after(path, 2.4)) * [-1, 0, 5]
    assert_on_table(contacts(path, load), np.linspace(0, 0.05, 10))


@pytest.mark.parametrize(("mass", "lag"), [(1, 0), (1, 2), (1, -2), (4, 0)])
def test_a_tools_inertia_is_no_contact_and_hides_no_tap(mass, lag):
    dashes = route((0, 0.04), (0.2, 0.3), (-0.1, 0.1), (0, 0.04))
    path = np.vstack([dashes, taps(2)])
    inertia = np.roll(-mass * rate_of(rate_of(path)), lag, axis=0)
    assert np.abs(inertia).max() > 5
    assert_on_table(contacts(path, inertia), [0, 0.03])


def test_a_tool_that_swings_about_its_tip_is_no_contact():
    path = route(*[(0, 0.1)] * 8)
    time = (np.arange(len(path))[:, None] / RATE - 0.3).clip(0)
    turns = 0.3 * (1 - np.cos(9 * time)) * [0, 1, 0]
    mass_centre = Rotation.from_rotvec(turns).apply([0, 0, 0.15])
    assert not len(contacts(path, [0, 0, -9.8] - rate_of(rate_of(mass_centre)), turns=turns))


def test_something_that_is_picked_up_needs_no_new_tare():
    lift = route((0, 0.04), (0, 0.08), (0, 0.08), (0, 0.08), (0, 0.04), seconds=0.8)
    path = np.vstack([lift, taps(2)])
    turns = ((np.arange(len(path))[:, None] / RATE - 1.6) / 1.6).clip(0, 1) * [0.8, 0, 0]
    assert_on_table(contacts(path, after(path, 0.5) * [0, 0, -6], turns=turns), [0, 0.03])
