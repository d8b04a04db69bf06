"""Names for the arrays that cross the package. Docstrings give their shapes."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Points: TypeAlias = Array  # (N, 3), metres
Pose: TypeAlias = Array  # (4, 4); `a_from_b` takes points in b to a
CameraMatrix: TypeAlias = Array  # (3, 3); pixel centres lie on whole coordinates
DepthImage: TypeAlias = Array  # (H, W), metres along the optical axis; 0 or NaN is no return
