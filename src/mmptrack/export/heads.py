"""Hiding the heads of tracked people."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.geometry.shapes import SLICES, rings_of

_HEAD_M = 0.3  # from the crown to below the chin
_MARGIN_M = 0.08  # for errors of position, calibration and timing
_DETAIL_M = 0.09  # nothing smaller survives the blur
_LYING_M = 0.8
_BENT_CM = 30  # the mean reach of a slice that holds a whole back
_NEAREST_M = 0.05


def head_points(body: NDArray[np.float64], shape: NDArray[np.int8]) -> NDArray[np.float64]:
    """World points whose hull holds the head of a body, given as by `volumes_of`.

    That is all that stands above the shoulders, raised arms included. Where nothing does, as in someone who bends
    or lies, the head could be at either end, and it is the whole body.
    """
    x_m, y_m, base_m, top_m = body
    rings = rings_of(shape, x_m, y_m, base_m, top_m)

    breadths = shape.mean(axis=1)
    shoulders = int(np.flatnonzero(breadths >= min(0.75 * np.median(breadths), breadths.max()))[-1])
    if shoulders < SLICES - 1 and breadths[shoulders] < _BENT_CM and top_m - base_m > _LYING_M:
        base_m = min(top_m - _HEAD_M, base_m + (shoulders + 1) / SLICES * (top_m - base_m))
        rings = rings[rings[:, 0, 2] > base_m]

    outward = rings[..., :2] - rings[..., :2].mean(axis=1, keepdims=True)
    rings[..., :2] += _MARGIN_M * outward / np.linalg.norm(outward, axis=2, keepdims=True).clip(1e-6)
    rings[-1, :, 2] = top_m + _MARGIN_M
    ends = rings[[0, -2]]
    ends[0, :, 2], ends[1, :, 2] = base_m - _MARGIN_M / 2, top_m
    return np.concatenate([rings, ends]).reshape(-1, 3)


def blur(picture: NDArray[np.uint8], points: NDArray[np.float64], lens: Lens, world_from_camera: Pose) -> None:
    """Blur the hull of world points, in place."""
    points = transform(invert(world_from_camera), points)
    if points[:, 2].max() < _NEAREST_M:
        return
    # A head close to the camera reaches past where the lens model holds.
    plane = points[:, :2] / points[:, 2:].clip(_NEAREST_M)
    plane *= np.minimum(1, 0.98 * lens.parameters[-1] / np.linalg.norm(plane, axis=1, keepdims=True).clip(1e-9))
    pixels = lens.project(np.column_stack([plane, np.ones(len(plane))]))
    pixels = pixels[np.isfinite(pixels).all(axis=1)].clip(-1e5, 1e5).round().astype(np.int32)
    if not len(pixels):
        return
    corner = pixels.min(axis=0).clip(0)
    (left, top), (right, bottom) = corner, (pixels.max(axis=0) + 1).clip(0)
    patch = picture[top:bottom, left:right]
    if not patch.size:
        return
    height, width = patch.shape[:2]
    detail_px = max(2.0, lens.fx * _DETAIL_M / max(points[:, 2].mean(), _NEAREST_M))
    coarse = cv2.resize(
        patch, (max(1, int(width / detail_px)), max(1, int(height / detail_px))), interpolation=cv2.INTER_AREA
    )
    inside = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), cv2.convexHull(pixels - corner), 1)
    np.copyto(patch, cv2.resize(coarse, (width, height)), where=inside[..., None] > 0)
