"""Exact labels, as rows for `annotations.truth`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.simulation.world import Person

MIN_DEPTH_PX = 500
MIN_VISIBLE_PX = 400
MIN_VISIBILITY = 0.25

TruthRow = tuple[object, ...]


def track_rows(frame: int, time_s: float, people: Sequence[Person], depth_px: NDArray[np.int64]) -> list[TruthRow]:
    return [
        (
            frame,
            f"{time_s:.6f}",
            one.id,
            *(f"{m:.4f}" for m in (one.x_m, one.y_m, one.height_m)),
            int(px >= MIN_DEPTH_PX),
            one.action,
            px,
        )
        for one, px in zip(people, depth_px, strict=True)
    ]


def group_rows(frame: int, people: Sequence[Person]) -> list[TruthRow]:
    return [(frame, one.id, one.group) for one in people if one.group]


def box_rows(
    frame: int, people: Sequence[Person], depth_px: NDArray[np.int64], extents: NDArray[np.int64], lens: Lens
) -> list[TruthRow]:
    """One for each person whose body, hidden or not, reaches into the picture."""
    limits = (lens.width - 1, lens.height - 1) * 2
    boxes = np.clip(extents[..., :4] + np.array([-0.5, -0.5, 0.5, 0.5]), 0, limits).tolist()
    rows: list[TruthRow] = []
    for person, px, (full, visible), (whole_px, visible_px) in zip(
        people, depth_px, boxes, extents[..., 4], strict=True
    ):
        if whole_px:
            visibility = visible_px / whole_px
            scored = px >= MIN_DEPTH_PX and visibility >= MIN_VISIBILITY and visible_px >= MIN_VISIBLE_PX
            rows.append(
                (frame, person.id, *full, f"{visibility:.4f}", *(visible if visible_px else [""] * 4), int(scored))
            )
    return rows
