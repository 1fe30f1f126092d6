"""Depth as a picture to look at."""

import cv2
import numpy as np
from numpy.typing import NDArray

_FARTHEST_SHADE_M = 10.0


def shade_depth(depth: NDArray[np.uint16], unit_m: float) -> NDArray[np.uint8]:
    """Near is bright, and no reading is black. The scale is fixed, so that all frames and cameras agree."""
    shades = 255 - cv2.convertScaleAbs(depth, alpha=255 * unit_m / _FARTHEST_SHADE_M).clip(0, 235)
    return cv2.cvtColor(shades * (depth > 0), cv2.COLOR_GRAY2BGR)
