import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial import KDTree

from mmptrack.geometry.poses import transform
from mmptrack.simulation.snapshots import random_stage
from mmptrack.simulation.world import Moment


@pytest.mark.parametrize("seed", range(8))
def test_the_pixels_of_an_id_lie_on_that_person(seed):
    rng = np.random.default_rng(seed)
    stage = random_stage(rng)
    moment, distances_m = stage.cast(rng)(0), []
    for camera, (depth_mm, ids) in zip(stage.cameras, stage.shoot(moment, rng), strict=True):
        assert not ids[depth_mm == 0].any()
        for person in moment.people:
            own = ids == person.id
            points = transform(camera.world_from_depth, camera.lens.rays[own] * depth_mm[own][:, None] / 1000)
            distances_m += KDTree(person.body.vertices).query(points[::20])[0].tolist()
    assert len(distances_m) > 25
    assert np.percentile(distances_m, 90) < 0.12


def test_a_seed_fixes_the_stage_and_each_shot_has_fresh_noise():
    def shots():
        rng = np.random.default_rng(2)
        stage = random_stage(rng)
        return [stage.shoot(Moment(()), rng)[0][0] for _ in range(2)]

    first, second = shots()
    np.testing.assert_array_equal([first, second], shots())
    assert (first != second).mean() > 0.05


def test_training_scenes_need_no_reader_or_solver():
    code = "import sys, mmptrack.simulation.snapshots; print(*{'av', 'polars', 'g2opy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
