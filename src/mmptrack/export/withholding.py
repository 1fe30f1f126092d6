"""A public data set without its test labels, and the scorer's copy with them."""

from dataclasses import replace
from pathlib import Path

from mmptrack.errors import MmptrackError
from mmptrack.export.dataset import Clip, Dataset, Format


def check_apart(out: Path, withheld: Path) -> None:
    public, private = out.resolve(), withheld.resolve()
    if public.is_relative_to(private) or private.is_relative_to(public):
        raise MmptrackError(f"{withheld} would be published with {out}. Give --withhold a folder beside it.")


def check_withholdable(dataset: Dataset, format: Format) -> None:
    if format.picture_path is None:
        raise MmptrackError("The crops of reid are named after their people, so no label can be withheld.")
    if "test" not in dataset.splits:
        raise MmptrackError(
            "There are no test labels to withhold. Give --test-share, --test-session or --test-environment."
        )


def without_test_labels(dataset: Dataset) -> Dataset:
    return replace(dataset, clips=tuple(_emptied(clip) if clip.split == "test" else clip for clip in dataset.clips))


def _emptied(clip: Clip) -> Clip:
    views = tuple(replace(view, boxes=view.boxes.clear()) for view in clip.views)
    return replace(clip, tracks=clip.tracks.clear(), views=views, withheld=True)
