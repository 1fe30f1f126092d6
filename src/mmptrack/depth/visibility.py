"""How much of each body a camera shows, counted on a coarse grid of its picture.

Where the camera has a depth reading of that frame, the reading decides. Elsewhere the other bodies and a z-buffer of
the room do, and where nobody has vouched for the line of sight, the colour picture must have changed too.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.ownership import distance_to_body_m, owner_of
from mmptrack.depth.view import point_of
from mmptrack.depth.viewpoint import Readings, Viewpoint
from mmptrack.geometry.lens import FX
from mmptrack.geometry.poses import move
from mmptrack.geometry.shapes import BASE, TOP, Bodies, X, Y, outside_m, rings_of
from mmptrack.geometry.silhouette import DEPTH, box_within, draw_depth, project_clamped
from mmptrack.jit import bare_kernel, kernel

WHOLE, VISIBILITY, VISIBLE, DOUBT, OWN_M2, PAST_M2, FIGURES = slice(0, 4), 4, slice(5, 9), 9, 10, 11, 12
"""The columns of `look`'s answer: the whole box, the share of the body in it that shows, the box round that, the
share that was taken to show without evidence, and the areas of its outline where depth shows it and sees past it."""

BEYOND_M = 1.0  # a line of sight that is free up to something is taken to be free this much farther

_MOST_CELLS = 1500  # of one body that are read
_THINNEST_M = 0.025  # less of a body than this within the image is within the error of its volume
_SLIVER = 0.05  # a smaller visible share is within the error of the volumes
_BESIDE_M = 0.7  # what is this near a body, along the ray, may be the body itself
_REACH_M = 0.12  # how far outside its volume a changed reading may be a body's own
_SOLES_M = 0.04  # lower readings are the floor
_LEGS_FILL, _TRUNK_FILL = 0.68, 0.88  # the share of a volume's outline that the body fills, below and above its middle
_LEAST_FILL = 0.4  # with less, the volume is not where the body is
_STRIP_M = 0.1  # so thin a part of a volume at the image's edge may hold nothing of the body
_CHANGED = 0.7  # the share of a body's outline in which a clear view of it changes the picture, at least

# What a cell of a body's outline shows.
_OUTSIDE = 0
_OWN = 1  # the body
_HIDDEN = 2  # something before it
_PAST = 3  # something behind it
_CLEAR = 4  # no reading, along a line of sight that is known to be free
_DARK = 5  # no reading, where the room behind the body gives one
_DOUBTFUL = 6  # no reading, and nothing known to be in the way


@kernel
def look(
    view: Viewpoint,
    readings: Readings,
    bodies: Bodies,
    shapes: NDArray[np.int8],
    bounds: NDArray[np.int64],
    counted: NDArray[np.bool_],
    moving: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """A row for each body, NaN where it has no such figure.

    The bodies from each bound to the next are one frame's. A frame that is not `counted` gets only whole boxes. Only
    the bodies that are `moving`, and so are no part of the background, must change the picture.
    """
    figures = np.empty((len(bodies), FIGURES))
    figures.fill(np.nan)
    nearest = np.empty(view.room_m.shape, np.float32)
    nearest.fill(np.inf)
    for frame in range(len(bounds) - 1):
        first, end, drawn = bounds[frame], bounds[frame + 1], []
        for n in range(first, end):
            rings = rings_of(shapes[n], bodies[n, X], bodies[n, Y], bodies[n, BASE], bodies[n, TOP])
            vertices = project_clamped(rings.reshape(3, -1), view.camera_from_world, view.lens)
            u0, v0, u1, v1 = box_within(vertices, view.right, view.bottom)
            if min(u1 - u0, v1 - v0) < _THINNEST_M * view.lens[FX] / max(vertices[DEPTH, vertices.shape[1] // 2], 1.0):
                continue
            for edge, value in enumerate((u0, v0, u1, v1)):
                figures[n, edge] = value
            if counted[frame]:
                x0, y0 = int(u0 / view.cell_px), int(v0 / view.cell_px)
                patch = np.empty((int(v1 / view.cell_px) + 1 - y0, int(u1 / view.cell_px) + 1 - x0), np.float32)
                patch.fill(np.inf)
                draw_depth(vertices, view.cell_px, x0, y0, patch)
                for y in range(len(patch)):
                    front, own = nearest[y0 + y, x0:], patch[y]
                    for x in range(len(own)):
                        front[x] = min(front[x], own[x])
                drawn.append((n, x0, y0, patch))
        if not drawn:
            continue
        support = _in_metres(shapes[first:end])
        for n, x0, y0, patch in drawn:
            states, fetched = np.empty(patch.shape, np.int8), np.empty((patch.size + 1, 6), np.uint32)
            _read(readings, bodies[first:end], support, n - first, patch, x0, y0, fetched, states)
            _occlude(view, nearest, bodies[n], support[n - first], patch, x0, y0, states)
            if moving[n]:
                _doubt(view, figures[n], patch, x0, y0, states)
                _settle(view, patch, x0, y0, states)
            _measure(view, bodies[n], patch, x0, y0, states, figures[n])
        for _, x0, y0, patch in drawn:
            for y in range(len(patch)):
                front = nearest[y0 + y, x0:]
                for x in range(patch.shape[1]):
                    front[x] = np.inf
    return figures


@kernel
def _in_metres(shapes: NDArray[np.int8]) -> NDArray[np.float32]:
    support = np.empty(shapes.shape, np.float32)
    for index, centimetres in np.ndenumerate(shapes):
        support[index] = centimetres / 100
    return support


@bare_kernel
def _fetch(
    readings: Readings, patch: NDArray[np.float32], x0: int, y0: int, step: int, fetched: NDArray[np.uint32]
) -> int:
    """Fills and counts rows of y, x, v, u, the reading and the packed ray, for the sampled cells that depth covers.

    In a short loop without branches, the processor waits for many pixels' memory at once. A cell whose
    sample is not of the body stands for itself.
    """
    (height, width), count = readings.depth.shape, np.uint64(0)
    for y in range(patch.shape[0]):
        row, samples, pixels, sampled_x = patch[y], patch[y - y % step], readings.pixels[y0 + y, x0:], 0
        for x in range(len(row)):
            sampled_x = x if x == sampled_x + step else sampled_x
            wanted = ((y % step == 0) & (x == sampled_x)) | (samples[np.uint64(sampled_x)] == np.inf)
            u, v = pixels[x, 0] + pixels[x, 2] / row[x], pixels[x, 1] + pixels[x, 3] / row[x]
            fetched[count, 0], fetched[count, 1], fetched[count, 2], fetched[count, 3] = y, x, v, u
            count += np.uint64((row[x] < np.inf) & wanted & (u >= 0) & (u < width) & (v >= 0) & (v < height))
    for cell in fetched[:count]:
        cell[4] = readings.depth[cell[2], cell[3]]
        cell[5] = readings.rays[cell[2] * np.uint64(width) + cell[3]]
    return int(np.int64(count))


@bare_kernel
def _read(
    readings: Readings,
    bodies: Bodies,
    support: NDArray[np.float32],
    n: int,
    patch: NDArray[np.float32],
    x0: int,
    y0: int,
    fetched: NDArray[np.uint32],
    states: NDArray[np.int8],
) -> None:
    """The state of each cell of body n's patch, by the camera's own depth. A large body is sampled more thinly."""
    for y in range(patch.shape[0]):
        for x in range(patch.shape[1]):
            states[y, x] = _OUTSIDE if patch[y, x] == np.inf else _CLEAR
    if not len(readings.depth):
        return
    unit_m, pose, step = readings.unit_m, readings.world_from_depth, 1 + int(math.sqrt(patch.size / _MOST_CELLS))
    for cell in fetched[: _fetch(readings, patch, x0, y0, step, fetched)]:
        row, column, v, u, reading = cell[0], cell[1], cell[2], cell[3], cell[4]
        z, d = patch[row, column], reading * unit_m
        state = _PAST if d >= z else _HIDDEN if d > 0 else _DARK if readings.far[v, u] * unit_m > z else _CLEAR
        if d > 0 and abs(d - z) < _BESIDE_M:
            a, b, c = move(pose, *point_of(cell[5], d))
            outside = distance_to_body_m(a, b, c, pose, bodies[n], support[n])
            if c < _SOLES_M:
                state = _PAST
            elif outside < 0:
                state = _OWN
            elif outside < _REACH_M:
                # Someone who hardly moves is part of the background, and must not hide behind themselves.
                reach_m = 0.02 if readings.near[v, u] <= reading <= readings.far[v, u] else _REACH_M
                state = _OWN if owner_of(a, b, c, pose, bodies, support, reach_m) == n else state
        states[row, column] = state
    for y in range(patch.shape[0] if step > 1 else 0):
        own, samples, sampled_x = states[y], states[y - y % step], 0
        for x in range(len(own)):
            sampled_x = x if x == sampled_x + step else sampled_x
            own[x] = samples[sampled_x] if (own[x] != _OUTSIDE) & (samples[sampled_x] != _OUTSIDE) else own[x]


@bare_kernel
def _occlude(
    view: Viewpoint,
    nearest: NDArray[np.float32],
    body: NDArray[np.float64],
    support: NDArray[np.float32],
    patch: NDArray[np.float32],
    x0: int,
    y0: int,
    states: NDArray[np.int8],
) -> None:
    """Hide the cells without a reading in which another body, or the room, is nearer."""
    room_m, rays, pose = view.room_m, view.rays, view.world_from_camera
    for y in range(patch.shape[0]):
        for x in range(patch.shape[1]):
            if states[y, x] != _CLEAR and states[y, x] != _DARK:
                continue
            z, room = patch[y, x], room_m[y0 + y, x0 + x]
            if nearest[y0 + y, x0 + x] < z or room < z - _BESIDE_M:
                states[y, x] = _HIDDEN
            elif room < z:
                a, b, c = move(pose, room * rays[y0 + y, x0 + x, 0], room * rays[y0 + y, x0 + x, 1], room)
                if outside_m(support, body[BASE], body[TOP], a - body[X], b - body[Y], c) > 0.02 + 0.008 * z:
                    states[y, x] = _HIDDEN


@bare_kernel
def _doubt(
    view: Viewpoint, box: NDArray[np.float64], patch: NDArray[np.float32], x0: int, y0: int, states: NDArray[np.int8]
) -> None:
    """Mark the cells that only the colour picture can vouch for. Once it is at hand, it is asked about all."""
    at_hand = len(view.changed) > 0
    across = box[2] - box[0] if box[0] == 0 or box[2] == view.right else np.inf
    strip_px = min(across, box[3] - box[1] if box[1] == 0 or box[3] == view.bottom else np.inf)
    thin_within_m = _STRIP_M * view.lens[FX] / strip_px
    for y in range(patch.shape[0]):
        row, clear_m, own = patch[y], view.clear_m[y0 + y, x0:], states[y]
        for x in range(len(row)):
            unvouched = at_hand | (row[x] > clear_m[x]) | (row[x] < thin_within_m)
            own[x] = _DOUBTFUL if (own[x] == _CLEAR) & unvouched else own[x]


@bare_kernel
def _settle(view: Viewpoint, patch: NDArray[np.float32], x0: int, y0: int, states: NDArray[np.int8]) -> None:
    """Clothes may match the room in places, so the cells count one by one only if too few of them changed."""
    doubtful = confirmed = 0
    for y in range(states.shape[0] if len(view.changed) else 0):
        for x in range(states.shape[1]):
            doubtful += states[y, x] == _DOUBTFUL
            confirmed += states[y, x] == _DOUBTFUL and view.changed[y0 + y, x0 + x]
    clear = confirmed > _CHANGED * doubtful
    for y in range(states.shape[0] if doubtful else 0):
        for x in range(states.shape[1]):
            if states[y, x] == _DOUBTFUL:
                states[y, x] = _CLEAR if clear or view.changed[y0 + y, x0 + x] else _HIDDEN
                if states[y, x] != _HIDDEN and view.clear_m[y0 + y, x0 + x] >= 0:
                    view.clear_m[y0 + y, x0 + x] = max(view.clear_m[y0 + y, x0 + x], patch[y, x] + BEYOND_M)


@bare_kernel
def _measure(
    view: Viewpoint,
    body: NDArray[np.float64],
    patch: NDArray[np.float32],
    x0: int,
    y0: int,
    states: NDArray[np.int8],
    figures: NDArray[np.float64],
) -> None:
    """Fill in the rest of a row that has its whole box."""
    height, width = states.shape
    up, covered, visible, hidden, doubtful = view.world_from_camera[2], 0, 0.0, 0.0, 0.0
    shown = whole = (width, height, -1, -1)
    middle, own, past = (body[BASE] + body[TOP]) / 2 - up[3], 0.0, 0.0
    for y in range(height):
        first, last, first_shown, last_shown, unhidden = width, -1, width, -1, 0
        rays = view.rays[y0 + y, x0:]
        for x in range(width):
            state, z = states[y, x], patch[y, x]
            if state == _OUTSIDE:
                continue
            rise = up[0] * rays[x, 0] + up[1] * rays[x, 1] + up[2]
            fill = _LEGS_FILL if z * rise < middle else _TRUNK_FILL
            covered, first, last = covered + 1, min(first, x), x
            own, past = own + z * z * ((state == _OWN) | (state == _DARK)), past + z * z * (state == _PAST)
            if state == _HIDDEN:
                hidden += fill
            else:
                visible += 1 if state == _OWN else 0 if state == _PAST else fill
                doubtful += fill * (state == _DOUBTFUL)
                unhidden, first_shown, last_shown = unhidden + 1, min(first_shown, x), x
        # Rows with few visible cells do not count: those come from holes in the background, or a volume's error.
        if unhidden > max(1, (last - first) // 6):
            shown = min(shown[0], first_shown), min(shown[1], y), max(shown[2], last_shown), y
        if last > first:
            whole = min(whole[0], first), min(whole[1], y), max(whole[2], last), y
    figures[OWN_M2], figures[PAST_M2] = own / view.cell_lens[FX] ** 2, past / view.cell_lens[FX] ** 2
    total = max(visible + hidden, _LEAST_FILL * covered, 1)
    share = visible / total if shown[2] >= 0 else 0.0
    figures[VISIBILITY], figures[DOUBT] = share if share >= _SLIVER else 0, doubtful / total
    for edge in range(4 if share >= _SLIVER else 0):
        # An edge that nothing hides is the exact one.
        cut = ((y0 if edge % 2 else x0) + shown[edge] + edge // 2) * view.cell_px - 0.5
        cut = min(max(cut, figures[edge % 2]), figures[2 + edge % 2])
        figures[VISIBILITY + 1 + edge] = figures[edge] if shown[edge] == whole[edge] else cut
