"""Whether a calibration still holds for a recording, judged from the static room alone."""

import logging
from collections.abc import Mapping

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
    coarse,
    compare,
    decode,
    search,
    static_room,
)
from mmptrack.calibration.room.overlap import StaticView, contradictions
from mmptrack.calibration.room.surfaces import Surface
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import Pose, transform
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera

_BUMP = (1.6, 0.07)  # degrees and metres; either moves a person at 4 m by a good part of a body's depth
_NUDGE = (0.7, 0.035)
_MIN_CELLS = 60
_OVERRIDE = "If you are sure that this is a false alarm, set detection.check_rig to false in a --config file."
_RECALIBRATE = f"Record the markers again and run `mmptrack calibrate`. {_OVERRIDE}"
_CUT = f"Annotate the part that suits the calibration, with --start or --end. The rest needs another. {_OVERRIDE}"

log = logging.getLogger(__name__)


def check_camera(
    camera: Camera, calibration: Calibration, times_s: NDArray[np.float64], samples: NDArray[np.uint16]
) -> StaticView:
    """Refuse a depth camera that moved during these samples, or since `calibrate` stored what it saw.

    The result is for `check_views`.
    """
    assert camera.depth is not None
    lens, world_from_depth = camera.depth.lens, calibration.world_from_depth(camera)
    cells = coarse(samples, lens)
    readings = np.count_nonzero(cells, axis=(1, 2))
    usable = readings >= max(_MIN_CELLS, 0.25 * readings.max(initial=0))
    if not usable.any():
        if not samples.any():
            log.warning("Camera %s has no depth readings, and finds nobody. Was it covered?", camera.name)
        return StaticView.of(cells, camera.depth, world_from_depth)
    view = StaticView.of(cells[usable], camera.depth, world_from_depth)
    check_take(camera, np.asarray(times_s)[usable], cells[usable], world_from_depth)
    if calibrated := _stored_room(camera.name, calibration):
        now = view.room.grid.reshape(1, -1, 3)
        _check_since_calibration(camera.name, calibration, calibrated, now, world_from_depth)
    return view


def check_take(
    camera: Camera,
    times_s: NDArray[np.float64],
    cells: NDArray[np.uint16],
    world_from_depth: Pose,
    remedy: str = _CUT,
) -> None:
    """`cells` are `coarse` pictures."""
    assert camera.depth is not None
    if len(cells) < 2:
        return
    # One half of the take is free of the bump, and its pictures agree best with its own static room.
    halves = np.s_[: len(cells) // 2], np.s_[len(cells) // 2 :]
    rooms = [static_room(cells[half], camera.depth) for half in halves]
    views = rooms[0].rays * np.where(cells > 0, cells * camera.depth.unit_m, np.nan)[..., None]
    views = views.reshape(len(cells), -1, 3)
    agreement = [np.sum(compare(room, views[half]) == SAME, axis=1) for room, half in zip(rooms, halves, strict=True)]
    room = rooms[int(np.argmax([np.mean(counts) for counts in agreement]))]
    unmoved = compare(room, views)

    # People spoil single pictures, so judge stretches: at both ends, and where the room looks most changed.
    count = len(cells)
    lengths = sorted({1, min(2, count // 2), max(1, count // 4)}, reverse=True)
    stretches: list[slice] = [part for length in lengths for part in (np.s_[:length], np.s_[count - length :])]
    if count > 6:
        start = int(np.argmin(np.convolve(_score(unmoved), np.ones(3), "valid")))
        stretches.insert(2, np.s_[start : start + 3])
    later = np.array([static_room(cells[part], camera.depth).grid.reshape(-1, 3) for part in stretches])
    changes = _changes(room, later, world_from_depth)
    for part, change in zip(stretches, changes, strict=True):
        length = len(cells[part])
        if _is_motion(change, _BUMP, caution=1 + 0.4 / length):
            moved = compare(room, views, np.tile(change.earlier_from_later, (count, 1, 1)))
            what, changed = _describe(change), _score(moved) > _score(unmoved)
        elif length > 1 and _is_another_view(change, room, world_from_depth):
            what, changed = "moved", _score(unmoved) < (_score(change.unmoved) + _score(unmoved).max()) / 2
        else:
            continue
        if changed.any() and not changed.all():
            after = _first_flip(changed)
            raise MmptrackError(
                f"Camera {camera.name} was {what} during the recording, between {times_s[after - 1]:.1f} s and "
                f"{times_s[after]:.1f} s. {remedy}"
            )
    if nudge := next((change for change in changes[:2] if _is_motion(change, _NUDGE, caution=1.3)), None):
        log.warning("Camera %s is not quite steady: it was %s during the recording.", camera.name, _describe(nudge))


def _first_flip(flags: NDArray[np.bool_]) -> int:
    """Where the flags first change for good, or at least for two in a row."""
    flips = np.flatnonzero(flags != flags[0])
    return int(next((index for index in flips if (flags[index : index + 2] != flags[0]).all()), flips[0]))


def _check_since_calibration(
    name: str, calibration: Calibration, calibrated: Surface, now: NDArray[np.float64], world_from_depth: Pose
) -> None:
    (change,) = _changes(calibrated, now, world_from_depth)
    own = _share(change.unmoved, SAME)
    for other in calibration.extras if own < 0.85 else ():
        room = _stored_room(other, calibration) if other != name else None
        if room and _share(compare(room, now), SAME) > max(0.6, (1 + own) / 2, _share(change.moved, SAME) - 0.05):
            raise MmptrackError(
                f"The recording of camera {name} shows what {other} saw when it was calibrated. The files, or the "
                "cameras, were swapped: give each recording the name that its camera has in the calibration."
            )
    if _is_motion(change, _BUMP):
        raise MmptrackError(
            f"Camera {name} was {_describe(change)} since it was calibrated, so its people would be labelled in the "
            f"wrong places. {_RECALIBRATE}"
        )
    if _is_another_view(change, calibrated, world_from_depth, hidden_counts=True):
        raise MmptrackError(
            f"Camera {name} no longer shows the room that it showed when it was calibrated: it was moved or covered, "
            f"or the calibration is of another rig. {_RECALIBRATE}"
        )
    if _is_motion(change, _NUDGE):
        log.warning("Camera %s was %s since it was calibrated. Calibrate again soon.", name, _describe(change))


def _stored_room(name: str, calibration: Calibration) -> Surface | None:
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
        better = _score(states) > _score(moved[indices])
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


def _score(states: NDArray[np.int8]) -> NDArray[np.float64]:
    return np.sum(states == SAME, axis=-1) - np.sum(states == FARTHER, axis=-1) - np.sum(states == NEARER, axis=-1) / 2


def _count(cells: NDArray[np.bool_]) -> int:
    return int(np.count_nonzero(cells))


def _share(states: NDArray[np.int8], state: int) -> float:
    return _count(states == state) / max(_MIN_CELLS, _count(states > UNSEEN))


def _is_motion(change: Change, limits: tuple[float, float], caution: float = 1.0) -> bool:
    """A moved camera explains the whole room. Following moved furniture instead loses the walls."""
    both = (change.unmoved > UNSEEN) & (change.moved > UNSEEN)
    # A rough sensor, or few smooth cells, measure a motion less well.
    doubt = (0.8 + 0.2 * change.roughness) * min(2.0, 1 + (2.5 * _MIN_CELLS / max(1, _count(both))) ** 4)
    if change.turn_deg < limits[0] * doubt and change.shift_m < limits[1] * doubt**2:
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
    if same < min(0.25, farther / 2) or (hidden_counts and same < 0.04):
        return True
    if states.size != earlier.smooth.size:  # another depth mode
        return False
    high = states[transform(world_from_depth, earlier.grid.reshape(-1, 3))[:, 2] > 1.5]
    walls_gone = _count(high > UNSEEN) > max(_MIN_CELLS, 0.1 * compared) and _share(high, SAME) < 0.08
    return walls_gone and same < 0.6 and (farther > 0.12 or (hidden_counts and _share(high, SAME) < 0.02))


def _describe(change: Change) -> str:
    shift = f" and moved by {100 * change.shift_m:.0f} cm" if change.shift_m > 0.025 else ""
    return f"turned by {change.turn_deg:.1f} degrees{shift}"


def check_views(views: Mapping[str, StaticView]) -> None:
    """Refuse a calibration under which cameras see through what other cameras see as solid."""
    if not (pairs := contradictions(views)):
        return
    suspects = [name for name in views if all(name in pair for pair in pairs)]
    blame = f" Most likely {' or '.join(suspects)} has the wrong pose." if suspects else ""
    listed = "; ".join(" and ".join(pair) for pair in pairs[:6])
    raise MmptrackError(
        f"Under this calibration the cameras disagree about the room ({listed}): "
        f"one sees through what the other sees as solid, so people would be labelled twice.{blame} {_RECALIBRATE}"
    )
