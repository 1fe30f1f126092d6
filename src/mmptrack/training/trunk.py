"""The pretrained ResNet-18 from which the networks that look at colour start."""

from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from mmptrack.errors import MmptrackError

_NAME, _REVISION, _FILE = "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", "model.safetensors"


def pretrained_resnet18(folder: Path | None) -> timm.models.ResNet:
    """From the Hugging Face hub, downloaded once, or from a folder that holds its `model.safetensors`."""
    net = timm.models.resnet18()
    try:
        net.load_state_dict(load_file(folder / _FILE if folder else hf_hub_download(_NAME, _FILE, revision=_REVISION)))
    except Exception as error:  # the hub, its HTTP client and safetensors raise their own kinds
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise MmptrackError(
            f"Cannot load {_NAME} from {folder or 'huggingface.co'} ({cause}). Without a network, copy its {_FILE} "
            "to a folder, and name that as training.trunk in a --config file."
        ) from error
    return net


class Normalise(nn.Module):
    """From BGR pictures of 0 to 255, shaped (n, rows, columns, 3), to what the trunk expects."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN), persistent=False)
        self.register_buffer("scale", 1 / (255 * torch.tensor(timm.data.IMAGENET_DEFAULT_STD)), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        return ((pictures.flip(3).float() - self.mean) * self.scale).permute(0, 3, 1, 2)
