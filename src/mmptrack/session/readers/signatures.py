"""Signs of a repeated picture that take no decoding: see `ColorStream.signatures`."""

import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import explained

_SAMPLE_BYTES = 1024
_UNCHANGED_BYTES, _PIXELS_A_BYTE = 64, 2048  # a packet's headers, and a bit for each block that it skips


def raw_signatures(path: Path, offsets: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """A checksum of the middle of each picture."""
    with explained(), path.open("rb", buffering=0) as file:
        middles = (file.read(_SAMPLE_BYTES) for _ in map(file.seek, (offsets + sizes // 2).tolist()))
        return np.fromiter(map(zlib.crc32, middles), np.int64)


def video_signatures(sizes: NDArray[np.int64], is_key: NDArray[np.bool_], pixels: int) -> NDArray[np.int64]:
    """Where pictures are predicted from others: the bytes spent so far on changes, beyond those that say "none"."""
    changes = (sizes - _UNCHANGED_BYTES - pixels // _PIXELS_A_BYTE).clip(0)
    return sizes if is_key.all() else np.cumsum(changes * ~is_key)
