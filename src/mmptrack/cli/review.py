"""`mmptrack review`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from mmptrack.cli.common import HERE, SessionArgument, say


def review(
    session: SessionArgument = HERE,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.", show_default=False)] = 0,
) -> None:
    """Check and correct the tracks in a browser, most doubtful moments first.

    The page is served on this machine only, to whoever has the printed link.

    \b
    Example:
      mmptrack review data/monday
    """
    from mmptrack.editing.editor import lapsed
    from mmptrack.review.server import ReviewServer

    server = ReviewServer(session, port)
    view = server.state.view()
    for sentence in lapsed(view.corrected.outcomes, view.log):
        say(f"Warning: {sentence}")
    with suppress(KeyboardInterrupt):
        say("Open this link in a browser. Each edit is saved at once; Ctrl-C ends the review.")
        typer.echo(server.link)
        if not sys.stdout.isatty():
            say(server.link)
        server.run()
