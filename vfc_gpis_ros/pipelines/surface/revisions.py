"""A tracker's past poses, as it has revised them since TF gave them."""

from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.messages.tracks import PATH, pose_in, read_path
from vfc_gpis_ros.messages.wire import Message, Stamp, frame_of
from vfc_gpis_ros.pipelines.ports import Input, Received
from vfc_gpis_ros.pipelines.surface.workspace import Workspace


class Revisions:
    def __init__(self, workspace: Workspace, topics: tuple[str, ...]) -> None:
        self.input = Input("path", topics, (PATH,), self._keep)
        self.is_new = False  # since the map was last compared with it
        self._workspace = workspace
        self._poses: dict[Stamp, Message] = {}

    def camera_at(self, stamp: Stamp) -> Pose | None:
        """`map_from_camera`, if the latest path has that stamp."""
        if stamp not in self._poses:
            return None
        return inverse(self._workspace.world_from_map) @ pose_in(self._poses[stamp])

    def forget(self) -> None:
        """For a new track, whose frames may have the old one's stamps."""
        self._poses, self.is_new = {}, False

    def _keep(self, received: Received) -> None:
        if frame_of(received.message) == self._workspace.frame:
            self._poses, self.is_new = read_path(received.message), True
