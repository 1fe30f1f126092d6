"""`mmptrack export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from mmptrack.cli.common import HERE, ConfigOption, JsonOption, WorkersOption, counted, print_json, progress_bars, say

# The settings name the same choices, but are too slow to import for --help.
Boxes = Literal["full", "visible", "cube"]
Formats = Literal["mot", "mots", "mmptrack", "wildtrack", "aicity", "coco", "yolo", "cvat", "reid"]
Units = Literal["session", "environment", "subject"]


def _names(text: str) -> Any:
    return typer.Option(metavar="NAME", help=f"{text} May be repeated.", show_default=False)


def _share(text: str) -> Any:
    return typer.Option(metavar="SHARE", help=text, show_default=False)


# Other commands take these too.
Sessions = Annotated[
    list[Path] | None,
    typer.Argument(metavar="SESSION", help="Sessions, or folders that hold some.", show_default=False),
]
SplitBy = Annotated[
    Units | None, typer.Option(case_sensitive=False, help="What is never in two splits. Default: session.")
]
ValShare = Annotated[float | None, _share("Of the frames, for validation. Default: 0; yolo 0.2; reid 0.5.")]
TestShare = Annotated[
    float | None, _share("Of the frames, for the test: the last sessions, or the end of the only one.")
]
ValSessions = Annotated[list[str] | None, _names("Validate on this session, in place of a share.")]
TestSessions = Annotated[list[str] | None, _names("Test on this session, in place of a share.")]
ValEnvironments = Annotated[list[str] | None, _names("Validate on this environment.")]
TestEnvironments = Annotated[list[str] | None, _names("Test on this environment.")]


Names = list[str] | None


def held_out(split: str, share: float | None, sessions: Names, environments: Names) -> dict[str, Any]:
    """The settings that the options of one split give."""
    return {
        f"{split}_share": share,
        f"{split}_sessions": sessions or None,
        f"{split}_environments": environments or None,
    }


def export(
    sessions: Sessions = None,
    format: Annotated[Formats | None, typer.Option(case_sensitive=False, help="Default: mot.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: export/<format>.")] = None,
    boxes: Annotated[
        Boxes | None, typer.Option(case_sensitive=False, help="The kind of boxes. Default: what annotate stored.")
    ] = None,
    masks: Annotated[
        bool | None, typer.Option("--masks/--no-masks", help="Each person's visible pixels too, in coco and yolo.")
    ] = None,
    groups: Annotated[
        bool | None, typer.Option("--groups/--no-groups", help="Also label the people who walk or stay together.")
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
        typer.Option(
            "--blur-heads/--no-blur-heads", help="Blur everyone's head. Needs annotations that colour checked."
        ),
    ] = None,
    grey: Annotated[
        bool | None,
        typer.Option(
            "--grey/--no-grey", help="Paint over ignore regions. Default: in the formats that cannot ignore any."
        ),
    ] = None,
    split_by: SplitBy = None,
    val_share: ValShare = None,
    val_session: ValSessions = None,
    val_environment: ValEnvironments = None,
    test_share: TestShare = None,
    test_session: TestSessions = None,
    test_environment: TestEnvironments = None,
    withhold: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the test labels out, and write them here for the scorer.")
    ] = None,
    licence: Annotated[str | None, typer.Option("--licence", "--license", help="For the data card.")] = None,
    consent: Annotated[str | None, typer.Option(help="What the people agreed to, for the data card.")] = None,
    citation: Annotated[str | None, typer.Option(help="How to cite the data set, for the data card.")] = None,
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
      mmptrack export data --split-by subject --test-share 0.3 --out public --withhold private
    """
    from mmptrack.export import export as library
    from mmptrack.settings import load_settings

    options = {
        "format": format,
        "boxes": boxes,
        "masks": masks,
        "groups": groups,
        "images": images,
        "min_visibility": min_visibility,
        "every": every,
        "start_s": start,
        "end_s": end,
        "cameras": [name.strip() for names in cameras or () for name in names.split(",")] or None,
        "scale": scale,
        "blur_heads": blur_heads,
        "grey_unlabelled": grey and "always",
        "licence": licence,
        "consent": consent,
        "citation": citation,
        "split_by": split_by,
        **held_out("val", val_share, val_session, val_environment),
        **held_out("test", test_share, test_session, test_environment),
    }
    settings = load_settings(config, export=options)
    with progress_bars() as progress:
        result = library.export(sessions or HERE, out, settings, progress, workers, withhold)

    counts = result.card["counts"]
    for sequence in result.card["sequences"]:
        labels = "labels withheld" if sequence["withheld"] else counted(sequence["boxes"], "box", "boxes")
        if hidden := sequence["hidden_boxes"]:
            labels += f" and {hidden:,} on hidden people"
        regions = [counted(sequence["ignore_boxes"], "ignore box", "ignore boxes")] * bool(sequence["ignore_boxes"])
        if share := sequence["unlabelled_share"]:
            regions.append(f"a person could be unlabelled in {share:.0%} of the view")
        name = f"{sequence['name']} ({sequence['split']})"
        say("; ".join([f"{name}: {counted(sequence['frames'], 'frame')}, {labels}", *regions]))
    if any(sequence["grey"] for sequence in result.card["sequences"]):
        say("Ignore regions are painted grey, which also hides labelled people under them. --no-grey leaves that out.")
    if not counts["people"]:
        say("Nobody was tracked in these frames, so the labels are empty.")
    if (doubtful := counts.get("pictures_to_check")) is not None:
        listed = f", first the {doubtful:,} in {result.folder / 'pictures_to_check.csv'}" * bool(doubtful)
        say(f"Anyone whom depth and colour missed stays sharp. Look through the pictures before sharing{listed}.")
    people = counted(counts["people"], "person", "people")
    say(f"Exported {people} to {result.folder}. Its README.md is the data card.")
    if withhold:
        say(f"The test labels are only in {withhold}. Keep it private, and score with it.")
    if as_json:
        print_json({"folder": result.folder, **result.card})
