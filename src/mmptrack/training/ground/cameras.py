"""Teaching the camera network its heat maps, on crops round the people."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mmptrack.detection.ground import layout
from mmptrack.jit import kernel
from mmptrack.progress import Progress
from mmptrack.training.ground.augment import augmented, color_jitter
from mmptrack.training.ground.footage import LabelledFrame, LabelledPicture, weighted
from mmptrack.training.ground.model import CameraNet
from mmptrack.training.loop import Clock, Optimised, mixed_precision, optimise

_CROP = np.array([96, 128])  # across and down
_CELL_CENTRES = [(np.arange(side // layout.MAP_STRIDE) + 0.5) * layout.MAP_STRIDE - 0.5 for side in _CROP]
_ON_SOMEONE = 0.75  # the share of crops; the rest lie anywhere
_PASTED = 0.4
_EMPTY = 0.2  # the chance of a picture without people, against that of an average one
_SPREAD_M, _LEAST_SPREAD_PX = np.array([0.13, 0.13, 0.1]), 3.0  # of each axis point
_WEIGHTS = (1.0, 1.0, 1.0, 0.3)  # of each map's loss
_RATE = 4e-3


class _Crop(NamedTuple):
    picture: NDArray[np.uint8]
    people: NDArray[np.bool_]  # their pixels
    maps: NDArray[np.float32]
    hidden: NDArray[np.float32]  # the same for people who hardly show, and so may be found or not
    counted: NDArray[np.bool_]


def focal_loss(log_odds: Tensor, target: Tensor) -> Tensor:
    """Pixel-wise, for soft targets: the better a pixel is already, the less it counts."""
    entropy = functional.binary_cross_entropy_with_logits(log_odds, target, reduction="none")
    return entropy * (log_odds.sigmoid() - target).square()


def fit_cameras(
    net: CameraNet, frames: Sequence[LabelledFrame], rng: Generator, seconds: float, progress: Progress, clock: Clock
) -> Optimised:
    device, shots = net.out.weight.device, [(frame, shot) for frame in frames for shot in frame.shots]
    chances = np.array([frame.rarity[np.isfinite(shot.boxes[:, 0])].sum() for frame, shot in shots])
    chances += _EMPTY * chances.mean()
    batch_size = 64 if device.type == "cuda" else 12
    weights = torch.tensor(_WEIGHTS, device=device)[:, None, None]

    def loss_of_step(step: int) -> Tensor:
        crops = [_example(lambda: shots[weighted(chances, rng)], rng) for _ in range(batch_size)]
        pictures, targets, counted = (torch.from_numpy(np.stack(each)).to(device) for each in zip(*crops, strict=True))
        with mixed_precision(device):
            log_odds = net(pictures)
        return (focal_loss(log_odds.float(), targets) * counted * weights).sum() / (10 * batch_size)

    net.train()
    learnt = [parameter for parameter in net.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(learnt, _RATE, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    done = optimise(optimizer, loss_of_step, seconds, progress, clock, warm_up_steps=30, title="Learning the pictures")
    net.eval()
    return done


def _example(
    draw: Callable[[], tuple[LabelledFrame, LabelledPicture]], rng: Generator
) -> tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.float32]]:
    """A varied crop, its true heat maps, and how much each of their cells counts.

    Some get the people of another crop pasted in front, mostly smaller, since few pictures show such a crowd.
    """
    picture, _, maps, hidden, counted = _crop(*draw(), 0.95, rng)
    if rng.random() < _PASTED:
        other = _crop(*draw(), 0.75, rng)
        np.copyto(picture, other.picture, where=other.people[..., None])
        maps, hidden = np.maximum(maps, other.maps), np.maximum(hidden, other.hidden)
    doubtful = (2 * hidden - 2 * maps).clip(0, 1)
    return color_jitter(picture, rng), maps, counted * (1 - doubtful)


def _crop(frame: LabelledFrame, shot: LabelledPicture, usual_scale: float, rng: Generator) -> _Crop:
    size, shown = np.array(shot.picture.shape[1::-1]), np.flatnonzero(np.isfinite(shot.boxes[:, 0]))
    centre, scale = rng.uniform(0, size), usual_scale * np.exp(rng.normal(0, 0.18) + np.array([rng.normal(0, 0.1), 0]))
    if len(shown) and rng.random() < _ON_SOMEONE:
        middle = shot.boxes[shown[weighted(frame.rarity[shown], rng)]].reshape(2, 2).mean(axis=0)
        centre = middle + rng.uniform(-1, 1, 2) * [30, 20]
    reach = np.minimum(0.42 * _CROP / scale, size / 2)  # a crop may overhang the picture a little
    centre, scale = centre.clip(reach, size - reach), scale * [rng.choice([-1, 1]), 1]
    shift = (_CROP - 1) / 2 - scale * centre
    warp = np.column_stack([np.diag(scale), shift])
    cropped = shot._replace(
        picture=cv2.warpAffine(shot.picture, warp, _CROP.tolist()),
        owners=cv2.warpAffine(shot.owners, warp, _CROP.tolist(), flags=cv2.INTER_NEAREST),
        boxes=np.sort(shot.boxes.reshape(-1, 2, 2) * scale + shift, axis=1).reshape(-1, 4),
    )

    # The heat maps are drawn in the whole picture's pixels, at the centres of the crop's cells.
    xs, ys = ((_CELL_CENTRES[axis] - shift[axis]) / scale[axis] for axis in range(2))
    rows, columns = (((each + 0.5) // layout.MAP_STRIDE).astype(int) + 1 for each in (ys, xs))
    counted = np.pad(shot.counted, 1).take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    maps, hidden = (_drawn(each, xs, ys) for each in _blobs(frame, shot))
    return _Crop(augmented(cropped, rng), cropped.owners > 0, maps, hidden, counted)


def _blobs(frame: LabelledFrame, shot: LabelledPicture) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of the people who show, and of the others: (people, maps, 4), a centre and a spread across and down."""
    points = layout.axis_points(frame.bodies)
    distances_m = np.linalg.norm(points - shot.eye.world_from_camera[:3, 3], axis=2)
    spreads = np.maximum(_SPREAD_M * shot.eye.lens.fx / distances_m, _LEAST_SPREAD_PX)
    first, last = shot.boxes[:, None, :2], shot.boxes[:, None, 2:]
    bodies = np.dstack([(first + last) / 2, np.maximum((last - first) * [0.3, 0.45], 2)])
    blobs = np.hstack([np.dstack([layout.pixels_of(points, shot.eye), spreads, spreads]), bodies])
    shown = np.isfinite(shot.boxes[:, 0])
    return blobs[shown], blobs[~shown]


@kernel
def _drawn(blobs: NDArray[np.float64], xs: NDArray[np.float64], ys: NDArray[np.float64]) -> NDArray[np.float32]:
    """The heat maps at those columns and rows. Blobs are Gaussian, but a body's is flat from top to bottom."""
    maps = np.zeros((blobs.shape[1], len(ys), len(xs)), np.float32)
    for person, kind in np.ndindex(blobs.shape[:2]):
        x, y, across, down = blobs[person, kind]
        for row, column in np.ndindex(maps.shape[1:]):
            vertical = ((ys[row] - y) / down) ** 2
            distance = ((xs[column] - x) / across) ** 2 + (vertical**4 if kind == layout.BODY else vertical)
            if distance < 16:  # and not NaN
                maps[kind, row, column] = np.maximum(maps[kind, row, column], math.exp(-distance / 2))
    return maps
