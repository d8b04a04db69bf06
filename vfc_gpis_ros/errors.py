"""Telling bad input from a fault in this package."""


class InputError(ValueError):
    """Data or a setting that cannot be used. The text gives the cause and the fix."""
