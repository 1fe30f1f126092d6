"""`mmptrack markers`."""

from pathlib import Path
from typing import Annotated

import typer

from mmptrack.cli.common import ConfigOption, JsonOption, print_json, say


def markers(
    out: Annotated[Path, typer.Argument(metavar="OUT.pdf", help="The file to write.")],
    paper: Annotated[
        str | None, typer.Option(metavar="NAME", help="A4 (the default) to A0, letter, legal or tabloid.")
    ] = None,
    room: Annotated[
        float | None,
        typer.Option(metavar="M", help="The room's longer side in metres, to choose a size that suits it."),
    ] = None,
    size: Annotated[
        float | None,
        typer.Option(
            "--size", "--marker-size", metavar="M", help="The black square's side in metres. Default: fills the paper."
        ),
    ] = None,
    count: Annotated[int | None, typer.Option(metavar="N", help="How many markers. Default: 16.")] = None,
    first_id: Annotated[int | None, typer.Option(metavar="N", help="To add to markers printed earlier.")] = None,
    dictionary: Annotated[str | None, typer.Option(metavar="NAME", help="Default: DICT_6X6_250.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write ArUco markers to print at true size. One that is larger than the paper comes in parts to be joined.

    \b
    Example:
      mmptrack markers markers.pdf --paper A3 --room 6
    """
    from mmptrack.calibration.markers.sheets import reach_m, write_markers
    from mmptrack.settings import load_settings

    options = {"paper": paper, "room_m": room, "size_m": size, "count": count, "first_id": first_id}
    printed = write_markers(out, load_settings(config, markers=options | {"dictionary": dictionary}).markers)
    ids, reach = printed.ids, reach_m(printed.size_m)
    sheets = "one sheet" if printed.sheets_per_marker == 1 else f"{printed.sheets_per_marker} sheets"
    say(f"Wrote {out}: ids {ids[0]} to {ids[-1]} of {printed.dictionary}, {printed.size_m:g} m wide, each on {sheets}.")
    say(f"On the floor, a 720p camera reads them up to about {reach:.1f} m away.")
    if printed.suited_size_m is None:
        say("Give --room to get the size that suits your room.")
    elif printed.size_m < printed.suited_size_m:
        say(f"Warning: this room needs markers of {printed.suited_size_m:g} m, or a sharper colour mode.")
    say("Print at 100 %, check the ruler, and lay them flat: five or more in each view, most shared with another.")
    if as_json:
        print_json(vars(printed) | {"ids": list(ids), "reach_m": reach, "path": out})
