"""`mmptrack match`."""

from typing import Annotated

import typer

from mmptrack.cli.common import HERE, JsonOption, counted, print_json, say
from mmptrack.cli.export import Sessions
from mmptrack.errors import MmptrackError


def match(
    sessions: Sessions = None,
    same: Annotated[
        tuple[str, str] | None, typer.Option(metavar="NAME:ID NAME:ID", help="These two are one person.")
    ] = None,
    new: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[:ID]", help="This person, or everyone there, is in no earlier session."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the people of different sessions who look alike, and confirm or deny that they are one person.

    \b
    Examples:
      mmptrack match data
      mmptrack match data --same monday:3 tuesday:1 --new tuesday:2
    """
    from mmptrack.export.subjects import describe, find_members, title
    from mmptrack.export.takes import open_takes
    from mmptrack.review.matches import confirm, deny, earlier_self, open_matches

    takes = open_takes(sessions or [HERE])
    casts = [take.cast for take in takes]
    if same and not all(":" in text for text in same):
        raise MmptrackError("--same takes two people, each as the session's name and an id, like monday:3.")
    pair = [member for text in same or () for member in find_members(text, takes)]
    newcomers = [member for text in new or () for member in find_members(text, takes)]
    if pair:
        name = confirm(pair[0], pair[1], casts)
        say(f'Saved: {" is ".join(title(member, takes) for member in pair)}, named "{name}".')
    for member in newcomers:
        if known := earlier_self(member, casts):
            say(f"Not new: {title(member, takes)} has the name of {title(known, takes)}, and stays that person.")
            continue
        if member.id not in member.cast.newcomers():
            deny(member)
        say(f"Saved: {title(member, takes)} is in no earlier session.")

    matches = open_matches(casts)
    if as_json:
        rows = [{"people": [title(one, takes) for one in each[:2]], "log_odds": each.log_odds} for each in matches]
        print_json({"matches": rows})
    else:
        for line in describe(matches, takes):
            typer.echo(line)
    say(f"{counted(len(matches), 'likely match is', 'likely matches are')} unanswered.")
