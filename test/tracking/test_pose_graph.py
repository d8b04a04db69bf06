import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from vfc_gpis_ros import sim
from vfc_gpis_ros.tracking.pose_graph import Edge, Node, PoseGraph

COUNT, SIGMAS = 8, np.repeat([0.01, 0.004], 3)


def ring(closed):
    rng, truth = np.random.default_rng(0), [np.eye(4)]
    for _ in range(COUNT - 1):
        truth.append(sim.pose((0.3, 0, 0.1), (0, 2 * np.pi / COUNT, 0)) @ truth[-1])
    nodes, edges = [Node(np.eye(4))], []
    graph = PoseGraph(nodes[0])
    for n in range(1, COUNT):
        nodes.append(Node(truth[n].copy()))
        for other in [n - 1] + [0] * (closed and n == COUNT - 1):
            error = sim.pose(*rng.normal(0, SIGMAS).reshape(2, 3))
            motion = error @ truth[n] @ np.linalg.inv(truth[other])
            edges.append(Edge(nodes[n], nodes[other], motion, np.diag(SIGMAS**2)))
        graph.add(nodes[n], [edge for edge in edges if edge.end is nodes[n]])
    graph.optimise()
    return graph, nodes, edges


def test_the_poses_and_covariances_are_those_of_scipys_least_squares():
    graph, nodes, edges = ring(closed=True)

    def residuals(twists):
        moves = [np.eye(4), *(sim.pose(*each) for each in twists.reshape(-1, 2, 3))]
        poses = {node: node.pose @ move for node, move in zip(nodes, moves, strict=True)}
        misses = [e.end_from_start @ poses[e.start] @ np.linalg.inv(poses[e.end]) for e in edges]
        rows = [[*m[:3, 3], *Rotation.from_matrix(m[:3, :3]).as_rotvec()] for m in misses]
        return np.ravel(rows / SIGMAS)

    best = least_squares(residuals, np.zeros(6 * COUNT - 6))
    assert np.abs(best.x).max() < 2e-4
    expected = np.linalg.inv(best.jac.T @ best.jac)[18:24, 18:24]
    np.testing.assert_allclose(graph.covariance(nodes[4]), expected, atol=0.02 * expected.max())


def test_a_node_that_leaves_changes_no_other_and_follows_its_heir():
    graph, nodes, _ = ring(closed=False)
    poses, covariance = [node.pose for node in nodes], graph.covariance(nodes[-1])
    graph.remove(nodes[3])
    graph.optimise()
    np.testing.assert_allclose([node.pose for node in nodes], poses, atol=1e-4)
    np.testing.assert_allclose(
        graph.covariance(nodes[-1]), covariance, atol=0.01 * covariance.max()
    )
