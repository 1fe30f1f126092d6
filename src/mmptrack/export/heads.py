"""Hiding the heads of tracked people."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.export.dataset import Clip, View
from mmptrack.geometry.lens import RADIUS, Lens
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, rings_of
from mmptrack.labelling.projector import volumes_of

_HEAD_M = 0.33  # from the crown to the collar
_CROWN_M = 0.15  # from the crown to the middle of the head
_MARGIN_M = 0.08  # for errors of position, calibration and timing
_DETAIL_M = 0.09  # nothing smaller survives the blur
_LYING_M = 0.8
_THINNEST_HEAD_CM = 10
_SHOULDERS_CM, _BACK_CM = 14, 28  # the least mean reach of a slice through shoulders, and along a whole back
_NEAREST_M = 0.05


class HeadBlur:
    """Blurs the pictures of one view. Safe to use from several threads."""

    def __init__(self, clip: Clip, view: View) -> None:
        self._clip, self._view, self._frames = clip, view, np.ascontiguousarray(clip.take.people["frame"])

    def apply(self, picture: NDArray[np.uint8], index: int) -> None:
        """In place, on the picture of that frame of the clip as it is exported."""
        frame, take = self._clip.frames[index], self._clip.take
        start, end = np.searchsorted(self._frames, np.array([frame, frame + 1], self._frames.dtype))
        for body, shape in zip(*volumes_of(take.people[start:end], take.annotations.raw.shapes), strict=True):
            blur(picture, head_points(body, shape), self._view.lens, self._view.world_from_camera)


def head_points(body: NDArray[np.float64], shape: NDArray[np.int8]) -> NDArray[np.float64]:
    """World points whose hull holds the head of a body, given as by `volumes_of`."""
    x_m, y_m, base_m, top_m = body
    rings = rings_of(shape, x_m, y_m, base_m, top_m).transpose(1, 2, 0)
    base_m = max(base_m, top_m - _head_depth_m(shape, top_m - base_m))
    rings = rings[rings[:, 0, 2] > base_m]
    outward = rings[..., :2] - rings[..., :2].mean(axis=1, keepdims=True)
    rings[..., :2] += _MARGIN_M * outward / np.linalg.norm(outward, axis=2, keepdims=True).clip(1e-6)
    rings[-1, :, 2] = top_m + _MARGIN_M
    ends = rings[[0, -2]]
    ends[0, :, 2], ends[1, :, 2] = base_m - _MARGIN_M / 2, top_m
    return np.concatenate([rings, ends]).reshape(-1, 3)


def _head_depth_m(shape: NDArray[np.int8], height_m: float) -> float:
    """How far down from the top the head may reach. Unless a narrow top stands on shoulders, that is all the way:
    someone who bends, lies or reaches up could have it anywhere."""
    breadths_cm, depths_m = shape[::-1].mean(axis=1), np.arange(SLICES) * height_m / SLICES
    upper = breadths_cm[depths_m < _HEAD_M]
    bent = breadths_cm[depths_m < _HEAD_M + _CROWN_M].max() >= _BACK_CM
    hands_on_top = (shape[-1].astype(int) + np.roll(shape[-1], DIRECTIONS // 2)).min() < _THINNEST_HEAD_CM
    if height_m < _LYING_M or bent or hands_on_top or not upper[0] < _SHOULDERS_CM <= upper.max():
        return height_m
    # A raised arm beside the head can pass for shoulders.
    return max(_HEAD_M, depths_m[np.argmax(upper >= _SHOULDERS_CM)] + _CROWN_M)


def blur(picture: NDArray[np.uint8], points: NDArray[np.float64], lens: Lens, world_from_camera: Pose) -> None:
    """Blur the hull of world points, in place."""
    points = transform(invert(world_from_camera), points)
    if points[:, 2].max() < _NEAREST_M:
        return
    # A head close to the camera reaches past where the lens model holds.
    plane = points[:, :2] / points[:, 2:].clip(_NEAREST_M)
    plane *= np.minimum(1, 0.98 * lens.parameters[RADIUS] / np.linalg.norm(plane, axis=1, keepdims=True).clip(1e-9))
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
