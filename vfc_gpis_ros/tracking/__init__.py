"""Keypoints, matches, and following an object or a camera."""
