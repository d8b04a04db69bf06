"""PointCloud2 to and from arrays."""

from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import CLOUD, Message, Stamp, build, header, serialise

MAX_POINTS = 2**24
_FLOAT32_REACH = 2.0**14  # metres; beyond, float32 cannot tell millimetres apart
_DTYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8", "u1"], 1))
_DATATYPES = {name: number for number, name in _DTYPES.items() if number <= 8}


def field_names(cloud: Message) -> list[str]:
    return [field.name for field in cloud.fields]


def read_columns(cloud: Message, names: Sequence[str]) -> Array:
    """The named fields, (N, len(names)), with a row for every point, valid or not.

    It is float32 where that holds every value, and otherwise float64. It may be a read-only,
    strided view of the message.
    """
    count = int(cloud.height) * int(cloud.width)
    if count > MAX_POINTS:
        raise Unusable("too large", f"The cloud has {count} points; the limit is {MAX_POINTS}.")
    if count == 0:
        return np.empty((0, len(names)), np.float32)
    data = np.frombuffer(cloud.data, np.uint8)
    shape, strides = (cloud.height, cloud.width), (_row_step(cloud, data.size), cloud.point_step)
    layout = [_locate(cloud, name) for name in names]
    dtype = np.result_type(np.float32, *(kind for kind, _ in layout))
    start = layout[0][1]
    if layout == [(dtype, start + dtype.itemsize * index) for index in range(len(names))]:
        block = np.ndarray((*shape, len(names)), dtype, data, start, (*strides, dtype.itemsize))
    else:
        block = np.empty((*shape, len(names)), dtype)
        for index, name in enumerate(names):
            with np.errstate(invalid="ignore"):  # a signalling NaN
                block[..., index] = read_field(cloud, name)
    return block.reshape(count, len(names))


def read_field(cloud: Message, name: str) -> Array:
    """(H, W): one field of a cloud that has points, as a view in its own type."""
    data, (dtype, offset) = np.frombuffer(cloud.data, np.uint8), _locate(cloud, name)
    strides = _row_step(cloud, data.size), cloud.point_step
    return np.ndarray((cloud.height, cloud.width), dtype, data, offset, strides)


def read_points(cloud: Message) -> Points:
    """The returns, (N, 3) float64: every point but those at NaN, infinity or (0, 0, 0)."""
    points = read_columns(cloud, "xyz")
    return points[np.isfinite(points).all(axis=1) & points.any(axis=1)].astype(np.float64)


def write_cloud(stamp: Stamp, frame: str, points: Points, **columns: Array) -> bytes:
    """`x y z`, then each (N,) column: floats as float32, bools as uint8, and others as int32.

    `x y z` are float32, as RViz needs, unless the whole cloud is too far out for that.
    """
    columns = {"x": points[:, 0], "y": points[:, 1], "z": points[:, 2], **columns}
    kinds = {name: {"f": "f4", "b": "u1"}.get(v.dtype.kind, "i4") for name, v in columns.items()}
    if (
        len(points)
        and np.abs(points[0]).max() > _FLOAT32_REACH
        and np.abs(points).max(axis=1).min() > _FLOAT32_REACH
    ):
        kinds |= dict.fromkeys("xyz", "f8")
    table = np.zeros(len(points), np.dtype([(n, f"<{k}") for n, k in kinds.items()], align=True))
    fields = []
    for name, values in columns.items():
        table[name] = values
        place = {"offset": table.dtype.fields[name][1], "datatype": _DATATYPES[kinds[name]]}  # type: ignore[index]
        fields.append(build("sensor_msgs/msg/PointField", name=name, count=1, **place))
    cloud = build(
        CLOUD,
        header=header(stamp, frame),
        height=1,
        width=len(table),
        fields=fields,
        point_step=table.itemsize,
        row_step=table.nbytes,
        data=table.view(np.uint8),
        is_dense=bool(np.isfinite(points).all()),
    )
    return serialise(cloud)


def _row_step(cloud: Message, size: int) -> int:
    """The bytes from row to row. The data's length decides, since `row_step` is often stale."""
    row, height = cloud.width * cloud.point_step, cloud.height
    if row > 0 and size >= row * height:
        if height > 1 and size > row * height:
            if (
                cloud.row_step >= row
                and 0 <= cloud.row_step * height - size <= cloud.row_step - row
            ):
                return int(cloud.row_step)
            if cloud.row_step != row and size % height == 0:
                return int(size // height)
        return int(row)
    raise Unusable(
        "malformed",
        f"The cloud has {size} bytes of data, which cannot hold {cloud.width} x {height} points "
        f"of {cloud.point_step} bytes. Fix its publisher.",
    )


def _locate(cloud: Message, name: str) -> tuple[np.dtype, int]:
    """A field's type, and its offset in a point."""
    field = next((field for field in cloud.fields if field.name == name), None)
    if field is None:
        raise Unusable("missing field", f'The cloud has no "{name}", only {field_names(cloud)}.')
    if field.datatype in _DTYPES:
        dtype = np.dtype((">" if cloud.is_bigendian else "<") + _DTYPES[field.datatype])
        if field.offset + dtype.itemsize <= cloud.point_step:
            return dtype, field.offset
    raise Unusable(
        "malformed",
        f'The cloud\'s "{name}" (datatype {field.datatype}, offset {field.offset}) is not a '
        f"number inside its {cloud.point_step}-byte point. Fix its publisher.",
    )
