"""A sparse sample of a take: the same frames of every depth camera, a few seconds apart."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.checks import floor_fit
from mmptrack.calibration.people.agreement import (
    Conflict,
    PeopleView,
    agreements,
    agreements_in_time,
    first_in_place,
    pooled,
)
from mmptrack.calibration.people.heads import HeadFinder, heads_of
from mmptrack.calibration.room.fingerprint import coarse
from mmptrack.calibration.room.overlap import StaticView, contradictions
from mmptrack.depth.background import Background
from mmptrack.depth.health import DepthMonitor
from mmptrack.depth.rig import DepthRig
from mmptrack.depth.thumbnails import tile_flags
from mmptrack.geometry.poses import transform
from mmptrack.parallel import ordered_map
from mmptrack.rows import spread_indices

_INTERVAL_S = 3.0  # at most
_NEARBY_FRAMES = 3  # among which one is sought that no camera dropped
_WINDOW_S = 45.0  # a fault that lasts this long is not lost in a long sound take
_FEWEST_HEADS = 12
_LONELY_SHARE = 0.1
_SOUND_SHARE = 0.52  # of the heads that two cameras should both see
_LEVEL_DEG = 0.5
_LEVEL_COSINE, _TABLE_M, _FLOOR_OFF_M, _FEWEST_FLOOR_CELLS = 0.95, 0.55, 0.08, 40
_SOUND_M = 0.075  # within which three quarters of heads meet in a rig that needs no closer look


@dataclass(frozen=True, eq=False)
class Probes:
    """One camera's sampled pictures, and the room and people in them."""

    background: Background
    frames: NDArray[np.intp]
    cells: NDArray[np.uint16]  # the `coarse` picture of each, without readings where it is blinded
    room: StaticView
    people: PeopleView


def probe_rig(rig: DepthRig, frames: range, sampled: range, samples: int, workers: int | None) -> dict[str, Probes]:
    """The backgrounds are learnt from that many pictures of the `sampled` frames, which also serve as probes."""
    times_s, shared = rig.session.timeline.times_s, _shared_frames(rig, frames, max(2, samples))

    def probe(name: str) -> Probes:
        stream, pose = rig.streams[name], rig.views[name].world_from_depth
        background, at_hand = rig.background(name, sampled, samples)
        indices, own = rig.session.timeline.depth[name], rig.frames_of(name, frames)
        probed = own[np.isin(own, shared) | np.isin(indices[own], list(at_hand))]
        finder, heads = HeadFinder(stream, background, pose), []
        monitor, (frozen, sound) = DepthMonitor(stream, background), np.zeros((2, len(probed)), bool)
        cells = np.zeros((len(probed), *coarse(background.depth, stream.lens).shape), np.uint16)
        for number, (frame, index) in enumerate(zip(probed.tolist(), indices[probed].tolist(), strict=True)):
            depth = at_hand[index] if index in at_hand else rig.sample(name, np.array([frame]))[0]
            fault, tiles = monitor.health(index, depth)
            # A frozen picture has its people in the wrong places, but still shows where the camera stood.
            frozen[number], sound[number] = fault == "frozen", not fault
            cells[number] = coarse(depth, stream.lens) * (frozen[number] | ~tile_flags(tiles, cells.shape[1:]))
            if len(rig.streams) > 1 and not fault:
                heads.append((times_s[frame], finder.find(depth)))
        room = StaticView.of(cells[cells.any(axis=(1, 2)) & ~frozen], stream, pose)
        return Probes(
            background, probed, cells, room, PeopleView.of(heads_of(heads), times_s[probed[sound]], room.room, pose)
        )

    return dict(zip(rig.streams, ordered_map(probe, rig.streams, workers), strict=True))


def _shared_frames(rig: DepthRig, frames: range, fewest: int) -> NDArray[np.intp]:
    timeline = rig.session.timeline
    cameras = np.sum([own[frames.start : frames.stop] >= 0 for own in timeline.depth.values()], axis=0)
    recorded = np.flatnonzero(cameras)
    if not len(recorded):
        return recorded
    # A whole multiple of the background's samples includes them.
    multiple = int(np.ceil(len(recorded) / timeline.fps / _INTERVAL_S / (fewest - 1)))
    offsets = np.array(sorted(range(-_NEARBY_FRAMES, _NEARBY_FRAMES + 1), key=abs))
    nearby = (recorded[spread_indices(len(recorded), multiple * (fewest - 1) + 1), None] + offsets).clip(
        0, len(frames) - 1
    )
    return frames.start + np.unique(nearby[np.arange(len(nearby)), cameras[nearby].argmax(axis=1)])


def suspect_windows(probes: Mapping[str, Probes]) -> list[tuple[float, float]]:
    """The time windows that may need a refit, worst first. A false alarm here costs only time."""
    floors = (floor_fit(each.room.world_from_depth, each.room.room) for each in probes.values())
    room_is_off = any(floor and floor[1] > _LEVEL_DEG for floor in floors) or bool(room_conflicts(probes))
    views, ranked = {name: each.people for name, each in probes.items()}, []
    pairs = agreements(views)
    places = {name: first_in_place(view.paths.heads).sum() for name, view in views.items()}
    # A pose that is far out puts a camera's people where no other is expected to see them.
    has_loner = any(
        count >= _FEWEST_HEADS and len(pooled(pairs, name).apart_m) < _LONELY_SHARE * count
        for name, count in places.items()
    )
    long_windows = list(agreements_in_time(views, _WINDOW_S))
    for window_s, pairs in long_windows:
        apart_m = max(_least_apart_m(pooled(pairs, name).apart_m) for name in views)
        if room_is_off or has_loner or apart_m > _SOUND_M:
            ranked.append((apart_m, window_s))
    longest_s = max((np.ptp(view.sampled_s) for view in views.values() if len(view.sampled_s)), default=0.0)
    for window_s, pairs in (*long_windows, *agreements_in_time(views, np.clip(longest_s / 3, 1, _WINDOW_S / 2))):
        if missed := sum(pooled(pairs, name).is_below(_SOUND_SHARE, sigmas=2) for name in views):
            ranked.append((missed, window_s))
    return list(dict.fromkeys(window_s for _, window_s in sorted(ranked, reverse=True)))


def _least_apart_m(distances_m: NDArray[np.float64]) -> float:
    """The upper quartile, less what chance may have added."""
    count = len(distances_m)
    return float(np.quantile(distances_m, 0.75)) / (1 + count**-0.5) if count >= _FEWEST_HEADS else 0.0


def room_conflicts(probes: Mapping[str, Probes]) -> list[Conflict]:
    return [Conflict(pair, None) for pair in contradictions({name: each.room for name, each in probes.items()})]


def is_confirmed(probes: Mapping[str, Probes], name: str) -> bool:
    """Whether another camera has that one's people in the same places."""
    pairs = agreements({name: each.people for name, each in probes.items()})
    met = pooled(pairs, name)
    return met.expected >= 2 * _FEWEST_HEADS and met.found_share >= _SOUND_SHARE


def is_off_its_floor(probes: Probes) -> bool:
    """Whether it sees level surfaces below the height of a table, and most of them are not at Z = 0."""
    pose, room = probes.room.world_from_depth, probes.room.room
    heights_m = transform(pose, room.points[room.normals @ pose[2, :3] > _LEVEL_COSINE])[:, 2]
    low_m = heights_m[heights_m < _TABLE_M]
    return len(low_m) >= _FEWEST_FLOOR_CELLS and bool(np.median(np.abs(low_m)) > _FLOOR_OFF_M)
