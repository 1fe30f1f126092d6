"""The detections of a run of frames, before anyone has an id."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.rows import Row, row_dtype


class SourceKind(IntEnum):
    DEPTH = 0
    COLOR = 1


class Detection(Row):  # type: ignore[misc]
    """Someone who may be a person, in one frame. Cameras are numbered in the session's order."""


DETECTION = row_dtype(
    Detection,
    frame="i4",
    x_m="f4",  # the floor point
    y_m="f4",
    variance_x_m2="f4",  # its uncertainty, as a covariance
    variance_y_m2="f4",
    covariance_m2="f4",
    base_m="f4",  # the lowest point of the body: 0 unless it lies or sits on something
    height_m="f4",  # the highest
    girth_m="f4",  # the torso's mean radius; NaN if unknown
    score="f4",  # the probability that it is a person, from this frame alone
    foreground="f4",  # the share of it that differs from the background model; 1 for a source without one
    own_m2="f4",  # the area of it that its best picture shows; 0 if that was not measured
    hollow="f4",  # the share of its outline, where nothing hides it, in which the cameras see what lies behind
    camera="i2",  # the one that sees it best
    source="u1",  # a SourceKind
    interpolated="?",  # from the frames on either side, and not measured
)


class CameraView(Row):  # type: ignore[misc]
    """A detection in one camera's picture."""


VIEW = row_dtype(
    CameraView,
    detection="i4",
    camera="i2",
    xyxy=("f4", 4),  # its box in pixels; NaN from a source that measures a body volume instead
)


class Sighting(Row):  # type: ignore[misc]
    """What one camera's labelled picture shows of a detection. Whatever was not measured is NaN."""


SIGHTING = row_dtype(
    Sighting,
    visibility="f2",
    visible=("f2", 4),  # the edges of the visible part, as shares of the whole box's width and height
    xyxy=("f4", 4),  # the whole box in pixels, from a source that measures it in place of a body volume
)


def unmeasured(detections: int, cameras: int) -> NDArray[Sighting]:
    """A read-only table that takes no memory."""
    return np.broadcast_to(np.full(1, np.nan, SIGHTING), (detections, cameras))


class Damage(Row):  # type: ignore[misc]
    """How many of one camera's pictures could not be read, and whether its colour seems out of step with its depth."""


DAMAGE = row_dtype(Damage, depth="i8", color="i8", mismatched="?")


@dataclass(frozen=True, eq=False)
class Observations:
    frames: range
    observed: NDArray[np.bool_]  # (frames, cameras): whether someone whom that camera shows would have been detected
    blind: NDArray[np.uint64]  # (frames, cameras): the tiles of `depth.thumbnails` in which even so they would not
    detections: NDArray[Detection]  # in order of frame
    shapes: NDArray[np.int8]  # each detection's body volume, as in `geometry.shapes`; WALKER if none was measured
    sightings: NDArray[Sighting]  # (detections, cameras)
    views: NDArray[CameraView]  # in order of detection
    descriptors: NDArray[np.float16]  # (views, any length): what an `Appearance` compares
    damage: NDArray[Damage]  # one row for each camera

    @cached_property
    def observed_frames(self) -> NDArray[np.int64]:
        """Those that any camera observed."""
        return self.frames.start + np.flatnonzero(self.observed.any(axis=1))
