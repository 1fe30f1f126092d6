"""A glance at a take: a picture of every depth camera every few seconds, all of the same frames."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.checks import floor_fit
from mmptrack.calibration.people.agreement import Agreement, PeopleView, agreements, head_distances_m
from mmptrack.calibration.people.heads import HeadFinder, heads_of
from mmptrack.calibration.room.fingerprint import coarse
from mmptrack.calibration.room.overlap import StaticView, contradictions
from mmptrack.depth.background import Background, learn_background
from mmptrack.depth.rig import DepthRig
from mmptrack.parallel import ordered_map
from mmptrack.rows import spread_indices

_INTERVAL_S = 3.0  # at most
_NEARBY_FRAMES = 3  # among which one is sought that no camera dropped
_WINDOW_S = 45.0  # a fault that lasts this long is not lost in a long sound take
_FEWEST_HEADS = 12
_SOUND_SHARE = 0.55  # of the heads that two cameras should both see
_LEVEL_DEG = 0.5
_SOUND_M = 0.07  # within which three quarters of heads meet in a rig that needs no closer look


@dataclass(frozen=True, eq=False)
class Probes:
    """Of one camera."""

    background: Background
    frames: NDArray[np.intp]
    cells: NDArray[np.uint16]  # the `coarse` picture of each
    room: StaticView
    people: PeopleView


class Conflict(NamedTuple):
    cameras: tuple[str, str]
    window_s: tuple[float, float] | None  # None where they disagree about the room


def probe_rig(rig: DepthRig, frames: range, sampled: range, samples: int, workers: int | None) -> dict[str, Probes]:
    """The backgrounds are learnt from that many pictures of the `sampled` frames, which also serve as probes."""
    times_s, shared = rig.session.timeline.times_s, _shared_frames(rig, frames, max(2, samples))

    def probe(name: str) -> Probes:
        stream, pose = rig.streams[name], rig.views[name].world_from_depth
        chosen = rig.spread(name, sampled, samples)
        at_hand = dict(zip(chosen.tolist(), pictures := rig.sample(name, chosen), strict=True))
        background = learn_background(pictures, stream.unit_m)
        probed = np.intersect1d(np.union1d(shared, chosen), rig.frames_of(name, frames))
        finder, heads = HeadFinder(stream, background, pose), []
        cells = np.zeros((len(probed), *coarse(background.depth, stream.lens).shape), np.uint16)
        for number, frame in enumerate(probed.tolist()):
            depth = at_hand[frame] if frame in at_hand else rig.sample(name, np.array([frame]))[0]
            cells[number] = coarse(depth, stream.lens)
            if len(rig.streams) > 1:
                heads.append((times_s[frame], finder.find(depth)))
        seen = cells.any(axis=(1, 2))
        room = StaticView.of(cells[seen], stream, pose)
        return Probes(
            background, probed, cells, room, PeopleView.of(heads_of(heads), times_s[probed[seen]], room.room, pose)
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


def conflicts(probes: Mapping[str, Probes]) -> list[Conflict]:
    """Where most people would be found twice, as the room shows or the people do."""
    found = [Conflict(pair, None) for pair in contradictions({name: each.room for name, each in probes.items()})]
    for window_s, pairs in _agreements(probes):
        found += [Conflict(pair, window_s) for pair, each in pairs.items() if each.is_conflict]
    return found


def suspect_windows(probes: Mapping[str, Probes]) -> list[tuple[float, float]]:
    """Those that need a closer look, the worst first. Looking at a sound one costs only time."""
    floors = (floor_fit(each.room.world_from_depth, each.room.room) for each in probes.values())
    rooms = {name: each.room for name, each in probes.items()}
    room_is_off = any(floor and floor[1] > _LEVEL_DEG for floor in floors) or bool(contradictions(rooms))
    ranked = []
    for window_s, pairs in _agreements(probes):
        distances_m = [head_distances_m(pairs, name) for name in probes]
        apart_m = max((np.quantile(own, 0.75) for own in distances_m if len(own) >= _FEWEST_HEADS), default=0.0)
        missed = sum(each.is_below(_SOUND_SHARE, sigmas=1) for each in pairs.values())
        if missed or apart_m > _SOUND_M or room_is_off:
            ranked.append((missed + apart_m, window_s))
    return [window_s for _, window_s in sorted(ranked, reverse=True)]


def is_confirmed(probes: Mapping[str, Probes], name: str) -> bool:
    """Whether another camera has that one's people in the same places."""
    pairs = agreements({name: each.people for name, each in probes.items()})
    return any(
        name in pair and each.expected >= _FEWEST_HEADS and each.found_share >= _SOUND_SHARE
        for pair, each in pairs.items()
    )


def _agreements(probes: Mapping[str, Probes]) -> Iterator[tuple[tuple[float, float], dict[tuple[str, str], Agreement]]]:
    times_s = np.concatenate([np.empty(0), *(each.people.sampled_s for each in probes.values())])
    if len(times_s):
        edges_s = np.linspace(times_s.min(), times_s.max() + 1e-3, 1 + max(1, round(np.ptp(times_s) / _WINDOW_S)))
        for window_s in itertools.pairwise(edges_s.tolist()):
            yield window_s, agreements({name: each.people.during(*window_s) for name, each in probes.items()})
