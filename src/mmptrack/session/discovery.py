"""The cameras of a folder whose session.yaml lists none."""

from collections import Counter
from pathlib import Path

from mmptrack.documents import validate
from mmptrack.errors import MmptrackError
from mmptrack.session.description import CameraEntry, Description
from mmptrack.session.locate import DESCRIPTION, RECORDINGS, bag_folders_in, recordings_in
from mmptrack.session.readers.table import READERS, SUFFIXES, Found, reader_for


def discover_cameras(folder: Path) -> dict[str, CameraEntry]:
    """A recording of one camera gives it its name. Several in one recording are named after their topics."""
    paths = recordings_in(folder) + bag_folders_in(folder)
    found: Found = []
    for reader in READERS:
        if own := [path for path in paths if reader_for({"recording": path}) is reader]:
            found += reader.load().find_cameras(own)
    if not found:
        fault = f"{paths[0]} holds no pictures" if paths else f"it holds no {RECORDINGS}"
        raise MmptrackError(f"{folder} has no cameras: no {DESCRIPTION} lists any, and {fault}.")
    uses = Counter(name for _, cameras in found if len(cameras) > 1 for name in cameras)
    entries: dict[str, dict[str, str]] = {}
    for path, cameras in sorted(found, key=lambda each: paths.index(each[0])):
        for inner, keys in cameras.items():
            name = _stem(path) if len(cameras) == 1 else inner if uses[inner] == 1 else f"{_stem(path)}_{inner}"
            if name in entries:
                raise MmptrackError(
                    f"{folder}: {entries[name]['recording']} and {path.name} both name a camera {name}. Rename one."
                )
            entries[name] = {"recording": path.name, **keys}
    return validate(Description, {"cameras": entries}, folder).cameras


def _stem(path: Path) -> str:
    suffix = next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]
