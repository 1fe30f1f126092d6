import numpy as np
import pytest

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.rooms.furniture import open_rack, shelves
from mmptrack.simulation.scenario import make_scenario
from mmptrack.simulation.sensors.render import Renderer, Triangles
from mmptrack.simulation.shapes import Finish, block
from mmptrack.simulation.world import Person, WorldState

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


def test_a_room_has_the_doors_and_the_carts_asked_for():
    scenario = make_scenario(SimulationSettings(**PLAIN, people=2, carts=2, doors=4, moved_furniture=0, duration_s=1))
    moment = scenario.play(0)
    assert len(scenario.room.doors) == 4
    for person, cart in zip(moment.people, moment.props[:-4], strict=True):
        assert np.linalg.norm(cart.vertices.mean(0)[:2] - (person.x_m, person.y_m)) == pytest.approx(0.8, abs=0.15)


def test_a_room_that_is_too_short_for_a_far_crowd_is_refused():
    with pytest.raises(MmptrackError, match="--far needs a longer one"):
        make_scenario(SimulationSettings(**PLAIN, far=True, size_m=(3, 4), people=2, duration_s=1))


def test_a_far_crowd_keeps_its_distance_and_is_in_the_picture():
    scenario = make_scenario(SimulationSettings(**PLAIN | {"sensor": "structured-light"}, far=True, duration_s=1))
    (camera,) = scenario.cameras
    chests = np.array([(person.x_m, person.y_m, 1.3) for person in scenario.play(0).people])
    assert camera.depth.view.sees(chests, 9.5).all()
    assert not camera.depth.view.sees(chests, 4.5).any()


def test_a_person_shows_in_part_through_an_open_rack_and_not_through_shelves():
    lens, eye = Lens(320, 240, 300, 300, 160, 120), look_at((3, 0, 1.8), (-0.5, 0, 0.9))
    figure = Person(1, block(0.3, 0.5, (0, 1.7), Finish((0, 0, 0), 1)).placed(-0.5, 0), -0.5, 0, "stand")

    def visibility(maker):
        view = Renderer(lens, eye, Triangles.still(maker(np.random.default_rng(0), 2.0, 2.0).mesh))
        whole_px, visible_px = view.render(Triangles.of(WorldState((figure,))))[1][0, :, 4]
        return visible_px / whole_px

    assert visibility(shelves) == 0
    assert 0.25 < visibility(open_rack) < 0.8
