"""Which frames are exported, and which of them are held out."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.export.sources import Source
from mmptrack.settings.export import ExportSettings

log = logging.getLogger(__name__)


class Block(NamedTuple):
    name: str
    split: str
    source: Source
    frames: NDArray[np.int64]


def split_into_blocks(sources: Sequence[Source], settings: ExportSettings, cuts_sessions: bool) -> list[Block]:
    """Whole sessions are held out if there are several, and otherwise the end of the only one."""
    chosen = {source: _frames(source, settings) for source in sources}
    if not any(map(len, chosen.values())):
        longest_s = max(source.annotations.summary.end_frame / source.annotations.summary.fps for source in sources)
        raise MmptrackError(f"No annotated frame lies in that range of time. The annotations end at {longest_s:g} s.")
    for source in [source for source, frames in chosen.items() if not len(frames)]:
        log.warning("%s has no annotated frame in that range of time, and is left out.", source.name)
        del chosen[source]

    held_out = _held_out({source.name: len(frames) for source, frames in chosen.items()}, settings)
    if cuts_sessions and settings.val_share and len(chosen) == 1 and settings.val_sessions is None:
        [(source, frames)] = chosen.items()
        if len(frames) > 1:
            return _cut(source, frames, settings.val_share, settings.split_gap_s)
    return [
        Block(source.name, "val" if source.name in held_out else "train", source, frames)
        for source, frames in chosen.items()
    ]


def _frames(source: Source, settings: ExportSettings) -> NDArray[np.int64]:
    frames = source.annotations.summary.frames_between(settings.start_s, settings.end_s)
    return np.array(frames[:: settings.every], np.int64)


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


def _cut(source: Source, frames: NDArray[np.int64], val_share: float, gap_s: float) -> list[Block]:
    """Frames just before the cut are near copies of those after it, and go to neither side."""
    cut = min(max(round(len(frames) * (1 - val_share)), 1), len(frames) - 1)
    apart = int(np.searchsorted(frames, frames[cut] - gap_s * source.annotations.summary.fps))
    end = max(apart, cut - math.ceil(cut / 4), 1)  # a short session keeps most of its training frames
    return [
        Block(f"{source.name}_train", "train", source, frames[:end]),
        Block(f"{source.name}_val", "val", source, frames[cut:]),
    ]
