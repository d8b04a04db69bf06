"""Keypoints, matches and dense flow; and following an object or a camera.

`tracker.py` reads as the method of following. Matches come from `corners.py`, `sift.py` or
`fpfh.py`, and become dense flow in `flow.py` and `refinement.py`.
"""
