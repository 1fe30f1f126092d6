import subprocess
import sys

import numpy as np
from scipy.spatial import KDTree

from mmptrack.geometry.poses import transform
from mmptrack.simulation.snapshots import random_stage
from mmptrack.simulation.world import WorldState


def test_most_people_are_seen_and_the_pixels_of_an_id_lie_on_that_person():
    rng, seen, distances_m = np.random.default_rng(0), [], []
    for _ in range(64):  # a stage's people are seen or hidden together, so the share needs many stages
        stage = random_stage(rng)
        moment = stage.cast(rng)(0)
        shots = stage.shoot(moment, rng)
        assert not any(ids[depth_mm == 0].any() for depth_mm, ids in shots)
        for person in moment.people:
            clouds = [
                transform(camera.world_from_depth, camera.lens.rays[own] * depth_mm[own][:, None] / 1000)
                for camera, (depth_mm, ids) in zip(stage.cameras, shots, strict=True)
                for own in [ids == person.id]
            ]
            seen.append(sum(map(len, clouds)) >= 500)
            if seen[-1]:
                distances_m.append(np.median(KDTree(person.body.vertices).query(np.concatenate(clouds)[::20])[0]))
    assert np.mean(seen) > 0.8
    assert max(distances_m) < 0.2
    assert np.median(distances_m) < 0.04


def test_a_seed_fixes_the_stage_and_each_shot_has_fresh_noise():
    def shots():
        rng = np.random.default_rng(2)
        stage = random_stage(rng)
        return [stage.shoot(WorldState(()), rng)[0][0] for _ in range(2)]

    first, second = shots()
    np.testing.assert_array_equal([first, second], shots())
    assert (first != second).mean() > 0.05


def test_training_scenes_need_no_reader_or_solver():
    code = "import sys, mmptrack.simulation.snapshots; print(*{'av', 'polars', 'g2opy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
