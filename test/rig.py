"""A host for a pipeline, with a clock that the test turns."""

from collections import defaultdict

from drivers import START

from vfc_gpis_ros.messages import wire


class Rig:
    def __init__(self, kind, live=True, **settings):
        self.live, self.seconds, self.epoch = live, 0.0, START
        self.read, self.publishers = set(), {}
        self.sent, self.logged = defaultdict(list), []
        self.pipeline = kind(kind.settings_type.from_values(settings), self)
        self.pipeline.warm_ups = tuple  # a test loads just the kernels that it uses
        self.pipeline.start()

    def queue(self, topic, message):
        role = next(each.role for each in self.pipeline.inputs if topic in each.topics)
        self.pipeline.receive(role, topic, message)

    def send(self, topic, message):
        self.queue(topic, message)
        self.run()

    def run(self, seconds=0.0):
        """Let time pass, and do all that is due."""
        self.seconds += seconds
        while self.pipeline.step():
            pass

    def call(self, service, *flag):
        reply = self.pipeline.call(service, *flag)
        self.run()
        return reply.result(0)

    def latest(self, topic):
        """What a reader that starts now gets."""
        self.read.add(topic)
        self.run(1.0)
        kind = next(each.type for each in self.pipeline.outputs if each.topic == topic)
        return wire.parse(self.sent[topic][-1], kind)

    def tally(self, topic):
        return self.pipeline.summary()["inputs"][self.resolve(topic)]

    @property
    def text(self):
        return "\n".join(text for _, text in self.logged)

    def now(self):
        return self.seconds

    def ros_time(self):
        return self.epoch + round(self.seconds * wire.SECOND)

    def is_read(self, topic):
        return topic in self.read

    def publish(self, topic, data):
        self.sent[topic].append(data)

    def log(self, level, text):
        assert "internal error" not in text and "Please report" not in text, text
        self.logged.append((level, text))

    def resolve(self, topic):
        return "/" + topic.lstrip("/")

    def published_topics(self):
        return self.publishers


def played(kind, records, **settings):
    """A live pipeline that has had these (time, topic, message), and can see their publishers."""
    rig = Rig(kind, **settings)
    rig.publishers = {rig.resolve(topic): [sent.__msgtype__] for _, topic, sent in records}
    rig.run(0.3)
    rig.epoch -= round(rig.seconds * wire.SECOND)
    for time, topic, message in sorted(records, key=lambda each: each[0]):
        rig.run((time - rig.ros_time()) / wire.SECOND)
        if any(topic in each.topics for each in rig.pipeline.inputs):
            rig.send(topic, message)
    rig.run(2.0)
    return rig
