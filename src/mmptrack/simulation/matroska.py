"""Writing Matroska files as the Azure Kinect SDK does. PyAV's muxer keeps neither microseconds nor raw depth."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from mmptrack.files import replacing

_SEGMENT = 0x18538067


@dataclass(frozen=True)
class TrackEntry:
    name: str  # COLOR, DEPTH or IR
    fourcc: str  # MJPG, or b16g for big-endian 16-bit pixels
    width: int
    height: int
    tags: Mapping[str, str] = field(default_factory=dict)


def depth_bytes(depth_mm: NDArray[np.uint16]) -> bytes:
    return depth_mm.astype(">u2").tobytes()


def _head(identifier: int, size: int) -> bytes:
    return identifier.to_bytes((identifier.bit_length() + 7) // 8) + b"\x01" + size.to_bytes(7)


def _element(identifier: int, *parts: bytes | str | int) -> bytes:
    payload = b"".join(p.encode() if isinstance(p, str) else p.to_bytes(8) if isinstance(p, int) else p for p in parts)
    return _head(identifier, len(payload)) + payload


def _track_entry(number: int, track: TrackEntry, fps: float) -> bytes:
    bits, size = (24, 0) if track.fourcc == "MJPG" else (16, 2 * track.width * track.height)
    bitmap = struct.pack("<IIIHH4sI16x", 40, track.width, track.height, 1, bits, track.fourcc.encode(), size)
    return _element(
        0xAE,
        *(_element(0xD7, number), _element(0x73C5, number), _element(0x83, 1), _element(0x536E, track.name)),
        *(_element(0x86, "V_MS/VFW/FOURCC"), _element(0x63A2, bitmap), _element(0x23E383, int(1e9 / fps))),
        _element(0xE0, _element(0xB0, track.width), _element(0xBA, track.height)),
    )


def _tags(tags: Mapping[str, str], *targets: bytes) -> Iterator[bytes]:
    for name, value in tags.items():
        yield _element(
            0x7373, _element(0x63C0, *targets), _element(0x67C8, _element(0x45A3, name), _element(0x4487, value))
        )


def _opening(segment_size: int, duration_us: int) -> bytes:
    """All that is known only at the end. Its length never changes."""
    header = _element(0x1A45DFA3, _element(0x4282, "matroska"), _element(0x4287, 2), _element(0x4285, 2))
    info = _element(0x2AD7B1, 1000), _element(0x4489, struct.pack(">d", duration_us)), _element(0x7BA9, "Azure Kinect")
    start = _element(0xEC, bytes(8)) + _element(0x1549A966, *info)  # the SDK refuses info at the very start
    return header + _head(_SEGMENT, len(start) + segment_size) + start


class MatroskaWriter:
    def __init__(self, file: BinaryIO, tracks: list[TrackEntry]):
        self._file, self.last_us = file, 0
        self._numbers = {track.name: number for number, track in enumerate(tracks, 1)}

    def write(self, time_us: int, images: Mapping[str, bytes]) -> None:
        """One capture, by track name. Time counts from the file's start offset."""
        parts = [_element(0xE7, time_us)]
        for name, image in images.items():
            parts += [_head(0xA3, len(image) + 4), bytes([0x80 + self._numbers[name], 0, 0, 0x80]), image]
        self._file.writelines([_head(0x1F43B675, sum(map(len, parts))), *parts])
        self.last_us = time_us


@contextmanager
def writing_matroska(
    path: Path, tracks: list[TrackEntry], fps: float, tags: Mapping[str, str], calibration_json: str | None
) -> Iterator[MatroskaWriter]:
    """The file appears only once it is whole."""
    header = [_element(0x1654AE6B, *(_track_entry(number, track, fps) for number, track in enumerate(tracks, 1)))]
    if calibration_json is not None:
        named = _element(0x466E, "calibration.json"), _element(0x4660, "application/octet-stream")
        header.append(
            _element(0x1941A469, _element(0x61A7, *named, _element(0x465C, calibration_json), _element(0x46AE, 1)))
        )
    all_tags = list(_tags(tags))
    for number, track in enumerate(tracks, 1):
        all_tags += _tags({f"K4A_{track.name}_TRACK": str(number), **track.tags}, _element(0x63C5, number))
    with replacing(path) as scratch, scratch.open("wb") as file:
        start = file.write(_opening(0, 0))
        file.writelines([*header, _element(0x1254C367, *all_tags)])
        writer = MatroskaWriter(file, tracks)
        yield writer
        size = file.tell() - start
        file.seek(0)
        file.write(_opening(size, writer.last_us))
