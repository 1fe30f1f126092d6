"""`mmptrack calibrate`."""

from typing import Annotated, Literal

import typer

from mmptrack.cli.common import (
    HERE,
    ConfigOption,
    JsonOption,
    SessionArgument,
    print_json,
    progress_bars,
    say,
    table_text,
)


def calibrate(
    session: SessionArgument = HERE,
    target: Annotated[
        Literal["markers", "people"] | None,
        typer.Option("--from", help="What to calibrate from. Default: markers if there are any, or else people."),
    ] = None,
    marker_size: Annotated[
        float | None,
        typer.Option(metavar="M", help="The side of a marker's black square, in metres. Default: measured from depth."),
    ] = None,
    dictionary: Annotated[
        str | None, typer.Option(metavar="NAME", help="The markers' dictionary, like DICT_6X6_250. Default: found.")
    ] = None,
    camera_height: Annotated[
        float | None,
        typer.Option(metavar="M", help="Roughly how high the first camera is, should the floor be in doubt."),
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find where the cameras stand, and write calibration.json and a report.

    It uses ArUco markers if the recording has any, and otherwise the people who walk through it. A single depth camera
    finds its floor. A folder with no recording uses the one in its calibration/ or data/calibration/.

    \b
    Example:
      mmptrack calibrate data/calibration --marker-size 0.30
    """
    from mmptrack.calibration.calibrate import calibrate as run
    from mmptrack.calibration.figures import tabulate
    from mmptrack.settings import load_settings

    options = {
        "target": target,
        "marker_size_m": marker_size,
        "dictionary": dictionary,
        "camera_height_m": camera_height,
    }
    settings = load_settings(config, calibration=options).calibration
    with progress_bars() as progress:
        result = run(session, settings, progress)
    headings, *rows = tabulate(result.cameras)
    say(table_text([[heading.replace(" ", "\n") for heading in headings], *rows]))
    if result.weakest:
        say(result.weakest)
    if result.backup:
        say(f"The last calibration is kept as {result.backup}")
    say(f"Wrote {result.path} and {result.report}")
    if as_json:
        print_json(result.figures())
