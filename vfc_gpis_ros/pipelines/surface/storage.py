"""Loading the surface at the start, and saving it on request, on a timer and at shutdown."""

import os
from itertools import count
from pathlib import Path

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.pipelines.surface.workspace import MEGABYTE, Workspace


class Storage:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._saved_revision, self._saved_at = 0, 0.0
        self._own: tuple[int, ...] | None = None  # the file that this run loaded or wrote last
        self._failure = ""

    def start(self) -> None:
        """Raises InputError now, rather than lose the map at shutdown, if it cannot be saved."""
        settings = self._workspace.settings
        load, save = (Path(each).expanduser() for each in (settings.load_path, settings.save_path))
        if settings.save_path and (save.is_dir() or not os.access(save.resolve().parent, os.W_OK)):
            raise InputError(f'save_path is "{save}"; it must be a file in a writable folder.')
        if settings.load_path and (load.exists() or load.resolve() != save.resolve()):
            self._load(load)
            self._own = _identity(load)
        self._saved_revision, self._saved_at = (
            self._workspace.revision,
            self._workspace.pipeline.host.now(),
        )

    def save(self) -> str:
        workspace, path = self._workspace, Path(self._workspace.settings.save_path).expanduser()
        if not workspace.settings.save_path:
            raise InputError("There is nowhere to save. Start the node with save_path set.")
        if workspace.is_empty:
            raise InputError(f'The surface is empty, so "{path}" is left as it is.')
        self._saved_at = workspace.pipeline.host.now()
        workspace.read().notes.update(
            frame=workspace.frame, world_from_map=workspace.world_from_map.tolist()
        )
        self._failure = f'Could not save to "{path}"'
        try:
            self._write(path.resolve())
        except OSError as error:
            self._failure += f": {error.strerror or error}."
            raise InputError(self._failure) from error
        self._saved_revision, self._failure = workspace.revision, ""
        return f'Saved to "{path}".'

    def problems(self) -> list[str]:
        """A failed save is a problem until another succeeds."""
        return [self._failure] if self._failure else []

    def tick(self) -> None:
        period = self._workspace.settings.save_period
        if (
            period
            and self._workspace.pipeline.host.now() - self._saved_at >= period
            and self._is_unsaved()
        ):
            self.save()

    def finish(self) -> None:
        if self._workspace.settings.save_path and self._is_unsaved():
            self._workspace.pipeline.host.log("info", self.save())

    def _write(self, path: Path) -> None:
        """A file that this surface did not grow from is another map, and is set aside."""
        aside = None
        if path.is_file() and path.stat().st_size and _identity(path) != self._own:
            names = (path.with_stem(f"{path.stem}.{number}") for number in count(1))
            aside = path.rename(next(name for name in names if not name.exists()))
        try:
            self._workspace.read().save(path)
        except BaseException:
            if aside:
                aside.rename(path)
            raise
        self._own = _identity(path)
        if aside:
            self._workspace.pipeline.host.log(
                "warning",
                f'"{path}" held another map, which is kept as "{aside}". To go on from a saved '
                "map, give it as load_path too.",
            )

    def _is_unsaved(self) -> bool:
        return self._workspace.revision != self._saved_revision and not self._workspace.is_empty

    def _load(self, path: Path) -> None:
        workspace, settings = self._workspace, self._workspace.settings
        try:
            surface = gpis.Surface.load(path, max_bytes=settings.max_memory * MEGABYTE)
        except OSError as error:
            raise InputError(f'Could not read load_path, "{path}": {error.strerror}.') from error
        frame = surface.notes.get("frame", workspace.frame)
        if workspace.frame not in ("", frame) or settings.resolution not in (0, surface.resolution):
            raise InputError(
                f'"{path}" has world_frame "{frame}" and resolution {surface.resolution:g}. '
                "Set the same, or leave them unset."
            )
        workspace.surface, workspace.frame, workspace.revision = (
            surface,
            frame,
            workspace.revision + 1,
        )
        workspace.world_from_map = np.array(surface.notes.get("world_from_map", np.eye(4)))
        workspace.stillness.spare_the_map()
        if settings.self_calibrate:
            workspace.history.begin_with(path)
        workspace.pipeline.host.log("info", f'Loaded "{path}".')


def _identity(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
