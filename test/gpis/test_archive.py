"""The saved file. FUZZ_EXAMPLES=20000 makes the two property tests a long fuzz run."""

import json
import os
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_surface import FIXTURES, RADIUS, frame, small_surface
from touching import directions

from vfc_gpis_ros import gpis

fuzzed = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)), derandomize=True, deadline=None
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "ball.gpis"
    small_surface().save(path)
    return path


def arrays_in(path):
    with np.load(path) as archive:
        return dict(archive)


def rewritten(path, arrays):
    with path.with_name("other.gpis").open("wb") as file:
        np.savez(file, **arrays)
    return path.with_name("other.gpis")


def assert_same(first, second):
    for closed in (False, True):
        for one, other in zip(first.mesh(closed), second.mesh(closed), strict=True):
            np.testing.assert_array_equal(one, other)


def test_a_loaded_surface_gives_the_same_meshes_and_goes_on_fusing(saved):
    kept, loaded = small_surface(), gpis.Surface.load(saved)
    assert loaded.notes == kept.notes and np.array_equal(loaded.bounds, kept.bounds)
    assert_same(kept, loaded)
    for surface in (kept, loaded):
        surface.add_depth(*frame(2.0))
        surface.add_contacts(RADIUS * directions(5))
    assert_same(kept, loaded)


def test_an_empty_surface_is_saved_too(tmp_path):
    gpis.Surface(0.01, [[-np.inf] * 3, [1, 1, 1]]).save(str(tmp_path / "empty"))
    loaded = gpis.Surface.load(str(tmp_path / "empty"))
    assert loaded.is_empty and loaded.resolution == 0.01 and os.listdir(tmp_path) == ["empty"]


@pytest.mark.parametrize("version", FIXTURES)
def test_each_versions_file_opens_with_its_free_space(version):
    surface = gpis.Surface.load(FIXTURES[version])
    eye = frame(0.0)[2][:3, 3]
    found = surface.query([0.3 * eye, 0.6 * eye, (0, 0, 0), -0.3 * eye + (0, 0.02, 0)])
    assert found.observed.tolist() == [True, True, False, False]
    assert surface.notes == {"frame": "world"} and len(surface.contacts().points) > 5
    surface.add_depth(*frame(2.0))
    for closed in (False, True):
        radii = np.linalg.norm(surface.mesh(closed).vertices, axis=1)
        assert np.abs(radii - RADIUS).mean() < 0.002


def test_a_kill_during_a_save_leaves_the_last_good_file(saved, tmp_path):
    path = tmp_path / "map"
    path.write_bytes(saved.read_bytes())
    script = f"""
import resource, signal
from vfc_gpis_ros import gpis
surface = gpis.Surface.load({str(path)!r})
surface.notes["newer"] = True
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
surface.save({str(path)!r})
"""
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", script], cwd=root, check=False).returncode < 0
    assert path.read_bytes() == saved.read_bytes()
    assert [each.stat().st_size for each in tmp_path.glob(".*.part")] == [5000]


def test_a_failed_save_leaves_nothing_behind(tmp_path):
    surface = gpis.Surface(0.01)
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError):
        surface.save(tmp_path / "folder")
    surface.notes["odd"] = object()
    with pytest.raises(ValueError, match="notes"):
        surface.save(tmp_path / "file")
    assert os.listdir(tmp_path) == ["folder"]


def test_a_newer_file_is_refused_by_name(saved):
    arrays = arrays_in(saved)
    header = json.loads(arrays["header"].tobytes()) | {"version": 3}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with pytest.raises(ValueError, match=r'other\.gpis" is from a newer release'):
        gpis.Surface.load(rewritten(saved, arrays))


def test_a_pickle_is_never_run(saved):
    class Trap:
        def __reduce__(self):
            return Path.touch, (saved.with_name("sprung"),)

    with pytest.raises(ValueError, match=r"other\.gpis"):
        gpis.Surface.load(rewritten(saved, arrays_in(saved) | {"balls": np.array([Trap()])}))
    assert not saved.with_name("sprung").exists()


def test_a_file_that_unpacks_past_the_memory_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "large", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.npy", bytes(200_000_000))
    with pytest.raises(ValueError, match="max_bytes"):
        gpis.Surface.load(tmp_path / "large", max_bytes=1e6)


@fuzzed
@given(st.floats(0, 1), st.binary(max_size=8), st.sampled_from([0, 1, 8, 1000, 10**9]))
def test_damaged_bytes_are_refused_by_name_or_change_nothing(saved, share, junk, lost):
    data, path = saved.read_bytes(), saved.with_name("damaged.gpis")
    at = int(share * len(data))
    path.write_bytes(data[:at] + junk + data[at + lost :])
    try:
        loaded = gpis.Surface.load(path)
    except ValueError as error:
        assert "damaged.gpis" in str(error)
    else:
        assert_same(loaded, gpis.Surface.load(saved))


@fuzzed
@given(st.integers(0, 2**32))
def test_wrong_arrays_under_a_good_checksum_never_crash(saved, seed):
    rng, arrays = np.random.default_rng(seed), arrays_in(saved)
    name = rng.choice([name for name, array in arrays.items() if array.size])
    array = arrays[name]
    if rng.random() < 0.2:
        arrays[name] = [
            array.ravel()[1:],
            array[None],
            array[::-1] if array.ndim else array,
            np.zeros(array.shape),
        ][seed % 4]
    else:
        array.reshape(-1).view(np.uint8)[rng.integers(array.nbytes, size=3)] = rng.integers(256)
    with suppress(ValueError), np.errstate(all="ignore"):
        surface = gpis.Surface.load(rewritten(saved, arrays))
        surface.mesh()
        surface.add_depth(*frame(2.0))
        surface.query(directions(20) / 20, closed=seed % 3 == 0)
