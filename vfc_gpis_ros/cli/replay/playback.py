"""Both pipelines over a bag."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from tqdm import tqdm

from vfc_gpis_ros.cli.bags import Bag, Record
from vfc_gpis_ros.cli.replay.collector import Collector
from vfc_gpis_ros.cli.replay.players import Player, Response
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import CAMERA_INFO, POSES, SECOND, TF, Stamp, parse

_TF_MARGIN = SECOND  # data at the ends of a time range needs the transforms around it
_AHEAD, _BYTES_AHEAD = 16, 2**25  # how far reading and motion may lead the surface


def play(
    bag: Bag,
    span: tuple[Stamp, Stamp],
    motion: Player | None,
    surface: Player | None,
    collector: Collector,
) -> None:
    """Each pipeline has a thread, and sees a fixed order, so every run gives the same."""
    players = [each for each in (motion, surface) if each]
    pending: deque[tuple[Future[Response], int]] = deque()
    _preload_static_tf(bag, span[0], players)
    with ThreadPoolExecutor(1) as worker:

        def pass_on(records: list[Record], from_motion: Response) -> None:
            collector.take(from_motion)
            if surface:
                for time, topic, output, data in from_motion.published:
                    if topic in surface.topics:
                        records.append(Record(time, topic, parse(data, output.type)))
                size = sum(len(getattr(each.content, "data", ())) for each in records)
                pending.append((worker.submit(surface.play, records), size))
            while len(pending) > _AHEAD or sum(size for _, size in pending) > _BYTES_AHEAD:
                collector.take(pending.popleft()[0].result())

        for record in _records(bag, span, {topic for each in players for topic in each.topics}):
            collector.before(record)
            pass_on([record], motion.play([record]) if motion else Response([], []))
        pass_on([], motion.finish() if motion else Response([], []))
        if surface:
            pending.append((worker.submit(surface.finish), 0))
        for each, _ in pending:
            collector.take(each.result())


def _records(bag: Bag, span: tuple[Stamp, Stamp], topics: set[str]) -> Iterator[Record]:
    """The span's records, with a progress bar. A lone CameraInfo serves from the start."""
    start, end = span
    for topic in sorted(topics):
        first = bag.first(topic) if bag.types.get(topic) == CAMERA_INFO else None
        if first and not start <= first.time <= start + SECOND // 2:
            yield first._replace(time=start)
    shape = "{l_bar}{bar}| {n:.1f}/{total:.1f} s of the bag [{elapsed}<{remaining}]"
    with tqdm(total=(end - start) / SECOND, bar_format=shape, disable=None, leave=False) as bar:
        for record in bag.records(sorted(topics), max(start - _TF_MARGIN, 0), end + _TF_MARGIN):
            if start <= record.time < end:
                bar.update((record.time - start) / SECOND - bar.n)
                yield record
            elif bag.types[record.topic] in (TF, *POSES):
                yield record


def _preload_static_tf(bag: Bag, start: Stamp, players: list[Player]) -> None:
    """Static transforms hold from the start, however late they were recorded."""
    topics = sorted({topic for each in players for topic in each.static_topics})
    records = [e for e in bag.records(topics) if not isinstance(e.content, Unusable)]
    later, earlier = ([e for e in records if (e.time < start) == side] for side in (False, True))
    for record in [*reversed(later), *earlier]:  # the one in force at the start goes in last
        for player in players:
            player.preload(record)
