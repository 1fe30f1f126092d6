"""The `mmptrack` command."""

import importlib
import importlib.util
import logging
import sys
from typing import Annotated

import typer

from mmptrack import __version__
from mmptrack.cli.common import say
from mmptrack.errors import MmptrackError

COMMANDS = "demo markers record inspect calibrate annotate review edit export evaluate render cloud simulate train"

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _name in COMMANDS.split():
    if importlib.util.find_spec(f"mmptrack.cli.{_name}"):
        _command = getattr(importlib.import_module(f"mmptrack.cli.{_name}"), _name)
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command(_name)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"mmptrack {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn recordings from fixed RGB-D cameras into a multi-camera people-tracking data set."""


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


_MESSAGES = _Messages()


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit with its status."""
    logger = logging.getLogger("mmptrack")
    logger.addHandler(_MESSAGES)
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="mmptrack")
    except (MmptrackError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
