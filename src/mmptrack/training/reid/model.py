"""The network: ResNet-18 up to its third stage, GeM pooling in horizontal stripes, and a batch-norm neck.

On a CPU, leaving out the last stage and freezing the first buys more steps than either is worth.
"""

import base64
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnx
import safetensors.torch
import timm
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from mmptrack.appearance.network import EMBEDDING_LENGTH, ReidNetwork
from mmptrack.errors import MmptrackError
from mmptrack.training.export import save, to_onnx
from mmptrack.training.loop import mixed_precision
from mmptrack.training.trunk import Normalise

_STRIPES, _GEM_POWER = 4, 3
FEATURES = 256 * _STRIPES
_STATE_KEY = "mmptrack.state"


class ReidNet(nn.Module):
    def __init__(self, trunk: timm.models.ResNet) -> None:
        super().__init__()
        self.frozen = nn.Sequential(Normalise(), trunk.conv1, trunk.bn1, trunk.act1, trunk.maxpool, trunk.layer1)
        self.frozen.requires_grad_(False).eval()
        self.stages = nn.Sequential(trunk.layer2, trunk.layer3)
        self.neck = nn.BatchNorm1d(FEATURES)
        self.neck.bias.requires_grad_(False)
        self.projection = nn.Linear(FEATURES, EMBEDDING_LENGTH).requires_grad_(False)  # solved for after training

    def train(self, mode: bool = True) -> "ReidNet":
        super().train(mode)
        self.frozen.eval()
        return self

    def features(self, crops: Tensor) -> Tensor:
        """Unit vectors, on which the losses work."""
        with mixed_precision(crops.device) if self.training else nullcontext():
            maps = self.stages(self.frozen(crops))
        powers = maps.float().clamp(min=1e-4) ** _GEM_POWER
        pooled = powers.unflatten(2, (_STRIPES, -1)).mean((3, 4)).flatten(1) ** (1 / _GEM_POWER)
        return functional.normalize(self.neck(pooled))

    def forward(self, crops: Tensor) -> Tensor:
        return functional.normalize(self.projection(self.features(crops)))


def save_weights(net: ReidNet, path: Path, typical: NDArray[np.uint8]) -> None:
    """Quantised for running. The file also holds the network as it was trained, for `load_weights`."""
    model = to_onnx(net, {"crops": typical[:2]}, ["embedding"], [[0]], {"model": "reid"})
    state = safetensors.torch.save({name: value.cpu().contiguous() for name, value in net.state_dict().items()})
    model.metadata_props.add(key=_STATE_KEY, value=base64.b64encode(state).decode())
    save(model, path, ({"crops": batch} for batch in np.array_split(typical, 1 + len(typical) // 16)))


def load_weights(path: Path) -> ReidNet:
    ReidNetwork(path)  # says what is wrong with a file that holds anything else
    net, stored = ReidNet(timm.models.resnet18()), {each.key: each.value for each in onnx.load(path).metadata_props}
    try:
        net.load_state_dict(safetensors.torch.load(base64.b64decode(stored[_STATE_KEY])))
    except (KeyError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise MmptrackError(f"{path} can be run but not trained further. Use the file as `train` wrote it.") from error
    return net
