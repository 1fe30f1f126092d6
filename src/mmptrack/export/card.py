"""The files that describe an export: its data card, its settings, its frames and its masks."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl
import yaml

from mmptrack import __version__
from mmptrack.editing.correct import person_names, review_counts
from mmptrack.export.dataset import NO_PICTURE, Clip, Dataset, Format, View
from mmptrack.export.takes import Take
from mmptrack.export.unlabelled import enlarged
from mmptrack.export.writing import write_file, write_json
from mmptrack.geometry.pairs import EDGES

CARD_VERSION = 1

_KINDS = {
    "full": "the whole body, hidden parts included, clipped to the picture",
    "visible": "the part of the body that nothing hides",
    "cube": "a cube round the person, as in the MMPTRACK paper, clipped to the picture",
}
_MASKS = "Masks hold each person's visible pixels within their box, and never overlap. Someone without any is hidden."


def write_card(dataset: Dataset, folder: Path, format: Format, counts: dict[str, int]) -> dict[str, Any]:
    """Return what `card.json` holds. People's names are in none of these files."""
    sequences = [_sequence(clip, view) for clip, view in dataset.views()]
    totals = {
        key: sum(each[key] for each in sequences) for key in ("frames", "missing_pictures", "boxes", "hidden_boxes")
    }
    people = pl.concat(clip.tracks["id"].unique() for clip in dataset.clips).n_unique()
    sessions = [_session(take, ids) for take, ids in {clip.take: clip.ids for clip in dataset.clips}.items()]
    card = {
        "version": CARD_VERSION,
        "made_by": f"mmptrack {__version__}",
        "settings": dataset.settings.model_dump(mode="json"),
        "undistorted": format.undistorted,
        "counts": {"sessions": len(sessions), "sequences": len(sequences), "people": people, **totals, **counts},
        "sessions": sessions,
        "sequences": sequences,
    }
    write_json(folder / "card.json", card)
    settings = yaml.safe_dump({"export": card["settings"]}, sort_keys=False, allow_unicode=True)
    write_file(folder / "settings.yaml", settings)
    write_file(folder / "README.md", _markdown(card, format, settings))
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


def _sequence(clip: Clip, view: View) -> dict[str, Any]:
    hidden = int(view.boxes["hidden"].sum())
    return {
        "name": view.name,
        "session": clip.take.name,
        "camera": view.camera.name,
        "camera_number": view.number,
        "split": clip.split,
        "fps": clip.fps,
        "frames": len(clip.frames),
        "missing_pictures": int((view.pictures == NO_PICTURE).sum()),
        "boxes": len(view.boxes) - hidden,
        "hidden_boxes": hidden,
        "unlabelled_share": round(view.unlabelled.share, 4),
        "lens": asdict(view.lens),
        "world_from_camera": view.world_from_camera.tolist(),
    }


def _session(take: Take, ids: dict[int, int]) -> dict[str, Any]:
    state = review_counts(take.annotations)
    return {
        "name": take.name,
        "annotated_by": take.annotations.summary.made_by,
        "reviewed": bool(state.edits or state.doubts_answered or state.spot_checks),
        **asdict(state),
        "tables_edited_by_hand": bool(take.annotations.edited_tables()),
        "named_people": len(person_names(take.annotations)),
        "exported_ids": ids,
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


def _markdown(card: dict[str, Any], format: Format, settings_text: str) -> str:
    settings = card["settings"]
    lines = [
        f"# People-tracking data set ({settings['format']})",
        "",
        f"Made by {card['made_by']} from depth cameras. The labels are model-labelled, and corrected as listed below.",
        "",
        *(f"- {key.replace('_', ' ').capitalize()}: {count:,}" for key, count in card["counts"].items()),
        "",
        f"Boxes are `{settings['boxes']}`: {_KINDS[settings['boxes']]}. "
        f"A person is hidden below a visibility of {settings['min_visibility']:g}. Ids hold across cameras.",
        *([_MASKS] if settings["masks"] else []),
        "Pictures are undistorted." if format.undistorted else "Pictures keep their lens distortion.",
        "Heads are blurred, but only those of tracked people: anyone else can be recognised."
        if settings["blur_heads"]
        else "Faces are not hidden.",
        "",
        format.conventions,
        "",
        "| Session | Reviewed | Edits | Edits that no longer apply | Doubts answered | Spot checks |",
        "|---|---|---|---|---|---|",
        *(
            f"| `{each['name']}` | {'yes' if each['reviewed'] else 'no'} | {each['edits']} | {each['lapsed_edits']} "
            f"| {each['doubts_answered']} | {each['spot_checks']} |"
            for each in card["sessions"]
        ),
        *(
            f"\nThe tables of `{each['name']}` were also edited by hand."
            for each in card["sessions"]
            if each["tables_edited_by_hand"]
        ),
        "",
        "| Sequence | Split | Camera number | Frames | Missing pictures | Boxes | Hidden | Could be unlabelled |",
        "|---|---|---|---|---|---|---|---|",
        *(
            f"| `{each['name']}` | {each['split']} | {each['camera_number']} | {each['frames']} "
            f"| {each['missing_pictures']} | {each['boxes']} | {each['hidden_boxes']} "
            f"| {each['unlabelled_share']:.0%} |"
            for each in card["sequences"]
        ),
        "",
        "Someone out of reach of depth or in an excluded zone has no label. `unlabelled/<sequence>.png` is white "
        "where such a person could ever show. `frames.csv` gives each frame's own mask and its place in the recording, "
        "and `card.json` all of this, with each camera's lens and pose.",
        "",
        "## Settings",
        "",
        f"```yaml\n{settings_text}```\n",
    ]
    return "\n".join(lines)
