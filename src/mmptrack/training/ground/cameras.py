"""Teaching the camera network its heat maps, on crops round the people."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mmptrack.detection.ground import layout
from mmptrack.progress import Progress
from mmptrack.training.ground.augment import varied
from mmptrack.training.ground.footage import Moment, Shot
from mmptrack.training.ground.model import CameraNet
from mmptrack.training.loop import Clock, Optimised, mixed_precision, optimise

_CROP = np.array([96, 128])  # across and down
_ON_SOMEONE = 0.75  # the share of crops; the rest lie anywhere
_SPREAD_M, _LEAST_SPREAD_PX = np.array([0.13, 0.13, 0.1]), 3.0  # of each axis point
_WEIGHTS = (1.0, 1.0, 1.0, 0.3)  # of each map's loss
_RATE = 4e-3


def focal_loss(log_odds: Tensor, target: Tensor) -> Tensor:
    """Pixel-wise, for soft targets: the better a pixel is already, the less it counts."""
    entropy = functional.binary_cross_entropy_with_logits(log_odds, target, reduction="none")
    return entropy * (log_odds.sigmoid() - target).square()


def fit_cameras(
    net: CameraNet, moments: Sequence[Moment], rng: Generator, seconds: float, progress: Progress, clock: Clock
) -> Optimised:
    device, shots = net.out.weight.device, [(moment, shot) for moment in moments for shot in moment.shots]
    batch_size = 64 if device.type == "cuda" else 12
    weights = torch.tensor(_WEIGHTS, device=device)[:, None, None]

    def loss_of_step(step: int) -> Tensor:
        drawn = (shots[int(n)] for n in rng.integers(len(shots), size=batch_size))
        crops = [crop_of(moment, shot, rng) for moment, shot in drawn]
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


def crop_of(
    moment: Moment, shot: Shot, rng: Generator
) -> tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.float32]]:
    """A varied crop, its true heat maps, and how much each of their cells counts."""
    size, shown = np.array(shot.picture.shape[1::-1]), np.flatnonzero(np.isfinite(shot.boxes[:, 0]))
    centre, scale = rng.uniform(0, size), np.exp(rng.normal(0, 0.12)) * np.exp([rng.normal(0, 0.06), 0])
    if len(shown) and rng.random() < _ON_SOMEONE:
        centre = shot.boxes[rng.choice(shown)].reshape(2, 2).mean(axis=0) + rng.uniform(-1, 1, 2) * [30, 20]
    reach = np.minimum(0.42 * _CROP / scale, size / 2)  # a crop may overhang the picture a little
    centre, scale = centre.clip(reach, size - reach), scale * [rng.choice([-1, 1]), 1]
    warp = np.column_stack([np.diag(scale), (_CROP - 1) / 2 - scale * centre])
    picture = cv2.warpAffine(varied(shot, rng, centre), warp, _CROP.tolist())

    # The heat maps are drawn in the whole picture's pixels, at the centres of the crop's cells.
    centres = ((np.arange(side // layout.MAP_STRIDE) + 0.5) * layout.MAP_STRIDE - 0.5 for side in _CROP)
    xs, ys = ((each - warp[axis, 2]) / scale[axis] for axis, each in enumerate(centres))
    rows, columns = (((each + 0.5) // layout.MAP_STRIDE).astype(int) + 1 for each in (ys, xs))
    counted = np.pad(shot.counted, 1).take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    maps, doubtful = heat_maps(moment, shot, xs, ys)
    return picture, maps, (counted * (1 - doubtful)).astype(np.float32)


def heat_maps(
    moment: Moment, shot: Shot, xs: NDArray[np.float64], ys: NDArray[np.float64]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """At those columns and rows, of the people who show; and of those who hardly do, which may be found or not."""
    points = layout.axis_points(moment.bodies)
    distances_m = np.linalg.norm(points - shot.eye.world_from_camera[:3, 3], axis=2)
    spreads = np.maximum(_SPREAD_M * shot.eye.lens.fx / distances_m, _LEAST_SPREAD_PX)[..., None].repeat(2, axis=2)
    corners = shot.boxes.reshape(-1, 1, 2, 2)
    centres = np.nan_to_num(np.hstack([layout.pixels_of(points, shot.eye), corners.mean(axis=2)]), nan=-1e4)
    spreads = np.hstack([spreads, np.nan_to_num(np.ptp(corners, axis=2) * [0.3, 0.45]).clip(2)])
    # A body's blob is flat from top to bottom.
    across = np.exp(-0.5 * ((xs - centres[..., :1]) / spreads[..., :1]) ** 2)
    down = np.exp(-0.5 * (((ys - centres[..., 1:]) / spreads[..., 1:]) ** 2) ** np.array([1, 1, 1, 4])[:, None])
    blobs = down.astype(np.float32)[..., None] * across.astype(np.float32)[:, :, None]
    shown = np.isfinite(shot.boxes[:, 0])
    maps, hidden = blobs[shown].max(axis=0, initial=0), blobs[~shown].max(axis=0, initial=0)
    return maps, (2 * hidden - 2 * maps).clip(0, 1)
