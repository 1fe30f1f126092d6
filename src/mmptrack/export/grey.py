"""Painting over whoever could show without a label, for formats whose readers cannot ignore them.

The paint follows the ignore regions of the raw result and the drawn ones, and no correction of a label moves it.
Sparing the labelled people would let a detector read them off its edge.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from mmptrack.export.dataset import View
from mmptrack.export.unlabelled import IgnoredPixels, ignored_shares
from mmptrack.export.writing import HEIGHT, WIDTH
from mmptrack.geometry.pairs import EDGES

GREY = 114  # what YOLO pads pictures with
_MARGIN = 0.1  # of an ignore box on each side, since people move between the pictures that it was drawn on
_OUTWARD = tuple(zip(EDGES, (-1, -1, 1, 1), (WIDTH, HEIGHT) * 2, strict=True))


def greyed(view: View, boxes: pl.DataFrame) -> View:
    """With its mask and those ignore boxes painted over. People lose the visibility that the paint takes."""
    if not len(boxes) and not np.any(view.unlabelled.masks):
        return view
    boxes = boxes.with_columns(pl.col(edge) + sign * _MARGIN * side for edge, sign, side in _OUTWARD)
    painted = ignored_shares(view.boxes, view.unlabelled, boxes, view.lens)
    # The mask ends at furniture, so what it takes of a box is mostly the part that was visible.
    visibility = (pl.col("visibility") - pl.Series(painted)).clip(0).round(3)
    return replace(view, boxes=view.boxes.with_columns(visibility), painted=boxes)


def painted_pixels(view: View) -> IgnoredPixels | None:
    return None if view.painted is None else IgnoredPixels(view, view.painted)
