"""Checking that no person is in two splits."""

import shlex
from collections.abc import Callable, Mapping, Sequence

from mmptrack.errors import MmptrackError
from mmptrack.export.dataset import Dataset
from mmptrack.export.takes import Take
from mmptrack.review.matches import LikelyMatch, Member, open_matches

_LISTED = 20


def splits_by_person(dataset: Dataset) -> dict[int, set[str]]:
    splits: dict[int, set[str]] = {}
    for clip in dataset.clips:
        for id in clip.tracks["id"].unique():
            splits.setdefault(id, set()).add(clip.split)
    return splits


def require_answers(dataset: Dataset, matters: Callable[[set[str], set[str]], bool]) -> None:
    """Refuse while people who look alike have no answer. `matters` is given the splits of both."""
    ids = {clip.take: clip.ids for clip in dataset.clips}
    if len(ids) < 2:
        return
    takes, splits = {take.cast: take for take in ids}, splits_by_person(dataset)

    def splits_of(member: Member) -> set[str]:
        return splits.get(ids[takes[member.cast]].get(member.id, -1), set())

    sides = ((match, splits_of(match.earlier), splits_of(match.later)) for match in open_matches(list(takes)))
    if matches := [match for match, one, other in sides if one and other and matters(one, other)]:
        raise MmptrackError(
            "Nobody may be on both sides of this split, but these people may be the same:\n"
            + "\n".join(f"  {line}" for line in describe(matches, list(ids))[:_LISTED])
            + f"\n  and {len(matches) - _LISTED} more" * (len(matches) > _LISTED)
            + "\nConfirm or deny them with `mmptrack review` on the sessions' folder, or with `mmptrack match`."
        )


def title(member: Member, takes: Sequence[Take]) -> str:
    """As `mmptrack match` takes it."""
    [take] = (take for take in takes if take.cast is member.cast)
    return f"{take.name}:{member.id}"


def describe(matches: Sequence[LikelyMatch], takes: Sequence[Take]) -> list[str]:
    return [
        f"{shlex.join(title(member, takes) for member in match[:2])}  (log-odds {match.log_odds:z.1f})"
        for match in matches
    ]


def find_members(text: str, takes: Sequence[Take]) -> list[Member]:
    """`monday:3` is one person, and `monday` everyone in that session."""
    by_name: Mapping[str, Take] = {take.name.casefold(): take for take in takes}
    name, colon, id = text.strip().partition(":")
    if (take := by_name.get(name.casefold())) is None:
        raise MmptrackError(f"{name!r} is none of the sessions: {', '.join(take.name for take in takes)}.")
    members = [Member(take.cast, each) for each in take.cast.ids if not colon or str(each) == id.strip()]
    if colon and not members:
        raise MmptrackError(f"{take.name} has no id {id!r}. It has: {', '.join(map(str, take.cast.ids))}.")
    return members
