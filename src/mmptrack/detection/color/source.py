"""Colour as a source of observations, alone or together with depth."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH
from mmptrack.appearance.embeddings import appearance_for
from mmptrack.detection.color.detector import PersonDetector
from mmptrack.detection.color.features import with_comparable_features
from mmptrack.detection.color.feeds import Boxes, DetectorFeed, Feed, TableFeed
from mmptrack.detection.color.fit import HEIGHT, XX, XY, YY, X, Y
from mmptrack.detection.color.fusion import Eye, Fused, fuse
from mmptrack.detection.color.sightings import describe_boxes, sightings_of, whole_boxes
from mmptrack.detection.keys import code_key, rounded, stream_key
from mmptrack.detection.source import Source
from mmptrack.geometry.shapes import FIGURE, WALKER
from mmptrack.observations.chunks import CHUNK_FRAMES, chunks_with, key_step
from mmptrack.observations.observations import (
    DAMAGE,
    DETECTION,
    VIEW,
    Detection,
    Observations,
    SourceKind,
    unmeasured,
)
from mmptrack.rows import from_columns
from mmptrack.session.calibration import Calibration
from mmptrack.session.readers.detections import check_detections
from mmptrack.session.session import Session
from mmptrack.settings.annotate import DetectionSettings

_CODE = ("detection/color/*.py",)
_FILES = {"weights", "color_model", "reid"}  # settings whose contents are in a key, rather than their paths
_KEYS_IN_CHUNK = 4  # the detector may take a second a picture, and a run stops only between chunks


class ColorSource:
    def __init__(
        self,
        session: Session,
        calibration: Calibration,
        settings: DetectionSettings,
        frames: range,
        detector: PersonDetector | None,
        depth: Source | None = None,
    ) -> None:
        """Without a detector, only the cameras with detections of the user's take part. At least one must."""
        self._session, self._settings, self._frames, self._depth = session, settings, frames, depth
        step, pictures = key_step(settings.interval_s, session.timeline.fps), session.timeline.color
        tables = {name: check_detections(camera) for name, camera in session.cameras.items() if camera.detections}
        tables, self._features = with_comparable_features(tables)
        self.appearance = appearance_for(DESCRIPTOR_LENGTH + self._features)
        self._feeds: dict[str, Feed] = {}
        for name, camera in session.cameras.items():
            if camera.color is not None and name in tables:
                self._feeds[name] = TableFeed(tables[name], settings.even_score, camera.color, pictures[name], step)
            elif camera.color is not None and detector:
                self._feeds[name] = DetectorFeed(detector, camera.color, pictures[name], step)
        self._cameras = [session.cameras[name] for name in self._feeds]
        self._numbers = np.array([list(session.cameras).index(name) for name in self._feeds])
        self._eyes = [Eye(camera.labelled.lens, calibration.world_from_color(camera)) for camera in self._cameras]
        self._chunk_frames = CHUNK_FRAMES if len(tables) == len(self._feeds) else _KEYS_IN_CHUNK * step

    @cached_property
    def chunks(self) -> list[range]:
        timeline = self._session.timeline
        streams = [*(timeline.color[name] for name in self._feeds), *timeline.depth.values()]
        return chunks_with(streams, self._frames, self._chunk_frames)

    @cached_property
    def key(self) -> str:
        timeline, settings = self._session.timeline, self._settings.model_dump(exclude={*_FILES, "check_megapixels"})
        digest = hashlib.sha256(code_key(_CODE) + rounded(timeline.fps))
        digest.update(
            repr((self._frames, settings, list(self._session.cameras), self._depth and self._depth.key)).encode()
        )
        for camera, eye, (name, feed) in zip(self._cameras, self._eyes, self._feeds.items(), strict=True):
            digest.update(f"{name} {feed.key}".encode() + rounded(eye.world_from_camera))
            digest.update(stream_key(camera.labelled, timeline.color[name]))
        return digest.hexdigest()[:16]

    def prepare(self, workers: int | None) -> None:
        if self._depth:
            self._depth.prepare(workers)

    def observe(self, frames: range) -> Observations:
        depth = self._depth.observe(frames) if self._depth else _nothing(frames, len(self._session.cameras))
        chunks = [feed.read(frames) for feed in self._feeds.values()]
        boxes, observed = [each.boxes for each in chunks], np.column_stack([each.observed for each in chunks])
        fused = fuse(frames, self._eyes, boxes, observed, depth.detections)
        seen = self._with_detections(depth, fused, boxes)
        seen.observed[:, self._numbers] |= observed
        views, descriptors = [seen.views], [seen.descriptors]
        for column, (number, eye, (own, _, pictures)) in enumerate(zip(self._numbers, self._eyes, chunks, strict=True)):
            people = np.flatnonzero(fused.boxes[:, column] >= 0)
            rows, expected = fused.boxes[people, column], fused.expected[people, column]
            found = own.xyxy[rows]
            whole = whole_boxes(found, expected, fused.overhangs[people, column])
            # Where a camera's own depth measured a body, that gives a better box and better colours.
            unseen = (fused.known[people] < 0) | (self._cameras[column].depth is None)
            seen.sightings[people[unseen], number] = sightings_of(found, whole, eye.lens)[unseen]
            described = np.full((len(people), DESCRIPTOR_LENGTH + self._features), np.nan, np.float16)
            described[:, DESCRIPTOR_LENGTH:][:, : own.features.shape[1]] = own.features[rows]
            for frame, picture in pictures.items():
                if picture is not None and (now := fused.frame[people] == frame).any():
                    bodies = fused.fits[people[now]], found[now], (whole - expected)[now]
                    described[now, :DESCRIPTOR_LENGTH] = describe_boxes(picture, eye, *bodies)
            described[~unseen, :DESCRIPTOR_LENGTH] = np.nan
            kept = ~np.isnan(described).all(axis=1)
            views.append(from_columns(VIEW, len(people), detection=people, camera=number, xyxy=found)[kept])
            descriptors.append(described[kept])
            damaged = sum(picture is None for picture in pictures.values())
            seen.damage["color"][number] = max(seen.damage["color"][number], damaged)
        order = np.argsort(np.concatenate(views)["detection"], kind="stable")
        return replace(seen, views=np.concatenate(views)[order], descriptors=np.concatenate(descriptors)[order])

    def _with_detections(self, depth: Observations, fused: Fused, boxes: list[Boxes]) -> Observations:
        """One for each fused person. Depth's own keep their bodies and views, and a sound box vouches for them."""
        detections, confirmed = self._detections(fused, boxes)
        known, people = fused.known >= 0, np.empty(len(depth.detections), np.int32)
        people[fused.known[known]] = np.flatnonzero(known)
        shapes, sightings = np.repeat(WALKER[None], len(known), 0), unmeasured(len(known), len(depth.damage)).copy()
        detections[people], shapes[people], sightings[people] = depth.detections, depth.shapes, depth.sightings
        detections["score"][confirmed] = np.maximum(detections["score"], fused.score)[confirmed]
        detections["foreground"][confirmed] = 1
        views = depth.views.copy()
        views["detection"] = people[views["detection"]]
        descriptors = np.pad(depth.descriptors, ((0, 0), (0, self._features)), constant_values=np.nan)
        return replace(
            depth, detections=detections, shapes=shapes, sightings=sightings, views=views, descriptors=descriptors
        )

    def _detections(self, fused: Fused, boxes: list[Boxes]) -> tuple[NDArray[Detection], NDArray[np.bool_]]:
        """As the boxes alone give them, and whether each has a box that is more likely right than wrong."""
        pairs, fits = list(zip(boxes, fused.boxes.T, strict=True)), fused.fits
        log_odds = np.column_stack([np.append(own.log_odds, -np.inf)[rows] for own, rows in pairs])
        detections = from_columns(
            DETECTION,
            len(fits),
            frame=fused.frame,
            x_m=fits[:, X],
            y_m=fits[:, Y],
            variance_x_m2=fits[:, XX],
            variance_y_m2=fits[:, YY],
            covariance_m2=fits[:, XY],
            height_m=fits[:, HEIGHT],
            girth_m=np.nan,
            score=fused.score,
            foreground=1,
            camera=self._numbers[log_odds.argmax(axis=1)],
            source=SourceKind.COLOR,
            interpolated=np.all([np.append(own.interpolated, True)[rows] for own, rows in pairs], axis=0),
        )
        return detections, log_odds.max(axis=1) > 0


def _nothing(frames: range, cameras: int) -> Observations:
    """What depth observes in a rig without any."""
    size = len(frames), cameras
    return Observations(
        frames,
        observed=np.zeros(size, bool),
        blind=np.zeros(size, np.uint64),
        detections=np.empty(0, DETECTION),
        shapes=FIGURE[None][:0],
        sightings=unmeasured(0, cameras),
        views=np.empty(0, VIEW),
        descriptors=np.empty((0, DESCRIPTOR_LENGTH), np.float16),
        damage=np.zeros(cameras, DAMAGE),
    )
