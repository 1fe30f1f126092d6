"""Stored bytes to pictures. Each function raises `DamagedPicture` rather than give a wrong one."""

import io
import re

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from mmptrack.geometry.lens import Lens
from mmptrack.session.fields import MAX_IMAGE_SIDE, MIN_IMAGE_SIDE
from mmptrack.session.readers.png import decode_grey_16, is_grey_16

JPEG_START = b"\xff\xd8"
TRIED_ON_OPENING = 20  # pictures

_FORMATS = ("PNG", "JPEG", "TIFF", "PPM", "BMP", "WEBP")
# Quirks that many cameras put into every picture, and that change no pixel.
_HARMLESS = re.compile(r"\b\d{1,2} extraneous bytes before marker 0xd9|JFIF revision|Adobe color|Invalid SOS")


class DamagedPicture(Exception):
    """Its text continues a sentence that begins with the picture's name."""


def check_size(width: int, height: int, lens: Lens) -> None:
    if (width, height) != (lens.width, lens.height):
        raise DamagedPicture(f"is {width} x {height}, but the intrinsics are for {lens.width} x {lens.height}")


def check_limits(width: int, height: int) -> None:
    """Refuse a size that intrinsics could not state, for pictures that come without any."""
    if min(width, height) < MIN_IMAGE_SIDE or max(width, height) > MAX_IMAGE_SIDE:
        raise DamagedPicture(f"is {width} x {height}, outside {MIN_IMAGE_SIDE} to {MAX_IMAGE_SIDE} pixels a side")


def reduced_size(lens: Lens, reduction: int) -> tuple[int, int]:
    reduced = lens.reduced(reduction)
    return reduced.width, reduced.height


def reduce(picture: NDArray[np.uint8], lens: Lens, reduction: int) -> NDArray[np.uint8]:
    if reduction == 1:
        return picture
    return cv2.resize(picture, reduced_size(lens, reduction), interpolation=cv2.INTER_AREA)


def decode_jpeg(data: bytes | NDArray[np.uint8], lens: Lens, reduction: int) -> NDArray[np.uint8]:
    """Unlike OpenCV, this notices a JPEG whose middle is missing, as a Kinect's is under USB load."""
    width, height = reduced_size(lens, reduction)
    try:
        stored_height, stored_width, *_ = simplejpeg.decode_jpeg_header(data, strict=False)
        check_size(stored_width, stored_height, lens)
        try:
            return simplejpeg.decode_jpeg(data, "BGR", min_width=width, min_height=height)
        except ValueError as warning:
            if not _HARMLESS.search(str(warning)):
                raise
            return simplejpeg.decode_jpeg(data, "BGR", min_width=width, min_height=height, strict=False)
    except (ValueError, IndexError, KeyError) as error:
        raise DamagedPicture(f"is a damaged JPEG ({error})") from error


def whole_jpeg(data: bytes, lens: Lens) -> bytes | None:
    """The bytes, if they are a JPEG that decodes without damage."""
    try:
        decode_jpeg(data, lens, 8)
    except DamagedPicture:
        return None
    return data


def upright_jpeg(data: bytes, lens: Lens) -> bytes | None:
    """As `whole_jpeg`, but not with an Exif tag: other programs would rotate the picture away from its boxes."""
    return whole_jpeg(data, lens) if data.startswith(JPEG_START) and b"Exif\0\0" not in data[:4096] else None


def read_header(data: bytes) -> tuple[tuple[int, int], str]:
    """The size of a picture file, and Pillow's name for its kind of pixel."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as header:
            return header.size, header.mode
    except Image.DecompressionBombError as error:
        raise DamagedPicture(f"is larger than the limit of {MAX_IMAGE_SIDE} pixels a side") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise DamagedPicture("is damaged, or is not a picture") from error


def check_header(data: bytes, lens: Lens) -> str:
    """Its kind of pixel. The size is checked first so that nothing huge is ever decoded."""
    size, mode = read_header(data)
    check_size(*size, lens)
    return mode


def check_depth_header(data: bytes, lens: Lens) -> None:
    if not (mode := check_header(data, lens)).startswith("I"):
        kind = {"L": "8-bit", "1": "1-bit", "F": "floating-point"}.get(mode, "colourised")
        raise DamagedPicture(f"is {kind} depth. Depth must be the sensor's raw values, as 16-bit grey PNG")


def decode_depth(data: bytes, lens: Lens) -> NDArray[np.uint16]:
    """From a picture file."""
    check_depth_header(data, lens)
    if is_grey_16(data):
        return _sound(decode_grey_16(data, lens.width, lens.height)).view(np.uint16)
    depth = _decode(data, cv2.IMREAD_UNCHANGED)
    if depth.dtype != np.uint16:
        raise DamagedPicture(f"holds {depth.dtype} instead of 16-bit depth")
    return depth.view(np.uint16)


def decode_color(data: bytes, lens: Lens, reduction: int) -> NDArray[np.uint8]:
    """From a picture file."""
    if data.startswith(JPEG_START):
        return decode_jpeg(data, lens, reduction)
    check_header(data, lens)
    return reduce(_decode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION).view(np.uint8), lens, reduction)


def _decode(data: bytes, flags: int) -> NDArray[np.generic]:
    return _sound(cv2.imdecode(np.frombuffer(data, np.uint8), flags))


def _sound(picture: NDArray[np.generic] | None) -> NDArray[np.generic]:
    if picture is None:
        raise DamagedPicture("is damaged or cut short")
    return picture


def decode_raw_color(data: NDArray[np.uint8], layout: str, lens: Lens, reduction: int) -> NDArray[np.uint8]:
    """A Kinect's BGRA, or its YUY2 or NV12, which are full-range BT.601 although the file does not say so."""
    width, height = lens.width, lens.height
    check_length(data, width * height * {"BGRA": 8, "YUY2": 4, "NV12": 3}[layout] // 2)
    if layout == "BGRA":
        return cv2.cvtColor(reduce(data.reshape(height, width, 4), lens, reduction), cv2.COLOR_BGRA2BGR)
    if layout == "YUY2":
        luma, chroma = cv2.split(data.reshape(height, width, 2))
    else:
        luma, chroma = np.split(data.reshape(-1, width), [height])
    chroma = chroma.reshape(-1, width // 2, 2)
    u, v = cv2.split(cv2.resize(chroma, reduced_size(lens, reduction), interpolation=cv2.INTER_AREA))
    return cv2.cvtColor(cv2.merge([reduce(luma, lens, reduction), v, u]), cv2.COLOR_YCrCb2BGR)


def check_length(data: NDArray[np.uint8], expected: int) -> None:
    if len(data) != expected:
        raise DamagedPicture(f"has {len(data)} bytes instead of {expected}")
