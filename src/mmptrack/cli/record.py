"""`mmptrack record`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mmptrack.cli.common import ConfigOption, JsonOption, console, print_json, say
from mmptrack.errors import MmptrackError, import_extra

if TYPE_CHECKING:
    from rich.text import Text

    from mmptrack.session.recorder import DeviceFile

_DROPPING = "Frames are being dropped. Give each device a USB controller of its own, or lower --fps."


def _list_devices(asked: bool) -> None:
    if asked:
        from mmptrack.session.rig import attached_devices

        for device in attached_devices(import_extra("pyk4a", "kinect")):
            cables = [jack for jack, used in (("in", device.sync_in), ("out", device.sync_out)) if used]
            typer.echo(f"{device.serial}  sync cables: {' and '.join(cables) or 'none'}")
        raise typer.Exit


def record(
    session: Annotated[Path, typer.Argument(metavar="SESSION", help="A new folder for the recording.")],
    seconds: Annotated[float | None, typer.Option(help="How long to record. Default: until Ctrl-C.")] = None,
    camera: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=SERIAL", help="A device to record; repeat it. Default: all, named by serial."),
    ] = None,
    master: Annotated[str | None, typer.Option(help="The master's name or serial. Default: the cables tell.")] = None,
    unwired: Annotated[bool, typer.Option("--unwired", help="Record without sync cables.")] = False,
    fps: Annotated[int | None, typer.Option(help="5, 15 or 30.")] = None,
    depth_mode: Annotated[str | None, typer.Option(help="Such as NFOV_UNBINNED or WFOV_2X2BINNED.")] = None,
    color_mode: Annotated[str | None, typer.Option(help="From 720P to 3072P.")] = None,
    mains_hz: Annotated[int | None, typer.Option(help="50 or 60, so that lamps do not flicker.")] = None,
    exposure_us: Annotated[int | None, typer.Option(help="The exposure of the colour cameras.")] = None,
    list_devices: Annotated[
        bool, typer.Option("--list", callback=_list_devices, is_eager=True, help="List the attached devices.")
    ] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Record a wired rig of Azure Kinects or Orbbec Femtos. Needs the `kinect` extra.

    \b
    Example:
      mmptrack record data/calibration --seconds 5
      mmptrack record data/monday
    """
    from rich.live import Live

    from mmptrack.session.recorder import record_rig
    from mmptrack.settings import load_settings

    cameras = {entry.partition("=")[0]: entry.rpartition("=")[2] for entry in camera or []}
    if len(cameras) < len(camera or []):
        raise typer.BadParameter("two cameras have the same name", param_hint="--camera")
    options = {
        "cameras": cameras or None,
        "master": master,
        "wired": False if unwired else None,
        "seconds": seconds,
        "fps": fps,
        "depth_mode": depth_mode,
        "color_mode": color_mode,
        "mains_hz": mains_hz,
        "exposure_us": exposure_us,
    }
    settings = load_settings(config, record=options).record
    with _stop_on_signals() as stop, Live(console=console(), transient=True) as live:
        warned: set[str] = set()

        def show(files: list["DeviceFile"]) -> None:
            live.update(_counts(files).append("\nCtrl-C ends the recording."))
            for news in (file.fault or _DROPPING for file in files if file.fault or file.dropped):
                if news not in warned:
                    warned.add(news)
                    say(f"Warning: {news}")

        files = record_rig(session, settings, stop, show)
    say(_counts(files))
    if as_json:
        print_json({"cameras": {file.part.name: _figures(file) for file in files}})
    if faults := dict.fromkeys(file.fault for file in files if file.fault):
        kept = f" What was recorded is in {session}." if any(file.captures for file in files) else ""
        raise MmptrackError(" ".join(faults) + kept)


def _figures(file: "DeviceFile") -> dict[str, object]:
    role, serial = file.part.role, file.part.device.serial
    return {"serial": serial, "role": role, "frames": file.captures, "dropped": file.dropped, "seconds": file.seconds}


def _counts(files: list["DeviceFile"]) -> "Text":
    from rich.text import Text

    line = "{0.part.name} ({0.part.role}): {0.seconds:.1f} s, {0.captures} frames, {0.dropped} dropped"
    return Text("\n".join(map(line.format, files)))


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Signals only ask for the end, so that not even a second Ctrl-C cuts a file short."""
    stop = threading.Event()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    heeded = [number for number in numbers if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
