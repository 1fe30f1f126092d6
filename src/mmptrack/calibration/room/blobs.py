"""What moved through a depth camera's view, as blobs of points that know where they are cut off."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.planes import Points

_MIN_CELLS = 60
_MIN_AREA_M2 = 0.1
_MAX_POINTS = 400
_LINK_M, _LINK_SHARE = 0.08, 0.025  # a larger step in depth separates two things
_NEARER_M, _NEARER_SHARE = 0.3, 0.06  # whichever is more sets another body in front of this one
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_NEARBY = np.ones((5, 5), np.uint8)  # reaches across the holes that line an outline


@dataclass(frozen=True, eq=False)
class Blob:
    """In the depth camera's frame. It may be of any size, so that a wrong depth unit shows."""

    points: Points
    cut: NDArray[np.bool_]  # where it may go on unseen: out of the picture, behind something, or into the background
    clipped: NDArray[np.bool_]  # of those, at the edge of the picture
    area_m2: float


def find_blobs(depths_m: NDArray[np.float32], room_m: NDArray[np.float32], rays: NDArray, cell_m2: float) -> list[Blob]:
    """Background subtraction and connected components. A cell covers `cell_m2` at a depth of one metre."""
    rim = _rim(depths_m.max(axis=0, initial=0) > 0)
    ahead = (depths_m > 0) & ((room_m == 0) | (depths_m < 0.95 * room_m - 0.05)) & ~np.isnan(rays[..., 0])
    return [
        blob
        for depth_m, moving in zip(depths_m, ahead, strict=True)
        for blob in _components(depth_m, moving, rim, rays, cell_m2)
    ]


def _components(depth_m: NDArray, moving: NDArray, rim: NDArray, rays: NDArray, cell_m2: float) -> Iterator[Blob]:
    labels, cut = _label(depth_m, moving), rim | _occluded(depth_m, moving)
    codes = labels.astype(np.float32)
    inner = cv2.dilate(codes, _NEIGHBOURS) == cv2.erode(codes, _NEIGHBOURS)
    cells, inner_cells, cut_cells, area_m2 = (
        np.bincount(labels[moving], weights[moving]) for weights in (moving, inner, cut, depth_m**2 * cell_m2)
    )
    # Bodies are solid and stand clear. Far surfaces flicker in ragged patches, and a shaken camera peels off strips.
    solid = (inner_cells > 0.2 * cells) & (cut_cells < 0.5 * cells)
    for label in np.flatnonzero(solid & (cells > _MIN_CELLS) & (area_m2 > _MIN_AREA_M2)):
        rows, columns = np.nonzero(labels == label)
        few = np.random.default_rng(0).permutation(len(rows))[:_MAX_POINTS]
        at = rows[few], columns[few]
        yield Blob(rays[at] * depth_m[at][:, None].astype(float), cut[at], rim[at], float(area_m2[label]))


def _label(depth_m: NDArray, moving: NDArray) -> NDArray[np.int32]:
    """Components of cells whose depths are close. Cells and the links between them alternate on a doubled grid."""
    graph = np.zeros((2 * depth_m.shape[0] - 1, 2 * depth_m.shape[1] - 1), np.uint8)
    reach_m = _LINK_M + _LINK_SHARE * depth_m
    graph[::2, ::2] = moving
    graph[1::2, ::2] = moving[1:] & moving[:-1] & (np.abs(np.diff(depth_m, axis=0)) < reach_m[1:])
    graph[::2, 1::2] = moving[:, 1:] & moving[:, :-1] & (np.abs(np.diff(depth_m, axis=1)) < reach_m[:, 1:])
    return np.asarray(cv2.connectedComponents(graph, connectivity=4)[1][::2, ::2], np.int32)


def _occluded(depth_m: NDArray, moving: NDArray) -> NDArray[np.bool_]:
    """Beside a part of the room that is no farther, or beside anything that is clearly nearer."""
    margin_m = np.where(moving, np.maximum(_NEARER_M, _NEARER_SHARE * depth_m), -0.05)
    nearest_m = np.where(depth_m > 0, depth_m + margin_m, np.inf).astype(np.float32)
    return cv2.erode(nearest_m, _NEARBY) < depth_m


def _rim(ever_read: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The edge of the field of view. Registration leaves blind margins, and a Kinect's light leaves blind corners."""
    rows, columns = ever_read.shape
    v, u = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]
    field = (np.hypot(u, v) < 0.85).astype(np.uint8)
    if ever_read.any():
        cv2.fillConvexPoly(field, cv2.convexHull(cv2.findNonZero(ever_read.astype(np.uint8))), (1,))
    return cv2.erode(field, _NEARBY, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)) == 0
