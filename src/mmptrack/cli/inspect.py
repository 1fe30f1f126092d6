"""`mmptrack inspect`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from mmptrack.cli.common import HERE, JsonOption, SessionArgument, WorkersOption, counted, print_json, progress_bars
from mmptrack.session.problems import summarise

if TYPE_CHECKING:
    from collections.abc import Iterator

    from mmptrack.inspection.report import CameraReport, Report, StreamReport
    from mmptrack.session.session import Session


def inspect(
    session: SessionArgument = HERE,
    quick: Annotated[bool, typer.Option("--quick", help="Look for faults in a sample of the pictures only.")] = False,
    motion: Annotated[
        bool, typer.Option("--motion", help="Check every clock against people's motion, even wired ones.")
    ] = False,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a recording's streams, duration, synchronisation, dropped and damaged frames, and dead depth.

    Where cameras share no clock, it estimates their offsets from people's motion.

    \b
    Example:
      mmptrack inspect data/monday
    """
    from mmptrack.inspection.report import inspect_session
    from mmptrack.session.session import open_session

    opened = open_session(session, quiet=True)
    with progress_bars() as progress:
        report = inspect_session(opened, quick, motion, workers, progress)
    if as_json:
        figures = asdict(report)
        for name, camera in report.cameras.items():
            figures["cameras"][name]["problems"] = list(map(str, camera.problems))
        print_json(figures)
    typer.echo("\n".join([*_summary(report), *_offsets(report, opened)]), err=as_json)


def _summary(report: "Report") -> "Iterator[str]":
    length = f"{report.duration_s:.1f} s, {report.frames} frames at {report.fps:g} a second" if report.fps else None
    yield f"{report.session}: {counted(len(report.cameras), 'camera')}, {length or 'no shared clock'}"
    for name, camera in report.cameras.items():
        yield f"\n{name}: {', '.join(_facts(camera))}"
        yield from (f"  {key}  {_stream(stream)}" for key in ("depth", "color") if (stream := getattr(camera, key)))
    problems = [*report.problems, *summarise(each for camera in report.cameras.values() for each in camera.problems)]
    yield "\nProblems:" if problems else "\nThe files, their depth and their timestamps show no problem."
    yield from (f"- {problem}" for problem in problems)


def _facts(camera: "CameraReport") -> "Iterator[str]":
    if camera.sync_role:
        yield camera.sync_role
    if camera.serial:
        yield f"serial {camera.serial}"
    yield f"timed by {camera.clock}"
    if camera.delay_s:
        yield f"set delay {camera.delay_s * 1e6:.0f} us"
    if camera.time_offset_s is not None:
        yield f"shifted by {camera.time_offset_s:+.3f} s"
    if camera.measured_offset_s is not None:
        yield f"starts at {camera.start_s:.3f} s, measured offset {camera.measured_offset_s * 1000:+.2f} ms"


def _stream(stream: "StreamReport") -> str:
    sample = f" of {stream.checked} checked" if stream.checked < stream.frames else ""
    return (
        f"{stream.mode}, {stream.fps:g} fps, {stream.frames} frames, {stream.duration_s:.1f} s, "
        f"{stream.dropped} dropped, {stream.damaged} damaged{sample}"
    )


def _offsets(report: "Report", session: "Session") -> "Iterator[str]":
    """What motion says of each clock, then the lines to add."""
    lines = {}
    for name, camera in report.cameras.items():
        if (estimate := camera.estimate) is None:
            continue
        if not estimate.sure or estimate.time_offset_s is None:
            guess = "" if estimate.time_offset_s is None else f" The best guess, {estimate.time_offset_s} s, is unsafe."
            yield (
                f"\nPeople's motion does not tie {name} to {estimate.relative_to}.{guess} "
                "Calibrate the rig and inspect again, or work the offset out from one event that both saw."
            )
        elif report.fps and abs(estimate.time_offset_s - (camera.time_offset_s or 0)) < 0.6 / min(report.fps, 30):
            yield f"\nBy people's motion, {name} is in step with {estimate.relative_to}."
        else:
            lines[name] = f"    time_offset_s: {estimate.time_offset_s:.3f}"
    if lines:
        yield f"\nFrom people's motion, add to {session.folder / 'session.yaml'}:\n\ncameras:"
    for name in session.cameras if lines else ():
        if name in lines or session.discovered:
            yield f"  {_quoted(name)}:"
        if session.discovered:
            keys = session.discovered[name].model_dump(exclude_unset=True)
            yield from (f"    {key}: {_quoted(text)}" for key, text in keys.items())
        if name in lines:
            yield lines[name]


def _quoted(text: str) -> str:
    plain = text.replace(".", "_").replace("-", "_").isidentifier() and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)
