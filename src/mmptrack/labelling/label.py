"""The labelling stage: people on the floor to their labels in every camera."""

import threading
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.box_edits import (
    NO_BOX_EDITS,
    NOTHING_BY_HAND,
    BoxEdits,
    ByHand,
    Effect,
    read_box_edits,
)
from mmptrack.annotations.store import Annotations
from mmptrack.annotations.writing import BOX, Box, LabelChunk, read_written_boxes, table_of
from mmptrack.labelling.drawn import edited_boxes
from mmptrack.labelling.projector import Projector
from mmptrack.observations.people import People
from mmptrack.parallel import ordered_map
from mmptrack.rows import in_frames, runs
from mmptrack.session.camera import Camera
from mmptrack.settings.annotate import BoxSettings

_FEWEST_ROWS, _MOST_ROWS, _CHUNKS = 3000, 20_000, 16
_UNSEEN = ("id", "score")  # the columns that boxes do not depend on


class Labeller:
    """Projects each frame under its span's calibration and background. It needs no recording."""

    def __init__(
        self, annotations: Annotations, cameras: Mapping[str, Camera] | None = None, settings: BoxSettings | None = None
    ) -> None:
        """Other `cameras` and `settings` than the result's own give labels for other lenses, or of another kind."""
        self._annotations, self._cameras = annotations, cameras or annotations.cameras
        self._settings = settings or annotations.settings.boxes
        self._projectors: dict[int, Projector] = {}
        self._lock = threading.Lock()

    def _projector(self, number: int) -> Projector:
        with self._lock:
            if number not in self._projectors:
                span = self._annotations.spans[number]
                backgrounds_m = self._annotations.backgrounds_m(span)
                recorded = {name: camera.labelled.lens for name, camera in self._annotations.cameras.items()}
                self._projectors[number] = Projector(
                    self._cameras, span.calibration, backgrounds_m, self._settings, recorded
                )
            return self._projectors[number]

    def boxes(
        self, people: People, visibility: bool = True, by_hand: ByHand = NOTHING_BY_HAND
    ) -> dict[str, NDArray[Box]]:
        """As `Projector.boxes`, with what was added, drawn or hidden by hand."""
        edits, placed = by_hand
        boxes = self._projected(people, visibility, placed)
        edits = in_frames(edits, *people["frame"][[0, -1]]) if len(people) else NO_BOX_EDITS
        volumes = self._annotations.settings.boxes.volume, self._settings.volume
        for name, camera in self._cameras.items():
            if len(own := edits[edits["camera"] == self._annotations.camera_number(name)]):
                lenses = self._annotations.cameras[name].labelled.lens, camera.labelled.lens
                project = partial(self._unedited, name, placed)
                boxes[name] = edited_boxes(boxes[name], people, own, project, lenses, volumes)
        return boxes

    def _unedited(self, camera: str, placed: NDArray[np.int8], people: People) -> NDArray[Box]:
        return self._projected(people, True, placed)[camera]

    def _projected(self, people: People, visibility: bool, placed: NDArray[np.int8]) -> dict[str, NDArray[Box]]:
        numbers, raw = self._annotations.span_numbers(people["frame"]), self._annotations.raw
        parts = [
            self._projector(numbers[rows.start]).boxes(
                people[rows.start : rows.stop], raw.shapes, raw.sightings, visibility, placed
            )
            for rows in runs(numbers)
        ]
        return {name: np.concatenate([np.empty(0, BOX), *(part[name] for part in parts)]) for name in self._cameras}


def frame_chunks(people: People) -> list[People]:
    """Runs of whole frames, small enough to share out among threads. There is always one."""
    size = min(max(len(people) // _CHUNKS, _FEWEST_ROWS), _MOST_ROWS)
    frames = np.ascontiguousarray(people["frame"])
    return np.split(people, np.unique(np.searchsorted(frames, frames[size::size])))


def label(
    annotations: Annotations, people: People, workers: int | None = None, by_hand: ByHand = NOTHING_BY_HAND
) -> Iterator[LabelChunk]:
    """A camera gets boxes only in the frames of which it has a picture."""
    labeller, indices = Labeller(annotations), annotations.picture_indices

    def labels(rows: People) -> LabelChunk:
        boxes = labeller.boxes(rows, by_hand=by_hand)
        return LabelChunk(rows, {name: table_of(own[indices[name][own["frame"]] >= 0]) for name, own in boxes.items()})

    return ordered_map(labels, frame_chunks(people), workers)


def relabel(
    annotations: Annotations, people: People, shown: People, frames: range, by_hand: ByHand, workers: int | None = None
) -> Iterator[LabelChunk]:
    """As `label` for those frames, given that the tables show `shown`. Where only ids differ, nothing is projected."""
    people, shown = (in_frames(rows, frames.start, frames.stop - 1) for rows in (people, shown))
    ids, changed = _differences(table_of(shown), table_of(people))
    changed = np.union1d(changed, _edited_frames(read_box_edits(annotations), by_hand.box_edits, frames))
    ids = ids.filter(~np.isin(ids["frame"].to_numpy(), changed))
    fresh = list(label(annotations, people[np.isin(people["frame"], changed)], workers, by_hand))
    boxes = {}
    for name in annotations.cameras:
        kept = read_written_boxes(annotations, name, frames).join(ids, on=["frame", "id"], maintain_order="left")
        kept = kept.with_columns(id="new_id").drop("new_id")
        boxes[name] = pl.concat([kept, *(chunk.boxes[name] for chunk in fresh)]).sort("frame", "id")
    yield LabelChunk(people, boxes)


def _edited_frames(old: BoxEdits, new: BoxEdits, frames: range) -> NDArray[np.int32]:
    """Those with a box that is, or was, drawn or hidden by hand."""
    edits = np.concatenate([in_frames(each, frames.start, frames.stop - 1) for each in (old, new)])
    return edits["frame"][edits["effect"] != Effect.IGNORE]


def _differences(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.DataFrame, NDArray[np.intp]]:
    """`frame, id, new_id` for the frames that hold the same bodies as before, and the numbers of the other frames."""
    body = [name for name in old.columns if name not in _UNSEEN]
    old_bodies, new_bodies = (table.unique(body, keep="none") for table in (old, new.rename({"id": "new_id"})))
    pairs = old_bodies.join(new_bodies, on=body).select("frame", "id", "new_id")
    frames = [table["frame"].to_numpy() for table in (old, new, pairs)]
    length = max(each.max(initial=0) for each in frames) + 1
    before, after, paired = (np.bincount(each, minlength=length) for each in frames)
    differs = (before != paired) | (after != paired)
    return pairs.filter(~differs[pairs["frame"].to_numpy()]), np.flatnonzero(differs)
