"""A pretrained object detector from the Hugging Face hub, or from a folder. This is the only user of `transformers`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError, import_extra

_PERSON = {"person", "people", "pedestrian", "human"}
_LEAST_SCORE = 0.1
_FROZEN_EPSILON = 1e-5
_LOADED = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]


class ModelUnavailable(MmptrackError):
    """The extra is not installed, the hub cannot be reached, or the model cannot be loaded."""


def model_folder(name: str, revision: str | None) -> Path:
    """The folder of that name, or else the hub's model, downloaded once. A pinned one then needs no network."""
    if Path(name).is_dir():
        return Path(name)
    with _or_unavailable(name):
        hub = import_extra("huggingface_hub", "color")
        options = {"revision": revision, "allow_patterns": _LOADED}
        if revision and isinstance(
            held := hub.try_to_load_from_cache(name, "model.safetensors", revision=revision), str
        ):
            folder = Path(held).parent
            if all((folder / file).is_file() for file in _LOADED[:2]):
                return folder
        return Path(hub.snapshot_download(name, **options))


def is_detr(folder: Path) -> bool:
    """Without importing `transformers`. A folder that holds no model is reported when it is loaded."""
    try:
        return json.loads((folder / "config.json").read_bytes())["model_type"] == "detr"
    except (OSError, ValueError, LookupError, TypeError):
        return False


class HubModel:
    def __init__(self, folder: Path, name: str, device: str | None) -> None:
        """Without a `device`, it takes a GPU if there is one. `name` is for messages."""
        with _or_unavailable(name):
            self._torch, transformers = (import_extra(module, "color") for module in ("torch", "transformers"))
            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            safely = {"local_files_only": True, "trust_remote_code": False}
            config = transformers.AutoConfig.from_pretrained(folder, **safely)
            for part in (config, getattr(config, "backbone_config", None) or config):
                part.use_pretrained_backbone = False  # the model's own file holds it
            self._processor = transformers.AutoImageProcessor.from_pretrained(folder, **safely)
            model = transformers.AutoModelForObjectDetection.from_pretrained(
                folder, config=config, use_safetensors=True, **safely
            )
            if config.model_type == "detr":
                _fold_batch_norms(model, self._torch)
            self._device = device or ("cuda" if self._torch.cuda.is_available() else "cpu")
            self._model = model.eval().to(self._device, memory_format=self._torch.channels_last)
        self._labels = [number for number, label in config.id2label.items() if label.lower() in _PERSON]
        if not self._labels:
            raise ModelUnavailable(
                f"The model {name} has no class called person. Name another in detection.color_model."
            )
        # A model that was trained on one size of picture gets that size.
        self._resizes = self._processor.size.get("shortest_edge") is None

    def detect(self, picture: NDArray[np.uint8]) -> NDArray[np.float32]:
        """(n, 5): the left, top, right and bottom of each person as shares of the BGR picture, and the score."""
        rgb = np.ascontiguousarray(picture[..., ::-1])
        inputs = self._processor(
            images=rgb, do_resize=self._resizes, input_data_format="channels_last", return_tensors="pt"
        )
        self._torch.set_num_threads(1)  # chunks run in threads of their own
        with self._torch.inference_mode():
            outputs = self._model(**inputs.to(self._device))
            (found,) = self._processor.post_process_object_detection(outputs, _LEAST_SCORE, [(1, 1)])
        boxes, scores, labels = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
        return np.column_stack([boxes, scores])[np.isin(labels, self._labels)].astype(np.float32)


def _fold_batch_norms(model: Any, torch: Any) -> None:
    """Into the convolutions before them, which saves a fifth of the time on a CPU."""
    for parent in list(model.modules()):
        for (_, convolution), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(convolution, torch.nn.Conv2d) and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                figures = norm.running_mean, norm.running_var, _FROZEN_EPSILON, norm.weight, norm.bias
                fuse = torch.nn.utils.fusion.fuse_conv_bn_weights
                convolution.weight, convolution.bias = fuse(convolution.weight, convolution.bias, *figures)
                setattr(parent, name, torch.nn.Identity())


@contextmanager
def _or_unavailable(name: str) -> Iterator[None]:
    try:
        yield
    except MmptrackError as error:
        raise ModelUnavailable(str(error)) from error
    except Exception as error:  # the hub, its HTTP client and each kind of model raise their own kinds
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise ModelUnavailable(
            f"Cannot load the detector {name} ({cause}). It is downloaded from huggingface.co on first use; without a "
            "network, copy its files to a folder, and name that as detection.color_model in a --config file."
        ) from error
