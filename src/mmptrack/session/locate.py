"""Finding sessions and calibrations from the folder in which a command runs."""

import logging
import os
from collections.abc import Collection
from pathlib import Path

from mmptrack.errors import MmptrackError
from mmptrack.files import as_spelt, in_natural_order
from mmptrack.session.readers.table import BAGS, SUFFIXES

DESCRIPTION = "session.yaml"
CALIBRATION = "calibration.json"
CORRECTIONS = "corrections.jsonl"
ROS2_METADATA = "metadata.yaml"
RECORDINGS = "Kinect .mkv files, bags (.bag, .db3, .mcap)"  # for messages
_MARKER_SESSION = "calibration"
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)

log = logging.getLogger(__name__)


def files_in(folder: Path, suffixes: Collection[str]) -> list[str]:
    """Names with one of these suffixes in any letter case, in natural order. Hidden files do not count."""
    endings = tuple(suffixes)
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.is_dir()]
    names = sorted([name for name in names if name.lower().endswith(endings) and name[0] != "."])
    padded_alike = len(set(zeroed(names))) == 1  # then they are sorted, and ten times sooner
    return names if padded_alike else in_natural_order(names, key=str.casefold)


def zeroed(names: list[str]) -> list[str]:
    """The names with every digit replaced by 0. Joined into one text, an hour's names take milliseconds."""
    return "/".join(names).translate(_DIGITS_TO_ZERO).split("/")


def find_description(folder: Path) -> Path | None:
    """`session.yaml`, also when spelt `Session.YML`: ignoring such a file would silently drop what it says."""
    names = [name for name in files_in(folder, {".yaml", ".yml"}) if Path(name).stem.lower() == "session"]
    if len(names) > 1:
        raise MmptrackError(f"{folder} holds both {' and '.join(names)}. Keep only {DESCRIPTION}.")
    return folder / names[0] if names else None


def recordings_in(folder: Path, suffixes: Collection[str] = SUFFIXES) -> list[Path]:
    """Files with these suffixes. One that was unpacked takes the place of its packed form."""
    names = files_in(folder, suffixes)
    return [folder / name for name in names if not (name.endswith(".zstd") and name.removesuffix(".zstd") in names)]


def bag_folders_in(folder: Path) -> list[Path]:
    """Those that ROS 2 made. Beside a marker recording, or with results of their own, they are sessions themselves."""
    with os.scandir(folder) as entries:
        inner = [Path(entry) for entry in entries if entry.is_dir() and entry.name[0] != "."]
    bags = []
    for path in in_natural_order(inner):
        signs = ROS2_METADATA, f"{path.name}_0.db3", f"{path.name}_0.mcap"  # a crash leaves no metadata
        if any(os.access(path / name, os.F_OK) for name in signs) and files_in(path, BAGS.suffixes):
            bags += [] if find_description(path) or (path / "annotations").exists() else [path]
    return [] if folder / _MARKER_SESSION in bags else bags


def is_session(folder: Path) -> bool:
    return folder.is_dir() and bool(find_description(folder) or recordings_in(folder) or bag_folders_in(folder))


def find_marker_session(folder: Path) -> Path:
    """The folder itself, or else `calibration/` or `data/calibration/` in it."""
    for candidate in (folder, folder / _MARKER_SESSION, folder / "data" / _MARKER_SESSION):
        if is_session(candidate):
            return candidate
    raise MmptrackError(
        f"Found no recording in {folder.resolve()}, nor in its calibration/ or data/calibration/. "
        f"Name a folder that holds {RECORDINGS} or a {DESCRIPTION}."
    )


def find_calibration(session_folder: Path) -> Path:
    """The session's own calibration, or else the nearest in a folder above."""
    if (path := as_spelt(session_folder / CALIBRATION)).is_file():
        return path
    # A linked session belongs first to the folder that holds the link.
    as_named = Path(os.path.normpath(session_folder.absolute()))
    for folder in (*as_named.parents, *session_folder.resolve().parents):
        if (path := as_spelt(folder / CALIBRATION)).is_file():
            log.info("Using the calibration %s", path)
            return path
    raise MmptrackError(
        f"Found no {CALIBRATION} in {as_named} or a folder above it. "
        "Run `mmptrack calibrate` first, or name a file with --calibration."
    )


def is_marker_recording(folder: Path) -> bool:
    """Whether the folder has the name under which `calibrate` looks for one."""
    return Path(os.path.normpath(folder.absolute())).name.casefold() == _MARKER_SESSION
