"""The network's one definition: a narrow ResNet-18 with a body regressor."""

import torch
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock

from mmptrack.detection.depth.crops import CHANNELS
from mmptrack.geometry.shapes import DIRECTIONS, FIGURE, SLICES

WIDTHS = (32, 48, 64, 96)
_SUPPORTS = SLICES * DIRECTIONS


def _conv(inputs: int, outputs: int, size: int, stride: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False), nn.BatchNorm2d(outputs))


class BodyNet(nn.Module):
    """Unlike a classifier of photographs it pools nothing, since where a thing lies in the crop is the answer."""

    def __init__(self, channels: int = CHANNELS) -> None:
        super().__init__()
        self.channels = channels
        layers = [_conv(channels, WIDTHS[0], 2, 2), nn.ReLU(), _conv(WIDTHS[0], WIDTHS[0], 3, 2), nn.ReLU()]
        for before, width in zip((WIDTHS[0], *WIDTHS), WIDTHS, strict=False):
            first = (
                BasicBlock(width, width)
                if before == width
                else BasicBlock(before, width, 2, _conv(before, width, 1, 2))
            )
            layers += [first, BasicBlock(width, width)]
        self.trunk = nn.Sequential(*layers)
        self.neck = nn.Linear(4 * WIDTHS[-1], 320)
        self.head = nn.Linear(320, 5 + 2 * _SUPPORTS)
        self.register_buffer("usual_body", torch.tensor([0, 0, 0, 1.5]), persistent=False)
        self.register_buffer("usual_support", torch.tensor(FIGURE / 100).float(), persistent=False)
        # Heights count levels, and bands count voxels; this brings both near 1.
        nn.init.normal_(layers[0][0].weight, std=0.03)
        layers[0][0].weight.data[:, :2] /= 8
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """As `Predictions`, with a logit for the score."""
        features = self.trunk(crops[:, : self.channels].float() if self.channels < CHANNELS else crops.float())
        with torch.autocast(crops.device.type, enabled=False):
            out = self.head(self.neck(features.flatten(1).float()).relu())
        logit, body, support, sigma = out.split([1, 4, _SUPPORTS, _SUPPORTS], dim=1)
        shape = (-1, SLICES, DIRECTIONS)
        return (
            logit[:, 0],
            0.2 * body + self.usual_body,
            0.1 * support.reshape(shape) + self.usual_support,
            0.005 + 0.04 * nn.functional.softplus(sigma.reshape(shape)),
        )
