"""Crops of people to learn from: out of annotated sessions, or from folders of them."""

import logging
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.annotations.pictures import check_recording
from mmptrack.annotations.store import Annotations, find_annotated
from mmptrack.appearance.market import DISTRACTOR, TRAIN, crops_in, find_part, labels_of, read_crop
from mmptrack.appearance.network import MIN_VISIBILITY, cut_crops, resized
from mmptrack.editing.correct import person_names
from mmptrack.errors import MmptrackError
from mmptrack.geometry.pairs import EDGES, box_pairs
from mmptrack.labelling.ignored import ignore_boxes
from mmptrack.labelling.kinds import boxes_of_kind
from mmptrack.parallel import ordered_map
from mmptrack.pipeline.update import open_corrected
from mmptrack.progress import Progress
from mmptrack.rows import spread_indices

log = logging.getLogger(__name__)

_MOST_CROPS = 50_000  # 1.2 GB, shared equally among the folders and sessions
_MOST_PEOPLE = 10_000  # every pair of them is tabulated
_STEP_S = 0.5  # nearer frames show the same thing
_IGNORED_IOU = 0.2  # with more, the crop also shows someone who has no label


class Crops(NamedTuple):
    """Those of one person and camera are in order of time."""

    pictures: NDArray[np.uint8]  # (n, ROWS, COLUMNS, 3)
    person: NDArray[np.int64]  # from 0
    camera: NDArray[np.int64]  # no two sources share one


class _Crop(NamedTuple):
    picture: NDArray[np.uint8]
    person: int | str  # an id holds within its source, and a name in all
    camera: int | str


def load_crops(folders: Sequence[Path], workers: int | None, progress: Progress) -> tuple[Crops, NDArray[np.bool_]]:
    """Also which pairs of people are known to differ: those of one source, and those with names.

    Any other two could be one person whom nobody has matched, so training leaves them be.
    """
    sources = list({path.resolve(): path for folder in folders for path in _sources(folder)}.values())
    people: dict[Hashable, int] = {}
    cameras: dict[Hashable, int] = {}
    pictures, labels = [], []
    for number, source in enumerate(sources):
        progress("Reading crops", number, len(sources))
        read = _from_folder if crops_in(source) else _from_session
        for picture, person, camera in read(source, _MOST_CROPS // len(sources), workers):
            key = person if isinstance(person, str) else (number, person)
            pictures.append(picture)
            labels.append(
                (people.setdefault(key, len(people)), cameras.setdefault((number, camera), len(cameras)), number)
            )
    progress("Reading crops", len(sources), len(sources))
    if len(people) > _MOST_PEOPLE:
        raise MmptrackError(f"The crops show {len(people):,} people, and the limit is {_MOST_PEOPLE:,}. Give fewer.")
    person_of, camera_of, source_of = np.array(labels, np.int64).reshape(-1, 3).T
    members = np.zeros((len(people), len(sources) + 1), np.float32)
    members[person_of, source_of], members[:, -1] = 1, [isinstance(key, str) for key in people]
    strangers = (members @ members.T > 0) & ~np.eye(len(people), dtype=bool)
    if not strangers.any():
        raise MmptrackError(
            "Telling people apart is learnt from two or more who show well in one session or folder, or who have "
            f"names. There are none in {', '.join(map(str, folders))}."
        )
    return Crops(np.stack(pictures), person_of, camera_of), strangers


def _sources(folder: Path) -> list[Path]:
    """Of a data set, only its part for training."""
    if (part := find_part(folder, TRAIN)) and not crops_in(part):
        raise MmptrackError(f"{part} has no crops. Hold out fewer people, or name another folder.")
    if part or crops_in(folder):
        return [part or folder]
    try:
        return find_annotated(folder)
    except MmptrackError as error:
        raise MmptrackError(f"{error} Or name a folder of crops with names like 0001_c1s1_000151_00.jpg.") from error


def _from_folder(folder: Path, most: int, workers: int | None) -> Iterator[_Crop]:
    paths = crops_in(folder)
    paths = [paths[row] for row in np.flatnonzero(labels_of(paths)[:, 0] != DISTRACTOR)]
    paths = [paths[row] for row in spread_indices(len(paths), most)]
    pictures = ordered_map(lambda path: resized(read_crop(path)), paths, workers)
    return (_Crop(picture, *labels) for picture, labels in zip(pictures, labels_of(paths).tolist(), strict=True))


def _from_session(folder: Path, most: int, workers: int | None) -> Iterator[_Crop]:
    annotations = open_corrected(folder, workers)
    names = {id: name.casefold() for id, name in person_names(annotations).items()}
    cameras = [name for name, each in annotations.summary.cameras.items() if each.color_lens and each.has_pictures]
    if not cameras:
        log.warning("%s has no colour pictures, and is left out.", folder)
    for camera in cameras:
        for crops in _from_camera(annotations, camera, most // len(cameras), workers):
            yield from (_Crop(picture, names.get(id, id), camera) for picture, id in crops)


def _from_camera(
    annotations: Annotations, name: str, most: int, workers: int | None
) -> Iterator[list[tuple[NDArray[np.uint8], int]]]:
    """Each picture's crops, with their ids."""
    stream, indices = annotations.cameras[name].color, annotations.picture_indices[name]
    check_recording(annotations.cameras[name])
    boxes = boxes_of_kind(annotations, name, "full" if annotations.box_kind == "full" else "visible")
    boxes = boxes.filter(pl.col("visibility").fill_null(1) >= MIN_VISIBILITY).sort("frame")
    ignored = box_pairs(boxes, ignore_boxes(annotations, name), _IGNORED_IOU).first
    boxes = boxes.filter(~np.isin(np.arange(len(boxes)), ignored))
    frames = np.intersect1d(boxes["frame"].to_numpy(), np.flatnonzero(indices >= 0))
    step = max(1, round(_STEP_S * annotations.summary.fps), -(-len(boxes) // max(most, 1)))

    def cut(own: pl.DataFrame) -> list[tuple[NDArray[np.uint8], int]]:
        assert stream is not None
        if (picture := stream.read(int(indices[own["frame"][0]]))) is None:
            return []
        usable, crops = cut_crops(picture, own.select(EDGES).to_numpy())
        return list(zip(crops, own["id"].gather(usable), strict=True))

    return ordered_map(cut, boxes.filter(pl.col("frame").is_in(frames[::step].tolist())).partition_by("frame"), workers)
