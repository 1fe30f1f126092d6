"""The stock that people are drawn from: bodies, strides and, where there is any, recorded motion."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.simulation.chance import one_of
from mmptrack.simulation.people import postures
from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.body import Body, Figure
from mmptrack.simulation.people.clothes import dress
from mmptrack.simulation.people.ground import direction
from mmptrack.simulation.people.mannequin import mannequin
from mmptrack.simulation.people.outfit import Outfit, choose_outfit
from mmptrack.simulation.people.skeleton import Array, Pose, articulate, mirrored, torso_middle
from mmptrack.simulation.world import Seat

Movement = Callable[[float], Pose]
"""A pose for any time in seconds."""

CLIP_FPS = 15
CHILD_BELOW_M = 1.45
STILLNESS = 0.1
"""How much someone fidgets who never moves."""
_RECORDED_SHARE = 0.65
_GESTURING = np.isin(range(bones.BONES), [*bones.ARMS, bones.NECK, bones.HEAD])
# How far each bone strays, in radians about X, Y and Z: heads and arms much, what bears weight little.
_RESTLESSNESS = np.full((bones.BONES, 3), 0.012)
_RESTLESSNESS[[bones.WAIST, bones.RIBS, bones.CHEST]] = 0.02, 0.02, 0.05
_RESTLESSNESS[[bones.NECK, bones.HEAD]] = 0.04, 0.06, 0.16
_RESTLESSNESS[bones.ARM + bones.HAND] = 0.035, 0.07, 0.07
_RESTLESSNESS[bones.FOREARM] = 0, 0.1, 0


@dataclass(frozen=True)
class MotionClip:
    """Recorded motion, on the spot and facing +X."""

    poses: Array  # (frames, BONES, 3), at CLIP_FPS
    telling: NDArray[np.intp]  # the frames that show the action, rather than the standing between repeats


@dataclass(frozen=True)
class Stride:
    """Two steps, to be repeated."""

    poses: Array  # (phases, BONES, 3)
    length_legs: float

    def pose(self, distance_legs: float) -> Pose:
        phase, share = divmod(distance_legs / self.length_legs * len(self.poses), 1)
        before, after = self.poses.take([int(phase), int(phase) + 1], axis=0, mode="wrap")
        return before + share * (after - before)


@dataclass(frozen=True)
class BodyBank:
    shapes: Sequence[Body]
    strides: Sequence[Stride]
    clips: Mapping[str, Sequence[MotionClip]] = field(default_factory=dict)  # by action

    def figure(self, rng: np.random.Generator, child: bool = False, outfit: Outfit | None = None) -> Figure:
        body = one_of(rng, self._by_age[child]).scaled(rng.uniform(0.98, 1.02))
        return dress(rng, body, outfit or choose_outfit(rng, body.feminine))

    @cached_property
    def _by_age(self) -> list[list[Body]]:
        """The adults, then the children."""
        return [[body for body in self.shapes if (body.height_m < CHILD_BELOW_M) == child] for child in (False, True)]

    def stride(self, rng: np.random.Generator) -> Stride:
        stride = one_of(rng, self.strides)
        return Stride(_either_side(rng, stride.poses), stride.length_legs)

    def movement(self, rng: np.random.Generator, action: str) -> Movement:
        """The action done on the spot. At time 0 it is in full swing."""
        if action in self.clips and (action not in postures.POSTURES or rng.random() < _RECORDED_SHARE):
            return _replay(rng, one_of(rng, self.clips[action]))
        return fidget(rng, _either_side(rng, postures.POSTURES[action](rng)))

    def take_seat(
        self, rng: np.random.Generator, figure: Figure, seat: Seat, still: bool = False
    ) -> tuple[Movement, Array, float]:
        """Sitting or lying there, the place (x, y, heading) of the torso, and the height of the pelvis."""
        hips_m = seat.height_m + (0.07 if seat.lying else 0.052) * figure.height_m
        pose = _either_side(rng, postures.lie(rng) if seat.lying else postures.sit(rng, figure, hips_m))
        joints = articulate(figure.joints, pose)[1]
        heading_rad = seat.heading_rad + rng.normal(0, 0.04 if seat.lying else 0.15)
        offset_m = (torso_middle(joints) - joints[bones.PELVIS])[0] * direction(heading_rad)
        place = np.array([seat.x_m + offset_m[0], seat.y_m + offset_m[1], heading_rad])
        if still or seat.lying or rng.random() < 0.75:
            return fidget(rng, pose, STILLNESS if still else 1), place, hips_m
        gestures = self.movement(rng, "talk")
        return lambda time_s: np.where(_GESTURING[:, None], gestures(time_s), pose), place, hips_m


@cache
def built_in_bodies() -> BodyBank:
    rng = np.random.default_rng(0)
    feminine = rng.random(96) < 0.5
    shapes = [mannequin(rng, *traits) for traits in zip(draw_heights_m(rng, feminine, 16), feminine, strict=True)]
    return BodyBank(shapes, [Stride(*postures.gait(rng)) for _ in range(8)])


def draw_heights_m(rng: np.random.Generator, feminine: NDArray[np.bool_], children: int) -> Array:
    """The last so many are children."""
    adults = np.clip(rng.normal(np.where(feminine, 1.64, 1.77), 0.08), 1.48, 2.02)
    return np.concatenate([adults[: len(adults) - children], np.linspace(0.95, 1.42, children)])


def fidget(rng: np.random.Generator, pose: Pose, amount: float = 1.0) -> Movement:
    """Hold a pose as a living person does."""
    rates, phases = rng.uniform(0.2, 1.3, (2, *pose.shape)), rng.uniform(0, 2 * np.pi, (2, *pose.shape))
    return lambda time_s: pose + amount * _RESTLESSNESS * np.sin(rates * time_s + phases).sum(axis=0)


@cache
def held_arms(hold: str) -> tuple[list[int], Array]:
    """The bones that a hold of `postures.ARM_HOLDS` fixes, and their rotations. A hanging arm stays free."""
    arms = postures.ARM_HOLDS[hold]
    fixed = [bone for side in range(2) if arms[side] != postures.HANGING for bone in bones.ARMS[side::2]]
    return fixed, postures.posture(arms)[fixed]


def holding(pose: Pose, hold: str) -> Pose:
    fixed, rotations = held_arms(hold)
    pose = pose.copy()
    pose[fixed] = rotations
    return pose


def _either_side(rng: np.random.Generator, poses: Pose) -> Pose:
    return mirrored(poses) if rng.random() < 0.5 else poses


def _replay(rng: np.random.Generator, clip: MotionClip) -> Movement:
    """To and fro, so that it never jumps."""
    start, last, rate = rng.choice(clip.telling), len(clip.poses) - 1, CLIP_FPS * rng.uniform(0.7, 1.0)
    flip, habit = rng.random() < 0.5, rng.normal(0, 0.7 * _RESTLESSNESS)

    def movement(time_s: float) -> Pose:
        frame = last - abs((start + rate * time_s) % (2 * last) - last)
        before = min(int(frame), last - 1)
        pose = habit + clip.poses[before] + (frame - before) * (clip.poses[before + 1] - clip.poses[before])
        return mirrored(pose) if flip else pose

    return movement
