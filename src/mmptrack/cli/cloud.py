"""`mmptrack cloud`."""

from pathlib import Path
from typing import Annotated

import typer

from mmptrack.cli.common import HERE, JsonOption, SessionArgument, print_json, say


def cloud(
    session: SessionArgument = HERE,
    frame: Annotated[int, typer.Option(min=0, metavar="N", help="Which frame.")] = 0,
    out: Annotated[Path | None, typer.Option(metavar="FILE.ply", help="Default: cloud-N.ply in the session.")] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: the one that `annotate` would use.")
    ] = None,
    voxel: Annotated[float | None, typer.Option(min=0.001, max=1, metavar="M", help="Keep one point a voxel.")] = None,
    by_camera: Annotated[bool, typer.Option("--by-camera", help="One colour for each camera.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write one frame's fused, coloured point cloud as PLY, in world metres. Needs the [cloud] extra.

    \b
    Example:
      mmptrack cloud data/monday --frame 100 --out monday.ply
    """
    from mmptrack.fusion.cloud import fuse_frame, write_ply
    from mmptrack.session.calibration import load_calibration
    from mmptrack.session.session import open_session

    recording = open_session(session)
    poses = load_calibration(recording, calibration)
    out = out or session / f"cloud-{frame}.ply"
    count = write_ply(out, fuse_frame(recording, poses, frame, by_camera), voxel)
    say(f"Wrote {count:,} points to {out}")
    if as_json:
        print_json({"path": out, "frame": frame, "points": count})
