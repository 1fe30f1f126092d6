"""Saying when and who without frame numbers, ids or the world, all of which a new run may change."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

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

Someone = Annotated[Who, Field(min_length=1)]


class CameraState(Moment):
    world_from_depth: tuple[_Row, _Row, _Row]


RigState = Annotated[tuple[CameraState, ...], Field(min_length=1)]
"""The pose and the clock of each depth camera in one frame. It shows whether a camera was mended since."""


def moments_in(value: object) -> Iterator[Moment]:
    """All that an edit, or a tuple of edits, holds. Anchors are moments too."""
    if isinstance(value, Moment):
        yield value
    elif isinstance(value, BaseModel | tuple):
        for part in value if isinstance(value, tuple) else vars(value).values():
            yield from moments_in(part)


def anchors_in(value: object) -> Iterator[Anchor]:
    return (moment for moment in moments_in(value) if isinstance(moment, Anchor))


def map_moments(value: Any, change: Callable[[Moment], Moment]) -> Any:
    """An edit, or a tuple of edits, with each of its moments changed."""
    if isinstance(value, Moment):
        return change(value)
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: map_moments(part, change) for name, part in vars(value).items()})
    return tuple(map_moments(part, change) for part in value) if isinstance(value, tuple) else value
