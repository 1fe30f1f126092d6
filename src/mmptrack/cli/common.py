"""What the commands share. Like every module here, it imports whatever is slow only inside functions."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mmptrack.progress import Progress

if TYPE_CHECKING:
    from rich.console import Console

SessionArgument = Annotated[Path, typer.Argument(metavar="SESSION", help="The session's folder.", show_default=False)]
ConfigOption = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A settings file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")]
WorkersOption = Annotated[int | None, typer.Option(min=1, max=1024, help="How many cores to use. Default: all.")]
HERE = Path()


@cache
def console() -> "Console":
    """Standard error, on which names and paths are never taken for markup."""
    from rich.console import Console

    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: object) -> None:
    console().print(message)


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def say_found(people: int, frames: int, seconds: float, folder: Path) -> None:
    found = counted(people, "person", "people") if people else "nobody"
    say(f"Found {found} in {counted(frames, 'frame')}, in {seconds:.1f} s. Wrote {folder}")


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """Under the first row as headings, with names on the left and figures on the right. No figure is ever cut."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(heading, justify="right" if n else "left") for n, heading in enumerate(rows[0]))
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows[1:]:
        table.add_row(*row)
    page = Console(width=1000, color_system=None, markup=False, emoji=False)
    with page.capture() as capture:
        page.print(table)
    return capture.get()


def print_json(figures: dict[str, Any]) -> None:
    typer.echo(json.dumps(figures, default=str, allow_nan=False))


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each stage, on standard error."""
    from rich import progress

    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    counts = progress.MofNCompleteColumn(), progress.TimeRemainingColumn(elapsed_when_finished=True)
    with progress.Progress(*columns, *counts, console=console(), refresh_per_second=4) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield report
