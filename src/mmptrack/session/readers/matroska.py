"""Where each picture lies in a Matroska file.

A demuxer finds that out only by reading every byte, 3 GB for a minute of one Kinect. This reads the headers alone.
"""

import os
from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from mmptrack.session.readers.index_cache import cached_index

_SEGMENT, _INFO, _TIME_UNIT = 0x18538067, 0x1549A966, 0x2AD7B1
_TRACKS, _TRACK, _TRACK_NUMBER = 0x1654AE6B, 0xAE, 0xD7
_CLUSTER, _CLUSTER_TIME, _BLOCK_GROUP = 0x1F43B675, 0xE7, 0xA0
_BLOCKS = {0xA1, 0xA3}
# These are entered whatever size they claim, since a recorder that crashed has not yet written it.
_PARENTS = {_SEGMENT, _INFO, _TRACKS, _TRACK, _CLUSTER, _BLOCK_GROUP}
_NUMBERS = {_TIME_UNIT, _TRACK_NUMBER, _CLUSTER_TIME}
# All else that may stand between the first cluster and the end: any other id there is damage.
_BETWEEN_BLOCKS = {0xEC, 0xBF, 0xA7, 0xAB, 0x9B, 0xFA, 0xFB, 0xA4, 0x75A1, 0x75A2, 0x5854}
_BETWEEN_BLOCKS |= {0x114D9B74, 0x1C53BB6B, 0x1254C367, 0x1941A469, 0x1043A770}
_HEADER_BYTES = 28
_SEARCH_BYTES = 2**20


@dataclass(frozen=True)
class Blocks:
    """The complete blocks of one track, in file order."""

    path: Path
    ticks: NDArray[np.int64]
    offsets: NDArray[np.int64]
    sizes: NDArray[np.int64]

    def read(self, index: int) -> NDArray[np.uint8]:
        payload = np.empty(self.sizes[index], np.uint8)
        with self.path.open("rb", buffering=0) as file:
            file.seek(self.offsets[index])
            return payload[: file.readinto(payload.data)]


@dataclass(frozen=True)
class MatroskaIndex:
    tracks: list[Blocks]  # in the order in which the file declares them
    tick_ns: int | None  # None if the recorder never wrote it
    unreadable_bytes: int  # damaged, or of a last block that is incomplete
    missing_bytes: int  # by which the file is shorter than it says


def index_matroska(path: Path) -> MatroskaIndex:
    table = cached_index(path, "matroska", lambda: _walk(path))
    (track_count, tick_ns, unreadable_bytes, missing_bytes), rows = table[0].tolist(), table[1:]
    tracks = [Blocks(path, *rows[rows[:, 0] == track, 1:].T) for track in range(track_count)]
    return MatroskaIndex(tracks, tick_ns or None, unreadable_bytes, missing_bytes)


def _walk(path: Path) -> NDArray[np.int64]:
    """A row of (tracks, time unit, unreadable and missing bytes), then (track, ticks, offset, size) for each block."""
    rows = array("q")
    tracks: dict[int, int] = {}
    position = tick_ns = unreadable = missing = 0
    cluster_ticks = None
    with path.open("rb", buffering=0) as file:
        end = os.fstat(file.fileno()).st_size
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        window, window_at = b"", 0
        while position < end:
            if position + _HEADER_BYTES > window_at + len(window):
                file.seek(position)
                window, window_at = file.read(512).ljust(_HEADER_BYTES, b"\0"), position
            at = position - window_at
            size_at = at + 9 - window[at].bit_length()
            body_at = size_at + 9 - window[size_at].bit_length()
            element = int.from_bytes(window[at:size_at])
            size = int.from_bytes(window[size_at:body_at]) & ((1 << 7 * (body_at - size_at)) - 1)
            body = window_at + body_at
            sound = size_at - at <= 4 and body_at - size_at <= 8
            if sound and element in _PARENTS:
                if element == _SEGMENT and (size + 1).bit_count() > 1:  # all ones stand for an unknown size
                    missing = max(0, body + size - end)
                position = body
                continue
            sound = sound and body + size <= end
            if sound and element in _BLOCKS:
                track = tracks.get(window[body_at] - 0x80)
                sound = track is not None and size >= 4
                if sound and track is not None and cluster_ticks is not None:
                    ticks = cluster_ticks + int.from_bytes(window[body_at + 1 : body_at + 3], signed=True)
                    rows.extend((track, ticks, body + 4, size - 4))
            elif sound and element in _NUMBERS and size <= 8:
                number = int.from_bytes(window[body_at : body_at + size]) % 2**62
                if element == _CLUSTER_TIME:
                    cluster_ticks = number
                elif element == _TIME_UNIT:
                    tick_ns = number
                else:
                    tracks.setdefault(number, len(tracks))
            elif cluster_ticks is not None and element not in _BETWEEN_BLOCKS:
                sound = False
            if sound:
                position = body + size
                continue
            resumed = _next_cluster(file, position + 1, end)
            expected = element in _BETWEEN_BLOCKS or (element in _BLOCKS and window[body_at] - 0x80 in tracks)
            if rows and rows[-2] + rows[-1] == position and not expected and position + _HEADER_BYTES < end:
                del rows[-4:]  # the damage began somewhere within this block
            unreadable += resumed - position
            position = resumed
    return np.vstack([[len(tracks), tick_ns, unreadable, missing], np.array(rows, np.int64).reshape(-1, 4)])


def _next_cluster(file: BinaryIO, position: int, end: int) -> int:
    mark = _CLUSTER.to_bytes(4)
    for start in range(position, end, _SEARCH_BYTES):
        file.seek(start)
        if (found := file.read(_SEARCH_BYTES + len(mark) - 1).find(mark)) >= 0:
            return start + found
    return end
