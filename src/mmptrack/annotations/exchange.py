"""Putting a new result in the place of the last one, with everything of the user's carried over."""

import shutil
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from mmptrack.annotations.migration import VERSION_1_PARTS, VERSION_1_STAMP, version_1_stamp
from mmptrack.annotations.raw import RAW
from mmptrack.annotations.result import SETTINGS
from mmptrack.annotations.stamp import Stamp, TablesEdited, edited_tables, read_stamp
from mmptrack.annotations.store import FOLDER, is_annotated, writing_lock
from mmptrack.annotations.summary import SUMMARY
from mmptrack.errors import MmptrackError
from mmptrack.files import link_or_copy, sync
from mmptrack.session.locate import CALIBRATION

DETECTIONS = "detections"  # the finished chunks, for a run with other tracking settings

_OWN = (SUMMARY, CALIBRATION, SETTINGS, RAW, DETECTIONS, *VERSION_1_PARTS)
_SCRATCH = "." + "[0-9a-f]" * 8 + "-*"  # what `files.replacing` leaves when it is killed


def check_replaceable(session_folder: Path, cameras: Iterable[str]) -> None:
    """Refuse if a new result with these cameras would discard anyone's work. A damaged result may be replaced."""
    folder = session_folder / FOLDER
    ours = is_annotated(session_folder) or any((folder / name).is_dir() for name in (RAW, *VERSION_1_PARTS))
    if not ours and folder.exists() and any(path.name[0] != "." for path in folder.iterdir()):
        raise MmptrackError(f"{folder} was not made by mmptrack, and would be replaced. Move or rename it.")
    if edited := edited_tables(folder, stamp := _stamp(folder), cameras):
        raise TablesEdited(edited, stamp)


def users_files(session_folder: Path) -> list[Path]:
    """What `annotations/` holds that no run would make again: tables changed by hand, and files of the user's own."""
    folder = session_folder / FOLDER
    stamp = _stamp(folder)
    own = _own(folder, stamp)
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and not fnmatchcase(path.name, _SCRATCH))
    added = [path for path in files if own.isdisjoint((path, *path.parents))]
    return edited_tables(folder, stamp, ()) + added


def _own(folder: Path, stamp: Stamp) -> set[Path]:
    return {folder / name for name in (*_OWN, *stamp.checksums)}


def _stamp(folder: Path) -> Stamp:
    """Also of a result that could not be migrated."""
    return version_1_stamp(folder) if (folder / VERSION_1_STAMP).exists() else read_stamp(folder / RAW)


def exchange(session_folder: Path, new: Path, previous: Path, cameras: Iterable[str]) -> None:
    """`new` becomes `annotations/`, and the last result `previous`, from where it can be put back after a kill."""
    folder = session_folder / FOLDER
    for path in filter(Path.is_file, new.rglob("*")):
        sync(path)
    with writing_lock(session_folder):
        if folder.exists():
            check_replaceable(session_folder, cameras)
            own = _own(folder, _stamp(folder))

            def ignored(parent: str, names: list[str]) -> list[str]:
                return [name for name in names if Path(parent, name) in own or fnmatchcase(name, _SCRATCH)]

            shutil.copytree(folder, new, True, ignored, link_or_copy, dirs_exist_ok=True)
            folder.rename(previous)
        new.rename(folder)
