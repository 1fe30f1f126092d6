"""Painting over whoever could show without a label, for formats whose readers can ignore nothing.

The paint follows the ignore regions alone. Sparing the labelled people would let a detector read them off its edge.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.export.dataset import View
from mmptrack.export.unlabelled import IgnoredPixels, masked_shares
from mmptrack.export.writing import HEIGHT, WIDTH
from mmptrack.geometry.pairs import EDGES

GREY = 114  # what YOLO pads pictures with
_MARGIN = 0.1  # of an ignore box on each side, since people move between the pictures that it was drawn on
_OUTWARD = tuple(zip(EDGES, (-1, -1, 1, 1), (WIDTH, HEIGHT) * 2, strict=True))


def greyed(view: View) -> View:
    """People lose the visibility that the paint takes."""
    grown = [pl.col(edge) + sign * _MARGIN * side for edge, sign, side in _OUTWARD]
    ignored, boxes = view.ignored.with_columns(grown), view.boxes
    masked = masked_shares(view.unlabelled, view.lens, boxes["index"].to_numpy(), boxes.select(EDGES).to_numpy())
    painted = 1 - (1 - masked) * (1 - _shares_under(boxes, ignored))
    # The mask ends at furniture, so what it takes of a box is mostly the part that was visible.
    visibility = (pl.col("visibility") - pl.Series(painted)).clip(0).round(3)
    return replace(view, boxes=boxes.with_columns(visibility), ignored=ignored, grey=True)


def _shares_under(boxes: pl.DataFrame, covers: pl.DataFrame) -> NDArray[np.float64]:
    width, height = (
        (pl.min_horizontal(far, f"{far}_cover") - pl.max_horizontal(near, f"{near}_cover")).clip(0)
        for near, far in (("left", "right"), ("top", "bottom"))
    )
    pairs = boxes.select("index", *EDGES).with_row_index("row").join(covers, on="index", suffix="_cover")
    rows, shares = pairs.select("row", share=width * height / (WIDTH * HEIGHT))
    return np.bincount(rows.to_numpy(), shares.to_numpy(), len(boxes)).clip(0, 1)


def painted_pixels(view: View) -> IgnoredPixels | None:
    """None if no picture of the view is painted."""
    paints = view.grey and (len(view.ignored) or np.any(view.unlabelled.masks))
    return IgnoredPixels(view) if paints else None
