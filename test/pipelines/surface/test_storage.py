import numpy as np
import pytest
from drivers import START, cloud
from rig import Rig

from vfc_gpis_ros import gpis
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline


def touched(x, **settings):
    settings = {name: str(v) if name.endswith("path") else v for name, v in settings.items()}
    rig = Rig(SurfacePipeline, world_frame="world", resolution=0.01, **settings)
    rig.send("contacts", cloud(np.array([[x, 0.0, 1.0]]), START, "world"))
    return rig


def saved(folder):
    surfaces = {each.name: gpis.Surface.load(each) for each in folder.iterdir()}
    return {name: sorted(each.contacts().points[:, 0]) for name, each in surfaces.items()}


def test_a_save_replaces_only_the_map_that_it_grew_from(tmp_path):
    path = tmp_path / "lab.surface"
    first, second = touched(1, save_path=path), touched(2, save_path=path)
    for rig in first, first, second, second:
        assert rig.call("~/save")[0]
    assert "lab.1.surface" in second.text
    touched(3, save_path=path, load_path=path).pipeline.finish()
    touched(4, save_path=path, load_path=tmp_path / "lab.1.surface").pipeline.finish()
    assert saved(tmp_path) == {
        "lab.1.surface": [1],
        "lab.2.surface": [2, 3],
        "lab.surface": [1, 4],
    }


def test_a_failed_save_leaves_the_other_map_in_its_place(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    touched(1, save_path=tmp_path / "map").pipeline.finish()
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(ValueError, match="No space"):
        touched(2, save_path=tmp_path / "map").pipeline.finish()
    assert saved(tmp_path) == {"map": [1]}


def test_diagnostics_warn_from_a_failed_timed_save_until_one_succeeds(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    rig = touched(1, save_path=disk / "map", save_period=60.0)
    rig.read.add("/diagnostics")
    disk.rmdir()
    for seconds in 61, 30:
        rig.run(seconds)
        status = wire.parse(rig.sent["/diagnostics"][-1], wire.DIAGNOSTICS).status[0]
        assert status.level == 1 and status.message.count("Could not save") == 1
    disk.mkdir()
    rig.run(31)
    assert rig.latest("/diagnostics").status[0].level == 0
    assert saved(disk) == {"map": [1]}
