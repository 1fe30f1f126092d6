import numpy as np
import pytest

from mmptrack.geometry.poses import invert, transform
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.scenario import make_scenario

PLAIN = {"room": "bare", "cameras": 1, "color": "OFF", "sensor": "NFOV_2X2BINNED"}


def test_furniture_is_moved_during_the_recording_while_doors_stay_shut_with_nobody_near():
    scenario = make_scenario(SimulationSettings(**PLAIN, people=0, moved_furniture=1))
    before, after = (scenario.play(time_s).props for time_s in (0, 10))
    moved_m = [np.linalg.norm((a.vertices - b.vertices).mean(0)) for a, b in zip(before, after, strict=True)]
    assert moved_m[:-1] == [0] * len(scenario.room.doors)
    assert moved_m[-1] == pytest.approx(0.6, abs=0.25)


def test_colour_is_misaligned_with_depth_as_asked():
    (camera,) = make_scenario(SimulationSettings(room="bare", cameras=1, people=0, misalignment_m=0.015)).cameras
    stated = camera.depth.view.world_from_camera @ invert(camera.device.color_from_depth)
    off = transform(stated, (0, 0, 2)) - transform(camera.color.view.world_from_camera, (0, 0, 2))
    assert np.linalg.norm(off) == pytest.approx(0.015, rel=0.02)


def test_other_people_leave_the_room_and_the_rig_as_they_were():
    few, many = (make_scenario(SimulationSettings(**PLAIN, people=count, duration_s=1)) for count in (1, 3))
    np.testing.assert_array_equal(few.cameras[0].depth.view.room.z_m, many.cameras[0].depth.view.room.z_m)
    assert [len(scenario.play(0).people) for scenario in (few, many)] == [1, 3]
