"""Real depth is rougher than rendered depth: surfaces undulate, small steps melt, and patches are missing."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray


def _field(rng: Generator, shape: tuple[int, ...], cell_px: float) -> NDArray[np.float32]:
    """Smooth noise of about unit variance."""
    coarse = rng.standard_normal((int(shape[0] / cell_px) + 2, int(shape[1] / cell_px) + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


class Roughness:
    """One camera's own flaws, which stay put from frame to frame. People bring creases of their own and get less."""

    def __init__(self, shape: tuple[int, int], focal_px: float, rng: Generator) -> None:
        scale = focal_px / 550
        waves = sum(
            rng.random() ** 2 * size * _field(rng, shape, px * scale) for px, size in ((7, 0.5), (18, 1), (50, 1))
        )
        self._waves = np.float32(rng.uniform(0, 0.012)) * waves  # as a share of the depth
        holes = _field(rng, shape, rng.uniform(15, 60) * scale) + 0.5 * _field(rng, shape, 9 * scale)
        self._holes = holes > rng.uniform(0.9, 3)
        self._melting_mm = rng.uniform(30, 130) if rng.random() < 0.45 else 0
        self._melting_px = max(1, round(rng.uniform(1.5, 3.4) * scale))
        self._shaking = rng.random() < 0.15

    def apply(self, depth_mm: NDArray[np.uint16], ids: NDArray[np.int32], rng: Generator) -> NDArray[np.uint16]:
        things = ids == 0
        depth = depth_mm * (1 + np.where(things, self._waves, np.float32(0.3) * self._waves))
        depth[self._holes & things] = 0
        if self._melting_mm:
            depth = melted(depth, self._melting_mm, self._melting_px) * (depth > 0)
        return np.roll(depth.astype(np.uint16), rng.integers(-1, 2) * self._shaking, axis=0)


def melted(depth_mm: NDArray[np.float32], step_mm: float, radius_px: int) -> NDArray[np.float32]:
    """With steps up to about that size smoothed away."""
    return cv2.bilateralFilter(depth_mm, 2 * radius_px + 1, step_mm, radius_px)
