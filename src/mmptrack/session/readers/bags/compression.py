"""Unpacking chunks and messages, never beyond a stated size."""

import bz2
from collections.abc import Callable
from typing import Any

import lz4.frame
import numpy as np
from backports import zstd
from numpy.typing import NDArray

from mmptrack.jit import bare_kernel
from mmptrack.session.fields import MAX_IMAGE_SIDE
from mmptrack.session.readers.decoding import DamagedPicture

MAX_BYTES = 4 * MAX_IMAGE_SIDE**2 + 2**20  # of a chunk or a message
ZSTD_START = b"\x28\xb5\x2f\xfd"
START_BYTES = 2**14

Read = Callable[[int, int], bytes]
"""Takes an offset and a count of bytes."""

_ZSTD_BLOCK_BYTES = 2**17 + 32
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "zstd": zstd.ZstdDecompressor,
    "bz2": bz2.BZ2Decompressor,
}


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise DamagedPicture(f"claims {size:,} bytes in one piece, over the limit of {MAX_BYTES >> 20} MiB")


def unpack(codec: str, data: bytes | memoryview, most: int) -> bytes:
    """Its first `most` bytes, or as many as it holds."""
    if codec not in _DECOMPRESSORS:
        raise DamagedPicture(f"is compressed with {codec[:20]!r}, which is none of {', '.join(_DECOMPRESSORS)}")
    try:
        return _DECOMPRESSORS[codec]().decompress(bytes(data), most)
    except (RuntimeError, OSError, EOFError, zstd.ZstdError) as error:
        raise DamagedPicture(f"is damaged {codec} data") from error


def unpack_start(codec: str, read: Read, at: int, size: int) -> bytes:
    """Up to `START_BYTES`, for a fraction of what unpacking it all costs. Headers are there, and pixels follow."""
    if codec == "zstd":
        return unpack(codec, read(at, min(size, _ZSTD_BLOCK_BYTES)), START_BYTES)
    if codec != "lz4" or len(frame := read(at, min(size, START_BYTES))) < 32:
        return b""
    block = 11 + (frame[4] & 8) + 4 * (frame[4] & 1)  # after the frame's optional size and dictionary
    length = int.from_bytes(frame[block - 4 : block], "little")
    if length >= 2**31:  # stored as it is
        return frame[block : block + length - 2**31]
    start = np.empty(START_BYTES, np.uint8)
    return start[: _lz4_block_start(np.frombuffer(frame[block : block + length], np.uint8), start)].tobytes()


@bare_kernel
def _lz4_block_start(block: NDArray[np.uint8], out: NDArray[np.uint8]) -> int:
    """Decode until either array ends, and count the bytes. The library decodes only whole blocks, of a megabyte."""
    at = filled = 0
    while at < len(block):
        token = block[at]
        literals, at = _lz4_length(block, at + 1, token >> 4)
        for _ in range(literals):
            if at >= len(block) or filled == len(out):
                return filled
            out[filled] = block[at]
            at, filled = at + 1, filled + 1
        if at + 2 > len(block):
            break
        back = int(block[at]) + 256 * int(block[at + 1])
        repeats, at = _lz4_length(block, at + 2, token & 15)
        for _ in range(repeats + 4):
            if not 0 < back <= filled < len(out):
                return filled
            out[filled] = out[filled - back]
            filled += 1
    return filled


@bare_kernel
def _lz4_length(block: NDArray[np.uint8], at: int, length: int) -> tuple[int, int]:
    more = length == 15
    while more and at < len(block):
        length, more, at = length + block[at], block[at] == 255, at + 1
    return length, at
