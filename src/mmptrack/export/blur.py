"""Blurred patches of a picture, and what they leave of the people under them."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import RADIUS, Lens
from mmptrack.geometry.poses import Pose, invert, transform

_NEAREST_M = 0.05
_DETAIL_M = 0.09  # nothing smaller survives the blur of a head
_BOX_MARGIN, _BOX_DETAIL = 0.12, 0.33  # of a box's shorter side, which may be that of a face
_SLIMMEST = 4.0  # a slimmer box holds a part of someone, as at the picture's border
_ERASING_M = 0.13  # a blur that is coarser than this, at a person's distance, leaves no shape of them
_SMUDGE_M2, _SMUDGE_SHARE = 0.35, 0.8  # nor does any blur, if less of their box is left and more of it is blurred
_CELLS = 320  # across a picture, in which erased shares are counted


class Patch(NamedTuple):
    """The convex hull of some pixels, in which nothing smaller than the detail survives."""

    pixels: NDArray[np.int32]
    detail_px: float

    @staticmethod
    def of(pixels: NDArray[np.floating], detail_px: float) -> "Patch":
        pixels = pixels[np.isfinite(pixels).all(axis=1)].clip(-1e5, 1e5)
        return Patch(pixels.round().astype(np.int32), max(2.0, detail_px))

    def blur(self, picture: NDArray[np.uint8]) -> None:
        """In place."""
        if not len(self.pixels):
            return
        corner = self.pixels.min(axis=0).clip(0)
        (left, top), (right, bottom) = corner, (self.pixels.max(axis=0) + 1).clip(0)
        if not (part := picture[top:bottom, left:right]).size:
            return
        height, width = part.shape[:2]
        size = max(1, int(width / self.detail_px)), max(1, int(height / self.detail_px))
        coarse = cv2.resize(part, size, interpolation=cv2.INTER_AREA)
        inside = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), cv2.convexHull(self.pixels - corner), 1)
        np.copyto(part, cv2.resize(coarse, (width, height)), where=inside[..., None] > 0)


def head_patch(points: NDArray[np.float64], lens: Lens, world_from_camera: Pose) -> Patch:
    """Over the hull of world points."""
    points = transform(invert(world_from_camera), points)
    if points[:, 2].max() < _NEAREST_M:
        return Patch.of(np.empty((0, 2)), 0)
    # A head close to the camera reaches past where the lens model holds.
    plane = points[:, :2] / points[:, 2:].clip(_NEAREST_M)
    plane *= np.minimum(1, 0.98 * lens.parameters[RADIUS] / np.linalg.norm(plane, axis=1, keepdims=True).clip(1e-9))
    pixels = lens.project(np.column_stack([plane, np.ones(len(plane))]))
    return Patch.of(pixels, lens.fx * _DETAIL_M / max(points[:, 2].mean(), _NEAREST_M))


def box_patch(box: NDArray[np.floating], recorded: Lens, lens: Lens) -> Patch:
    """Over all of a box of the recorded picture and a margin, in a picture that was taken through `lens`."""
    side_px = float(max((sides := box[2:] - box[:2]).min(), sides.max() / _SLIMMEST))
    box = box + (_BOX_MARGIN * side_px + 1) * np.array([-1, -1, 1, 1])
    xs, ys = np.linspace(box[:2], box[2:], 5).clip(0, [recorded.width - 1, recorded.height - 1]).T
    pixels = lens.project(recorded.unproject(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)))
    if not np.isfinite(pixels).all():  # a corner lies past where the lens model holds
        scaled = np.array(np.meshgrid(box[::2], box[1::2])).reshape(2, -1).T * lens.width / recorded.width
        pixels = np.concatenate([pixels, scaled])
    return Patch.of(pixels, _BOX_DETAIL * side_px * lens.fx / recorded.fx)


def erased_shares(
    patches: Iterable[Patch], lens: Lens, boxes: NDArray[np.floating], distances_m: NDArray[np.floating]
) -> list[float]:
    """Of each person's box. The blur of a head erases people far behind it, but not those beside or before it."""
    scale = _CELLS / lens.width
    detail_px = np.zeros((int(lens.height * scale) + 1, _CELLS + 1), np.float32)
    for patch in sorted((each for each in patches if len(each.pixels)), key=lambda each: each.detail_px):
        cv2.fillConvexPoly(detail_px, cv2.convexHull((patch.pixels * scale).astype(np.int32)), patch.detail_px)
    cells = (boxes.clip(0, [lens.width, lens.height] * 2) * scale).astype(int).tolist()
    shares = []
    for (left, top, right, bottom), distance_m in zip(cells, distances_m, strict=True):
        detail_m = detail_px[top : bottom + 1, left : right + 1] * distance_m / lens.fx
        erased = detail_m > _ERASING_M
        left_m2 = np.count_nonzero(~erased) * (distance_m / scale / lens.fx) ** 2
        is_smudge = left_m2 < _SMUDGE_M2 and np.mean(detail_m > 0) > _SMUDGE_SHARE
        shares.append(1.0 if is_smudge else float(erased.mean()))
    return shares
