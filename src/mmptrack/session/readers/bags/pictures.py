"""The pixels of Image and CompressedImage messages. Functions raise `DamagedPicture` rather than give wrong ones."""

import re
import struct
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.jit import bare_kernel
from mmptrack.session.readers.bags.compression import check_bytes, unpack
from mmptrack.session.readers.decoding import (
    DamagedPicture,
    check_length,
    check_limits,
    check_size,
    decode_color,
    decode_depth,
    read_header,
    reduce,
)

DEPTH_TYPES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4", "64fc1": "f8"}
# Bytes a pixel, and OpenCV's conversion. It names a Bayer pattern from the second row and column, unlike ROS.
COLOR_TYPES = {
    **dict.fromkeys(("bgr8", "8uc3"), (3, None)),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    **dict.fromkeys(("bgra8", "8uc4"), (4, cv2.COLOR_BGRA2BGR)),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    **dict.fromkeys(("mono8", "8uc1"), (1, cv2.COLOR_GRAY2BGR)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), (2, cv2.COLOR_YUV2BGR_YUY2)),
    **dict.fromkeys(("uyvy", "yuv422"), (2, cv2.COLOR_YUV2BGR_UYVY)),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2BGR),
}
_PNG_START = b"\x89PNG"
_ZSTD_LAYOUT = re.compile(r"zstd; (\d{1,5})x(\d{1,5}) step=(\d{1,6})")


class Picture(NamedTuple):
    """Still as stored."""

    encoding: str  # of its pixels, in lower case
    codec: str  # raw, zstd, rvl, or file for a whole PNG or JPEG
    width: int
    height: int
    data: NDArray[np.uint8]
    step: int = 0  # bytes a row
    big_endian: bool = False
    inverse_depth: tuple[float, float] | None = None  # a value v stands for A / (v - B) metres


def picture_of(message: Any) -> Picture:
    if not hasattr(message, "format"):
        encoding = message.encoding.lower()
        codec = "file" if encoding in ("mjpeg", "mjpg", "jpeg") else "raw"
        encoding = {"z16": "16uc1", "y8": "mono8"}.get(encoding, encoding) if codec == "raw" else "bgr8"
        return Picture(encoding, codec, message.width, message.height, message.data, message.step, message.is_bigendian)
    form, data = message.format.lower(), message.data
    encoding = form.partition(";")[0].strip()
    if layout := _ZSTD_LAYOUT.search(form):
        return Picture(encoding, "zstd", int(layout[1]), int(layout[2]), data, int(layout[3]))
    inverse_depth = None
    if "compresseddepth" in form and data[:4].tobytes() != _PNG_START:
        if len(data) < 20:
            raise DamagedPicture("is empty")
        inverse_depth = struct.unpack_from("<4xff", data.data) if encoding == "32fc1" else None
        if "rvl" in form:
            width, height = struct.unpack_from("<II", data.data, 12)
            return Picture(encoding, "rvl", width, height, data[20:], inverse_depth=inverse_depth)
        data = data[12:]
    if re.search(r"h26\d|hevc|av1|vp9|theora", form):
        return Picture(form, "video", 0, 0, data)
    (width, height), mode = read_header(data.tobytes())
    if encoding not in DEPTH_TYPES and not encoding.startswith("bayer"):
        encoding = "16uc1" if mode.startswith("I") else "bgr8"
    return Picture(encoding, "file", width, height, data, inverse_depth=inverse_depth)


def _rows(picture: Picture, pixel_bytes: int) -> NDArray[np.uint8]:
    """Without the padding at the end of each."""
    check_limits(picture.width, picture.height)
    data, used = picture.data, picture.width * pixel_bytes
    step = max(picture.step, used)  # some drivers leave it at 0, or count pixels
    if picture.codec == "zstd":
        check_bytes(step * picture.height)
        data = np.frombuffer(unpack("zstd", data.data, step * picture.height), np.uint8)
    step = used if len(data) == used * picture.height else step
    check_length(data, step * picture.height)
    return np.ascontiguousarray(data.reshape(picture.height, step)[:, :used])


def depth_of(picture: Picture, lens: Lens, steps_a_unit: float) -> NDArray[np.uint16]:
    """Floating-point depth is multiplied by `steps_a_unit`. What 16 bits cannot hold then counts as no reading."""
    check_size(picture.width, picture.height, lens)
    if picture.encoding not in DEPTH_TYPES:
        raise DamagedPicture(f"is {picture.encoding[:40]}, which is not depth")
    depth: NDArray[Any]
    if picture.codec == "file":
        depth = decode_depth(picture.data.tobytes(), lens)
    elif picture.codec == "rvl":
        depth = np.zeros((lens.height, lens.width), np.uint16)
        if not _decode_rvl(picture.data[: len(picture.data) // 4 * 4].copy().view("<u4"), depth.ravel()):
            raise DamagedPicture("is damaged RVL data")
    else:
        stored = np.dtype("<>"[bool(picture.big_endian)] + DEPTH_TYPES[picture.encoding])
        depth = _rows(picture, stored.itemsize).view(stored)
    with np.errstate(all="ignore"):
        if picture.inverse_depth:
            a, b = picture.inverse_depth
            depth = np.where(depth > 0, np.float32(a) / (depth - np.float32(b)), np.float32(0))
        if depth.dtype.kind == "f":
            depth = np.rint(depth * np.float32(steps_a_unit))
            depth[~((depth > 0) & (depth < 2**16))] = 0
    return depth.astype(np.uint16)


def color_of(picture: Picture, lens: Lens, reduction: int) -> NDArray[np.uint8]:
    check_size(picture.width, picture.height, lens)
    if picture.encoding not in COLOR_TYPES:
        raise DamagedPicture(f"is {picture.encoding[:40]}, which is not colour")
    channels, conversion = COLOR_TYPES[picture.encoding]
    if picture.codec != "file":
        pixels = _rows(picture, channels).reshape(lens.height, lens.width, channels)
    elif picture.encoding.startswith("bayer"):
        pixels = decode_color(picture.data.tobytes(), lens, 1)[..., 0]
    else:
        return decode_color(picture.data.tobytes(), lens, reduction)
    if channels >= 3:  # whole pixels, so fewer need converting
        pixels = reduce(pixels, lens, reduction)
        return pixels.copy() if conversion is None else cv2.cvtColor(pixels, conversion)
    if channels == 2 and lens.width % 2:
        raise DamagedPicture(f"is {picture.encoding} of an odd width")
    return reduce(cv2.cvtColor(pixels, conversion), lens, reduction)


@bare_kernel
def _decode_rvl(words: NDArray[np.uint32], depth: NDArray[np.uint16]) -> bool:
    """Wilson's RVL: runs of zeros and of readings, each reading as its difference from the last. False if damaged."""
    nibble = pixel = value = 0
    while pixel < len(depth):
        zeros, nibble = _rvl_number(words, nibble)
        readings, nibble = _rvl_number(words, nibble)
        if min(zeros, readings) < 0 or pixel + zeros + readings > len(depth):
            return False
        pixel += zeros
        for _ in range(readings):
            zigzag, nibble = _rvl_number(words, nibble)
            if zigzag < 0:
                return False
            value += (zigzag >> 1) ^ -(zigzag & 1)
            depth[pixel] = value & 0xFFFF
            pixel += 1
    return True


@bare_kernel
def _rvl_number(words: NDArray[np.uint32], nibble: int) -> tuple[int, int]:
    """Three bits from each nibble, lowest first, while its fourth is set. A word's highest nibble comes first."""
    number = 0
    for shift in range(0, 33, 3):
        if nibble >= 8 * len(words):
            break
        bits = int(words[nibble >> 3]) >> (28 - 4 * (nibble & 7))
        number, nibble = number | (bits & 7) << shift, nibble + 1
        if not bits & 8:
            return number, nibble
    return -1, nibble
