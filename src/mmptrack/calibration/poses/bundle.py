"""The paper's solve: g2o minimises the reprojection error of the markers' corners."""

from collections.abc import Container, Mapping
from dataclasses import replace

import g2opy as g2o
import numpy as np

from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.poses.graph import UNIT_CORNERS, Marker, Rig
from mmptrack.calibration.poses.start import PlanarPoses, start_marker
from mmptrack.geometry.poses import Pose, invert, make_pose, nearest_rotation

# g2o's edge takes a point as (x/z, y/z, 1/z) in an anchor frame, so each marker's anchor stands a metre before it.
_ANCHOR_FROM_MARKER = make_pose(np.eye(3), [0, 0, 1])
_OUTLIER_FACTOR = 6
_SOUND_PX = 1.5
_ITERATIONS = 60


def optimise(rig: Rig, robust_px: float | None) -> Rig:
    """The first camera stays fixed. Errors beyond `robust_px` count less and less."""
    graph = g2o.SparseOptimizer()
    graph.set_algorithm(g2o.OptimizationAlgorithmLevenberg(g2o.BlockSolverX(g2o.LinearSolverEigenX())))
    lens = g2o.CameraParameters(1.0, np.zeros(2), 0)
    lens.set_id(0)
    graph.add_parameter(lens)
    vertices: list[g2o.OptimizableGraph.Vertex] = []

    def add(vertex: g2o.OptimizableGraph.Vertex, estimate: object, fixed: bool) -> g2o.OptimizableGraph.Vertex:
        vertex.set_id(len(vertices))
        vertex.set_estimate(estimate)
        vertex.set_fixed(fixed)
        graph.add_vertex(vertex)
        vertices.append(vertex)
        return vertex

    def add_pose(pose: Pose, fixed: bool = False) -> g2o.VertexSE3Expmap:
        return add(g2o.VertexSE3Expmap(), g2o.SE3Quat(nearest_rotation(pose[:3, :3]), pose[:3, 3]), fixed)

    cameras = {name: add_pose(invert(pose), not vertices) for name, pose in rig.world_from_color.items()}
    anchors = [add_pose(_ANCHOR_FROM_MARKER @ invert(marker.world_from_marker)) for marker in rig.markers]
    for marker, anchor in zip(rig.markers, anchors, strict=True):
        for index, corner in enumerate(UNIT_CORNERS * marker.size_m + [0, 0, 1]):
            point = add(g2o.VertexPointXYZ(), corner, True)
            for sighting in marker.sightings:
                edge = g2o.EdgeProjectPSI2UV()
                for slot, vertex in enumerate((point, cameras[sighting.camera], anchor)):
                    edge.set_vertex(slot, vertex)
                edge.set_measurement(sighting.rays[index, :2].copy())
                edge.set_information(np.eye(2) * sighting.focal_px**2)
                edge.set_parameter_id(0, 0)
                if robust_px:
                    edge.set_robust_kernel(g2o.RobustKernelCauchy(robust_px))
                if not graph.add_edge(edge):
                    raise RuntimeError("g2o refused an edge")
    if not graph.initialize_optimization() or graph.optimize(_ITERATIONS) < 0:
        raise RuntimeError("g2o could not optimise the graph")
    return Rig(
        {name: invert(vertex.estimate().matrix()) for name, vertex in cameras.items()},
        tuple(
            replace(marker, world_from_marker=invert(anchor.estimate().matrix()) @ _ANCHOR_FROM_MARKER)
            for marker, anchor in zip(rig.markers, anchors, strict=True)
        ),
    )


def solve_markers(start: Rig, poses: Mapping[MarkerSighting, PlanarPoses], measured: Container[int] = ()) -> Rig:
    """From a rough start to the optimum, without the sightings that contradict the rest.

    Markers keep their size if their id is in `measured`, and otherwise unless the views demand another.
    """
    rig = optimise(start, robust_px=20)
    for robust_px in (4.0, 1.0):
        # Now that the cameras are better known, a marker may turn out to be flipped.
        markers = [start_marker(m.sightings, m.size_m, poses, rig.world_from_color) for m in rig.markers]
        rig = optimise(Rig(rig.world_from_color, tuple(markers)), robust_px)
        limit_px = max(_SOUND_PX, _OUTLIER_FACTOR * float(np.median(list(rig.errors_px().values()))))
        markers = [m if m.id in measured else _resized(m, rig, poses, limit_px) for m in rig.markers]
        rig = Rig(rig.world_from_color, tuple(markers))
    kept = []
    for marker in rig.markers:
        sound = [s for s in marker.sightings if marker.error_px(s, rig.world_from_color[s.camera]) < limit_px]
        # Of two views that disagree, neither is known to be right.
        if len(sound) >= min(2, len(marker.sightings)):
            kept.append(replace(marker, sightings=tuple(sound)))
    return optimise(Rig(rig.world_from_color, tuple(kept)), limit_px / 2) if kept else Rig(rig.world_from_color)


def _resized(marker: Marker, rig: Rig, poses: Mapping[MarkerSighting, PlanarPoses], limit_px: float) -> Marker:
    """A marker of another size fits badly, though the rays to its middle meet. Where they do gives its size."""
    origins = np.array([rig.world_from_color[s.camera][:3, 3] for s in marker.sightings])
    per_size = (
        np.array([(rig.world_from_color[s.camera] @ poses[s].unit[0])[:3, 3] for s in marker.sightings]) - origins
    )
    origins, per_size = origins - origins.mean(axis=0), per_size - per_size.mean(axis=0)
    size_m = float(-np.sum(origins * per_size) / max(np.sum(per_size**2), 1e-12))
    if not 0.04 < abs(np.log(max(size_m, 1e-6) / marker.size_m)) < 2:
        return marker
    other = start_marker(marker.sightings, size_m, poses, rig.world_from_color)
    cameras = {s.camera: rig.world_from_color[s.camera] for s in marker.sightings}
    before, after = (max(Rig(cameras, (option,)).errors_px().values()) for option in (marker, other))
    return other if after < min(before, 4 * limit_px) else marker
