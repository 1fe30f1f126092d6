"""Floors for what must and must not be found, in seeded scenes that training never drew."""

from collections import Counter

import numpy as np
import pytest

from mmptrack.depth.background import learn_background
from mmptrack.depth.view import DepthView
from mmptrack.detection.depth.detector import Detector
from mmptrack.detection.depth.network import SHIPPED_WEIGHTS, Network
from mmptrack.detection.depth.still import Still, find_still_places
from mmptrack.errors import MmptrackError
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.simulation.snapshots import random_stage
from mmptrack.simulation.world import WorldState


def test_people_in_any_posture_are_found_among_furniture_moved_or_not():
    network, seen, found, false_alarms = Network(), Counter(), Counter(), 0
    stages = (random_stage(np.random.default_rng([seed, 404])) for seed in range(40))
    rng = np.random.default_rng(0)
    for stage in (stage for stage in stages if len(stage.cameras) in (3, 4) and "NFOV" in stage.cameras[0].make):
        views = [DepthView(camera.lens, camera.world_from_depth) for camera in stage.cameras]
        samples = np.array([[depth for depth, _ in stage.shoot(WorldState(()), rng)] for _ in range(4)]).swapaxes(0, 1)
        room = Room.build(
            views, [learn_background(np.ascontiguousarray(pictures), 0.001, 0.5) for pictures in samples], 10
        )
        scene, still = Scene(room), Still.at(find_still_places(room, network), room)
        for _ in range(8):
            moment = stage.cast(rng)(0)
            shots = stage.shoot(moment, rng)
            scene.fuse([depth for depth, _ in shots])
            result = Detector(network, still).detect(scene, 0)
            places = np.array([(person.x_m, person.y_m) for person in moment.people])
            distances = np.linalg.norm(places[:, None] - result.bodies[result.score > 0.5, :2], axis=2)
            false_alarms += (distances.min(axis=0) > 0.5).sum()
            for person, near in zip(moment.people, distances, strict=True):
                if sum((ids == person.id).sum() for _, ids in shots) > 2000:
                    kinds = [person.action, "all"] + ["child"] * (person.action == "walk" and person.height_m < 1.4)
                    seen.update(kinds)
                    found.update(kinds * int((near < 0.3).any()))
    assert {"walk", "sit", "crouch", "bend", "lie", "child"} <= set(seen)
    assert found["all"] / seen["all"] > 0.95, (found, seen)
    assert all(found[kind] >= 0.7 * count for kind, count in seen.items() if count >= 4), (found, seen)
    assert false_alarms / seen["all"] < 0.03


def test_the_shipped_weights_are_small_and_name_no_machine():
    stored = SHIPPED_WEIGHTS.read_bytes()
    assert len(stored) < 4e6
    assert b"site-packages" not in stored


def test_a_file_that_holds_no_weights_is_refused(tmp_path):
    (tmp_path / "w.onnx").write_bytes(b"not a network")
    with pytest.raises(MmptrackError, match=r"w\.onnx does not hold weights"):
        Network(tmp_path / "w.onnx")
