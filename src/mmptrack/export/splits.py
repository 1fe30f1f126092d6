"""Which frames are exported, and which of them are held out."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from mmptrack.errors import MmptrackError
from mmptrack.export.takes import Take, identities
from mmptrack.settings.export import ExportSettings

log = logging.getLogger(__name__)

SPLITS = "train", "val", "test"

Unit = list[Take]  # sessions that stay together


class Block(NamedTuple):
    split: str
    take: Take
    frames: NDArray[np.int64]
    suffix: str = ""  # tells apart the splits of one session
    part: int = 0  # among the take's parts

    @property
    def scene(self) -> str:
        """The name of the take's part."""
        return self.take.name + f"_part{self.part + 1}" * (len(self.take.parts) > 1)

    @property
    def name(self) -> str:
        return self.scene + self.suffix


def split_into_blocks(takes: Sequence[Take], settings: ExportSettings, cuts_sessions: bool) -> list[Block]:
    """Each block lies in one split, and in one part of one take."""
    blocks = []
    for block in _split(takes, settings, cuts_sessions):
        starts = [part[0].frames.start for part in block.take.parts[1:]]
        by_part = np.split(block.frames, np.searchsorted(block.frames, starts))
        blocks += [block._replace(frames=frames, part=part) for part, frames in enumerate(by_part) if len(frames)]
    return blocks


def _split(takes: Sequence[Take], settings: ExportSettings, cuts_sessions: bool) -> list[Block]:
    """Whole units are held out while there are several, and then the end of the only session that is left."""
    chosen = {take: _frames(take, settings) for take in takes}
    if not any(map(len, chosen.values())):
        longest_s = max(take.annotations.summary.end_frame / take.annotations.summary.fps for take in takes)
        raise MmptrackError(f"No annotated frame lies in that range of time. The annotations end at {longest_s:g} s.")
    for take in [take for take, frames in chosen.items() if not len(frames)]:
        log.warning("%s has no annotated frame in that range of time, and is left out.", take.name)
        del chosen[take]

    units, splits = _units(list(chosen), settings), _named(list(chosen), settings)
    for unit in units:
        _check_whole(unit, splits, settings)
    # Shares count all frames. A split that was given by name takes no more.
    total, free = sum(map(len, chosen.values())), [unit for unit in units if unit[0] not in splits]
    shares = {"test": settings.test_share, "val": settings.val_share or 0}
    wanted = {split: share * total for split, share in shares.items() if share and _names(settings, split) is None}
    while wanted and len(free) > 1:
        split = next(iter(wanted))
        latest_first = free[min(len(wanted), len(free) - 1) :][::-1]
        sizes = np.cumsum([sum(len(chosen[take]) for take in unit) for unit in latest_first])
        count = int(np.abs(sizes - wanted.pop(split)).argmin()) + 1
        splits |= {take: split for unit in latest_first[:count] for take in unit}
        del free[-count:]

    blocks = {take: [Block(splits.get(take, "train"), take, frames)] for take, frames in chosen.items()}
    if wanted and cuts_sessions:
        if unit_of(settings) != "session" or not free:
            raise MmptrackError(
                f"Split by {unit_of(settings)}, these sessions make {len(units)} groups, which leaves none for "
                f"{' and '.join(wanted)}. Add sessions, use --split-by session, or set that share to 0."
            )
        [[take]] = free
        blocks[take] = _cut(take, chosen[take], {split: shares[split] for split in wanted}, settings.split_gap_s)
    return [block for own in blocks.values() for block in own]


def _frames(take: Take, settings: ExportSettings) -> NDArray[np.int64]:
    return take.annotations.frames_between(settings.start_s, settings.end_s)[:: settings.every]


def unit_of(settings: ExportSettings) -> str:
    return settings.split_by or (
        "environment" if settings.val_environments or settings.test_environments else "session"
    )


def _units(takes: list[Take], settings: ExportSettings) -> list[Unit]:
    """Sessions that share an environment or a person are joined, also through others. In order of their first."""
    by = unit_of(settings)
    if by == "environment" and (unnamed := [take.name for take in takes if not take.description.environment]):
        raise MmptrackError(
            f"A split by environment needs `environment:` in each session.yaml. It is missing for {', '.join(unnamed)}."
        )
    ids = identities(takes) if by == "subject" else {}
    marks: dict[Take, set[object]] = {
        take: {take, *ids.get(take, {}).values(), *[take.environment.casefold()] * (by == "environment")}
        for take in takes
    }
    linked = np.array([[bool(marks[one] & marks[other]) for other in takes] for one in takes])
    _, numbers = connected_components(linked)
    return [[take for take, own in zip(takes, numbers, strict=True) if own == n] for n in dict.fromkeys(numbers)]


def _names(settings: ExportSettings, split: str) -> list[tuple[str, str]] | None:
    """The sessions and environments that the user put in a split; None if that is left to its share."""
    given = {kind: getattr(settings, f"{split}_{kind}s") for kind in ("session", "environment")}
    if all(names is None for names in given.values()):
        return None
    return [(kind, name) for kind, names in given.items() for name in names or ()]


def _named(takes: list[Take], settings: ExportSettings) -> dict[Take, str]:
    known = {"session": [take.name for take in takes], "environment": [take.environment for take in takes]}
    splits: dict[Take, str] = {}
    for split in SPLITS[1:]:
        for kind, name in _names(settings, split) or ():
            found = [take for take, own in zip(takes, known[kind], strict=True) if own.casefold() == name.casefold()]
            if not found:
                names = ", ".join(dict.fromkeys(known[kind]))
                raise MmptrackError(f"--{split}-{kind} {name} is none of the exported {kind}s: {names}.")
            for take in found:
                if splits.setdefault(take, split) != split:
                    raise MmptrackError(f"{take.name} is named for both val and test. Choose one.")
    return splits


def _check_whole(unit: Unit, splits: dict[Take, str], settings: ExportSettings) -> None:
    if len({splits.get(take) for take in unit}) > 1:
        shared = "people" if unit_of(settings) == "subject" else "an environment"
        raise MmptrackError(
            f"{', '.join(take.name for take in unit)} share {shared}, so a split by {unit_of(settings)} keeps them "
            "together. Hold out all of them or none, or use --split-by session."
        )


def _cut(take: Take, frames: NDArray[np.int64], shares: dict[str, float], gap_s: float) -> list[Block]:
    """The first share gets the end. Frames just before a cut are near copies of those after it, and go nowhere."""
    blocks: list[Block] = []
    count = len(frames)
    for split, share in shares.items():
        if len(frames) > 1:
            cut = min(max(round(len(frames) - share * count), 1), len(frames) - 1)
            blocks.insert(0, Block(split, take, frames[cut:], f"_{split}"))
            apart = int(np.searchsorted(frames, frames[cut] - gap_s * take.annotations.summary.fps))
            frames = frames[: max(apart, cut - math.ceil(cut / 4), 1)]  # a short session keeps most of its frames
    return [Block("train", take, frames, "_train" * bool(blocks)), *blocks]
