import numpy as np
import pytest

from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.bodies import built_in_bodies
from mmptrack.simulation.people.postures import HANGING, posture
from mmptrack.simulation.world import Seat


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def figure(rng):
    return built_in_bodies().figure(rng)


def test_a_bent_figure_is_placed_by_the_middle_of_its_torso(figure):
    body, joints = figure.posed(posture(stoop=80), (3, 4, np.pi / 2))
    hips, shoulders = joints[bones.THIGH].mean(axis=0), joints[bones.ARM].mean(axis=0)
    assert shoulders[1] - hips[1] > 0.2
    assert (hips + shoulders)[:2] / 2 == pytest.approx((3, 4), abs=1e-4)
    assert body.vertices[:, 2].min() == pytest.approx(0, abs=1e-4)


def test_a_mirrored_pose_raises_the_other_arm(figure):
    pose = posture(((120, 30, 20, 40), HANGING))
    joints, mirror = figure.posed(pose)[1], figure.posed(bones.mirrored(pose))[1]
    assert joints[bones.HAND[0], 2] > joints[bones.ARM[0], 2]
    assert mirror[bones.HAND[::-1]] == pytest.approx(joints[bones.HAND] * (1, -1, 1), abs=1e-3)


@pytest.mark.parametrize(
    ("action", "lowest", "highest"),
    [
        ("stand", 0.97, 1.05),
        ("reach_up", 1.08, 1.3),
        ("bend", 0.65, 0.9),
        ("crouch", 0.5, 0.72),
        ("sit_on_floor", 0.45, 0.58),
        ("lie", 0.12, 0.3),
    ],
)
def test_each_action_has_its_share_of_the_standing_height(figure, rng, action, lowest, highest):
    poses = [built_in_bodies().movement(rng, action)(0) for _ in range(25)]
    assert (
        lowest < np.median([figure.posed(pose)[0].vertices[:, 2].max() for pose in poses]) / figure.height_m < highest
    )


def test_sitting_puts_the_hips_on_the_seat_and_a_foot_on_the_floor(figure, rng):
    for _ in range(20):
        movement, place, hips_m = built_in_bodies().take_seat(rng, figure, Seat(2, 1, np.pi, 0.45))
        joints = figure.posed(movement(0), place, hips_m, seated=1)[1]
        assert joints[bones.PELVIS] == pytest.approx((2, 1, 0.54), abs=0.05)
        assert joints[bones.SHIN, 0].max() < 1.8
        assert joints[bones.FOOT, 2].min() < 0.16


def test_the_planted_foot_hardly_slides(figure, rng):
    stride, travelled = built_in_bodies().stride(rng), np.arange(0, 3, 0.05)
    feet = np.array([figure.posed(stride.pose(d), (d * figure.leg_m, 0, 0))[1][bones.FOOT, 0] for d in travelled])
    assert np.median(np.abs(np.diff(feet, axis=0)).min(axis=1)) < 0.35 * 0.05 * figure.leg_m


def test_many_crowns_return_no_depth_and_many_return_it_well(rng):
    meshes = [built_in_bodies().figure(rng).mesh for _ in range(150)]
    crowns = np.array([mesh.reflectivity[mesh.vertices[mesh.faces, 2].mean(axis=1).argmax()] for mesh in meshes])
    assert 0.1 < np.mean(crowns == 0) < 0.4
    assert np.mean(crowns > 0.4) > 0.4
