"""Crops for re-identification, named as in Market-1501."""

import logging
import re
from collections import Counter
from pathlib import Path

import polars as pl

from mmptrack.errors import MmptrackError
from mmptrack.export.dataset import Clip, Dataset, Format, View
from mmptrack.export.pictures import Pictures, map_pictures
from mmptrack.export.writing import HEIGHT, WHOLE_PIXELS, WIDTH, write_file
from mmptrack.geometry.pairs import EDGES

log = logging.getLogger(__name__)

_ROOT = "market1501/Market-1501-v15.09.15"
_TRAIN, _QUERY, _GALLERY = "bounding_box_train", "query", "bounding_box_test"
_MAX_CAMERAS, _MAX_ID = 6, 1501  # the loaders assert these
_USABLE = (WIDTH.clip(upper_bound=HEIGHT) >= 8) & (HEIGHT <= 8 * WIDTH)  # not a speck, nor a sliver at the border


def _check(dataset: Dataset) -> None:
    if not dataset.settings.images:
        raise MmptrackError("A reid export is nothing but pictures. Leave out --no-images.")
    for clip, view in dataset.views():
        if view.number > _MAX_CAMERAS:
            raise MmptrackError(
                f"{clip.name} has {len(clip.views)} cameras, and Market-1501's loaders take {_MAX_CAMERAS}. "
                "Choose some with --cameras."
            )
        if max(view.shown["id"], default=0) > _MAX_ID:
            raise MmptrackError(f"Market-1501's loaders take ids up to {_MAX_ID}. Export fewer sessions, or use --end.")


def _test_people(dataset: Dataset, boxes: dict[View, pl.DataFrame]) -> set[int]:
    """People of held-out sessions are tested. Those who could go either way are dealt out to reach `val_share`."""
    train, val = ({i for _, view in dataset.views(split) for i in boxes[view]["id"]} for split in ("train", "val"))
    either = sorted(train & val if "val" in dataset.splits else train)
    share, everyone = dataset.settings.val_share or 0, len(train | val)
    wanted = max(1, min(round(share * everyone), everyone - 1)) if share else 0
    count = min(max(wanted - len(val - train), 0), len(either))
    return (val - train) | {either[(k + 1) * len(either) // count - 1] for k in range(count)}


def _write(dataset: Dataset, folder: Path) -> dict[str, int]:
    boxes = {view: view.shown.with_columns(WHOLE_PIXELS).filter(_USABLE) for _, view in dataset.views()}
    tested = _test_people(dataset, boxes)
    by_frame = {view: table.select("index", "id", *EDGES).rows_by_key("index") for view, table in boxes.items()}

    def part_of(clip: Clip, index: int, person: int) -> str | None:
        if person not in tested:
            return _TRAIN if clip.split == "train" else None
        if clip.split == "train" and "val" in dataset.splits:
            return None
        return _QUERY if index < len(clip.frames) // 2 else _GALLERY

    def crop(clip: Clip, view: View, pictures: Pictures, index: int) -> list[tuple[str, int, int]]:
        rows = [(part, row) for row in by_frame[view].get(index, ()) if (part := part_of(clip, index, row[0]))]
        if not rows or (picture := pictures.read(index)) is None:
            return []
        for part, (person, left, top, right, bottom) in rows:
            name = f"{person:04d}_c{view.number}s{dataset.clips.index(clip) + 1}_{clip.frames[index]:06d}_00.jpg"
            write_file(
                folder / _ROOT / part / name, pictures.encode(picture[top : bottom + 1, left : right + 1], ".jpg")
            )
        return [(part, person, view.number) for part, (person, *_) in rows]

    for part in (_TRAIN, _QUERY, _GALLERY):
        (folder / _ROOT / part).mkdir(parents=True)
    crops = Counter(each for frames in map_pictures(dataset, crop).values() for frame in frames for each in frame)
    _warn(dataset, folder, crops)
    return {
        f"{noun}_in_{part}": count
        for part in (_TRAIN, _QUERY, _GALLERY)
        for noun, count in (
            ("crops", sum(n for (where, _, _), n in crops.items() if where == part)),
            ("people", len({person for where, person, _ in crops if where == part})),
        )
    }


def _warn(dataset: Dataset, folder: Path, crops: Counter[tuple[str, int, int]]) -> None:
    others = range(1, _MAX_CAMERAS + 1)
    queries = [(person, camera) for part, person, camera in crops if part == _QUERY]
    if not any((_GALLERY, person, other) in crops for person, camera in queries for other in others if other != camera):
        log.warning("No query has its person in the gallery from another camera, so Market-1501's scorer will refuse.")
    if misread := re.search(r"[-\d]+_c\d", str(folder)):
        log.warning("The loaders take %r in the export's path for a person and a camera. Move the export.", misread[0])
    if len(dataset.clips) > 1:
        log.info("Only a name given in review joins people across sessions. Name everyone who appears in several.")


FORMAT = Format(
    _write,
    None,
    "Nobody is in both training and test. Of each test session, the first half gives the queries and the second the "
    "gallery. A name holds the session's own frame number. People in different sessions count as different unless they "
    "were given the same name in review.",
    _check,
    defaults={"every": 32, "min_visibility": 0.6, "val_share": 0.5},
    gapless=False,
    cuts_sessions=False,
)
