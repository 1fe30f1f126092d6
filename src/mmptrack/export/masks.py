"""A mask for each box of a data set."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from mmptrack.annotations.stamp import TRACKS, boxes_name
from mmptrack.export.dataset import Clip, Dataset, View
from mmptrack.export.grey import painted_pixels
from mmptrack.export.mask_codes import encode
from mmptrack.export.pictures import map_runs, only_readable
from mmptrack.export.unlabelled import IgnoredPixels
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.mask_pixels import NO_MASK, Mask
from mmptrack.labelling.masks import Masker

_COLUMNS = {"mask": pl.String, "mask_px": pl.Int64}


def with_masks(dataset: Dataset) -> Dataset:
    """The boxes gain `mask`, run-length encoded, and `mask_px`. Someone without any pixels becomes hidden."""
    clips, maskers = [], {}
    done, total = 0, sum(len(clip.frames) for clip in dataset.clips)
    for clip in dataset.clips:
        if clip.take not in maskers:
            annotations = clip.take.annotations
            tables = [TRACKS, *(boxes_name(view.camera.name) for view in clip.views)]
            annotations.refuse_edits_to(tables, "and masks, which come from the tracked bodies, would not show that")
            maskers = {clip.take: Masker(annotations, clip.take.people, clip.take.by_hand.placed_shapes)}
        frames, each = [], partial(_of_frame, maskers[clip.take], clip, list(map(painted_pixels, clip.views)))
        for run in map_runs(each, len(clip.frames), dataset.workers):
            frames += run
            done += len(run)
            dataset.progress("Masks", done, total)
        clips.append(replace(clip, views=tuple(map(_masked, clip.views, zip(*frames, strict=True)))))
    return replace(dataset, clips=tuple(clips))


def _of_frame(
    masker: Masker, clip: Clip, paints: list[IgnoredPixels | None], index: int
) -> list[list[tuple[str, int]] | None]:
    """For each view, the columns of each of its boxes; None if the picture is damaged."""
    boxes = [view.boxes.filter(index=index) for view in clip.views]
    sizes = {v.camera.name: (v.lens.width, v.lens.height) for v, own in zip(clip.views, boxes, strict=True) if len(own)}
    found, columns = masker.masks(int(clip.frames[index]), sizes), []
    for view, own, paint in zip(clip.views, boxes, paints, strict=True):
        by_id = {clip.ids.get(id): mask for id, mask in found.get(view.camera.name, {}).items()}
        rows = own.select("id", "visibility", *EDGES).iter_rows()
        masks = [by_id.get(id, NO_MASK).within(edges) if visibility else NO_MASK for id, visibility, *edges in rows]
        if paint and masks:
            painted = paint.at(index)
            masks = [Mask(mask.left, mask.top, mask.pixels & ~painted[mask.window]) for mask in masks]
        damaged = len(own) and view.camera.name not in found
        columns.append(None if damaged else [(encode(m, view.lens), int(np.count_nonzero(m.pixels))) for m in masks])
    return columns


def _masked(view: View, frames: tuple[list[tuple[str, int]] | None, ...]) -> View:
    view = only_readable(view, [rows is not None for rows in frames])
    masks = pl.DataFrame([row for rows in frames for row in rows or ()], _COLUMNS, orient="row")
    boxes = view.boxes.hstack(masks)
    return replace(view, boxes=boxes.with_columns(pl.col("hidden") | (pl.col("mask_px") == 0)))
