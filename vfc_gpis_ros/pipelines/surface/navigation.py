"""What the surface offers a ground robot: an occupancy grid."""

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.gpis.views.occupancy import FINEST, Occupancy, OccupancyView
from vfc_gpis_ros.messages.occupancy import OCCUPANCY_GRID, write_occupancy
from vfc_gpis_ros.pipelines.surface.displays import Product
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

_LIVE_ROUNDS = 2  # what is left over waits for the next message, so that frames need not
# map_server counts a map's sides in 16 bits, and holds several copies of it.
_LONGEST_SIDE, _MOST_CELLS = 30_000, 2**27


class Navigation:
    def __init__(self, workspace: Workspace) -> None:
        self.product = Product("~/occupancy", OCCUPANCY_GRID, self._write, self._is_complete)
        self._workspace = workspace
        self._view: tuple[object, OccupancyView] | None = None

    def whole_grid(self) -> Occupancy:
        """Of all the map, in coarser cells if it would be too large to load."""
        workspace, resolution = self._workspace, self._resolution()
        with workspace.read().reading() as reader:
            corners = workspace.to_world(np.vstack(reader.boxes()))[:, :2]
            sides = np.ptp(corners, axis=0) if len(corners) else np.zeros(2)
            while (
                max(sides.max() / _LONGEST_SIDE, (sides.prod() / _MOST_CELLS) ** 0.5) > resolution
            ):
                resolution *= 2
            return self._new_view(resolution, np.inf).update(reader)

    def _write(self) -> bytes:
        workspace, settings = self._workspace, self._workspace.settings
        with workspace.read().reading() as reader:
            pin = workspace.world_from_map.tobytes()
            basis = reader.log, pin, self._band(), settings.occupancy_size
            if self._view is None or self._view[0] != basis:
                self._view = basis, self._new_view(self._resolution(), settings.occupancy_size)
            rounds = _LIVE_ROUNDS if workspace.pipeline.host.live else np.inf
            values, resolution, origin, _ = self._view[1].update(reader, rounds)
        return write_occupancy(workspace.stamp, workspace.frame, values, resolution, origin)

    def _is_complete(self) -> bool:
        return self._view is None or self._view[1].is_complete

    def _resolution(self) -> float:
        return max(self._workspace.read().resolution, FINEST)

    def _band(self) -> tuple[float, float]:
        settings = self._workspace.settings
        return settings.min_obstacle_height, settings.max_obstacle_height

    def _new_view(self, resolution: float, size: float) -> OccupancyView:
        return OccupancyView(resolution, self._band(), size, self._workspace.world_from_map)


def warm_up() -> None:
    surface, points = gpis.Surface(FINEST), np.mgrid[:8, :8, :1].reshape(3, -1).T * FINEST
    surface.add_surfels(points, np.tile([0, 0, 1], (len(points), 1)), 1e-6)
    with surface.reading() as reader:
        OccupancyView(FINEST, (0.1, 1.0), 1.0, np.eye(4)).update(reader)
