"""A camera made of the folders and videos that `session.yaml` describes."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.rows import spread_indices
from mmptrack.session.camera import START_CLOCK, TIMESTAMPS_CLOCK, Camera, ColorStream, DepthStream, Stream
from mmptrack.session.description import CameraEntry
from mmptrack.session.fields import pose_of
from mmptrack.session.problems import Problem, Severity
from mmptrack.session.readers.images import Folder, FolderColor, FolderDepth
from mmptrack.session.readers.timestamps import read_timestamps

_PLAUSIBLE_DEPTH_M = (0.15, 25.0)
_DEPTH_SAMPLES = 5


def open_camera(name: str, entry: CameraEntry, paths: dict[str, Path], fps: float | None, where: str) -> Camera:
    """`paths` has the file of each key of the entry that names one; `where` names the entry in messages."""
    depth = color = None
    if entry.depth_intrinsics:
        depth = _open_depth(paths["depth"], entry.depth_intrinsics.lens, entry.depth_unit_m)
        check_unit(depth, depth.unit_m, where)
    intrinsics = entry.color_intrinsics or entry.depth_intrinsics
    if entry.color:
        color = _open_color(paths["color"], intrinsics.lens if intrinsics else None)
    streams: dict[str, Stream] = {
        key: stream for key, stream in (("depth", depth), ("color", color)) if stream is not None
    }
    if "timestamps" in paths:
        _time_by_files(streams, paths, where)
    elif "color_timestamps" in paths:
        raise MmptrackError(f"{where}: color_timestamps needs timestamps for the depth pictures too.")
    else:
        _time_from_start(streams, entry.fps, fps, where)
    return Camera(
        name,
        depth,
        color,
        pose_of(entry.color_from_depth) if entry.color_from_depth else np.eye(4),
        clock=TIMESTAMPS_CLOCK if "timestamps" in paths else START_CLOCK,
        problems=tuple(
            problem for stream in streams.values() for problem in _name_problems(stream, "timestamps" in paths)
        ),
        lens_known=intrinsics is not None,
    )


def _name_problems(stream: Stream, has_times: bool) -> Iterator[Problem]:
    if not isinstance(stream, Folder):
        return
    if stream.strays:
        yield Problem(
            Severity.LOST,
            f"{stream.folder}: left out {', '.join(stream.strays[:3])}{' and more' * (len(stream.strays) > 3)}, "
            f"not named like {stream.names[0]} and the other pictures",
            "Rename any that is a frame.",
        )
    if not has_times and (index := stream.first_after_gap()):
        yield Problem(
            Severity.WRONG,
            f"{stream.folder}: the numbers skip from {stream.names[index - 1]} to {stream.names[index]}",
            "If pictures were lost there, all later ones count as too early: give the camera `timestamps`.",
        )


def _open_depth(path: Path, lens: Lens, unit_m: float) -> DepthStream:
    if path.is_dir():
        return FolderDepth(path, lens, unit_m)
    from mmptrack.session.readers.video import VideoDepth  # PyAV is slow to import

    return VideoDepth(path, lens, unit_m)


def _open_color(path: Path, lens: Lens | None) -> ColorStream:
    if path.is_dir():
        return FolderColor(path, lens)
    from mmptrack.session.readers.video import VideoColor

    return VideoColor(path, lens)


def check_unit(depth: DepthStream, stored_unit_m: float, where: str) -> None:
    """One plausible picture is enough: in the others a hand may cover the sensor."""
    nearest_m, farthest_m = _PLAUSIBLE_DEPTH_M
    usual_m = None
    for index in spread_indices(len(depth), _DEPTH_SAMPLES):
        picture = depth.read(index)
        if picture is not None and (sparse := picture[::4, ::4]).any():
            usual_m = float(np.median(sparse[sparse > 0])) * depth.unit_m
            if nearest_m <= usual_m <= farthest_m:
                return
    if usual_m is not None:
        raise MmptrackError(
            f"{where}.depth_unit_m: with {stored_unit_m:g}, the camera sees most things {usual_m:,.5g} m away. "
            "Give the metres that one step of the stored values stands for: 0.001 for millimetres."
        )


def _time_by_files(streams: dict[str, Stream], paths: dict[str, Path], where: str) -> None:
    read = cache(read_timestamps)  # both streams usually share one file
    for key, stream in streams.items():
        path = paths.get(f"{key}_timestamps", paths["timestamps"])
        times_s = read(path)
        if len(times_s) != len(stream):
            own = ", or give the colour pictures their own color_timestamps" * (key == "color" and len(streams) > 1)
            raise MmptrackError(
                f"{where}: {path} has {len(times_s)} times, but {paths[key]} has {len(stream)} pictures. "
                f"Give one line for each picture{own}."
            )
        stream.times_s = times_s


def _time_from_start(streams: dict[str, Stream], own_fps: float | None, fps: float | None, where: str) -> None:
    """A video keeps its own times, unless the camera has an `fps` or it pairs off with a folder."""
    videos = [stream for stream in streams.values() if not isinstance(stream, Folder)]
    counts = [len(stream) for stream in streams.values()]
    paired = len(set(counts)) == 1
    fps = own_fps or (fps if len(videos) < len(streams) else None)
    if fps is None and not videos and max(counts) > 1:
        raise MmptrackError(f"{where}: its pictures carry no times. Add `fps:` at the top of the file, or timestamps.")
    for stream in streams.values():
        if fps and (paired or stream not in videos):
            stream.times_s, stream.stated_fps = np.arange(len(stream)) / fps, fps
        elif videos and paired:
            stream.times_s, stream.stated_fps = videos[0].times_s, videos[0].stated_fps
    if not paired and not (videos and _are_of_two_rates(*streams.values())):
        raise MmptrackError(
            f"{where} has {counts[0]} depth pictures but {counts[1]} colour pictures, so they cannot be paired. "
            "Restore the missing ones, or give their times with timestamps and color_timestamps."
        )


def _are_of_two_rates(a: Stream, b: Stream) -> bool:
    """Whether two streams of different rates last equally long."""
    if not (a.stated_fps and b.stated_fps) or abs(a.stated_fps / b.stated_fps - 1) < 1e-4:
        return False
    return abs(a.times_s[-1] - b.times_s[-1]) <= 2 / min(a.stated_fps, b.stated_fps)
