"""Values that `session.yaml` and `calibration.json` share, and the limits on a session."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from mmptrack.geometry.poses import Pose, make_pose, nearest_rotation

MAX_CAMERAS = 64
MIN_IMAGE_SIDE, MAX_IMAGE_SIDE = 8, 8192
MAX_PICTURES = 5_000_000  # in a stream or a timeline: 46 hours at 30 frames a second
MAX_DISTANCE_M = 200.0

_NAME = re.compile(r"\w([\w .,()#&+-]{0,62}[\w)])?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def camera_name(text: str) -> str:
    """A name that is a plain file name on every system, and neither markup nor a spreadsheet formula."""
    name = unicodedata.normalize("NFC", text)  # macOS spells the accents of file names apart
    letters = "".join(c for c in name if not unicodedata.category(c).startswith("M"))
    if len(name.encode(errors="replace")) > 128 or not _NAME.fullmatch(letters) or _WINDOWS_DEVICE.fullmatch(name):
        raise ValueError(
            f"{text[:80]!r} cannot name a camera, because output files are named after it. Use up to 64 letters, "
            "digits, spaces and _ - . , ( ) # & +, starting with a letter or a digit and ending with one or with )"
        )
    return name


def check_distinct(names: Iterable[str]) -> None:
    """Windows and macOS would give such cameras the same files."""
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise ValueError(f"the cameras {other} and {name} differ only in letter case. Rename one")


def rigid(rows: list[list[float]]) -> list[list[float]]:
    if len(rows) != 4 or any(len(row) != 4 for row in rows):
        raise ValueError("a pose is 4 rows of 4 numbers")
    matrix = np.array(rows)
    rotation = matrix[:3, :3]
    if not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-6):
        raise ValueError("the last row must be [0, 0, 0, 1]. If the translation is in that row, transpose the matrix")
    if np.abs(rotation).max() > 2 or np.abs(rotation.T @ rotation - np.eye(3)).max() > 0.03:
        raise ValueError("the upper left 3 x 3 is not a rotation. Look for a mistyped number or a scale factor")
    if np.linalg.det(rotation) < 0:
        raise ValueError("the upper left 3 x 3 is a mirroring, not a rotation. Cameras have x right, y down, z forward")
    if np.abs(matrix[:3, 3]).max() > MAX_DISTANCE_M:
        raise ValueError(f"the translation is over {MAX_DISTANCE_M:g} m. Give it in metres, not millimetres")
    return rows


def pose_of(rows: list[list[float]]) -> Pose:
    """The rigid pose that rounded numbers stand for. An exact one is kept bit for bit."""
    matrix = np.array(rows, float)
    rotation = nearest_rotation(matrix[:3, :3])
    return matrix if np.abs(rotation - matrix[:3, :3]).max() < 1e-12 else make_pose(rotation, matrix[:3, 3])


CameraName = Annotated[str, AfterValidator(camera_name)]
PoseRows = Annotated[list[list[float]], AfterValidator(rigid)]
