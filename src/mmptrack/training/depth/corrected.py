"""Examples from a user's own session, with its corrected tracks as the right answers."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.pictures import RecordingChanged, check_recording, list_pictures
from mmptrack.annotations.spans import Span
from mmptrack.annotations.stamp import table_names
from mmptrack.annotations.store import Annotations, open_annotations
from mmptrack.depth.rig import DepthRig
from mmptrack.detection.depth.background_model import BackgroundModel
from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.proposals import CELL, room_peaks
from mmptrack.editing.correct import CorrectedPeople, correct
from mmptrack.fusion.room import Room
from mmptrack.geometry.polygons import inside_any
from mmptrack.labelling.projector import volumes_of
from mmptrack.pipeline.rig_check import learn_backgrounds
from mmptrack.rows import in_frame, join
from mmptrack.session.session import description_digest
from mmptrack.training.depth.examples import Examples, TrueBodies, cut_examples

_ROOM_CROPS = 10


def corrected_examples(folder: Path, frames: int, rng: np.random.Generator) -> Examples:
    """From that many frames at most, drawn at random."""
    annotations = open_annotations(folder)
    _check_unchanged(annotations)
    corrected, chosen = correct(annotations), np.sort(rng.permutation(annotations.frames_between(0, None))[:frames])
    by_span = [(span, chosen[annotations.span_numbers(chosen) == n]) for n, span in enumerate(annotations.spans)]
    return join(part for span, own in by_span if len(own) for part in _examples(annotations, span, own, corrected, rng))


def _check_unchanged(annotations: Annotations) -> None:
    """Depth is read through the session as it is now, so each frame must still have the pictures that it had."""
    annotations.refuse_edits_to(table_names(annotations.cameras), "and training would not learn that")
    for camera in annotations.cameras.values():
        check_recording(camera)
    session = annotations.recordings.session
    same = description_digest(annotations.session_folder) == annotations.summary.description
    same &= list(session.cameras) == list(annotations.cameras)
    same &= annotations.summary.end_frame <= len(session.timeline)
    then, keys = np.concatenate(list(annotations.pictures.values())), ["frame", "camera", "index"]
    frames = np.unique(then["frame"])
    if not same or not np.array_equal(list_pictures(session, annotations.spans, frames)[keys], then[keys]):
        raise RecordingChanged(
            f"The cameras or the times of {annotations.session_folder} have changed since it was annotated. "
            "Run `mmptrack annotate` on it again; corrections are kept."
        )


def _examples(
    annotations: Annotations,
    span: Span,
    frames: NDArray[np.int64],
    corrected: CorrectedPeople,
    rng: np.random.Generator,
) -> Iterator[Examples]:
    rig, settings = DepthRig(annotations.recordings.session.mended(span.mends), span.calibration), span.detection
    backgrounds = list(learn_backgrounds(annotations.recordings.session, span).values())
    model = BackgroundModel.of(Room.build(list(rig.views.values()), backgrounds, settings.range_m), Network())
    scene, room_cells = model.scene, room_peaks(model.room.columns)[:, CELL]

    def labelled(cells: NDArray[np.int64]) -> NDArray[np.bool_]:
        return ~inside_any(scene.room.grid.centers_m(cells), annotations.zones)

    for frame in frames:
        scene.fuse(rig.read(frame))
        present = in_frame(corrected.people, frame)
        bodies, shapes = volumes_of(present, annotations.raw.shapes, corrected.by_hand.placed_shapes)
        # A gap that the tracker filled may be someone whom no camera sees; a position put there by hand is not.
        truth = TrueBodies(
            bodies, (shapes / 100).astype(np.float32), ~np.isnan(present["score"]) | (present["shape"] < 0)
        )
        cells = np.concatenate([rng.permutation(room_cells)[:_ROOM_CROPS], model.still.places])
        yield cut_examples(scene, truth, cells, rng, labelled)
