"""Procedural objects, a camera and a finger."""
