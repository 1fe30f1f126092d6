"""What a box says about a body: each edge is a plane through the camera that touches it.

For someone upright, that is a linear equation in x, y and height. It holds for a camera that is turned or looks down.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.observations.observations import Detection


class BodyPart(NamedTuple):
    """A level ring of the body that an edge may touch."""

    level: float  # as a share of the height
    radius_m: float
    sigma_m: float  # of the edge's distance from it
    hidden_share: float  # how often something hides it, so that the box ends short of it


class EdgeModel(NamedTuple):
    feet: BodyPart = BodyPart(0.0, 0.2, 0.085, 0.06)
    arms: BodyPart = BodyPart(0.5, 0.27, 0.07, 0.04)
    shoulders: BodyPart = BodyPart(0.8, 0.23, 0.065, 0.04)
    crown: BodyPart = BodyPart(1.0, 0.05, 0.03, 0.02)
    height_m: float = 1.7  # of the body that decides which part an edge touches
    sigma_px: float = 1.0
    weak_sigmas: float = 0.5  # added for a box that is surely wrong; weaker boxes are looser
    border: float = 0.01  # an edge within this share of the picture from its border is probably cut by it
    border_share: float = 0.9
    guessed_sigmas: float = 2.0  # for an edge beyond the picture
    depth_sigmas_m: tuple[float, float, float] = (0.08, 0.08, 0.06)  # of x, y and height, between depth and boxes


EDGE = EdgeModel()
_PARTS = np.array([EDGE.feet, EDGE.arms, EDGE.shoulders, EDGE.crown])


class Edges(NamedTuple):
    """One row for each box, and a column for its left, top, right and bottom."""

    planes: NDArray[np.float64]  # (n, 4, 4): times (x, y, height, 1), the metres by which a body overhangs each edge
    sigmas_m: NDArray[np.float64]
    cut_shares: NDArray[np.float64]  # the probability that the body goes on beyond the edge
    levels: NDArray[np.float64]  # of the part that each touches
    guesses_m: NDArray[np.float64]  # (n, 3): x and y from the box's size alone, and how far that may be out


def edges_of(xyxy: NDArray[np.floating], trust: NDArray[np.float64], lens: Lens, world_from_camera: Pose) -> Edges:
    """`trust` is each box's probability of being right. A row has NaN where the lens has no ray for the box."""
    size = np.tile([lens.width, lens.height], 2)
    shown = xyxy.clip(0, size - 1)
    # Two points of each edge, anticlockwise on the screen, beside the middle of the part that the picture shows.
    ends = np.empty((len(xyxy), 4, 2, 2))
    for edge, shares in enumerate(((0.3, 0.7), (0.7, 0.3), (0.7, 0.3), (0.3, 0.7))):
        along = 1 - edge % 2
        ends[:, edge, :, 1 - along] = xyxy[:, [edge]]
        ends[:, edge, :, along] = shown[:, [along]] + (shown[:, [along + 2]] - shown[:, [along]]) * shares
    rays = lens.unproject(ends)
    unknown = np.isnan(rays).any(axis=(2, 3))  # far beyond the picture a lens has no rays: the border stands in
    rays[unknown] = lens.unproject(ends[unknown].clip(0, size[:2] - 1))
    rays = _unit(rays) @ world_from_camera[:3, :3].T
    normals, eye = _unit(np.cross(rays[:, :, 0], rays[:, :, 1])), world_from_camera[:3, 3]

    level, radius_m, sigma_m, hidden_share = _PARTS.T
    reaches_m = np.hypot(normals[..., [0]], normals[..., [1]]) * radius_m
    part = (reaches_m + normals[..., [2]] * level * EDGE.height_m).argmax(axis=2)
    offsets_m = np.take_along_axis(reaches_m, part[..., None], 2)[..., 0] - normals @ eye
    planes = np.dstack([normals[..., :2], normals[..., 2] * level[part], offsets_m])

    middles = rays.mean(axis=2)
    distances_m = EDGE.height_m / np.linalg.norm(middles[:, :2] - middles[:, 2:], axis=2).max(axis=1)
    guesses_m = np.column_stack([eye[:2] + middles.mean(axis=1)[:, :2] * distances_m[:, None], distances_m])
    beyond = np.column_stack([-xyxy[:, :2], xyxy[:, 2:] - (size[:2] - 1)]) / size
    sigmas_m = np.hypot(sigma_m[part], EDGE.sigma_px * distances_m[:, None] / lens.fx)
    sigmas_m *= (1 + EDGE.weak_sigmas * (1 - trust))[:, None] * np.where(beyond > EDGE.border, EDGE.guessed_sigmas, 1)
    cut_shares = np.where((np.abs(beyond) <= EDGE.border) | unknown, EDGE.border_share, hidden_share[part])
    return Edges(planes, sigmas_m, cut_shares, level[part], guesses_m)


def edges_of_detections(detections: NDArray[Detection]) -> Edges:
    """What depth measured, in the same form: an equation each for x, y and height, and one that says nothing."""
    measured = np.column_stack([detections["x_m"], detections["y_m"], detections["height_m"]]).astype(np.float64)
    planes = np.zeros((len(detections), 4, 4))
    planes[:, :3, :3], planes[:, :3, 3] = np.eye(3), -measured
    ones = np.ones((len(detections), 4))
    guesses_m = np.column_stack([measured[:, :2], ones[:, 0]])
    return Edges(planes, ones * [*EDGE.depth_sigmas_m, 1], 0 * ones, ones, guesses_m)


def body_boxes(bodies: NDArray[np.float64], lens: Lens, world_from_camera: Pose) -> NDArray[np.float64]:
    """The boxes round bodies (x, y, height) of this model, which may reach beyond the picture; NaN behind the lens."""
    level, radius_m = _PARTS[:, :2].T
    angles = np.arange(8) * np.pi / 4
    points = np.empty((len(bodies), len(level), len(angles), 3))
    points[..., :2] = bodies[:, None, None, :2] + radius_m[:, None, None] * np.column_stack(
        [np.cos(angles), np.sin(angles)]
    )
    points[..., 2] = (bodies[:, [2]] * level)[..., None]
    pixels = lens.project(
        transform(invert(world_from_camera), points.reshape(len(bodies), len(level) * len(angles), 3))
    )
    return np.hstack([np.fmin.reduce(pixels, axis=1), np.fmax.reduce(pixels, axis=1)])


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):  # a box wholly beyond the picture has edges of no length
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
