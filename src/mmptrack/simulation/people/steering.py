"""Steering with collision avoidance: one time step of a crowd of discs."""

import numpy as np
from scipy.spatial.distance import cdist

from mmptrack.simulation.people.ground import Ground, direction, heading_of, unit
from mmptrack.simulation.people.skeleton import Array

STEP_S = 0.1
RADIUS_M = 0.22
_OFF_FURNITURE_M = 0.19
_SLACK_M = 0.02
_INERTIA_S = 0.35
_FORESIGHT_S = 2.0
_TURN_RAD_S = 2.8
_CART_TURN_RAD_S = 1.1


class Crowd:
    """Each person is a disc, with a second one in front for a cart, knees or a lowered head."""

    def __init__(self, ground: Ground, count: int) -> None:
        self.ground = ground
        self.position = np.zeros((count, 2))
        self.velocity = np.zeros((count, 2))
        self.heading_rad = np.zeros(count)
        self.present = np.zeros(count, bool)
        # What each person means to do.
        self.wish = np.zeros((count, 2))  # a velocity
        self.facing_rad = np.full(count, np.nan)  # NaN: the way they walk
        self.rooted = np.zeros(count, bool)  # cannot be nudged aside
        self.at_seat = np.zeros(count, bool)  # may overlap furniture
        self.cart = np.zeros(count, bool)
        self.ahead_m = np.zeros(count)  # of the second disc
        self.front_radius_m = np.full(count, RADIUS_M)

    def step(self) -> None:
        position, heading_rad = self.position.copy(), self.heading_rad.copy()
        overlap_m = self._overlap_m()
        self.velocity += (self._dodging() - self.velocity) * STEP_S / _INERTIA_S
        self.position += self.velocity * STEP_S
        self._turn()
        for _ in range(3):
            self._separate()
        self.position = position + _at_most(self.position - position, (_length(self.velocity) + 0.3) * STEP_S)
        # Whoever would end up deeper in anything stays put, so no overlap can ever grow.
        held = ~self.present
        while True:
            self.position[held], self.heading_rad[held] = position[held], heading_rad[held]
            worse = ~held & (self._overlap_m() > np.maximum(overlap_m, _SLACK_M) + 1e-9).any(axis=1)
            if not worse.any():
                break
            held |= worse
        self.velocity = (self.velocity + (self.position - position) / STEP_S) / 2

    def room_m(self, points: Array, but: int = -1) -> Array:
        """From each point (n, 2) to the edge of the nearest person or cart."""
        centres, radii_m = self._discs()
        others = np.tile(self.present & (np.arange(len(self.present)) != but), 2)
        return (cdist(points, centres[others]) - radii_m[others]).min(axis=1, initial=np.inf)

    def standing(self, but: int) -> Array:
        still = self.present & (_length(self.velocity) < 0.25)
        still[but] = False
        return np.concatenate([self.position[still], self._fronts()[still & (self.ahead_m > 0)]])

    def _fronts(self) -> Array:
        return self.position + self.ahead_m[:, None] * direction(self.heading_rad)

    def _discs(self) -> tuple[Array, Array]:
        radii_m = np.concatenate([np.full(len(self.position), RADIUS_M), self.front_radius_m])
        return np.concatenate([self.position, self._fronts()]), radii_m

    def _into_people_m(self, centres: Array, radii_m: Array) -> Array:
        apart = np.outer(self.present, self.present) & ~np.eye(len(self.present), dtype=bool)
        return np.maximum(radii_m[:, None] + radii_m - cdist(centres, centres), 0) * np.tile(apart, (2, 2))

    def _into_furniture_m(self, centres: Array) -> Array:
        needed_m = np.concatenate([np.full(len(self.cart), _OFF_FURNITURE_M), self.front_radius_m])
        bound = np.concatenate([~self.at_seat, self.cart])
        return np.maximum(needed_m - self.ground.clearance_m(centres), 0) * bound

    def _overlap_m(self) -> Array:
        """A row for each person: how deep either disc is in each other disc, and in furniture."""
        centres, radii_m = self._discs()
        depths_m = np.column_stack([self._into_people_m(centres, radii_m), self._into_furniture_m(centres)])
        return np.hstack(np.split(depths_m, 2))

    def _dodging(self) -> Array:
        """The wished velocities, bent away from collisions that can be foreseen. Head on, all keep right."""
        centres, radii_m = self._discs()
        offsets = centres - self._fronts()[:, None]
        closing = self.wish[:, None] - np.tile(self.velocity, (2, 1))
        soon_s = (offsets * closing).sum(axis=2) / ((closing**2).sum(axis=2) + 1e-3)
        misses = offsets - soon_s[..., None] * closing + 0.05 * unit(closing)[..., ::-1] * (-1, 1)
        urgency = np.maximum(1 - _length(misses) / (self.front_radius_m[:, None] + radii_m + 0.25), 0)
        urgency *= np.where(soon_s > 0, np.maximum(1 - soon_s / _FORESIGHT_S, 0), 0)
        urgency *= np.tile(self.present & ~np.eye(len(self.present), dtype=bool), 2)
        speed = _length(self.wish)
        swerve = (urgency[..., None] * unit(misses)).sum(axis=1) * (speed * ~self.at_seat)[:, None]
        return _at_most(self.wish - _at_most(swerve, 0.9 * speed), speed * (1 - 0.45 * urgency.max(axis=1)))

    def _turn(self) -> None:
        going = self.velocity + 0.3 * self.wish
        wanted_rad = np.where(_length(self.wish) > 0.1, heading_of(going), self.heading_rad)
        wanted_rad = np.where(np.isnan(self.facing_rad), wanted_rad, self.facing_rad)
        off_rad = (wanted_rad - self.heading_rad + np.pi) % (2 * np.pi) - np.pi
        most_rad = np.where(self.cart, _CART_TURN_RAD_S, _TURN_RAD_S) * STEP_S
        self.heading_rad += np.clip(0.5 * off_rad, -most_rad, most_rad)

    def _separate(self) -> None:
        centres, radii_m = self._discs()
        count = len(self.position)
        depths_m = self._into_people_m(centres, radii_m)
        mine, theirs = np.nonzero(depths_m)
        pushes = self._into_furniture_m(centres)[:, None] * self.ground.away(centres)
        np.add.at(pushes, mine, 0.4 * depths_m[mine, theirs, None] * unit(centres[mine] - centres[theirs]))
        # A push on the side of a cart partly swings it round, and partly moves its owner aside.
        sideways = direction(self.heading_rad + np.pi / 2)
        swing_m = 0.35 * (pushes[count:] * sideways).sum(axis=1) * self.cart
        self.heading_rad += np.clip(swing_m, -0.06, 0.06) / np.maximum(self.ahead_m, RADIUS_M)
        self.position += (pushes[:count] + pushes[count:] - swing_m[:, None] * sideways) * ~self.rooted[:, None]


def _length(vectors: Array) -> Array:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def _at_most(vectors: Array, lengths: Array) -> Array:
    return vectors * np.minimum(lengths / (_length(vectors) + 1e-9), 1)[:, None]
