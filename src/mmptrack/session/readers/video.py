"""Reader for video files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.session.camera import ColorStream, DepthStream, Stream, placeholder_lens
from mmptrack.session.readers.decoding import DamagedPicture, check_limits, check_size
from mmptrack.session.readers.video_track import VideoTrack


class _Video(Stream):
    def __init__(self, path: Path, lens: Lens | None, track_index: int | None = None) -> None:
        self._track = VideoTrack(path, track_index)
        self.times_s, self.files, self.stated_fps = self._track.times_s, (path,), self._track.fps
        self.lens = lens or placeholder_lens(*self._track.size)
        try:
            check_size(*self._track.size, self.lens)
            check_limits(*self._track.size)
        except DamagedPicture as fault:
            remedy = "In session.yaml, give the intrinsics of this size" if lens else "Convert it to such a size"
            raise MmptrackError(f"{path} {fault}. {remedy}.") from fault

    def _read(self, index: int, pixel_format: str, reduction: int = 1) -> NDArray | None:
        try:
            return self._track.picture(index, pixel_format, self.lens, reduction)
        except DamagedPicture as damage:
            self.skip(index, f"{self._track.path}: picture {index} {damage}")
            return None


class VideoColor(_Video, ColorStream):
    def __init__(self, path: Path, lens: Lens | None, track_index: int | None = None) -> None:
        super().__init__(path, lens, track_index)
        self.key_pictures = self._track.key_pictures

    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        return self._read(index, "bgr24", reduction)

    def signatures(self, indices: NDArray[np.integer]) -> NDArray[np.int64]:
        return self._track.signatures[indices]


class VideoDepth(_Video, DepthStream):
    """Depth that was compressed without loss, as by FFV1."""

    def __init__(self, path: Path, lens: Lens, unit_m: float, track_index: int | None = None) -> None:
        super().__init__(path, lens, track_index)
        self.unit_m = unit_m
        if not (self._track.pixel_format or "").startswith("gray16"):
            raise MmptrackError(
                f"{path} stores depth as {self._track.pixel_format}, which has lost the distances. "
                "Depth must be 16-bit grey: use the original recording, 16-bit PNG files, or FFV1 video."
            )

    def read(self, index: int) -> NDArray[np.uint16] | None:
        return self._read(index, "gray16le")
