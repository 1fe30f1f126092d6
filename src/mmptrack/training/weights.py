"""The network's way to ONNX and back. Stored weights are quantised, which more than doubles their speed."""

import copy
import itertools
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmptrack.detection.depth.network import OUTPUTS, Network
from mmptrack.files import replacing
from mmptrack.training.model import BodyNet


def folded(net: BodyNet) -> BodyNet:
    """A copy with each batch normalisation folded into the convolution before it."""
    net = copy.deepcopy(net).cpu().eval().to(memory_format=torch.contiguous_format)
    for module in list(net.modules()):
        children = list(module.named_children())
        for (name, conv), (norm_name, norm) in itertools.pairwise(children):
            if isinstance(norm, nn.BatchNorm2d):
                setattr(module, name, fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, nn.Identity())
    return net


class _Scored(nn.Module):
    def __init__(self, net: BodyNet) -> None:
        super().__init__()
        self.net = net

    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        logit, *rest = self.net(crops)
        return logit.sigmoid(), *rest


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, crops: NDArray[np.uint8]) -> None:
        self._batches = ({"crops": crops[start : start + 64]} for start in range(0, len(crops), 64))

    def get_next(self) -> dict[str, NDArray[np.uint8]] | None:
        return next(self._batches, None)


def save_onnx(net: BodyNet, path: Path, crops: NDArray[np.uint8]) -> None:
    """`crops` are typical ones, from which the range of each layer's values is taken."""
    logging.disable(logging.WARNING)  # both tools give advice that is not for our users
    try:
        with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder, replacing(path) as new:
            model = _exported(net, crops[:2])
            onnx.save(model, Path(folder) / "float.onnx")
            quantization.quantize_static(
                Path(folder) / "float.onnx",
                new,
                _Batches(crops),
                op_types_to_quantize=["Conv", "Add", "Relu"],
                # The first layer mixes heights with counts, and loses too much.
                nodes_to_exclude=[next(node.name for node in model.graph.node if node.op_type == "Conv")],
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # seven bits, which no processor overflows
            )
    finally:
        logging.disable(logging.NOTSET)


def _exported(net: BodyNet, crops: NDArray[np.uint8]) -> onnx.ModelProto:
    model = torch.onnx.export(
        _Scored(folded(net)).eval(),
        (torch.tensor(crops),),
        input_names=["crops"],
        output_names=list(OUTPUTS),
        dynamic_shapes=({0: torch.export.Dim("n")},),
        opset_version=18,
        verbose=False,
    ).model_proto
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    return model


def load_onnx(path: Path) -> BodyNet:
    """Saved weights, ready to be trained further."""
    Network(path)  # says what is wrong with a file that holds anything else
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}

    def value(name: str) -> NDArray[np.float32]:
        if name in stored:
            return stored[name]
        scale = stored[f"{name}_scale" if f"{name}_scale" in stored else f"{name}_quantized_scale"]
        return (stored[f"{name}_quantized"].T * scale).T.astype(np.float32)

    net = folded(BodyNet())
    net.load_state_dict({name: torch.tensor(value(f"net.{name}")) for name in net.state_dict()})
    return net
