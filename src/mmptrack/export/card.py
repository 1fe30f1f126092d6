"""The files that describe an export: its data card, its settings, its frames and its masks."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl
import yaml

from mmptrack import __version__
from mmptrack.export.dataset import NO_PICTURE, Clip, Dataset, Format, View
from mmptrack.export.heads import pictures_to_check
from mmptrack.export.provenance import provenance
from mmptrack.export.readme import readme
from mmptrack.export.splits import unit_of
from mmptrack.export.subjects import splits_by_person
from mmptrack.export.unlabelled import enlarged
from mmptrack.export.writing import write_file, write_json
from mmptrack.geometry.pairs import EDGES

CARD, CARD_VERSION = "card.json", 1
TO_CHECK = "pictures_to_check.csv"


def write_card(dataset: Dataset, folder: Path, format: Format, counts: dict[str, int], shared: int) -> dict[str, Any]:
    """Return what `card.json` holds. `shared` people are in several splits, withheld ones included.

    People's names are in none of these files.
    """
    sequences = [_sequence(clip, view) for clip, view in dataset.views()]
    totals = {
        key: sum(each[key] for each in sequences) for key in ("frames", "missing_pictures", "boxes", "hidden_boxes")
    }
    people = splits_by_person(dataset)
    takes = dict.fromkeys(clip.take for clip in dataset.clips)
    sessions = [_session([clip for clip in dataset.clips if clip.take is take]) for take in takes]
    if dataset.settings.blur_heads and dataset.settings.images:
        to_check = pictures_to_check(dataset)
        counts = counts | {"pictures_to_check": len(to_check)}
        write_file(folder / TO_CHECK, _with_paths(to_check, dataset, format).write_csv())
    card = {
        "version": CARD_VERSION,
        "made_by": f"mmptrack {__version__}",
        "settings": dataset.settings.model_dump(mode="json"),
        "undistorted": format.undistorted,
        "counts": {"sessions": len(sessions), "sequences": len(sequences), "people": len(people), **totals, **counts},
        "split_by": unit_of(dataset.settings),
        "people_in_several_splits": shared,
        **{key: getattr(dataset.settings, key) for key in ("licence", "consent", "citation")},
        "sessions": sessions,
        "sequences": sequences,
    }
    write_json(folder / CARD, card)
    settings = yaml.safe_dump({"export": card["settings"]}, sort_keys=False, allow_unicode=True)
    write_file(folder / "settings.yaml", settings)
    write_file(folder / "README.md", readme(card, format, settings))
    pl.concat(_frames(clip, view) for clip, view in dataset.views()).write_csv(folder / "frames.csv", float_precision=4)
    for _, view in dataset.views():
        if len(view.ignored):
            write_file(folder / "unlabelled" / f"{view.name}.csv", view.ignored.select("index", *EDGES).write_csv())
        masks = dict(zip(_mask_paths(view), view.unlabelled.masks, strict=True))
        for path, mask in (
            masks | {f"unlabelled/{view.name}.png": np.logical_or.reduce(view.unlabelled.masks)}
        ).items():
            write_file(folder / path, cv2.imencode(".png", enlarged(mask, view.lens))[1].tobytes())
    return card


def _with_paths(pictures: pl.DataFrame, dataset: Dataset, format: Format) -> pl.DataFrame:
    if (path := format.picture_path) is None:
        return pictures
    views = {view.name: (clip, view) for clip, view in dataset.views()}
    paths = [path(dataset, *views[name], index) for name, index in pictures["sequence", "index"].rows()]
    return pictures.with_columns(picture=pl.Series(paths, dtype=pl.String))


def _sequence(clip: Clip, view: View) -> dict[str, Any]:
    hidden = int(view.boxes["hidden"].sum())
    return {
        "name": view.name,
        "session": clip.take.name,
        "environment": clip.take.environment,
        "camera": view.camera.name,
        "camera_number": view.number,
        "split": clip.split,
        "withheld": clip.withheld,
        "grey": view.painted is not None,
        "fps": clip.fps,
        "frames": len(clip.frames),
        "missing_pictures": int((view.pictures == NO_PICTURE).sum()),
        "boxes": len(view.boxes) - hidden,
        "hidden_boxes": hidden,
        "unlabelled_share": round(view.unlabelled.share, 4),
        "ignore_boxes": len(view.ignored),
        "lens": asdict(view.lens),
        "world_from_camera": view.world_from_camera.tolist(),
    }


def _session(clips: list[Clip]) -> dict[str, Any]:
    take, fps = clips[0].take, clips[0].take.annotations.summary.fps
    shown = {id for clip in clips for id in clip.tracks["id"].unique()}
    hides = any(clip.withheld for clip in clips)
    return {
        "name": take.name,
        "environment": take.environment,
        "exported_s": [[round(clip.frames[0] / fps, 3), round((clip.frames[-1] + 1) / fps, 3)] for clip in clips],
        **provenance(take.annotations),
        "excluded_zones_m": take.annotations.summary.zones,
        "exported_ids": {own: id for own, id in clips[0].ids.items() if id in shown or not hides},
    }


def _mask_paths(view: View) -> list[str]:
    count = len(view.unlabelled.masks)
    return [f"unlabelled/{view.name}/{n}.png" if count > 1 else f"unlabelled/{view.name}.png" for n in range(count)]


def _frames(clip: Clip, view: View) -> pl.DataFrame:
    return pl.DataFrame({"frame": clip.frames, "source_index": view.pictures}).select(
        sequence=pl.lit(view.name),
        index=pl.int_range(pl.len()),
        frame="frame",
        time_s=pl.col("frame") / clip.take.annotations.summary.fps,
        source_index=pl.col("source_index").replace(NO_PICTURE, None),
        unlabelled=pl.Series(_mask_paths(view)).gather(view.unlabelled.numbers),
    )
