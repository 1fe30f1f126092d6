"""Exact corners, from fitting the marker's whole pattern to the picture.

Corners found from the outline alone move inward as white bleeds into black, which on a marker of 25 pixels
misjudges its distance by several per cent. The pattern has edges of both signs, so there the bleeding cancels.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens

Array = NDArray[np.float64]

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], float)
_MARGIN_CELLS = 0.6
_MAX_PIXELS = 2000
_MAX_MISFIT = 0.35  # of the worst cell, as a share of the contrast


def window(corners_px: Array, lens: Lens) -> tuple[slice, slice]:
    """The rows and columns of a marker with its margin."""
    grown = corners_px + 0.25 * (corners_px - corners_px.mean(axis=0))
    (left, top), (right, bottom) = np.floor(grown.min(axis=0)).astype(int), np.ceil(grown.max(axis=0)).astype(int)
    return np.s_[max(0, top - 1) : min(lens.height, bottom + 2), max(0, left - 1) : min(lens.width, right + 2)]


def fit_pattern(patch: NDArray, corners_px: Array, black: NDArray[np.bool_], lens: Lens) -> Array | None:
    """The exact corners. `patch` is the picture's `window`. None if it does not show this pattern whole."""
    cells = len(black)
    rays = lens.unproject(corners_px)[:, :2]
    if np.isnan(rays).any():
        return None
    square_from_ray = cv2.getPerspectiveTransform(rays.astype(np.float32), _SQUARE.astype(np.float32))
    center = corners_px.mean(axis=0)
    around = _apply(square_from_ray, lens.unproject(center + np.array([[0, 0], [1, 0], [0, 1]]))[:, :2])
    per_px = (around[1:] - around[0]).T  # rows: the gradients of the square's x and y in the picture
    slopes = np.linalg.norm(per_px, axis=1)
    shear = per_px[0] @ per_px[1] / slopes.prod()

    stride = max(1, round(np.sqrt(patch.size / (10 * _MAX_PIXELS))))
    rows, columns = window(corners_px, lens)
    v, u = np.mgrid[rows, columns][:, ::stride, ::stride]
    pixel_rays = lens.unproject(np.column_stack([u.ravel(), v.ravel()]))[:, :2]
    at = _apply(square_from_ray, pixel_rays)
    inside = np.flatnonzero((np.abs(at) < 1 + 2 * _MARGIN_CELLS / cells).all(axis=1))
    if len(inside) < cells**2:
        return None
    chosen = np.random.default_rng(0).permutation(inside)[:_MAX_PIXELS]
    pixel_rays, values = pixel_rays[chosen], patch[::stride, ::stride].ravel()[chosen].astype(float)

    steps = np.diff(np.diff(np.pad(black.astype(float), 1), axis=0), axis=1)
    blur_px, weights = max(1.0, 0.1 / (cells * slopes.max())), np.ones(len(values))
    for _ in range(20):
        at = _apply(square_from_ray, pixel_rays)
        ink, by_x, by_y, by_blur = _render(at, steps, blur_px * slopes, shear)
        x, y = at.T
        # Light that varies over the sheet, and a response that is not linear in it.
        shading = np.column_stack([np.ones_like(x), ink, ink * (1 - ink), x * (1 - ink), y * (1 - ink)])
        light = np.linalg.lstsq(shading * weights[:, None], values * weights, rcond=1e-6)[0]
        if abs(light[1]) < 5:
            return None
        residual = values - shading @ light
        weights = 1 / np.sqrt(1 + (residual / (0.2 * light[1])) ** 2)
        outward = by_x * x + by_y * y
        motion = np.column_stack([by_x * x, by_x * y, by_x, by_y * x, by_y * y, by_y, -outward * x, -outward * y])
        gain = light[1] + np.clip(light[2] / light[1], -0.9, 0.9) * light[1] * (1 - 2 * ink)
        jacobian = np.column_stack([motion * gain[:, None], by_blur * gain, shading]) * weights[:, None]
        step = np.linalg.lstsq(jacobian.T @ jacobian, jacobian.T @ (residual * weights), rcond=1e-12)[0]
        update = np.eye(3) + np.append(step[:8], 0).reshape(3, 3)
        square_from_ray = update @ square_from_ray
        blur_px = max(0.4, blur_px * np.exp(np.clip(step[8], -0.4, 0.4)))
        if (moved_px := np.abs((_apply(update, _SQUARE) - _SQUARE) / slopes).max()) < 0.01:
            break
        if not moved_px < 0.5 / slopes.min():
            return None

    cell = np.floor((at + 1) * cells / 2).clip(-1, cells).astype(int) + 1
    cell_index = cell[:, 1] * (cells + 2) + cell[:, 0]
    # Two extra pixels of zero residual in each cell keep one with hardly any from deciding.
    by_cell = np.bincount(cell_index, residual, (cells + 2) ** 2) / (
        np.bincount(cell_index, None, (cells + 2) ** 2) + 2
    )
    misfit = float(np.abs(by_cell.reshape(cells + 2, -1)[1:-1, 1:-1]).max() / abs(light[1]))
    fitted = lens.project(np.column_stack([_apply(np.linalg.inv(square_from_ray), _SQUARE), np.ones(4)]))
    explained = residual.std() < 0.62 * values.std()
    near = np.abs(fitted - corners_px).max() < 3 + 0.4 / slopes.min()
    return fitted if explained and near and misfit < _MAX_MISFIT else None


def _apply(homography: Array, points: Array) -> Array:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def _render(at: Array, steps: Array, blur: Array, shear: float) -> tuple[Array, Array, Array, Array]:
    """The blurred pattern at points of the square, and its derivatives by x, y and the logarithm of the blur."""
    from scipy.special import ndtr  # slow to import, and the check of a rig reads no markers

    a, b = ((at[:, axis, None] - np.linspace(-1, 1, len(steps))) / blur[axis] for axis in (0, 1))
    bell_a, bell_b = np.exp(-a * a / 2) / np.sqrt(2 * np.pi), np.exp(-b * b / 2) / np.sqrt(2 * np.pi)
    edge_a, edge_b, rim_b = ndtr(a), ndtr(b) @ steps, bell_b @ steps
    bend_a, bend_b = a * bell_a, (b * bell_b) @ steps
    # A round blur is slanted on the marker. These are the first terms of the bivariate normal's series.
    ink = np.sum(edge_a * edge_b + shear * bell_a * rim_b + shear**2 / 2 * bend_a * bend_b, axis=1)
    by_x = np.sum(bell_a * edge_b - shear * bend_a * rim_b, axis=1) / blur[0]
    by_y = np.sum(edge_a * rim_b - shear * bell_a * bend_b, axis=1) / blur[1]
    return ink, by_x, by_y, -np.sum(bend_a * edge_b + edge_a * bend_b, axis=1)
