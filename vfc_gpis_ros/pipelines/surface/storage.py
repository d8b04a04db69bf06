"""Loading the surface at the start, and saving it on request, on a timer and at shutdown."""

import os
from pathlib import Path

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.pipelines.surface.scene import MEGABYTE, Scene


class Storage:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._saved_revision, self._saved_at = 0, 0.0

    def start(self) -> None:
        """Raises ValueError now, rather than lose the map at shutdown, if it cannot be saved."""
        settings = self._scene.settings
        load, save = (Path(each).expanduser() for each in (settings.load_path, settings.save_path))
        if settings.save_path and (save.is_dir() or not os.access(save.parent, os.W_OK)):
            raise ValueError(f'save_path is "{save}"; it must be a file in a writable folder.')
        if settings.load_path and (load.exists() or load.resolve() != save.resolve()):
            self._load(load)
        self._saved_revision, self._saved_at = self._scene.revision, self._scene.pipeline.host.now()

    def save(self) -> str:
        scene, path = self._scene, Path(self._scene.settings.save_path).expanduser()
        if not scene.settings.save_path:
            raise ValueError("There is nowhere to save. Start the node with save_path set.")
        if scene.is_empty:
            raise ValueError(f'The surface is empty, so "{path}" is left as it is.')
        self._saved_at = scene.pipeline.host.now()
        scene.read().notes.update(frame=scene.frame, world_from_map=scene.world_from_map.tolist())
        try:
            scene.read().save(path)
        except OSError as error:
            raise ValueError(f'Could not save to "{path}": {error}') from error
        self._saved_revision = scene.revision
        return f'Saved to "{path}".'

    def tick(self) -> None:
        period = self._scene.settings.save_period
        if (
            period
            and self._scene.pipeline.host.now() - self._saved_at >= period
            and self._is_unsaved()
        ):
            self.save()

    def finish(self) -> None:
        if self._scene.settings.save_path and self._is_unsaved():
            self._scene.pipeline.host.log("info", self.save())

    def _is_unsaved(self) -> bool:
        return self._scene.revision != self._saved_revision and not self._scene.is_empty

    def _load(self, path: Path) -> None:
        scene, settings = self._scene, self._scene.settings
        try:
            surface = gpis.Surface.load(path, max_bytes=settings.max_memory * MEGABYTE)
        except OSError as error:
            raise ValueError(f'Could not read load_path, "{path}": {error.strerror}.') from error
        frame = surface.notes.get("frame", scene.frame)
        if scene.frame not in ("", frame) or settings.resolution not in (0, surface.resolution):
            raise ValueError(
                f'"{path}" has world_frame "{frame}" and resolution {surface.resolution:g}. '
                "Set the same, or leave them unset."
            )
        scene.surface, scene.frame, scene.revision = surface, frame, scene.revision + 1
        scene.world_from_map = np.array(surface.notes.get("world_from_map", np.eye(4)))
        scene.stillness.spare_the_map()
        scene.pipeline.host.log("info", f'Loaded "{path}".')
