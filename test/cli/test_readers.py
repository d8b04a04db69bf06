import cv2
import numpy as np
import pytest

from vfc_gpis_ros.cli.clouds import read_cloud
from vfc_gpis_ros.cli.images import read_grey, read_mask
from vfc_gpis_ros.cli.tables import read_table

POINTS = np.array([[0.5, -1.25, 2], [3, 4, 5e3]])
PLY = "ply\nformat {} 1.0\nelement vertex 2\n" + "".join(f"property double {a}\n" for a in "xyz")
PCD = (
    "VERSION .7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 1\n"
    "VIEWPOINT 1 2 3 1 0 0 0\nPOINTS 2\nDATA {}\n"
)
PADDED = (  # as PCL saves a PointCloud2
    "VERSION 0.7\nFIELDS x y z _ intensity _\nSIZE 4 4 4 1 4 1\nTYPE F F F U F U\n"
    "COUNT 1 1 1 4 1 12\nWIDTH 2\nHEIGHT 1\nVIEWPOINT 1 2 3 1 0 0 0\nPOINTS 2\nDATA binary\n"
)
ROWS = b"0.5 -1.25 2\n3 4 5000\n"
FILES = {
    "text.ply": (PLY.format("ascii") + "end_header\n").encode() + ROWS,
    "binary.PLY": (PLY.format("binary_little_endian") + "end_header\n").encode() + POINTS.tobytes(),
    "text.pcd": PCD.format("ascii").encode() + ROWS,
    "binary.pcd": PCD.format("binary").encode() + POINTS.astype("<f4").tobytes(),
    "doubles.pcd": PCD.replace("4 4 4", "8 8 8").format("binary").encode() + POINTS.tobytes(),
    "padded.pcd": PADDED.encode() + np.pad(POINTS, ((0, 0), (0, 5))).astype("<f4").tobytes(),
    "big.ply": (PLY.format("binary_big_endian") + "end_header\n").encode()
    + POINTS.astype(">f8").tobytes(),
}


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "x,target_x\n0.5,-2\n1000,4.25\n",
        '\ufeffTarget X , note, X\r\n-2,"a, b",.5\r\n\r\n,,\r\n4.25,é,1e3,\r\n',
        "Run 7\n\nx;target-x\n0,5;-2\n1000;4,25",
        "# x target_x\n  0.5   -2\n# a comment\n1000 4.25 \n",
        "x\ttarget_x\r0.5\t-2\rx\ttarget_x\r1000\t4.25\r",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    table = read_table(written(tmp_path, "a.csv", text), ("x", "target_x"), ("z",))
    assert {k: v.tolist() for k, v in table.items()} == {"x": [0.5, 1000], "target_x": [-2, 4.25]}


def test_a_long_table_is_read_past_its_odd_rows_and_names_a_bad_line(tmp_path):
    rows = [f"a,{k}.5,{-k}" for k in range(9000)]
    rows[2500:2500] = ["# a,1,2", "", "note,x,y"]
    rows[4500] = rows[4500].replace("a", '"two\nlines"')
    table = read_table(written(tmp_path, "a.csv", "\n".join(["note,x,y", *rows])), ("y", "x"))
    assert np.array_equal([table["x"], table["y"]], [np.arange(9000) + 0.5, -np.arange(9000)])
    rows[8000] = "a,1,oops"
    with pytest.raises(ValueError, match='line 8003: "y"'):
        read_table(written(tmp_path, "a.csv", "\n".join(["note,x,y", *rows])), ("y", "x"))


SPOTS = [[0.5, 2], [1.25, -3], [4, 8], [-1, 7], [2, 2]]  # their sums are 6.75 and 16


@pytest.mark.parametrize(
    "last",
    [
        "Total,6.75,16",
        "TOTAL:,7,",
        "Grand total,6.8,16\nMean,1.35,3.2\nMax,4,8",
        ",6.75,16",
        "Итого,6.75,16",
        ",Sum,16",
    ],
)
@pytest.mark.parametrize("gaps", [False, True])
def test_a_row_of_totals_is_no_data(tmp_path, last, gaps):
    rows = ["name,x,y", *(f"p,{x},{y}" for x, y in SPOTS), last]
    table = read_table(written(tmp_path, "a.csv", "\n".join(rows)), "xy", gaps=gaps)
    assert np.column_stack([table["x"], table["y"]]).tolist() == SPOTS


def test_subtotals_far_down_a_table_are_no_data(tmp_path):
    rows = [f"{k},{k % 7},{k}" for k in range(5000)]
    rows.insert(4500, "Subtotal,1,2")
    table = read_table(written(tmp_path, "a.csv", "\n".join(["id,x,y", *rows])), "xy")
    assert table["y"].tolist() == list(range(5000))


def test_data_that_is_like_a_total_is_kept(tmp_path):
    cross = "x,y,filter\n1,0,mean\n-1,0,median\n0,1,none\n0,-1,mean\n0,0,max\n"
    assert len(read_table(written(tmp_path, "a.csv", cross), "xy")["x"]) == 5
    assert len(read_table(written(tmp_path, "a.csv", "x,y\n0,0\n1,0\n0,1\n1,1"), "xy")["x"]) == 4


def test_a_hot_pixel_does_not_flatten_a_16_bit_image(tmp_path):
    image = np.tile(np.arange(1000, 1200, dtype=np.uint16), (100, 1))
    image[5, 5] = 65535
    cv2.imwrite(str(tmp_path / "a.png"), image)
    assert read_grey(tmp_path / "a.png")[0] == pytest.approx(np.linspace(31, 224, 200), abs=2)


@pytest.mark.parametrize("background", [(0, 0, 0, 255), (255, 255, 255, 0)])
def test_a_masks_background_is_black_or_transparent(tmp_path, background):
    cv2.imwrite(str(tmp_path / "a.png"), np.uint8([[background, (0, 0, 200, 255)]]))
    assert read_mask(tmp_path / "a.png").tolist() == [[False, True]]


def test_an_optional_cell_may_be_empty(tmp_path):
    table = read_table(written(tmp_path, "a.csv", "x,z\n1,\n2,3\n"), ("x",), ("z",))
    np.testing.assert_equal(table["z"], [np.nan, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("1,2\n3,4\n", "no header with the columns x, y"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-8"),
        ("x,y,x\n1,2,3\n", 'two columns "x"'),
        ("x,y\n1,2\n\n3,\n", 'line 4: "y"'),
        ("x,y\n1,5,2,5\n", "line 2: 4 cells"),
        ("x;y\n1,234;5\n", "'1,234'"),
        ("x;y\n1.234;5,5\n", "'5,5'"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(written(tmp_path, "a.csv", content), ("x", "y"))


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        b"2\n" + ROWS,
        "//X,Y,Z,R\n0.5, -1.25, 2, 9\n\n3,4,5e3,9\n",
        "z y x\n2 -1.25 .5\n5000 4 3\n",
    ],
)
def test_xyz_files_are_read(tmp_path, content):
    assert np.array_equal(read_cloud(written(tmp_path, "a.xyz", content)).points, POINTS)


@pytest.mark.parametrize(
    ("content", "normals"),
    [
        ("1 2 3 0.6 0 -0.8", [[0.6, 0, -0.8]]),
        ("1,2,3,200,9,9,0,1,0", [[0, 1, 0]]),
        ("nz nx ny x y z\n2 0 0 1 2 3", [[0, 0, 2]]),
        ("1 2 3 200 9 9", None),
    ],
)
def test_an_xyz_files_normals_are_told_from_its_colours(tmp_path, content, normals):
    cloud = read_cloud(written(tmp_path, "a.xyz", content))
    assert cloud.points.tolist() == [[1, 2, 3]] and np.array_equal(cloud.normals, normals)


@pytest.mark.parametrize("content", ["", "1 2\n", "0,5 -1,25 2,0\n", "0,5;1,5;2,0\n", "1 2 3\n4 5"])
def test_an_unclear_xyz_file_is_refused(tmp_path, content):
    with pytest.raises(ValueError, match=r"a\.xyz"):
        read_cloud(written(tmp_path, "a.xyz", content))


@pytest.mark.open3d
@pytest.mark.parametrize("name", FILES)
def test_ply_and_pcd_files_are_read_whole_or_refused(tmp_path, name):
    cloud = read_cloud(written(tmp_path, name, FILES[name]))
    assert np.array_equal(cloud.points, POINTS)
    assert np.array_equal(cloud.origin, [1, 2, 3] if name.endswith("pcd") else None)
    with pytest.raises(ValueError, match="cut short"):
        read_cloud(written(tmp_path, name, FILES[name][:-9]))
