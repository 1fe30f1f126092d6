"""16-bit grey PNG, the usual file of a depth picture. libpng would take longer than all the rest of `annotate`."""

import struct

import deflate
import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import bare_kernel

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_GREY_16 = bytes([16, 0, 0, 0, 0])  # the bit depth, then colour type, compression, filtering and interlacing
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


def is_grey_16(data: bytes) -> bool:
    return data.startswith(_START) and data[24:29] == _GREY_16


def decode_grey_16(data: bytes, width: int, height: int) -> NDArray[np.uint16] | None:
    """None if it is damaged, which the checksum of the inflated rows shows."""
    parts, at, view = [], 8, memoryview(data)
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IDAT":
            parts.append(view[at + 8 : at + 8 + size])
        elif parts or not kind.isalpha():
            break
        at += size + 12
    try:
        inflated = deflate.zlib_decompress(b"".join(parts), height * (1 + 2 * width))
        rows = np.frombuffer(inflated, np.uint8).reshape(height, 1 + 2 * width)
    except (deflate.DeflateError, ValueError):
        return None
    if rows[:, 0].max() > _PAETH:
        return None
    depth = np.empty((1 + height, width), np.uint16)
    depth[0] = 0
    _unfilter(rows, depth)
    return depth[1:]


@bare_kernel
def _predicted(kind: int, left: int, above: int, corner: int) -> int:
    if kind == _PAETH:
        to_left, to_above, to_corner = abs(above - corner), abs(left - corner), abs(left + above - 2 * corner)
        other = above if to_above <= to_corner else corner
        return left if to_left <= min(to_above, to_corner) else other
    return left if kind == _SUB else above if kind == _UP else (left + above) >> 1 if kind == _AVERAGE else 0


@bare_kernel
def _unfilter(rows: NDArray[np.uint8], depth: NDArray[np.uint16]) -> None:
    """Each row has its kind of filter, then each byte less what that predicts. `depth` begins with a row of zeros."""
    for v in range(len(rows)):
        kind, row, before, out = rows[v, 0], rows[v, 1:], depth[v], depth[v + 1]
        high = low = corner = 0
        for u in range(len(out)):
            above = int(np.int64(before[u]))
            high = (row[2 * u] + _predicted(kind, high, above >> 8, corner >> 8)) & 255
            low = (row[2 * u + 1] + _predicted(kind, low, above & 255, corner & 255)) & 255
            out[u], corner = high << 8 | low, above
