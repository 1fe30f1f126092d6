"""One frame's depth from every camera as one coloured point cloud."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError, import_extra
from mmptrack.files import replacing
from mmptrack.geometry.poses import transform
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.session.session import Session

Cloud = tuple[NDArray[np.float64], NDArray[np.uint8]]
"""World points (n, 3) and their RGB colours."""

_UNSEEN = 128  # the grey of points that no colour picture shows
_HIDDEN_M = 0.1
_POINT_BYTES = 3 * 8 + 3


def fuse_frame(session: Session, calibration: Calibration, frame: int, by_camera: bool = False) -> Cloud:
    """Every valid depth pixel. `by_camera` gives each camera one hue, which shows how well they agree."""
    if not session.has_depth:
        raise MmptrackError(f"No camera of {session.folder} has depth, so there is no point cloud.")
    if not 0 <= frame < len(session.timeline):
        raise MmptrackError(f"{session.folder} has the frames 0 to {len(session.timeline) - 1}, and no frame {frame}.")
    clouds = list(_camera_clouds(session, calibration, frame))
    if not any(len(points) for points, _ in clouds):
        raise MmptrackError(f"No camera of {session.folder} has depth in frame {frame}. Choose another with --frame.")
    if by_camera:
        for index, (_, colors) in enumerate(clouds):
            colors[:] = cv2.cvtColor(np.array([[[180 * index // len(clouds), 200, 230]]], np.uint8), cv2.COLOR_HSV2RGB)
    return np.concatenate([points for points, _ in clouds]), np.concatenate([colors for _, colors in clouds])


def _camera_clouds(session: Session, calibration: Calibration, frame: int) -> Iterator[Cloud]:
    for name, indices in session.timeline.depth.items():
        camera = session.cameras[name]
        assert camera.depth is not None
        if indices[frame] < 0 or (depth := camera.depth.read(int(indices[frame]))) is None:
            continue
        valid = (depth > 0) & ~np.isnan(camera.depth.lens.rays[..., 0])
        points = camera.depth.lens.rays[valid] * (depth[valid, None] * camera.depth.unit_m)
        color_index = int(session.timeline.color[name][frame]) if camera.color is not None else -1
        colors = _colors(camera, color_index, transform(calibration.color_from_depth(camera), points))
        yield transform(calibration.world_from_depth(camera), points), colors


def _colors(camera: Camera, index: int, points: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Of points in the colour frame."""
    colors = np.full((len(points), 3), _UNSEEN, np.uint8)
    if camera.color is None or camera.depth is None or index < 0 or (picture := camera.color.read(index)) is None:
        return colors
    pixels = camera.color.lens.project(points)
    seen = np.flatnonzero(camera.color.lens.contains(pixels))
    u, v = np.floor(pixels[seen] + 0.5).astype(int).T
    # The colour sensor stands beside the depth sensor, so near things hide from it some of what that one sees.
    cell = max(1, round(1.5 * camera.color.lens.fx / camera.depth.lens.fx))
    nearest_m = np.full(picture.shape[:2], np.inf, np.float32)
    np.minimum.at(nearest_m, (v // cell, u // cell), points[seen, 2])
    shown = points[seen, 2] < nearest_m[v // cell, u // cell] * 1.03 + _HIDDEN_M
    colors[seen[shown]] = picture[v[shown], u[shown], ::-1]
    return colors


def write_ply(path: Path, cloud: Cloud, voxel_m: float | None = None) -> int:
    """Thinned to one point a voxel if `voxel_m` is given. Returns the number of points written."""
    if path.suffix.lower() != ".ply":
        raise MmptrackError(f"{path} should end in .ply.")
    open3d = import_extra("open3d", "cloud")
    geometry = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(cloud[0]))
    geometry.colors = open3d.utility.Vector3dVector(cloud[1] / 255)
    if voxel_m:
        geometry = geometry.voxel_down_sample(voxel_m)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.touch()  # says why a folder cannot be written, which Open3D does not
        open3d.io.write_point_cloud(str(scratch), geometry)  # reports success even if the end is lost
        if len(scratch.read_bytes().partition(b"end_header\n")[2]) != _POINT_BYTES * len(geometry.points):
            raise MmptrackError(f"Open3D could not write {path}. Is the disk full?")
    return len(geometry.points)
