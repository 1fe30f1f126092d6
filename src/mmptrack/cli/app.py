"""The `mmptrack` command."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from mmptrack import __version__
from mmptrack.cli.annotate import annotate
from mmptrack.cli.calibrate import calibrate
from mmptrack.cli.cloud import cloud
from mmptrack.cli.common import say
from mmptrack.cli.demo import demo
from mmptrack.cli.edit import edit
from mmptrack.cli.evaluate import evaluate
from mmptrack.cli.export import export
from mmptrack.cli.inspect import inspect
from mmptrack.cli.markers import markers
from mmptrack.cli.match import match
from mmptrack.cli.record import record
from mmptrack.cli.render import render
from mmptrack.cli.review import review
from mmptrack.cli.simulate import simulate
from mmptrack.cli.stats import stats
from mmptrack.cli.track import track
from mmptrack.cli.train import train
from mmptrack.errors import MmptrackError, explained
from mmptrack.session.problems import Problem, Severity, summarise

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _command in (
    demo,
    markers,
    record,
    inspect,
    calibrate,
    annotate,
    review,
    match,
    export,
    evaluate,
    stats,
    render,
    cloud,
    simulate,
    train,
    track,
):
    app.command()(_command)
app.add_typer(edit, name="edit")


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
    """Problems that make no label wrong are summarised at the command's end, so that they hide no other message."""

    def __init__(self) -> None:
        super().__init__()
        self._lesser: dict[Problem, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        subject = record.args[0] if isinstance(record.args, tuple) and record.args else None
        if isinstance(subject, Problem) and subject.severity != Severity.WRONG:
            self._lesser[subject] = None
        else:
            say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())

    @contextmanager
    def lesser_problems_last(self) -> Iterator[None]:
        self._lesser.clear()
        try:
            yield
        finally:
            for problem in summarise(self._lesser):
                say(f"Warning: {problem}")


_MESSAGES = _Messages()


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit with its status."""
    logger = logging.getLogger("mmptrack")
    logger.addHandler(_MESSAGES)
    logger.setLevel(logging.INFO)
    try:
        with explained(), _MESSAGES.lesser_problems_last():
            app(arguments, prog_name="mmptrack")
    except MmptrackError as error:
        say(f"Error: {error}")
        sys.exit(1)


def run() -> None:
    """The process's entry point. Garbage collection is put off, since the libraries' many objects all live on."""
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our threads use every core, and its own would spin
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package's metadata
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # redirected on Windows, it holds one code page only
    status = 1
    # Registered first, it runs after the libraries' own clean-up, and skips taking all their modules apart.
    atexit.register(lambda: _exit(status))
    try:
        main()
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise


def _exit(status: int) -> None:
    sys.stdout.flush()  # if this fails, Python ends as usual
    sys.stderr.flush()
    os._exit(status)
