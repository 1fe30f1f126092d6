"""`mmptrack train`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from mmptrack.cli.common import ConfigOption, JsonOption, WorkersOption, print_json, progress_bars, say
from mmptrack.errors import import_extra


def train(
    sessions: Annotated[
        list[Path] | None, typer.Argument(metavar="SESSION", help="Annotated sessions to learn from.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="depth (the default), ground or reid.")] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The weights to write.")] = Path("weights.onnx"),
    minutes: Annotated[float | None, typer.Option(help="How long to train. Default: 60 for depth, else 10.")] = None,
    seed: Annotated[int | None, typer.Option(help="Chooses the examples. Default: 0.")] = None,
    furniture: Annotated[Path | None, typer.Option(metavar="DIR", help="Meshes, as <category>/<name>.ply.")] = None,
    motions: Annotated[Path | None, typer.Option(metavar="FILE", help="Motion capture for anny bodies.")] = None,
    bodies: Annotated[Path | None, typer.Option(metavar="FILE", help="A bank of bodies made from --motions.")] = None,
    start_from: Annotated[Path | None, typer.Option(metavar="FILE", help="Weights to train further.")] = None,
    workers: WorkersOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a network: for `annotate` (depth), for `track` (ground), or to tell people apart (reid).

    Uses a GPU if there is one.

    \b
    Examples:
      mmptrack train data/monday --minutes 10 --out mine.onnx
      mmptrack train --minutes 120 --furniture meshes/ --out new.onnx
      mmptrack train data/monday --model ground --out ground.onnx
      mmptrack train data/monday --model reid --out reid.onnx
    """
    from mmptrack.settings import load_settings

    options = {"minutes": minutes, "seed": seed, "furniture": furniture, "motions": motions, "bodies": bodies}
    settings = load_settings(config, training={**options, "model": model, "start_from": start_from})
    training = import_extra(f"mmptrack.training.{settings.training.model}.train", "train")
    with progress_bars() as progress:
        trained = training.train(out, settings.training, sessions or (), workers, progress)
    say(trained.summary)
    if as_json:
        print_json(asdict(trained))
