"""Running a weights file from `mmptrack train` through ONNX Runtime."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError

CARD_KEY = "mmptrack"
_MAX_WEIGHTS_BYTES = 2**28
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


class Weights:
    """Each call runs on the calling thread alone, and several threads may call at once."""

    def __init__(self, path: Path, model: str, device: str = "cpu") -> None:
        """`model` is the `train --model` that the caller needs."""
        source = f"`mmptrack train --model {model}`"
        if not path.is_file() or path.stat().st_size > _MAX_WEIGHTS_BYTES:
            fault = "is over the limit of 256 MiB" if path.is_file() else "is not a file"
            raise MmptrackError(f"{path} {fault}. Weights are an .onnx file from {source}.")
        if _PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise MmptrackError(
                "This build of ONNX Runtime has no CUDA. Use --device cpu, "
                'or run: pip uninstall onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"'
            )
        if device == "cuda":
            onnxruntime.preload_dlls()  # the CUDA libraries that pip installed are on no search path
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        stored = path.read_bytes()
        self.digest = hashlib.sha256(stored).digest()
        try:
            self._session = onnxruntime.InferenceSession(stored, options, [_PROVIDERS[device]])
            # What training recorded. Weights for depth have no card.
            self.card = json.loads(self._session.get_modelmeta().custom_metadata_map.get(CARD_KEY, "{}"))
            held = self.card.get("model", "depth")
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise MmptrackError(f"{path} does not hold weights from {source}: {error}") from error
        if held != model:
            raise MmptrackError(f"{path} holds {held} weights. This needs those from {source}.")
        if _PROVIDERS[device] not in self._session.get_providers():
            raise MmptrackError("ONNX Runtime could not start CUDA; its message is above. Use --device cpu.")

    def run(self, outputs: Sequence[str], **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        return self._session.run(outputs, inputs)
