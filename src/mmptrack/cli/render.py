"""`mmptrack render`."""

from pathlib import Path
from typing import Annotated

import typer

from mmptrack.cli.common import HERE, SessionArgument, progress_bars, say


def render(
    session: SessionArgument = HERE,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: preview.mp4 in the session.")] = None,
    start: Annotated[float, typer.Option(min=0, metavar="S", help="Seconds from the recording's start.")] = 0,
    end: Annotated[float | None, typer.Option(min=0, metavar="S", help="Default: the end.")] = None,
    width: Annotated[int | None, typer.Option(min=640, max=3840, metavar="PX", help="Default: 1600.")] = None,
    masks: Annotated[bool, typer.Option("--masks", help="Tint each person's visible pixels.")] = False,
) -> None:
    """Make an MP4 of every camera with its boxes, and the top-down view.

    \b
    Example:
      mmptrack render data/monday --start 60 --end 90
    """
    from mmptrack.pipeline.update import open_corrected
    from mmptrack.review.picture import WIDTH
    from mmptrack.review.video import render_video

    path = out or session / "preview.mp4"
    with progress_bars() as progress:
        annotations = open_corrected(session, reads_tables=False)
        count = render_video(annotations, path, start, end, width or WIDTH, progress, masks)
    say(f"Wrote {count} frames to {path}.")
