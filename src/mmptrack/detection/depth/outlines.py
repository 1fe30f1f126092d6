"""Where each body's outline lies, slice by slice, as each camera sees it.

Depth errs along the ray and hardly at all across it. So a camera measures only the directions across its view, which
are also the ones that decide its own boxes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import LEVELS, VOXEL_M, Grid, bit_of, center_of, top_of
from mmptrack.geometry.lens import pixel_of
from mmptrack.geometry.poses import Pose, move
from mmptrack.geometry.shapes import (
    BASE,
    COS,
    DIRECTIONS,
    SIN,
    SLICES,
    TOP,
    Bodies,
    X,
    Y,
    beyond_m,
    footprints_of,
    slice_at,
)
from mmptrack.jit import bare_kernel, kernel

_STEPS, _INNER_STEPS = 64, 14  # of a voxel's width; so many lie on the far side of the floor point
_RECENT = 2039  # a prime: the size of a hash table


class OutlineModel(NamedTuple):
    """Which voxels measure a body's outline."""

    across: float = 0.39  # the greatest cosine between a ray and a direction that it measures
    gate_sigmas: float = 3.0  # how far outside the predicted volume a voxel may be, and still be the body's,
    gate_m: float = 0.08  # and this much more
    likely_sigmas: float = 1.5  # beyond this, only voxels that are connected to the body count
    arm_m: float = 0.45  # how far an arm may stick out of the predicted footprint
    top_gate_m: float = 0.14
    aside_m: float = 0.05  # an outline is free if, this far aside,
    behind_m: float = 0.15  # the camera sees this much farther


OUTLINE = OutlineModel()


class Outlines(NamedTuple):
    """The support function of the outermost voxels, (people, SLICES, DIRECTIONS); NaN where no camera measures it."""

    free: NDArray[np.float32]  # where the camera sees past the body
    blocked: NDArray[np.float32]  # where none does, since something hides the outline or runs into it
    top_m: NDArray[np.float64]


class _Gates(NamedTuple):
    """Where each body's voxels may lie. The floor points are given from the grid's origin."""

    bodies: Bodies
    footprints: NDArray[np.float32]
    support: NDArray[np.float32]
    likely: NDArray[np.float32]
    gate: NDArray[np.float32]
    slices: NDArray[np.int8]  # for each person, and last for nobody, the slice that each level counts in, or -1
    still_slices: NDArray[np.int8]  # the same for the room's voxels
    levels: NDArray[np.bool_]  # those that count for anyone
    owners: NDArray[np.uint16]  # of each cell, as `_owner_of` gives them; 0 until that is asked


def find_outlines(
    scene: Scene,
    still_voxels: Sequence[NDArray[np.int64]],
    still: NDArray[np.bool_],
    bodies: Bodies,
    support: NDArray[np.float32],
    sigma: NDArray[np.float32],
) -> Outlines:
    """From the voxels within the gates: the new ones, and for those who are `still`, the room's too."""
    grid, any_still = scene.room.grid, still.any()
    gates, outlines, weights = _Gates(*_gates(grid, still, bodies, support, sigma)), *_nothing_measured(len(bodies))
    for view, depth, new, old in zip(scene.room.views, scene.depths, scene.new_voxels, still_voxels, strict=True):
        if depth is not None:
            camera = depth, view.unit_m, view.lens.parameters, view.depth_from_world
            voxels = new, scene.gone.without(old) if any_still else old[:0]
            _add_camera(voxels, grid, gates, view.world_from_depth, camera, outlines, weights)
    return outlines


def _nothing_measured(people: int) -> tuple[Outlines, NDArray[np.float32]]:
    free, blocked = np.full((2, people, SLICES, DIRECTIONS), np.nan, np.float32)
    return Outlines(free, blocked, np.zeros(people)), np.zeros(free.shape, np.float32)


@kernel
def _gates(
    grid: Grid, still: NDArray[np.bool_], bodies: Bodies, support: NDArray[np.float32], sigma: NDArray[np.float32]
) -> tuple[NDArray, ...]:
    """The fields of `_Gates`."""
    local, limits = np.empty(bodies.shape), np.empty((2, *support.shape), np.float32)
    for (p, column), value_m in np.ndenumerate(bodies):
        local[p, column] = value_m - (grid.origin_m[column] if column <= Y else 0)
    for index, value in np.ndenumerate(support):
        limits[0][index] = value + OUTLINE.likely_sigmas * sigma[index]
        limits[1][index] = value + OUTLINE.gate_sigmas * sigma[index] + OUTLINE.gate_m
    slices, levels = np.empty((2, len(bodies) + 1, LEVELS), np.int8), np.zeros(LEVELS, np.bool_)
    slices.fill(-1)
    for p in range(len(bodies)):
        for level in range(2, LEVELS):
            z, base, height = (level + 0.5) * VOXEL_M, bodies[p, BASE], bodies[p, TOP]
            # Every other level is enough for an outline, but not for the top.
            if base - 0.1 <= z <= height + OUTLINE.top_gate_m and (level % 2 == 0 or z > height - OUTLINE.top_gate_m):
                slices[0, p, level], levels[level] = slice_at(z, base, height), True
                slices[1, p, level] = slices[0, p, level] if still[p] else -1
    owners = np.zeros(grid.shape[0] * grid.shape[1], np.uint16)
    return local, footprints_of(support), support, limits[0], limits[1], slices[0], slices[1], levels, owners


@kernel
def _add_camera(
    voxels: tuple[NDArray[np.int64], NDArray[np.int64]],
    grid: Grid,
    gates: _Gates,
    world_from_depth: Pose,
    camera: tuple[NDArray[np.uint16], float, NDArray[np.float64], Pose],
    outlines: Outlines,
    totals: NDArray[np.float32],
) -> None:
    """Its new voxels, and the room's. `totals` are the weights of the cameras that have seen each outline free."""
    bodies, footprints, support, likely, gate, slices, still_slices, levels, owners = gates
    weights, across = np.empty((len(bodies), DIRECTIONS), np.float32), np.empty((len(bodies), DIRECTIONS + 1), np.int64)
    eye_m = world_from_depth[X, 3] - grid.origin_m[X], world_from_depth[Y, 3] - grid.origin_m[Y], world_from_depth[2, 3]
    _directions_across(bodies, eye_m, weights, across)
    profiles = np.zeros(support.shape, np.uint64)
    examples = np.empty((len(bodies), SLICES, DIRECTIONS, _STEPS), np.uint32)
    columns = grid.shape[1]
    for seen, counted in ((voxels[0], slices), (voxels[1], still_slices)):
        own = _at_levels(seen, levels)
        _find_owners(own, columns, bodies, footprints, owners)
        _raise_tops(own, counted, columns, owners, bodies, support, outlines.top_m)
        own = _distinct(own, counted, owners)
        _fill_profiles(own, counted, columns, owners, bodies, gate, across, profiles, examples)
    _probe(profiles, examples, grid, bodies, likely, weights, *camera, outlines.free, outlines.blocked, totals)


@kernel
def _at_levels(voxels: NDArray[np.int64], levels: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The voxels on those levels, without -1 or repeats in a row. Branch-free, since about half are dropped."""
    kept, count, previous = np.empty(len(voxels) + 1, np.int64), 0, -1
    for voxel in voxels:
        kept[np.uint64(count)] = voxel
        count += (voxel >= 0) & (voxel != previous) & levels[np.uint64(voxel % LEVELS)]
        previous = voxel
    return kept[:count]


@bare_kernel
def _directions_across(
    bodies: Bodies, eye_m: tuple[float, float, float], weights: NDArray[np.float32], across: NDArray[np.int64]
) -> None:
    """For each person, a weight for how squarely each direction crosses the ray; `across` has a count, then a list."""
    for p in range(len(bodies)):
        x, y = bodies[p, X] - eye_m[X], bodies[p, Y] - eye_m[Y]
        length = np.sqrt(x * x + y * y + (bodies[p, TOP] / 2 - eye_m[2]) ** 2)
        across[p, 0] = 0
        for k in range(DIRECTIONS):
            weights[p, k] = 1 - abs(x * COS[k] + y * SIN[k]) / length / OUTLINE.across
            if weights[p, k] > 0:
                across[p, 0] += 1
                across[p, across[p, 0]] = k


@bare_kernel
def _step_of(along_m: float) -> int:
    return min(max(int(along_m * (1 / VOXEL_M) + _INNER_STEPS), 0), _STEPS - 1)


@bare_kernel
def _owner_of(x: float, y: float, bodies: Bodies, footprints: NDArray[np.float32]) -> int:
    """The person whose footprint is nearest to a floor point, from 1; one more than the last for nobody."""
    owner, least = len(bodies), OUTLINE.arm_m + 2 * OUTLINE.gate_m
    for p in range(len(bodies)):
        dx, dy = x - bodies[p, X], y - bodies[p, Y]
        excess = beyond_m(footprints[p], dx, dy) if dx * dx + dy * dy < 2 else least
        if excess < least:
            owner, least = p, excess
    return owner + 1


@bare_kernel
def _find_owners(
    voxels: NDArray[np.int64], columns: int, bodies: Bodies, footprints: NDArray[np.float32], owners: NDArray[np.uint16]
) -> None:
    for voxel in voxels:
        if not owners[np.uint64(voxel // LEVELS)]:
            x, y, _ = center_of(voxel, columns)
            owners[np.uint64(voxel // LEVELS)] = _owner_of(x, y, bodies, footprints)


@bare_kernel
def _place_of(voxel: int, slices: NDArray[np.int8], owners: NDArray[np.uint16]) -> tuple[np.uint64, int]:
    """Its person, and their slice or -1."""
    p = np.uint64(owners[np.uint64(voxel // LEVELS)] - 1)
    return p, slices[p, np.uint64(voxel % LEVELS)]


@bare_kernel
def _raise_tops(
    voxels: NDArray[np.int64],
    slices: NDArray[np.int8],
    columns: int,
    owners: NDArray[np.uint16],
    bodies: Bodies,
    support: NDArray[np.float32],
    tops: NDArray[np.float64],
) -> None:
    for voxel in voxels:
        p, s = _place_of(voxel, slices, owners)
        if s == SLICES - 1:
            x, y, z = center_of(voxel, columns)
            if z > tops[p] and beyond_m(support[p, s], x - bodies[p, X], y - bodies[p, Y]) < VOXEL_M:
                tops[p] = z


@kernel
def _distinct(voxels: NDArray[np.int64], slices: NDArray[np.int8], owners: NDArray[np.uint16]) -> NDArray[np.int64]:
    """Those in someone's slice, without most that lie below another of their cell and slice. Branch-free too."""
    recent, count = np.zeros(_RECENT, np.uint32), 0
    for voxel in voxels:
        cell, s = np.uint32(voxel // LEVELS), _place_of(voxel, slices, owners)[1]
        key, slot = np.uint32(cell * SLICES + s), cell % np.uint32(_RECENT)
        voxels[np.uint64(count)], last = voxel, recent[slot]
        count += (s >= 0) & (last != key)
        recent[slot] = key if s >= 0 else last
    return voxels[:count]


@bare_kernel
def _fill_profiles(
    voxels: NDArray[np.int64],
    slices: NDArray[np.int8],
    columns: int,
    owners: NDArray[np.uint16],
    bodies: Bodies,
    gate: NDArray[np.float32],
    across: NDArray[np.int64],
    profiles: NDArray[np.uint64],
    examples: NDArray[np.uint32],
) -> None:
    """A profile has a bit for each step outward that holds a voxel, and `examples` one such voxel."""
    for voxel in voxels:
        (p, number), (x, y, _) = _place_of(voxel, slices, owners), center_of(voxel, columns)
        s, dx, dy = np.uint64(number), x - bodies[p, X], y - bodies[p, Y]
        beyond = beyond_m(gate[p, s], dx, dy)
        for n in range(1, across[p, 0] + 1):
            k = np.uint64(across[p, n])
            along = dx * COS[k] + dy * SIN[k]
            # An arm may stick out of the gate, but only the way that is being measured.
            if beyond <= 0 or along - gate[p, s, k] > max(0, beyond - 0.1):
                profiles[p, s, k] |= bit_of(_step_of(along))
                examples[p, s, k, _step_of(along)] = voxel


@bare_kernel
def _outermost_step(profiles: NDArray[np.uint64], s: int, k: int, likely_m: float) -> int:
    """Region growing outward from the likely support, in this slice and its neighbours, so that a gap ends the body."""
    joined = profiles[s, k] | profiles[max(s - 1, 0), k] | profiles[min(s + 1, SLICES - 1), k]
    # A gap is two empty steps in a row.
    gaps = ~(joined | joined << np.uint64(1)) & ~(bit_of(_step_of(likely_m)) * np.uint64(2) - np.uint64(1))
    before_gap = (gaps & (~gaps + np.uint64(1))) - np.uint64(1)
    return top_of(profiles[s, k] & before_gap, np.uint64(0)) - 1


@bare_kernel
def _probe(
    profiles: NDArray[np.uint64],
    examples: NDArray[np.uint32],
    grid: Grid,
    bodies: Bodies,
    likely: NDArray[np.float32],
    weights: NDArray[np.float32],
    depth: NDArray[np.uint16],
    unit_m: float,
    lens: NDArray[np.float64],
    depth_from_world: Pose,
    outlines: NDArray[np.float32],
    blocked: NDArray[np.float32],
    totals: NDArray[np.float32],
) -> None:
    """A free-space test just outside each outermost voxel. Free outlines are averaged over the cameras."""
    for p in range(len(bodies)):
        for s in range(SLICES):
            for k in range(DIRECTIONS):
                step = _outermost_step(profiles[p], s, k, likely[p, s, k]) if profiles[p, s, k] else -1
                if step < 0:
                    continue
                x, y, z = center_of(int(np.int64(examples[p, s, k, step])), grid.shape[1])
                along, free, seen = (x - bodies[p, X]) * COS[k] + (y - bodies[p, Y]) * SIN[k], True, 0
                for aside_m in (OUTLINE.aside_m, 2 * OUTLINE.aside_m):
                    a, b = grid.origin_m[X] + x + aside_m * COS[k], grid.origin_m[Y] + y + aside_m * SIN[k]
                    a, b, c = move(depth_from_world, a, b, z)
                    u, v = pixel_of(a, b, c, lens)
                    if not (0 <= u < depth.shape[1] - 1 and 0 <= v < depth.shape[0] - 1):
                        free = False
                    elif not seen:
                        # No reading counts as free, since holes line outlines. Near the floor, less depth will do.
                        seen = depth[int(v + 0.5), int(u + 0.5)]
                        free &= seen == 0 or seen * unit_m > c + min(OUTLINE.behind_m, z - 0.15)
                if free:
                    mean = outlines[p, s, k] if totals[p, s, k] else along
                    totals[p, s, k] += weights[p, k]
                    outlines[p, s, k] = mean + (along - mean) * weights[p, k] / totals[p, s, k]
                    blocked[p, s, k] = np.nan
                elif not (totals[p, s, k] or blocked[p, s, k] > along):
                    blocked[p, s, k] = along
