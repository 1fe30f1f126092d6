"""How well the cameras of one timeline keep time, and what they missed."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from mmptrack.session.camera import START_CLOCK, STREAM_WORDS, WIRED_CLOCK, Camera, Stream
from mmptrack.session.clocks import masters, rig_times_s
from mmptrack.session.pace import Pace
from mmptrack.session.rig import LASER_STEP_US
from mmptrack.session.timeline import Timeline

_WIRED_TOLERANCE_S = 0.001
_NOTICED_FRAMES = 3
_PAUSE_S = 30.0


def pace_of(stream: Stream) -> Pace:
    return Pace.of(np.maximum.accumulate(stream.times_s), stream.stated_fps)


def dropped_pictures(stream: Stream) -> int:
    """The exposures between its first picture and its last that it lacks."""
    return int(pace_of(stream).slots[-1]) + 1 - len(stream)


def sync_offset_s(camera: Camera, reference: Camera) -> float:
    """How long after the reference the camera usually exposes, beyond its set delay. Whole frames do not show."""
    pace = Pace.of(rig_times_s(reference, reference.leading), reference.leading.stated_fps)
    turns = np.exp(2j * np.pi * pace.position(rig_times_s(camera, camera.leading)))
    mean = np.angle(turns.mean())
    median = mean + np.median(np.angle(turns * np.exp(-1j * mean)))
    return float(median / (2 * np.pi) * pace.period_s)


def reference_of(cameras: Sequence[Camera]) -> Camera:
    """The master, or else the first camera with depth."""
    return (masters(cameras) or [camera for camera in cameras if camera.depth is not None] or cameras)[0]


def timing_problems(cameras: Sequence[Camera], timeline: Timeline) -> list[tuple[str, str]]:
    """Pairs of a camera's name and a message with its remedy. None of them stops the work."""
    problems = [(camera.name, text) for camera in cameras for text in _gaps(camera, timeline)]
    return problems + list(_wiring([camera for camera in cameras if camera.clock == WIRED_CLOCK]))


def _gaps(camera: Camera, timeline: Timeline) -> Iterator[str]:
    name, fps = camera.name, pace_of(camera.leading).fps
    shown = {"depth": timeline.depth.get(name), "color": timeline.color.get(name)}
    frames = {key: np.flatnonzero(pictures >= 0) for key, pictures in shown.items() if pictures is not None}
    for key, stream in camera.streams.items():
        steps_s = np.diff(stream.times_s)
        if steps_s.max(initial=0) > max(_PAUSE_S, 10 / fps):
            yield (
                f"{name} has no {STREAM_WORDS[key]} for {steps_s.max():,.0f} s after its picture {steps_s.argmax()}. "
                "Unless it was paused there, correct its times."
            )
        elif dropped := dropped_pictures(stream):
            yield (
                f"{name} dropped {dropped} of {dropped + len(stream)} {STREAM_WORDS[key]} pictures; the rest are used. "
                "Next time, give it a USB controller of its own, a faster disk or a lower rate."
            )
        if not len(frames[key]):
            yield f"None of the {STREAM_WORDS[key]} pictures of {name} falls within the recording. Check their times."
    if slower := len(camera.leading) > 1 and fps < 0.98 * timeline.fps:
        yield (
            f"{name} runs at {fps:g} frames a second and the rig at {timeline.fps:g}, so some frames lack it. "
            "Next time, record all cameras at one rate."
        )
    assumed = camera.clock == START_CLOCK and camera.time_offset_s is None
    noticed = (1 if assumed else _NOTICED_FRAMES) * (timeline.fps / fps if slower else 1)
    spans = {key: (at[0], len(timeline) - 1 - at[-1]) for key, at in frames.items() if len(at)}
    apart = len(spans) == 2 and np.ptp(list(spans.values()), axis=0).max() >= noticed
    for key, (before, after) in itertools.islice(spans.items(), 2 if apart else 1):
        who = f"The {STREAM_WORDS[key]} of {name}" if apart else name
        if before >= noticed:
            yield f"{who} starts {timeline.times_s[before]:.2f} s late. The frames before that do without it."
        if after >= noticed:
            early_s = timeline.times_s[-1] - timeline.times_s[-1 - after]
            remedy = " If it started late or lost pictures instead, give it a time_offset_s or timestamps." * assumed
            yield f"{who} stops {early_s:.2f} s early. Later frames do without it.{remedy}"


def _wiring(wired: Sequence[Camera]) -> Iterator[tuple[str, str]]:
    if len(wired) < 2:
        return
    reference = reference_of(wired)
    if not masters(wired):
        yield reference.name, "No file is a master's. Unless another trigger drove the rig, add the master's file."
    for camera in wired:
        offset_s = sync_offset_s(camera, reference)
        faster = pace_of(camera.leading).fps > 1.02 * pace_of(reference.leading).fps
        if abs(offset_s) > _WIRED_TOLERANCE_S and not faster:
            yield (
                camera.name,
                f"{camera.name} exposes {offset_s * 1000:+.1f} ms from {reference.name}; its pictures go to the "
                "nearest frame. Next time, set a manual exposure and start every subordinate before the master.",
            )
        if camera.device and reference.device and camera.device.firmware != reference.device.firmware:
            yield (
                camera.name,
                f"{camera.name} has other firmware than {reference.name}, which can put it whole frames off. "
                "Check with `mmptrack inspect --motion`, and give all devices the same firmware.",
            )
    lasers = sorted((camera.depth.delay_s, camera.name) for camera in wired if camera.depth is not None)
    for (first_s, first), (second_s, second) in itertools.pairwise(lasers):
        if second_s - first_s < 0.9 * LASER_STEP_US / 1e6:
            yield (
                second,
                f"The lasers of {first} and {second} fire under {LASER_STEP_US} microseconds apart and may spoil "
                f"each other's depth. Next time, delay each subordinate by a further {LASER_STEP_US}.",
            )
