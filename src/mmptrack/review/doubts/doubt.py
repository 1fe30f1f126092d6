"""A moment that a person should look at, and the case put to them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mmptrack.editing.edits import Claim, Edit
from mmptrack.editing.tracks import Edges, Tracks
from mmptrack.observations.people import PERSON, People, PersonRow

SPAN_S = 5.0
LEAST_SCORE = 0.12  # a doubt with a lower score is asked only if an error is found near it
RESERVE_SCORE = 0.004  # a smaller one is never worth a look
NO_ROWS = np.empty(0, PERSON)

TITLES = {
    "encounter": "Close encounter",
    "join": "Weak join",
    "return": "Doubtful return",
    "new": "Possibly not new",
    "look": "Change of appearance",
    "takeover": "Lost beside someone unseen",
    "begins": "Begins mid-room",
    "relinked": "Relinked by an edit",
    "heir": "Possibly cut off by an edit",
    "gap": "Gap left by an edit",
    "ends": "Ends mid-room",
    "short": "Short track",
    "still": "Motionless track",
    "faint": "Faint track",
    "double": "Two tracks on one person",
    "unconfirmed": "Track that colour does not confirm",
    "reflection": "Track behind a mirror",
    "unlabelled": "Seen in colour only",
    "mirror": "Mirror",
    "mended": "Mended camera",
    "untracked": "Something with no track",
    "undeleted": "Deletion that no longer applies",
    "lapsed": "Correction that no longer applies",
    "spot": "Spot check",
}
OF_VISITS = frozenset({"short", "still", "faint", "double", "undeleted", "unconfirmed", "reflection"})
"""The kinds that ask whether a visit is a person at all. Their frame is its first."""

OF_IDENTITY = OF_VISITS | {"encounter", "join", "return", "new", "look", "takeover", "begins", "relinked", "lapsed"}
"""The kinds that ask who a track is from their frame on."""

OF_ENDS = frozenset({"ends", "heir"})
"""The kinds that ask what becomes of someone after their frame."""

OF_PICTURES = frozenset({"unlabelled", "mirror", "mended"})
"""The kinds that ask about one camera's picture, and about no track."""


class Pointer(NamedTuple):
    """A box in one picture."""

    camera: str
    frame: int
    box: Edges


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
    pointer: Pointer | None = None  # to what it asks about
    others: tuple[Pointer, ...] = ()  # that the same answer covers
    frames: range = range(0)  # for how long that goes on, if it is of a picture
    cause: str = ""  # what was done to a camera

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
    def subjects(self) -> tuple[int, ...]:
        """Those of its ids whom it asks about."""
        return self.ids[: 1 if self.kind in OF_VISITS else 2]

    @property
    def can_be_cut(self) -> bool:
        """Whether the reviewer may move it to the frame at which they see a track change person."""
        return self.kind in OF_IDENTITY or self.kind == "spot"

    @property
    def title(self) -> str:
        return TITLES[self.kind]


def doubt_at(
    tracks: Tracks, kind: str, score: float, row: PersonRow, *ids: int, rival: int = 0, path: People = NO_ROWS
) -> Doubt:
    return Doubt(kind, float(score), row, ids, clip_around(tracks, int(row["frame"])), rival, path)


def clip_around(tracks: Tracks, frame: int) -> tuple[int, int]:
    window = max(int(SPAN_S * tracks.fps) - 1, 0) // 2
    return max(frame - window, tracks.frames.start), min(frame + window, tracks.frames.stop - 1)


@dataclass(frozen=True, eq=False)
class Panel:
    """Rows of one id, of which the clearest pictures are shown."""

    id: int | None
    caption: str
    rows: People
    pointer: Pointer | None = None  # shown in their place


@dataclass(frozen=True, eq=False)
class Fix:
    label: str  # it names people and times, and is what the log says
    edits: tuple[Edit, ...]
    cost: float  # lower for a likelier fix
    panel: Panel | None = None  # of whom it names
    settles: tuple[int, ...] | None = None  # if not the whole doubt, then these of its ids


@dataclass(frozen=True, eq=False)
class Case:
    doubt: Doubt
    question: str
    dismissal: str  # what it means to leave the tracks as they are
    confirmed: tuple[Claim, ...]  # and what that says of who is who
    panels: list[Panel]
    fixes: list[Fix]  # likeliest first
    shown: int  # how many of them the card has room for; the rest are a key away
    proposed: int | None  # the fix that is likelier than the tracks as they are
