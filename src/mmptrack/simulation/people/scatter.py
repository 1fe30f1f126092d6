"""People in random places and postures: cheap, varied scenes to train on."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from mmptrack.simulation.chance import one_of, pick
from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.bodies import BodyBank, Movement, built_in_bodies, fidget, holding
from mmptrack.simulation.people.body import Figure
from mmptrack.simulation.people.ground import Ground, direction, heading_of
from mmptrack.simulation.people.luggage import Luggage, make_luggage
from mmptrack.simulation.people.postures import POSTURES
from mmptrack.simulation.people.skeleton import Array, Pose
from mmptrack.simulation.world import Floor, Mesh, Person, Play, Seat, WorldState

# fmt: off
_ACTIONS = {
    "walk": 26, "stand": 17, "talk": 6, "sit": 21, "bend": 7, "crouch": 4.5, "kneel": 2.5, "reach": 4, "reach_up": 4,
    "kick": 1.5, "lunge": 1.5, "sit_on_floor": 3, "lie": 3, "run": 1, "dance": 1, "rise": 1.5,
}
# fmt: on
_UPRIGHT = ("walk", "stand", "talk")
_LUGGAGE = {"cart": 3.0, "basket": 3, "box": 2, "suitcase": 1.5}
_CHILD_SHARE = 0.12
_TRIES = 48
_CORE = [bones.PELVIS, bones.RIBS, bones.CHEST, bones.HEAD, *bones.SHIN, *bones.FOOT]
_CORES_APART_M = 0.23
_TORSOS_APART_M = 0.28
# A companion's (distance from, to; bearing; heading), relative to the person joined. Angles are in half turns.
_COMPANY = {
    "beside": (0.4, 0.7, 0.5, 0),
    "arm round": (0.36, 0.46, 0.5, 0),
    "queue": (0.36, 0.75, 1, 0),
    "facing": (0.5, 1.0, 0, 1),
    "handshake": (0.7, 0.9, 0, 1),
    "hugging": (0.29, 0.38, 0, 1),
}


@dataclass(frozen=True)
class _Extra:
    """Someone who stays in one place."""

    figure: Figure
    action: str
    movement: Movement
    place: Array  # x, y, heading
    hips_m: float = 0.0  # on a seat; 0 on the floor
    luggage: Luggage | None = None

    def at(self, time_s: float) -> tuple[Mesh, Array, list[Mesh]]:
        body, joints = self.figure.posed(self.movement(time_s), self.place, self.hips_m, float(self.hips_m > 0))
        return body, joints, [self.luggage.carried(joints, self.place)] if self.luggage else []


def scatter(
    floor: Floor,
    rng: np.random.Generator,
    count: int,
    bodies: BodyBank | None = None,
    where: NDArray[np.bool_] | None = None,
) -> Play:
    """`count` people, or as many as fit, on or beside the cells `where`. As time passes they only fidget."""
    scene = _Scene(floor, rng, bodies or built_in_bodies(), where)
    for _ in range(count):
        scene.add_person()
    unattended = [mesh for _ in range(rng.poisson(0.7)) for mesh in scene.leave_luggage()]
    extras = tuple(scene.extras)

    def play(time_s: float) -> WorldState:
        people, props = [], list(unattended)
        for number, extra in enumerate(extras, 1):
            body, _, luggage = extra.at(time_s)
            people.append(Person(number, body, float(extra.place[0]), float(extra.place[1]), extra.action))
            props += luggage
        return WorldState(tuple(people), tuple(props))

    return play


class _Scene:
    def __init__(
        self, floor: Floor, rng: np.random.Generator, bodies: BodyBank, where: NDArray[np.bool_] | None
    ) -> None:
        self.ground, self.rng, self.bodies = Ground(floor), rng, bodies
        if where is not None and not len(self.ground.places(0.2, where=where)):
            where = None
        self.open, self.edges = self.ground.places(0.12, where=where), self.ground.places(0.1, 0.4, where)
        self.seats = [seat for seat in floor.seats if where is None or self._near_open(seat)]
        self.sociability = rng.uniform(0.1, 0.6)
        self.extras: list[_Extra] = []
        self.taken = np.full((1, 3), np.inf)  # points within people and luggage

    def add_person(self) -> None:
        rng = self.rng
        figure = self.bodies.figure(rng, child=rng.random() < _CHILD_SHARE)
        for _ in range(8):
            action = pick(rng, _ACTIONS)
            seats = [seat for seat in self.seats if action == ("lie" if seat.lying else "sit")]
            if seats and (action == "sit" or rng.random() < 0.7):
                if self._seat(figure, action, one_of(rng, seats)):
                    return
            elif action != "sit" and len(self.open) and self._stand(figure, action):
                return

    def leave_luggage(self) -> list[Mesh]:
        if not len(self.open):
            return []
        mesh = make_luggage(self.rng, pick(self.rng, _LUGGAGE)).mesh
        place = self._claim(self._anywhere(), mesh.vertices, _filling(mesh))
        return [] if place is None else [mesh.placed(*place)]

    def _near_open(self, seat: Seat) -> bool:
        return bool(np.abs(self.open - (seat.x_m, seat.y_m)).max(axis=1).min() < 1)

    def _seat(self, figure: Figure, action: str, seat: Seat) -> bool:
        movement, place, hips_m = self.bodies.take_seat(self.rng, figure, seat)
        core = figure.posed(movement(0), hips_m=hips_m, seated=1)[1][_CORE]
        if self._claim(place[None], np.empty((0, 3)), core) is None:
            return False
        self.seats.remove(seat)
        self.extras.append(_Extra(figure, action, movement, place, hips_m))
        return True

    def _stand(self, figure: Figure, action: str) -> bool:
        rng = self.rng
        action = action if action in self.bodies.clips or action in POSTURES else "walk"
        pose, luggage, company = self._pose(action), None, ""
        if self.extras and rng.random() < self.sociability:
            friend = int(rng.integers(len(self.extras)))
            company = pick(rng, dict.fromkeys(_COMPANY, 1.0) | {"beside": 3, "queue": 2, "facing": 2})
            places = self._with(self.extras[friend], company)
        else:
            places = self._by_an_edge() if len(self.edges) and rng.random() < 0.3 else self._anywhere()
        touching = company in ("arm round", "handshake", "hugging") and action in _UPRIGHT
        if touching:
            pose = holding(pose, company)
        elif action in _UPRIGHT and figure.height_m > 1.4 and rng.random() < 0.2:
            luggage = make_luggage(rng, pick(rng, _LUGGAGE))
            pose = holding(pose, luggage.kind)
        elif action == "walk" and rng.random() < 0.25:
            pose = holding(pose, pick(rng, {"reading": 2, "phoning": 1, "pockets": 2}))

        extra = _Extra(figure, action, fidget(rng, pose, 0.7), np.zeros(3), luggage=luggage)
        body, joints, props = extra.at(0)
        # Hands may reach over a table or into a shelf.
        trunk = figure.weights[: figure.solid : 9, bones.FOREARM + bones.HAND].sum(axis=1) < 0.5
        outline = np.concatenate([body.vertices[: figure.solid : 9][trunk], *(prop.vertices[::3] for prop in props)])
        place = self._claim(places, outline, np.concatenate([joints[_CORE], *map(_filling, props)]))
        if place is None:
            return False
        if touching and company != "arm round":
            self._respond(friend, company)
        self.extras.append(replace(extra, place=place))
        return True

    def _pose(self, action: str) -> Pose:
        if action == "walk" and (action not in self.bodies.clips or self.rng.random() < 0.5):
            return self.bodies.stride(self.rng).pose(self.rng.uniform(0, 100))
        return self.bodies.movement(self.rng, action)(0)

    def _respond(self, index: int, hold: str) -> None:
        friend = self.extras[index]
        if friend.action in _UPRIGHT and not friend.luggage:
            self.extras[index] = replace(friend, movement=lambda time_s: holding(friend.movement(time_s), hold))

    def _anywhere(self) -> Array:
        points = self.open[self.rng.integers(len(self.open), size=_TRIES)]
        points = points + self.rng.uniform(-0.5, 0.5, points.shape) * self.ground.floor.cell_m
        return np.column_stack([points, self.rng.uniform(-np.pi, np.pi, _TRIES)])

    def _by_an_edge(self) -> Array:
        """Facing a wall or a shelf, backed against it or alongside it: the tightest places first."""
        points = self.edges[self.rng.integers(len(self.edges), size=_TRIES)]
        points = points[np.argsort(self.ground.clearance_m(points))]
        turn_rad = np.pi * pick(self.rng, {0: 3, 1: 3, 0.5: 1, -0.5: 1}) + self.rng.normal(0, 0.2, _TRIES)
        return np.column_stack([points, heading_of(self.ground.away(points)) + turn_rad])

    def _with(self, friend: _Extra, company: str) -> Array:
        near_m, far_m, bearing, turn = _COMPANY[company]
        rng, heading_rad = self.rng, friend.place[2]
        side = rng.choice((-1, 1), _TRIES) if company == "beside" else 1
        spread_rad = 0.7 if company == "facing" else 0.2
        swing_rad = rng.normal(0, spread_rad, _TRIES)
        offsets = direction(heading_rad + side * np.pi * bearing + swing_rad) * rng.uniform(near_m, far_m, (_TRIES, 1))
        return np.column_stack([friend.place[:2] + offsets, heading_rad + np.pi * turn + swing_rad])

    def _claim(self, places: Array, outline: Array, core: Array) -> Array | None:
        """Take the first place where the outline clears the furniture and the core clears everyone."""
        clear = (self.ground.clearance_m(_moved(outline, places)[..., :2]) > -0.02).all(axis=1)
        for extra in self.extras:
            clear &= np.hypot(*(places[:, :2] - extra.place[:2]).T) > _TORSOS_APART_M
        for place, points in zip(places[clear], _moved(core, places[clear]), strict=True):
            if cdist(points, self.taken).min() > _CORES_APART_M:
                self.taken = np.concatenate([self.taken, points])
                return place
        return None


def _moved(points: Array, places: Array) -> Array:
    """Points (n, 3) at each of the places (m, 3): (m, n, 3)."""
    x, y, z = points.T
    cos, sin = np.cos(places[:, 2:]), np.sin(places[:, 2:])
    moved = np.broadcast_arrays(places[:, :1] + cos * x - sin * y, places[:, 1:2] + sin * x + cos * y, z)
    return np.stack(moved, axis=-1)


def _filling(mesh: Mesh) -> Array:
    """Points spread through the inside of a mesh's bounds."""
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    return low + (high - low) * (0.15 + 0.35 * np.indices((3, 3, 3)).reshape(3, -1).T)
