"""When a camera's depth was frozen, blank, blinded or missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mmptrack.depth.health import SOUND, DepthMonitor, Fault, frozen_pictures
from mmptrack.depth.live import live_background
from mmptrack.depth.rig import GAP_S, Running
from mmptrack.depth.thumbnails import TILES
from mmptrack.rows import runs, spread_indices
from mmptrack.session.camera import Camera
from mmptrack.session.problems import Problem, Severity, named_times
from mmptrack.session.timeline import Timeline
from mmptrack.session.timing import pace_of

_SAMPLES = 24
_WORDS = {
    "frozen": (
        "is frozen in up to {share:.0%} of its depth picture",
        "Look at its cable and power, and lighten the recorder's load.",
    ),
    "blank": ("has no depth readings", "Uncover it, and keep sunlight out."),
    "blinded": ("is blinded in up to {share:.0%} of its depth picture", "Clear its view, and keep sunlight out."),
    "paused": ("has no depth pictures", "Look at its cable and power."),
}


@dataclass(frozen=True)
class DepthFault:
    """Times are the session's, or count from the camera's first picture if the cameras share no clock."""

    kind: Fault | Literal["late", "paused", "stopped"]
    start_s: float
    end_s: float
    share: float = 1.0  # of the picture, at its worst


def depth_faults(camera: Camera, timeline: Timeline | None, most: int | None = None) -> list[DepthFault]:
    """In order of time, from about five pictures a second, or from `most` in all."""
    if (stream := camera.depth) is None:
        return []
    if timeline is None:
        indices, times_s, missing = np.arange(len(stream), dtype=np.int32), stream.times_s - stream.times_s[0], []
    else:
        own = timeline.depth[camera.name]
        indices, times_s, missing = own[own >= 0], timeline.times_s[own >= 0], list(_missing(camera.name, timeline))
    monitor = DepthMonitor(stream, live_background(camera, indices, _SAMPLES).background)
    chosen = np.arange(0, len(indices), frozen_pictures(stream.times_s))
    chosen = chosen[spread_indices(len(chosen), most or len(chosen))]
    found = [
        monitor.health(index, depth) if stream.is_whole(index) and (depth := stream.read(index)) is not None else SOUND
        for index in indices[chosen].tolist()
    ]
    edges_s = np.r_[times_s[chosen], times_s[-1:] + 1 / pace_of(stream).fps].round(3).tolist()
    shares = np.bitwise_count(np.array([health.tiles for health in found], np.uint64)) / TILES**2
    faults = [
        DepthFault(kind, edges_s[run.start], edges_s[run.stop], round(float(shares[run].max()), 2))
        for run in runs(np.array([health.fault or "" for health in found]))
        if (kind := found[run.start].fault)
    ]
    return sorted([*faults, *missing], key=lambda fault: fault.start_s)


def _missing(name: str, timeline: Timeline) -> Iterator[DepthFault]:
    running = Running.of(timeline.depth[name], timeline.fps).flags
    edges_s = np.append(timeline.times_s, timeline.times_s[-1] + 1 / timeline.fps).round(3).tolist()
    for run in runs(running):
        if not running[run.start] and len(run) > GAP_S * timeline.fps:
            times_s = edges_s[run.start], edges_s[run.stop]
            yield DepthFault("late" if run.start == 0 else "paused" if run.stop < len(running) else "stopped", *times_s)


def fault_problems(name: str, faults: list[DepthFault]) -> Iterator[Problem]:
    """One for each kind. A late start and an early stop are among the problems of timing."""
    for kind, (what, remedy) in _WORDS.items():
        if own := [fault for fault in faults if fault.kind == kind]:
            times = named_times([(fault.start_s, fault.end_s) for fault in own])
            fact = f"{name} {what.format(share=max(fault.share for fault in own))} {times}"
            yield Problem(Severity.LOST, fact, remedy, sum(fault.end_s - fault.start_s for fault in own))
