"""What colour says of a result: whom it saw, whether or not they have a label, and where it disagrees with depth."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.observations.people import PERSON, People
from mmptrack.rows import Row, row_dtype


class Basis(IntEnum):
    """Why a box is thought to hold someone."""

    DETECTED = 0  # in this picture, or in one that looks the same there
    FOLLOWED = 1  # it is a change in the picture, which was someone at another moment
    UNSETTLED = 2  # it is a change that nobody explains, and that the detector has not ruled out
    FUSED = 3  # the detector gave it for `--color label`: it says where a head is, and is never an ignore box


LOOSE = Basis.FOLLOWED, Basis.UNSETTLED  # such a box lies round a change in the picture, and fits nobody in particular


class SeenBox(Row):  # type: ignore[misc]
    """Someone in a run of one camera's pictures. Cameras are numbered in the session's order."""


SEEN_BOX = row_dtype(SeenBox, frame="i4", end_frame="i4", camera="i2", basis="u1", xyxy=("f4", 4))


class Checked(Row):  # type: ignore[misc]
    """A run of one camera's pictures that was searched for people."""


CHECKED = row_dtype(Checked, frame="i4", end_frame="i4", camera="i2")


class Dispute(Row):  # type: ignore[misc]
    """A disagreement that stays open: a track that colour did not confirm, or someone whom only colour saw."""


DISPUTE = row_dtype(
    Dispute,
    frame="i4",
    end_frame="i4",
    id="i4",  # of the raw track; 0 for someone without one
    camera="i2",  # the picture that shows it best,
    shown_frame="i4",
    xyxy=("f4", 4),  # and the box in that
    score="f4",  # the detector's best; 0 if it found nobody
)


class Witness(NamedTuple):
    """Each `end_frame` is one past the last."""

    checked: NDArray[Checked] = np.empty(0, CHECKED)
    seen: NDArray[SeenBox] = np.empty(0, SEEN_BOX)
    disputes: NDArray[Dispute] = np.empty(0, DISPUTE)
    confirmed: NDArray[np.int32] = np.empty(0, np.int32)  # the raw ids that the detector took for people
    excluded: People = np.empty(0, PERSON)  # detections in zones and mirrors: they get no track, but have heads to blur

    def has_checked(self, camera: int, frames: NDArray[np.integer]) -> NDArray[np.bool_]:
        runs = self.checked[self.checked["camera"] == camera]
        begun, ended = (np.searchsorted(np.sort(runs[end]), frames, "right") for end in ("frame", "end_frame"))
        return begun > ended
