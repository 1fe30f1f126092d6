"""Groups as labels, beside those of any format."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from mmptrack.appearance.market import GALLERY, QUERY, ROOT, TRAIN, crops_in
from mmptrack.export.dataset import Dataset
from mmptrack.export.formats.reid import crop_name
from mmptrack.export.writing import frame_indices, write_file
from mmptrack.labelling.groups import find_groups, memberships

GROUP_CROPS = "groups/crops.csv"


def write_groups(dataset: Dataset, folder: Path) -> dict[str, int]:
    """A group is a set of people, and has one number wherever they are together. Returns counts for the card."""
    numbers: dict[frozenset[int], int] = {}
    tables, written = {}, set[int]()
    pictures: dict[tuple[str, int], list[tuple[str, int]]] = {}  # the name and group of each member's crop
    for clip in dataset.labelled.clips:
        if (take := clip.take) not in tables:
            found = find_groups(take.tracks, take.annotations.summary.fps)
            sets = {each.ids: frozenset(clip.ids[id] for id in each.ids) for each in found}
            rows = memberships(
                found, {ids: numbers.setdefault(people, len(numbers) + 1) for ids, people in sets.items()}
            )
            tables[take] = rows.with_columns(pl.col("id").replace_strict(clip.ids, return_dtype=pl.Int64))
        indices = frame_indices(clip.frames)
        members = tables[take].join(indices, on="frame").join(clip.tracks, on=["index", "id"], how="semi")
        members = members.select("index", "group", "id").sort(pl.all())
        write_file(folder / "groups" / f"{clip.name}.csv", members.write_csv())
        written |= set(members["group"].unique())
        for view in clip.views:
            shown = view.shown.join(members, on=["index", "id"], maintain_order="left")
            boxes = shown.group_by("index", "group").agg(
                pl.col("left", "top").min(), pl.col("right", "bottom").max(), people=pl.len()
            )
            path = folder / "groups" / "boxes" / f"{view.name}.csv"
            write_file(path, boxes.filter(pl.col("people") > 1).sort("index", "group").write_csv())
            for index, id, group in shown["index", "id", "group"].rows() if dataset.settings.format == "reid" else ():
                pictures.setdefault((view.name, index), []).append((crop_name(dataset, clip, view, index, id), group))
    if dataset.settings.format == "reid":
        _write_crops(pictures.values(), folder)
    return {"groups": len(written)}


def _write_crops(pictures: Iterable[list[tuple[str, int]]], folder: Path) -> None:
    """Each crop of a member: its group, and a number that the crops of one picture share."""
    exported = {crop.name for part in (TRAIN, QUERY, GALLERY) for crop in crops_in(folder / ROOT / part)}
    rows = [(name, group, number) for number, own in enumerate(pictures) for name, group in own if name in exported]
    write_file(folder / GROUP_CROPS, pl.DataFrame(sorted(rows), ["name", "group", "picture"], orient="row").write_csv())
