"""Any source, with its views described by re-identification weights too."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH
from mmptrack.appearance.network import EMBEDDING_LENGTH, MIN_VISIBILITY, ReidNetwork
from mmptrack.appearance.reid import WithReid, reid_descriptors
from mmptrack.depth.viewpoint import NO_READINGS, viewpoints
from mmptrack.depth.visibility import WHOLE, look
from mmptrack.detection.keys import code_key
from mmptrack.detection.source import Source
from mmptrack.observations.observations import Observations
from mmptrack.rows import floor_m
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.session.timeline import Timeline

_CODE = ("detection/reid.py",)


class ReidSource:
    """The embeddings take the place of any features that came with the user's detections."""

    def __init__(
        self,
        source: Source,
        network: ReidNetwork,
        cameras: Mapping[str, Camera],
        timeline: Timeline,
        calibration: Calibration,
        interval_s: float,
    ) -> None:
        """`cameras` are in the source's order. Over all of them, about one picture is described in each interval."""
        self._source, self._network, self._names, self._timeline = source, network, list(cameras), timeline
        self.appearance = WithReid(digest=network.digest.hex())
        self._cameras = {name: each for name, each in cameras.items() if each.color and each.color.has_pictures}
        self._viewpoints = viewpoints(self._cameras, calibration, {})
        self._period = max(1, round(interval_s * timeline.fps * len(self._cameras)))

    @cached_property
    def key(self) -> str:
        parts = f"{self._source.key} {self._period}".encode(), self._network.digest, code_key(_CODE)
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]

    @property
    def chunks(self) -> list[range]:
        return self._source.chunks

    def prepare(self, workers: int | None) -> None:
        self._source.prepare(workers)

    def observe(self, frames: range) -> Observations:
        seen = self._source.observe(frames)
        detections, cameras = seen.views["detection"], seen.views["camera"]
        viewed_at = seen.detections["frame"][detections]
        shows = ~(seen.sightings["visibility"][detections, cameras] < MIN_VISIBILITY)  # or was not measured
        embeddings = np.full((len(detections), EMBEDDING_LENGTH), np.nan, np.float32)
        for turn, name in enumerate(self._cameras):
            own = shows & (cameras == self._names.index(name))
            for frame in self._due(np.unique(viewed_at[own]), turn):
                rows = np.flatnonzero(own & (viewed_at == frame))
                embeddings[rows] = self._embed(name, frame, self._boxes(name, seen, rows))
        return replace(seen, descriptors=reid_descriptors(embeddings, seen.descriptors[:, :DESCRIPTOR_LENGTH]))

    def _due(self, frames: NDArray[np.int32], turn: int) -> list[int]:
        """The first in each period. The cameras take turns."""
        periods = (frames - turn * self._period // len(self._cameras)) // self._period
        return frames[np.unique(periods, return_index=True)[1]].tolist()

    def _boxes(self, name: str, seen: Observations, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Of those views, all in one frame: as they were found, or else round the body volumes."""
        views = seen.views[rows]
        people, shapes = seen.detections[views["detection"]], seen.shapes[views["detection"]]
        bodies = np.column_stack([floor_m(people), people["base_m"], people["height_m"]])
        only_boxes = np.array([0, len(rows)]), np.zeros(1, bool), np.zeros(len(rows), bool)
        projected = look(self._viewpoints[name], NO_READINGS, bodies, shapes, *only_boxes)[:, WHOLE]
        return np.where(np.isnan(views["xyxy"]), projected, views["xyxy"])

    def _embed(self, name: str, frame: int, boxes: NDArray[np.float64]) -> NDArray[np.float32] | float:
        stream, index = self._cameras[name].color, int(self._timeline.color[name][frame])
        if stream is None or index < 0 or (picture := stream.read(index)) is None:
            return np.nan
        return self._network.embed_boxes(picture, boxes)
