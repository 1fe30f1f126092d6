"""Saying when and who without frame numbers, ids or the world, all of which a new run may change."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, Field

from mmptrack.documents import Document

GATE_M = 0.4
LEAST_GATE_M = 0.005  # covers the rounding of the stored point

_Row = tuple[float, float, float, float]


class Moment(Document):
    camera: str
    time_s: float  # on that camera's own clock
    picture: str | None = Field(None, pattern="^[0-9a-f]{16}$")  # its fingerprint, which outlasts a change of times


class Anchor(Moment):
    point_m: tuple[float, float, float]  # the top of the person, in the frame of the camera's depth sensor
    reach_m: float = Field(ge=0)  # its gate: under half the way to the next person, so it never takes a neighbour
    id: int  # at the time; it only settles exact ties


Who = tuple[Anchor, ...]
"""A few anchors on one person, which vote."""


class CameraState(Moment):
    world_from_depth: tuple[_Row, _Row, _Row]


RigState = Annotated[tuple[CameraState, ...], Field(min_length=1)]
"""The pose and the clock of each depth camera in one frame. It shows whether a camera was mended since."""


def anchors_in(value: object) -> Iterator[Anchor]:
    """All that an edit, or a tuple of edits, holds."""
    if isinstance(value, Anchor):
        yield value
    elif isinstance(value, BaseModel | tuple):
        for part in value if isinstance(value, tuple) else vars(value).values():
            yield from anchors_in(part)
