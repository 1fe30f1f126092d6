"""Crowds as in the paper's recordings: people who walk about a room, use it, meet, leave and come back."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.simulation.chance import one_of, pick
from mmptrack.simulation.people.bodies import BodyBank, built_in_bodies
from mmptrack.simulation.people.luggage import make_luggage
from mmptrack.simulation.people.outfit import Outfit, choose_outfit
from mmptrack.simulation.people.performance import Performance, Persona
from mmptrack.simulation.people.steering import STEP_S
from mmptrack.simulation.people.venue import Venue
from mmptrack.simulation.people.visitor import Activity, Visitor
from mmptrack.simulation.world import Floor, Play, WorldState

_LEAD_IN_STEPS = 15
_ERRAND_S = 30.0  # in a play this long, someone is sure to set out for an exit
_CART_FLOOR_M2 = 8.0  # of wide floor, for each cart
_BESIDE_SPOTS = 600  # the nearest to a group's leader, among which the others start


def choreograph(
    floor: Floor,
    rng: np.random.Generator,
    count: int,
    duration_s: float,
    bodies: BodyBank | None = None,
    alike: bool = False,
    *,
    still: int = 0,
    carts: int | None = None,
    hard: bool = False,
    where: NDArray[np.bool_] | None = None,
    groups: Sequence[int] = (),
) -> Play:
    """`count` people with ids from 1, all in the room at time 0. Past `duration_s` nobody goes anywhere.

    `alike` dresses everyone the same, the first `still` people never move, the next `carts` push a cart, and `hard`
    has people seek each other out and come and go far more often. `where` marks the cells in which people have
    business, all by default. The last people form `groups` of those sizes, which keep together and never leave.
    """
    if not count:
        return lambda time_s: WorldState(())
    venue = Venue(floor, count, where)
    alone = count - sum(groups)
    members = [range(*ends) for ends in pairwise(accumulate(groups, initial=alone))]
    visitors = _cast(venue, rng, count, bodies or built_in_bodies(), alike, still, carts, members)
    if len(venue.exits) and duration_s >= _ERRAND_S and alone > still and not venue.crowd.cart[alone - 1]:
        visitors[alone - 1].activity = chain(visitors[alone - 1].activity, visitors[alone - 1].leave())
    steps = int(np.ceil(duration_s / STEP_S)) + 2
    paths, present = np.empty((count, steps, 3)), np.empty((count, steps), bool)
    # The play opens on people already under way.
    for step in range(-_LEAD_IN_STEPS, steps):
        venue.time_s = step * STEP_S
        for visitor in visitors:
            while next(visitor.activity, True):
                visitor.approachable = False
                visitor.activity = _next_activity(visitor, visitors, hard)
        venue.crowd.step()
        paths[:, max(step, 0)] = np.column_stack([venue.crowd.position, venue.crowd.heading_rad])
        present[:, max(step, 0)] = venue.crowd.present
    parts = [Performance(i + 1, one.looks, one.cues, paths[i], present[i]) for i, one in enumerate(visitors)]

    def play(time_s: float) -> WorldState:
        seen = [shown for part in parts if (shown := part.at(float(time_s)))]
        people = tuple(replace(person, group=visitors[person.id - 1].group) for person, _ in seen)
        return WorldState(people, tuple(prop for _, props in seen for prop in props))

    return play


def _cast(
    venue: Venue,
    rng: np.random.Generator,
    count: int,
    bodies: BodyBank,
    alike: bool,
    still: int,
    carts: int | None,
    groups: Sequence[range],
) -> list[Visitor]:
    venue.time_s = -_LEAD_IN_STEPS * STEP_S
    uniform = choose_outfit(rng, feminine=False) if alike else None
    if carts is None:
        wide_m2 = len(venue.ground.places(0.55)) * venue.ground.floor.cell_m**2
        alone = count - sum(map(len, groups))
        carts = min(int(wide_m2 / _CART_FLOOR_M2), rng.binomial(alone - min(still, alone), 0.08))
    visitors = []
    for index in range(count):
        carried = pick(rng, {"": 16, "basket": 2, "box": 0.7, "suitcase": 0.5})
        kind = "" if index < still else "cart" if index < still + carts else carried
        visitors.append(Visitor(index, _looks(rng, bodies, uniform, kind), venue, bodies, rng))
    for visitor in visitors[:still]:
        visitor.freeze()
    for number, members in enumerate(groups, 1):
        leader = visitors[members[0]]
        for visitor in (visitors[index] for index in members):
            visitor.group = number
            if visitor is leader:
                any(visitor.appear(venue.spots) for _ in range(20))
            else:
                visitor.appear(venue.spots[np.hypot(*(venue.spots - leader.position).T).argsort()[:_BESIDE_SPOTS]])
                visitor.activity = visitor.keep_company(leader)
    for visitor in (each for each in visitors[still:] if not each.group):
        seats = [seat for seat in venue.vacant_seats() if not seat.lying]
        if seats and not visitor.looks.luggage and rng.random() < 0.15:
            visitor.begin_seated(one_of(rng, seats), rng.uniform(4, 20))
    for visitor in visitors:
        if not (venue.crowd.present[visitor.index] or any(visitor.appear(venue.spots) for _ in range(20))):
            raise MmptrackError(f"{count} people do not fit in the simulated room. Ask for fewer, or a larger room.")
    return visitors


def _looks(rng: np.random.Generator, bodies: BodyBank, uniform: Outfit | None, luggage: str) -> Persona:
    figure = bodies.figure(rng, child=not (uniform or luggage) and rng.random() < 0.08, outfit=uniform)
    hold = pick(rng, {"hanging": 14, "pockets": 2, "reading": 1.5, "phoning": 1, "behind": 0.5})
    return Persona(figure, bodies.stride(rng), make_luggage(rng, luggage) if luggage else None, hold)


def _next_activity(visitor: Visitor, everyone: list[Visitor], hard: bool) -> Activity:
    venue, rng, crowd = visitor.venue, visitor.rng, visitor.crowd
    near = np.hypot(*(crowd.position - visitor.position).T) < 6
    free = [other for other in everyone if other.approachable and not (other.group or crowd.cart[other.index])]
    others = [other for other in free if near[other.index]]
    waiting = [other for other in others if not crowd.wish[other.index].any()]
    seats = [] if visitor.looks.luggage else venue.vacant_seats()
    on_foot, eager = not crowd.cart[visitor.index], 3 if hard else 1
    may_leave = len(venue.exits) > 0 and venue.time_s > 2 and on_foot and not visitor.group
    activity = pick(
        rng,
        {
            "stroll": 4,
            "browse": 4,
            "sit": 1.3 * bool(seats),
            "meet": 1.0 * eager * (on_foot and bool(others)),
            "queue": 0.8 * eager * (on_foot and bool(waiting)),
            "leave": (1.5 if hard else 0.8) * may_leave,
        },
    )
    if activity == "sit":
        return visitor.sit(one_of(rng, seats))
    if activity == "meet":
        return visitor.meet(one_of(rng, others))
    if activity == "queue":
        return visitor.queue_behind(one_of(rng, waiting))
    return {"stroll": visitor.stroll, "browse": visitor.browse, "leave": visitor.leave}[activity]()
