"""Crops for re-identification, named as in Market-1501."""

import logging
import re
from collections import Counter
from pathlib import Path

import polars as pl

from mmptrack.appearance.market import GALLERY, QUERY, ROOT, TRAIN
from mmptrack.errors import MmptrackError
from mmptrack.export.dataset import Clip, Dataset, Format, View
from mmptrack.export.pictures import Pictures, map_pictures
from mmptrack.export.subjects import require_answers
from mmptrack.export.writing import HEIGHT, WHOLE_PIXELS, WIDTH, write_file
from mmptrack.geometry.pairs import EDGES

log = logging.getLogger(__name__)

_MAX_CAMERAS, _MAX_ID = 6, 1501  # the loaders assert these
_USABLE = (WIDTH.clip(upper_bound=HEIGHT) >= 8) & (HEIGHT <= 8 * WIDTH)  # not a speck, nor a sliver at the border


def _check(dataset: Dataset) -> None:
    if not dataset.settings.images:
        raise MmptrackError("A reid export is nothing but pictures. Leave out --no-images.")
    if {"val", "test"} <= set(dataset.splits):
        raise MmptrackError("Market-1501 has no validation split. Hold out sessions for val or for test, not both.")
    for clip, view in dataset.views():
        if view.number > _MAX_CAMERAS:
            raise MmptrackError(
                f"{clip.name} has {len(clip.views)} cameras, and Market-1501's loaders take {_MAX_CAMERAS}. "
                "Choose some with --cameras."
            )
        if max(view.shown["id"], default=0) > _MAX_ID:
            raise MmptrackError(f"Market-1501's loaders take ids up to {_MAX_ID}. Export fewer sessions, or use --end.")
    if _share(dataset) or dataset.splits != ["train"]:
        # Two ids for one person spoil the scores even on one side.
        require_answers(dataset, lambda *_: True)


def _share(dataset: Dataset) -> float:
    return (dataset.settings.val_share or 0) + dataset.settings.test_share


def _test_people(dataset: Dataset, boxes: dict[View, pl.DataFrame]) -> set[int]:
    """People of held-out sessions are tested. Those who could go either way are dealt out to reach the share."""
    train, held = (
        {i for clip, view in dataset.views() if (clip.split == "train") == trains for i in boxes[view]["id"]}
        for trains in (True, False)
    )
    either = sorted(train if dataset.splits == ["train"] else train & held)
    share, everyone = _share(dataset), len(train | held)
    wanted = max(1, min(round(share * everyone), everyone - 1)) if share else 0
    count = min(max(wanted - len(held - train), 0), len(either))
    return (held - train) | {either[(k + 1) * len(either) // count - 1] for k in range(count)}


def _doubles(dataset: Dataset, tested: set[int]) -> set[int]:
    """Ids that could be a tested person on another visit to the same session."""
    pairs = [
        {ids[one], ids[other]}
        for take, ids in {clip.take: clip.ids for clip in dataset.clips}.items()
        for one, other in (take.cast.look_alikes() if tested else ())
        if one in ids and other in ids
    ]
    if doubles := {id for pair in pairs if pair & tested for id in pair} - tested:
        log.warning(
            "Left out of training, for looking like a tested person: ids %s.", ", ".join(map(str, sorted(doubles)))
        )
    return doubles


def crop_name(dataset: Dataset, clip: Clip, view: View, index: int, person: int) -> str:
    return f"{person:04d}_c{view.number}s{dataset.clips.index(clip) + 1}_{clip.frames[index]:06d}_00.jpg"


def _write(dataset: Dataset, folder: Path) -> dict[str, int]:
    boxes = {view: view.shown.with_columns(WHOLE_PIXELS).filter(_USABLE) for _, view in dataset.views()}
    tested = _test_people(dataset, boxes)
    doubles = _doubles(dataset, tested)
    by_frame = {view: table.select("index", "id", *EDGES).rows_by_key("index") for view, table in boxes.items()}

    def part_of(clip: Clip, index: int, person: int) -> str | None:
        if person not in tested:
            return TRAIN if clip.split == "train" and person not in doubles else None
        if clip.split == "train" and len(dataset.splits) > 1:
            return None
        return QUERY if index < len(clip.frames) // 2 else GALLERY

    def crop(clip: Clip, view: View, pictures: Pictures, index: int) -> list[tuple[str, int, int]]:
        rows = [(part, row) for row in by_frame[view].get(index, ()) if (part := part_of(clip, index, row[0]))]
        if not rows or (picture := pictures.read(index)) is None:
            return []
        for part, (person, left, top, right, bottom) in rows:
            name = crop_name(dataset, clip, view, index, person)
            write_file(
                folder / ROOT / part / name, pictures.encode(picture[top : bottom + 1, left : right + 1], ".jpg")
            )
        return [(part, person, view.number) for part, (person, *_) in rows]

    for part in (TRAIN, QUERY, GALLERY):
        (folder / ROOT / part).mkdir(parents=True)
    crops = Counter(each for frames in map_pictures(dataset, crop).values() for frame in frames for each in frame)
    _warn(dataset, folder, crops)
    return {
        f"{noun}_in_{part}": count
        for part in (TRAIN, QUERY, GALLERY)
        for noun, count in (
            ("crops", sum(n for (where, _, _), n in crops.items() if where == part)),
            ("people", len({person for where, person, _ in crops if where == part})),
        )
    }


def _warn(dataset: Dataset, folder: Path, crops: Counter[tuple[str, int, int]]) -> None:
    others = range(1, _MAX_CAMERAS + 1)
    queries = [(person, camera) for part, person, camera in crops if part == QUERY]
    if not any((GALLERY, person, other) in crops for person, camera in queries for other in others if other != camera):
        log.warning("No query has its person in the gallery from another camera, so Market-1501's scorer will refuse.")
    if misread := re.search(r"[-\d]+_c\d", str(folder)):
        log.warning("The loaders take %r in the export's path for a person and a camera. Move the export.", misread[0])


FORMAT = Format(
    _write,
    None,
    "No id is in both training and test. People of different sessions who look alike were confirmed or denied to be "
    "the same, and within a session nobody trains who could be a tested person on another visit. Of each test session, "
    "the first half gives the queries and the second the gallery. A name holds the session's own frame number. "
    "Where the test labels are withheld, the names in the test hold the person 0000, the camera and a digest.",
    _check,
    defaults={"every": 32, "min_visibility": 0.6, "val_share": 0.5},
    gapless=False,
    cuts_sessions=False,
)
