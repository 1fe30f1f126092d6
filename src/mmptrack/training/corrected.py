"""Examples from a user's own session, with its corrected tracks as the right answers."""

from pathlib import Path

import numpy as np

from mmptrack.annotations.store import open_annotations
from mmptrack.detection.depth.background_model import take_survey
from mmptrack.detection.depth.proposals import room_peaks
from mmptrack.editing.editor import Editor
from mmptrack.geometry.polygons import inside_any
from mmptrack.labelling.projector import volumes_of
from mmptrack.pipeline.job import Job
from mmptrack.rows import join
from mmptrack.session.session import open_session
from mmptrack.training.examples import Examples, People, cut_examples

_ROOM_CROPS = 10


def corrected_examples(folder: Path, frames: int, rng: np.random.Generator) -> Examples:
    """From that many frames at most, drawn at random."""
    session, annotations = open_session(folder), open_annotations(folder)
    span = annotations.summary.frames
    settings = annotations.settings.detection.model_copy(update={"weights": None, "device": "cpu"})
    job = Job(session, annotations.calibration, settings, span)
    survey, rows = take_survey(job, None), Editor(session, annotations).tracks.people()
    scene, room_cells = survey.scene, room_peaks(survey.room.columns)[:, :2]

    def labelled(cells: np.ndarray) -> np.ndarray:
        return ~inside_any(scene.room.grid.centers_m(cells), session.zones)

    parts = []
    for frame in np.sort(rng.permutation(span)[:frames]):
        scene.fuse(job.read_depths(frame))
        present = rows[slice(*np.searchsorted(rows["frame"], [frame, frame + 1]))]
        bodies, shapes = volumes_of(present, annotations.raw.shapes)
        # A gap that the tracker filled may be someone whom no camera sees; a position put there by hand is not.
        people = People(bodies, (shapes / 100).astype(np.float32), ~np.isnan(present["score"]) | (present["shape"] < 0))
        cells = np.concatenate([rng.permutation(room_cells)[:_ROOM_CROPS], survey.still.places])
        parts.append(cut_examples(scene, people, cells, rng, labelled))
    return join(parts)
