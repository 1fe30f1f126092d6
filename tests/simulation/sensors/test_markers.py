import cv2
import numpy as np
import pytest

from mmptrack.geometry.poses import invert, make_pose, transform
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.scenario import make_scenario, mount
from mmptrack.simulation.sensors.devices import azure_kinect
from mmptrack.simulation.sensors.markers import Printout
from mmptrack.simulation.sensors.render import Triangles
from mmptrack.simulation.sensors.rigs import aimed
from mmptrack.simulation.shapes import Finish, box
from mmptrack.simulation.world import WorldState, merge

NOTHING = Triangles.of(WorldState(()))


def sightings(sensor):
    parameters = cv2.aruco.DetectorParameters()
    parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_6X6_250), parameters)
    corners, ids, _ = detector.detectMarkers(sensor.photograph(NOTHING, np.random.default_rng(0))[0])
    return {} if ids is None else dict(zip(ids.ravel().tolist(), np.reshape(corners, (-1, 4, 2)), strict=True))


@pytest.mark.parametrize(("room", "on_walls"), [("office", True), ("shop", False)])
def test_opencv_finds_five_markers_in_each_view_where_the_lens_puts_them(room, on_walls):
    scenario = make_scenario(SimulationSettings(room=room, people=0, wall_markers=on_walls))
    markers, errors_px = {marker.id: marker for marker in scenario.markers}, []
    for camera in scenario.cameras:
        view, found = camera.color.view, sightings(camera.color)
        assert len(found) >= 5
        for number, corners in found.items():
            expected = view.lens.project(transform(invert(view.world_from_camera), markers[number].corners_m))
            errors_px += list(corners - expected)
    assert np.median(np.linalg.norm(errors_px, axis=1)) < 0.5
    assert np.abs(np.median(errors_px, axis=0)).max() < 0.06
    assert (np.mean([marker.corners_m[:, 2].max() > 0.1 for marker in scenario.markers]) > 0.25) == on_walls


def test_furniture_hides_a_marker():
    rng, grey = np.random.default_rng(0), Finish((150, 150, 150), 1)
    room = Triangles.still(merge([box((-9, 9), (-9, 9), (-1, 0), grey), box((1.5, 2.5), (0.2, 1), (0.02, 0.03), grey)]))
    camera = mount("a", azure_kinect(rng), aimed(np.array([0, 0, 2.0]), 0, 0.8), room, rng, depth=False)
    camera.color.add_markers([Printout(n, 0.3, make_pose(np.eye(3), (2, y, 0))) for n, y in ((1, -0.6), (2, 0.6))])
    assert list(sightings(camera.color)) == [1]


def test_markers_too_small_to_join_the_cameras_are_warned_of(caplog):
    make_scenario(SimulationSettings(room="bare", people=0, cameras=2, marker_size_m=0.05))
    assert "`calibrate` will fail" in caplog.text
