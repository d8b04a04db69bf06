"""What the surface offers a planner: where to touch next, and a mesh to keep out of."""

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.messages import planning
from vfc_gpis_ros.pipelines.ports import SET_BOOL, Service
from vfc_gpis_ros.pipelines.surface.displays import Product
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

# move_group subscribes volatile, so that after a restart it would miss what is latched.
OBSTACLE_TOPICS = "~/planner_mesh", "collision_object"


class Planning:
    def __init__(self, workspace: Workspace, settings: SurfaceSettings) -> None:
        self._workspace = workspace
        self.services = [Service("~/freeze", self._freeze, SET_BOOL)]
        self.products = [
            Product("~/next_touches", planning.POSE_ARRAY, self._write_touches),
            Product("~/planner_mesh", planning.SHAPE, lambda: planning.write_shape(*self._hull())),
        ]
        if settings.collision_object:
            self.products.append(
                Product("collision_object", planning.COLLISION_OBJECT, self._write_collision_object)
            )

    def _write_touches(self) -> bytes:
        workspace, settings = self._workspace, self._workspace.settings
        touches = workspace.read().next_touches(settings.touch_count, settings.fingertip_radius)
        points = workspace.to_world(touches.points)
        normals = touches.normals @ workspace.world_from_map[:3, :3].T
        return planning.write_approaches(workspace.stamp, workspace.frame, points, -normals)

    def _write_collision_object(self) -> bytes:
        workspace, name = self._workspace, self._workspace.settings.collision_object
        return planning.write_collision_object(
            workspace.stamp, workspace.frame, name, *self._hull()
        )

    def _hull(self) -> tuple[Points, Array]:
        workspace, settings = self._workspace, self._workspace.settings
        vertices, triangles = workspace.read().hull(
            settings.planner_sigmas, settings.planner_triangles
        )
        return workspace.to_world(vertices), triangles

    def _freeze(self, frozen: bool) -> str:
        self._workspace.frozen = frozen
        return "The surface holds still." if frozen else "The surface takes data again."
