"""Keeping what the pipelines publish during a replay."""

import io
import zipfile
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.cli.bags import BagWriter, Record
from vfc_gpis_ros.cli.folder import MOTION, OVERLAYS
from vfc_gpis_ros.cli.replay.players import Player, Published, Response
from vfc_gpis_ros.cli.results import Results
from vfc_gpis_ros.messages.clouds import field_names, read_columns
from vfc_gpis_ros.messages.images import read_colour
from vfc_gpis_ros.messages.poses import matrix_of
from vfc_gpis_ros.messages.wire import TF, Stamp, parse, serialise, stamp_of, typestore


class MotionFile:
    """An .npz that grows by a table for each field, so that a long bag's need not fit in memory."""

    def __init__(self, path: Path) -> None:
        self.count = 0
        self._path = path
        self._archive: zipfile.ZipFile | None = None

    def add(self, stamp: Stamp, table: Array) -> None:
        self._archive = self._archive or zipfile.ZipFile(self._path, "w")
        np.save(stream := io.BytesIO(), table)
        # A ZipInfo of our own carries no time of writing, so every run gives the same bytes.
        self._archive.writestr(zipfile.ZipInfo(f"{self.count:06}_{stamp}.npy"), stream.getvalue())
        self.count += 1

    def close(self) -> None:
        if self._archive:
            self._archive.close()


class Collector:
    """Asks each pipeline for just the outputs that the results, or an output bag, need."""

    def __init__(
        self,
        folder: Path,
        span: tuple[Stamp, Stamp],
        motion: Player | None,
        surface: Player | None,
        bag: Path | None,
    ) -> None:
        writer = BagWriter(bag) if bag else None
        self.results, self.motion_file = Results(), MotionFile(folder / MOTION)
        self.log: list[str] = []
        self._span, self._motion, self._writer = span, motion, writer
        # A tracker needs no field of the whole frame, so it is asked for only a few.
        self._sampled = {"~/overlay"}
        if motion and motion.pipeline.settings.track:
            self.results.trajectory = []
            self._sampled.add("~/motion")
            motion.wanted |= {"/tf", "~/mask", "~/path"}
        elif motion:
            motion.wanted.add("~/motion")
        for player in (motion, surface) if writer else ():
            if player:
                outputs = [
                    each.topic for each in player.pipeline.outputs if each.type in typestore().types
                ]
                player.wanted |= set(outputs)

    def close(self) -> None:
        self.motion_file.close()
        if self._writer:
            self._writer.close()

    def before(self, record: Record) -> None:
        """Called with each of the bag's records, before the pipelines get it."""
        if self._writer:
            if getattr(record.content, "__msgtype__", None) == TF:
                data, latched = serialise(record.content), record.topic.endswith("/tf_static")
                self._writer.write(record.time, record.topic, TF, data, latched)
        elif self._motion and self._overlay_is_due(record.time):
            self._motion.wanted |= self._sampled

    def take(self, response: Response) -> None:
        for level, text in response.logged:
            self.log.append(text)
            tqdm.write(text if level == "info" else f"{level.capitalize()} from {text}")
        for sent in response.published:
            if self._writer:
                self._writer.write(
                    sent.time, sent.topic, sent.output.type, sent.data, sent.output.latched
                )
            self._keep(sent)

    def _keep(self, sent: Published) -> None:
        if sent.topic == "/vfc/motion":
            cloud = parse(sent.data, sent.output.type)
            names = field_names(cloud)
            table = read_columns(cloud, names).astype(np.float32, order="C")
            table = table.view([(name, np.float32) for name in names])[:, 0]
            self.motion_file.add(stamp_of(cloud), table)
        elif sent.topic == "/vfc/overlay" and self._motion and self._overlay_is_due(sent.time):
            image = parse(sent.data, sent.output.type)
            self.results.overlays.append((stamp_of(image), read_colour(image)))
            if not self._writer:
                self._motion.wanted -= self._sampled
        elif sent.topic == "/vfc/path":
            poses = parse(sent.data, sent.output.type).poses
            self.results.trajectory = [(stamp_of(each), matrix_of(each.pose)) for each in poses]

    def _overlay_is_due(self, time: Stamp) -> bool:
        (start, end), count = self._span, len(self.results.overlays)
        return count < len(OVERLAYS) and time >= start + (end - start) * count // len(OVERLAYS)
