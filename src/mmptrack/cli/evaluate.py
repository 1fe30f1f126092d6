"""`mmptrack evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mmptrack.cli.common import HERE, ConfigOption, JsonOption, SessionArgument, print_json, table_text
from mmptrack.cli.export import Boxes

if TYPE_CHECKING:
    from mmptrack.evaluation.evaluate import Evaluation

_COLUMNS = {  # field: heading and format
    "precision": ("Precision", ".1f"),
    "recall": ("Recall", ".1f"),
    "f1": ("F1", ".1f"),
    "mota": ("MOTA", ".1f"),
    "idf1": ("IDF1", ".1f"),
    "id_switches": ("Switches", "d"),
    "ids": ("Ids", "d"),
    "true_ids": ("True ids", "d"),
    "mean_iou": ("Mean IoU", ".3f"),
    "positives_on_hidden": ("On hidden", "d"),
}


def evaluate(
    session: SessionArgument = HERE,
    truth: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Reference labels. Default: the session's truth/.")
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Score a tracker's MOT result files against the annotations instead."),
    ] = None,
    boxes: Annotated[
        Boxes | None,
        typer.Option(case_sensitive=False, help="Which to compare. Default: what annotate stored."),
    ] = None,
    radius: Annotated[
        float | None, typer.Option(metavar="M", help="Floor positions match within this distance. Default: 0.5.")
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score annotations against reference labels, or a tracker against the annotations.

    \b
    Examples:
      mmptrack evaluate data/monday --truth data/monday/truth
      mmptrack evaluate data/monday --results my-tracker/data
    """
    if truth and results:
        raise typer.BadParameter("give --truth or --results, not both")
    from mmptrack.evaluation import evaluate as against_truth
    from mmptrack.evaluation.trackers import evaluate_tracker
    from mmptrack.settings import load_settings

    settings = load_settings(config, evaluation={"boxes": boxes and boxes.value, "radius_m": radius})
    if results:
        evaluation = evaluate_tracker(session, results, settings)
    else:
        evaluation = against_truth.evaluate(session, truth or session / "truth", settings)
    if as_json:
        print_json(asdict(evaluation))
    else:
        typer.echo(describe(evaluation))


def describe(evaluation: "Evaluation") -> str:
    """A table of the scores, and the rules under which they hold."""
    parts = [("Floor", evaluation.floor), ("Images", evaluation.images)]
    if len(evaluation.cameras) > 1:
        parts += [(f"  {name}", scores) for name, scores in evaluation.cameras.items()]
    rows = [["", *(heading for heading, _ in _COLUMNS.values())]]
    for name, scores in parts:
        if scores:
            values = [(getattr(scores, field), style) for field, (_, style) in _COLUMNS.items()]
            rows.append([name, *("-" if value is None else format(value, style) for value, style in values)])
    lines = [table_text(rows)]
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
