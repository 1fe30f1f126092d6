"""Groups as labels, beside those of any format."""

from pathlib import Path

import polars as pl

from mmptrack.export.dataset import Dataset
from mmptrack.export.writing import write_file
from mmptrack.labelling.groups import find_groups, memberships


def write_groups(dataset: Dataset, folder: Path) -> dict[str, int]:
    """A group is a set of people, and has one number wherever they are together. Returns counts for the card."""
    numbers: dict[frozenset[int], int] = {}
    tables, written = {}, set[int]()
    for clip in dataset.labelled.clips:
        if (take := clip.take) not in tables:
            found = find_groups(take.tracks, take.annotations.summary.fps)
            sets = {each.ids: frozenset(clip.ids[id] for id in each.ids) for each in found}
            rows = memberships(
                found, {ids: numbers.setdefault(people, len(numbers) + 1) for ids, people in sets.items()}
            )
            tables[take] = rows.with_columns(pl.col("id").replace_strict(clip.ids, return_dtype=pl.Int64))
        indices = pl.DataFrame({"frame": clip.frames, "index": range(len(clip.frames))})
        members = tables[take].join(indices, on="frame").join(clip.tracks, on=["index", "id"], how="semi")
        members = members.select("index", "group", "id").sort(pl.all())
        write_file(folder / "groups" / f"{clip.name}.csv", members.write_csv())
        written |= set(members["group"].unique())
        for view in clip.views:
            shown = view.shown.join(members, on=["index", "id"]).group_by("index", "group")
            boxes = shown.agg(pl.col("left", "top").min(), pl.col("right", "bottom").max(), people=pl.len())
            path = folder / "groups" / "boxes" / f"{view.name}.csv"
            write_file(path, boxes.filter(pl.col("people") > 1).sort("index", "group").write_csv())
    return {"groups": len(written)}
