"""What the tracker makes of observations: people with ids, and what it was unsure of."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from mmptrack.observations.observations import Observations, Sighting
from mmptrack.rows import Row, row_dtype, runs


class Origin(IntEnum):
    """Where a person's position in a frame comes from."""

    DETECTED = 0
    INTERPOLATED = 1  # by the source, between detections a fraction of a second apart
    FILLED = 2  # by the tracker, where the person was not detected
    BRIDGED = 3  # by an edit, between two other positions
    PLACED = 4  # by hand


class PersonRow(Row):  # type: ignore[misc]
    """One person in one frame."""


PERSON = row_dtype(
    PersonRow,
    frame="i4",
    id="i4",
    x_m="f4",
    y_m="f4",
    height_m="f4",
    score="f4",  # NaN without a detection
    # A row of `shapes`, which is stretched to `height_m`; -1 for an average standing figure; -2 - n for row n of the
    # `placed` shapes, which come with the corrections.
    shape="i4",
    shape_dx_m="f4",  # where the shape's origin lies, from (x_m, y_m)
    shape_dy_m="f4",
    base_m="f4",  # the lowest point of the body: 0 unless it lies or sits on something
    origin="i4",  # an Origin
    guessed="i4",  # 1 in a gap so long that nothing says where the person was, or that they showed
)
People = NDArray[PersonRow]


class PersonView(Row):  # type: ignore[misc]
    """A frame in which a person's appearance was described."""


PERSON_VIEW = row_dtype(PersonView, frame="i4", id="i4")


class Join(Row):  # type: ignore[misc]
    """The tracker's decision on who a tracklet is."""


JOIN = row_dtype(
    Join,
    id="i4",
    frame="i4",  # where the tracklet begins
    previous_frame="i4",  # where the one before it ended; -1 if the id begins here
    confidence="f4",  # the probability that this choice was right
    rival_id="i4",  # who else the tracklet may be; 0 for someone new
)


class Rejected(Row):  # type: ignore[misc]
    """A detection that no track kept."""


REJECTED = row_dtype(Rejected, frame="i4", x_m="f4", y_m="f4", height_m="f4", score="f4")


class Blindness(Row):  # type: ignore[misc]
    """A run of frames in which one camera's depth could not have shown everyone."""


BLINDNESS = row_dtype(
    Blindness,
    frame="i4",
    end_frame="i4",  # one past the last
    camera="i4",  # in the session's order
    tiles="u8",  # as `depth.thumbnails` numbers them
)


def blindness_of(observations: Observations) -> NDArray[Blindness]:
    """By camera, then frame."""
    first = observations.frames.start
    rows = [
        (first + run.start, first + run.stop, camera, tiles[run.start])
        for camera, tiles in enumerate(observations.blind.T)
        for run in runs(tiles)
        if tiles[run.start]
    ]
    return np.array(rows, BLINDNESS)


@dataclass(frozen=True, eq=False)
class TrackingResult:
    """Rows are in order of frame, then id."""

    people: People
    shapes: NDArray[np.int8]  # (n, SLICES, DIRECTIONS), as `geometry.shapes` defines them
    sightings: NDArray[Sighting]  # (n, cameras): one row for each of the shapes
    views: NDArray[PersonView]
    descriptors: NDArray[np.float16]  # one for each view, equalised between cameras
    joins: NDArray[Join]
    rejected: NDArray[Rejected]
    blind: NDArray[Blindness]


def is_detected(people: People) -> NDArray[np.bool_]:
    """The rows that a source gave, rather than the tracker or an edit."""
    return people["origin"] <= Origin.INTERPOLATED
