"""A trained network's way to ONNX. Convolutions are quantised, which more than doubles their speed."""

import copy
import itertools
import json
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmptrack.files import replacing
from mmptrack.networks import CARD_KEY

Net = TypeVar("Net", bound=nn.Module)
Inputs = Mapping[str, NDArray[Any]]


def fold_batch_norms(net: Net) -> Net:
    """A copy with each batch normalisation folded into the convolution before it."""
    net = copy.deepcopy(net).cpu().eval().to(memory_format=torch.contiguous_format)
    for module in list(net.modules()):
        for (name, conv), (norm_name, norm) in itertools.pairwise(list(module.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, name, fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, nn.Identity())
    return net


def to_onnx(
    net: nn.Module, example: Inputs, outputs: Sequence[str], free_axes: Sequence[Sequence[int]], card: Any = None
) -> onnx.ModelProto:
    """`free_axes` are those of each input that may have any size. `card` is stored as JSON, for `networks.Weights`."""
    with _quietly():
        model = torch.onnx.export(
            fold_batch_norms(net),
            tuple(torch.tensor(value) for value in example.values()),
            input_names=list(example),
            output_names=list(outputs),
            dynamic_shapes=tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free_axes),
            opset_version=18,
            verbose=False,
        ).model_proto
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    if card is not None:
        onnx.helper.set_model_props(model, {CARD_KEY: json.dumps(card)})
    return model


def save(
    model: onnx.ModelProto,
    path: Path,
    typical: Iterable[Inputs] | None = None,
    exact: Callable[[onnx.NodeProto], bool] = lambda node: False,
) -> None:
    """With `typical` inputs, which give the range of each layer's values, all but the `exact` nodes are quantised."""
    with _quietly(), tempfile.TemporaryDirectory() as folder, replacing(path) as new:
        if typical is None:
            onnx.save(model, new)
            return
        onnx.save(model, Path(folder) / "float.onnx")
        quantization.quantize_static(
            Path(folder) / "float.onnx",
            new,
            _Reader(typical),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            nodes_to_exclude=[node.name for node in model.graph.node if exact(node)],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # seven bits, which no processor overflows
        )


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[Inputs]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> Inputs | None:
        return next(self._batches, None)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser give advice that is not for our users."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
