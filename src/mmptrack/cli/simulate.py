"""`mmptrack simulate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mmptrack.cli.common import ConfigOption, WorkersOption, progress_bars, say


def _option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or one that this command wrote.")],
    seed: Annotated[int | None, _option("The same seed and options give the same files.")] = None,
    take: Annotated[int | None, _option("From 1. Each has the same room and rig, and other people.")] = None,
    duration: Annotated[float | None, _option("In seconds.", metavar="S")] = None,
    fps: Annotated[float | None, _option("Frames a second.")] = None,
    room: Annotated[
        str | None, _option("shop, lobby, workshop, cafe, office, classroom, corridor, home, hall, warehouse or bare.")
    ] = None,
    size: Annotated[tuple[float, float] | None, _option("The room's width and length.", metavar="M M")] = None,
    doors: Annotated[int | None, _option("How many doors, from 1 to 4.")] = None,
    people: Annotated[int | None, _option("How many people.")] = None,
    still: Annotated[int | None, _option("How many of them never move.")] = None,
    carts: Annotated[int | None, _option("How many of them push a cart.")] = None,
    groups: Annotated[int | None, _option("How many groups of two or three keep together.")] = None,
    alike: Annotated[bool | None, _option("Dress everyone the same.", "--alike")] = None,
    hard: Annotated[bool | None, _option("More close encounters.", "--hard")] = None,
    cameras: Annotated[int | None, _option("How many depth cameras.")] = None,
    color_only_cameras: Annotated[int | None, _option("How many further cameras without depth.")] = None,
    far: Annotated[bool | None, _option("Film from one end, with people 5 to 9 m away.", "--far")] = None,
    sensor: Annotated[
        str | None, _option("A Kinect depth mode such as WFOV_2X2BINNED, or kinect-v2, structured-light or stereo.")
    ] = None,
    color: Annotated[str | None, _option("720P, 1080P, 1440P, 1536P, 2160P, 3072P or OFF.")] = None,
    dropped: Annotated[float | None, _option("The chance that a camera misses a frame, from 0 to 0.9.")] = None,
    calibration_error: Annotated[float | None, _option("Write calibration.json this far off.", metavar="M")] = None,
    misalignment: Annotated[float | None, _option("Between each camera's colour and depth.", metavar="M")] = None,
    marker_size: Annotated[float | None, _option("The side of the black square.", metavar="M")] = None,
    wall_markers: Annotated[bool | None, _option("Hang markers on the walls too.", "--wall-markers")] = None,
    furniture: Annotated[Path | None, _option("Meshes, as <category>/<name>.ply.", metavar="DIR")] = None,
    bodies: Annotated[Path | None, _option("A bank of bodies and motions.", metavar="FILE")] = None,
    held_out: Annotated[
        bool | None, _option("Use the furniture and bodies kept out of training.", "--held-out")
    ] = None,
    file_format: Annotated[str | None, _option("mkv, or folders of PNG and JPEG files.", "--format")] = None,
    layout: Annotated[
        str | None, _option("session: DIR is the session. project: DIR/data/take, and markers in DIR/data/calibration.")
    ] = None,
    config: ConfigOption = None,
    workers: WorkersOption = None,
) -> None:
    """Write a simulated session with exact truth.

    \b
    Examples:
      mmptrack simulate lobby
      mmptrack simulate shop --room shop --people 10 --duration 60 --seed 3
      mmptrack simulate rig --layout project --dropped 0.02 --misalignment 0.015
    """
    from mmptrack.settings import load_settings
    from mmptrack.simulation import recording

    options = {
        "seed": seed,
        "take": take,
        "duration_s": duration,
        "fps": fps,
        "room": room,
        "size_m": size,
        "furniture": furniture,
        "people": people,
        "doors": doors,
        "still": still,
        "carts": carts,
        "groups": groups,
        "far": far,
        "alike": alike,
        "hard": hard,
        "bodies": bodies,
        "held_out": held_out,
        "cameras": cameras,
        "color_only_cameras": color_only_cameras,
        "sensor": sensor,
        "color": color,
        "dropped": dropped,
        "calibration_error_m": calibration_error,
        "misalignment_m": misalignment,
        "marker_size_m": marker_size,
        "wall_markers": wall_markers,
        "format": file_format,
        "layout": layout,
    }
    settings = load_settings(config, simulation=options).simulation
    with progress_bars() as progress:
        session = recording.simulate(folder, settings, workers, progress)
    say(f"Wrote {settings.frames} frames to {session}, with the truth in {session / 'truth'}.")
