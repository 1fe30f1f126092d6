"""How well the cameras of one timeline keep time, and what they missed."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from mmptrack.session.camera import HOST_CLOCK, START_CLOCK, STREAM_WORDS, WIRED_CLOCK, Camera, Stream
from mmptrack.session.clocks import masters, rig_times_s
from mmptrack.session.pace import Pace
from mmptrack.session.problems import Problem, Severity
from mmptrack.session.rig import LASER_STEP_US
from mmptrack.session.timeline import Timeline

_WIRED_TOLERANCE_S = {WIRED_CLOCK: 0.001, HOST_CLOCK: 0.005}  # a Femto's clock is set through USB
_NOTICED_FRAMES = 3
_PAUSE_S = 30.0
_SEVERAL_COMPUTERS = (
    "A Femto takes its time from its computer, not from the cable, so Femtos on several computers share no clock and "
    "may be whole frames apart too. `annotate` mends a few seconds; `mmptrack inspect` estimates any `time_offset_s`."
)
_LOOSE_TRIGGER = (
    "Pictures go to the nearest frame. Next time, set a manual exposure and start every subordinate before the master."
)
_MIXED_FIRMWARE = (
    "That can put it whole frames off. Check with `mmptrack inspect --motion`, and give all devices the same firmware."
)
_LASERS = f"They may spoil each other's depth. Next time, delay each subordinate by a further {LASER_STEP_US}."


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


def timing_problems(cameras: Sequence[Camera], timeline: Timeline) -> list[tuple[str, Problem]]:
    """Each with its camera's name. None of them stops the work."""
    problems = [(camera.name, problem) for camera in cameras for problem in _gaps(camera, timeline)]
    return problems + list(_wiring(cameras))


def on_several_computers(cameras: Sequence[Camera]) -> bool:
    """Whether wired Femtos, which expose together, tell different times."""
    return any(camera.clock == HOST_CLOCK for camera, _ in _out_of_step(_wired(cameras)))


def _gaps(camera: Camera, timeline: Timeline) -> Iterator[Problem]:
    name, fps = camera.name, pace_of(camera.leading).fps
    shown = {"depth": timeline.depth.get(name), "color": timeline.color.get(name)}
    frames = {key: np.flatnonzero(pictures >= 0) for key, pictures in shown.items() if pictures is not None}
    for key, stream in camera.streams.items():
        steps_s = np.diff(stream.times_s)
        if steps_s.max(initial=0) > max(_PAUSE_S, 10 / fps):
            yield Problem(
                Severity.WRONG,
                f"{name} has no {STREAM_WORDS[key]} for {steps_s.max():,.0f} s after its picture {steps_s.argmax()}",
                "Unless it was paused there, correct its times.",
                steps_s.max(),
            )
        elif dropped := dropped_pictures(stream):
            yield Problem(
                Severity.of_lacking(share := dropped / (dropped + len(stream))),
                f"{name} dropped {dropped} of {dropped + len(stream)} {STREAM_WORDS[key]} pictures",
                "The rest are used. Next time, give each camera a USB controller of its own, a faster disk or a "
                "lower rate.",
                share,
            )
        if not len(frames[key]):
            fact = f"None of the {STREAM_WORDS[key]} pictures of {name} falls within the recording"
            yield Problem(Severity.WRONG, fact, "Check their times.")
    if len(camera.leading) > 1 and fps < 0.98 * timeline.fps:
        yield Problem(
            Severity.MINOR,
            f"{name} runs at {fps:g} frames a second and the rig at {timeline.fps:g}",
            "Some frames lack a slower camera. Next time, record all cameras at one rate.",
            -fps,
        )
    if camera.clock == START_CLOCK and camera.color is not None and not camera.color.has_pictures:
        return  # only detections, which do not tell when the camera stopped
    assumed = camera.clock == START_CLOCK and camera.time_offset_s is None
    noticed: float = 1 if assumed else _NOTICED_FRAMES
    rates = {pace_of(stream).fps for stream in camera.streams.values() if len(stream) > 1}
    if rates - {timeline.fps}:  # count the slowest pictures, each of which goes to the nearest frame
        noticed = noticed * max(1, timeline.fps / min(rates)) + 0.5
    spans = {key: (at[0], len(timeline) - 1 - at[-1]) for key, at in frames.items() if len(at)}
    apart = len(spans) == 2 and np.ptp(list(spans.values()), axis=0).max() >= noticed
    for key, (before, after) in itertools.islice(spans.items(), 2 if apart else 1):
        who = f"The {STREAM_WORDS[key]} of {name}" if apart else name
        if before >= noticed:
            late_s, advice = timeline.times_s[before], "The frames before that do without it."
            yield Problem(Severity.LOST, f"{who} starts {late_s:.2f} s late", advice, late_s)
        if after >= noticed:
            early_s = timeline.times_s[-1] - timeline.times_s[-1 - after]
            remedy = " If it started late or lost pictures instead, give it a time_offset_s or timestamps." * assumed
            yield Problem(
                Severity.WRONG if assumed else Severity.LOST,
                f"{who} stops {early_s:.2f} s early",
                f"Later frames do without it.{remedy}",
                early_s,
            )


def _wired(cameras: Sequence[Camera]) -> list[Camera]:
    in_chain = [camera for camera in cameras if camera.device and camera.device.sync_role != "standalone"]
    return [camera for camera in in_chain if camera.clock in _WIRED_TOLERANCE_S]


def _out_of_step(wired: Sequence[Camera]) -> Iterator[tuple[Camera, float]]:
    """Each with how long after the reference it seems to expose."""
    for camera in wired if len(wired) > 1 else ():
        reference = reference_of(wired)
        offset_s = sync_offset_s(camera, reference)
        faster = pace_of(camera.leading).fps > 1.02 * pace_of(reference.leading).fps
        corrected = camera.clock == HOST_CLOCK and camera.time_offset_s != reference.time_offset_s
        if abs(offset_s) > _WIRED_TOLERANCE_S[camera.clock] and not faster and not corrected:
            yield camera, offset_s


def _wiring(cameras: Sequence[Camera]) -> Iterator[tuple[str, Problem]]:
    if len(wired := _wired(cameras)) < 2:
        return
    reference = reference_of(wired)
    if not masters(wired):
        advice = "Unless another trigger drove the rig, add the master's file."
        yield reference.name, Problem(Severity.LOST, "No file is a master's", advice)
    for camera, offset_s in _out_of_step(wired):
        fact = f"{camera.name} exposes {offset_s * 1000:+.1f} ms from {reference.name}"
        if camera.clock == HOST_CLOCK:
            severity, advice = Severity.WRONG, _SEVERAL_COMPUTERS
        else:
            severity, advice = Severity.MINOR, _LOOSE_TRIGGER
        yield camera.name, Problem(severity, fact, advice, abs(offset_s))
    for camera in wired:
        if camera.device and reference.device and camera.device.firmware != reference.device.firmware:
            fact = f"{camera.name} has other firmware than {reference.name}"
            yield camera.name, Problem(Severity.WRONG, fact, _MIXED_FIRMWARE)
    lasers = sorted((camera.depth.delay_s, camera.name) for camera in wired if camera.depth is not None)
    for (first_s, first), (second_s, second) in itertools.pairwise(lasers):
        if second_s - first_s < 0.9 * LASER_STEP_US / 1e6:
            fact = f"The lasers of {first} and {second} fire under {LASER_STEP_US} microseconds apart"
            yield second, Problem(Severity.MINOR, fact, _LASERS)
