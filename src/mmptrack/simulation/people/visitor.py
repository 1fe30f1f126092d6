"""What a person does with their time. Each activity is a generator that yields once for each step of the crowd."""

from collections.abc import Generator, Iterator, Mapping
from itertools import islice

import numpy as np

from mmptrack.simulation.chance import one_of, pick
from mmptrack.simulation.people.bodies import STILLNESS, BodyBank, Movement, fidget, holding
from mmptrack.simulation.people.ground import direction, heading_of, unit
from mmptrack.simulation.people.luggage import CART_AHEAD_M
from mmptrack.simulation.people.performance import FADE_S, Act, Persona
from mmptrack.simulation.people.postures import stand
from mmptrack.simulation.people.skeleton import Array
from mmptrack.simulation.people.steering import RADIUS_M, STEP_S
from mmptrack.simulation.people.venue import Venue
from mmptrack.simulation.world import Seat

Activity = Iterator[None]
Attempt = Generator[None, None, bool]

_BROWSING = {"stand": 4.0, "reach": 3, "reach_up": 1.5, "bend": 2, "crouch": 1.3, "kneel": 0.3}
_PAUSING = {"stand": 6.0, "talk": 2, "bend": 0.7, "crouch": 0.5}
_LOW = ("bend", "crouch", "kneel")
_CART_RADIUS_M = 0.38
_PATIENCE_S = 2.5
_COMPANY_M = 1.2


class Visitor:
    def __init__(self, index: int, looks: Persona, venue: Venue, bodies: BodyBank, rng: np.random.Generator) -> None:
        self.index, self.looks, self.venue, self.bodies, self.rng = index, looks, venue, bodies, rng
        self.crowd = venue.crowd
        self.pace_m_s = rng.uniform(0.75, 1.45)
        self.radius_m = RADIUS_M
        if looks.luggage and looks.luggage.kind == "cart":
            self.pace_m_s, self.radius_m = 0.7 * self.pace_m_s, _CART_RADIUS_M
            self.crowd.cart[index], self.crowd.ahead_m[index] = True, CART_AHEAD_M
            self.crowd.front_radius_m[index] = _CART_RADIUS_M
        self.cues: list[Act] = []
        self.approachable = False  # may be drawn out of the present activity
        self.group = 0  # from 1; 0 for someone who came alone
        self.activity: Activity = iter(())
        self._at_ease()

    @property
    def position(self) -> Array:
        return self.crowd.position[self.index]

    def appear(self, spots: Array) -> bool:
        """At one of the spots, if any has room."""
        points, headings_rad = self.rng.choice(spots, 60), self.rng.uniform(-np.pi, np.pi, 60)
        fronts = points + self.crowd.ahead_m[self.index] * direction(headings_rad)
        room_m = np.minimum(self.crowd.room_m(points), self.crowd.room_m(fronts)) - self.radius_m
        room_m[self.venue.ground.clearance_m(fronts) < self.radius_m - 0.02] = -1
        best = np.minimum(room_m, 0.6).argmax()
        if room_m[best] > 0.02:
            self._put(np.append(points[best], headings_rad[best]))
        return bool(room_m[best] > 0.02)

    def freeze(self) -> None:
        """Sit or stand in one place for good."""
        seats = [seat for seat in self.venue.vacant_seats() if not seat.lying]
        if seats:
            self.begin_seated(one_of(self.rng, seats), np.inf, still=True)
        elif self.appear(self._choose_spot(0.25, 0.45)[None]):
            self.cues = [Act(self.venue.time_s, "stand", fidget(self.rng, stand(self.rng), STILLNESS))]
            self.crowd.rooted[self.index] = True
            self.activity = self._wait(np.inf)

    def begin_seated(self, seat: Seat, duration_s: float, still: bool = False) -> None:
        movement, place, hips_m = self.bodies.take_seat(self.rng, self.looks.figure, seat, still)
        self.cues = [Act(self.venue.time_s, "sit", movement, hips_m)]
        self._put(place)
        self._root(0.35)
        self.crowd.at_seat[self.index] = True
        self.venue.claimed.append(seat)
        self.activity = self._stay_and_rise(seat, duration_s)

    def stroll(self) -> Activity:
        self.approachable = True
        yield from self._walk(self._choose_spot(0.45, np.inf))
        if self.rng.random() < 0.5:
            yield from self._do(_PAUSING, self.rng.uniform(1.5, 5))

    def browse(self) -> Activity:
        self.approachable = True
        if (yield from self._walk(self._choose_spot(0.3, 0.55))):
            if not self.crowd.cart[self.index]:
                self.crowd.facing_rad[self.index] = heading_of(-self.venue.ground.away(self.position[None]))[0]
            yield from self._wait(0.6)
            for _ in range(self.rng.integers(1, 3)):
                yield from self._do(_BROWSING, self.rng.uniform(2, 4.5))

    def sit(self, seat: Seat) -> Activity:
        self.venue.claimed.append(seat)
        if not (yield from self._walk(self.venue.approaches[seat])):
            self.venue.claimed.remove(seat)
            return
        movement, place, hips_m = self.bodies.take_seat(self.rng, self.looks.figure, seat)
        self.crowd.at_seat[self.index], self.crowd.facing_rad[self.index] = True, place[2]
        if (yield from self._shuffle(place[:2], 0.3)):
            self._cue("lie" if seat.lying else "sit", movement, hips_m)
            self.crowd.rooted[self.index] = True
            settled = yield from self._shuffle(place[:2], 0.02)
            self._root(0.35)
            yield from self._stay_and_rise(seat, self.rng.uniform(6, 25) * settled)
        else:
            yield from self._stay_and_rise(seat, 0)

    def leave(self) -> Activity:
        exits = self.venue.exits
        if (yield from self._walk(self.rng.choice(exits), within_m=0.25)):
            self.crowd.present[self.index] = False
            yield from self._wait(self.rng.uniform(3, 12))
            while not self.appear(exits):
                yield from self._wait(1)
        yield from self._walk(self._choose_spot(0.45, np.inf))

    def queue_behind(self, other: "Visitor") -> Activity:
        heading_rad = self.crowd.heading_rad[other.index]
        spot = other.position - self.rng.uniform(0.5, 0.8) * direction(heading_rad)
        if (yield from self._walk(self.venue.routes.points[self.venue.routes.tree.query(spot)[1]])):
            self.crowd.facing_rad[self.index] = heading_rad
            yield from self._do({"stand": 1}, self.rng.uniform(3, 7))

    def meet(self, host: "Visitor") -> Activity:
        """Walk up to someone, perhaps shake hands, talk, and perhaps walk on together."""
        host.approachable, host.activity = False, host._attend(self)
        if (yield from self._walk(host.position.copy(), within_m=self.rng.uniform(0.75, 1.1))):
            for one, other in ((self, host), (host, self)):
                self.crowd.facing_rad[one.index] = heading_of(other.position - one.position)
            host.activity = host._wait(np.inf)
            if not (self.looks.luggage or host.looks.luggage) and self.rng.random() < 0.5:
                for one in (self, host):
                    one._cue("handshake", fidget(self.rng, holding(stand(self.rng), "handshake")))
                yield from self._wait(2.5)
            for one in (self, host):
                one._cue("talk", self.bodies.movement(self.rng, "talk"))
            yield from self._wait(self.rng.uniform(2, 6))
            if self.rng.random() < 0.6:
                host.activity = host._accompany(self)
                yield from self._walk(self._choose_spot(0.6, np.inf), pace=0.75)
        host.activity = iter(())

    def keep_company(self, leader: "Visitor") -> Activity:
        """For good: walk beside them, wait near them, and catch up when left behind."""
        while True:
            if np.hypot(*(leader.position - self.position)) > _COMPANY_M:
                goal = self.venue.routes.points[self.venue.routes.tree.query(leader.position)[1]]
                yield from islice(self._walk(goal, within_m=0.6, pace=1.5 / self.pace_m_s), round(1 / STEP_S))
            elif np.hypot(*self.crowd.velocity[leader.index]) > 0.2:
                yield from islice(self._accompany(leader), round(1 / STEP_S))
            else:
                self.crowd.facing_rad[self.index] = heading_of(leader.position - self.position)
                yield from self._wait(0.3)
            yield

    def _attend(self, guest: "Visitor") -> Activity:
        self._at_ease()
        while True:
            self.crowd.facing_rad[self.index] = heading_of(guest.position - self.position)
            yield from self._wait(0.5)

    def _accompany(self, leader: "Visitor") -> Activity:
        """At their side, or behind them where the way is narrow."""
        self._at_ease()
        crowd = self.crowd
        while True:
            places = leader.position + 0.55 * direction(
                crowd.heading_rad[leader.index] + np.pi * np.array([0.5, 1.5, 1])
            )
            cramped = self.venue.ground.clearance_m(places) < 0.25
            place = places[(np.hypot(*(places - self.position).T) + 3 * cramped + (0, 0, 1.2)).argmin()]
            wish = crowd.velocity[leader.index] + 1.2 * (place - self.position)
            crowd.wish[self.index] = unit(wish) * min(np.hypot(*wish), 1.4)
            yield

    def _walk(self, goal: Array, within_m: float = 0.15, pace: float = 1.0) -> Attempt:
        """Someone who is held up tries another way once, then gives up."""
        self._at_ease()
        speed_m_s = pace * self.pace_m_s * self.rng.uniform(0.85, 1.15)
        for _ in range(2):
            route = self.venue.routes.between(self.position, goal, self.crowd.standing(self.index), self.radius_m)
            passed, since_s = 0, self.venue.time_s
            while self.venue.time_s - since_s < _PATIENCE_S:
                left_m = np.hypot(*(goal - self.position))
                if left_m < within_m and len(route) - passed < 10 + 15 * within_m:
                    self.crowd.wish[self.index] = 0
                    return True
                if onward := int(np.hypot(*(route[passed : passed + 10] - self.position).T).argmin()):
                    passed, since_s = passed + onward, self.venue.time_s
                toward = unit(route[min(passed + 6, len(route) - 1)] - self.position)
                # People turn before they set off.
                aligned = np.clip(0.6 + toward @ direction(self.crowd.heading_rad[self.index]), 0.3, 1)
                self.crowd.wish[self.index] = toward * min(aligned * speed_m_s, 0.3 + abs(left_m - within_m))
                yield
            if self.crowd.cart[self.index]:
                yield from self._back_up()
        return False

    def _back_up(self) -> Activity:
        """Pull a wedged cart free."""
        heading_rad = self.crowd.heading_rad[self.index]
        self.crowd.facing_rad[self.index] = heading_rad
        self.crowd.wish[self.index] = -0.4 * direction(heading_rad + self.rng.normal(0, 0.6))
        yield from [None] * round(1.5 / STEP_S)
        self._at_ease()

    def _shuffle(self, goal: Array, within_m: float) -> Attempt:
        """The last half metre to or from a seat."""
        for _ in range(round(4 / STEP_S)):
            left_m = np.hypot(*(goal - self.position))
            self.crowd.wish[self.index] = unit(goal - self.position) * min(1.5 * left_m, 0.55) * (left_m > within_m)
            if left_m <= within_m:
                return True
            yield
        return False

    def _stay_and_rise(self, seat: Seat, duration_s: float) -> Activity:
        yield from self._wait(duration_s)
        self._at_ease()
        while self.venue.ground.clearance_m(self.position) < RADIUS_M - 0.04:
            yield from self._shuffle(self.venue.approaches[seat], 0.03)
            yield
        self.crowd.at_seat[self.index] = False
        self.venue.claimed.remove(seat)
        yield from self._wait(0.4)

    def _do(self, actions: Mapping[str, float], duration_s: float) -> Activity:
        action = pick(self.rng, actions)
        head = self.position + 0.3 * direction(self.crowd.heading_rad[self.index])
        cramped = self.venue.ground.clearance_m(head) < 0.08 or self.crowd.room_m(head[None], self.index)[0] < RADIUS_M
        if self.looks.luggage or (action in _LOW and cramped):
            action = "stand"
        self._cue(action, self.bodies.movement(self.rng, action))
        self.approachable = action not in _LOW
        if action in _LOW:
            self._root(0.3)
        yield from self._wait(duration_s)
        if action in _LOW:
            self._cue("stand", fidget(self.rng, stand(self.rng)))
            yield from self._wait(0.7 * FADE_S)
            self.crowd.rooted[self.index], self.crowd.ahead_m[self.index] = False, 0

    def _wait(self, duration_s: float) -> Activity:
        self.crowd.wish[self.index] = 0
        end_s = self.venue.time_s + duration_s
        while self.venue.time_s < end_s:
            yield

    def _choose_spot(self, least_m: float, most_m: float) -> Array:
        """A vacant place with about this clearance, a short walk away."""
        spots = self.rng.choice(self.venue.spots, 60)
        clearance_m = self.venue.ground.clearance_m(spots) - (self.radius_m - RADIUS_M) * 1.5
        misfit = 20 * np.abs(clearance_m - np.clip(clearance_m, least_m, most_m))
        misfit += 10 * np.maximum(0.5 - self.crowd.room_m(spots), 0)
        misfit += 0.3 * np.abs(np.hypot(*(spots - self.position).T) - self.rng.uniform(2, 8))
        return spots[misfit.argmin()]

    def _put(self, place: Array) -> None:
        crowd, index = self.crowd, self.index
        crowd.position[index], crowd.heading_rad[index], crowd.velocity[index] = place[:2], place[2], 0
        crowd.present[index] = True

    def _root(self, ahead_m: float) -> None:
        self.crowd.rooted[self.index], self.crowd.ahead_m[self.index] = True, ahead_m

    def _at_ease(self) -> None:
        crowd, index = self.crowd, self.index
        crowd.rooted[index], crowd.facing_rad[index], crowd.wish[index] = False, np.nan, 0
        crowd.ahead_m[index] *= crowd.cart[index]
        self._cue("stand", fidget(self.rng, holding(stand(self.rng), self.looks.hold)))

    def _cue(self, action: str, movement: Movement, hips_m: float = 0.0) -> None:
        self.cues.append(Act(self.venue.time_s, action, movement, hips_m))
