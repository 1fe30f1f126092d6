"""The solve with depth: marker corners, depth on the markers, walkers' heads, one floor, and clouds that meet.

A camera's depth sensor has a pose of its own here, tied to the colour sensor by a link that gives as much as the
data demand: on real devices the stated transform between the two is a centimetre or two off.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.markers.readings import Reading
from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.poses.contacts import WORLD, Frames, PlaneContact
from mmptrack.calibration.poses.graph import UNIT_CORNERS, Marker, Rig
from mmptrack.calibration.room.surfaces import Surface, match, noise_m
from mmptrack.geometry.planes import GROUND, move_plane, on_plane
from mmptrack.geometry.poses import Pose, invert, make_pose, transform
from mmptrack.session.camera import Camera

_REACH_M = (0.3, 0.2, 0.12, 0.08, 0.06, 0.04, 0.04, 0.03, 0.03, 0.03, 0.03, 0.03)  # for matching, round by round
_PATCHES = 3000  # of each camera
_PATCH_WEIGHT = 0.1  # neighbouring patches share a sensor's bias
_CLEAN_MISFIT = 0.2  # as a share of `noise_m`
_LINK_M = (0.001, 0.02)
_LINK_POINTS = np.repeat(np.vstack([2 * np.eye(3), -2 * np.eye(3)]), 3, axis=0)
_MIN_CORNER_NOISE_PX = 0.08
_FLAT_M = 0.003  # how flat floors and sheets are
_PRINT_NOISE = 0.002  # between markers of one size
_SAME_SIZE = 0.02
_PEOPLE_RANGE_M = 3.0
_HEAD_WEIGHT = 0.04  # heads are biased by their hair and their pose, so they settle only what the clouds leave open


@dataclass(frozen=True, eq=False)
class Solution:
    rig: Rig
    world_from_depth: dict[str, Pose]
    uncertainty_m: dict[str, float]  # twice the standard deviation of a camera, and of what it sees, against the rest

    def scaled(self, factor: float) -> "Solution":
        def grown(pose: Pose) -> Pose:
            return make_pose(pose[:3, :3], factor * pose[:3, 3])

        rig = Rig(
            {name: grown(pose) for name, pose in self.rig.world_from_color.items()},
            tuple(Marker(m.sightings, factor * m.size_m, grown(m.world_from_marker)) for m in self.rig.markers),
        )
        return Solution(rig, {name: grown(pose) for name, pose in self.world_from_depth.items()}, self.uncertainty_m)


def solve_jointly(
    rig: Rig,
    cameras: Mapping[str, Camera],
    surfaces: Mapping[str, Surface],
    readings: Mapping[MarkerSighting, Reading],
    heads: Sequence[PlaneContact] = (),
) -> Solution:
    """`rig` stands on the floor already. Without `surfaces` this only adds the uncertainty."""
    poses: dict[Hashable, Pose] = {WORLD: np.eye(4)}
    poses |= {("color", name): pose for name, pose in rig.world_from_color.items()}
    poses |= {("depth", name): rig.world_from_color[name] @ cameras[name].color_from_depth for name in surfaces}
    poses |= {marker: marker.world_from_marker for marker in rig.markers}
    frames = Frames(poses, {marker: marker.size_m for marker in rig.markers} if surfaces else {})
    corner_px = _corner_noise_px(rig)
    link_m, weak_heads = _LINK_M[1], [replace(each, weight=_HEAD_WEIGHT * each.weight) for each in heads]

    for reach_m in _REACH_M if surfaces else (0.0,):
        links = [_link(cameras[name], link_m) for name in surfaces]
        contacts = [*links, *weak_heads, *_corners(frames, rig, corner_px)]
        if surfaces:
            contacts += [
                *_on_markers(frames, rig, readings, reach_m),
                *_downweighted(frames, _room(frames, surfaces, reach_m)),
            ]
        for _ in range(2):
            information, gradient = frames.normal_equations(contacts)
            _add_sizes(frames, rig, information, gradient)
            covariance = frames.covariance(information)
            if surfaces:
                frames = frames.stepped(-covariance @ gradient)
        if links and reach_m < 0.05:
            # MacKay's rule: the misfit per degree of freedom that the data, and not the link, have fixed.
            freedom = 6 * len(links) - np.sum(covariance * frames.normal_equations(links)[0])
            misfit = sum(np.sum(link.weight * frames.residuals(link) ** 2) for link in links)
            link_m = float(np.clip(np.sqrt(misfit / max(freedom, 0.1)), *_LINK_M))

    if heads:
        covariance = frames.covariance(information + frames.normal_equations(heads)[0])
    solved = Rig(
        {name: frames.poses["color", name] for name in rig.world_from_color},
        tuple(
            replace(marker, size_m=frames.scales.get(marker, marker.size_m), world_from_marker=frames.poses[marker])
            for marker in rig.markers
        ),
    )
    world_from_depth = {name: frames.poses["depth", name] for name in surfaces}
    return Solution(solved, world_from_depth, _uncertainty(frames, covariance, solved))


def _corner_noise_px(rig: Rig) -> float:
    """From the residuals of shared markers. A few of those fit well whatever the noise, and so prove little."""
    errors = rig.errors_px()
    shared = [errors[sighting] for marker in rig.markers if len(marker.sightings) > 1 for sighting in marker.sightings]
    return max(_MIN_CORNER_NOISE_PX + 0.3 / max(1, len(shared)), 1.5 * float(np.median(shared or [0])))


def _link(camera: Camera, noise: float) -> PlaneContact:
    """Six points round the depth sensor each stay, in x, y and z, where the device says that they are."""
    axes = np.tile(np.eye(3), (6, 1))
    planes = np.column_stack([axes, -np.sum(axes * transform(camera.color_from_depth, _LINK_POINTS), axis=1)])
    return PlaneContact(("depth", camera.name), ("color", camera.name), _LINK_POINTS, planes, noise, 1 / 6)


def _square(frames: Frames, marker: Marker) -> NDArray[np.float64]:
    return UNIT_CORNERS if marker in frames.scales else UNIT_CORNERS * marker.size_m


def _corners(frames: Frames, rig: Rig, corner_px: float) -> Iterator[PlaneContact]:
    for marker in rig.markers:
        for sighting in marker.sightings:
            key = "color", sighting.camera
            planes = np.zeros((4, 2, 4))
            planes[:, :, :2], planes[:, :, 2] = np.eye(2), -sighting.rays[:, :2]
            range_m = (invert(frames.poses[key]) @ frames.poses[marker])[2, 3]
            points = np.repeat(_square(frames, marker), 2, axis=0)
            yield PlaneContact(marker, key, points, planes.reshape(8, 4), corner_px * range_m / sighting.focal_px)


def _on_markers(
    frames: Frames, rig: Rig, readings: Mapping[MarkerSighting, Reading], reach_m: float
) -> Iterator[PlaneContact]:
    for marker in rig.markers:
        lying = PlaneContact(marker, WORLD, UNIT_CORNERS, GROUND, max(_FLAT_M, reach_m / 10), 0.5)
        if np.abs(frames.residuals(lying)).max() < reach_m / 2:
            yield lying
        for sighting in marker.sightings:
            if reading := readings.get(sighting):
                noise = noise_m(reading.points[:, 2]) + reach_m / 10
                yield PlaneContact(("depth", sighting.camera), marker, reading.points, GROUND, noise, 2 / len(noise))


def _room(frames: Frames, surfaces: Mapping[str, Surface], reach_m: float) -> Iterator[PlaneContact]:
    standing = {}
    slack_m = (reach_m - _REACH_M[-1]) / 4
    for name, surface in surfaces.items():
        few = np.s_[:: 1 + len(surface.points) // _PATCHES]
        points, normals = surface.points[few], surface.normals[few]
        noise = noise_m(points[:, 2])
        floor = on_plane(move_plane(invert(frames.poses["depth", name]), GROUND), points, normals, reach_m + noise)
        yield PlaneContact(("depth", name), WORLD, points[floor], GROUND, noise[floor] + slack_m, _PATCH_WEIGHT)
        standing[name] = points[~floor], normals[~floor]
    for a, b in permutations(surfaces, 2):
        b_from_a = invert(frames.poses["depth", b]) @ frames.poses["depth", a]
        pairs = match(*standing[a], b_from_a, surfaces[b], reach_m)
        if len(pairs.index) > 10:
            planes = np.column_stack([pairs.normals, -np.sum(pairs.normals * pairs.targets, axis=1)])
            points = standing[a][0][pairs.index]
            yield PlaneContact(("depth", a), ("depth", b), points, planes, pairs.noise_m + slack_m, _PATCH_WEIGHT)


def _downweighted(frames: Frames, contacts: Iterable[PlaneContact]) -> list[PlaneContact]:
    """The larger the median residual, the less patches weigh: it is mostly sensor warp, which never averages out."""
    kept = [contact for contact in contacts if len(contact.points_a)]
    misfits = [np.abs(frames.residuals(contact)) / contact.noise for contact in kept]
    misfit = float(np.median(np.concatenate(misfits))) if kept else 0.0
    return [replace(contact, weight=contact.weight / (1 + (misfit / _CLEAN_MISFIT) ** 2)) for contact in kept]


def _add_sizes(frames: Frames, rig: Rig, information: NDArray[np.float64], gradient: NDArray[np.float64]) -> None:
    """Depth sets the scale. Markers of nearly one size come from one print, and so have the same."""
    if not frames.scales:
        return
    slots = np.array([frames.slot(marker)[-1] for marker in rig.markers])
    sizes = np.log([frames.scales[marker] for marker in rig.markers])
    alike = np.abs(sizes[:, None] - sizes) < _SAME_SIZE
    ties = alike / np.maximum.outer(alike.sum(axis=1), alike.sum(axis=1)) / _PRINT_NOISE**2
    ties /= 1 + ((sizes[:, None] - sizes) / (4 * _PRINT_NOISE)) ** 2
    spring = np.diag(ties.sum(axis=1)) - ties
    stated = 1 / (len(sizes) * _SAME_SIZE**2)
    information[np.ix_(slots, slots)] += spring + stated * np.eye(len(sizes))
    gradient[slots] += spring @ sizes + stated * (sizes - np.log([marker.size_m for marker in rig.markers]))


def _uncertainty(frames: Frames, covariance: NDArray[np.float64], rig: Rig) -> dict[str, float]:
    """Of each camera and of a point ahead of it as far as its markers or people, less the rig's own motion."""

    def by_motion(arm: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.hstack([np.eye(3), np.cross(np.eye(3), arm).T])

    names = list(rig.world_from_color)
    by_state, by_rig = np.zeros((len(names), 2, 3, len(covariance))), np.zeros((len(names), 2, 3, 6))
    for index, name in enumerate(names):
        seen = [m.world_from_marker[:3, 3] for m in rig.markers if any(s.camera == name for s in m.sightings)]
        key = "color" if seen else "depth", name
        pose = frames.poses[key]
        range_m = np.median(np.linalg.norm(seen - pose[:3, 3], axis=1)) if seen else _PEOPLE_RANGE_M
        for point, arm in enumerate((np.zeros(3), pose[:3, 2] * range_m)):
            by_state[index, point][:, frames.slot(key)[:6]] = by_motion(arm)
            by_rig[index, point] = by_motion(pose[:3, 3] + arm)
    state, whole = by_state.reshape(len(names) * 6, -1), by_rig.reshape(-1, 6)
    state = state - whole @ np.linalg.lstsq(whole, state)[0]
    variances = np.sum(state @ covariance * state, axis=1).reshape(-1, 2, 3).sum(axis=2).max(axis=1)
    return dict(zip(names, (2 * np.sqrt(variances)).tolist(), strict=True))
