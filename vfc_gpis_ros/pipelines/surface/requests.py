"""What other nodes ask of the surface by topic: `query` and `clear`."""

import numpy as np

from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.touch import read_places
from vfc_gpis_ros.messages.wire import CLOUD, Message, frame_of, stamp_of
from vfc_gpis_ros.pipelines.ports import Input, Output, Received, Work
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

MAX_QUERY_POINTS = 2**22
RESULT_TOPIC = "~/query_result"


class Requests:
    """A request with no frame is in the world's. One stamped zero takes the latest transform."""

    def __init__(self, workspace: Workspace) -> None:
        self.inputs = [
            Input("query", ("query",), (CLOUD,), self._take_query),
            Input("clear", ("clear",), (CLOUD,), self._take_clear),
        ]
        self.outputs = [Output(RESULT_TOPIC, CLOUD, latched=False)]
        self._workspace = workspace

    def _take_query(self, received: Received) -> Work:
        request = received.message
        if (count := request.width * request.height) > MAX_QUERY_POINTS:
            raise Unusable(
                "too large", f"It has {count} points; a query's limit is {MAX_QUERY_POINTS}."
            )
        pose = self._map_from(received)
        return lambda: self._workspace.pipeline.publish(
            RESULT_TOPIC, lambda: self._answer(request, pose)
        )

    def _answer(self, request: Message, map_from_request: Pose) -> bytes:
        """A row for each point, in order. One that is not a place gets NaN, and is unobserved."""
        points, valid = read_places(request)
        in_map = transform(map_from_request, points[valid])
        found = self._workspace.read().query(in_map, closed=self._workspace.settings.closed)
        gradient = found.gradient @ map_from_request[:3, :3]
        values = np.full((5, len(points)), np.nan, np.float32)
        values[:, valid] = found.distance, *gradient.T, found.variance
        observed = np.zeros(len(points), bool)
        observed[valid] = found.observed
        names = "distance", "gradient_x", "gradient_y", "gradient_z", "variance"
        columns = dict(zip(names, values, strict=True), observed=observed)
        return write_cloud(stamp_of(request), request.header.frame_id, points, **columns)

    def _take_clear(self, received: Received) -> Work:
        workspace, pose = self._workspace, self._map_from(received)
        points, valid = read_places(received.message)
        if not valid.any():
            raise Unusable(
                "empty", "It has no points. Send two opposite corners of the box to clear."
            )
        box = np.array([points[valid].min(axis=0), points[valid].max(axis=0)])
        return lambda: workspace.clear(box, pose)

    def _map_from(self, received: Received) -> Pose:
        workspace, request = self._workspace, received.message
        if not workspace.frame:
            streams = workspace.pipeline.inbox.streams.values()
            if not received.overdue and any(s.waiting for s in streams if s.input.sensor):
                raise NotYet("TF settling", "It waits for the data that came before it.")
            return np.eye(4)  # there is no map yet, so every frame gives the same answer
        return workspace.map_from_at(frame_of(request) or workspace.frame, stamp_of(request))
