"""`mmptrack evaluate`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mmptrack.cli.common import HERE, ConfigOption, JsonOption, WorkersOption, print_json, table_text
from mmptrack.cli.export import Boxes

if TYPE_CHECKING:
    from mmptrack.appearance.ranking import Retrieval
    from mmptrack.evaluation.metrics import Scores
    from mmptrack.evaluation.scores import Evaluation

_COLUMNS = {  # field: heading and format
    "precision": ("Precision", ".1f"),
    "recall": ("Recall", ".1f"),
    "f1": ("F1", ".1f"),
    "mota": ("MOTA", ".1f"),
    "idf1": ("IDF1", ".1f"),
    "hota": ("HOTA", ".1f"),
    "id_switches": ("Switches", "d"),
    "ids": ("Ids", "d"),
    "true_ids": ("True ids", "d"),
    "mean_iou": ("Mean IoU", ".3f"),
    "positives_on_hidden": ("On hidden", "d"),
}
_PAPER = {  # the columns of the paper's tables, then HOTA's
    **{field: _COLUMNS[field] for field in ("idf1", "mota")},
    **{field: (heading, "d") for field, heading in (("false_alarms", "FP"), ("misses", "FN"), ("id_switches", "IDs"))},
    **{heading.lower(): (heading, ".1f") for heading in ("HOTA", "DetA", "AssA", "LocA")},
}
_RETRIEVALS = {"reid": ("Re-identification", "crops"), "groups": ("Groups", "pictures of groups")}


def evaluate(
    session: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER", help="A session; with --results, a mot or reid export, or crops.", show_default=False
        ),
    ] = HERE,
    truth: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Reference labels. Default: the session's truth/.")
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="A tracker's result files, a file of re-identification features, or reid weights."
        ),
    ] = None,
    boxes: Annotated[
        Boxes | None,
        typer.Option(case_sensitive=False, help="Which to compare. Default: what annotate stored."),
    ] = None,
    radius: Annotated[
        float | None, typer.Option(metavar="M", help="Floor positions match within this distance. Default: 0.5.")
    ] = None,
    regions: Annotated[
        bool | None,
        typer.Option(
            "--regions/--no-regions", help="Drop stray results where someone could be unlabelled. TrackEval does not."
        ),
    ] = None,
    workers: WorkersOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score annotations against reference labels, or a tracker, features or weights against an export.

    \b
    Examples:
      mmptrack evaluate data/monday --truth data/monday/truth
      mmptrack evaluate export/mot --results my-tracker --radius 1
      mmptrack evaluate export/reid --results features.npz
      mmptrack evaluate export/reid --results reid.onnx
    """
    if truth and results:
        raise typer.BadParameter("give --truth or --results, not both")
    from mmptrack.evaluation import evaluate as against_truth
    from mmptrack.evaluation.benchmark import is_export
    from mmptrack.evaluation.retrieval import evaluate_retrieval, holds_crops
    from mmptrack.evaluation.trackers import evaluate_tracker
    from mmptrack.settings import load_settings

    options = {"boxes": boxes, "radius_m": radius, "ignore_regions": regions}
    settings = load_settings(config, evaluation=options)
    if is_export(session) and not results:
        raise typer.BadParameter(f"{session} is an export: give the results to score with --results")
    if results and holds_crops(session):
        retrievals = evaluate_retrieval(session, results, settings, workers)
        figures, text = {key: asdict(each) for key, each in retrievals.items()}, describe_retrieval(retrievals)
    elif results:
        evaluation = evaluate_tracker(session, results, settings)
        figures, text = asdict(evaluation), describe_tracker(evaluation)
    else:
        evaluation = against_truth.evaluate(session, truth or session / "truth", settings)
        figures, text = asdict(evaluation), describe(evaluation)
    if as_json:
        print_json(figures)
    else:
        typer.echo(text)


def _table(title: str, parts: Iterable[tuple[str, "Scores | None"]], columns: Mapping[str, tuple[str, str]]) -> str:
    rows = [[title, *(heading for heading, _ in columns.values())]]
    for name, scores in parts:
        if scores:
            values = [(getattr(scores, field), style) for field, (_, style) in columns.items()]
            rows.append([name, *("-" if value is None else format(value, style) for value, style in values)])
    return table_text(rows)


def describe_tracker(evaluation: "Evaluation") -> str:
    """The paper's tables, with each split's environments under it, and then each session or sequence."""
    views: dict[str, tuple[str, Mapping[str, Scores | None]]] = {
        "floor": (
            f"Top-down, within {evaluation.radius_m or 0:g} m",
            {name: each.floor for name, each in evaluation.sessions.items()},
        ),
        "images": (f"Camera views, {evaluation.boxes} boxes from IoU {evaluation.min_iou:g}", evaluation.cameras),
    }
    lines = []
    for view, (title, sequences) in views.items():
        if getattr(evaluation, view):
            parts = [("All", getattr(evaluation, view))] * (len(evaluation.splits) > 1)
            for split, part in evaluation.splits.items():
                parts.append((split, getattr(part, view)))
                parts += [(f"  {name}", getattr(each, view)) for name, each in part.environments.items()]
            lines.append(
                _table(title, [*parts, *((f"Sequence {name}", each) for name, each in sequences.items())], _PAPER)
            )
    if len(evaluation.cameras) > 1:
        within = _figure(": IDF1 {:.1f}", evaluation.idf1_within_cameras) + _figure(
            ", HOTA {:.1f}", evaluation.hota_within_cameras
        )
        lines.append(f"Ids are shared by a session's cameras. With each camera on its own, as in TrackEval{within}.")
    if evaluation.excused:
        lines.append(f"{evaluation.excused:,} results lie where someone could be unlabelled, and are not counted.")
    return "\n".join(lines)


def describe_retrieval(retrievals: Mapping[str, "Retrieval"]) -> str:
    rows, notes = [["", "mAP", *(f"Rank-{rank}" for rank in retrievals["reid"].ranks)]], []
    for key, each in retrievals.items():
        title, items = _RETRIEVALS[key]
        rows.append([title, *(f"{value:.1f}" for value in (each.map, *each.ranks.values()))])
        notes.append(
            f"{each.queries:,} queries against {each.gallery:,} {items}, by {each.distance} distance. "
            f"{each.skipped_queries:,} more have no match from another camera."
        )
    return table_text(rows) + "\n".join(notes)


def describe(evaluation: "Evaluation") -> str:
    """A table of the scores, and the rules under which they hold."""
    parts = [("Floor", evaluation.floor), ("Images", evaluation.images)]
    if len(evaluation.cameras) > 1:
        parts += [(f"  {name}", scores) for name, scores in evaluation.cameras.items()]
    lines = [_table("", parts, _COLUMNS)]
    if floor := evaluation.floor:
        distance = _figure(", and are {:.3f} m apart on average", floor.mean_distance_m)
        lines.append(f"Floor: positions match within {evaluation.radius_m:g} m{distance}.")
    if images := evaluation.images:
        visibility = _figure("; visibility is off by {:.3f} on average", images.mean_visibility_error)
        lines.append(f"Images: {evaluation.boxes} boxes match from IoU {evaluation.min_iou:g}{visibility}.")
        if images.positives:
            lines.append(
                f"On hidden: {images.positives_on_hidden} of {images.positives} positive boxes "
                f"({images.positives_on_hidden_percent:.2f} %) are on someone under a tenth visible, scored or not."
            )
    if len(evaluation.cameras) > 1:
        within = _figure("; with each camera on its own, IDF1 is {:.1f}", evaluation.idf1_within_cameras)
        lines.append(f"Ids are shared between cameras{within}.")
    return "\n".join(lines)


def _figure(phrase: str, value: float | None) -> str:
    return "" if value is None else phrase.format(value)
