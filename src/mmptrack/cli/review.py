"""`mmptrack review`."""

import signal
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

    On a folder of sessions, it also proposes who is the same person in different takes.
    The page is served on this machine only, to whoever has the printed link.

    \b
    Example:
      mmptrack review data/monday
    """
    from mmptrack.review.server import ReviewServer

    server = ReviewServer(session, port)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, lambda *_: server.stop())  # the terminal was closed
    with suppress(KeyboardInterrupt):
        say("Open this link in a browser. Each edit is saved at once; Ctrl-C ends the review.")
        typer.echo(server.link)
        if not sys.stdout.isatty():
            say(server.link)
        server.run()
