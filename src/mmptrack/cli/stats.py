"""`mmptrack stats`."""

from pathlib import Path
from typing import Annotated

import typer

from mmptrack.cli import export
from mmptrack.cli.common import HERE, ConfigOption, JsonOption, print_json, say, table_text

_COUNTS = "frames", "pictures", "boxes", "people"


def stats(
    sessions: export.Sessions = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: stats.html, in the named folder or the current one.")
    ] = None,
    distance: Annotated[
        float | None, typer.Option(metavar="M", help="Count the time that people spend closer than this. Default: 1.5.")
    ] = None,
    split_by: export.SplitBy = None,
    val_share: export.ValShare = None,
    val_session: export.ValSessions = None,
    val_environment: export.ValEnvironments = None,
    test_share: export.TestShare = None,
    test_session: export.TestSessions = None,
    test_environment: export.TestEnvironments = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a page of the data set's statistics, with occupancy, zones, distances and groups.

    For the frames and splits of an export, give its settings.yaml as --config.

    \b
    Examples:
      mmptrack stats data
      mmptrack stats data/monday --distance 2 --json
    """
    from mmptrack.settings import load_settings
    from mmptrack.stats.page import check_page_path, write_page
    from mmptrack.stats.stats import statistics

    splits = {
        "split_by": split_by,
        **export.held_out("val", val_share, val_session, val_environment),
        **export.held_out("test", test_share, test_session, test_environment),
    }
    settings, folders = load_settings(config, export=splits, stats={"distance_m": distance}), sessions or [HERE]
    page = out or (folders[0] if len(folders) == 1 else HERE) / "stats.html"
    check_page_path(page)
    figures = statistics(folders, settings)
    write_page(page, figures)
    if as_json:
        print_json({"page": page, **figures})
    else:
        parts = []
        for name, split in figures["splits"].items():
            parts += [(name, split), *((f"  {name}", own) for name, own in split["environments"].items())]
        parts += [("All", figures["totals"])] * (len(figures["splits"]) > 1)
        rows = [[name, f"{own['minutes']:.1f}", *(f"{own[key]:,}" for key in _COUNTS)] for name, own in parts]
        typer.echo(table_text([["", "Minutes", *map(str.capitalize, _COUNTS)], *rows]), nl=False)
    say(f"Wrote {page}")
