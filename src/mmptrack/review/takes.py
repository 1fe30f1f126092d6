"""A folder of sessions: who is the same person in different takes.

People of one name are one person in every export, so a match is kept as a name in the logs of both sessions.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmptrack.editing.editor import Outdated
from mmptrack.editing.edits import Name
from mmptrack.editing.log import Entry
from mmptrack.editing.tracks import Refusal
from mmptrack.review.matches import newcomer_verdict, newcomers, unused_name
from mmptrack.review.state import ReviewState, Revision

CANDIDATES = 3


class Participant(NamedTuple):
    take: int
    id: int
    name: str  # empty for none


@dataclass(frozen=True)
class Proposal:
    """Someone, and those of other takes who look most like them, likeliest first."""

    person: Participant
    candidates: list[Participant]
    log_odds: list[float]
    left: int  # people who are still to be asked about, at most


class Takes:
    def __init__(self, folder: Path, states: Sequence[ReviewState]) -> None:
        self.folder, self.states = folder, states
        self.names = [state.folder.relative_to(folder).as_posix() for state in states]

    def views(self) -> list[Revision]:
        return [state.view() for state in self.states]

    def propose(self, views: Sequence[Revision]) -> Proposal | None:
        """Take by take, the surest match first: each one says who the others of that take cannot be."""
        people = [
            Participant(number, id, view.corrected.tracks.names.get(id, ""))
            for number, view in enumerate(views)
            for id in sorted(view.corrected.tracks.by_id)
        ]
        uses = Counter(person.name.casefold() for person in people if person.name)
        strangers = [newcomers(view.run.editor, view.corrected) for view in views]
        asked = [
            number
            for number, person in enumerate(people)
            if person.take and uses[person.name.casefold()] < 2 and person.id not in strangers[person.take]
        ]
        if not asked:
            return None
        appearances = [view.run.queue_builder.appearances for view in views]
        portraits = {
            number: appearances[number].portraits([tracks[id] for id in sorted(tracks.by_id)])
            for number, view in enumerate(views)
            if (tracks := view.corrected.tracks).by_id
        }
        for number in sorted({people[n].take for n in asked}):
            # This take's own noise ranks better than the worst case that `open_matches` assumes so as to miss nobody.
            own, noise = portraits[number], appearances[number].noise
            table = np.hstack([own.log_odds(each, noise) for each in portraits.values()])
            first, proposals = [person.take for person in people].index(number), []
            for n in (n for n in asked if people[n].take == number):
                others = [m for m, other in enumerate(people) if _may_match(people[n], other, views)]
                log_odds = table[n - first, others]
                best: dict[object, tuple[Participant, float]] = {}  # one of each name
                for m in np.argsort(-log_odds, kind="stable").tolist():
                    other = people[others[m]]
                    best.setdefault(other.name.casefold() or other, (other, float(log_odds[m])))
                if found := list(best.values())[:CANDIDATES]:
                    left = sum(people[each].take >= number for each in asked)
                    proposals.append(
                        Proposal(people[n], [each[0] for each in found], [each[1] for each in found], left)
                    )
            if proposals:
                return max(proposals, key=lambda proposal: proposal.log_odds[0])
        return None

    def answer(self, revision: str, choice: int | None) -> tuple[str, list[tuple[int, Entry]]]:
        """The proposal's person is that candidate, or none of them. Gives what was said, and each take's entry."""
        views = self.views()
        if revision != revision_of(views) or (proposal := self.propose(views)) is None:
            raise Outdated
        person = proposal.person
        if choice is None:
            view, said = views[person.take], f"{self.title(person)} is in no earlier take"
            verdict = newcomer_verdict(view.run.editor, view.corrected.tracks, person.id)
            entry, _ = self.states[person.take].change(
                lambda _: view.run.editor.make((), view.log.length, verdict, said)
            )
            return said, [(person.take, entry)]
        if choice >= len(proposal.candidates):
            raise Refusal(f"That question has {len(proposal.candidates)} candidates.")
        other = proposal.candidates[choice]
        name = other.name or person.name or unused_name(view.corrected.tracks for view in views)
        entries = [
            (each.take, self.states[each.take].edit(views[each.take].revision, [Name(id=each.id, name=name)])[0])
            for each in (other, person)
            if not each.name
        ]
        return f'{self.title(person)} is {self.title(other)}, named "{name}"', entries

    def title(self, person: Participant) -> str:
        return f"{person.id} of {self.names[person.take]}"


def revision_of(views: Sequence[Revision]) -> str:
    return " ".join(view.revision for view in views)


def _may_match(person: Participant, other: Participant, views: Sequence[Revision]) -> bool:
    """Someone of an earlier take, or with a name; unless one name would then be on two people of a take."""
    if other.take == person.take or (person.name and other.name) or (other.take > person.take and not other.name):
        return False
    name, unnamed = (other.name, views[person.take]) if other.name else (person.name, views[other.take])
    return name.casefold() not in map(str.casefold, unnamed.corrected.tracks.names.values())
