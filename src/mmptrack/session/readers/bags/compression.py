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

_PIECE_BYTES = 2**15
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
    return _decompress(codec, _decompressor(codec), bytes(data), most)


def unpacking(codec: str, read: Read, at: int, size: int) -> Read:
    """Reads in packed data, of which no more is fetched and unpacked than that takes. Headers come before pixels."""
    start = _lz4_start(read(at, min(size, START_BYTES))) if codec == "lz4" else b""
    decompressor, data = _decompressor(codec), bytearray()
    pieces = (read(at + done, min(size - done, _PIECE_BYTES)) for done in range(0, size, _PIECE_BYTES))

    def read_unpacked(offset: int, count: int) -> bytes:
        end = offset + count
        if end <= len(start):
            return start[offset:end]
        while len(data) < end and not decompressor.eof:
            piece = next(pieces, None) if decompressor.needs_input else b""
            data.extend(more := _decompress(codec, decompressor, piece or b"", 2 * _PIECE_BYTES))
            if piece is None and not more:
                break
        return bytes(data[offset:end])

    return read_unpacked


def _decompressor(codec: str) -> Any:
    if codec not in _DECOMPRESSORS:
        raise DamagedPicture(f"is compressed with {codec[:20]!r}, which is none of {', '.join(_DECOMPRESSORS)}")
    return _DECOMPRESSORS[codec]()


def _decompress(codec: str, decompressor: Any, data: bytes, most: int) -> bytes:
    try:
        return decompressor.decompress(data, most)
    except (RuntimeError, OSError, EOFError, zstd.ZstdError) as error:
        raise DamagedPicture(f"is damaged {codec} data") from error


def _lz4_start(frame: bytes) -> bytes:
    """Up to `START_BYTES` of what a frame holds, from its own first bytes."""
    if len(frame) < 32:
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
