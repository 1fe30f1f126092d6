"""The `ground` network: one for each camera's picture, and three detectors on the floor that share its heat maps."""

import math

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmptrack.detection.ground import layout
from mmptrack.training.trunk import Normalise

_MAPS = len(layout.SAMPLED_M)
_HIDDEN = (24, 64, 96)  # of the channels inside the trunk's first block of each stage, those that are kept
_RARE = -4.0  # the log-odds of a heat map before training
_BLUR_M = 0.15


def _conv(inputs: int, outputs: int, size: int = 3, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


def _pruned(block: nn.Module, channels: int) -> nn.Module:
    """The residual block with those of its inner channels that add most to its output."""
    strength = (block.bn1.weight.abs() + block.bn1.bias).clamp(min=0) * block.conv2.weight.square().sum(
        (0, 2, 3)
    ).sqrt()
    kept, norm = strength.topk(channels).indices, nn.BatchNorm2d(channels)
    norm.load_state_dict({name: value[kept] if value.ndim else value for name, value in block.bn1.state_dict().items()})
    block.conv1.weight = nn.Parameter(block.conv1.weight.data[kept])
    block.conv2.weight = nn.Parameter(block.conv2.weight.data[:, kept])
    block.conv1.out_channels = block.conv2.in_channels = channels
    block.bn1 = norm
    return block


class CameraNet(nn.Module):
    """From pictures to the log-odds of the heat maps. The trunk is cut down to a fifth of a ResNet-18's work."""

    def __init__(self, trunk: timm.models.ResNet) -> None:
        super().__init__()
        self.stem = nn.Sequential(Normalise(), trunk.conv1, trunk.bn1, trunk.act1, trunk.maxpool).requires_grad_(False)
        stages = trunk.layer1, trunk.layer2, trunk.layer3
        first, second, self.coarse = (_pruned(stage[0], kept) for stage, kept in zip(stages, _HIDDEN, strict=True))
        self.fine = nn.Sequential(first, second)
        self.narrow, self.context = _conv(256, 64, 1), nn.Sequential(_conv(64, 64, 3, 2), _conv(64, 64))
        self.lateral, self.mix = _conv(128, 64, 1), _conv(64, 48)
        self.out = nn.Conv2d(48, 4 * _MAPS, 1)
        nn.init.constant_(self.out.bias, _RARE)

    def train(self, mode: bool = True) -> "CameraNet":
        super().train(mode)
        self.stem.eval()
        return self

    def forward(self, pictures: Tensor) -> Tensor:
        fine = self.fine(self.stem(pictures))
        coarse = self.narrow(self.coarse(fine))
        context = functional.interpolate(coarse + self.context(coarse), scale_factor=2.0)
        return functional.pixel_shuffle(self.out(self.mix(self.lateral(fine) + context)), 2)


def lift(maps: Tensor, places: Tensor) -> Tensor:
    """(cameras, levels, rows, columns): each camera's heat maps at each cell of the floor, as `layout.lookups` says."""
    by_map = places.split([len(levels) for levels in layout.SAMPLED_M], dim=1)
    samples = [
        functional.grid_sample(maps[:, n : n + 1], own.flatten(1, 2), align_corners=False)
        for n, own in enumerate(by_map)
    ]
    return torch.cat(samples, dim=2).reshape(places.shape[:4])


def _fields(raw: Tensor) -> Tensor:
    """From a detector's last layer to what `layout` describes, with the heat as log-odds."""
    heat, score, offset, height, sigmas, correlation = raw.split([1, 1, 2, 1, 2, 1], dim=1)
    sigmas = math.log(0.08) + 2 * torch.tanh(sigmas / 2)
    return torch.cat([heat + _RARE, 2 * score, 0.2 * offset, 1.65 + 0.2 * height, sigmas, 0.95 * correlation.tanh()], 1)


class TopDownDetector(nn.Module):
    """A small residual network on the floor's grid, which sees about a metre round each cell."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first = _conv(inputs, width, 1 if inputs > width else 3)
        self.layers = nn.ModuleList(_conv(width, width, 3, dilation) for dilation in (1, 2, 4, 1))
        self.out = nn.Conv2d(width, layout.FIELDS, 1)
        nn.init.normal_(self.out.weight, std=0.01)

    def forward(self, features: Tensor) -> Tensor:
        features = self.first(features)
        for layer in self.layers:
            features = features + layer(features)
        return _fields(self.out(features))


class BlurredMaxima(nn.Module):
    """The paper's DMCT. Only how a peak's height becomes a score is learnt, with the usual height and error."""

    def __init__(self) -> None:
        super().__init__()
        weights = torch.exp(-0.5 * (torch.arange(-3, 4) * layout.CELL_M / _BLUR_M) ** 2)
        self.register_buffer("blur", torch.outer(weights, weights)[None, None] / weights.sum() ** 2)
        self.out = nn.Conv2d(1, layout.FIELDS, 1)
        nn.init.zeros_(self.out.weight)

    def forward(self, ground: Tensor) -> Tensor:
        heat = functional.conv2d(ground, self.blur, padding=3)
        fields = _fields(self.out(20 * heat - 5))
        return torch.cat(
            [heat.logit(1e-6), fields[:, 1:2], 0 * fields[:, layout.OFFSET], fields[:, layout.HEIGHT :]], 1
        )


class FloorNet(nn.Module):
    """The detectors, in the order of `layout.OUTPUTS`. None depends on the number or the order of the cameras."""

    def __init__(self) -> None:
        super().__init__()
        self.each_camera = nn.Sequential(
            nn.Conv2d(len(layout.LEVELS_M) + 3, 24, 1), nn.ReLU(), nn.Conv2d(24, 16, 1), nn.ReLU()
        )
        self.fused, self.dmct, self.dmct_td = TopDownDetector(32, 24), BlurredMaxima(), TopDownDetector(1, 12)

    def forward(self, samples: Tensor, views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Both are (frames, cameras, channels, rows, columns). A camera whose `views` are 0 counts for nothing."""
        features = self.each_camera(torch.cat([4 * samples, views], dim=2).flatten(0, 1))
        features = features.unflatten(0, (samples.shape[0], samples.shape[1])) * (views[:, :, 2:] > 0)
        ground = samples[:, :, layout.GROUND : layout.GROUND + 1].amax(dim=1)
        pooled = torch.cat([features.sum(dim=1).log1p(), features.amax(dim=1)], dim=1)
        return self.fused(pooled), self.dmct(ground), self.dmct_td(ground)


class GroundNet(nn.Module):
    """The whole, for one frame, as a weights file holds it."""

    def __init__(self, cameras: CameraNet, floor: FloorNet) -> None:
        super().__init__()
        self.cameras, self.floor = cameras, floor

    def forward(self, pictures: Tensor, places: Tensor, views: Tensor) -> tuple[Tensor, ...]:
        maps = self.cameras(pictures).sigmoid()
        found = self.floor(lift(maps, places)[None], views[None])
        return *(torch.cat([fields[0, :1].sigmoid(), fields[0, 1:]]) for fields in found), maps
