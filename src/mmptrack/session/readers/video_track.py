"""Decoding video: any picture exactly, and the following ones cheaply."""

import contextlib
import itertools
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.session.fields import MAX_IMAGE_SIDE
from mmptrack.session.readers.decoding import DamagedPicture, check_size, reduced_size
from mmptrack.session.readers.index_cache import cached_index
from mmptrack.session.readers.signatures import video_signatures

_FORMATS = "matroska,mov,avi,mpegts,mpeg,flv,asf,ogg,nut,mxf,h264,hevc,mjpeg,yuv4mpegpipe,dhav"
_UNTIMED_FORMATS = {"avi", "h264", "hevc"}
_NO_STAMP = -(2**63)
# Before version 19, which needs Python 3.12, PyAV refuses a file whose tags are not UTF-8 unless it is told not to.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}


def open_container(path: Path) -> Any:
    """Only formats that hold their own pictures: a playlist could name any other file or address."""
    options = {"format_whitelist": _FORMATS, "max_pixels": str(MAX_IMAGE_SIDE**2)}
    try:
        return av.open(str(path.absolute()), options=options, **_ANY_TAGS)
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
            codec = track.codec_context
            self.track_index, self.size, self.pixel_format = track.index, (codec.width, codec.height), codec.pix_fmt
            self.fps = float(track.guessed_rate or track.average_rate or 25)
            packets = cached_index(path, f"packets {track.index}", lambda: _list_packets(container, track))
            tick_s = float(track.time_base)
            # AVI and bare streams keep no times, and FFmpeg's guesses are wrong once pictures are reordered.
            guessed = container.format.name in _UNTIMED_FORMATS and codec.has_b_frames
        stamps, is_key, is_shown = packets[:, 0], packets[:, 2] > 0, packets[:, 3] > 0
        if not is_key.any() or not is_shown.any():
            raise MmptrackError(f"{path} holds no complete picture. Copy or record it again.")
        self.has_times = not guessed and _NO_STAMP not in stamps and len(np.unique(stamps)) == len(stamps)
        order = stamps if self.has_times else np.arange(len(stamps))
        self.shown = np.sort(order[is_shown])
        in_order = packets[is_shown][np.argsort(order[is_shown])]
        self.signatures = video_signatures(in_order[:, 4], in_order[:, 2] > 0, self.size[0] * self.size[1])
        self.times_s = (self.shown - self.shown[0]) * (tick_s if self.has_times else 1 / self.fps)
        self.keys: list[tuple[int, int]] = [(stamp, offset) for stamp, offset in packets[is_key, :2].tolist()]
        self.key_pictures = np.searchsorted(self.shown, order[is_key])
        self._idle: list[_Decoder] = []
        self._lock = threading.Lock()

    def key_before(self, index: int) -> int:
        return max(0, int(np.searchsorted(self.key_pictures, index, "right")) - 1)

    def picture(self, index: int, pixel_format: str, lens: Lens, reduction: int = 1) -> NDArray[Any]:
        decoder = self._take_decoder(index)
        try:
            frame = decoder.frame(index)
            check_size(frame.width, frame.height, lens)
            size = reduced_size(lens, reduction)
            converted = decoder.reformatter.reformat(frame, *size, pixel_format, interpolation="AREA")
            return np.array(converted.to_ndarray(), order="C")
        finally:
            with self._lock:
                self._idle.append(decoder)

    def _take_decoder(self, index: int) -> "_Decoder":
        """The one nearest behind, or else this thread's last, so that no thread breaks the run of another."""
        with self._lock:
            near = sorted((idle for idle in self._idle if idle.is_near(index)), key=lambda idle: -idle.index)
            own = [idle for idle in self._idle if idle.thread is threading.current_thread()]
            abandoned = [idle for idle in self._idle if not idle.thread.is_alive()]
            decoder = next(iter(near + own + abandoned), None)
            if decoder:
                self._idle.remove(decoder)
        decoder = decoder or _Decoder(self)
        decoder.thread = threading.current_thread()
        return decoder


def _identity(packet: Any) -> tuple[int, int]:
    return _NO_STAMP if packet.pts is None else packet.pts, packet.pos or 0


def _packets(container: Any, track_index: int) -> Iterator[Any]:
    """Up to the end, or to where the file was cut."""
    with contextlib.suppress(av.InvalidDataError, av.EOFError):
        yield from (packet for packet in container.demux(container.streams[track_index]) if packet.size)


def _list_packets(container: Any, track: Any) -> NDArray[np.int64]:
    packets = _packets(container, track.index)
    rows = ((*_identity(each), each.is_keyframe, not each.is_discard, each.size) for each in packets)
    return np.fromiter(rows, np.dtype((np.int64, 5)))


class _Decoder:
    """Stands at one picture of a track."""

    def __init__(self, track: VideoTrack) -> None:
        self._track = weakref.proxy(track)  # without a cycle, the file closes as soon as the session is let go
        self._container = open_container(track.path)
        self._frames: Iterator[tuple[int, Any]] | None = None
        self._frame: Any = None
        self.index = -1
        self.thread = threading.current_thread()
        self.reformatter = VideoReformatter()

    def is_near(self, index: int) -> bool:
        """Whether decoding on is no more work than starting again at a key frame."""
        key_picture = self._track.key_pictures[self._track.key_before(index)]
        return self._frames is not None and key_picture - 1 <= self.index <= index

    def frame(self, index: int) -> Any:
        if self._frames is None or not self.is_near(index):
            self._frames, self.index = self._start(self._track.key_before(index)), -1
        while self.index < index:
            self.index, self._frame = next(self._frames, (len(self._track.shown), None))
        if self.index != index:
            raise DamagedPicture("is damaged")
        return self._frame

    def _start(self, key: int) -> Iterator[tuple[int, Any]]:
        track = self._track
        lead = key if track.has_times else max(0, key - 1)
        packets = self._seek(lead)
        codec = self._container.streams[track.track_index].codec_context
        if track.has_times:
            return _numbered_by_time(track, codec, packets)
        return _numbered_by_count(codec, packets, *track.key_pictures[[lead, key]].tolist())

    def _seek(self, key: int) -> Iterator[Any]:
        """The packets from a key frame on. Some formats land late or cannot seek, so each landing is checked."""
        track = self._track
        _, offset = track.keys[key]
        for earlier in (key, key - 1, key - 4, None):
            if earlier is None:
                self._container = open_container(track.path)
            elif earlier < 0 or not self._try_seek(track.keys[earlier][0]):
                continue
            packets = _packets(self._container, track.track_index)
            for packet in packets:
                stamp, at = _identity(packet)
                if stamp == track.keys[key][0] if track.has_times else at == offset:
                    return itertools.chain([packet], packets)
                if at > offset > 0:
                    break
        return iter(())

    def _try_seek(self, stamp: int) -> bool:
        with contextlib.suppress(av.FFmpegError):
            if stamp != _NO_STAMP:
                self._container.seek(stamp, stream=self._container.streams[self._track.track_index])
                return True
        return False


def _decode(codec: Any, packet: Any) -> list[Any] | None:
    if not codec.is_open:
        codec.thread_count = 1  # the callers are already parallel
    try:
        return codec.decode(packet)
    except av.FFmpegError:
        return None


def _numbered_by_time(track: VideoTrack, codec: Any, packets: Iterator[Any]) -> Iterator[tuple[int, Any]]:
    """Damage spoils the pictures up to the next key frame, although the decoder delivers them without a word."""
    spoiled = set()
    for packet in itertools.chain(packets, [None]):
        frames = _decode(codec, packet)
        if frames is None and packet is not None:
            spoiled.add(track.key_before(int(np.searchsorted(track.shown, packet.pts))))
        for frame in frames or ():
            index = int(np.searchsorted(track.shown, frame.pts or 0))
            if frame.is_corrupt:
                spoiled.add(track.key_before(index))
            if frame.pts in track.shown[index : index + 1] and not (spoiled and track.key_before(index) in spoiled):
                yield index, frame


def _numbered_by_count(codec: Any, packets: Iterator[Any], number: int, first: int) -> Iterator[tuple[int, Any]]:
    """From the key frame `first` to any damage. `packets` begin at `number`, early enough to miss no picture."""
    counted = itertools.count(first)
    for packet_number, packet in enumerate(itertools.chain(packets, [None]), number):
        if packet is not None:
            packet.pts = packet_number
        frames = _decode(codec, packet)
        if (frames is None or any(frame.is_corrupt for frame in frames)) and packet_number >= first:
            return
        yield from ((next(counted), frame) for frame in frames or () if frame.pts is None or frame.pts >= first)
