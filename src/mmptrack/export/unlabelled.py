"""The part of a view in which a person could show without a label, in the forms that formats take."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.export.dataset import View

_CELLS = 32
_MAX_RECTANGLES = 6
_LEAST_GAIN = 3.0  # in cells


def full_mask(view: View) -> NDArray[np.uint8]:
    """255 in that part, at the size of the exported pictures."""
    smooth = cv2.resize(view.unlabelled.astype(np.uint8) * 255, (view.lens.width, view.lens.height))
    return cv2.threshold(smooth, 127, 255, cv2.THRESH_BINARY)[1]


def rectangles(view: View) -> list[tuple[float, float, float, float]]:
    """A few that cover it: left, top, right and bottom from the picture's corner.

    Scorers excuse a detection only if one region holds most of it, so they are as large as can be, and may overlap.
    """
    share = cv2.resize(view.unlabelled.astype(np.float32), (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
    gains = 2 * share - 1
    step_x, step_y = view.lens.width / _CELLS, view.lens.height / _CELLS
    ordered = np.triu(np.ones((_CELLS + 1, _CELLS + 1), bool), 1)
    found = []
    for _ in range(_MAX_RECTANGLES):
        sums = cv2.integral(gains)
        bands = sums[None] - sums[:, None]  # [top, bottom, column]
        totals = (bands[..., None, :] - bands[..., None]) * (ordered[..., None, None] & ordered)
        top, bottom, left, right = map(int, np.unravel_index(totals.argmax(), totals.shape))
        if totals[top, bottom, left, right] < _LEAST_GAIN:
            break
        found.append((left * step_x, top * step_y, right * step_x, bottom * step_y))
        covered = gains[top:bottom, left:right]
        covered[covered > 0] = 1e-3  # worth next to nothing, but enough to grow over
    return found
