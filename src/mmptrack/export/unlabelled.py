"""Ignore regions, in the forms that formats take.

A mask says where a person could show without a label, and a box where one is known to.
"""

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.export.dataset import View
from mmptrack.export.writing import HEIGHT, WIDTH
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.blindness import FrameMasks

Rectangle = tuple[float, float, float, float]  # left, top, right and bottom, from the picture's corner

_CELLS = 32
_WINDOWS = ((16, 8), (12, 4), (8, 8), (8, 3), (4, 4), (5, 2), (2, 2), (2, 1))  # people's boxes, in rows and columns
_MASKED = 0.85  # of a window, for it to stand for someone without a label
_HELD = 0.6  # of such a window, by one rectangle
_WASTE = 3.0  # the cost of an unmasked cell in a rectangle, where a masked one gains 1


def enlarged(mask: NDArray[np.bool_], lens: Lens) -> NDArray[np.uint8]:
    """255 in the mask, at the size of that lens's pictures."""
    smooth = cv2.resize(mask.astype(np.uint8) * 255, (lens.width, lens.height))
    return cv2.threshold(smooth, 127, 255, cv2.THRESH_BINARY)[1]


class IgnoredPixels:
    """A view's mask and those boxes, in its pictures. Safe to use from several threads."""

    def __init__(self, view: View, boxes: pl.DataFrame) -> None:
        self._masks = [enlarged(mask, view.lens) > 0 for mask in view.unlabelled.masks]
        self._numbers, self._indices = view.unlabelled.numbers, boxes["index"].to_numpy()
        self._edges = boxes.select(EDGES).to_numpy().round().clip(0).astype(int)

    def is_empty(self, index: int) -> bool:
        return not self._masks[self._numbers[index]].any() and not len(self._boxes_at(index))

    def _boxes_at(self, index: int) -> NDArray[np.int64]:
        return self._edges[slice(*self._indices.searchsorted([index, index + 1]))]

    def at(self, index: int) -> NDArray[np.bool_]:
        """A new array."""
        pixels = self._masks[self._numbers[index]].copy()
        for left, top, right, bottom in self._boxes_at(index):
            pixels[top : bottom + 1, left : right + 1] = True
        return pixels


def ignored_shares(
    boxes: pl.DataFrame, unlabelled: FrameMasks, ignored: pl.DataFrame, lens: Lens
) -> NDArray[np.float64]:
    """About how much of each box lies in either kind of region. Both tables have `index` and the edges."""
    masked = _masked_shares(unlabelled, lens, boxes["index"].to_numpy(), boxes.select(EDGES).to_numpy())
    return 1 - (1 - masked) * (1 - _shares_under(boxes, ignored))


def _shares_under(boxes: pl.DataFrame, covers: pl.DataFrame) -> NDArray[np.float64]:
    width, height = (
        (pl.min_horizontal(far, f"{far}_cover") - pl.max_horizontal(near, f"{near}_cover")).clip(0)
        for near, far in (("left", "right"), ("top", "bottom"))
    )
    pairs = boxes.select("index", *EDGES).with_row_index("row").join(covers, on="index", suffix="_cover")
    rows, shares = pairs.select("row", share=width * height / (WIDTH * HEIGHT))
    return np.bincount(rows.to_numpy(), shares.to_numpy(), len(boxes)).clip(0, 1)


def _masked_shares(
    unlabelled: FrameMasks, lens: Lens, indices: NDArray[np.integer], edges: NDArray[np.float64]
) -> NDArray[np.float64]:
    """How much of each box, as far as it is in the picture, lies in the mask of its frame."""
    shares, numbers = np.zeros(len(edges)), unlabelled.numbers[indices]
    for number, mask in enumerate(unlabelled.masks):
        own, size = numbers == number, np.tile(mask.shape[::-1], 2)
        cells = ((edges[own] + 0.5) * size / np.tile([lens.width, lens.height], 2)).clip(0, size)
        (left, top), (right, bottom) = np.floor(cells.T[:2]).astype(int), np.ceil(cells.T[2:]).astype(int)
        sums = cv2.integral(mask.astype(np.uint8))
        masked = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        shares[own] = masked / ((right - left) * (bottom - top)).clip(1)
    return shares


def numbered(ignored: pl.DataFrame, after: int) -> pl.DataFrame:
    """Ignore boxes with an `id` above `after`, which no two in a frame share, for formats that hold only tracks."""
    return ignored.with_columns(id=pl.int_range(pl.len()).over("index") + after + 1)


def cover(mask: NDArray[np.bool_], lens: Lens) -> list[Rectangle]:
    """Rectangles such that any person's box in the mask lies mostly in one of them, as COCO's crowd rule asks.

    Greedy set cover: the largest window that none holds yet gets the rectangle round it that fits the mask best.
    """
    share = cv2.resize(mask.astype(np.float32), (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
    windows, gains = _masked_windows(share), cv2.integral((1 + _WASTE) * share - _WASTE)
    found, unheld = [], np.ones(len(windows), bool)
    while unheld.any():
        rectangle = _best_enclosing(windows[unheld.argmax()], gains)
        sides = (np.minimum(windows[:, 2:], rectangle[2:]) - np.maximum(windows[:, :2], rectangle[:2])).clip(0)
        held = sides.prod(axis=1) >= _HELD * (windows[:, 2:] - windows[:, :2]).prod(axis=1)
        found.append((rectangle, held))
        unheld &= ~held
    holders, kept = np.sum([held for _, held in found], axis=0), []
    for rectangle, held in found:
        if (holders[held] > 1).all():
            holders -= held
        else:
            kept.append(tuple((rectangle * np.tile([lens.width, lens.height], 2) / _CELLS).tolist()))
    return kept


def _masked_windows(share: NDArray[np.float32]) -> NDArray[np.intp]:
    """Left, top, right and bottom in cells; the largest first, and of one size the most masked."""
    sums, windows = cv2.integral(share), []
    for rows, columns in _WINDOWS:
        bands = sums[rows:] - sums[:-rows]
        masked = (bands[:, columns:] - bands[:, :-columns]) / (rows * columns)
        corners = np.argwhere(masked >= _MASKED)[np.argsort(-masked[masked >= _MASKED], kind="stable"), ::-1]
        windows.append(np.hstack([corners, np.add(corners, (columns, rows))]))
    return np.concatenate(windows)


def _best_enclosing(window: NDArray[np.intp], gains: NDArray[np.float64]) -> NDArray[np.intp]:
    """Of the rectangles that contain the window, the one of the greatest gain. `gains` is an integral image."""
    left, top, right, bottom = window
    bands = gains[None, bottom:] - gains[: top + 1, None]  # [top, bottom, column]
    lefts, rights = bands[..., : left + 1], bands[..., right:]
    best = np.unravel_index((rights.max(axis=2) - lefts.min(axis=2)).argmax(), bands.shape[:2])
    return np.array([lefts[best].argmin(), best[0], right + rights[best].argmax(), bottom + best[1]])
