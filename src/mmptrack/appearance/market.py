"""Folders of crops in the layout and with the names of Market-1501."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.session.locate import files_in

ROOT = "market1501/Market-1501-v15.09.15"
TRAIN, QUERY, GALLERY = "bounding_box_train", "query", "bounding_box_test"
DISTRACTOR = 0  # the id of crops that show nobody of the data set
_SUFFIXES = {".jpg", ".jpeg", ".png"}
_NAME = re.compile(r"(\d{1,9})_c(\d{1,9})", re.IGNORECASE)  # junk has the id -1


def find_part(folder: Path, part: str) -> Path | None:
    """In an export, in the unpacked archive, or in the folder itself."""
    return next((path for root in (ROOT, Path(ROOT).name, "") if (path := folder / root / part).is_dir()), None)


def crops_in(folder: Path) -> list[Path]:
    return [folder / name for name in files_in(folder, _SUFFIXES) if _NAME.match(name)] if folder.is_dir() else []


def labels_of(crops: Sequence[Path]) -> NDArray[np.int64]:
    """Each crop's person and camera, (n, 2)."""
    return np.array([_NAME.findall(path.name)[0] for path in crops], np.int64).reshape(-1, 2)


def anonymous_name(crop: Path) -> str:
    """Its name where the labels are withheld: the camera, and a digest of the picture in place of person and time."""
    digest = int(hashlib.sha256(crop.read_bytes()).hexdigest()[:15], 16)
    return f"{DISTRACTOR:04d}_c{labels_of([crop])[0, 1]}s0_{digest:019d}_00{crop.suffix}"


def read_crop(path: Path) -> NDArray[np.uint8]:
    content = np.frombuffer(path.read_bytes(), np.uint8)
    if not len(content) or (picture := cv2.imdecode(content, cv2.IMREAD_COLOR)) is None:
        raise MmptrackError(f"{path} is damaged, or is not a picture. Restore it, or remove it.")
    return picture
