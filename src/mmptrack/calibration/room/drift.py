"""Whether a camera has moved, and how, judged from the static room alone."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.room.fingerprint import (
    FARTHER,
    NEARER,
    OFF_OUTLINE,
    ON_OUTLINE,
    SAME,
    UNSEEN,
    Change,
    align,
    compare,
    decode,
    search,
    static_room,
)
from mmptrack.calibration.room.surfaces import Surface
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import Pose, angle_between_deg, transform
from mmptrack.rows import spread_indices
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import DepthStream

_BUMP = (1.6, 0.07)  # degrees and metres; either moves a person at 4 m by a good part of a body's depth
_NUDGE = (0.7, 0.035)
_MIN_CELLS = 60
_PIECE = 5  # pictures that show a room through its people
_BLOCK = 32  # pictures; the most changed of each block are looked into


class Move(NamedTuple):
    words: str  # as in "the camera was ..."
    changed: NDArray[np.bool_]  # the pictures on one side of it


def has_readings(cells: NDArray[np.uint16]) -> NDArray[np.bool_]:
    """Which of the `coarse` pictures show enough to judge by."""
    readings = np.count_nonzero(cells, axis=(1, 2))
    return readings >= max(_MIN_CELLS, 0.25 * readings.max(initial=0))


def compare_cells(
    room: Surface, cells: NDArray[np.uint16], stream: DepthStream, pose: Pose | None = None
) -> NDArray[np.int8]:
    """`compare` for `coarse` pictures, a block at a time since a long take has thousands."""
    states = []
    for block in _blocks(cells):
        points = (room.rays * np.where(block > 0, block * stream.unit_m, np.nan)[..., None]).reshape(len(block), -1, 3)
        states.append(compare(room, points, None if pose is None else np.tile(pose, (len(block), 1, 1))))
    return np.concatenate(states)


def _blocks(rows: NDArray) -> list[NDArray]:
    return np.array_split(rows, math.ceil(len(rows) / _BLOCK))


def find_move(
    stream: DepthStream, cells: NDArray[np.uint16], world_from_depth: Pose, or_covered: bool = False
) -> Move | None:
    """A bump among those `coarse` pictures."""
    if len(cells) < 2:
        return None
    # Some piece of the take is free of bumps, and its pictures agree best with its own static room.
    pieces = np.array_split(cells, np.clip(len(cells) // _PIECE, 2, 4))
    rooms = [static_room(piece, stream) for piece in pieces]
    agreement = [
        np.sum(compare_cells(room, piece[spread_indices(len(piece), _BLOCK)], stream) == SAME, axis=1)
        for room, piece in zip(rooms, pieces, strict=True)
    ]
    room = rooms[int(np.argmax([np.mean(counts) for counts in agreement]))]
    unmoved = compare_cells(room, cells, stream)

    # People spoil single pictures, so judge stretches: at both ends, and where the room looks most changed.
    count = len(cells)
    lengths = sorted({1, min(2, count // 2), max(1, count // 4)}, reverse=True)
    stretches: list[slice] = [part for length in lengths for part in (np.s_[:length], np.s_[count - length :])]
    for length in (3, 1) if count > 6 else ():
        fits = np.convolve(score(unmoved), np.ones(length), "valid")
        starts = [int(block[fits[block].argmin()]) for block in _blocks(np.arange(len(fits)))]
        stretches += [np.s_[start : start + length] for start in starts]
    stretches.sort(key=lambda part: -len(cells[part]))
    later = np.array([static_room(cells[part], stream).grid.reshape(-1, 3) for part in stretches])
    changes = _changes(room, later, world_from_depth)
    for part, change in zip(stretches, changes, strict=True):
        length = len(cells[part])
        if _is_motion(change, _BUMP, caution=1 + 0.4 / length):
            moved = compare_cells(room, cells, stream, change.earlier_from_later)
            what, changed = describe_motion(change.earlier_from_later), score(moved) > score(unmoved)
        elif length > 1 and _is_another_view(change, room, world_from_depth, or_covered):
            what, changed = "moved", score(unmoved) < (score(change.unmoved) + score(unmoved).max()) / 2
        else:
            continue
        if changed.any() and not changed.all():
            return Move(what, changed)
    return None


def relocate(earlier: Surface, now: Surface, world_from_earlier: Pose) -> Pose | None:
    """Where the camera stands now: the very same pose if it stayed, and None if it shows something else."""
    (change,) = _changes(earlier, now.grid.reshape(1, -1, 3), world_from_earlier)
    if _is_motion(change, _NUDGE):
        return world_from_earlier @ change.earlier_from_later
    return None if _is_another_view(change, earlier, world_from_earlier, hidden_counts=True) else world_from_earlier


def check_not_swapped(name: str, now: Surface, calibration: Calibration, world_from_depth: Pose) -> None:
    points, calibrated = now.grid.reshape(1, -1, 3), stored_room(name, calibration)
    if calibrated is None or (own := _share(compare(calibrated, points), SAME)) >= 0.85:
        return
    (change,) = _changes(calibrated, points, world_from_depth)
    for other in calibration.extras:
        room = stored_room(other, calibration) if other != name else None
        if room and _share(compare(room, points), SAME) > max(0.6, (1 + own) / 2, _share(change.moved, SAME) - 0.05):
            raise MmptrackError(
                f"The recording of camera {name} shows what {other} saw when it was calibrated. The files, or the "
                "cameras, were swapped: give each recording the name that its camera has in the calibration."
            )


def stored_room(name: str, calibration: Calibration) -> Surface | None:
    stored = calibration.extras.get(name, {}).get("room")
    try:
        return None if stored is None else decode(stored)
    except (ValueError, TypeError, LookupError) as error:
        raise MmptrackError(
            f"The calibration's cameras.{name}.room is damaged, or from a newer mmptrack. Run `mmptrack calibrate` "
            "again, or delete that key to do without the check for moved cameras."
        ) from error


def _changes(earlier: Surface, views: NDArray[np.float64], world_from_depth: Pose) -> list[Change]:
    unmoved = compare(earlier, views)
    poses, moved = np.tile(np.eye(4), (len(views), 1, 1)), unmoved.copy()

    def improve(indices: NDArray[np.intp], start: Pose) -> None:
        found = align(earlier, views[indices], np.tile(start, (len(indices), 1, 1)))
        states = compare(earlier, views[indices], found)
        better = score(states) > score(moved[indices])
        poses[indices[better]], moved[indices[better]] = found[better], states[better]

    same = np.array([_share(states, SAME) for states in unmoved])
    if len(doubtful := np.flatnonzero(same < 0.94)):
        improve(doubtful, np.eye(4))
        worst = min(doubtful, key=lambda index: _share(moved[index], SAME))
        if _share(moved[worst], SAME) < 0.75:
            start = search(earlier, views[worst], world_from_depth[2, :3])
            states = compare(earlier, views[worst, None], start[None])[0]
            if _is_motion(Change(start, unmoved[worst], states, earlier.roughness), _BUMP):
                improve(doubtful, start)
    return [Change(*fields, earlier.roughness) for fields in zip(poses, unmoved, moved, strict=True)]


def score(states: NDArray[np.int8]) -> NDArray[np.float64]:
    return np.sum(states == SAME, axis=-1) - np.sum(states == FARTHER, axis=-1) - np.sum(states == NEARER, axis=-1) / 2


def _count(cells: NDArray[np.bool_]) -> int:
    return int(np.count_nonzero(cells))


def _share(states: NDArray[np.int8], state: int) -> float:
    return _count(states == state) / max(_MIN_CELLS, _count(states > UNSEEN))


def _is_motion(change: Change, limits: tuple[float, float], caution: float = 1.0) -> bool:
    """A moved camera explains the whole room. Following moved furniture instead loses the walls."""
    both = (change.unmoved > UNSEEN) & (change.moved > UNSEEN)
    # A rough sensor, or few smooth cells, measure a motion less well.
    slack = (0.8 + 0.2 * change.roughness) * min(2.0, 1 + (2.5 * _MIN_CELLS / max(1, _count(both))) ** 4)
    if change.turn_deg < limits[0] * slack and change.shift_m < limits[1] * slack**2:
        return False
    was, now = change.unmoved == SAME, change.moved == SAME
    gained, lost = _count(both & now & ~was), _count(both & was & ~now)
    # Furniture hardly ever swings about the very point where the camera is.
    needed = caution * (0.09 if change.shift_m > _BUMP[1] else 0.06) * max(4 * _MIN_CELLS, _count(both))
    fits = _share(change.moved, SAME) > max(0.4, 3 * _share(change.moved, FARTHER))
    aligned = _count((change.unmoved == OFF_OUTLINE) & (now | (change.moved == ON_OUTLINE)))
    torn = _count((change.moved == OFF_OUTLINE) & (was | (change.unmoved == ON_OUTLINE)))
    return fits and gained > needed and gained > 4 * lost and torn < 1.2 * aligned + 0.15 * gained


def _is_another_view(change: Change, earlier: Surface, world_from_depth: Pose, hidden_counts: bool = False) -> bool:
    """Whether more has changed than people and furniture can: nearly everything, or all that is high on the walls.

    For a while, anything may stand in front of the room, and then only seeing through it counts.
    """
    slight = change.turn_deg < 3 * _BUMP[0] and change.shift_m < 3 * _BUMP[1]
    states = change.moved if slight else change.unmoved
    compared = _count(states > UNSEEN)
    same, farther = _share(states, SAME), _share(states, FARTHER)
    if compared < 3 * _MIN_CELLS:
        return False
    if same < min(0.25, farther / 2) or (hidden_counts and (same < 0.04 or _share(states, NEARER) > 0.8)):
        return True
    if states.size != earlier.smooth.size:  # another depth mode
        return False
    high = states[transform(world_from_depth, earlier.grid.reshape(-1, 3))[:, 2] > 1.5]
    walls_gone = _count(high > UNSEEN) > max(_MIN_CELLS, 0.1 * compared) and _share(high, SAME) < 0.08
    return walls_gone and same < 0.6 and (farther > 0.12 or (hidden_counts and _share(high, SAME) < 0.02))


def describe_motion(earlier_from_later: Pose) -> str:
    turn_deg, shift_m = angle_between_deg(np.eye(4), earlier_from_later), np.linalg.norm(earlier_from_later[:3, 3])
    return f"turned by {turn_deg:.1f} degrees and moved by {100 * shift_m:.0f} cm"
