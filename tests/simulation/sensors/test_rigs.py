import numpy as np
import pytest

from mmptrack.geometry.poses import invert, transform
from mmptrack.simulation.rooms.kinds import KINDS, make_room
from mmptrack.simulation.rooms.layout import cell_centres
from mmptrack.simulation.sensors.devices import azure_kinect
from mmptrack.simulation.sensors.render import Renderer, Triangles
from mmptrack.simulation.sensors.rigs import aimed, covering_rig, displaced


@pytest.mark.parametrize("kind", ["shop", "lobby", "workshop", "cafe", "office"])
def test_a_rig_sees_chests_nearly_everywhere_and_mostly_twice(kind):
    rng = np.random.default_rng(5)
    room, device = make_room(kind, rng), azure_kinect(rng, "NFOV_2X2BINNED")
    spots, scene = cell_centres(room.floor, room.floor.free & room.inside), Triangles.still(room.mesh)
    chests = np.column_stack([spots, np.full(len(spots), 1.3)])
    poses = covering_rig(room, device, KINDS[kind].cameras, rng)
    views = sum(device.sensor(Renderer(device.depth_lens, pose, scene), rng).sees(chests, 7) for pose in poses)
    assert (views >= 1).mean() > 0.92
    assert (views >= 2).mean() > 0.6


def test_a_camera_looks_where_it_is_aimed():
    pose = aimed(np.array([1.0, 2, 3]), np.pi / 2, np.pi / 4)
    np.testing.assert_allclose(transform(pose, (0, 0, 3 * np.sqrt(2))), (1, 5, 0), atol=1e-9)


def test_a_displaced_pose_is_off_by_the_distance_asked():
    rng, pose = np.random.default_rng(0), aimed(np.array([1.0, 2, 3]), 1, 0.5)
    for _ in range(100):
        moved = transform(invert(pose) @ displaced(pose, 0.02, rng), [(0, 0, 3), (0, 0, 0)])
        assert np.linalg.norm(moved[0] - (0, 0, 3)) == pytest.approx(0.02, rel=0.02)
        assert np.linalg.norm(moved[1]) < 0.04
