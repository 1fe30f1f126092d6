"""A public data set without its test labels, and the scorer's copy with them."""

import shutil
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from mmptrack.appearance.market import GALLERY, QUERY, ROOT, TRAIN, anonymous_name, crops_in
from mmptrack.documents import read_json
from mmptrack.errors import MmptrackError
from mmptrack.export.card import CARD
from mmptrack.export.dataset import Clip, Dataset, Format
from mmptrack.settings.export import ExportSettings

_NO_TEST = "There are no test labels to withhold. Give --test-share, --test-session or --test-environment."


class _Settings(BaseModel):
    withheld: bool = False


class _Card(BaseModel):
    settings: _Settings


def check_apart(out: Path, withheld: Path) -> None:
    public, private = out.resolve(), withheld.resolve()
    if public.is_relative_to(private) or private.is_relative_to(public):
        raise MmptrackError(f"{withheld} would be published with {out}. Give --withhold a folder beside it.")


def refuse_to_reveal(out: Path, settings: ExportSettings) -> None:
    """For an export with all its labels, which must not repeat or replace one that withheld some."""
    if settings.withheld or ((out / CARD).is_file() and read_json(out / CARD, _Card).settings.withheld):
        whose = "These settings are of an export that" if settings.withheld else f"The export in {out}"
        raise MmptrackError(
            f"{whose} withholds its test labels. Give --withhold again. To publish them, export to a new folder, "
            "without `withheld: true` in the settings."
        )


def check_withholdable(dataset: Dataset, format: Format) -> None:
    if format.picture_path is not None and "test" not in dataset.splits:
        raise MmptrackError(_NO_TEST)


def without_test_labels(dataset: Dataset, format: Format, private: Path) -> tuple[Dataset, Format]:
    """What to write for the public, once `private` has all the labels."""
    held = {"test"}
    if format.picture_path is None:  # its labels are the names of its crops, and it tests whatever is held out
        held, format = {"val", "test"}, replace(format, write=lambda _, folder: _copy_crops(private, folder))
        dataset = replace(dataset, settings=dataset.settings.model_copy(update={"groups": False}))
    clips = tuple(_emptied(clip) if clip.split in held else clip for clip in dataset.clips)
    return replace(dataset, clips=clips), format


def _copy_crops(private: Path, public: Path) -> dict[str, int]:
    counts = {}
    for part in (TRAIN, QUERY, GALLERY):
        crops = {crop.name if part == TRAIN else anonymous_name(crop): crop for crop in crops_in(private / ROOT / part)}
        (public / ROOT / part).mkdir(parents=True)
        for name in sorted(crops):  # in their first order, the files' times would reveal the people
            shutil.copyfile(crops[name], public / ROOT / part / name)
        counts[f"{'' if part == TRAIN else 'anonymous_'}crops_in_{part}"] = len(crops)
    if not crops:
        raise MmptrackError(_NO_TEST)
    return counts


def _emptied(clip: Clip) -> Clip:
    views = tuple(replace(view, boxes=view.boxes.clear()) for view in clip.views)
    return replace(clip, tracks=clip.tracks.clear(), views=views, withheld=True)
