import numpy as np
import pytest

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.images import read_mask
from vfc_gpis_ros.messages.tracks import (
    PATH,
    pose_in,
    read_path,
    read_track,
    write_mask,
    write_path,
)


@pytest.mark.parametrize("frame", ["a" * size for size in range(1, 10)] + ["würfel"])
def test_a_path_is_read_back_by_rosbags_whatever_the_frames_name(frame):
    stamps = 1_700_000_000 * wire.SECOND + np.arange(3) * 700_000_001
    poses = np.array([sim.pose((n, 2, 3), (0.3, n, 2)) for n in range(3)])
    path = wire.parse(write_path(frame, stamps, poses), PATH)
    read = read_path(path)
    assert list(read) == stamps.tolist()
    assert {wire.frame_of(each) for each in [path, *path.poses]} == {frame}
    np.testing.assert_allclose([pose_in(each) for each in read.values()], poses, atol=1e-12)


def test_a_mask_keeps_its_pixels_and_tells_tracks_apart_by_any_bit_of_their_ids():
    rng, tracks = np.random.default_rng(0), set()
    for bit in range(128):
        masks = rng.random((2, 20, 30)) < 0.5
        track = (1 << bit).to_bytes(16, "big")
        sent = [wire.parse(write_mask(0, "camera", each, track, 7), wire.IMAGE) for each in masks]
        np.testing.assert_array_equal([read_mask(each) for each in sent], masks)
        assert read_track(sent[0]) == read_track(sent[1])
        tracks.add(read_track(sent[0]))
    assert len(tracks) == 128
