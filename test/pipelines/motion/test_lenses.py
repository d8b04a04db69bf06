"""The motion field and the tracker, through a wide lens and from a pair's second camera."""

import cv2
import numpy as np
from drivers import camera_info, image
from motion_rig import Rig, stamp

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.messages.images import read_mask

BOX, TABLE, EYE = sim.box(), sim.table(-0.05), sim.look_from(0.5, 0.35)
CAMERA, SHAPE = sim.Camera(480, 360), (240, 320)
MATRIX = CAMERA.matrix - [[0, 0, 80], [0, 0, 60], [0, 0, 0]]
LENS = np.array([-1.5, 0, 0, 0]) / 3


def through_the_lens(pixels):
    places = np.dstack(np.indices(SHAPE)[::-1]).astype("f4").reshape(-1, 1, 2)
    ideal = cv2.fisheye.undistortPoints(places, MATRIX, LENS, P=CAMERA.matrix)
    return cv2.remap(pixels, ideal.reshape(*SHAPE, 2), None, cv2.INTER_NEAREST)


def show(rig, views, **stated):
    info = camera_info(MATRIX, SHAPE, d=LENS, distortion_model="equidistant", **stated)
    for number, view in enumerate(views):
        rig.seconds = number / 30
        rig.send("camera_info", info), rig.send("depth/camera_info", info)
        rig.send("depth/image", image(through_the_lens(view.depth), "32FC1", stamp(number)))
        rig.send("image", image(through_the_lens(view.image), "mono8", stamp(number)))
    return rig


def test_the_field_reaches_the_rim_and_lies_in_the_first_cameras_frame():
    beside = sim.pose((0.05, 0, 0))
    views = [CAMERA.render(BOX, EYE @ sim.pose((0.05 + x, 0, 0)), TABLE) for x in (0, 0.002)]
    source, step, _ = show(Rig(), views, p=(MATRIX @ inverse(beside)[:3]).ravel()).field()
    assert np.quantile(np.abs((BOX | TABLE).distance(transform(EYE, source))), 0.9) < 0.004
    np.testing.assert_allclose(np.median(step, axis=0), [-0.002, 0, 0], atol=0.0005)
    x, _, z = transform(inverse(beside), source).T
    assert np.abs(MATRIX[0, 0] * x / z).max() > SHAPE[1] / 2 + 5


def test_the_trackers_mask_fits_the_image_as_it_came():
    views = [CAMERA.render(BOX.at(0, 0.05 + 0.002 * n, 0), EYE, TABLE) for n in range(3)]
    first, last = (through_the_lens(np.uint8(views[n].mask)) > 0 for n in (0, -1))
    rig = show(Rig(track=True).send_mask(first), views)
    assert (read_mask(rig.messages("~/mask")[-1]) ^ last).sum() < 0.06 * last.sum()
