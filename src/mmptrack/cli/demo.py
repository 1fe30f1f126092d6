"""`mmptrack demo`."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from mmptrack.cli.annotate import annotate
from mmptrack.cli.calibrate import calibrate
from mmptrack.cli.common import JsonOption, WorkersOption, print_json, say
from mmptrack.cli.evaluate import describe
from mmptrack.cli.export import export
from mmptrack.cli.simulate import simulate

_SECONDS, _FPS = 8, 15


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to leave the session.")] = Path("mmptrack-demo"),
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate a small rig, then calibrate, annotate, export and score it.

    \b
    Example:
      mmptrack demo
    """
    import cv2

    from mmptrack.annotations.store import open_annotations
    from mmptrack.evaluation.evaluate import evaluate
    from mmptrack.review.picture import draw_frame

    say(f"1/5 Simulating {_SECONDS} s of five people and four Kinects. A first run also compiles its kernels.")
    simulate(folder, seed=1, duration=_SECONDS, fps=_FPS, people=5, sensor="NFOV_2X2BINNED", workers=workers)
    (folder / "calibration.json").unlink()  # the true one, which a real rig does not come with
    say("\n2/5 Calibrating from the markers on the floor.")
    calibrate(folder)
    say("\n3/5 Annotating.")
    annotate([folder], workers=workers)
    say("\n4/5 Exporting.")
    export([folder], format="mot", workers=workers)
    say("\n5/5 Scoring against the simulator's truth.")
    scores, picture = evaluate(folder, folder / "truth"), folder / "result.jpg"
    image = draw_frame(open_annotations(folder), _SECONDS * _FPS // 2)
    picture.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())

    paths = {"picture": picture, "annotations": folder / "annotations", "export": folder / "export" / "mot"}
    paths["report"] = folder / "calibration.html"
    if as_json:
        print_json({**asdict(scores), **paths})
    else:
        typer.echo(describe(scores))
    say("\nOpen:\n" + "\n".join(f"  {name:12} {path.resolve()}" for name, path in paths.items()))
    say(
        f"To play it in the browser: {'mmptrack' if shutil.which('mmptrack') else 'python -m mmptrack'} review {folder}"
    )
