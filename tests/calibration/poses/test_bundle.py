"""Starting values and g2o, on corners with known noise."""

import numpy as np
import pytest
from calibration.stage import turn
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.poses.bundle import optimise, solve_markers
from mmptrack.calibration.poses.graph import UNIT_CORNERS, best_placements, camera_groups, find_placements
from mmptrack.calibration.poses.start import planar_poses, start_rig
from mmptrack.geometry.poses import angle_between_deg, invert, look_at, transform

FOCAL_PX = 610


def observe(seed, size_m, markers=12, noise_px=0.3):
    rng = np.random.default_rng(seed)
    cameras = {f"c{n}": look_at((3.5 * np.cos(1.25 * n), 3.5 * np.sin(1.25 * n), 2.6), (0, 0, 0)) for n in range(5)}
    sightings = []
    for marker_id in range(markers):
        corners = transform(
            turn(z_deg=rng.uniform(0, 360), shift_m=(*rng.uniform(-1.5, 1.5, 2), 0)), UNIT_CORNERS * size_m
        )
        for name, pose in cameras.items():
            seen = transform(invert(pose), corners)
            pixels = seen[:, :2] / seen[:, 2:] * FOCAL_PX + rng.normal(0, noise_px, (4, 2))
            sightings.append(sighting(name, marker_id, pixels))
    return cameras, sightings


def sighting(camera, marker_id, pixels=UNIT_CORNERS[:, :2], moments=(0,)):
    rays = np.column_stack([pixels / FOCAL_PX, np.ones(4)])
    return MarkerSighting(camera, marker_id, frozenset(moments), pixels, rays, FOCAL_PX)


def solved(cameras, sightings, size_m):
    poses = planar_poses(sightings, {})
    start = start_rig(list(cameras), find_placements(sightings), poses, {s.id: size_m for s in sightings})
    return solve_markers(start, poses)


def worst_turn_deg(rig, cameras):
    true_from_found = cameras["c0"] @ invert(rig.world_from_color["c0"])
    return max(angle_between_deg(true_from_found @ rig.world_from_color[name], pose) for name, pose in cameras.items())


@pytest.mark.parametrize("seed", range(5))
def test_small_markers_whose_poses_flip_still_solve(seed):
    cameras, sightings = observe(seed, 0.12, noise_px=0.4)
    rig = solved(cameras, sightings, 0.12)
    assert worst_turn_deg(rig, cameras) < 0.5
    assert len(rig.errors_px()) == len(sightings)


def test_false_sightings_are_rejected():
    cameras, sightings = observe(0, 0.3)
    false = [sighting(s.camera, s.id, s.corners_px + 60) for s in sightings[3::13]]
    sightings[3::13] = false
    rig = solved(cameras, sightings, 0.3)
    assert set(sightings) - set(rig.errors_px()) == set(false)
    assert worst_turn_deg(rig, cameras) < 0.3


def test_g2o_reaches_the_optimum_that_scipy_does():
    cameras, sightings = observe(1, 0.3, markers=5)
    start = solved(cameras, sightings, 0.3)
    rig = optimise(start, robust_px=None)
    camera_of = np.array([list(cameras).index(s.camera) for s in sightings])
    marker_of = np.array([len(cameras) + s.id for s in sightings])
    first = np.array([*start.world_from_color.values(), *(marker.world_from_marker for marker in start.markers)])

    def poses_of(steps):
        steps, poses = np.vstack([np.zeros(6), steps.reshape(-1, 6)]), first.copy()
        poses[:, :3, :3] = Rotation.from_rotvec(steps[:, :3]).as_matrix() @ poses[:, :3, :3]
        poses[:, :3, 3] += steps[:, 3:]
        return poses

    def residuals(steps):
        poses = poses_of(steps)
        seen = np.linalg.inv(poses[camera_of]) @ poses[marker_of] @ np.vstack([0.3 * UNIT_CORNERS.T, np.ones(4)])
        return (FOCAL_PX * (seen[:, :2] / seen[:, 2:3]).swapaxes(1, 2) - [s.corners_px for s in sightings]).ravel()

    best = least_squares(residuals, np.random.default_rng(0).normal(0, 0.01, 6 * (len(first) - 1)), xtol=1e-12)
    assert np.array(list(rig.world_from_color.values())) == pytest.approx(poses_of(best.x)[:5], abs=1e-5)
    assert 4 * sum(error**2 for error in rig.errors_px().values()) == pytest.approx(2 * best.cost, rel=1e-6)


def ties(*sightings):
    return [sorted(s.camera for s in placement) for placement in find_placements(sightings)]


def test_marker_carried_from_one_view_to_another_ties_nothing():
    sightings = sighting("a", 1, moments=(0, 1)), sighting("b", 1, moments=(3, 4))
    assert camera_groups("ab", find_placements(sightings)) == [["a"], ["b"]]


def test_moved_marker_counts_once_for_each_place():
    before, after = {"moments": (0, 1)}, {"moments": (2, 3)}
    sightings = (
        sighting("a", 1, **before),
        sighting("b", 1, **before),
        sighting("b", 1, **after),
        sighting("c", 1, **after),
    )
    assert ties(*sightings) == [["a", "b"], ["b", "c"]]


def test_marker_hidden_for_a_while_is_still_the_same():
    assert ties(sighting("a", 1, moments=(0, 5)), sighting("b", 1, moments=(2,))) == [["a", "b"]]


def test_many_placements_are_thinned_without_losing_a_rare_tie():
    crowd = [(sighting("a", n), sighting("b", n)) for n in range(50)]
    rare = sighting("b", 99), sighting("c", 99)
    kept = best_placements("abc", [*crowd, rare], limit=10)
    assert len(kept) == 10
    assert rare in kept


def test_markers_that_lie_still_are_preferred_to_one_waved_about():
    still = [(sighting("a", n, moments=range(9)), sighting("b", n, moments=range(9))) for n in range(4)]
    waved = [(sighting("a", 7, moments=[n]), sighting("b", 7, moments=[n])) for n in range(9)]
    assert best_placements("ab", still + waved, limit=100) == still
    assert best_placements("ab", still[:1] + waved, limit=100) == still[:1] + waved
