"""Annotated sessions to a data set."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmptrack.annotations.pictures import RecordingChanged, RecordingsMissing, check_recording
from mmptrack.errors import MmptrackError
from mmptrack.export.card import write_card
from mmptrack.export.dataset import Dataset, Format
from mmptrack.export.folder import whole_folder
from mmptrack.export.formats import aicity, coco, cvat, mmptrack, mot, mots, reid, wildtrack, yolo
from mmptrack.export.groups import write_groups
from mmptrack.export.heads import check_blurrable
from mmptrack.export.labels import build_dataset
from mmptrack.export.masks import with_masks
from mmptrack.export.pictures import write_pictures
from mmptrack.export.subjects import require_answers, splits_by_person
from mmptrack.export.takes import open_takes
from mmptrack.export.withholding import check_apart, check_withholdable, refuse_to_reveal, without_test_labels
from mmptrack.progress import Progress, silent
from mmptrack.settings import Settings
from mmptrack.settings.export import ExportSettings, FormatName

log = logging.getLogger(__name__)

FORMATS: dict[FormatName, Format] = {
    "mot": mot.FORMAT,
    "mots": mots.FORMAT,
    "mmptrack": mmptrack.FORMAT,
    "wildtrack": wildtrack.FORMAT,
    "aicity": aicity.FORMAT,
    "coco": coco.FORMAT,
    "yolo": yolo.FORMAT,
    "cvat": cvat.FORMAT,
    "reid": reid.FORMAT,
}


@dataclass(frozen=True)
class Export:
    folder: Path
    card: dict[str, Any]  # as in its card.json


def export(
    folders: Sequence[Path | str] | Path | str,
    out: Path | str | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    workers: int | None = None,
    withhold: Path | str | None = None,
) -> Export:
    """Export every annotated session in or below `folders`.

    `out` defaults to `export/<format>`: in the folder if there is one, and otherwise in the current folder.
    With `withhold`, it has no test labels, and that folder gets all labels, and no pictures but `reid`'s crops.
    """
    paths = [Path(folders)] if isinstance(folders, Path | str) else [Path(folder) for folder in folders]
    options = (settings or Settings()).export
    format = FORMATS[options.format]
    _check_masks(options, format)
    out = Path(out or (paths[0] if len(paths) == 1 else Path()) / "export" / options.format)
    if withhold:
        check_apart(out, Path(withhold))
        options = options.model_copy(update={"withheld": True})
    takes = open_takes(paths, workers)
    with ExitStack() as stack:
        folder = stack.enter_context(whole_folder(out))
        if not withhold:
            refuse_to_reveal(out, options)  # `out` is now known to be an untouched export, or to hold nothing
        private = stack.enter_context(whole_folder(Path(withhold))) if withhold else None
        dataset = build_dataset(takes, options, format, workers, progress)
        check_blurrable(dataset)
        format.check(dataset)
        if private:
            check_withholdable(dataset, format)
        if options.split_by == "subject":
            require_answers(dataset, lambda one, other: len(one | other) > 1)
        _check_recordings(dataset)
        if dataset.settings.masks:
            dataset = with_masks(dataset)
        if options.images:
            dataset = write_pictures(dataset, folder, format)
        shared = sum(len(splits) > 1 for splits in splits_by_person(dataset).values()) if format.cuts_sessions else 0
        if private:
            write_labels(dataset, private, format, shared)
            dataset, format = without_test_labels(dataset, format, private)
        return Export(out, write_labels(dataset, folder, format, shared))


def write_labels(dataset: Dataset, folder: Path, format: Format, shared: int = 0) -> dict[str, Any]:
    counts = format.write(dataset, folder) or {}
    if dataset.settings.groups:
        counts |= write_groups(dataset, folder)
    return write_card(dataset, folder, format, counts, shared)


def _check_masks(options: ExportSettings, format: Format) -> None:
    if options.masks and not format.holds_masks:
        able = ", ".join(name for name, each in FORMATS.items() if each.holds_masks)
        raise MmptrackError(f"The format {options.format} cannot hold masks. Leave out --masks, or use one of: {able}.")
    if options.masks is False and format.defaults.get("masks"):
        raise MmptrackError(f"The format {options.format} holds only masks. Leave out --no-masks, or use mot.")


def _check_recordings(dataset: Dataset) -> None:
    """A label-only export needs no recording. But its `source_index` is wrong for one that has changed."""
    for camera in dict.fromkeys(view.camera for _, view in dataset.views()):
        try:
            check_recording(camera)
        except (RecordingsMissing, RecordingChanged) as error:
            if dataset.settings.images or dataset.settings.masks:
                raise
            if isinstance(error, RecordingChanged):
                log.warning("`source_index` in frames.csv counts the pictures as they were. %s", error)
