"""One person's path and actions over a whole simulation, and their posed body at any instant."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from mmptrack.simulation.people.bodies import Movement, Stride, holding
from mmptrack.simulation.people.body import Figure
from mmptrack.simulation.people.ground import direction
from mmptrack.simulation.people.luggage import Luggage
from mmptrack.simulation.people.skeleton import Array, Pose
from mmptrack.simulation.people.steering import STEP_S
from mmptrack.simulation.world import Mesh, Person

FADE_S = 1.3
"""How long one posture takes to become the next."""
_FULL_GAIT_M_S = 0.7


@dataclass(frozen=True)
class Act:
    """What someone does from a moment on, whenever they are not walking."""

    start_s: float
    action: str
    movement: Movement
    hips_m: float = 0.0  # on a seat; 0 on the floor


@dataclass(frozen=True)
class Persona:
    figure: Figure
    stride: Stride
    luggage: Luggage | None
    hold: str  # how the arms are kept while walking


class Performance:
    def __init__(
        self, number: int, looks: Persona, cues: Sequence[Act], path: Array, present: NDArray[np.bool_]
    ) -> None:
        """`path` holds x, y and a heading that never wraps, for each step from time 0."""
        self.number, self.looks, self.cues, self.present = number, looks, tuple(cues), present
        path = path.copy()
        for visit in np.split(path, np.flatnonzero(np.diff(present)) + 1):
            visit[:] = gaussian_filter1d(visit, 1.2, axis=0, mode="nearest")
        moves = np.diff(path, axis=0, prepend=path[:1]) * (present & np.roll(present, 1))[:, None]
        backwards = (moves[:, :2] * direction(path[:, 2])).sum(axis=1) < -0.01
        # Turning on the spot takes steps too.
        travel_m = np.linalg.norm(moves * (1, 1, 0.12), axis=1)
        effort = np.clip(gaussian_filter1d(travel_m, 2) / STEP_S / _FULL_GAIT_M_S, 0, 1)
        # Slow steps are short, so the legs go round more often for each metre.
        strides = np.cumsum(np.where(backwards, -1, 1) * travel_m / np.maximum(effort, 0.3)) / looks.figure.leg_m
        self._track = np.column_stack([path, effort, strides + 0.37 * number])
        self._starts_s = [cue.start_s for cue in cues]

    def at(self, time_s: float) -> tuple[Person, list[Mesh]] | None:
        """The person and their luggage, or nothing while they are away."""
        steps = min(max(time_s / STEP_S, 0), len(self._track) - 1)
        step = min(int(steps), len(self._track) - 2)
        if not self.present[step : step + 2].all():
            return None
        state = self._track[step] + (steps - step) * (self._track[step + 1] - self._track[step])
        place, (effort, distance_legs), looks = state[:3], state[3:], self.looks
        pose, hips_m, seated, action = self._posture(max(bisect_right(self._starts_s, time_s) - 1, 0), time_s)
        effort *= 1 - seated
        pose = pose + effort * (holding(looks.stride.pose(distance_legs), looks.hold) - pose)
        if looks.luggage:
            pose = holding(pose, looks.luggage.kind)
        body, joints = looks.figure.posed(pose, place, hips_m, seated)
        person = Person(self.number, body, float(place[0]), float(place[1]), "walk" if effort > 0.4 else action)
        return person, [looks.luggage.carried(joints, place)] if looks.luggage else []

    def _posture(self, index: int, time_s: float) -> tuple[Pose, float, float, str]:
        """The pose, the height of seated hips, how far seated, and the action."""
        cue = self.cues[index]
        pose, seated = cue.movement(time_s - cue.start_s), float(cue.hips_m > 0)
        share = (time_s - cue.start_s) / FADE_S
        if index == 0 or share >= 1:
            return pose, cue.hips_m, seated, cue.action
        share = share * share * (3 - 2 * share)
        before, hips_m, was_seated, action = self._posture(index - 1, time_s)
        seated = was_seated + share * (seated - was_seated)
        return before + share * (pose - before), cue.hips_m or hips_m, seated, cue.action if share > 0.5 else action
