"""A depth picture as a coarse grid of small oriented patches, and how two such grids meet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.planes import Points
from mmptrack.geometry.poses import Pose, transform


def bends_of(before: NDArray[np.float64], z: NDArray[np.float64], after: NDArray[np.float64]) -> NDArray[np.float64]:
    """The second difference of inverse depth, in units of the noise. It is zero over a plane."""
    return np.abs(z / before + z / after - 2) * z / 2 / noise_m(z)


def noise_m(depth_m: NDArray[np.float64] | float) -> NDArray[np.float64]:
    """How far a good sensor's average reading may be from the surface, mostly through bias."""
    return 0.005 + 0.0008 * np.square(depth_m)


@dataclass(frozen=True, eq=False)
class Surface:
    """In the depth camera's frame. Cell (row, column) stands for the `step` x `step` pixels from there."""

    lens: Lens
    step: int
    rays: Points  # (rows, columns, 3), with z = 1
    grid: Points  # (rows, columns, 3); NaN without a reading
    grid_normals: Points  # toward the camera; NaN where the surface is not smooth
    roughness: float  # by which this sensor is noisier than `noise_m`

    @classmethod
    def from_depth(cls, depth_m: NDArray[np.floating], lens: Lens, columns: int = 160) -> "Surface":
        step = max(1, round(lens.width / columns))
        rows, columns = lens.height // step, lens.width // step
        whole = depth_m[: rows * step, : columns * step]
        blocks = whole.reshape(rows, step, columns, step).swapaxes(1, 2).reshape(rows, columns, -1)
        count = np.count_nonzero(blocks, axis=2)
        # Inverse depth is linear over a plane, so its mean lies on the plane.
        inverse = np.divide(1, blocks, out=np.zeros_like(blocks), where=blocks > 0).sum(axis=2)
        cells = np.divide(count, inverse, out=np.full(count.shape, np.nan), where=count > 0.7 * step**2)
        return cls.from_cells(cells, lens, step, reach=2)

    @classmethod
    def from_cells(cls, cells_m: NDArray[np.floating], lens: Lens, step: int, reach: int = 1) -> "Surface":
        """From the depth at the middle of each cell. Normals span `reach` cells to each side."""
        v, u = np.indices(cells_m.shape) * step + (step - 1) / 2
        rays = lens.unproject(np.stack([u, v], axis=-1))
        grid = rays * np.where(cells_m > 0, cells_m, np.nan)[..., None]
        r, padded = reach, np.pad(grid, ((reach, reach), (reach, reach), (0, 0)), constant_values=np.nan)
        sides = (padded[r:-r, : -2 * r], padded[r:-r, 2 * r :]), (padded[: -2 * r, r:-r], padded[2 * r :, r:-r])
        normals = np.cross(sides[1][1] - sides[1][0], sides[0][1] - sides[0][0])
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
        z = grid[..., 2]
        bends = np.array([bends_of(before[..., 2], z, after[..., 2]) for before, after in sides])
        usual = np.median(bends[bends >= 0]) if (bends >= 0).any() else 0
        roughness = float(np.clip(2 * usual, 1, 2))
        normals[~(bends.max(axis=0) < np.clip(4 * usual, 1, 5))] = np.nan
        # Pixels that fly between a near and a far surface form sheets along the line of sight.
        normals[~(np.sum(normals * grid, axis=-1) < -0.1 * np.linalg.norm(grid, axis=-1))] = np.nan
        return cls(lens, step, rays, grid, normals, roughness)

    @cached_property
    def smooth(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.grid_normals[..., 0])

    @cached_property
    def points(self) -> Points:
        return self.grid[self.smooth]

    @cached_property
    def normals(self) -> Points:
        return self.grid_normals[self.smooth]

    def cells_under(self, points: Points) -> tuple[NDArray[np.intp], tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Which of these camera points are in view, and the cells in which those appear."""
        cells = (self.lens.project(points) + 0.5) / self.step
        rows, columns = self.smooth.shape
        u, v = cells[:, 0], cells[:, 1]
        seen = np.flatnonzero((u >= 0) & (u < columns) & (v >= 0) & (v < rows))
        return seen, (v[seen].astype(np.intp), u[seen].astype(np.intp))


@dataclass(frozen=True)
class Matches:
    """Points of one surface, each with the patch that another shows in the same direction."""

    index: NDArray[np.intp]  # of the points
    targets: Points  # in the other's frame, like the normals
    normals: Points
    distance_m: NDArray[np.float64]  # positive in front of the patch
    noise_m: NDArray[np.float64]


def match(points_a: Points, normals_a: Points, b_from_a: Pose, b: Surface, within_m: float) -> Matches:
    """The pairs that face the same way and are near enough to be the same surface."""
    moved = transform(b_from_a, points_a)
    index, cells = b.cells_under(moved)
    targets, normals = b.grid[cells], b.grid_normals[cells]
    offsets = moved[index] - targets
    distance = np.sum(offsets * normals, axis=1)
    parallel = np.sum(normals_a[index] @ b_from_a[:3, :3].T * normals, axis=1) > 0.85
    keep = parallel & (np.abs(distance) < within_m) & (np.abs(offsets[:, 2]) < 4 * within_m + 0.2)
    noise = np.hypot(noise_m(points_a[index[keep], 2]), noise_m(targets[keep, 2]))
    return Matches(index[keep], targets[keep], normals[keep], distance[keep], noise)
