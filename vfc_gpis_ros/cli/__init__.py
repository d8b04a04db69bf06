"""The vfc-gpis command."""
