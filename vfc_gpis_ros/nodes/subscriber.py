"""Subscriptions that take their type and QoS from whoever publishes, whenever that starts."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks  # its own module differs in Humble

from vfc_gpis_ros.nodes.interfaces import interface
from vfc_gpis_ros.pipelines.ports import Input

# DDS holds messages only until the executor next runs. The queues that count are the pipeline's.
_FRAME_DEPTH, _DEPTH = 15, 2000


class _Offer(NamedTuple):
    type: str
    reliable: bool
    latched: bool


class Subscriber:
    """One topic of one input. `receive` gets each message's CDR bytes and its type."""

    def __init__(
        self, node: Node, wanted: Input, topic: str, receive: Callable[[bytes, str], None]
    ) -> None:
        self._node, self._input, self._topic, self._receive = node, wanted, topic, receive
        self._name = node.resolve_topic_name(topic)
        self._offers = {_Offer(wanted.types[0], reliable=True, latched=wanted.latched)}
        self._subscriptions: dict[_Offer, Any] = {}
        self._newest, self._may_repeat = b"", False

    def follow(self) -> None:
        """Match the publishers that there are now."""
        self._offers = self._to_match() or self._offers
        outdated = self._subscriptions.keys() - self._offers
        for offer in outdated:
            self._drain(offer)
            self._node.destroy_subscription(self._subscriptions.pop(offer))
            self._may_repeat = True
        # A node holds a topic with one type, and the executor lets go of the old one only later.
        if any(old.type != new.type for old in outdated for new in self._offers):
            return
        for offer in self._offers - self._subscriptions.keys():
            self._subscriptions[offer] = self._subscribe(offer)

    def close(self) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.popitem()[1])

    def _to_match(self) -> set[_Offer]:
        """The strongest offer that every publisher meets; large messages need reliable delivery."""
        publishers = self._node.get_publishers_info_by_topic(self._name)
        kinds = {each.topic_type for each in publishers}
        kind = next((kind for kind in self._input.types if kind in kinds), None)
        if kind is None:
            return set()
        profiles = [each.qos_profile for each in publishers if each.topic_type == kind]
        reliable = all(each.reliability == ReliabilityPolicy.RELIABLE for each in profiles)
        latched = all(each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in profiles)
        offers = {_Offer(kind, reliable, latched)}
        # One volatile publisher on /tf_static must not hide what the others have latched.
        return offers | {_Offer(kind, True, True)} if self._input.latched else offers

    def _subscribe(self, offer: _Offer) -> Any:
        qos = QoSProfile(depth=_FRAME_DEPTH if self._input.frames else _DEPTH)
        if not offer.reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if offer.latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return self._node.create_subscription(
            interface(offer.type),
            self._topic,
            partial(self._on_message, offer),
            qos,
            # rclpy would warn of a mismatch that is about to be mended.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            raw=True,
        )

    def _on_message(self, offer: _Offer, data: bytes) -> None:
        self._deliver(data, offer.type)
        self._drain(offer)

    def _drain(self, offer: _Offer) -> None:
        """Take all that is waiting. The executor takes one a round: too few for a 1 kHz sensor."""
        if subscription := self._subscriptions.get(offer):
            with subscription.handle:
                for _ in range(subscription.qos_profile.depth):
                    taken = subscription.handle.take_message(subscription.msg_type, True)
                    if taken is None:
                        return
                    self._deliver(taken[0], offer.type)

    def _deliver(self, data: bytes, kind: str) -> None:
        """A latched publisher sends its last message again to a new subscription."""
        repeated = self._may_repeat and data == self._newest
        self._newest, self._may_repeat = data, False
        if not repeated:
            self._receive(data, kind)
