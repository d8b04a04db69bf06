import numpy as np

from vfc_gpis_ros.jit import simd
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.simd import columns_of_rows, first, greater, load, root, store, where


@kernel
def formula(rows, out):
    a, b = load(rows, (0, 3)), load(rows, (1, 3))
    store(out, 0, where((a > b) | (a < -1), root(simd.magnitude(a)) / 2, greater(b, 0) - 3 * a))
    return simd.total(a), simd.least(b), first(a > 1), first(a > 99)


@kernel
def transposed(points, origin, out):
    x, y, z = columns_of_rows(points, 2, origin)
    store(out, (0, 0), x)
    store(out, (1, 0), y)
    store(out, (2, 0), z)


def test_lanes_compute_what_numpy_does():
    rows = np.random.default_rng(0).normal(size=(2, 20)).astype(np.float32)
    out, (a, b) = np.empty(16, np.float32), rows[:, 3:19]
    total, least, found, missing = formula(rows, out)
    expected = np.where((a > b) | (a < -1), np.sqrt(abs(a)) / 2, np.maximum(b, 0) - 3 * a)
    np.testing.assert_allclose(out, expected, atol=1e-5)
    np.testing.assert_allclose(total, a.sum(), atol=1e-5)
    assert (least, found, missing) == (b.min(), np.argmax(a > 1), 16)


def test_far_points_keep_their_precision_relative_to_a_near_origin():
    offsets, out = np.random.default_rng(0).normal(size=(18, 3)), np.empty((3, 16), np.float32)
    transposed(np.add(offsets, (1e6, 2e6, 3e6)), (1e6, 2e6, 3e6), out)
    np.testing.assert_allclose(out.T, offsets[2:], atol=1e-6)


@kernel
def looked_up(table, places, out):
    store(out, 0, simd.gather(table, load(places, 0)))


def test_gather_reads_each_lanes_own_entry():
    rng, out = np.random.default_rng(0), np.empty(16, np.float32)
    table, places = rng.random(99, np.float32), rng.integers(0, 99, 16)
    looked_up(table, np.float32(places), out)
    np.testing.assert_array_equal(out, table[places])
