"""`mmptrack annotate`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from mmptrack.cli.common import (
    HERE,
    ConfigOption,
    JsonOption,
    WorkersOption,
    print_json,
    progress_bars,
    say,
    say_found,
)
from mmptrack.errors import MmptrackError, explained

Device = Literal["cpu", "cuda"]


def annotate(
    sessions: Annotated[list[Path] | None, typer.Argument(metavar="SESSION", help="Session folders.")] = None,
    calibration: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the nearest at or above.")] = None,
    start: Annotated[float | None, typer.Option(metavar="S", min=0, help="Begin at this second.")] = None,
    end: Annotated[float | None, typer.Option(metavar="S", min=0, help="Stop before this second.")] = None,
    color: Annotated[
        Literal["off", "check", "label"] | None,
        typer.Option(
            case_sensitive=False,
            help="check marks the people whom depth missed (the default with the color extra). "
            "label gives them tracks (the default without depth).",
        ),
    ] = None,
    workers: WorkersOption = None,
    weights: Annotated[Path | None, typer.Option(metavar="FILE", help="Weights from `mmptrack train`.")] = None,
    reid: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Tell people apart with weights from `train --model reid` too.")
    ] = None,
    device: Annotated[
        Device | None,
        typer.Option(case_sensitive=False, help="For the networks. Default: cpu for depth, and any GPU for colour."),
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find and follow everyone, and write annotations/.

    An interrupted run goes on where it stopped. --start and --end add to what is annotated already.

    \b
    Examples:
      mmptrack annotate data/monday
      mmptrack annotate data/monday data/tuesday --start 10 --end 70
    """
    from mmptrack.pipeline import annotate as pipeline
    from mmptrack.session.locate import is_marker_recording
    from mmptrack.settings import load_settings

    devices = dict.fromkeys(("device", "color_device"), device)
    options = {"weights": weights, "reid": reid, "color": color}
    settings = load_settings(config, detection=options | devices)
    folders = sessions or [HERE]
    results: list[dict[str, Any]] = []
    for folder in folders:
        if len(folders) > 1 and is_marker_recording(folder):
            say(f"{folder} is the recording to calibrate from, and is left out. Name it alone to annotate it.")
            continue
        began = time.perf_counter()
        try:
            with explained(), progress_bars() as progress:
                done = pipeline.annotate(
                    folder,
                    settings,
                    calibration=calibration,
                    start_s=start,
                    end_s=end,
                    workers=workers,
                    scheduler=scheduler,
                    progress=progress,
                )
        except MmptrackError as error:
            if len(folders) == 1:
                raise
            say(f"Error in {folder}: {error}")
            results.append({"session": folder, "error": str(error)})
            continue
        seconds = time.perf_counter() - began
        results.append({"session": folder, **asdict(done), "seconds": round(seconds, 2)})
        say_found(done.people, done.frames, seconds, done.folder)
    if as_json:
        print_json({"sessions": results})
    if failed := [str(result["session"]) for result in results if "error" in result]:
        raise MmptrackError(f"{len(failed)} of {len(folders)} sessions failed: {', '.join(failed)}")
