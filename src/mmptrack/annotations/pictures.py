"""Which picture each frame's labels belong to, and streams that give no other.

Every command that shows labels on a picture reads it through these streams.
"""

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.annotations.summary import StoredCamera
from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.rows import Row, from_columns, row_dtype, spread_indices
from mmptrack.session.camera import Camera, ColorStream, DepthStream, Stream
from mmptrack.session.session import Session, open_session

_CHECKED_ON_OPENING = 16


class PictureRow(Row):  # type: ignore[misc]
    """The picture of one camera's labelled stream in one frame, and the depth picture that goes with it."""


PICTURE = row_dtype(
    PictureRow,
    frame="i4",
    camera="i4",  # in the result's order
    index="i8",  # in the recording
    time_s="f8",  # on the camera's own clock
    fingerprint="u8",  # UNKNOWN if no picture can be trusted to be this one
    depth_index="i8",  # -1 for none
    depth_fingerprint="u8",
)
UNKNOWN = 0


class RecordingsMissing(MmptrackError):
    """They cannot be opened, as after archiving."""


class RecordingChanged(MmptrackError):
    """It no longer holds the pictures that were labelled."""


def list_pictures(session: Session, spans: Sequence[Span], frames: NDArray[np.int64]) -> NDArray[PictureRow]:
    """By camera, then frame."""
    parts, timelines = [], [session.timeline.mended(span.mends) for span in spans]
    by_span = np.split(frames, np.searchsorted(frames, [span.frames.start for span in spans[1:]]))
    for number, (name, camera) in enumerate(session.cameras.items()):
        indices = np.concatenate([each.labelled[name][own] for each, own in zip(timelines, by_span, strict=True)])
        shown, indices, stream = frames[indices >= 0], indices[indices >= 0], camera.labelled
        identity = {"index": indices, "time_s": stream.times_s[indices], "fingerprint": stream.fingerprints(indices)}
        parts.append(from_columns(PICTURE, len(shown), frame=shown, camera=number, depth_index=-1, **identity))
        if camera.depth is not None:
            depth = np.concatenate([each.depth[name][own] for each, own in zip(timelines, by_span, strict=True)])
            note_depth(parts[-1], camera.depth, depth[np.isin(frames, shown)])
    return np.concatenate(parts)


def note_depth(pictures: NDArray[PictureRow], stream: DepthStream, indices: NDArray[np.integer]) -> None:
    """Fill in each row's depth picture."""
    pictures["depth_index"] = indices
    pictures["depth_fingerprint"][indices >= 0] = stream.fingerprints(indices[indices >= 0])


def _depth_pictures(pictures: NDArray[PictureRow]) -> NDArray[PictureRow]:
    rows = pictures[pictures["depth_index"] >= 0]
    rows["index"], rows["fingerprint"] = rows["depth_index"], rows["depth_fingerprint"]
    return rows


class Recordings:
    """The session as it is now, opened when a picture is first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.Lock()
        self._session: Session | None = None

    @property
    def session(self) -> Session:
        with self._lock:
            try:
                self._session = self._session or open_session(self.folder, quiet=True)
            except MmptrackError as error:
                raise RecordingsMissing(
                    f"The pictures of {self.folder} are needed, but its recordings cannot be opened. Restore them; "
                    f"`edit`, `evaluate` and `export --no-images` work without them. {error}"
                ) from error
            return self._session


class AnnotatedStream(Stream):
    """Has the lens that the labels were made with. `read` takes the recording's indices, and checks each picture."""

    def __init__(self, recordings: Recordings, camera: str, lens: Lens, pictures: NDArray[PictureRow]) -> None:
        self._recordings, self._camera, self.lens, self._pictures = recordings, camera, lens, pictures
        self.times_s, self.files = pictures["time_s"], ()

    @cached_property
    def _fingerprints(self) -> dict[int, int]:
        return dict(self._pictures[["index", "fingerprint"]].tolist())

    @cached_property
    def recorded(self) -> Stream:
        """The recording's own stream. Raises unless a few pictures from all over it are those that were labelled."""
        cameras, indices = self._recordings.session.cameras, self._pictures["index"]
        if self._camera not in cameras:
            raise self._changed("the session has no camera of that name")
        stream = self._stream_of(cameras[self._camera])
        same_size = (stream.lens.width, stream.lens.height) == (self.lens.width, self.lens.height)
        if not same_size or isinstance(stream, ColorStream) != isinstance(self, ColorStream):
            raise self._changed("its pictures are of another kind or size")
        if indices.max(initial=-1) >= len(stream):
            raise self._changed("it is shorter")
        for index in indices[spread_indices(len(indices), _CHECKED_ON_OPENING)].tolist():
            self._check(stream, index)
        return stream

    def _stream_of(self, camera: Camera) -> Stream:
        return camera.labelled

    def _check(self, stream: Stream, index: int) -> None:
        """A picture that was damaged since is no other picture: it is skipped like any damaged one."""
        if stream.fingerprints(np.array([index])).item() != self._fingerprints.get(index) and stream.is_whole(index):
            raise self._changed(f"picture {index} is not the one that was labelled")

    def _checked(self, index: int) -> Stream:
        self._check(self.recorded, index)
        return self.recorded

    def _changed(self, fault: str) -> RecordingChanged:
        return RecordingChanged(
            f"The recording of {self._camera} has changed since it was annotated: {fault}. Restore it and its entry in "
            f"session.yaml, or run `mmptrack annotate` on {self._recordings.folder} again; corrections are kept."
        )


class AnnotatedColor(AnnotatedStream, ColorStream):
    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        return cast(ColorStream, self._checked(index)).read(index, reduction)

    def jpeg(self, index: int) -> bytes | None:
        return cast(ColorStream, self._checked(index)).jpeg(index)


class AnnotatedDepth(AnnotatedStream, DepthStream):
    def read(self, index: int) -> NDArray[np.uint16] | None:
        return cast(DepthStream, self._checked(index)).read(index)


class DepthBesideColor(AnnotatedDepth):
    def _stream_of(self, camera: Camera) -> Stream:
        return camera.leading

    def _changed(self, fault: str) -> RecordingChanged:
        return super()._changed(f"in its depth, {fault}")


def annotated_camera(recordings: Recordings, name: str, stored: StoredCamera, pictures: NDArray[PictureRow]) -> Camera:
    """The camera as it was annotated."""
    color = AnnotatedColor(recordings, name, stored.color_lens, pictures) if stored.color_lens else None
    depth = None
    if stored.depth_lens and stored.depth_unit_m:
        kind, own = (DepthBesideColor, _depth_pictures(pictures)) if color else (AnnotatedDepth, pictures)
        depth = kind(recordings, name, stored.depth_lens, own)
        depth.unit_m = stored.depth_unit_m
    return Camera(name, depth, color, np.array(stored.color_from_depth))


def check_recording(camera: Camera) -> Stream:
    """For an `annotated_camera`, before any long work: raises unless its pictures are at hand and unchanged."""
    return cast(AnnotatedStream, camera.labelled).recorded
