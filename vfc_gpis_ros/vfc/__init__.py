"""The motion: Vector Field Consensus on keypoint matches."""
