"""The static room as about a thousand depth readings, and the camera motion that explains a later view of it."""

import base64
from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.room.surfaces import Surface, noise_m
from mmptrack.depth.background import learn_background
from mmptrack.geometry.lens import Lens, pixel_of
from mmptrack.geometry.poses import Pose, angle_between_deg, move, pose_of_vectors
from mmptrack.jit import kernel
from mmptrack.rows import spread_indices
from mmptrack.session.camera import DepthStream

_VERSION = 1
_COLUMNS = 40
_ROOM_PICTURES = 48
_REACH_M = (0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.02)
_DAMPING = 2.0  # cells' worth of belief in no shift and no further turn, which settles what the room leaves open
# The states of a later view's cell. The last two are for outlines, which show a turn even when depth drifts as a
# sensor warms up.
UNSEEN, SAME, NEARER, FARTHER, ON_OUTLINE, OFF_OUTLINE = 0, 1, 2, 3, -1, -2


def cell_step(lens: Lens) -> int:
    """Odd, so that a cell has a middle pixel."""
    return max(3, lens.width // _COLUMNS | 1)


def coarse(pictures: NDArray, lens: Lens) -> NDArray:
    """(..., height, width) to (..., rows, columns): the median of each cell's middle pixel and two neighbours."""
    step = cell_step(lens)
    whole = pictures[..., : lens.height // step * step, : lens.width // step * step]
    a, b, c = (whole[..., step // 2 :: step, step // 2 + shift :: step] for shift in (-1, 0, 1))
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def coarse_surface(cells_m: NDArray[np.floating], lens: Lens) -> Surface:
    return Surface.from_cells(cells_m, lens, cell_step(lens))


def static_room(cells: NDArray[np.uint16], stream: DepthStream) -> Surface:
    """From `coarse` pictures."""
    some = cells[spread_indices(len(cells), _ROOM_PICTURES)]
    return coarse_surface(learn_background(some, stream.unit_m).depth * stream.unit_m, stream.lens)


def encode(room_m: NDArray[np.float32], lens: Lens) -> dict[str, Any]:
    """With the lens, since a later recording may use another depth mode."""
    millimetres = (coarse(room_m, lens) * 1000).round().clip(0, 65535).astype("<u2")
    return {"version": _VERSION, "lens": asdict(lens), "depth_mm": base64.b64encode(millimetres.tobytes()).decode()}


def decode(stored: Any) -> Surface:
    """Raises ValueError, TypeError or LookupError for anything but what `encode` gave."""
    if stored["version"] != _VERSION:
        raise ValueError("another version")
    lens = Lens(**stored["lens"])
    step = cell_step(lens)
    millimetres = np.frombuffer(base64.b64decode(stored["depth_mm"]), "<u2")
    return coarse_surface(millimetres.reshape(lens.height // step, lens.width // step) / 1000, lens)


@dataclass(frozen=True)
class Change:
    """Of a later view against an earlier one. Each cell of the later view has a state."""

    earlier_from_later: Pose
    unmoved: NDArray[np.int8]  # if the camera stayed
    moved: NDArray[np.int8]  # if it moved so
    roughness: float

    @property
    def turn_deg(self) -> float:
        return angle_between_deg(np.eye(4), self.earlier_from_later)

    @property
    def shift_m(self) -> float:
        return float(np.linalg.norm(self.earlier_from_later[:3, 3]))


def compare(earlier: Surface, later: NDArray[np.float64], poses: NDArray[np.float64] | None = None) -> NDArray[np.int8]:
    """The state of each point of `later`, which is (views, points, 3)."""
    return _point_to_plane(earlier, later, np.tile(np.eye(4), (len(later), 1, 1)) if poses is None else poses, 0.0)[0]


def align(earlier: Surface, later: NDArray[np.float64], starts: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each view, `earlier_from_later` by iterated closest planes from its start."""
    poses = starts.copy()
    for reach_m in _REACH_M:
        sums = _point_to_plane(earlier, later, poses, reach_m)[1]
        sums[:, :3, 6] += _DAMPING * poses[:, :3, 3]
        steps = np.linalg.solve(sums[:, :6, :6] + _DAMPING * np.eye(6), -sums[:, :6, 6:])[..., 0]
        for pose, step in zip(poses, steps, strict=True):
            pose[:3, :3] = cv2.Rodrigues(step[3:])[0] @ pose[:3, :3]
            pose[:3, 3] += step[:3]
    return poses


def search(earlier: Surface, later: NDArray[np.float64], up: NDArray[np.float64]) -> Pose:
    """Like `align` for one view, but from many turns of a camera's mount. `up` is in the earlier camera's frame."""
    turns = [np.radians(angle) * up for angle in (0, -8, 8, -16, 16, -26, 26, -38, 38)]
    turns += [np.radians(angle) * np.eye(3)[axis] for angle in (-10, 10, -22, 22) for axis in (0, 2)]
    starts = np.array([pose_of_vectors(turn) for turn in turns])
    few = np.repeat(later[None, ::3], len(starts), axis=0)
    poses = align(earlier, few, starts)
    states = compare(earlier, few, poses)
    best = np.argmax(np.sum(states == SAME, axis=1) - np.sum(states == FARTHER, axis=1))
    return align(earlier, later[None], poses[best : best + 1])[0]


def _point_to_plane(
    earlier: Surface, later: NDArray[np.float64], poses: NDArray[np.float64], reach_m: float
) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    tolerance_m = 2 * earlier.roughness * noise_m(earlier.grid[..., 2])
    return _point_to_plane_sums(
        np.ascontiguousarray(later),
        poses,
        earlier.grid,
        earlier.grid_normals,
        tolerance_m,
        earlier.lens.parameters,
        earlier.step,
        reach_m,
    )


@kernel
def _point_to_plane_sums(
    views: NDArray[np.float64],
    poses: NDArray[np.float64],
    grid: NDArray[np.float64],
    normals: NDArray[np.float64],
    tolerance_m: NDArray[np.float64],
    lens: NDArray[np.float64],
    step: int,
    reach_m: float,
) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    """Each point's state, and for each view the sums of products of (shift, turn) derivatives and residual."""
    states, sums, row = np.zeros(views.shape[:2], np.int8), np.zeros((len(views), 7, 7)), np.zeros(7)
    for view in range(len(views)):
        m = poses[view]
        for index in range(views.shape[1]):
            x, y, z = move(m, views[view, index, 0], views[view, index, 1], views[view, index, 2])
            u, v = pixel_of(x, y, z, lens)
            u, v = (u + 0.5) / step, (v + 0.5) / step
            if not (0 <= u < grid.shape[1] and 0 <= v < grid.shape[0]) or np.isnan(grid[int(v), int(u), 2]):
                continue
            i, j = int(v), int(u)
            if np.isnan(normals[i, j, 0]):
                states[view, index] = ON_OUTLINE if abs(z - grid[i, j, 2]) < 0.08 * z else OFF_OUTLINE
                continue
            nx, ny, nz = normals[i, j, 0], normals[i, j, 1], normals[i, j, 2]
            ahead = nx * (x - grid[i, j, 0]) + ny * (y - grid[i, j, 1]) + nz * (z - grid[i, j, 2])
            states[view, index] = SAME if abs(ahead) < tolerance_m[i, j] else NEARER if ahead > 0 else FARTHER
            closeness = 1 - (ahead / (reach_m + tolerance_m[i, j])) ** 2
            if reach_m > 0 and closeness > 0:
                x, y, z = x - m[0, 3], y - m[1, 3], z - m[2, 3]
                row[0], row[1], row[2], row[6] = nx, ny, nz, ahead
                row[3], row[4], row[5] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
                weight = closeness * closeness * 0.03 / tolerance_m[i, j]
                for p in range(6):
                    for q in range(7):
                        sums[view, p, q] += weight * row[p] * row[q]
    return states, sums
