import cv2
import numpy as np
import pytest
from drivers import image

from vfc_gpis_ros.matching.features import match_features
from vfc_gpis_ros.matching.sift import sift_features
from vfc_gpis_ros.messages.exposure import Exposure
from vfc_gpis_ros.messages.images import read_grey

NOISE = np.random.default_rng(0).normal(size=(3, 160, 400))
TEXTURE = sum(cv2.GaussianBlur(n, (0, 0), s) * s for n, s in zip(NOISE, (2, 4, 8), strict=True))
SCENE = np.clip(TEXTURE / TEXTURE.std() * 50 + 128, 0, 255)


def spoilt(pixels, patch, value):
    pixels[patch] = value
    return pixels


def thermal(grey):
    return np.uint16(29_000 + 2 * grey)


CAMERAS = {
    "hot spot": lambda g: spoilt(thermal(g), np.s_[20:60, 20:60], 45_000),
    "hot blur": lambda g: spoilt(thermal(g), np.s_[:20, :50], np.linspace(30_000, 60_000, 50)),
    "hot half": lambda g: thermal(g) + np.uint16(9000) * (np.arange(200) > 100),
    "wide border": lambda g: spoilt(thermal(g), np.s_[:, :50], 0),
    "dead pixels": lambda g: spoilt(thermal(g), np.s_[::53, ::41], 0),
    "dark": lambda g: np.uint8(np.round(g / 16)),
    "dark with a lamp": lambda g: spoilt(np.uint8(np.round(g / 16)), np.s_[:40, :40], 255),
    "bright": lambda g: np.uint8(np.round(235 + g / 13)),
    "kelvin": lambda g: spoilt(np.float32(290 + g / 100), np.s_[:9, :9], np.nan),
}


def right_matches(first, second):
    source, target = match_features(sift_features(first), sift_features(second))
    return (np.abs(source - target - [7, 0]).max(axis=1) < 1).sum()


@pytest.mark.parametrize("camera", CAMERAS)
def test_an_odd_picture_matches_nearly_as_well_as_a_plain_one(camera):
    views, exposure = (SCENE[:, :200], SCENE[:, 7:207]), Exposure()
    pictures = [CAMERAS[camera](each) for each in views]
    encoding = {1: "mono8", 2: "mono16", 4: "32FC1"}[pictures[0].itemsize]
    greys = [read_grey(image(each, encoding), exposure) for each in pictures]
    assert right_matches(*greys) > 0.5 * right_matches(*map(np.uint8, views)) > 100


def test_an_ordinary_picture_is_left_as_it_is():
    on_a_backdrop = np.uint8(200 + NOISE[0])
    on_a_backdrop[:60, :100] = SCENE[:60, :100]
    for picture in np.uint8(SCENE), np.uint8(SCENE / 2), on_a_backdrop, np.zeros((9, 9), np.uint8):
        assert np.array_equal(Exposure()(picture), picture)


def test_shades_hold_while_the_camera_pans_and_something_hot_comes_by():
    exposure, counts = Exposure(), thermal(SCENE)
    first = exposure(counts[:, :200])
    for shift in range(10, 150, 10):
        frame = spoilt(counts[:, shift : shift + 200].copy(), np.s_[: shift // 3], 50_000)
        assert np.array_equal(exposure(frame)[60:, : 200 - shift], first[60:, shift:])


@pytest.mark.parametrize(
    "frame",
    [lambda k: thermal(SCENE) + np.uint16(5 * k), lambda k: np.uint8(SCENE * 0.98**k)],
    ids=["drift", "dusk"],
)
def test_the_curve_follows_a_slow_change_without_a_jump(frame):
    exposure = Exposure()
    greys = np.array([exposure(frame(k)) for k in range(140)], float)
    assert np.abs(np.diff(greys, axis=0)).mean(axis=(1, 2)).max() < 7
    assert min(np.corrcoef(each.ravel(), SCENE.ravel())[0, 1] for each in greys) > 0.97
    assert greys[-1].std() > 14


def test_the_curve_follows_a_sudden_change_at_once():
    exposure = Exposure()
    before = exposure(thermal(SCENE))
    assert np.array_equal(exposure(thermal(SCENE) + np.uint16(3000)), before)
    assert exposure(np.uint8(SCENE / 16)).std() > 30
    assert np.array_equal(exposure(np.uint8(SCENE)), np.uint8(SCENE))
