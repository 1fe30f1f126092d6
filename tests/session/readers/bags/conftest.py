import numpy as np
import pytest
from recordings import LENS, Held, color_frames, depth_frames
from scipy.spatial.transform import Rotation

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import make_pose
from mmptrack.session.camera import Camera


@pytest.fixture
def filmed():
    """Makes a small camera whose pictures are noise, with their number in the first pixel."""

    def camera(name="cam", count=6, start_s=0.0):
        rng, times_s = np.random.default_rng(count), start_s + np.arange(count) / 15
        depth, color = np.array(depth_frames(count)), np.array(color_frames(1) * count)
        depth[:, 1:] += rng.integers(0, 999, depth[:, 1:].shape, np.uint16)
        color[:, 1:] += rng.integers(0, 50, color[:, 1:].shape, np.uint8)
        pose = make_pose(Rotation.from_rotvec([0.1, 0.02, -0.03]).as_matrix(), [-0.032, 0.002, 0.004])
        lens = Lens(**LENS | {"fx": 55.0}, distortion=(0.1, -0.02, 0.001, 0.002, 0.003, 0.0, 0.0, 0.0))
        return Camera(name, Held(times_s, depth), Held(times_s + 0.002, color, lens), pose)

    return camera
