"""Teaching the detectors on the floor, from the heat maps that the trained camera network gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mmptrack.detection.ground import layout
from mmptrack.progress import Progress
from mmptrack.training.ground.augment import varied
from mmptrack.training.ground.cameras import focal_loss
from mmptrack.training.ground.footage import Moment
from mmptrack.training.ground.model import CameraNet, FloorNet, lift
from mmptrack.training.loop import Clock, Optimised, mixed_precision, optimise

_SIDE = 32  # of a crop of the floor, in cells
_SPREAD_M, _MATCH_M = 0.15, 0.5
_MOST_CAMERAS = 8  # of a crop: the nearest ones
_ALL_CAMERAS = 0.6  # the share of crops in which none is left out
_MISPLACED_M = 0.02  # how far a camera's calibration is put out
_RATE = 1e-2


class Mapped(NamedTuple):
    moment: Moment
    maps: Tensor  # one for each shot, and empty in ignore regions


class Answers(NamedTuple):
    """For each cell of a crop."""

    heat: NDArray[np.float32]
    counted: NDArray[np.bool_]
    owner: NDArray[np.int64]  # the nearest person within `_MATCH_M`, from 1; 0 for nobody
    offset_m: NDArray[np.float32]  # (2, rows, columns): to that person
    height_m: NDArray[np.float32]


@torch.no_grad()
def mapped(net: CameraNet, moment: Moment, rng: Generator) -> Mapped:
    """The pictures are varied, so that the detectors meet the mistakes that other people will cause."""
    shape = layout.padded_shape([shot.eye.lens for shot in moment.shots])
    pictures = layout.batch_of([varied(shot, rng) for shot in moment.shots], shape)
    with mixed_precision(device := net.out.weight.device):
        maps = net(torch.from_numpy(pictures).to(device)).float().sigmoid().cpu()
    for own, shot in zip(maps, moment.shots, strict=True):
        own[:, : shot.counted.shape[0], : shot.counted.shape[1]] *= torch.from_numpy(shot.counted)
    return Mapped(moment, maps.half())


def fit_floor(
    net: FloorNet, examples: Sequence[Mapped], rng: Generator, seconds: float, progress: Progress, clock: Clock
) -> Optimised:
    device = next(net.parameters()).device
    batch_size = 32 if device.type == "cuda" else 8

    def loss_of_step(step: int) -> Tensor:
        samples, views, answers = zip(
            *(_crop(examples[n], rng) for n in rng.integers(len(examples), size=batch_size)), strict=True
        )
        inputs = (torch.nn.utils.rnn.pad_sequence(each, batch_first=True).to(device) for each in (samples, views))
        truth = [torch.from_numpy(np.stack(each)).to(device) for each in zip(*answers, strict=True)]
        return sum(_loss(fields, *truth) for fields in net(*inputs))

    net.train()
    optimizer = torch.optim.AdamW(net.parameters(), _RATE, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    done = optimise(optimizer, loss_of_step, seconds, progress, clock, warm_up_steps=30, title="Learning the floor")
    net.eval()
    return done


def _crop(example: Mapped, rng: Generator) -> tuple[Tensor, Tensor, Answers]:
    """A square of the floor near someone, turned and mirrored at random, as some of the cameras see it."""
    moment, angle = example.moment, rng.uniform(0, 2 * np.pi)
    eyes_m = np.array([shot.eye.world_from_camera[:2, 3] for shot in moment.shots])
    anchors_m = moment.bodies[:, :2] if len(moment.bodies) else eyes_m
    centre_m = rng.choice(anchors_m) + rng.normal(0, rng.choice([0.6, 2.0], p=[0.75, 0.25]), 2)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * [[1], [rng.choice([-1, 1])]]
    steps_m = layout.CELL_M * (np.arange(_SIDE) - _SIDE / 2)
    grid_m = np.stack(np.meshgrid(steps_m, steps_m, indexing="ij"), axis=-1)

    cameras = np.argsort(np.linalg.norm(eyes_m - centre_m, axis=1))[:_MOST_CAMERAS]
    if rng.random() > _ALL_CAMERAS:
        cameras = rng.permutation(cameras)[: max(1, len(cameras) - rng.geometric(0.5))]
    shape = layout.MAP_STRIDE * example.maps.shape[2], layout.MAP_STRIDE * example.maps.shape[3]
    cells_m, shots = centre_m + grid_m @ axes, [moment.shots[n] for n in cameras]
    lookups = [layout.lookups(cells_m + rng.normal(0, _MISPLACED_M, 2), shot.eye, shape) for shot in shots]
    places, views = (torch.from_numpy(np.stack(each)) for each in zip(*lookups, strict=True))
    shown = np.any([np.isfinite(shot.boxes[:, 0]) for shot in shots], axis=0)
    bodies = np.column_stack([(moment.bodies[:, :2] - centre_m) @ axes.T, moment.bodies[:, 2]])
    return lift(example.maps[cameras].float(), places), views, _answers(grid_m, bodies, shown)


def _answers(grid_m: NDArray[np.float64], bodies: NDArray[np.float64], shown: NDArray[np.bool_]) -> Answers:
    """Someone whom no camera shows may be found or not."""
    bodies, shown = np.vstack([[1e3, 1e3, 0], bodies]), np.append(True, shown)
    nearest = np.square(bodies[:, None, None, :2] - grid_m).sum(axis=3).argmin(axis=0)
    offsets_m = (bodies[nearest, :2] - grid_m).astype(np.float32).transpose(2, 0, 1)
    distances_m = np.hypot(*offsets_m)
    owner = np.where(distances_m < _MATCH_M, nearest, 0)
    heat = np.exp(-0.5 * (distances_m / _SPREAD_M) ** 2)
    return Answers(heat, shown[owner], owner, offsets_m * (owner > 0), bodies[owner, 2].astype(np.float32))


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
