"""The depth network's way to ONNX and back."""

from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mmptrack.detection.depth.network import OUTPUTS, Network
from mmptrack.training.depth.model import BodyNet
from mmptrack.training.export import fold_batch_norms, save, to_onnx


class _Scored(nn.Module):
    def __init__(self, net: BodyNet) -> None:
        super().__init__()
        self.net = net

    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        logit, *rest = self.net(crops)
        return logit.sigmoid(), *rest


def save_onnx(net: BodyNet, path: Path, crops: NDArray[np.uint8]) -> None:
    """`crops` are typical ones."""
    model = to_onnx(_Scored(net), {"crops": crops[:2]}, OUTPUTS, [[0]])
    batches = ({"crops": crops[start : start + 64]} for start in range(0, len(crops), 64))
    # The first layer mixes heights with counts, and loses too much.
    first = next(node.name for node in model.graph.node if node.op_type == "Conv")
    save(model, path, batches, lambda node: node.name == first)


def load_onnx(path: Path) -> BodyNet:
    """Saved weights, ready to be trained further."""
    Network(path)  # says what is wrong with a file that holds anything else
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}

    def value(name: str) -> NDArray[np.float32]:
        if name in stored:
            return stored[name]
        scale = stored[f"{name}_scale" if f"{name}_scale" in stored else f"{name}_quantized_scale"]
        return (stored[f"{name}_quantized"].T * scale).T.astype(np.float32)

    net = fold_batch_norms(BodyNet())
    net.load_state_dict({name: torch.tensor(value(f"net.{name}")) for name in net.state_dict()})
    return net
