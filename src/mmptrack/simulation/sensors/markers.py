"""ArUco markers: where they go, and how they look."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage, special
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from mmptrack.geometry.poses import Pose, invert, make_pose, transform
from mmptrack.simulation.rooms.kinds import Interior
from mmptrack.simulation.rooms.layout import cell_centres
from mmptrack.simulation.sensors.render import Renderer

DICTIONARY = "DICT_6X6_250"
_IDS = 250
_PAPER = 1.3  # the side of the sheet, in sides of the black square
_BLUR_PX = 0.55
_SMALLEST_PX = 20  # across the narrower way, to be read reliably
_SURFACE_M = 0.004  # whatever stands farther out of the marker's plane hides it
_SQUARE = np.array([[-0.5, 0.5, 0], [0.5, 0.5, 0], [0.5, -0.5, 0], [-0.5, -0.5, 0]])

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Printout:
    id: int
    size_m: float  # of the black square
    world_from_marker: Pose  # from its centre: x right, y up, z out of the paper
    dictionary: str = DICTIONARY
    inverted: bool = False

    @property
    def corners_m(self) -> NDArray[np.float64]:
        """In the world, in OpenCV's order: clockwise from the top left."""
        return transform(self.world_from_marker, _SQUARE * self.size_m)


def draw_marker(
    picture: NDArray[np.uint8],
    view: Renderer,
    marker: Printout,
    black: NDArray[np.float64],
    white: NDArray[np.float64],
) -> None:
    """Onto a BGR picture of the view's room. Each edge is an exact Gaussian ramp, so corners carry no bias."""
    camera_from_marker = invert(view.world_from_camera) @ marker.world_from_marker
    marker_from_camera = invert(camera_from_marker)
    eye = marker_from_camera[:3, 3]
    rim = np.linspace(_SQUARE, np.roll(_SQUARE, 1, axis=0), 8).reshape(-1, 3) * marker.size_m * _PAPER
    pixels = view.lens.project(transform(camera_from_marker, rim))
    if eye[2] <= 0 or not view.lens.contains(pixels).any():
        return
    left, top = np.maximum(np.nanmin(pixels, axis=0) - 3, 0).astype(int)
    right, bottom = (np.nanmax(pixels, axis=0) + 4).astype(int)
    window = np.s_[top:bottom, left:right]
    rays = view.lens.rays[window] @ marker_from_camera[:3, :3].T
    places = (eye - rays * eye[2] / np.minimum(rays[..., 2:], -1e-6)) / marker.size_m
    dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, marker.dictionary))
    cells = dictionary.markerSize + 2
    whiteness = np.pad(dictionary.generateImageMarker(marker.id, cells) > 0, 1, constant_values=True) != marker.inverted
    edges = np.array([-_PAPER / 2, *np.linspace(-0.5, 0.5, cells + 1), _PAPER / 2])
    columns, rows = (
        np.diff(special.ndtr((edges - along[..., None]) / (_BLUR_PX * np.hypot(*np.gradient(along))[..., None])))
        for along in (places[..., 0], -places[..., 1])
    )
    paper, light = rows.sum(-1) * columns.sum(-1), (rows @ whiteness * columns).sum(-1)
    shows = (eye[2] + rays[..., 2] * view.room.z_m[window] < _SURFACE_M) & (paper > 0)
    paper, light = paper[shows][:, None], light[shows][:, None]
    mixed = picture[window][shows] * (1 - paper) + black * (paper - light) + white * light
    picture[window][shows] = np.rint(mixed).clip(0, 255)


def place_markers(
    room: Interior, views: Sequence[Renderer], rng: Generator, size_m: float, per_view: int, on_walls: bool = False
) -> list[Printout]:
    """Enough markers for each view to read `per_view`, spread out, and shared so that all views are joined.

    Without `on_walls`, a wall is used only for a view that has no floor left. A view gets fewer markers only if the
    room has no further place in which it could read one.
    """
    on_floor, upright = _floor_places(room, rng, size_m), _wall_places(room, rng)
    upright = upright[np.any([_lies_flat(view, upright, size_m) for view in views], axis=0)]
    poses = np.concatenate([on_floor, upright])
    liking = np.repeat([1, 1 if on_walls else 1e-4], [len(on_floor), len(upright)])
    readable = np.array([_readable(view, poses, size_m) for view in views], float).T  # (places, views)
    shared, apart_m, markers = np.zeros((len(views),) * 2), np.full(len(poses), 2.0), list[Printout]()
    for number in rng.permutation(_IDS):
        groups = connected_components(shared >= min(3, per_view))[1]
        joins = np.minimum(3, (readable @ (groups[:, None] != groups) * readable).sum(1))
        need = readable @ (shared.diagonal() < per_view) + joins / 2
        worth = liking * need * np.sqrt(readable.sum(1)) * apart_m * (apart_m > size_m * _PAPER * np.sqrt(2))
        if not per_view or not worth.any():
            break
        best = worth.argmax()
        markers.append(Printout(int(number), size_m, poses[best]))
        shared += np.outer(readable[best], readable[best])
        apart_m = np.minimum(apart_m, np.linalg.norm(poses[:, :3, 3] - poses[best, :3, 3], axis=1))
    if per_view and connected_components(shared)[0] > 1:
        log.warning(
            "No marker can join all these cameras, so `calibrate` will fail. Use more cameras or larger markers."
        )
    elif (fewest := shared.diagonal().min()) < per_view:
        log.warning("One camera has room for only %d readable markers. Larger markers would give it more.", fewest)
    return markers


def _floor_places(room: Interior, rng: Generator, size_m: float) -> NDArray[np.float64]:
    clearance_m = ndimage.distance_transform_edt(room.floor.free & room.inside) * room.floor.cell_m
    spots = rng.permutation(cell_centres(room.floor, clearance_m > size_m * _PAPER * 0.75))[:3000]
    poses = np.tile(np.eye(4), (len(spots), 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(rng.uniform(0, 2 * np.pi, (len(spots), 1)) * (0, 0, 1)).as_matrix()
    poses[:, :2, 3] = spots
    return poses


def _wall_places(room: Interior, rng: Generator) -> NDArray[np.float64]:
    poses = []
    for wall in (room.walls[n] for n in rng.integers(4, size=800)):
        x, y, heading = wall.at(rng.uniform(0.4, wall.length_m - 0.4))
        upright = Rotation.from_euler("ZX", [heading + np.pi / 2, np.pi / 2]).as_matrix()
        poses.append(make_pose(upright, (x, y, rng.uniform(0.5, 1.9))))
    return np.array(poses)


def _sheets(poses: NDArray[np.float64], size_m: float) -> NDArray[np.float64]:
    """Points (places, n, 3) all over each sheet."""
    grid = np.mgrid[-0.5:0.5:4j, -0.5:0.5:4j, 0:1].reshape(3, -1) * size_m * _PAPER
    return (poses[:, :3, :3] @ grid + poses[:, :3, 3:]).transpose(0, 2, 1)


def _readable(view: Renderer, poses: NDArray[np.float64], size_m: float) -> NDArray[np.bool_]:
    whole = view.sees(_sheets(poses, size_m), slack_m=0.015).all(1)
    corners = (poses[:, :3, :3] @ _SQUARE.T * size_m + poses[:, :3, 3:]).transpose(0, 2, 1)
    pixels = np.nan_to_num(view.lens.project(transform(invert(view.world_from_camera), corners)))
    diagonals = np.stack([pixels[:, 0] - pixels[:, 2], pixels[:, 1] - pixels[:, 3]], axis=1)
    return whole & (np.linalg.svd(diagonals, compute_uv=False)[:, 1] / np.sqrt(2) > _SMALLEST_PX)


def _lies_flat(view: Renderer, poses: NDArray[np.float64], size_m: float) -> NDArray[np.bool_]:
    """Whether the view finds a surface right behind the whole sheet, rather than a doorway."""
    sheets = _sheets(poses, size_m)
    return (view.sees(sheets, slack_m=0.015) & ~view.sees(sheets, slack_m=-0.1)).min(1)
