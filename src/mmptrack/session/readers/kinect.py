"""Reader for the Matroska files of an Azure Kinect or Orbbec Femto. It needs no SDK."""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.files import read_text
from mmptrack.geometry.lens import Lens
from mmptrack.jit import bare_kernel
from mmptrack.session.camera import (
    EARLIEST_DATE_S,
    HOST_CLOCK,
    WIRED_CLOCK,
    Camera,
    ColorStream,
    DepthStream,
    Device,
    Stream,
)
from mmptrack.session.description import CameraEntry
from mmptrack.session.problems import Problem, Severity, cut_short, unreadable
from mmptrack.session.readers.decoding import DamagedPicture, check_length, decode_jpeg, decode_raw_color, whole_jpeg
from mmptrack.session.readers.kinect_calibration import (
    COLOR_MODES,
    DEPTH_MODES,
    KinectCalibration,
    Mode,
    parse_kinect_calibration,
)
from mmptrack.session.readers.matroska import Blocks, MatroskaIndex, index_matroska
from mmptrack.session.readers.signatures import raw_signatures
from mmptrack.session.readers.table import Found
from mmptrack.session.readers.video import VideoColor, VideoDepth
from mmptrack.session.readers.video_track import open_container

_IMU_SAMPLE = np.dtype([("time_ns", "<u8"), ("acceleration", "<f4", 3), ("", "V20")])
_IMU_SAMPLES = 200
_RAW_COLOR = {"nv12": "NV12", "yuyv422": "YUY2", "bgra": "BGRA"}


class _Depth(DepthStream):
    unit_m = 0.001

    def __init__(self, blocks: Blocks, lens: Lens, big_endian: bool) -> None:
        self._blocks, self.lens, self._swapped = blocks, lens, big_endian != (sys.byteorder == "big")

    def read(self, index: int) -> NDArray[np.uint16] | None:
        data = self._blocks.read(index)
        try:
            check_length(data, 2 * self.lens.width * self.lens.height)
        except DamagedPicture as damage:
            self.skip(index, f"{self._blocks.path}: depth picture {index} {damage}")
            return None
        depth = data.view(np.uint16)
        if self._swapped:
            _swap_bytes(depth)
        return depth.reshape(self.lens.height, self.lens.width)

    def is_whole(self, index: int) -> bool:
        return self._blocks.sizes[index] == 2 * self.lens.width * self.lens.height or super().is_whole(index)


@bare_kernel
def _swap_bytes(values: NDArray[np.uint16]) -> None:
    """NumPy's own `byteswap` uses no vector instructions."""
    for n in range(len(values)):
        values[n] = values[n] << 8 | values[n] >> 8


class _Color(ColorStream):
    def __init__(self, blocks: Blocks, lens: Lens, layout: str) -> None:
        self._blocks, self.lens, self._layout = blocks, lens, layout

    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        try:
            if self._layout == "MJPG":
                return decode_jpeg(self._blocks.read(index), self.lens, reduction)
            return decode_raw_color(self._blocks.read(index), self._layout, self.lens, reduction)
        except DamagedPicture as damage:
            self.skip(index, f"{self._blocks.path}: colour picture {index} {damage}")
            return None

    def signatures(self, indices: NDArray[np.integer]) -> NDArray[np.int64]:
        offsets, sizes = self._blocks.offsets[indices], self._blocks.sizes[indices]
        return sizes if self._layout == "MJPG" else raw_signatures(self._blocks.path, offsets, sizes)

    def jpeg(self, index: int) -> bytes | None:
        return whole_jpeg(self._blocks.read(index).tobytes(), self.lens) if self._layout == "MJPG" else None


def find_cameras(paths: list[Path]) -> Found:
    return [(path, {path.stem: {}}) for path in paths]


def open_camera(name: str, entry: CameraEntry, paths: dict[str, Path], fps: float | None, where: str) -> Camera:
    return open_kinect(name, paths["recording"], paths.get("device_calibration"))


def open_kinect(name: str, path: Path, calibration_path: Path | None = None) -> Camera:
    """`calibration_path` stands in for the factory calibration that the file normally carries."""
    with open_container(path) as container:
        tracks = {role: _find_track(container, role) for role in ("DEPTH", "COLOR", "IMU")}
        if not (tracks["DEPTH"] or tracks["COLOR"]) and _find_track(container, "IR"):
            raise MmptrackError(
                f"{path} holds only infrared pictures, as a Kinect records them in PASSIVE_IR mode with colour off. "
                "Record in a depth mode, such as NFOV_UNBINNED, or move the file away."
            )
        if "matroska" not in container.format.name or not (tracks["DEPTH"] or tracks["COLOR"]):
            raise MmptrackError(
                f"{path} is not a Kinect recording: it has no track named DEPTH or COLOR. If it is an ordinary "
                "video, describe it in session.yaml under `color:`, with `color_intrinsics:`; else move it away."
            )
        calibration = _calibration(container, path, calibration_path)
        index = index_matroska(path)
        if len(index.tracks) != len(container.streams) - len(container.streams.attachments):
            raise MmptrackError(f"{path} has a damaged list of tracks. Copy it from the recorder again.")
        filled = {role: track for role, track in tracks.items() if track and len(index.tracks[track.index].ticks)}
        if not filled.keys() - {"IMU"}:
            raise MmptrackError(f"{path} holds no complete picture. Copy or record it again, or leave the camera out.")

        tags = container.metadata
        tick_s = _tick_s(index)
        imu_ticks, imu = _first_imu_samples(container, filled.get("IMU"))
        start_s = _start_s(tags, path, imu_ticks * tick_s, imu)
        color, color_mode = _open_color(filled.get("COLOR"), index, calibration, path)
        depth, depth_mode = _open_depth(filled.get("DEPTH"), index, calibration, path)
        role = tags.get("K4A_WIRED_SYNC_MODE", "standalone").lower()
        delay_s = _tag_s(tags, "K4A_SUBORDINATE_DELAY_NS", path)
        streams: list[tuple[Stream | None, str, float]] = [
            (color, "COLOR", delay_s),
            (depth, "DEPTH", delay_s + _tag_s(tags, "K4A_DEPTH_DELAY_NS", path)),
        ]
        for stream, key, stream_delay_s in streams:
            if stream is not None:
                times_s = index.tracks[filled[key].index].ticks * tick_s
                if isinstance(stream, VideoDepth | VideoColor):  # a codec may store pictures out of order
                    times_s = stream.times_s + times_s.min()
                stream.times_s = times_s + (start_s or 0.0)
                stream.files, stream.delay_s = (path,), stream_delay_s
                stream.stated_fps = float(filled[key].average_rate or 0) or None

        return Camera(
            name,
            depth,
            color,
            calibration.color_from_depth if depth and color else np.eye(4),
            serial=tags.get("K4A_DEVICE_SERIAL_NUMBER") or calibration.serial,
            clock=_clock(name, role, start_s),
            device=Device(depth_mode, color_mode, role, tags.get("K4A_COLOR_FIRMWARE_VERSION")),
            up_in_depth=calibration.up_in_depth(imu["acceleration"].mean(axis=0)) if depth and len(imu) else None,
            problems=(
                *_file_problems(path, index, tick_s, container.duration, start_s is None and role != "standalone"),
                *(
                    Problem(Severity.LOST, f"{path} has a {key} track without pictures", "Check power and USB cables.")
                    for key in ("DEPTH", "COLOR")
                    if tracks[key] and key not in filled
                ),
            ),
        )


def _clock(name: str, role: str, start_s: float | None) -> str:
    """A Kinect's clock starts with the master's first pulse. A Femto's, wired or not, is set from its computer's."""
    if start_s is not None and start_s > EARLIEST_DATE_S:
        return HOST_CLOCK
    return WIRED_CLOCK if role in ("master", "subordinate") and start_s is not None else f"the clock of {name}"


def _find_track(container: Any, role: str) -> Any:
    """By name: any track may be absent, and infrared looks just like depth."""
    named = (track for track in container.streams if track.metadata.get("title") == role)
    tagged = (track for track in container.streams if f"K4A_{role}_TRACK" in track.metadata)
    return next(itertools.chain(named, tagged), None)


def _calibration(container: Any, path: Path, calibration_path: Path | None) -> KinectCalibration:
    if calibration_path and calibration_path.suffix.lower() == ".mkv":
        with open_container(calibration_path) as other:
            return _calibration(other, calibration_path, None)
    if calibration_path:
        return parse_kinect_calibration(read_text(calibration_path, 2**20), calibration_path)
    for attachment in container.streams.attachments:
        if attachment.metadata.get("filename") == "calibration.json" or "K4A_CALIBRATION_FILE" in attachment.metadata:
            return parse_kinect_calibration(
                attachment.data.decode("utf-8-sig", "replace"), f"The calibration in {path}"
            )
    raise MmptrackError(
        f"{path} lacks the device's factory calibration. In session.yaml, give the camera `device_calibration:` "
        "with that device's JSON file, or with another recording made by it."
    )


def _mode(track: Any, modes: dict[str, Mode], path: Path) -> str:
    """The image size tells the mode even where the tag is absent."""
    width, height = track.codec_context.width, track.codec_context.height
    for name, mode in modes.items():
        if (mode.width, mode.height) == (width, height):
            return name
    raise MmptrackError(
        f"{path} has pictures of {width} x {height}, which is no Kinect mode ({', '.join(modes)}). "
        "Use the file as it was recorded, or describe its pictures and intrinsics in session.yaml."
    )


def _open_depth(
    track: Any, index: MatroskaIndex, calibration: KinectCalibration, path: Path
) -> tuple[DepthStream | None, str | None]:
    if track is None:
        return None, None
    mode = _mode(track, DEPTH_MODES, path)
    lens = calibration.depth_lens(mode)
    if track.codec_context.name != "rawvideo":
        return VideoDepth(path, lens, _Depth.unit_m, track.index), mode
    # Pre-release recorders stored little-endian depth and called it YUY2.
    return _Depth(index.tracks[track.index], lens, track.codec_context.pix_fmt not in ("yuyv422", "gray16le")), mode


def _open_color(
    track: Any, index: MatroskaIndex, calibration: KinectCalibration, path: Path
) -> tuple[ColorStream | None, str | None]:
    if track is None:
        return None, None
    mode = _mode(track, COLOR_MODES, path)
    lens, codec = calibration.color_lens(mode), track.codec_context
    layout = {"mjpeg": "MJPG", "rawvideo": _RAW_COLOR.get(codec.pix_fmt)}.get(codec.name)
    if layout is None:
        return VideoColor(path, lens, track.index), f"{codec.name.upper()}_{mode}"
    return _Color(index.tracks[track.index], lens, layout), f"{layout}_{mode}"


def _tick_s(index: MatroskaIndex) -> float:
    """A crashed recorder leaves microseconds that look like milliseconds; a file remuxed by FFmpeg has true ones."""
    tick_s = (index.tick_ns or 10**6) / 1e9
    steps = [np.median(np.diff(track.ticks)) for track in index.tracks if len(track.ticks) > 1]
    mistaken = max(steps) * tick_s > 2 if steps else index.tick_ns is None
    return 1e-6 if mistaken and tick_s == 1e-3 else tick_s


def _tag_s(tags: dict[str, str], key: str, path: Path) -> float:
    try:
        return int(tags.get(key, "0")[:24]) // 1000 / 1e6
    except ValueError as error:
        raise MmptrackError(f"{path}: the tag {key} is not a number. Copy the file from the recorder again.") from error


def _first_imu_samples(container: Any, track: Any) -> tuple[int, NDArray[np.void]]:
    """The file time of the first, and the samples."""
    packets = itertools.islice(container.demux(track), _IMU_SAMPLES) if track else ()
    whole = [packet for packet in packets if packet.size == _IMU_SAMPLE.itemsize]
    return (whole[0].pts or 0) if whole else 0, np.frombuffer(b"".join(map(bytes, whole)), _IMU_SAMPLE)


def _start_s(tags: dict[str, str], path: Path, imu_file_time_s: float, imu: NDArray[np.void]) -> float | None:
    """The device time of file time 0. A crash loses the tag, but IMU samples carry device times of their own."""
    if "K4A_START_OFFSET_NS" in tags:
        return _tag_s(tags, "K4A_START_OFFSET_NS", path)
    return int(imu["time_ns"][0]) // 1000 / 1e6 - imu_file_time_s if len(imu) else None


def _file_problems(
    path: Path, index: MatroskaIndex, tick_s: float, duration_us: int | None, start_lost: bool
) -> Iterator[Problem]:
    last_s = max(track.ticks.max(initial=0) for track in index.tracks) * tick_s
    lacking_s = duration_us / 1e6 - last_s if duration_us else 0.0
    # A recorder that flushed before it crashed leaves the duration of that moment.
    if index.tick_ns != round(tick_s * 1e9) or lacking_s < -0.1:
        yield Problem(
            Severity.LOST,
            f"{path} was never closed, and its first {last_s:.1f} s are used",
            "The recorder crashed or was killed, which loses about the last 2 s.",
        )
    elif index.missing_bytes or lacking_s > 0.5:
        whole = f" of {last_s + lacking_s:.1f} s" if lacking_s > 0 else ""
        yield cut_short(path, f"{last_s:.1f} s{whole}")
    elif index.unreadable_bytes:
        yield unreadable(path, index.unreadable_bytes)
    if start_lost:
        yield Problem(
            Severity.WRONG,
            f"{path} has lost its start time, and with it the clock that it shared with the other cameras",
            "Such a camera needs a `time_offset_s`, which `mmptrack inspect` estimates.",
        )
