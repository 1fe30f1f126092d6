"""Finding sessions and calibrations from the folder in which a command runs."""

import logging
import os
from pathlib import Path

from natsort import natsorted

from mmptrack.errors import MmptrackError
from mmptrack.files import as_spelt

DESCRIPTION = "session.yaml"
CALIBRATION = "calibration.json"
CORRECTIONS = "corrections.jsonl"
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)

log = logging.getLogger(__name__)


def files_in(folder: Path, suffixes: set[str]) -> list[str]:
    """Names with one of these suffixes in any letter case, in natural order. Hidden files do not count."""
    endings = tuple(suffixes)
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.is_dir()]
    names = sorted([name for name in names if name.lower().endswith(endings) and name[0] != "."])
    padded_alike = len(set(zeroed(names))) == 1  # then they are sorted, and ten times sooner
    return names if padded_alike else natsorted(names, key=str.casefold)


def zeroed(names: list[str]) -> list[str]:
    """With 0 for each digit, which leaves few different ones. As one text, an hour's names take milliseconds."""
    return "/".join(names).translate(_DIGITS_TO_ZERO).split("/")


def find_description(folder: Path) -> Path | None:
    """`session.yaml`, also when spelt `Session.YML`: ignoring such a file would silently drop what it says."""
    names = [name for name in files_in(folder, {".yaml", ".yml"}) if Path(name).stem.lower() == "session"]
    if len(names) > 1:
        raise MmptrackError(f"{folder} holds both {' and '.join(names)}. Keep only {DESCRIPTION}.")
    return folder / names[0] if names else None


def is_session(folder: Path) -> bool:
    return folder.is_dir() and bool(find_description(folder) or files_in(folder, {".mkv"}))


def find_marker_session(folder: Path) -> Path:
    """The folder itself, or else `calibration/` or `data/calibration/` in it."""
    for candidate in (folder, folder / "calibration", folder / "data" / "calibration"):
        if is_session(candidate):
            return candidate
    raise MmptrackError(
        f"Found no recording in {folder.resolve()}, nor in its calibration/ or data/calibration/. "
        f"Name a folder that holds Kinect .mkv files or a {DESCRIPTION}."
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
