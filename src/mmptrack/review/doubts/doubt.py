"""A moment that a person should look at, and the case put to them."""

from dataclasses import dataclass, field

import numpy as np

from mmptrack.editing.edits import Edit
from mmptrack.editing.tracks import Tracks
from mmptrack.observations.people import PERSON, People, PersonRow

SPAN_S = 5.0
LEAST_SCORE = 0.05  # a smaller doubt is not worth a look
NO_ROWS = np.empty(0, PERSON)

TITLES = {
    "encounter": "Close encounter",
    "join": "Weak join",
    "return": "Doubtful return",
    "new": "Possibly not new",
    "look": "Change of appearance",
    "begins": "Begins mid-room",
    "relinked": "Relinked by an edit",
    "heir": "Possibly cut off by an edit",
    "ends": "Ends mid-room",
    "short": "Short track",
    "still": "Motionless track",
    "faint": "Faint track",
    "double": "Two tracks on one person",
    "untracked": "Something with no track",
    "undeleted": "Deletion that no longer applies",
    "lapsed": "Correction that no longer applies",
    "spot": "Spot check",
}
OF_VISITS = frozenset({"short", "still", "faint", "double", "undeleted"})
"""The kinds that ask whether a visit is a person at all. Their frame is its first."""

OF_IDENTITY = OF_VISITS | {"encounter", "join", "return", "new", "look", "begins", "relinked", "lapsed"}
"""The kinds that ask who a track is from their frame on."""


@dataclass(frozen=True, eq=False)
class Doubt:
    kind: str
    score: float  # roughly the chance that something is wrong here
    row: PersonRow  # when and where
    ids: tuple[int, ...]  # whose track it is, then whoever they may have been mixed up with there
    span: tuple[int, int]  # the first and last frame to play
    rival: int = 0  # the tracker's second choice
    path: People = field(default_factory=lambda: NO_ROWS)  # of something with no track
    correction: str = ""  # what the log says of the one that lapsed here

    @property
    def frame(self) -> int:
        return int(self.row["frame"])

    @property
    def at_m(self) -> tuple[float, float]:
        return float(self.row["x_m"]), float(self.row["y_m"])

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.frame}:{self.at_m[0]:.2f}:{self.at_m[1]:.2f}"

    @property
    def title(self) -> str:
        return TITLES[self.kind]


def doubt_at(
    tracks: Tracks, kind: str, score: float, row: PersonRow, *ids: int, rival: int = 0, path: People = NO_ROWS
) -> Doubt:
    window = max(int(SPAN_S * tracks.fps) - 1, 0) // 2
    first, last = int(row["frame"]) - window, int(row["frame"]) + window
    span = max(first, tracks.frames.start), min(last, tracks.frames.stop - 1)
    return Doubt(kind, float(score), row, ids, span, rival, path)


@dataclass(frozen=True, eq=False)
class Fix:
    label: str
    edits: tuple[Edit, ...]
    cost: float  # lower for a likelier fix
    id: int | None = None  # whom it names
    likeness: People = field(default_factory=lambda: NO_ROWS)  # where to get a picture of them


@dataclass(frozen=True, eq=False)
class Strip:
    """Where to get pictures of one id, before and after the doubtful moment."""

    id: int | None
    before: People
    after: People


@dataclass(frozen=True, eq=False)
class Case:
    doubt: Doubt
    question: str
    dismissal: str  # what it means to leave the tracks as they are
    strips: list[Strip]
    fixes: list[Fix]  # the proposed one first


def spread(rows: People) -> People:
    """Two rows that stand for all of them."""
    return rows[[len(rows) // 4, 3 * len(rows) // 4]] if len(rows) else rows


def telling(rows: People, tracks: Tracks) -> People:
    """Two rows that show who someone is, from those that lead away from a cut: one clear of it, and one further."""
    rows = rows[: tracks.count(5)]
    rows = rows[np.abs(rows["frame"] - rows["frame"][:1]) <= 30 * tracks.fps]
    return rows[[min(tracks.count(1.5), len(rows) // 2), len(rows) * 4 // 5]] if len(rows) else rows
