"""A room as its visitors know it: where to stroll, browse, sit and leave."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from mmptrack.simulation.people.ground import Ground, direction
from mmptrack.simulation.people.routes import Routes
from mmptrack.simulation.people.skeleton import Array
from mmptrack.simulation.people.steering import Crowd
from mmptrack.simulation.world import Floor, Seat

_OFF_EXITS_M = 1.8
_SEAT_REACH_M = 0.85
_SEATS_APART_M = 0.55


class Venue:
    def __init__(self, floor: Floor, count: int, where: NDArray[np.bool_] | None) -> None:
        self.ground = Ground(floor)
        self.routes = Routes(self.ground)
        self.crowd = Crowd(self.ground, count)
        self.time_s = 0.0
        points = self.routes.points
        distances_m, nearest = self.routes.tree.query(np.reshape(floor.exits, (-1, 2)))
        self.exits = points[nearest[distances_m < 0.3]]
        inside = cdist(points, self.exits).min(axis=1, initial=np.inf) > _OFF_EXITS_M
        if where is not None:
            cells = ((points - floor.origin_m) / floor.cell_m).astype(int)
            inside &= where[cells[:, 0], cells[:, 1]]
        self.spots = points[inside] if inside.any() else points
        self.approaches = {seat: way for seat in floor.seats if (way := self._approach(seat)) is not None}
        self.claimed: list[Seat] = []

    def vacant_seats(self) -> list[Seat]:
        return [
            seat
            for seat in self.approaches
            if all(
                np.hypot(seat.x_m - other.x_m, seat.y_m - other.y_m) > _SEATS_APART_M + 0.6 * (seat.lying + other.lying)
                for other in self.claimed
            )
        ]

    def _approach(self, seat: Seat) -> Array | None:
        """Where one stands before sitting down: in front if there is room, else beside it."""
        offsets, ahead = self.spots - (seat.x_m, seat.y_m), direction(seat.heading_rad)
        reach_m = _SEAT_REACH_M + 0.3 * seat.lying
        near = np.flatnonzero((np.hypot(*offsets.T) < reach_m) & (offsets @ ahead > -0.3))
        return self.spots[near[np.hypot(*(offsets[near] - 0.3 * ahead).T).argmin()]] if len(near) else None
