"""Stored results that a test writes itself, in place of a run of `annotate`."""

import shutil

import numpy as np

from mmptrack.annotations.raw import save_witness
from mmptrack.annotations.result import write_result
from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import open_annotations
from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH
from mmptrack.geometry.shapes import FIGURE
from mmptrack.observations.observations import unmeasured
from mmptrack.observations.people import BLINDNESS, JOIN, PERSON_VIEW, REJECTED, TrackingResult
from mmptrack.observations.witness import CHECKED, SEEN_BOX, Witness
from mmptrack.pipeline.update import open_corrected
from mmptrack.session.calibration import Calibration
from mmptrack.session.session import open_session
from mmptrack.settings import Settings

NO_VIEWS = np.empty(0, PERSON_VIEW), np.empty((0, DESCRIPTOR_LENGTH), np.float16)


def store(folder, people, poses, rooms_m, frames=None, views=NO_VIEWS, joins=(), rejected=(), blind=()):
    session, calibration, settings = open_session(folder), Calibration(poses), Settings()
    frames = frames or range(len(session.timeline))
    tracks = TrackingResult(
        people,
        FIGURE[None],
        unmeasured(1, len(session.cameras)),
        *views,
        np.array(list(joins), JOIN),
        np.array(list(rejected), REJECTED),
        np.array(list(blind), BLINDNESS),
    )
    backgrounds = {name: np.rint(1000 * room_m).astype(np.uint16) for name, room_m in rooms_m.items()}
    spans = [Span(frames, frames, calibration, settings.detection)]
    shutil.rmtree(folder / "annotations", ignore_errors=True)
    (folder / "annotations").mkdir()
    write_result(folder / "annotations", session, tracks, np.array(frames), spans, [backgrounds], calibration, settings)
    open_corrected(folder)
    return folder


def mark_checked(folder, seen=(), confirmed=()):
    """As if colour had checked every picture. `seen` holds (frame, end frame, camera number, basis, box)."""
    annotations = open_annotations(folder)
    checked = [(0, annotations.summary.end_frame, number) for number in range(len(annotations.cameras))]
    witness = Witness(np.array(checked, CHECKED), np.array(list(seen), SEEN_BOX), confirmed=np.array(confirmed, "i4"))
    save_witness(annotations.raw_folder, witness)
    return folder
