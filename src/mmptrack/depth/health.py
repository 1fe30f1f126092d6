"""What a depth camera could see in one frame. A frozen, blank or dazzled picture is no evidence of an empty room."""

from bisect import bisect_left
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background
from mmptrack.depth.thumbnails import (
    BLIND,
    TILES,
    Thumbnail,
    changes,
    frozen_tiles,
    has_foreground,
    is_repeat,
    lost_tiles,
    screen,
    thumbnail,
    usual_counts,
)
from mmptrack.session.camera import DepthStream

_FROZEN_S = 0.2  # a shorter repeat is as harmless as a dropped picture
_JUMP = 2.0  # times the change that one picture's motion makes
_REMEMBERED = 32  # thumbnails

Fault = Literal["frozen", "blank", "blinded"]


class Health(NamedTuple):
    fault: Fault | None
    tiles: np.uint64  # in which someone could go unseen; BLIND if none of the picture is evidence


SOUND = Health(None, np.uint64(0))


def frozen_pictures(times_s: NDArray[np.float64]) -> int:
    """How many times a picture must be repeated to count as frozen, among pictures of those times."""
    period_s = np.median(np.diff(times_s[:100])) if len(times_s) > 1 else 0
    return max(1, round(_FROZEN_S / period_s)) if period_s > 0 else 1


class DepthMonitor:
    """Judges one camera's pictures. The answer for a picture does not depend on which others were asked about.

    It reads other pictures only if none of the last moment has been asked about, or if they repeat.
    """

    def __init__(self, stream: DepthStream, background: Background) -> None:
        self._stream, self._noisy, self._repeats = stream, background.noisy, frozen_pictures(stream.times_s)
        self._room = thumbnail(background.depth, stream.unit_m)
        self._usual = usual_counts([], self._room, 1) if background.usual is None else background.usual
        self._lively = np.zeros((TILES, TILES), bool) if background.lively is None else background.lively
        self._recent: dict[int, Thumbnail] = {}
        self._run, self._run_is_frozen = range(0), False

    def blind_tiles(self, index: int, depth: NDArray[np.uint16]) -> np.uint64:
        return self.health(index, depth).tiles

    def health(self, index: int, depth: NDArray[np.uint16]) -> Health:
        first = max(0, index - self._repeats)
        moment = [other for other in range(first, first + self._repeats + 1) if other != index]
        moment.sort(key=lambda other: other not in self._recent)
        earlier = self._recent.get(moment[0])
        known = self._room if earlier is None else earlier, self._room, self._usual, self._lively
        picture, is_sound = screen(depth, self._stream.unit_m, *known)
        self._remember(index, picture)
        if is_sound and earlier is not None:
            return SOUND
        if (tiles := lost_tiles(picture, self._room, self._usual)) == BLIND:
            return Health("blinded" if 100 * np.count_nonzero(depth[::8, ::8]) > depth.size / 64 else "blank", BLIND)
        if self._repeats < len(self._stream):
            if self._is_frozen(index, picture, moment):
                return Health("frozen", BLIND)
            if self._lively.any() and (frozen := frozen_tiles(picture, map(self._thumbnail, moment), self._lively)):
                return Health("frozen", frozen | tiles)
        return Health("blinded", tiles) if tiles else SOUND

    def _is_frozen(self, index: int, picture: Thumbnail, moment: list[int]) -> bool:
        """A sensor with noise never repeats itself. One without does whenever nothing moves."""
        if not (self._noisy or has_foreground(picture, self._room)):
            return False
        if not all(is_repeat(picture, self._thumbnail(other)) for other in moment):
            return False
        if not self._noisy and index not in self._run:
            self._run = range(self._reach(index, picture, -1), self._reach(index, picture, 1) + 1)
            self._run_is_frozen = self._skips_motion(self._run)
        return self._noisy or self._run_is_frozen

    def _reach(self, index: int, picture: Thumbnail, direction: int) -> int:
        """The farthest repeat in that direction, by galloping search."""

        def differs(steps: int) -> bool:
            other = index + direction * steps
            return not (0 <= other < len(self._stream) and is_repeat(picture, self._thumbnail(other)))

        steps = 1
        while not differs(steps):
            steps *= 2
        return index + direction * (bisect_left(range(steps), True, lo=steps // 2, key=differs) - 1)

    def _skips_motion(self, run: range) -> bool:
        """Whether people jump when the repeats end. If they never end: whether everyone stopped at once, mid-stride."""

        def motion(index: int) -> int:
            return changes(self._thumbnail(index - 1), self._thumbnail(index)) if 0 < index < len(self._stream) else 0

        if run.stop + 1 < len(self._stream):
            return motion(run.stop) > _JUMP * max(motion(run.stop + 1), motion(run.stop + 2), 1)
        before = [motion(run.start - steps) for steps in range(1, 2 * self._repeats + 1)]
        return bool(_JUMP * motion(run.start) > np.median(before) > 0)

    def _thumbnail(self, index: int) -> Thumbnail:
        if index in self._recent:
            return self._recent[index]
        depth = self._stream.read(index)
        if depth is None:
            return np.zeros_like(self._room)
        return self._remember(index, thumbnail(depth, self._stream.unit_m))

    def _remember(self, index: int, picture: Thumbnail) -> Thumbnail:
        if len(self._recent) >= _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        self._recent[index] = picture
        return picture
