"""An `annotations/` folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from mmptrack.annotations.automatic import Automatic
from mmptrack.documents import Document, read_json, read_yaml
from mmptrack.errors import MmptrackError
from mmptrack.session.calibration import Calibration, read_calibration
from mmptrack.settings import Settings

FORMAT_VERSION = 1
FOLDER = "annotations"


class Summary(Document):
    """`annotations.json`."""

    version: int = FORMAT_VERSION
    made_by: str
    run: str  # differs whenever the automatic result may differ
    fps: float
    first_frame: int
    end_frame: int  # one past the last annotated frame


@dataclass(frozen=True)
class Annotations:
    """The parts that only `annotate` writes. `tables` reads the CSV files, which follow the corrections."""

    folder: Path
    summary: Summary

    @cached_property
    def calibration(self) -> Calibration:
        return read_calibration(self.folder / "calibration.json")

    @cached_property
    def settings(self) -> Settings:
        return read_yaml(self.folder / "settings.yaml", Settings)

    @cached_property
    def automatic(self) -> Automatic:
        try:
            return Automatic.load(self.folder / "automatic")
        except (OSError, ValueError, EOFError) as error:
            raise MmptrackError(f"{self.folder} is damaged ({error}). Run `mmptrack annotate` again.") from error


def is_annotated(session_folder: Path) -> bool:
    return (session_folder / FOLDER / "annotations.json").is_file()


def open_annotations(session_folder: Path) -> Annotations:
    path = session_folder / FOLDER / "annotations.json"
    if not is_annotated(session_folder):
        raise MmptrackError(f"{session_folder} has no annotations. Run `mmptrack annotate` first.")
    return Annotations(path.parent, read_json(path, Summary))


def writing_lock(session_folder: Path) -> FileLock:
    """Held while `annotations/` is replaced, its CSV files are rewritten, or a correction is appended."""
    return FileLock(session_folder.resolve() / ".mmptrack.lock", is_singleton=True)
