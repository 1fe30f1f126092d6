"""`mmptrack export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mmptrack.cli.common import HERE, ConfigOption, JsonOption, WorkersOption, counted, print_json, progress_bars, say

# The settings name the same choices, but are too slow to import for --help.
Boxes = StrEnum("Boxes", "full visible cube")
Formats = StrEnum("Formats", "mot mots mmptrack wildtrack aicity coco yolo cvat reid")


def export(
    sessions: Annotated[
        list[Path] | None,
        typer.Argument(metavar="SESSION", help="Sessions, or folders that hold some.", show_default=False),
    ] = None,
    format: Annotated[Formats | None, typer.Option(case_sensitive=False, help="Default: mot.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: export/<format>.")] = None,
    boxes: Annotated[
        Boxes | None, typer.Option(case_sensitive=False, help="The kind of boxes. Default: what annotate stored.")
    ] = None,
    masks: Annotated[
        bool | None, typer.Option("--masks/--no-masks", help="Each person's visible pixels too, in coco and yolo.")
    ] = None,
    images: Annotated[bool | None, typer.Option("--images/--no-images", help="Pictures too, or labels only.")] = None,
    min_visibility: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Less visible people are flagged or left out. Default: 0.25; reid 0.6."),
    ] = None,
    every: Annotated[int | None, typer.Option(metavar="N", help="Take every Nth frame. Default: 1; reid 32.")] = None,
    start: Annotated[float | None, typer.Option(metavar="S", help="From this second of each session.")] = None,
    end: Annotated[float | None, typer.Option(metavar="S", help="Up to this second.")] = None,
    cameras: Annotated[
        list[str] | None, typer.Option("--cameras", "--camera", metavar="A,B", help="Only these cameras.")
    ] = None,
    scale: Annotated[float | None, typer.Option(metavar="FACTOR", help="Resize pictures, boxes and lenses.")] = None,
    blur_heads: Annotated[
        bool | None,
        typer.Option("--blur-heads/--no-blur-heads", help="Blur the heads of tracked people. Hides nobody else."),
    ] = None,
    grey: Annotated[
        bool | None,
        typer.Option(
            "--grey/--no-grey", help="Paint over ignore regions. Default: in the formats that cannot ignore any."
        ),
    ] = None,
    val_share: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Hold out this much: the last sessions, or the end of the only one. Default: 0; yolo 0.2; reid 0.5.",
        ),
    ] = None,
    val_session: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Hold out this session instead. May be repeated.")
    ] = None,
    workers: WorkersOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write annotated sessions as a data set.

    \b
    Examples:
      mmptrack export --format mot
      mmptrack export --format coco --masks --every 5
      mmptrack export data/monday data/tuesday --format yolo --every 15 --out people
    """
    from mmptrack.export import export as library
    from mmptrack.settings import load_settings

    options = {
        "format": format and format.value,
        "boxes": boxes and boxes.value,
        "masks": masks,
        "images": images,
        "min_visibility": min_visibility,
        "every": every,
        "start_s": start,
        "end_s": end,
        "cameras": [name.strip() for names in cameras or () for name in names.split(",")] or None,
        "scale": scale,
        "blur_heads": blur_heads,
        "grey_unlabelled": grey and "always",
        "val_share": val_share,
        "val_sessions": val_session or None,
    }
    settings = load_settings(config, export=options)
    with progress_bars() as progress:
        result = library.export(sessions or HERE, out, settings, progress, workers)

    counts = result.card["counts"]
    for sequence in result.card["sequences"]:
        say(
            f"{sequence['name']} ({sequence['split']}): {counted(sequence['frames'], 'frame')}, "
            f"{counted(sequence['boxes'], 'box', 'boxes')}; "
            f"a person could be unlabelled in {sequence['unlabelled_share']:.0%} of the view"
        )
    if not counts["people"]:
        say("Nobody was tracked in these frames, so the labels are empty.")
    if settings.export.blur_heads:
        say("Only the heads of tracked people are blurred. Look through the pictures before you share them.")
    people = counted(counts["people"], "person", "people")
    say(f"Exported {people} to {result.folder}. Its README.md is the data card.")
    if as_json:
        print_json({"folder": result.folder, **result.card})
