"""Shortest ways across a floor that keep to the middle of aisles and go round people who stand in them."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from mmptrack.errors import MmptrackError
from mmptrack.simulation.people.ground import Ground
from mmptrack.simulation.people.skeleton import Array

_STEP_M = 0.1
_PASSABLE_M = 0.21


class Routes:
    """Over the largest connected part of the floor."""

    def __init__(self, ground: Ground) -> None:
        floor = ground.floor
        shape = np.ceil(np.array(floor.free.shape) * floor.cell_m / _STEP_M).astype(int)
        points = floor.origin_m + (np.indices(shape).reshape(2, -1).T + 0.5) * _STEP_M
        points = points[ground.clearance_m(points) >= _PASSABLE_M]
        if not len(points):
            raise MmptrackError("The simulated room has no floor to walk on. Make it larger or less furnished.")
        pairs = KDTree(points).query_pairs(1.5 * _STEP_M, output_type="ndarray")
        lengths_m = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
        graph = sparse.csr_array((lengths_m, pairs.T), shape=(len(points), len(points)))
        parts = connected_components(graph, directed=False)[1]
        largest = np.flatnonzero(parts == np.bincount(parts).argmax())
        self._graph = (graph + graph.T)[largest][:, largest]
        self.points: Array = points[largest]
        self.clearance_m = ground.clearance_m(self.points)
        self.tree = KDTree(self.points)

    def between(self, start: Array, goal: Array, standing: Array, radius_m: float) -> Array:
        """Points about 0.1 m apart, for something of this radius, with people `standing` (n, 2) in the way."""
        cost = 1 + 3 * np.maximum(radius_m + 0.4 - self.clearance_m, 0) + 15 * (self.clearance_m < radius_m)
        for near in self.tree.query_ball_point(standing, radius_m + 0.25):
            cost[near] += 15
        graph = self._graph.copy()
        graph.data *= cost[graph.indices]
        node, end = self.tree.query([start, goal])[1]
        # Most goals are near, so the search seldom needs to cover a large hall.
        for limit in (4 + 2 * np.hypot(*(goal - start)), np.inf):
            costs, onward = dijkstra(graph, indices=end, return_predecessors=True, limit=limit)
            if np.isfinite(costs[node]):
                break
        nodes = [node]
        while nodes[-1] != end:
            nodes.append(onward[nodes[-1]])
        return ndimage.gaussian_filter1d(np.vstack([self.points[nodes], [goal] * 4]), 1.5, axis=0, mode="nearest")
