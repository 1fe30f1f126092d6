"""What depth and the body volumes say of who shows in each cell of a picture, before its colours are looked at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mmptrack.depth.ownership import NOBODY
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose
from mmptrack.geometry.shapes import TOP, Bodies, X, Y, rings_of
from mmptrack.geometry.silhouette import DEPTH, box_within, draw_depth, project_clamped
from mmptrack.labelling.mask_pixels import PixelClaim, Plane, Window
from mmptrack.labelling.readings import FramePoints, draw_points


class PriorModel(NamedTuple):
    """Weights are in log-odds that a cell shows the person."""

    margin_m: float = 0.2  # how far round its volume a person may show
    occupied_m: float = 0.15  # nearer pixels are not trusted to show the empty room
    sure_m: float = 0.04  # a changed reading this near the volume is surely the person's
    even_m: float = 0.11  # here it is as likely something carried
    fine_m: float = 0.012  # readings are pooled at two scales, so that edges are less sure than middles
    coarse_m: float = 0.03
    fine: float = 2.0
    coarse: float = 2.4
    outline_m: float = 0.04  # the error of a volume's outline
    inside: float = 1.0  # well inside it
    outside: float = -3.5
    cloud: float = 1.5  # where the person's points from other cameras fall
    no_cloud: float = -0.5  # added everywhere, if they have any
    before_m: float = 0.3  # the room hides someone from this far before their middle
    room_hides: float = 0.9  # the chance that it does, where its points fall
    things_hide: float = 0.9  # the same for what has come since, and for other people
    people_hide: float = 0.95
    least: float = 0.001  # the least chance of a person in their window
    nobody: float = 0.06  # and of nobody, in any cell
    moved: float = 0.4  # the chance that the room no longer hides a cell whose colour has changed
    upright_m: float = 1.45  # someone taller stands, and may carry or push something
    at_hand: tuple[float, float] = (0.25, 0.78)  # between these shares of their height
    trunk_m: tuple[float, float] = (0.25, 0.37)  # from their axis, where a reading goes from surely theirs to even


PRIOR = PriorModel()


@dataclass(frozen=True)
class MaskGrid:
    """One camera's picture, in cells about as fine as depth."""

    lens: Lens
    camera_from_world: Pose
    room_m: Plane  # the depth of what stands in each cell of the empty room


@dataclass(frozen=True)
class Outline:
    """One body's volume, within a window of the cells."""

    person: int
    body: NDArray[np.float64]
    window: Window
    inside: NDArray[np.uint8]
    z_m: float
    cells_per_m: float


def outlines(grid: MaskGrid, bodies: Bodies, shapes: NDArray[np.int8]) -> list[Outline]:
    """Of the bodies that reach into the picture, nearest first."""
    lens, found = grid.lens, []
    for person, (body, shape) in enumerate(zip(bodies, shapes, strict=True)):
        vertices = project_clamped(rings_of(shape, *body).reshape(3, -1), grid.camera_from_world, lens.parameters)
        left, top, right, bottom = box_within(vertices, lens.width - 1.0, lens.height - 1.0)
        if left < right and top < bottom:
            z_m = max(float(vertices[DEPTH].mean()), 0.5)
            margin = PRIOR.margin_m * lens.fx / z_m + 1
            x0, y0 = max(0, int(left - margin)), max(0, int(top - margin))
            x1, y1 = min(lens.width, int(right + margin) + 1), min(lens.height, int(bottom + margin) + 1)
            patch = np.full((y1 - y0, x1 - x0), np.inf, np.float32)
            draw_depth(vertices, 1.0, x0, y0, patch)
            inside = np.isfinite(patch).view(np.uint8)
            found.append(Outline(person, body, np.s_[y0:y1, x0:x1], inside, z_m, lens.fx / z_m))
    return sorted(found, key=lambda outline: outline.z_m)


def occupied_cells(grid: MaskGrid, shown: Sequence[Outline]) -> NDArray[np.bool_]:
    """The cells in and round the volumes."""
    cells = np.zeros(grid.room_m.shape, np.uint8)
    for outline in shown:
        side = 2 * round(PRIOR.occupied_m * outline.cells_per_m) + 1
        cells[outline.window] |= cv2.dilate(outline.inside, np.ones((side, side), np.uint8))
    return cells.view(bool)


class Prior:
    """For one picture. `own` are the camera's own points, and `others` the changed ones of each other camera."""

    def __init__(self, grid: MaskGrid, own: FramePoints | None, others: Sequence[FramePoints]) -> None:
        self._grid, self._own = grid, own
        self._seen = None if own is None else self._drawn([own])[1]
        self._others = others
        self._things_m, _ = self._drawn([points.only(points.owners == NOBODY) for points in others])

    def claims(self, shown: Sequence[Outline], changed: Plane) -> list[PixelClaim]:
        """`changed` is the chance that a cell's colour is not the empty room's."""
        chances, covered = [], np.zeros(self._grid.room_m.shape, np.float32)
        for outline in shown:
            inferred = self._inferred(outline, covered[outline.window], changed[outline.window])
            chances.append(expit(self._measured(outline, inferred)))
            covered[outline.window] += chances[-1]
        return [
            PixelClaim(
                outline.window,
                np.log((chance + PRIOR.least) / (1 - covered[outline.window]).clip(PRIOR.nobody)),
                outline.cells_per_m,
            )
            for outline, chance in zip(shown, chances, strict=True)
        ]

    def _measured(self, outline: Outline, log_odds: Plane) -> Plane:
        """The camera's own readings take the place of those inferred log-odds, as far as there are any."""
        if self._own is None or self._seen is None or not len(self._own.owners):
            return log_odds
        votes, known = self._votes(outline, self._own, self._seen[outline.window])
        fine, coarse = (
            (_blurred(votes, scale_m * outline.cells_per_m), _blurred(known, scale_m * outline.cells_per_m))
            for scale_m in (PRIOR.fine_m, PRIOR.coarse_m)
        )
        return PRIOR.fine * fine[0] + PRIOR.coarse * coarse[0] + (1 - (fine[1] + coarse[1]) / 2) * log_odds

    def _votes(self, outline: Outline, points: FramePoints, seen: NDArray[np.int32]) -> tuple[Plane, Plane]:
        """The camera's own readings: from -1 to 1 for whether each is of this person, and 1 where there is one."""
        known = (seen >= 0).astype(np.float32)
        votes, own = -known, (points.owners.take(seen) == outline.person) & (seen >= 0)
        votes[own] = _belonging(points.only(seen[own]), outline.body)
        return votes, known

    def _inferred(self, outline: Outline, covered: Plane, changed: Plane) -> Plane:
        """From the volume and the other cameras' points, less what hides them."""
        window, scale = outline.window, outline.cells_per_m
        inward, outward = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in (outline.inside, 1 - outline.inside))
        log_odds = ((inward - outward) / (PRIOR.outline_m * scale)).clip(PRIOR.outside, PRIOR.inside)
        clouds = [points.only(points.owners == outline.person) for points in self._others]
        clouds = [points.only(_belonging(points, outline.body) > 0) for points in clouds]
        if any(len(points.owners) for points in clouds):
            cloud = (self._drawn(clouds, window)[1] >= 0).view(np.uint8)
            cloud = cv2.morphologyEx(cloud, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
            log_odds += PRIOR.cloud * _blurred(cloud.astype(np.float32), PRIOR.fine_m * 2 * scale) + PRIOR.no_cloud
        behind_room = (self._grid.room_m[window] < outline.z_m - PRIOR.before_m).astype(np.float32)
        behind_room *= 1 - PRIOR.moved * changed  # an open rack's points close its gaps, and furniture is moved
        behind_things = (self._things_m[window] < outline.z_m).astype(np.float32)
        clear = (1 - PRIOR.room_hides * behind_room) * (1 - PRIOR.things_hide * behind_things)
        chance = expit(log_odds) * _blurred(clear, PRIOR.fine_m * scale) * (1 - PRIOR.people_hide * covered)
        chance = chance.clip(0.004, 0.99)
        return np.log(chance / (1 - chance))

    def _drawn(self, clouds: Sequence[FramePoints], window: Window | None = None) -> tuple[Plane, NDArray[np.int32]]:
        """Each cell's depth, and the number within its cloud of the nearest point; -1 for none."""
        lens = self._grid.lens
        rows, columns = window or np.s_[0 : lens.height, 0 : lens.width]
        parameters = lens.parameters.copy()
        parameters[2:4] -= columns.start, rows.start
        z_m = np.full((rows.stop - rows.start, columns.stop - columns.start), np.inf, np.float32)
        drawn = np.full(z_m.shape, -1, np.int32)
        for points in clouds:
            numbers = np.arange(len(points.owners), dtype=np.int32)
            draw_points(points.world_m, numbers, self._grid.camera_from_world, parameters, z_m, drawn)
        return z_m, drawn


def _belonging(points: FramePoints, body: NDArray[np.float64]) -> Plane:
    """From -1 to 1: whether each of the points that a body owns is of the person, or of what they carry or push."""
    votes = np.interp(points.outside_m, [PRIOR.sure_m, 2 * PRIOR.even_m - PRIOR.sure_m], [1, -1])
    if body[TOP] > PRIOR.upright_m:
        x_m, y_m, z_m, _ = points.world_m.T
        at_hand = (PRIOR.at_hand[0] < z_m / body[TOP]) & (z_m / body[TOP] < PRIOR.at_hand[1])
        aside_m = np.hypot(x_m - body[X], y_m - body[Y]) * at_hand
        votes = np.minimum(votes, np.interp(aside_m, PRIOR.trunk_m, [1, 0]))
    return votes.astype(np.float32)


def _blurred(plane: Plane, sigma: float) -> Plane:
    """Two passes of a box filter, whose cost does not grow with the width."""
    if sigma < 2:
        return cv2.GaussianBlur(plane, (0, 0), max(sigma, 0.5))
    side = 2 * round(1.22 * sigma - 0.4) + 1
    return cv2.blur(cv2.blur(plane, (side, side)), (side, side))
