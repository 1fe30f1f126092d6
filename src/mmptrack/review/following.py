"""Someone without a track, found from one click.

The readings that nobody owns are followed by mean shift, and a body is fitted at each step.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from mmptrack.annotations.pictures import RecordingChanged, RecordingsMissing
from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import Annotations
from mmptrack.caching import cached_method
from mmptrack.depth.background import Background
from mmptrack.depth.ownership import NOBODY
from mmptrack.depth.view import DepthView
from mmptrack.editing.edits import Position
from mmptrack.editing.placing import USUAL_HEIGHT_M
from mmptrack.editing.tracks import Refusal, Tracks
from mmptrack.geometry.poses import invert, transform
from mmptrack.geometry.shapes import Bodies
from mmptrack.labelling.projector import volumes_of
from mmptrack.labelling.readings import owned_points, stored_room
from mmptrack.review.fitting import BodyFitter, Fit
from mmptrack.rows import floor_m, take

STEP_S, LONGEST_S = 0.25, 60.0  # each way
_PATIENCE_S = 1.5  # for which someone may be out of sight
_CLICK_RAD = 0.012  # by which a click may miss
_MOUNT_M = 0.3  # nearer points are the camera itself
_RADIUS_M, _SEARCH_M = 0.3, 0.55
_UPPER_M = 0.6  # from the crown: the part that furniture leaves clear
_NECK_M = 0.25  # readings may give out over this height within one body
_SURFACE_M = 0.08  # from the surface that a camera reads to the middle of the body
_LEVEL_M, _HEIGHTS_M = 0.1, (0.3, 2.3)
_LEAST_M2, _LEAST_SHARE, _STILL_SHARE = 0.02, 0.1, 0.6  # of surface; the shares are of what the clicked frame has
_BESIDE_SHARE = 0.5  # of what the last step has
_LOWEST_SHARE = 0.55  # of the clicked height: sitting leaves more, and legs or a chair less
_TAKEN_M, _RISE_M = 0.25, 0.3


class _Cloud(NamedTuple):
    surface_m: NDArray[np.float32]  # (n, 3)
    middle_m: NDArray[np.float32]  # (n, 2): on the floor, the middle of a body with that surface
    area_m2: NDArray[np.float32]
    owners: NDArray[np.int16]


class _Body(NamedTuple):
    at_m: NDArray[np.float64]
    top_m: float  # of its readings
    area_m2: float
    height_m: float
    fit: Fit | None = None


class Follower:
    """For one click. `id` is whom it is said to be, whose own track ends the search."""

    def __init__(self, annotations: Annotations, tracks: Tracks, frame: int, id: int | None) -> None:
        self._annotations, self._tracks, self._frame, self._id = annotations, tracks, frame, id
        self._ceiling = np.zeros(2), np.inf  # where they were clicked, and how tall they are there at most
        self._rooms, self._fitter = cached_method(self._stored_rooms), cached_method(self._new_fitter)
        self._depths = cached_method(self._read_depths, 1)

    def follow(self, camera: str, pixel: tuple[float, float], top_px: float | None = None) -> list[Position]:
        """In order of frame; empty if depth has no body at that pixel. `top_px` is the top of their box, if known."""
        clouds = {still: self._cloud(self._frame, still) for still in (False, True)}
        hits = {still: hit for still, cloud in clouds.items() if (hit := self._clicked(cloud, camera, pixel))}
        # Someone who hardly moves is part of the empty room, and may stand in front of someone who walks.
        for still in sorted(hits, key=lambda still: hits[still][0] + still * _SEARCH_M):
            cloud, clicked = clouds[still], hits[still][1]
            if top_px is not None:
                self._ceiling = cloud.middle_m[clicked], self._height_m(camera, (pixel[0], top_px), hits[still][0])
            if body := self._body_at(cloud, clicked):
                body = self._measured(body, self._frame, USUAL_HEIGHT_M)
                bodies = [*self._way(body, -1, still), (self._frame, body), *self._way(body, 1, still)]
                return _positions(dict(bodies))
        return []

    def _body_at(self, cloud: _Cloud, clicked: int) -> _Body | None:
        """A neighbour's volume may take in a part of them, so the reading goes to whichever body is nearer."""
        at_m, owner = cloud.middle_m[clicked], cloud.owners[clicked]
        if body := self._body_in(cloud, at_m, float(cloud.surface_m[clicked, 2]), _RADIUS_M):
            body = self._body_in(cloud, body.at_m, body.top_m, 1.5 * _RADIUS_M) or body  # from a lap to the head
        if owner != NOBODY:
            other = self._tracks.at(self._frame)[owner, None]
            if not body or np.linalg.norm(body.at_m - at_m) >= np.linalg.norm(floor_m(other) - at_m):
                raise Refusal(f"That is {other['id'][0]}, who has a track here already.")
        return body

    def _height_m(self, name: str, pixel: tuple[float, float], depth_m: float) -> float:
        camera = self._annotations.cameras[name]
        pose = self._annotations.span_at(self._frame).calibration.world_from_labelled(camera)
        return float(transform(pose, depth_m * camera.labelled.lens.unproject(pixel))[2])

    def _body_in(self, cloud: _Cloud, at_m: NDArray[np.floating], z_m: float, reach_m: float) -> _Body | None:
        """Far from the camera, only their box tells a seated person from the wall behind."""
        place_m, top_m = self._ceiling
        above = (cloud.surface_m[:, 2] > top_m) & (np.linalg.norm(cloud.middle_m - place_m, axis=1) < 2 * _SEARCH_M)
        return _body(take(cloud, ~above), at_m, z_m, reach_m)

    def _clicked(self, cloud: _Cloud, name: str, pixel: tuple[float, float]) -> tuple[float, int] | None:
        """The depth and the number of the reading at that pixel. It may be any camera's."""
        camera = self._annotations.cameras[name]
        pose = self._annotations.span_at(self._frame).calibration.world_from_labelled(camera)
        points, ray = transform(invert(pose), cloud.surface_m), camera.labelled.lens.unproject(pixel)
        aside_m = np.linalg.norm(points - points[:, 2:] * ray, axis=1) - np.sqrt(cloud.area_m2 / 2)
        angles = np.where(points[:, 2] > _MOUNT_M, aside_m / points[:, 2].clip(_MOUNT_M), np.inf)
        hits = np.flatnonzero(angles <= np.clip(angles.min(initial=np.inf), 0, _CLICK_RAD))
        if not len(hits):
            return None
        hit = int(hits[np.argsort(points[hits, 2])[len(hits) // 10]])
        return float(points[hit, 2]), hit

    def _way(self, start: _Body, sign: int, still: bool) -> Iterator[tuple[int, _Body]]:
        tracks, step = self._tracks, sign * self._tracks.count(STEP_S)
        body, seen, velocity_m = start, self._frame, np.zeros(2)
        least_m2 = (_STILL_SHARE if still else _LEAST_SHARE) * start.area_m2
        end = int(np.clip(seen + sign * tracks.count(LONGEST_S), tracks.frames[0], tracks.frames[-1]))
        for frame in [*range(seen + step, end, step), end] if end != seen else []:
            people = tracks.at(frame)
            lost = abs(frame - seen) > max(_PATIENCE_S * tracks.fps, abs(step)) and not still
            if lost or self._id in people["id"] or not self._annotations.covers(np.array(frame)):
                return
            expected_m = (
                start.at_m if still else body.at_m + velocity_m * np.clip(frame - seen, -2 * abs(step), 2 * abs(step))
            )
            low_m = (start if still else body).top_m - _UPPER_M / 2
            found = self._body_in(self._cloud(frame, still), expected_m, low_m, _RADIUS_M if still else _SEARCH_M)
            apart_m = np.linalg.norm(floor_m(people) - (found or body).at_m, axis=1).min(initial=np.inf)
            if apart_m < _TAKEN_M:
                return
            # Beside someone else, a small patch is their arm or their bag.
            needed_m2 = max(least_m2, _BESIDE_SHARE * body.area_m2 * (apart_m < 2 * _RADIUS_M))
            if found and found.area_m2 >= needed_m2 and abs(found.top_m - body.top_m) < _RISE_M:
                if found.top_m < _LOWEST_SHARE * start.height_m:
                    return
                # If a body fitted where they were clicked, then what none fits is a thing, such as an open door.
                if (found := self._measured(found, frame, body.height_m)).fit or not start.fit:
                    velocity_m = (velocity_m + (found.at_m - body.at_m) / (frame - seen)) / 2
                    body, seen = found, frame
                    yield frame, body
            if still and abs(frame - seen) > 2 * _PATIENCE_S * tracks.fps:
                return

    def _measured(self, body: _Body, frame: int, height_m: float) -> _Body:
        fit = self._fitter(self._annotations.span_at(frame)).fit(self._depths(frame), body.at_m, self._volumes(frame))
        place_m, top_m = self._ceiling
        if fit and np.linalg.norm(body.at_m - place_m) < 2 * _SEARCH_M:
            fit = fit._replace(height_m=min(fit.height_m, top_m))
        is_body = fit and max(_HEIGHTS_M[0], body.top_m - _RISE_M) <= fit.height_m <= _HEIGHTS_M[1]
        return self._with_height(body, frame, height_m)._replace(fit=fit if is_body else None)

    def _with_height(self, body: _Body, frame: int, height_m: float) -> _Body:
        """At least that tall, if no camera would see a head above its readings."""
        calibration, above_m = self._annotations.span_at(frame).calibration, (*body.at_m, body.top_m + _LEVEL_M)
        for camera in self._annotations.cameras.values():
            point = transform(invert(calibration.world_from_depth(camera)), above_m)
            if camera.depth is not None and camera.depth.lens.contains(camera.depth.lens.project(point)):
                return body
        return body._replace(height_m=max(body.top_m, height_m))

    def _cloud(self, frame: int, still: bool) -> _Cloud:
        """The readings above the floor that differ from the empty room; or all of them."""
        rooms, volumes = self._rooms(self._annotations.span_at(frame)), self._volumes(frame)
        parts = [_Cloud(*(np.empty((0, *shape), np.float32) for shape in ((3,), (2,), (), ())))]
        for (view, room), depth in zip(rooms, self._depths(frame), strict=True):
            if depth is None:
                continue
            points = owned_points(view, replace(room, far=0 * room.far) if still else room, depth, *volumes)
            points = points.only(points.changed & (points.world_m[:, 2] > _LEVEL_M))
            away_m = points.world_m[:, :3] - view.world_from_depth[:3, 3].astype(np.float32)
            middle_m = points.world_m[:, :2] + _SURFACE_M * away_m[:, :2] / np.linalg.norm(away_m, axis=1)[:, None]
            parts.append(_Cloud(points.world_m[:, :3], middle_m, points.world_m[:, 3] ** 2, points.owners))
        cloud = _Cloud(*map(np.concatenate, zip(*parts, strict=True)))
        return cloud._replace(owners=cloud.owners.astype(np.int16))

    def _volumes(self, frame: int) -> tuple[Bodies, NDArray[np.int8]]:
        return volumes_of(self._tracks.at(frame), self._annotations.raw.shapes, self._tracks.placed_shapes)

    def _stored_rooms(self, span: Span) -> list[tuple[DepthView, Background]]:
        cameras, rooms_m = self._annotations.cameras, self._annotations.backgrounds_m(span)
        return [stored_room(cameras[name], span.calibration, room_m) for name, room_m in rooms_m.items()]

    def _new_fitter(self, span: Span) -> BodyFitter:
        return BodyFitter(self._rooms(span), span.detection.range_m)

    def _read_depths(self, frame: int) -> list[NDArray[np.uint16] | None]:
        return [self._depth(name, frame) for name, camera in self._annotations.cameras.items() if camera.depth]

    def _depth(self, name: str, frame: int) -> NDArray[np.uint16] | None:
        try:
            return self._annotations.depth_picture(name, frame)
        except (RecordingsMissing, RecordingChanged):
            return None


def _body(cloud: _Cloud, at_m: NDArray[np.floating], z_m: float, reach_m: float) -> _Body | None:
    """The one near that place with a part at about that height. Its top is where its readings give out above that."""
    near = (np.abs(cloud.middle_m - at_m).max(axis=1) < 2 * _SEARCH_M) & (cloud.owners == NOBODY)
    places_m, heights_m, areas_m2 = cloud.middle_m[near], cloud.surface_m[near, 2], cloud.area_m2[near]
    top_m = z_m
    for radius_m in (reach_m, *[_RADIUS_M] * 4):
        column = np.linalg.norm(places_m - at_m, axis=1) < radius_m
        levels_m = np.sort(heights_m[column & (heights_m > z_m - _UPPER_M)])
        if not len(levels_m):
            return None
        gaps = np.flatnonzero((np.diff(levels_m) > _NECK_M) & (levels_m[:-1] > z_m - _LEVEL_M))
        top_m = float(np.quantile(levels_m[: gaps.min(initial=len(levels_m)) + 1], 0.995))
        upper = column & (top_m - _UPPER_M < heights_m) & (heights_m <= top_m)
        if not upper.any():
            return None
        at_m = np.average(places_m[upper], axis=0, weights=areas_m2[upper])
    area_m2 = float(areas_m2[upper].sum())
    is_body = area_m2 >= _LEAST_M2 and _HEIGHTS_M[0] <= top_m <= _HEIGHTS_M[1]
    return _Body(np.asarray(at_m, float), top_m, area_m2, top_m) if is_body else None


def _positions(bodies: dict[int, _Body]) -> list[Position]:
    """A frame without a fit takes the nearest one. With none at all, the body is an average figure."""
    frames, fitted = sorted(bodies), {frame: body.fit for frame, body in bodies.items() if body.fit}
    fits = [fitted[min(fitted, key=lambda other: abs(other - frame))] if fitted else None for frame in frames]
    heights_m = [(fit or bodies[frame]).height_m for frame, fit in zip(frames, fits, strict=True)]
    positions = []
    for frame, fit, height_m in zip(frames, fits, median_filter(heights_m, 3, mode="mirror").round(2), strict=True):
        x_m, y_m = np.round(bodies[frame].at_m + (fit.offset_m if fit else 0), 3)
        positions.append(Position(frame=frame, x_m=x_m, y_m=y_m, height_m=height_m, volume=fit.volume if fit else None))
    return positions
