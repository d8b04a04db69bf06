"""Why a message cannot be used."""

from vfc_gpis_ros.errors import InputError


class Unusable(InputError):
    """`reason` is a short label to count under. The text gives the cause and the fix."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(text)
        self.reason = reason


class NotYet(Unusable):
    """Something that the message needs, such as its transform, may still arrive."""
