"""`mmptrack edit`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from mmptrack.cli.common import JsonOption, SessionArgument, print_json, say

if TYPE_CHECKING:
    from mmptrack.editing.editor import Editor
    from mmptrack.editing.log import Entry


class _SessionFirst(TyperGroup):
    """Lets the session be left out before the verb."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] in self.commands and (len(args) == 1 or args[1] not in self.commands):
            args = [".", *args]
        return super().parse_args(ctx, args)


edit = typer.Typer(cls=_SessionFirst, no_args_is_help=True, rich_markup_mode=None)

Id = Annotated[int, typer.Argument(metavar="ID", show_default=False)]
A = Annotated[int, typer.Argument(metavar="A", show_default=False)]
B = Annotated[int, typer.Argument(metavar="B", show_default=False)]
Frame = Annotated[int, typer.Option(min=0, metavar="F", help="The frame.", show_default=False)]
First = Annotated[int | None, typer.Option("--from", min=0, metavar="F", help="The first frame.")]
Last = Annotated[int | None, typer.Option("--to", min=0, metavar="F", help="The last frame.")]
CameraName = Annotated[str, typer.Option("--camera", metavar="C", help="The camera's name.", show_default=False)]
BoxEdges = Annotated[
    tuple[float, float, float, float],
    typer.Option("--box", metavar="L T R B", help="Left, top, right and bottom, in pixels.", show_default=False),
]


@edit.callback()
def _session(context: typer.Context, session: SessionArgument) -> None:
    """Correct the tracks from the shell. Each edit goes into corrections.jsonl and corrects every camera.

    \b
    Example:
      mmptrack edit data/monday merge 3 7
      mmptrack edit data/monday swap 1 2 --frame 450
    """
    context.obj = session


def _open(folder: Path) -> "Editor":
    from mmptrack.annotations.store import open_annotations
    from mmptrack.editing.editor import Editor

    return Editor(open_annotations(folder))


def _change(context: typer.Context, action: "Callable[[Editor], Entry]") -> None:
    from mmptrack.editing.changes import changes
    from mmptrack.pipeline.update import open_corrected

    editor = _open(context.obj)
    editor.annotations.require_unedited()
    before = editor.tracks
    entry = action(editor)
    new = "".join(f" The new id is {id}." for id in editor.tracks.by_id if id >= before.next_id and entry.edits)
    say(f"Saved: {entry.said}.{new}")
    for change in changes(before, editor.tracks):
        say(f"  {change.said} (frames {change.first} to {change.last})")
    open_corrected(context.obj)


def _make(context: typer.Context, op: str, **fields: object) -> None:
    from mmptrack.editing.edits import parse_edit

    change = parse_edit({"op": op, **fields})
    _change(context, lambda editor: editor.make([change]))


@edit.command()
def merge(context: typer.Context, a: A, b: B) -> None:
    """B becomes A.

    \b
    Example:
      mmptrack edit data/monday merge 3 7
    """
    _make(context, "merge", id=a, other=b)


@edit.command()
def split(context: typer.Context, id: Id, frame: Frame) -> None:
    """From a frame on, ID is someone new.

    \b
    Example:
      mmptrack edit data/monday split 3 --frame 450
    """
    _make(context, "split", id=id, frame=frame)


@edit.command()
def swap(context: typer.Context, a: A, b: B, frame: Frame) -> None:
    """From a frame on, A is B and B is A.

    \b
    Example:
      mmptrack edit data/monday swap 1 2 --frame 450
    """
    _make(context, "swap", id=a, other=b, frame=frame)


@edit.command()
def delete(context: typer.Context, id: Id, first: First = None, last: Last = None) -> None:
    """Delete a track, or a span of it.

    \b
    Example:
      mmptrack edit data/monday delete 9 --from 120 --to 180
    """
    _make(context, "delete", id=id, first=first, last=last)


@edit.command()
def place(
    context: typer.Context,
    frame: Frame,
    at: Annotated[tuple[float, float], typer.Option(metavar="X Y", help="The place on the floor, in metres.")],
    id: Annotated[int | None, typer.Argument(metavar="ID", help="Leave it out to add someone new.")] = None,
    height: Annotated[float | None, typer.Option(metavar="M", help="The top of the body.")] = None,
) -> None:
    """Add or move a position. The frames next to it are interpolated.

    \b
    Example:
      mmptrack edit data/monday place 3 --frame 450 --at 1.5 2.25
    """
    _make(context, "place", id=id, positions=[{"frame": frame, "x_m": at[0], "y_m": at[1], "height_m": height}])


@edit.command()
def fill(context: typer.Context, id: Id, frame: Frame) -> None:
    """Interpolate across the gap that holds a frame.

    \b
    Example:
      mmptrack edit data/monday fill 3 --frame 450
    """
    _make(context, "fill", id=id, frame=frame)


@edit.command()
def box(context: typer.Context, id: Id, camera: CameraName, frame: Frame, edges: BoxEdges) -> None:
    """Set one box. It blends into those of the frames next to it.

    \b
    Example:
      mmptrack edit data/monday box 3 --camera door --frame 450 --box 310 95 402 388
    """
    _make(context, "box", id=id, camera=camera, frame=frame, box=edges)


@edit.command()
def hide(context: typer.Context, id: Id, camera: CameraName, first: First = None, last: Last = None) -> None:
    """Say that one camera does not show a person.

    \b
    Example:
      mmptrack edit data/monday hide 3 --camera door --from 120 --to 180
    """
    _make(context, "hide", id=id, camera=camera, first=first, last=last)


@edit.command()
def ignore(context: typer.Context, camera: CameraName, edges: BoxEdges, first: First = None, last: Last = None) -> None:
    """Mark someone without a label: ignored in scoring, and blurred with the heads.

    \b
    Example:
      mmptrack edit data/monday ignore --camera door --box 20 40 90 210 --from 120 --to 180
    """
    _make(context, "ignore", camera=camera, box=edges, first=first, last=last)


@edit.command()
def height(
    context: typer.Context,
    id: Id,
    height_m: Annotated[float, typer.Argument(metavar="M", show_default=False)],
    first: First = None,
    last: Last = None,
) -> None:
    """Set a person's height in metres. Where they stoop or sit, it changes in proportion.

    \b
    Example:
      mmptrack edit data/monday height 3 1.92
    """
    _make(context, "height", id=id, height_m=height_m, first=first, last=last)


@edit.command()
def name(context: typer.Context, id: Id, name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Name a person. People of one name are one person in every session; "" clears the name.

    \b
    Example:
      mmptrack edit data/monday name 3 "actor 12"
    """
    _make(context, "name", id=id, name=name)


@edit.command()
def undo(context: typer.Context) -> None:
    """Take back the last edit.

    \b
    Example:
      mmptrack edit data/monday undo
    """
    _change(context, lambda editor: editor.undo())


@edit.command()
def redo(context: typer.Context) -> None:
    """Make the last undone edit again.

    \b
    Example:
      mmptrack edit data/monday redo
    """
    _change(context, lambda editor: editor.redo())


@edit.command("list")
def list_corrections(context: typer.Context, as_json: JsonOption = False) -> None:
    """List the corrections, and say which no longer apply.

    \b
    Example:
      mmptrack edit data/monday list
    """
    from mmptrack.editing import editor as editing

    editor = _open(context.obj)
    history = editing.history(editor.corrected)
    if as_json:
        print_json({"corrections": history, "broken_lines": editor.log.broken_lines})
        return
    for line in history:
        typer.echo(f"{line['made']}  {line['status']:8}  {line['said']}  {line['reason']}".rstrip())
    for sentence in editing.lapsed((), editor.log):
        say(sentence)
    if not history:
        say("There are no corrections.")
