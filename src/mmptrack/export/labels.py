"""The one path from annotations to the frames, boxes and ids that every format writes."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from mmptrack.annotations.stamp import FRAMES, TRACKS, boxes_name
from mmptrack.annotations.store import Annotations
from mmptrack.errors import MmptrackError
from mmptrack.export.dataset import Clip, Dataset, Format, View
from mmptrack.export.grey import greyed
from mmptrack.export.heads import HeadBlur
from mmptrack.export.splits import Block, split_into_blocks
from mmptrack.export.takes import Take, identities, safe_name
from mmptrack.export.undistortion import is_distorted, pinhole_boxes, pinhole_of, pinhole_regions
from mmptrack.export.writing import HEIGHT, WIDTH, frame_indices, resized_edges
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.blindness import TakeCoverage
from mmptrack.labelling.ignored import ignore_boxes, raw_ignore_boxes
from mmptrack.labelling.kinds import boxes_of_kind
from mmptrack.parallel import core_count
from mmptrack.progress import Progress, silent
from mmptrack.session.camera import Camera
from mmptrack.session.fields import MAX_IMAGE_SIDE
from mmptrack.settings.export import MIN_VISIBILITY, ExportSettings

log = logging.getLogger(__name__)

_DEFAULTS = {"min_visibility": MIN_VISIBILITY, "every": 1, "masks": False, "val_share": 0.0}


def build_dataset(
    takes: Sequence[Take],
    settings: ExportSettings,
    format: Format,
    workers: int | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Reads no picture."""
    settings = _filled_in(settings, format, takes)
    ids, blocks = identities(takes), split_into_blocks(chosen_takes(takes, settings), settings, format.cuts_sessions)
    dataset = Dataset((), settings, core_count(workers), progress)
    for take in dict.fromkeys(block.take for block in blocks):
        own = [block for block in blocks if block.take is take]
        dataset = replace(dataset, clips=(*dataset.clips, *_clips(dataset, format, own, ids[take])))
    [(name, count)] = Counter(view.name.casefold() for _, view in dataset.views()).most_common(1)
    if count > 1:
        raise MmptrackError(f"Two cameras would be exported under the name {name}. Rename a session or a camera.")
    return dataset


def chosen_takes(takes: Sequence[Take], settings: ExportSettings) -> list[Take]:
    """Those with any of the chosen cameras."""
    known = {camera.name: None for take in takes for camera in take.cameras}
    if unknown := [name for name in settings.cameras or () if name not in known]:
        raise MmptrackError(f"--cameras: no session has a camera {unknown[0]!r}. There are: {', '.join(known)}.")
    return [take for take in takes if chosen_cameras(take, settings)]


def _filled_in(settings: ExportSettings, format: Format, takes: Sequence[Take]) -> ExportSettings:
    kinds = {take.annotations.box_kind for take in takes}
    if settings.boxes is None and len(kinds) > 1:
        raise MmptrackError("Some of the sessions hold cube boxes and some full ones. Choose one kind with --boxes.")
    defaults = {**_DEFAULTS, "boxes": kinds.pop(), **format.defaults}
    if not format.cuts_sessions and (settings.test_share or settings.test_sessions or settings.test_environments):
        defaults["val_share"] = 0.0  # it has one held-out side
    return settings.model_copy(update={key: value for key, value in defaults.items() if getattr(settings, key) is None})


def chosen_cameras(take: Take, settings: ExportSettings) -> list[Camera]:
    return [camera for camera in take.cameras if settings.cameras is None or camera.name in settings.cameras]


def _clips(dataset: Dataset, format: Format, blocks: list[Block], ids: dict[int, int]) -> list[Clip]:
    """The clips of one session."""
    take, settings = blocks[0].take, dataset.settings
    annotations, cameras = take.annotations, chosen_cameras(take, settings)
    spans = [take.parts[block.part][0] for block in blocks]
    coverage = TakeCoverage(annotations)
    redrawn = [camera for camera in cameras if format.undistorted and is_distorted(camera.labelled.lens)]
    _check_hand_edits(annotations, redrawn)
    projected = pinhole_boxes(dataset, take, redrawn, np.concatenate([block.frames for block in blocks]))

    asked = settings.grey_unlabelled
    grey = settings.images and (asked == "always" or (asked and not format.ignores))

    views: list[list[View]] = [[] for _ in blocks]
    for number, camera in enumerate(cameras, 1):
        regions = _ignored_and_painted(annotations, camera.name, grey)
        if camera in redrawn:
            lens, boxes = pinhole_of(camera.labelled.lens), projected.pop(camera.name)
            regions = [pinhole_regions(each, camera.labelled.lens) for each in regions]
        else:
            lens, boxes = camera.labelled.lens, boxes_of_kind(annotations, camera.name, dataset.kind)
        _check_ids(annotations, camera, boxes, ids)
        recorded, lens = lens, _resized(lens, settings.scale)
        boxes = boxes.select("frame", "id", *EDGES, pl.col("visibility").cast(pl.Float64).round(3))
        indices, shown = annotations.picture_indices[camera.name], annotations.pictures[camera.name]["frame"]
        boxes, ignored, painted = (
            _scaled(rows.filter(np.isin(rows["frame"].to_numpy(), shown)), recorded, lens) for rows in (boxes, *regions)
        )
        blur = HeadBlur(take, camera) if settings.images and settings.blur_heads else None
        for block, span, own in zip(blocks, spans, views, strict=True):
            pose = span.calibration.world_from_labelled(camera)
            unlabelled = coverage.masks(camera, block.frames, lens)
            name, pictures = safe_name(f"{block.name}-{camera.name}"), indices[block.frames].astype(np.int64)
            labels, boxed = _people_during(boxes, block, ids), _during(ignored, block)
            view = View(name, number, camera, lens, pose, pictures, labels, unlabelled, boxed)
            if grey:
                view = greyed(view, _during(painted, block))
            if blur:
                view = _blurred(view, labels["visibility"], _people_during(blur.erased(block.frames, pose), block, ids))
            own.append(
                replace(view, boxes=view.boxes.with_columns(hidden=pl.col("visibility") < settings.min_visibility))
            )
        dataset.progress(f"Labels of {take.name}", number, len(cameras))

    fps = annotations.summary.fps / (settings.every or 1)
    tracks = take.tracks.select("frame", "id", "x_m", "y_m", "height_m")
    return [
        Clip(
            block.scene,
            block.name,
            block.split,
            take,
            block.frames,
            fps,
            _people_during(tracks, block, ids),
            tuple(own),
            ids,
        )
        for block, own in zip(blocks, views, strict=True)
    ]


def _blurred(view: View, visibility: pl.Series, erased: pl.DataFrame) -> View:
    """People lose the erased share of that visibility, unless the paint has taken more."""
    shares = view.boxes.join(erased, on=["index", "id"], how="left", maintain_order="left")["erased"].fill_null(0)
    left = (visibility * (1 - shares)).round(3)
    return replace(view, boxes=view.boxes.with_columns(visibility=pl.min_horizontal("visibility", left)))


def _ignored_and_painted(annotations: Annotations, camera_name: str, grey: bool) -> list[pl.DataFrame]:
    ignored = ignore_boxes(annotations, camera_name)
    if not grey:
        return [ignored, ignored.clear()]
    painted = raw_ignore_boxes(annotations, camera_name)
    if len(spared := ignored.join(painted, on=ignored.columns, how="anti")):
        log.warning(
            "%s, %s: corrections took the labels from what the detector takes for a person, in %d pictures from frame "
            "%d. That is not painted over. If it is a person, undo those, or cover it with `mmptrack edit ignore`.",
            annotations.session_folder,
            camera_name,
            spared["frame"].n_unique(),
            spared["frame"].min(),
        )
    return [ignored, painted]


def _check_hand_edits(annotations: Annotations, redrawn: list[Camera]) -> None:
    """Boxes and tracks are exported as they stand. An edit that the export would pass over is refused."""
    unread = [FRAMES, *(boxes_name(camera.name) for camera in redrawn)]
    annotations.refuse_edits_to(unread, "and this export would not show that")


def _check_ids(annotations: Annotations, camera: Camera, boxes: pl.DataFrame, ids: dict[int, int]) -> None:
    if unknown := set(boxes["id"].unique()) - set(ids):
        raise MmptrackError(
            f"{annotations.folder / boxes_name(camera.name)} has boxes of id {min(unknown)}, which "
            f"{annotations.folder / TRACKS} lacks. Make the same change in both, or delete the changed table and use "
            "`mmptrack edit`."
        )


def _resized(lens: Lens, scale: float) -> Lens:
    width, height = (max(1, round(side * scale)) for side in (lens.width, lens.height))
    if max(width, height) > MAX_IMAGE_SIDE:
        raise MmptrackError(f"--scale {scale:g} gives {width} x {height} pixels; the limit is {MAX_IMAGE_SIDE} a side.")
    return lens.resized(width, height)


def _scaled(boxes: pl.DataFrame, old: Lens, new: Lens) -> pl.DataFrame:
    """Boxes under a pixel across are dropped: readers refuse those that round to nothing."""
    size = new.width, new.height
    resized = resized_edges((old.width, old.height), size)
    edges = (edge.clip(0, side - 1).round(2) for edge, side in zip(resized, size * 2, strict=True))
    return boxes.with_columns(edges).filter(WIDTH > 1, HEIGHT > 1)


def _during(table: pl.DataFrame, block: Block) -> pl.DataFrame:
    """The block's rows, with `index` in place of `frame`."""
    indices = frame_indices(block.frames)
    rows = table.cast({"frame": pl.Int64}).join(indices, on="frame", maintain_order="left").drop("frame")
    return rows.sort("index", maintain_order=True)


def _people_during(table: pl.DataFrame, block: Block, ids: dict[int, int]) -> pl.DataFrame:
    rows = _during(table, block).with_columns(pl.col("id").replace_strict(ids, return_dtype=pl.Int64))
    return rows.sort("index", "id")
