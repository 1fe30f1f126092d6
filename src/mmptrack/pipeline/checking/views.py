"""The pictures of a span that the check reads, and where people are in them."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.annotations.writing import Box
from mmptrack.depth.rig import DepthRig
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import invert
from mmptrack.geometry.shapes import rings_of
from mmptrack.geometry.silhouette import project_clamped
from mmptrack.labelling.coverage import Coverage
from mmptrack.labelling.projector import Projector, volumes_of
from mmptrack.observations.people import People, TrackingResult
from mmptrack.pipeline.rig_check import Backgrounds
from mmptrack.rows import frames_with, in_frame, indices_at_rate
from mmptrack.session.calibration import with_lenses
from mmptrack.session.camera import ColorStream
from mmptrack.session.session import Session
from mmptrack.settings.annotate import BoxSettings
from mmptrack.settings.export import MIN_VISIBILITY

_PICTURES_PER_S = 4.0
_AWAITED_S = 1.5  # people linger where depth cannot find them yet, as at the edge of its view


class SpanViews:
    def __init__(
        self, session: Session, span: Span, backgrounds: Backgrounds, zones: list[NDArray[np.float64]]
    ) -> None:
        self.session, self.span, self._zones = with_lenses(session, span.calibration).mended(span.mends), span, zones
        cameras = self.session.cameras
        self._room_m = DepthRig(self.session, span.calibration).room_m(backgrounds)
        self.streams: Mapping[str, ColorStream] = {
            name: camera.color
            for name, camera in cameras.items()
            if camera.color is not None and camera.color.has_pictures
        }
        self.frames = {name: self._frames_to_read(name) for name in self.streams}

    def _frames_to_read(self, name: str) -> NDArray[np.intp]:
        timeline, frames = self.session.timeline, self.span.frames
        own = frames_with(timeline.color[name], frames)
        return own[indices_at_rate(own / timeline.fps, _PICTURES_PER_S)]

    def read_round_visits(self, tracks: TrackingResult) -> None:
        """Also the pictures just before and after each visit. A later or earlier one, in which the person has a
        label, cannot stand for those."""
        frames = _round_visits(tracks.people, 1)["frame"]
        for name, own in self.frames.items():
            pictured = frames_with(self.session.timeline.color[name], self.span.frames)
            self.frames[name] = np.union1d(own, np.intersect1d(frames, pictured))

    def number(self, name: str) -> int:
        return list(self.session.cameras).index(name)

    def picture(self, name: str, frame: int) -> int:
        return int(self.session.timeline.color[name][frame])

    @cached_property
    def _projector(self) -> Projector:
        return Projector(self.session.cameras, self.span.calibration, self._room_m, BoxSettings())

    def boxes(self, people: People, tracks: TrackingResult) -> dict[str, NDArray[Box]]:
        """Of those who show in the pictures that are read. The people's shapes are those of `tracks`."""
        read = np.isin(people["frame"], np.concatenate([np.empty(0, int), *self.frames.values()]))
        boxes = self._projector.boxes(people[read], tracks.shapes, tracks.sightings)
        return {
            name: boxes[name][np.isin(boxes[name]["frame"], frames) & (boxes[name]["visibility"] >= MIN_VISIBILITY)]
            for name, frames in self.frames.items()
        }

    def outlines(self, name: str, boxes: NDArray[Box], tracks: TrackingResult) -> list[NDArray[np.float64] | None]:
        """As `Shot.outlines`, for that camera's boxes of one frame."""
        if not len(boxes):
            return []
        people, lens = in_frame(tracks.people, boxes["frame"][0]), self.streams[name].lens
        people = people[np.isin(people["id"], boxes["id"])]
        pose = invert(self.span.calibration.world_from_color(self.session.cameras[name]))
        measured = np.isnan(tracks.sightings["xyxy"][people["shape"], self.number(name), 0])
        return [
            project_clamped(rings_of(shape, *body).reshape(3, -1), pose, lens.parameters) if own else None
            for body, shape, own in zip(*volumes_of(people, tracks.shapes), measured, strict=True)
        ]

    def awaited(self, tracks: TrackingResult) -> dict[str, NDArray[Box]]:
        """Where each person may be for a moment before and after a visit, in the pictures that are read."""
        rows = _round_visits(tracks.people, max(1, round(_AWAITED_S * self.session.timeline.fps)))
        return self.boxes(rows[np.argsort(rows["frame"], kind="stable")], tracks)

    @cached_property
    def unseen(self) -> dict[str, NDArray[np.bool_]]:
        """Coarse masks of where depth could miss someone."""
        cameras, calibration = self.session.cameras, self.span.calibration
        coverage = Coverage.of(cameras, calibration, self._room_m, self._zones, self.span.detection.range_m)
        return {
            name: coverage.in_view(stream.lens, calibration.world_from_color(cameras[name]), across=80)
            for name, stream in self.streams.items()
        }


def _round_visits(people: People, frames: int) -> People:
    """For so many frames before each visit its first row, and after it its last: both at rest, and walking on."""
    people = people[np.lexsort((people["frame"], people["id"]))]
    breaks = np.flatnonzero((np.diff(people["frame"]) != 1) | (np.diff(people["id"]) != 0))
    firsts, lasts, parts = np.r_[0, breaks + 1], np.r_[breaks, len(people) - 1], [people[:0]]
    for ends, sign in ((firsts, -1), (lasts, 1)) if len(people) else ():
        own, inner = (np.repeat(people[rows], frames) for rows in (ends, (ends - sign).clip(firsts, lasts)))
        own["frame"] += sign * (steps := np.tile(np.arange(1, 1 + frames, dtype=np.int32), len(ends)))
        parts += [own.copy(), own]
        for axis in ("x_m", "y_m"):
            own[axis] += steps * (own[axis] - inner[axis])
    return np.concatenate(parts)


def edges(boxes: NDArray[Box], kind: str = "") -> NDArray[np.float64]:
    """(n, 4), of the whole boxes, or of the kind "visible_"."""
    return np.column_stack([boxes[kind + edge] for edge in EDGES]).astype(np.float64)
