"""Painting over whoever could show without a label, for formats whose readers can ignore nothing.

The paint follows the ignore regions alone. Sparing the labelled people would let a detector read them off its edge.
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


def greyed(view: View) -> View:
    """People lose the visibility that the paint takes."""
    grown = [pl.col(edge) + sign * _MARGIN * side for edge, sign, side in _OUTWARD]
    ignored, boxes = view.ignored.with_columns(grown), view.boxes
    painted = ignored_shares(boxes, view.unlabelled, ignored, view.lens)
    # The mask ends at furniture, so what it takes of a box is mostly the part that was visible.
    visibility = (pl.col("visibility") - pl.Series(painted)).clip(0).round(3)
    return replace(view, boxes=boxes.with_columns(visibility), ignored=ignored, grey=True)


def painted_pixels(view: View) -> IgnoredPixels | None:
    """None if no picture of the view is painted."""
    paints = view.grey and (len(view.ignored) or np.any(view.unlabelled.masks))
    return IgnoredPixels(view) if paints else None
