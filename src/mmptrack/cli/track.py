"""`mmptrack track`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from mmptrack.cli.annotate import Device
from mmptrack.cli.common import (
    HERE,
    ConfigOption,
    JsonOption,
    SessionArgument,
    WorkersOption,
    print_json,
    progress_bars,
    say_found,
)


def track(
    weights: Annotated[Path, typer.Option(metavar="FILE", help="From `mmptrack train --model ground`.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The results folder. Several sessions can share one.")],
    session: SessionArgument = HERE,
    online: Annotated[bool | None, typer.Option("--online", help="Use no future frame.")] = None,
    method: Annotated[str | None, typer.Option(help="fused (the default), or the paper's dmct or dmct-td.")] = None,
    boxes: Annotated[str | None, typer.Option(help="full (the default) or visible, as in the export.")] = None,
    reid: Annotated[Path | None, typer.Option(metavar="FILE", help="From `mmptrack train --model reid`.")] = None,
    calibration: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the nearest at or above.")] = None,
    start: Annotated[float | None, typer.Option(metavar="S", min=0, help="Begin at this second.")] = None,
    end: Annotated[float | None, typer.Option(metavar="S", min=0, help="Stop before this second.")] = None,
    device: Annotated[Device | None, typer.Option(case_sensitive=False, help="Default: cpu.")] = None,
    workers: WorkersOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Track from colour alone, and write a results folder that `evaluate` reads.

    It needs no depth, and leaves annotations/ alone. An interrupted run goes on where it stopped.

    \b
    Examples:
      mmptrack track data/friday --weights ground.onnx --out results
      mmptrack track data/friday --weights ground.onnx --out baseline --method dmct --online
    """
    from mmptrack.inference import track as inference
    from mmptrack.settings import load_settings

    options = {"online": online, "method": method, "boxes": boxes, "reid": reid, "device": device}
    settings = load_settings(config, track=options)
    began = time.perf_counter()
    with progress_bars() as progress:
        done = inference.track(
            session,
            weights,
            out,
            settings,
            calibration=calibration,
            start_s=start,
            end_s=end,
            workers=workers,
            progress=progress,
        )
    seconds = time.perf_counter() - began
    say_found(done.people, done.frames, seconds, done.folder)
    if as_json:
        print_json({**asdict(done), "seconds": round(seconds, 2)})
