"""What a tracker tells a surface, beside TF: masks that name their track, and revised poses."""

import struct

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.poses import pose_matrix
from vfc_gpis_ros.messages.images import read_pixels, write_image
from vfc_gpis_ros.messages.poses import read_link
from vfc_gpis_ros.messages.wire import SECOND, Message, Stamp, build, header, serialise, stamp_of

PATH = "nav_msgs/msg/Path"
ID_BYTES = 16
_FIRST_DIGIT = 128  # the value of a pixel that spells the hexadecimal digit 0
_FIRST_NUMBER = _FIRST_DIGIT + 16


def write_mask(stamp: Stamp, frame: str, mask: Array, track: bytes, number: int) -> bytes:
    """The first 32 marked pixels spell the track's id, and the others' value counts the tracks.

    No other topic or frame could be sure to arrive with the mask, or to be recorded with it.
    """
    pixels = mask * np.uint8(255 - number % (256 - _FIRST_NUMBER))
    digits = [int(digit, 16) for digit in track.hex()]
    spelling = _id_pixels(pixels)
    pixels.flat[spelling] = np.add(digits, _FIRST_DIGIT)[: len(spelling)]
    return write_image(stamp, frame, pixels, "mono8")


def read_track(mask: Message) -> bytes:
    """The same for all the masks of one track, and for plain masks of one value. May be empty."""
    pixels = read_pixels(mask)[0]
    values = pixels.flat[_id_pixels(pixels)]
    return (values if np.any(values != values[:1]) else values[:1]).tobytes()


def write_path(frame: str, stamps: Array, poses: Array) -> bytes:
    """(N,) stamps and (N, 4, 4) poses, N > 0. No Python object is made for a pose."""
    from scipy.spatial.transform import Rotation  # slow to import

    head, name = serialise(build(PATH, header=header(int(stamps[-1]), frame)))[:-4], frame.encode()
    head += struct.pack("<I", len(stamps))
    headers = np.zeros(
        len(stamps), [("time", "<u4", 2), ("size", "<u4"), ("name", f"S{len(name) + 1}")]
    )
    headers["time"], headers["size"], headers["name"] = (
        np.column_stack(divmod(stamps, SECOND)),
        len(name) + 1,
        name,
    )
    size = headers.itemsize
    # CDR aligns a double to eight bytes, counted from the end of the four that begin a message.
    padded = size + -size % 8
    rows = np.zeros((len(stamps), padded + 56), np.uint8)
    rows[:, :size] = headers.view(np.uint8).reshape(-1, size)
    numbers = np.column_stack(
        [poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()]
    ).astype("<f8", order="C")
    rows[:, padded:] = numbers.view(np.uint8)
    first = rows[0, :size].tobytes() + bytes(-(len(head) - 4 + size) % 8)
    return head + first + rows.tobytes()[padded:]


def read_path(path: Message) -> dict[Stamp, Message]:
    """Each PoseStamped by its stamp."""
    return {stamp_of(each): each for each in path.poses}


def pose_in(stamped: Message) -> Array:
    """Raises Unusable if it is not finite, or its quaternion is no rotation."""
    link = read_link(stamped)
    return pose_matrix(link.position, link.quaternion)


def _id_pixels(pixels: Array) -> Array:
    return np.flatnonzero(pixels.ravel() != 0)[: 2 * ID_BYTES]
