"""A map that has outgrown its memory."""

import errno
import os
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from vfc_gpis_ros import gpis, sim

CORRIDOR, CELL, LITTLE = sim.room((400, 2, 2.5), furnished=False), 0.04, 4e6
POINTS = np.random.default_rng(0).uniform((0, -1.2, -0.2), (24, 1.2, 2), (3000, 3))


@cache
def frame():
    view = sim.Camera(160, 120).render(CORRIDOR, sim.look_at((0, 0, 1), (1, 0, 0.85)))
    view.depth[view.depth > 4] = 0
    return view


def drive(surface, metres):
    for x in metres:
        pose = sim.pose((x, 0, 0)) @ frame().world_from_camera
        surface.add_depth(frame().depth, frame().camera_matrix, pose)
        surface.query([(x + 2, 0, 1)])
    return surface


def files_in(folder):
    lines = Path("/proc/self/maps").read_text().splitlines()
    return [line for line in lines if str(folder) in line]


def are_alike(one, other):
    both = [(*each.mesh(), *each.query(POINTS), *each.surfels()) for each in (one, other)]
    return all(map(np.array_equal, *both))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def test_a_map_on_disk_is_the_same_as_one_in_memory(tmp_path):
    there_and_back = [*range(20), 2, 3]
    held = drive(gpis.Surface(CELL), there_and_back)
    assert not files_in(tmp_path)
    paged = drive(gpis.Surface(CELL, max_bytes=LITTLE), there_and_back)
    assert files_in(tmp_path) and not os.listdir(tmp_path)
    assert are_alike(held, paged)
    held.save(tmp_path / "held")
    paged.save(tmp_path / "paged")
    with np.load(tmp_path / "held") as one, np.load(tmp_path / "paged") as other:
        assert one.files == other.files
        assert all(np.array_equal(one[name], other[name]) for name in one.files)
    assert are_alike(held, gpis.Surface.load(tmp_path / "paged", max_bytes=LITTLE))
    del paged
    assert not files_in(tmp_path)


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_on_a_full_disk_frames_are_refused_and_what_they_saw_is_unobserved(
    is_foreseen, tmp_path, monkeypatch
):
    surface = drive(gpis.Surface(CELL, max_bytes=LITTLE), range(10))
    with monkeypatch.context() as full:
        if is_foreseen:
            usage = shutil.disk_usage(tmp_path)._replace(free=0)
            full.setattr(shutil, "disk_usage", lambda _: usage)
        else:
            full.setattr(os, "posix_fallocate", no_space)
        with pytest.raises(gpis.MapFull, match=f'"{tmp_path}".*TMPDIR'):
            for x in range(10, 100):
                drive(surface, [x])
        behind, ahead = (4, 0.5, 0.8), (x + 1.5, 0, 0.8)
        found = surface.query([behind, ahead])
        assert found.observed.tolist() == [True, False]
        assert found.distance[0] == pytest.approx(0.5, abs=0.02)
        assert np.ptp(surface.mesh().vertices[:, 0]) > 10
    found = drive(surface, [x, x + 1, x + 2]).query([ahead, (x + 4, 0.7, 0.6)])
    assert found.observed.all() and found.distance[1] == pytest.approx(0.3, abs=0.02)
