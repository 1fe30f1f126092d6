from itertools import product

import numpy as np
import pytest

from mmptrack.depth.background import learn_background
from mmptrack.depth.view import DepthView
from mmptrack.errors import MmptrackError
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import LEVELS, VOXEL_M, Grid, top_of, voxelise
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at, make_pose
from mmptrack.session.calibration import read_calibration
from mmptrack.session.session import open_session

OVERHEAD = DepthView(Lens(160, 120, 100, 100, 79.5, 59.5), look_at((0, 0, 3.005), (0, 0, 0)))
PACKING_ERROR = np.hypot(0.05e-3, 0.05e-3)  # a ray's x and y are each rounded to 0.1 mm a metre


def height_map(columns):
    """The paper's top-down map, as the crops' first channel has it."""
    heights = np.zeros(columns.shape[:2])
    for i, j in np.argwhere(columns.any(axis=2)):
        heights[i, j] = top_of(*columns[i, j]) * VOXEL_M
    return heights


def floor(block_m=0.0):
    depth = np.full((120, 160), 3000, np.uint16)
    depth[50:70, 70:90] = 3000 - 1000 * block_m
    return depth


def test_the_height_map_agrees_with_open3d(shared_data):
    o3d = pytest.importorskip("open3d", reason="needs the cloud extra and libusb", exc_type=ImportError)
    folder = shared_data / "sessions" / "corridor"
    cameras, calibration = open_session(folder).cameras.values(), read_calibration(folder / "calibration.json")
    views = [DepthView(camera.depth.lens, calibration.world_from_depth(camera)) for camera in cameras]
    grid, points, errors_m = Grid.covering(views, 12), [], []
    columns = grid.columns()
    for camera, view in zip(cameras, views, strict=True):
        depth, lens = camera.depth.read(10), view.lens
        voxelise(depth, view, grid, columns)
        pinhole = o3d.camera.PinholeCameraIntrinsic(lens.width, lens.height, lens.fx, lens.fy, lens.cx, lens.cy)
        image, extrinsic = o3d.geometry.Image(depth), np.linalg.inv(view.world_from_depth)
        points.append(np.array(o3d.geometry.PointCloud.create_from_depth_image(image, pinhole, extrinsic).points))
        errors_m.append(PACKING_ERROR * depth[depth > 0] / 1000)
    points, errors_m = np.concatenate(points), np.concatenate(errors_m)[:, None]
    low, high = np.array([*grid.origin_m, 0]), np.array([100, 100, LEVELS * VOXEL_M])

    def open3d_heights(points):
        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
        cloud = cloud.crop(o3d.geometry.AxisAlignedBoundingBox(low, high))
        voxels = o3d.geometry.VoxelGrid.create_from_point_cloud_within_bounds(cloud, VOXEL_M, low, high).get_voxels()
        i, j, k = np.array([voxel.grid_index for voxel in voxels]).T
        heights = np.full(grid.shape, VOXEL_M)
        np.maximum.at(heights, (i, j), (k + 1) * VOXEL_M)
        return heights

    # Bracket each column: a point within the packing error of a voxel's face may fall on either side of it.
    past_m = (points - low) % VOXEL_M
    sure = (np.minimum(past_m, VOXEL_M - past_m) > errors_m).all(axis=1)
    moved = [points[~sure] + errors_m[~sure] * signs for signs in product((-1, 1), repeat=3)]
    least = open3d_heights(points[sure])
    most = np.maximum(least, open3d_heights(np.concatenate(moved)))
    ours = height_map(columns).clip(VOXEL_M)  # we also keep the floor's readings below 0
    assert ((least == most) & (least > VOXEL_M)).sum() > 5000
    assert not (ours < least).any() and not (ours > most).any()


def test_a_column_is_as_high_as_its_highest_voxel():
    grid = Grid.covering([OVERHEAD], 10)
    columns = grid.columns()
    voxelise(floor(1.5), OVERHEAD, grid, columns)
    heights = height_map(columns)
    assert heights[tuple(grid.cells(np.array([[0.01, 0.01]]))[0])] == pytest.approx(1.52)
    assert np.unique(heights) == pytest.approx([0, 0.02, 1.52])


def test_the_empty_room_is_what_lies_behind_someone_who_is_there_most_of_the_time():
    background = learn_background(np.stack([floor(1.7)] * 7 + [floor()] * 3), 0.001)
    assert (background.depth == 3000).all()


def test_a_passer_by_in_front_of_nothing_does_not_become_the_room():
    samples = np.zeros((10, 120, 160), np.uint16)
    samples[:2, 50:70, 70:90] = 2000
    assert not learn_background(samples, 0.001).depth.any()


def test_a_scene_holds_what_came_and_what_went_and_forgets_the_frame_before():
    scene = Scene(Room.build([OVERHEAD], [learn_background(floor(1.0)[None], 0.001)], 10))
    middle = scene.room.grid.cells(np.array([[0.01, 0.01]]))
    for depth, changed, gone in ((floor(1.5), 1.52, 1.02), (floor(1.0), 0, 0), (floor(), 0, 1.02), (None, 0, 0)):
        scene.fuse([depth])
        scene.find_gone(middle, 25)
        assert height_map(scene.changed.columns).max() == pytest.approx(changed)
        assert height_map(scene.gone.columns).max() == pytest.approx(gone)


def test_a_floor_past_the_limit_is_refused():
    far = DepthView(OVERHEAD.lens, make_pose(np.eye(3), (3000, 0, 0)) @ OVERHEAD.world_from_depth)
    with pytest.raises(MmptrackError, match="in metres"):
        Grid.covering([OVERHEAD, far], 10)
