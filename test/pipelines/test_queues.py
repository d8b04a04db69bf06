"""Waiting, overload and counting, on a pipeline whose work takes a known time."""

import gc
import threading
import weakref

import numpy as np
import pytest
from drivers import START, cloud, tf
from rig import Rig

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.pipelines import inbox
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import Input, Output, Service
from vfc_gpis_ros.pipelines.settings import Settings

PERIOD = 1 / 30


class Timed(Pipeline):
    name, settings_type = "timed", Settings

    def __init__(self, settings, host):
        self.cost, self.lags, self.touches, self.fault = 0.0, [], 0, None
        self.touch_cost, self.output_cost, self.outputs_made, self.output_due = 0.0, 0.0, 0, 0.0
        inputs = [
            Input("points", ("points",), (wire.CLOUD,), self.take_frame, frames=True, sensor=True),
            Input("contacts", ("contacts",), (wire.CLOUD,), lambda _: self.touch),
        ]
        super().__init__(
            settings, host, inputs, [Output("~/out", wire.CLOUD)], [Service("~/do", self.do)]
        )

    def take_frame(self, received):
        self.lookup("world", "camera", received)
        return lambda: self.work(received)

    def work(self, received):
        self.do()
        self.host.seconds += self.cost
        self.lags.append(self.host.seconds - received.arrival)

    def tick(self):
        if self.host.seconds >= self.output_due and not self.inbox.is_catching_up:
            self.host.seconds += self.output_cost
            self.outputs_made += 1
            self.output_due = self.host.seconds + self.output_cost

    def touch(self):
        self.touches += 1
        self.host.seconds += self.touch_cost

    def do(self):
        if self.fault:
            raise self.fault
        return "Done."


def frame(seconds=0.0, points=1):
    return cloud(np.ones((points, 3)), START + round(seconds * wire.SECOND))


def placed(live=True, **settings):
    rig = Rig(Timed, live, **settings)
    rig.send("/tf_static", tf(np.eye(4)))
    return rig


def stream(rig, count, tf_delay=None, points=1, first=0):
    """Frames and contacts arrive at 30 Hz, whether or not the pipeline keeps up."""
    for index in range(first, count):
        while rig.seconds < index * PERIOD and rig.pipeline.step():
            pass
        busy_until, rig.seconds = max(rig.seconds, index * PERIOD), index * PERIOD
        rig.queue("points", frame(index * PERIOD, points))
        rig.queue("contacts", frame())
        if tf_delay is not None:
            rig.queue(
                "/tf", tf(np.eye(4), START + round((index * PERIOD - tf_delay) * wire.SECOND))
            )
        rig.seconds = busy_until
    rig.run()


def test_overload_keeps_the_newest_frames_and_every_contact():
    rig = placed()
    rig.pipeline.cost = 3 * PERIOD
    stream(rig, 900)
    tally = rig.tally("points")
    assert tally["used"] == pytest.approx(300, abs=10)
    assert tally["used"] + tally["dropped"]["overload"] == tally["received"] == 900
    assert max(rig.pipeline.lags) < 0.3 + 2 * rig.pipeline.cost
    assert rig.pipeline.touches == 900
    assert rig.text.count("(overload)") <= 4


def test_a_flood_of_other_work_neither_starves_frames_nor_piles_them_up():
    rig = placed()
    rig.pipeline.touch_cost = 3 * PERIOD
    stream(rig, 900)
    assert rig.tally("points")["used"] >= 8
    assert max(rig.pipeline.lags[:8]) < 0.3 + 2 * rig.pipeline.touch_cost


def test_a_replay_drops_nothing():
    rig = placed(live=False)
    rig.pipeline.cost = 3 * PERIOD
    stream(rig, 90)
    assert rig.tally("points")["used"] == 90


def test_tf_that_lags_more_than_max_lag_loses_nothing():
    rig = Rig(Timed)
    stream(rig, 90, tf_delay=0.6)
    assert rig.tally("points")["used"] >= 90 - 19
    assert not rig.tally("points")["dropped"]


def test_the_frames_that_pile_up_in_a_wait_for_tf_are_all_used():
    rig = Rig(Timed)
    rig.pipeline.cost = 0.75 * PERIOD
    stream(rig, 27)
    rig.queue("/tf_static", tf(np.eye(4)))
    stream(rig, 150, first=27)
    assert rig.tally("points")["used"] == 150
    assert rig.pipeline.lags[0] > 0.8 and rig.pipeline.lags[-1] < 0.1


@pytest.mark.parametrize("load", [0.75, 3])
def test_slow_outputs_cost_no_frame_that_there_is_time_for(load):
    rig = placed()
    rig.pipeline.cost, rig.pipeline.output_cost = load * PERIOD, 1.0
    stream(rig, 900)
    assert (rig.tally("points")["used"] == 900) == (load < 1)
    assert rig.pipeline.outputs_made >= 5
    assert max(rig.pipeline.lags) < 0.3 + 1.0 + 2 * rig.pipeline.cost


def test_a_full_queue_is_bounded_and_still_moves(monkeypatch):
    monkeypatch.setattr(inbox, "MAX_QUEUED_BYTES", 12_000 * 5)
    rig = Rig(Timed)
    stream(rig, 90, tf_delay=0.6, points=1000)
    assert len(rig.pipeline.inbox.streams["points", "points"].waiting) <= 5
    assert rig.tally("points")["used"] >= 8


def test_data_waits_a_bounded_time_for_tf():
    rig = Rig(Timed)
    rig.send("points", frame())
    rig.run(0.9)
    assert not rig.tally("points")["dropped"]
    rig.run(0.2)
    assert rig.tally("points")["dropped"] == {"no TF": 1}


def test_a_message_past_the_limit_or_unparsed_is_counted(monkeypatch):
    monkeypatch.setattr(inbox, "MAX_MESSAGE_BYTES", 100)
    rig = placed()
    rig.send("points", frame(points=10))
    rig.pipeline.receive_bytes("points", "points", wire.serialise(frame())[:-9], wire.CLOUD)
    assert rig.tally("points")["dropped"] == {"too large": 1, "malformed": 1}


def test_a_fault_in_the_code_spares_a_node_but_stops_a_replay():
    live, replay = placed(), placed(live=False)
    live.log = lambda *_: None
    live.pipeline.fault = replay.pipeline.fault = ValueError("numpy's own")
    live.send("points", frame())
    assert live.tally("points")["dropped"] == {"internal error": 1}
    with pytest.raises(ValueError, match="numpy"):
        replay.send("points", frame())


def test_a_dropped_message_is_freed_without_the_garbage_collector():
    def refuse(received):
        try:
            raise ValueError(received.topic)
        except ValueError as error:
            raise Unusable("refused", "No.") from error

    rig, message = placed(), frame()
    rig.pipeline.work, alive = refuse, weakref.ref(message)
    gc.disable()
    try:
        rig.send("points", message)
        del message
        assert alive() is None
    finally:
        gc.enable()


def test_a_service_answers_with_its_result_or_its_error():
    rig = placed()
    assert rig.call("~/do") == (True, "Done.")
    rig.pipeline.fault = InputError("No.")
    assert rig.call("~/do") == (False, "No.")


def test_nothing_is_built_for_a_topic_that_nobody_reads():
    placed().pipeline.publish("~/out", lambda: pytest.fail("built"))


def test_input_is_taken_while_work_is_under_way():
    rig, started, release = placed(), threading.Event(), threading.Event()
    rig.pipeline.do = lambda: (started.set(), release.wait(60))
    rig.queue("points", frame())
    worker = threading.Thread(target=rig.run)
    worker.start()
    assert started.wait(60)
    rig.queue("contacts", frame())
    assert worker.is_alive() and rig.tally("contacts")["received"] == 1
    release.set()
    worker.join()
    assert rig.pipeline.touches == 1


def test_diagnostics_count_by_reason_and_warn_only_while_there_is_cause():
    rig = Rig(Timed)
    rig.send("points", frame())
    rig.run(1.1)
    rig.send("/tf_static", tf(np.eye(4)))
    rig.send("points", frame())
    status = rig.latest("/diagnostics").status[0]
    values = {pair.key: pair.value for pair in status.values}
    assert [values[f"/points {key}"] for key in ("received", "used", "dropped: no TF")] == [
        "2",
        "1",
        "1",
    ]
    assert status.level == 1 and "No transform" in status.message
    rig.run(5)
    assert rig.latest("/diagnostics").status[0].level == 0
