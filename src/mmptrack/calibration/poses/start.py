"""Starting values. A small square has two poses that look alike, and other views decide between them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.markers.readings import Reading
from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.poses.graph import UNIT_CORNERS, Marker, Placement, Rig
from mmptrack.geometry.poses import Pose, invert, make_pose, nearest_rotation, pose_of_vectors

_CORNER_NOISE_PX = 0.3
_TURN_RAD = 0.15  # how far two views of a marker may disagree on its orientation,
_SHIFT = 0.08  # and on its position, as a share of their distances from it
_MAX_HYPOTHESES = 200


@dataclass(frozen=True)
class PlanarPoses:
    """Both `color_from_marker` of a sighting, for a marker of one metre."""

    unit: NDArray[np.float64]  # (2, 4, 4)
    doubt: NDArray[np.float64]  # (2,), from 0 for the likelier up to 1

    def sized(self, size_m: float) -> NDArray[np.float64]:
        poses = self.unit.copy()
        poses[:, :3, 3] *= size_m
        return poses


def planar_poses(
    sightings: Sequence[MarkerSighting], readings: Mapping[MarkerSighting, Reading]
) -> dict[MarkerSighting, PlanarPoses]:
    solved = {sighting: _both_poses(sighting) for sighting in sightings}
    found = {}
    for sighting, (poses, errors_px) in solved.items():
        normals = poses[:, :3, 2]
        cost = np.minimum((errors_px**2 - errors_px.min() ** 2) * 4 / _CORNER_NOISE_PX**2, 12)
        if sighting in readings:
            cost += np.minimum(np.sum((normals - readings[sighting].plane[:3]) ** 2, axis=1) / _TURN_RAD**2, 12)
        # Markers mostly lie on a floor or a wall with others, and wrong poses do not come out parallel.
        others = [p[:, :3, 2] for s, (p, _) in solved.items() if s.camera == sighting.camera and s.id != sighting.id]
        parallel = (np.reshape(others, (-1, 2, 3)) @ normals.T > np.cos(_TURN_RAD)).any(axis=1).sum(axis=0)
        cost -= 3 * np.minimum(parallel, 2)
        found[sighting] = PlanarPoses(poses, 1 - np.exp((cost.min() - cost) / 4))
    return found


def _both_poses(sighting: MarkerSighting) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    # Seen exactly square on, IPPE divides by zero; no real corner is exact to this nudge.
    corners = sighting.rays[:, :2] + 1e-6 * np.array([[1, 0], [0, 2], [-3, 1], [1, -2]])
    _, turns, shifts, errors = cv2.solvePnPGeneric(
        UNIT_CORNERS, corners, np.eye(3), None, flags=cv2.SOLVEPNP_IPPE_SQUARE
    )
    poses = [pose_of_vectors(turn, shift) for turn, shift in zip(turns, shifts, strict=True)]
    return np.array(poses), np.ravel(errors) * sighting.focal_px


def start_rig(
    cameras: Sequence[str],
    placements: Sequence[Placement],
    poses: Mapping[MarkerSighting, PlanarPoses],
    sizes_m: Mapping[int, float],
) -> Rig:
    """Place the cameras of a connected graph one by one, each time the one that shares most with those placed."""
    pairs: dict[str, list[tuple[MarkerSighting, MarkerSighting, Placement]]] = defaultdict(list)
    for placement in placements:
        for new in placement:
            pairs[new.camera] += [(new, old, placement) for old in placement if old is not new]
    placed = {max(cameras, key=lambda name: len(pairs[name])): np.eye(4)}
    while len(placed) < len(cameras):
        links = {name: [p for p in pairs[name] if p[1].camera in placed] for name in cameras if name not in placed}
        name = max(links, key=lambda name: (len({placement for _, _, placement in links[name]}), len(links[name])))
        shares = Counter(placement for _, _, placement in links[name])
        placed[name] = _agreed_pose(
            np.array([poses[new].sized(sizes_m[new.id]) for new, _, _ in links[name]]),
            np.array([placed[old.camera] @ poses[old].sized(sizes_m[old.id]) for _, old, _ in links[name]]),
            np.array([poses[new].doubt[:, None] + poses[old].doubt for new, old, _ in links[name]]),
            np.array([1 / shares[placement] for _, _, placement in links[name]]),
        )
    world_from_color = {name: placed[name] for name in cameras}
    markers = [start_marker(p, sizes_m[p[0].id], poses, world_from_color) for p in placements]
    return Rig(world_from_color, tuple(markers))


def _agreed_pose(in_color: NDArray, in_world: NDArray, doubt: NDArray, weight: NDArray) -> Pose:
    """The `world_from_color` that most links vote for. Each of n links has (2, 2) pairings of the marker's poses."""
    here, there = in_color[:, 0, :3, 3], in_world[:, 0, :3, 3]
    reach = _SHIFT * (np.linalg.norm(here, axis=1) + np.linalg.norm(here, axis=1).mean())
    turns = (in_world[:, None, :, :3, :3] @ in_color[:, :, None, :3, :3].swapaxes(-1, -2)).reshape(-1, 4, 3, 3)
    doubt = doubt.reshape(-1, 4)

    def votes(pose: Pose) -> tuple[NDArray, NDArray]:
        turn_off = np.sum((turns - pose[:3, :3]) ** 2, axis=(2, 3)) / 2 / _TURN_RAD**2
        shift_off = np.sum((here @ pose[:3, :3].T + pose[:3, 3] - there) ** 2, axis=1) / reach**2
        fits = np.exp(-(turn_off + shift_off[:, None]) / 2) * (1 - 0.3 * doubt)
        return weight * fits.max(axis=1), fits.argmax(axis=1)

    def refit(pose: Pose) -> Pose:
        share, pairing = votes(pose)
        share = share / share.sum()
        here_mean, there_mean = share @ here, share @ there
        by_places = ((there - there_mean).T * share) @ (here - here_mean) / np.mean(reach / 4) ** 2
        by_faces = np.tensordot(share, turns[np.arange(len(turns)), pairing], 1) / _TURN_RAD**2
        rotation = nearest_rotation(by_places + by_faces)
        return make_pose(rotation, there_mean - rotation @ here_mean)

    order = np.random.default_rng(0).permutation(doubt.size)
    likely = order[np.argsort(doubt.ravel()[order], kind="stable")][:_MAX_HYPOTHESES]
    guesses = [
        refit(in_world[link, old] @ invert(in_color[link, new]))
        for link, new, old in zip(*np.unravel_index(likely, (len(turns), 2, 2)), strict=True)
    ]
    return refit(max(guesses, key=lambda pose: votes(pose)[0].sum()))


def start_marker(
    placement: Placement,
    size_m: float,
    poses: Mapping[MarkerSighting, PlanarPoses],
    world_from_color: Mapping[str, Pose],
) -> Marker:
    """Of the poses that its sightings suggest, the one whose shape suits them all best."""

    def misfit(marker: Marker) -> float:
        total = 0.0
        for sighting in placement:
            residuals = marker.residuals_px(sighting, world_from_color[sighting.camera])
            shift = residuals.mean(axis=0)
            total += np.log1p(np.sum((residuals - shift) ** 2) + np.sum(shift**2) / sighting.side_px)
        return total

    options = [
        (Marker(placement, size_m, world_from_color[sighting.camera] @ pose), doubt)
        for sighting in placement
        for pose, doubt in zip(poses[sighting].sized(size_m), poses[sighting].doubt, strict=True)
    ]
    return min(options, key=lambda option: misfit(option[0]) + option[1])[0]
