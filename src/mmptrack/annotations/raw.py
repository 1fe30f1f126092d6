"""`annotations/raw/`: what `annotate` found, before any correction, and all that is needed to label it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.pictures import PictureRow
from mmptrack.annotations.spans import Span
from mmptrack.observations.people import TrackingResult
from mmptrack.observations.witness import Witness
from mmptrack.parallel import ordered_map
from mmptrack.rows import Row, row_dtype
from mmptrack.session.calibration import Calibration, read_calibration, write_calibration
from mmptrack.session.locate import CALIBRATION

RAW = "raw"
_WITNESS = "witness"


class FrameTime(Row):  # type: ignore[misc]
    """An annotated frame."""


FRAME_TIME = row_dtype(FrameTime, frame="i8", time_s="f8")


@dataclass(frozen=True)
class RawResult:
    tracks: TrackingResult
    times: NDArray[FrameTime]
    pictures: NDArray[PictureRow]
    spans: Sequence[Span]
    backgrounds: Sequence[Mapping[str, NDArray[np.uint16]]]  # for each span, each depth camera's, in its own units

    def save(self, folder: Path, workers: int | None = None) -> None:
        folder.mkdir()
        for name, array in {**vars(self.tracks), "times": self.times, "pictures": self.pictures}.items():
            save_array(folder / f"{name}.npy", array)
        for number, (span, backgrounds) in enumerate(zip(self.spans, self.backgrounds, strict=True)):
            (own := _span_folder(folder, number)).mkdir()
            write_calibration(own / CALIBRATION, span.calibration)
            for name, png in zip(backgrounds, ordered_map(_png, backgrounds.values(), workers), strict=True):
                (own / f"{name}.png").write_bytes(png)


def _span_folder(folder: Path, number: int) -> Path:
    return folder / f"span-{number}"


def _png(depth: NDArray[np.uint16]) -> bytes:
    return cv2.imencode(".png", depth)[1].tobytes()


def save_array(path: Path, array: NDArray[Any]) -> None:
    """As `np.save`, whose error on a full disk names no cause."""
    array = np.ascontiguousarray(array)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.reshape(-1).view(np.uint8).data)


def load_array(folder: Path, name: str) -> NDArray[Any]:
    """Mapped, not read, so that an hour opens at once."""
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def load_tracks(folder: Path) -> TrackingResult:
    return TrackingResult(*(load_array(folder, field.name) for field in fields(TrackingResult)))


def save_witness(folder: Path, witness: Witness) -> None:
    (folder / _WITNESS).mkdir(exist_ok=True)
    for name, array in witness._asdict().items():
        save_array(folder / _WITNESS / f"{name}.npy", array)


def load_witness(folder: Path) -> Witness:
    """A result that colour has not checked has an empty one."""
    if not (folder / _WITNESS).is_dir():
        return Witness()
    return Witness(*(load_array(folder / _WITNESS, name) for name in Witness._fields))


def load_span_calibration(folder: Path, number: int) -> Calibration:
    return read_calibration(_span_folder(folder, number) / CALIBRATION)


def load_background(folder: Path, number: int, camera: str) -> NDArray[np.uint16]:
    path = _span_folder(folder, number) / f"{camera}.png"
    if not path.stat().st_size or (depth := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        raise ValueError(f"{path} is cut short")
    return depth
