"""Examples from simulated rooms. The empty room is learnt as `annotate` learns it, mistakes included."""

from collections.abc import Container
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from mmptrack.depth.background import learn_background
from mmptrack.depth.view import DepthView
from mmptrack.detection.depth.proposals import CELL, LEVEL, room_peaks
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.geometry.poses import Pose, invert, pose_of_vectors, transform
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, support_of
from mmptrack.rows import join
from mmptrack.settings.annotate import DetectionSettings
from mmptrack.simulation.people.bank import load_bodies
from mmptrack.simulation.people.bodies import BodyBank
from mmptrack.simulation.rooms.catalogue import Catalogue, load_furniture
from mmptrack.simulation.snapshots import Stage, random_stage
from mmptrack.simulation.world import Person, Play, WorldState
from mmptrack.training.depth.examples import Examples, TrueBodies, cut_examples
from mmptrack.training.depth.roughen import Roughness, melted

_CLEAR_PIXELS, _GLIMPSED_PIXELS = 300, 40
_CLEAR_M2 = 0.025
_STILL_PIXELS, _STILL_M2 = 800, 0.13  # without motion to go by, a fragment of a body is like a fragment of anything
_BUILT_IN_SHARE, _ROUGH_SHARE = 0.25, 0.65
_RANGE_M = DetectionSettings().range_m

Shots = list[tuple[NDArray[np.uint16], NDArray[np.int32]]]


def use_one_core() -> None:
    threadpool_limits(1)
    cv2.setNumThreads(1)


@cache
def _assets(furniture: Path | None, bodies: Path | None, held_out: bool) -> tuple[Catalogue | None, BodyBank | None]:
    return load_furniture(furniture, held_out) if furniture else None, load_bodies(bodies, held_out) if bodies else None


def simulated_examples(
    seed: tuple[int, ...], furniture: Path | None, bodies: Path | None, held_out: bool = False
) -> Examples:
    """A few hundred crops of one random room."""
    rng = np.random.default_rng(seed)
    catalogue, bank = _assets(furniture, bodies, held_out)
    stage = random_stage(rng, catalogue, None if rng.random() < _BUILT_IN_SHARE else bank)
    rough = rng.random() < _ROUGH_SHARE
    flaws = [Roughness((c.lens.height, c.lens.width), c.lens.fx, rng) if rough else None for c in stage.cameras]

    def shoot(moment: WorldState) -> Shots:
        shots = zip(stage.shoot(moment, rng), flaws, strict=True)
        return [(flaw.apply(depth, ids, rng) if flaw else depth, ids) for (depth, ids), flaw in shots]

    empty = [shoot(WorldState(())) for _ in range(5 if len(stage.cameras) < 3 else 3)]
    takes, parts = [_Take(stage, empty, rng) for _ in range(2)], []
    for number in range(6):
        play = stage.cast(rng)
        moment = play(0)
        shots = shoot(moment)
        parts.append(takes[number % 2].cut(moment, shots, room_crops=25))
        if number < 3:
            # In a recording of one frame, the background includes the people.
            parts.append(
                _Take(stage, [shots], rng).cut(
                    moment, shots, room_crops=40, still={person.id for person in moment.people}
                )
            )
        else:
            # Some people are part of the room: they never move, or fidget, or the recording is too short to tell.
            still = {person.id for person in moment.people if rng.random() < 0.85}
            samples = [shoot(_lingering(play, still, rng)) for _ in range(rng.integers(1, 3))]
            parts.append(_Take(stage, samples, rng).cut(moment, shots, room_crops=30, still=still))
    return join(parts)


def _lingering(play: Play, still: set[int], rng: Generator) -> WorldState:
    """Those people, most of them in their place, and some a step away from it."""
    moment, steps = play(rng.uniform(0, 10) * (rng.random() < 0.7)), rng.random() < 0.2
    people = [person for person in moment.people if person.id in still]
    people = [replace(p, body=p.body.placed(*rng.normal(0, 0.15, 2))) if steps else p for p in people]
    return replace(moment, people=tuple(people))


class _Take:
    """Some or all of a stage's cameras, in a world that is turned at random, since real walls follow no grid."""

    def __init__(self, stage: Stage, samples: list[Shots], rng: Generator) -> None:
        count = len(stage.cameras)
        self._rng, self._used = rng, rng.permutation(count)[: count if rng.random() < 0.8 else rng.integers(count) + 1]
        angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.85 else 0
        turn = pose_of_vectors([0, 0, angle], [*rng.random(2), rng.normal(0, 0.01)])
        views, backgrounds, self._errors = [], [], []
        for n in self._used:
            camera = stage.cameras[n]
            views.append(DepthView(camera.lens, turn @ camera.believed_world_from_depth))
            background = learn_background(np.stack([shots[n][0] for shots in samples]), 0.001, seen_share=0.5)
            if len(samples) > 1 and rng.random() < 0.5:
                # A real recording gives many more samples, whose mean has lost the sensor's steps.
                smooth = melted(background.depth.astype(np.float32), rng.uniform(20, 90), 2) * (background.depth > 0)
                background = replace(background, depth=smooth.astype(np.uint16))
            backgrounds.append(background)
            self._errors.append(views[-1].world_from_depth @ invert(camera.world_from_depth))
        self._scene = Scene(Room.build(views, backgrounds, _RANGE_M))
        self._peaks = room_peaks(self._scene.room.columns)

    def cut(self, moment: WorldState, shots: Shots, room_crops: int, still: Container[int] = ()) -> Examples:
        shots = [shots[n] for n in self._used]
        self._scene.fuse([depth for depth, _ in shots])
        highest_id = max((person.id for person in moment.people), default=0)
        pixels, areas_m2 = np.zeros((2, len(shots), highest_id + 1))
        for n, ((depth_mm, ids), view) in enumerate(zip(shots, self._scene.room.views, strict=True)):
            owners, widths_m = ids[::2, ::2].ravel(), depth_mm[::2, ::2].ravel() / (500 * view.lens.fx)
            pixels[n] = 4 * np.bincount(owners, minlength=highest_id + 1)
            areas_m2[n] = np.bincount(owners, widths_m**2, highest_id + 1)
        seen = [person for person in moment.people if pixels[:, person.id].sum() >= _GLIMPSED_PIXELS]
        support = np.empty((len(seen), SLICES, DIRECTIONS), np.float32)
        people = TrueBodies(np.empty((len(seen), 4)), support, np.empty(len(seen), bool))
        for n, person in enumerate(seen):
            # The right answer is where the cameras that see the person put them, calibration error and all.
            believed_from_world = np.average(self._errors, axis=0, weights=pixels[:, person.id])
            people.body[n], people.support[n] = body_of(person, believed_from_world)
            shown, area_m2 = pixels[:, person.id].sum(), np.linalg.norm(areas_m2[:, person.id])
            least = (_STILL_PIXELS, _STILL_M2) if person.id in still else (_CLEAR_PIXELS, _CLEAR_M2)
            people.clear[n] = shown >= least[0] and area_m2 >= least[1]
        # Walls are most of a room and teach little, so peaks below their top are preferred.
        keys = self._rng.random(len(self._peaks)) * np.where(self._peaks[:, LEVEL] > 100, 4, 1)
        cells = self._peaks[np.argsort(keys)[:room_crops], CELL]
        return cut_examples(self._scene, people, cells + self._rng.integers(-4, 5, cells.shape), self._rng)


def body_of(person: Person, world_from_true: Pose) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """The body and the support that the network should give."""
    points = transform(world_from_true, person.body.vertices)
    x, y, _ = transform(world_from_true, [person.x_m, person.y_m, 0.6 * person.height_m])
    base, height = points[:, 2].min(), points[:, 2].max()
    # A coarse mesh may have no vertex in a slice that it passes through.
    corners = points[person.body.faces]
    points = np.concatenate([points, (corners[:, 0] + corners[:, 1]) / 2, (corners[:, 1] + corners[:, 2]) / 2])
    return np.array([x, y, base, height]), support_of(points - (x, y, 0), base, height)
