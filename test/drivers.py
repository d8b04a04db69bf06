"""Messages as drivers build them, in every layout that they use."""

import itertools

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.poses import pose_fields
from vfc_gpis_ros.messages.wire import build, header

START = 1_700_000_000 * wire.SECOND
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}
XYZ = (("x", "f4", 0), ("y", "f4", 4), ("z", "f4", 8))


def cloud(points, stamp=START, frame="camera", fields=XYZ, step=12, padding=0, big=False, **stated):
    """Of (H, W, 3) or (N, 3) points. `fields` are (name, dtype, offset); other bytes are junk."""
    grid = np.asarray(points, float)
    grid = grid if grid.ndim == 3 else grid[None]
    height, width = grid.shape[:2]
    rows = np.full((height, width * step + padding), 0xAB, np.uint8)
    for name, kind, offset in fields:
        if name in ("x", "y", "z") and width:
            dtype = (">" if big else "<") + kind
            column = np.ndarray((height, width), dtype, rows, offset, (rows.shape[1], step))
            column[...] = grid[..., "xyz".index(name)]
    described = [
        build("sensor_msgs/msg/PointField", name=n, offset=o, datatype=DATATYPES[k], count=1)
        for n, k, o in fields
    ]
    layout = {"height": height, "width": width, "point_step": step, "row_step": rows.shape[1]}
    layout |= {"fields": described, "is_bigendian": big, "data": rows.ravel()}
    return build(wire.CLOUD, header=header(stamp, frame), **layout | stated)


def image(pixels, encoding, stamp=START, frame="camera", padding=0, big=False, **stated):
    ordered = pixels.astype(pixels.dtype.newbyteorder(">" if big else "<"), order="C")
    rows = ordered.view(np.uint8).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=0xAB)
    layout = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    layout |= {"encoding": encoding, "is_bigendian": int(big), "data": rows.ravel()}
    return build(wire.IMAGE, header=header(stamp, frame), **layout | stated)


def compressed(pixels, stated, stamp=START, frame="camera", prefix=b"", codec=".png"):
    data = np.frombuffer(prefix + cv2.imencode(codec, pixels)[1].tobytes(), np.uint8)
    return build(wire.COMPRESSED_IMAGE, header=header(stamp, frame), format=stated, data=data)


def camera_info(matrix, shape, stamp=START, frame="camera", **stated):
    lens = {"k": np.ravel(matrix), "p": (matrix @ np.eye(3, 4)).ravel(), "r": np.eye(3).ravel()}
    lens |= {"height": shape[0], "width": shape[1], "distortion_model": "plumb_bob"}
    return build(wire.CAMERA_INFO, header=header(stamp, frame), **lens | stated)


def tf(pose, stamp=START, parent="world", child="camera"):
    turn = Rotation.from_matrix(pose[:3, :3]).as_quat()
    return tf_of(pose[:3, 3], turn, stamp, parent, child)


def tf_of(position, quaternion, stamp=START, parent="world", child="camera"):
    moved = {
        "translation": dict(zip("xyz", map(float, position), strict=True)),
        "rotation": dict(zip("xyzw", map(float, quaternion), strict=True)),
    }
    kind, head = "geometry_msgs/msg/TransformStamped", header(stamp, parent)
    return build(
        wire.TF, transforms=[build(kind, header=head, child_frame_id=child, transform=moved)]
    )


def millimetres(depth):
    return np.rint(1000 * np.nan_to_num(depth)).astype(np.uint16)


def rvl(pixels, stamp=START, frame="camera"):
    numbers, previous, zeros = [], 0, 0
    for is_value, run in itertools.groupby(
        [*map(int, pixels.ravel()), None], lambda each: each != 0
    ):
        run = [each for each in run if each is not None]
        if not is_value:
            zeros = len(run)
            continue
        steps = np.diff([previous, *run]).tolist()
        numbers += [zeros, len(run), *(2 * step if step >= 0 else -2 * step - 1 for step in steps)]
        previous = run[-1] if run else previous
    digits = ""
    for octal in (f"{number:o}"[::-1] for number in numbers):
        digits += "".join(f"{int(digit) + 8:x}" for digit in octal[:-1]) + octal[-1]
    words = [int(digits[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(digits), 8)]
    data = np.array([0, 0, 0, *pixels.shape[::-1], *words], "<u4").view(np.uint8)
    stated = "16UC1; compressedDepth rvl"
    return build(wire.COMPRESSED_IMAGE, header=header(stamp, frame), format=stated, data=data)


def pose_stamped(pose, stamp=START, parent="odom"):
    return build(wire.POSES[1], header=header(stamp, parent), pose=pose_fields(pose))


def odometry(pose, stamp=START, parent="odom", child="base"):
    stated = {"child_frame_id": child, "pose": {"pose": pose_fields(pose)}}
    return build(wire.POSES[0], header=header(stamp, parent), **stated)
