"""Reader for video files: any picture exactly, and the following ones cheaply."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.session.camera import ColorStream, DepthStream
from mmptrack.session.decoding import DamagedPicture, check_size, reduce
from mmptrack.session.fields import MAX_IMAGE_SIDE
from mmptrack.session.index_cache import cached_index

_FORMATS = "matroska,mov,avi,mpegts,mpeg,flv,asf,ogg,nut,mxf,h264,hevc,mjpeg,yuv4mpegpipe,dhav"
_MAX_DECODERS = min(os.cpu_count() or 1, 32) + 2


def open_container(path: Path) -> Any:
    """Only formats that hold their own pictures: a playlist could name any other file or address."""
    options = {"format_whitelist": _FORMATS, "max_pixels": str(MAX_IMAGE_SIDE**2)}
    try:
        return av.open(str(path.absolute()), options=options, metadata_errors="replace")
    except av.FFmpegError as error:
        raise MmptrackError(
            f"Cannot read {path} as a recording ({error.strerror}). Is it the right file, and was it copied whole?"
        ) from error


class VideoTrack:
    """The pictures of one track, numbered in the order in which they are shown."""

    def __init__(self, path: Path, track_index: int | None = None) -> None:
        self.path = path
        with open_container(path) as container:
            track = container.streams.best("video") if track_index is None else container.streams[track_index]
            if track is None or track.codec_context is None:
                raise MmptrackError(f"{path} holds no video that can be decoded. Convert it to H.264 in an MP4 file.")
            self.track_index, self.size, self.pixel_format = track.index, (track.width, track.height), track.pix_fmt
            self.fps = float(track.average_rate or track.guessed_rate or 0) or None
            packets = cached_index(path, f"video {track.index}", lambda: _list_packets(container, track))
            tick_s = float(track.time_base)
        self.stamps, self.packet_offsets, is_key, is_shown, has_stamp = packets.T
        self.key_packets = np.union1d([0], np.flatnonzero(is_key))
        self.has_times = bool(has_stamp.all()) and len(np.unique(self.stamps)) == len(packets)
        order = np.argsort(self.stamps, kind="stable") if self.has_times else np.arange(len(packets))
        self.packet_of_picture = order[is_shown[order] > 0]
        if not len(self.packet_of_picture):
            raise MmptrackError(f"{path} holds no complete picture. Copy or record it again.")
        shown = self.stamps[self.packet_of_picture]
        self.times_s = (shown - shown[0]) * tick_s if self.has_times else np.arange(len(shown)) / (self.fps or 25)
        self._idle: list[_Decoder] = []
        self._lock = threading.Lock()

    def frame(self, index: int) -> Any:
        """Continues with the idle decoder that is nearest behind, so that each thread keeps its own run."""
        with self._lock:
            behind = [decoder for decoder in self._idle if decoder.can_reach(index)]
            decoder = max(behind, key=lambda decoder: decoder.last, default=None)
            if decoder is None and len(self._idle) >= _MAX_DECODERS:
                decoder = self._idle[0]
            if decoder is not None:
                self._idle.remove(decoder)
        decoder = decoder or _Decoder(self)
        try:
            return decoder.frame(index)
        finally:
            with self._lock:
                self._idle.append(decoder)


def _list_packets(container: Any, track: Any) -> NDArray[np.int64]:
    rows = (
        (packet.pts or 0, packet.pos or 0, packet.is_keyframe, not packet.is_discard, packet.pts is not None)
        for packet in container.demux(track)
        if packet.size
    )
    return np.fromiter(rows, (np.int64, 5))


class _Decoder:
    def __init__(self, track: VideoTrack) -> None:
        self._track = track
        self._container = open_container(track.path)
        self._frames: Iterator[tuple[int, Any]] = iter(())
        self.last, self._last_frame = -1, None

    def can_reach(self, index: int) -> bool:
        return self._last_frame is not None and self._key_picture(index) - 8 <= self.last <= index

    def _key_picture(self, index: int) -> int:
        track = self._track
        return int(track.key_packets[np.searchsorted(track.key_packets, index, "right") - 1])

    def frame(self, index: int) -> Any:
        track = self._track
        if not self.can_reach(index):
            stream = self._container.streams[track.track_index]
            self._container.seek(int(track.stamps[self._key_picture(index)]), stream=stream)
            stamps = track.stamps[track.packet_of_picture]
            self._frames = ((int(np.searchsorted(stamps, f.pts)), f) for f in self._container.decode(stream))
            self.last = -1
        while self.last < index:
            self.last, self._last_frame = next(self._frames, (len(track.times_s), None))
        if self.last != index:
            raise DamagedPicture("cannot be decoded")
        return self._last_frame


class VideoColor(ColorStream):
    def __init__(self, track: VideoTrack, lens: Lens) -> None:
        self._track, self.lens = track, lens
        self.times_s, self.files, self.stated_fps = track.times_s, (track.path,), track.fps

    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        try:
            frame = self._track.frame(index)
            check_size(frame.width, frame.height, self.lens)
        except DamagedPicture as damage:
            return self.skip(index, f"{self._track.path}: picture {index} {damage}")
        return reduce(np.ascontiguousarray(frame.to_ndarray(format="bgr24")), self.lens, reduction)


class VideoDepth(DepthStream):
    """Depth that was compressed without loss, as by FFV1."""

    def __init__(self, track: VideoTrack, lens: Lens, unit_m: float) -> None:
        if not (track.pixel_format or "").startswith("gray16"):
            raise MmptrackError(
                f"{track.path} stores depth as {track.pixel_format}, which has lost the distances. "
                "Depth must be 16-bit grey: use the original recording, 16-bit PNG files, or FFV1 video."
            )
        self._track, self.lens, self.unit_m = track, lens, unit_m
        self.times_s, self.files, self.stated_fps = track.times_s, (track.path,), track.fps

    def read(self, index: int) -> NDArray[np.uint16] | None:
        try:
            frame = self._track.frame(index)
            check_size(frame.width, frame.height, self.lens)
        except DamagedPicture as damage:
            return self.skip(index, f"{self._track.path}: depth picture {index} {damage}")
        return np.array(frame.to_ndarray(), np.uint16)


def open_video(path: Path, lens: Lens, where: str) -> VideoTrack:
    track = VideoTrack(path)
    try:
        check_size(*track.size, lens)
    except DamagedPicture as fault:
        raise MmptrackError(f"{where}: {path} {fault}. Give the intrinsics of this image size.") from fault
    return track
