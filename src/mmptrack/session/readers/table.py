"""Every reader. A module is imported only when it is needed, so a session pays only for the libraries that it uses."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Found = list[tuple[Path, dict[str, dict[str, str]]]]
"""Each recording, with its cameras by name, and the keys that each needs in session.yaml beside `recording`."""


@dataclass(frozen=True)
class Reader:
    """Its module has `open_camera(name, entry, paths, fps, where)`, and with suffixes, `find_cameras(paths)`."""

    module: str
    keys: tuple[str, ...]  # it reads a camera that has one of these
    suffixes: tuple[str, ...] = ()  # of the recordings that need no session.yaml
    starts: tuple[bytes, ...] = ()  # of such a file under another name

    def load(self) -> Any:
        return importlib.import_module(f"mmptrack.session.readers.{self.module}")


KINECT = Reader("kinect", ("recording",), (".mkv",))
BAGS = Reader(
    "bags.cameras",
    ("recording",),
    (".bag", ".bag.active", ".db3", ".db3.zstd", ".mcap", ".mcap.zstd"),
    (b"#ROSBAG", b"SQLite format", b"\x89MCAP"),
)
READERS = (KINECT, BAGS, Reader("described", ("depth", "color")), Reader("detections", ("detections",)))
SUFFIXES = tuple(suffix for reader in READERS for suffix in reader.suffixes)


def reader_for(paths: Mapping[str, Path]) -> Reader:
    """`paths` has the file of each key of a camera that names one."""
    readers = [reader for reader in READERS if paths.keys() & reader.keys]
    if (recording := paths.get("recording")) is None:
        return readers[0]
    if recording.is_dir():
        return BAGS
    if named := [reader for reader in readers if recording.name.lower().endswith(reader.suffixes)]:
        return named[0]
    with recording.open("rb") as file:
        start = file.read(16)
    return next((reader for reader in readers if start.startswith(reader.starts)), readers[0])
