"""Writing clouds as other programs do."""

import numpy as np


def write_xyz(path, points):
    np.savetxt(path, points, fmt="%.6f")
    return path


def write_ply(path, points, normals=None):
    names = ["x", "y", "z"] + ([] if normals is None else ["nx", "ny", "nz"])
    table = points if normals is None else np.hstack([points, normals])
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [f"property float {name}" for name in names] + ["end_header", ""]
    path.write_bytes("\n".join(header).encode() + table.astype("<f4").tobytes())
    return path


def write_pcd(path, points, viewpoint=(0, 0, 0)):
    header = (
        "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
        f"WIDTH {len(points)}\nHEIGHT 1\nVIEWPOINT {' '.join(map(str, viewpoint))} 1 0 0 0\n"
        f"POINTS {len(points)}\nDATA binary\n"
    )
    path.write_bytes(header.encode() + points.astype("<f4").tobytes())
    return path
