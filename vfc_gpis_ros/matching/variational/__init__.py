"""Optical flow that starts from the inliers. `photometric_flow.py`, one level up, is the way in."""
