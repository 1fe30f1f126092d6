"""What a source of observations must do."""

from typing import Protocol

from mmptrack.appearance.features import Appearance
from mmptrack.observations.observations import Observations


class Source(Protocol):
    """Finds people in a recording, a chunk of frames at a time."""

    @property
    def key(self) -> str:
        """Differs whenever the observations may, and is the same on every machine. Chunks are reused under it."""

    @property
    def chunks(self) -> list[range]:
        """The runs of frames that have anything to observe, in order."""

    @property
    def appearance(self) -> Appearance:
        """How its descriptors are compared."""

    def prepare(self, workers: int | None) -> None:
        """Work that all chunks share. It is skipped if they are all finished."""

    def observe(self, frames: range) -> Observations:
        """One chunk. It is called from several threads, and its result depends on nothing but the frames."""
