"""An export, read back for scoring. It needs no session."""

from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.documents import Document, read_json
from mmptrack.errors import MmptrackError
from mmptrack.export.card import CARD, CARD_VERSION
from mmptrack.export.formats import mot
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.blindness import FrameMasks
from mmptrack.settings.export import BoxKind

_GROUND_TRUTH = dict.fromkeys(("frame", "id"), pl.Int64) | dict.fromkeys(
    ("left", "top", "width", "height", "scored", "class", "visibility"), pl.Float64
)


class _Partly(Document):
    """Keys that the first release did not write have defaults."""

    model_config = Document.model_config | {"extra": "ignore"}


class ExportedSequence(_Partly):
    name: str
    session: str
    environment: str = ""
    camera: str
    split: str
    withheld: bool = False
    frames: int
    lens: Lens
    world_from_camera: list[list[float]]


class _Session(_Partly):
    name: str
    excluded_zones_m: tuple[list[tuple[float, float]], ...] = ()


class _Settings(_Partly):
    format: str
    boxes: BoxKind


class Card(_Partly):
    version: int = CARD_VERSION
    settings: _Settings
    sessions: list[_Session]
    sequences: list[ExportedSequence]


def is_export(folder: Path) -> bool:
    return (folder / CARD).is_file()


def read_card(folder: Path) -> Card:
    return read_json(folder / CARD, Card)


class Benchmark:
    """A `mot` export."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.card = folder, read_card(folder)

    def boxes(self, sequence: ExportedSequence) -> pl.DataFrame:
        """As `mot.ground_truth` gave them."""
        path = self.folder / mot.sequence_folder(mot.BENCHMARK, sequence.split, sequence.name) / "gt" / "gt.txt"
        rows = _read(path, has_header=False, schema=_GROUND_TRUTH, raise_if_empty=False)
        right, bottom = pl.col("left") + pl.col("width"), pl.col("top") + pl.col("height")
        distractor = pl.col("class") == mot.DISTRACTOR
        return rows.select("frame", "id", "left", "top", "scored", right=right, bottom=bottom, distractor=distractor)

    def tracks(self, session: str) -> pl.DataFrame:
        path = self.folder / mot.floor_path(session)
        if not path.exists():
            raise MmptrackError(f"There is no {path}. To score top-down tracks, export again with this version.")
        schema = {"frame": pl.Int64, "id": pl.Int64, "x_m": pl.Float64, "y_m": pl.Float64}
        return _read(path, schema=schema).with_columns(scored=1)

    def zones(self, session: str) -> list[NDArray[np.float64]]:
        return [np.array(zone) for each in self.card.sessions if each.name == session for zone in each.excluded_zones_m]

    @cached_property
    def _frames(self) -> dict[tuple[str], pl.DataFrame]:
        table = _read(self.folder / "frames.csv", infer_schema=False).cast({"frame": pl.Int64})
        if "unlabelled" not in table.columns:
            table = table.with_columns(unlabelled=pl.format("unlabelled/{}.png", "sequence"))
        return table.partition_by("sequence", as_dict=True)

    def frames(self, sequence: ExportedSequence) -> NDArray[np.int64]:
        """The session's frame at each index."""
        return self._frames[sequence.name,]["frame"].to_numpy()

    def unlabelled(self, sequence: ExportedSequence) -> FrameMasks:
        paths = self._frames[sequence.name,]["unlabelled"]
        masks = tuple(_read_mask(self.folder / path) for path in paths.unique().sort())
        return FrameMasks(masks, paths.rank("dense").to_numpy().astype(np.intp) - 1)

    def ignored(self, sequence: ExportedSequence) -> pl.DataFrame:
        path = self.folder / "unlabelled" / f"{sequence.name}.csv"
        schema = {"index": pl.Int64} | dict.fromkeys(EDGES, pl.Float64)
        return _read(path, schema=schema) if path.exists() else pl.DataFrame(schema=schema)


def _read(path: Path, **options: Any) -> pl.DataFrame:
    try:
        return pl.read_csv(path.read_bytes(), **options)
    except (FileNotFoundError, pl.exceptions.PolarsError) as error:
        raise _damaged(path) from error


def _read_mask(path: Path) -> NDArray[np.bool_]:
    content = path.read_bytes() if path.is_file() else b""
    if not content or (mask := cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)) is None:
        raise _damaged(path)
    return mask > 0


def _damaged(path: Path) -> MmptrackError:
    return MmptrackError(f"{path} is missing, or is not as it was exported. Copy or export the data set again.")
