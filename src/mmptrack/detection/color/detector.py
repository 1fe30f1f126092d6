"""People in any picture or crop. Each answer is kept, so that no run asks the network the same question twice."""

import hashlib
import math
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.color.network import HubModel, is_detr, model_folder
from mmptrack.files import fingerprint, replacing
from mmptrack.session.camera import ColorStream
from mmptrack.settings.annotate import DETR, DetectionSettings

_DETR_REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
EVEN_SCORE = 0.4  # of a box that is as likely wrong as right
_DETR_EVEN_SCORE = 0.75  # its softmax is far surer of itself than other detectors' scores
_LEAST_MEGAPIXELS = 0.15
_FINGERPRINT_SAMPLES = 256
_LOADING = threading.Lock()

ScoredBoxes = NDArray[np.float32]
"""(n, 5): left, top, right and bottom in pixels, and the score."""
XYXY, SCORE = slice(0, 4), 4


class PersonDetector:
    """Safe from several threads and machines. PyTorch is imported only for a question that has no answer yet."""

    def __init__(self, settings: DetectionSettings, answers: Path) -> None:
        """Answers are kept in that folder. Raises `ModelUnavailable` unless the model's files can be had."""
        assert settings.color_model is not None
        self._settings, self._answers, self._name = settings, answers, settings.color_model
        pinned = _DETR_REVISION if self._name == DETR else None
        self._folder = model_folder(self._name, settings.color_revision or pinned)
        self.even_score = settings.even_score or (_DETR_EVEN_SCORE if is_detr(self._folder) else EVEN_SCORE)
        files = sorted(path for path in self._folder.iterdir() if path.suffix in (".json", ".safetensors"))
        self.key = repr([fingerprint(path, _FINGERPRINT_SAMPLES) for path in files])

    def load(self) -> HubModel:
        """Raises `ModelUnavailable` if the files are no detector of people."""
        with _LOADING:
            return _network(self._folder, self._name, self._settings.color_device, self.key)

    def read(self, stream: ColorStream, index: int) -> NDArray[np.uint8] | None:
        """A whole picture, decoded no larger than the detector needs; None if it is damaged."""
        lens = stream.lens
        return stream.read(index, stream.reduction_for(lens.width * self._scale(lens.width, lens.height)))

    def detect(self, picture: NDArray[np.uint8], size: tuple[int, int] | None = None) -> ScoredBoxes:
        """The people in a BGR picture, in the pixels of one of that `size` (width, height), or else in its own.

        A small crop is cheaper than a whole picture, though it is enlarged to the least that a detector can read.
        """
        height, width = picture.shape[:2]
        if (factor := self._scale(width, height)) != 1:
            scaled = max(1, round(factor * width)), max(1, round(factor * height))
            picture = cv2.resize(picture, scaled, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR)
        boxes, size = self._answer(picture), size or (width, height)
        boxes[:, XYXY] = (boxes[:, XYXY] * np.tile(size, 2) - 0.5).clip(0, np.tile(size, 2) - 1)
        return boxes

    def megapixels(self, width: int, height: int) -> float:
        """What a picture of that size costs."""
        return width * height / 1e6 * self._scale(width, height) ** 2

    def _scale(self, width: int, height: int) -> float:
        megapixels = width * height / 1e6
        return math.sqrt(min(max(megapixels, _LEAST_MEGAPIXELS), self._settings.color_megapixels) / megapixels)

    def _answer(self, picture: NDArray[np.uint8]) -> NDArray[np.float32]:
        question = hashlib.sha256(f"{self.key} {picture.shape}".encode() + picture.tobytes())
        path = self._answers / f"{question.hexdigest()[:24]}.npz"
        with suppress(FileNotFoundError, BadZipFile, EOFError, ValueError), np.load(path) as stored:
            return stored["boxes"]
        boxes = self.load().detect(picture)
        self._answers.mkdir(exist_ok=True)
        with replacing(path) as scratch:
            np.savez(scratch, boxes=boxes)
        return boxes


@lru_cache(maxsize=1)
def _network(folder: Path, name: str, device: str | None, key: str) -> HubModel:
    return HubModel(folder, name, device)
