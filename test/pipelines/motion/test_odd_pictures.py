import numpy as np
import pytest
from motion_rig import RGBD, Rig, stamp

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages.images import write_image

STEP, FRAMES = 0.002, 6


def dark(grey, _):
    return np.uint8(np.round(grey / 20)), "mono8"


def thermal(grey, number):
    """Something hot comes into view, and grows."""
    counts = 29_000 + np.uint16(grey)
    counts[: 10 * number, :60] = 45_000
    return counts, "mono16"


@pytest.fixture(scope="module")
def views():
    """A camera slides along a plane, where only the picture shows that it moves."""
    camera, eye = sim.Camera(320, 240), sim.look_from(0.5, 1.0)
    return [camera.render(sim.table(0), eye @ sim.pose((STEP * n, 0, 0))) for n in range(FRAMES)]


def played(views, expose, **settings):
    rig = Rig(**settings)
    for number, view in enumerate(views):
        rig.show(number, view, RGBD[:-1])
        picture = write_image(stamp(number), "camera", *expose(view.image, number))
        rig.send_bytes("image", picture)
    return rig


@pytest.mark.parametrize("expose", [dark, thermal])
def test_odd_pictures_give_the_motion_of_plain_ones(views, expose):
    rig, plain = played(views, expose), played(views, lambda grey, _: (grey, "mono8"))
    for index in range(FRAMES - 1):
        moves = rig.field(index)[1]
        assert len(moves) > 0.7 * len(plain.field(index)[1])
        assert np.median(moves[:, 0]) == pytest.approx(-STEP, abs=2e-4)


@pytest.mark.parametrize("expose", [dark, thermal])
def test_odd_pictures_are_tracked(views, expose):
    links = played(views, expose, track=True).messages("/tf")
    assert len(links) == FRAMES
    assert links[-1].transforms[0].transform.translation.x == pytest.approx(
        -STEP * (FRAMES - 1), abs=1e-3
    )
