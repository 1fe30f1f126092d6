"""Teaching the detectors on the floor, from the heat maps that the trained camera network gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mmptrack.detection.color.fusion import Eye
from mmptrack.detection.ground import layout
from mmptrack.geometry.poses import make_pose
from mmptrack.progress import Progress
from mmptrack.training.ground.augment import augmented, color_jitter
from mmptrack.training.ground.cameras import focal_loss
from mmptrack.training.ground.footage import LabelledFrame, weighted
from mmptrack.training.ground.model import CameraNet, FloorNet, lift
from mmptrack.training.loop import Clock, Optimised, mixed_precision, optimise

_GRID_M = layout.CELL_M * np.mgrid[-16:16, -16:16].transpose(1, 2, 0).copy()  # the cells of a crop of the floor
_SPREAD_M, _MATCH_M = 0.15, 0.5
_MOST_CAMERAS = 8  # of a crop: the nearest ones
_ALL_CAMERAS = 0.6  # the share of crops in which none is left out
_MISPLACED_M = 0.02  # how far a camera's calibration is put out
_OVERLAID, _CLOSEST_M = 0.4, 0.4
_CHILDREN, _CHILD_SCALES, _ADULT_SCALES = 0.25, (0.55, 0.9), (0.88, 1.12)
_RATE = 1e-2


class Mapped(NamedTuple):
    frame: LabelledFrame
    maps: Tensor  # one for each shot, and empty in ignore regions


class _Crop(NamedTuple):
    samples: Tensor  # for each camera, as `FloorNet` takes them
    views: Tensor
    bodies: NDArray[np.float64]
    shown: NDArray[np.bool_]  # of each body, by any of the cameras


class Targets(NamedTuple):
    """For each cell of a crop."""

    heat: NDArray[np.float32]
    counted: NDArray[np.bool_]
    owner: NDArray[np.int64]  # the nearest person within `_MATCH_M`, from 1; 0 for nobody
    offset_m: NDArray[np.float32]  # (2, rows, columns): to that person
    height_m: NDArray[np.float32]


@torch.no_grad()
def mapped(net: CameraNet, frame: LabelledFrame, rng: Generator) -> Mapped:
    """The pictures are varied, so that the detectors meet the mistakes that other people will cause."""
    shape = layout.padded_shape([shot.eye.lens for shot in frame.shots])
    pictures = layout.batch_of([color_jitter(augmented(shot, rng), rng) for shot in frame.shots], shape)
    with mixed_precision(device := net.out.weight.device):
        maps = net(torch.from_numpy(pictures).to(device)).float().sigmoid().cpu()
    for own, shot in zip(maps, frame.shots, strict=True):
        own[:, : shot.counted.shape[0], : shot.counted.shape[1]] *= torch.from_numpy(shot.counted)
    return Mapped(frame, maps.half())


def fit_floor(
    net: FloorNet, examples: Sequence[Mapped], rng: Generator, seconds: float, progress: Progress, clock: Clock
) -> Optimised:
    device = next(net.parameters()).device
    chances = np.array([example.frame.rarity.sum() for example in examples])
    batch_size = 32 if device.type == "cuda" else 8

    def loss_of_step(step: int) -> Tensor:
        samples, views, targets = zip(*(_example(examples, chances, rng) for _ in range(batch_size)), strict=True)
        inputs = (torch.nn.utils.rnn.pad_sequence(each, batch_first=True).to(device) for each in (samples, views))
        truth = [torch.from_numpy(np.stack(each)).to(device) for each in zip(*targets, strict=True)]
        return sum(_loss(fields, *truth) for fields in net(*inputs))

    net.train()
    optimizer = torch.optim.AdamW(net.parameters(), _RATE, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    done = optimise(optimizer, loss_of_step, seconds, progress, clock, warm_up_steps=30, title="Learning the floor")
    net.eval()
    return done


def _example(
    examples: Sequence[Mapped], chances: NDArray[np.float64], rng: Generator
) -> tuple[Tensor, Tensor, Targets]:
    """One crop, or two laid over each other, so that people of any two heights meet."""
    left_out = 0 if rng.random() < _ALL_CAMERAS else rng.geometric(0.5)
    crop = _crop(examples[weighted(chances, rng)], left_out, rng)
    if rng.random() < _OVERLAID:
        other = _crop(examples[weighted(chances, rng)], left_out, rng)
        gaps_m = np.linalg.norm(crop.bodies[:, None, :2] - other.bodies[:, :2], axis=2)
        if len(other.views) == len(crop.views) and gaps_m.min(initial=np.inf) > _CLOSEST_M:
            seen = (torch.maximum(*pair) for pair in zip(crop[:2], other[:2], strict=True))
            crop = _Crop(*seen, *(np.concatenate(pair) for pair in zip(crop[2:], other[2:], strict=True)))
    return crop.samples, crop.views, _targets(crop.bodies, crop.shown)


def _crop(example: Mapped, left_out: int, rng: Generator) -> _Crop:
    """A square of the floor near someone. The whole scene is turned, mirrored and scaled, which makes children too."""
    frame, angle = example.frame, rng.uniform(0, 2 * np.pi)
    eyes_m = np.array([shot.eye.world_from_camera[:2, 3] for shot in frame.shots])
    anchor_m = frame.bodies[weighted(frame.rarity, rng), :2] if len(frame.bodies) else rng.choice(eyes_m)
    centre_m = anchor_m + rng.normal(0, 0.6 if rng.random() < 0.75 else 2.0, 2)
    scale = rng.uniform(*(_CHILD_SCALES if rng.random() < _CHILDREN else _ADULT_SCALES))
    turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    turn[1] *= rng.choice([-1, 1])

    def placed(points_m: NDArray[np.float64]) -> NDArray[np.float64]:
        return scale * (points_m - np.append(centre_m, 0)) @ turn.T

    nearest = np.argsort(np.linalg.norm(eyes_m - centre_m, axis=1))[:_MOST_CAMERAS]
    cameras = rng.permutation(nearest)[: max(1, len(nearest) - left_out)]
    shape = layout.MAP_STRIDE * example.maps.shape[2], layout.MAP_STRIDE * example.maps.shape[3]
    shots, lookups = [frame.shots[n] for n in cameras], []
    for lens, pose in (shot.eye for shot in shots):
        misplaced = make_pose(turn @ pose[:3, :3], placed(pose[:3, 3]) + rng.normal(0, _MISPLACED_M, 3))
        lookups.append(layout.lookups(_GRID_M, Eye(lens, misplaced), shape))
    places, views = (torch.from_numpy(np.stack(each)) for each in zip(*lookups, strict=True))
    # People whom the camera network was not trained on give fainter heat maps.
    gains = np.exp(rng.normal(-0.1, 0.15) + rng.normal(0, 0.2, (len(shots), example.maps.shape[1], 1, 1)))
    maps = (example.maps[cameras] * torch.from_numpy(gains.astype(np.float32))).clamp(max=1)
    shown = np.any([np.isfinite(shot.boxes[:, 0]) for shot in shots], axis=0)
    return _Crop(lift(maps, places), views, placed(frame.bodies), shown)


def _targets(bodies: NDArray[np.float64], shown: NDArray[np.bool_]) -> Targets:
    """Someone whom no camera shows may be found or not."""
    bodies, shown = np.vstack([[1e3, 1e3, 0], bodies]), np.append(True, shown)
    nearest = np.square(bodies[:, None, None, :2] - _GRID_M).sum(axis=3).argmin(axis=0)
    offsets_m = (bodies[nearest, :2] - _GRID_M).astype(np.float32).transpose(2, 0, 1)
    distances_m = np.hypot(*offsets_m)
    owner = np.where(distances_m < _MATCH_M, nearest, 0)
    heat = np.exp(-0.5 * (distances_m / _SPREAD_M) ** 2)
    return Targets(heat, shown[owner], owner, offsets_m * (owner > 0), bodies[owner, 2].astype(np.float32))


def _loss(fields: Tensor, heat: Tensor, counted: Tensor, owner: Tensor, offset_m: Tensor, height_m: Tensor) -> Tensor:
    """The score is taught at the detector's own peaks: the highest one near each person is right, and no other."""
    with torch.no_grad():
        found = fields[:, layout.HEAT].sigmoid()
        peaks = (found == functional.max_pool2d(found, 3, 1, 1)) & (found > layout.LEAST_HEAT) & counted
        peaks[:, [0, -1]] = peaks[:, :, [0, -1]] = False  # the crop's edge cuts a slope short
        heights, owners = (found * peaks).flatten(1), owner.flatten(1)
        best = heights.new_zeros(len(owners), int(owners.max()) + 1).scatter_reduce(1, owners, heights, "amax")
        right = peaks & (owner > 0) & (heights == best.gather(1, owners)).view_as(peaks)
    locating = (focal_loss(fields[:, layout.HEAT], heat) * counted).sum()
    scoring = functional.binary_cross_entropy_with_logits(
        fields[:, layout.SCORE][peaks], right[peaks].float(), reduction="sum"
    )
    errors_m = fields[:, layout.OFFSET] - offset_m
    misfit = 3 * errors_m.abs().sum(dim=1) + 4 * (fields[:, layout.HEIGHT] - height_m).abs()
    placing = (misfit * (0.1 * heat * (owner > 0) * counted + 0.3 * right)).sum()
    at_people = fields.permute(0, 2, 3, 1)[right]
    x, y = (errors_m.detach().permute(0, 2, 3, 1)[right] / at_people[:, layout.LOG_SIGMAS].exp()).T
    correlation = at_people[:, layout.CORRELATION]
    apart = 1 - correlation.square()
    # The negative log-likelihood of the error, by Student's t as in the tracker.
    surprise = 3 * torch.log1p((x * x - 2 * correlation * x * y + y * y) / apart / 4)
    spreading = (surprise + at_people[:, layout.LOG_SIGMAS].sum(dim=1) + apart.log() / 2).sum()
    return (locating + 0.3 * scoring + placing + 0.1 * spreading) / len(fields)
