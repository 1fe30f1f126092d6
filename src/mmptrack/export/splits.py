"""Which frames are exported, and which of them are held out."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.export.takes import Take
from mmptrack.settings.export import ExportSettings

log = logging.getLogger(__name__)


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
    """Whole sessions are held out if there are several, and otherwise the end of the only one."""
    chosen = {take: _frames(take, settings) for take in takes}
    if not any(map(len, chosen.values())):
        longest_s = max(take.annotations.summary.end_frame / take.annotations.summary.fps for take in takes)
        raise MmptrackError(f"No annotated frame lies in that range of time. The annotations end at {longest_s:g} s.")
    for take in [take for take, frames in chosen.items() if not len(frames)]:
        log.warning("%s has no annotated frame in that range of time, and is left out.", take.name)
        del chosen[take]

    held_out = _held_out({take.name: len(frames) for take, frames in chosen.items()}, settings)
    if cuts_sessions and settings.val_share and len(chosen) == 1 and settings.val_sessions is None:
        [(take, frames)] = chosen.items()
        if len(frames) > 1:
            return _cut(take, frames, settings.val_share, settings.split_gap_s)
    return [Block("val" if take.name in held_out else "train", take, frames) for take, frames in chosen.items()]


def _frames(take: Take, settings: ExportSettings) -> NDArray[np.int64]:
    return take.annotations.frames_between(settings.start_s, settings.end_s)[:: settings.every]


def _held_out(lengths: dict[str, int], settings: ExportSettings) -> set[str]:
    if settings.val_sessions is not None:
        if unknown := [name for name in settings.val_sessions if name not in lengths]:
            raise MmptrackError(f"--val-session {unknown[0]} is none of the exported sessions: {', '.join(lengths)}.")
        return set(settings.val_sessions)
    if not settings.val_share or len(lengths) == 1:
        return set()
    latest_first = list(lengths)[:0:-1]
    shares = np.cumsum([lengths[name] for name in latest_first]) / sum(lengths.values())
    return set(latest_first[: np.abs(shares - settings.val_share).argmin() + 1])


def _cut(take: Take, frames: NDArray[np.int64], val_share: float, gap_s: float) -> list[Block]:
    """Frames just before the cut are near copies of those after it, and go to neither side."""
    cut = min(max(round(len(frames) * (1 - val_share)), 1), len(frames) - 1)
    apart = int(np.searchsorted(frames, frames[cut] - gap_s * take.annotations.summary.fps))
    end = max(apart, cut - math.ceil(cut / 4), 1)  # a short session keeps most of its training frames
    return [
        Block("train", take, frames[:end], "_train"),
        Block("val", take, frames[cut:], "_val"),
    ]
