import struct

import cv2
import numpy as np
import pytest
from backports import zstd
from bags import BagWriter, compressed_depth
from recordings import LENS, jpeg

from mmptrack.geometry.lens import Lens
from mmptrack.session.readers.bags.pictures import color_of, depth_of, picture_of
from mmptrack.session.readers.decoding import DamagedPicture

BAG, SMALL = BagWriter(None, ros1=False), Lens(**LENS)
DEPTH = np.random.default_rng(0).integers(500, 9000, (48, 64), np.uint16) * (np.arange(64) % 9 > 2)
METRES = np.where(DEPTH > 0, DEPTH / 1000, np.resize([np.nan, np.inf, -np.inf, 0, 70], 64)).astype(np.float32)
A, B = 10100.0, -1009.0  # as the plugin sets them for a range of 10 m
INVERSE = np.where(DEPTH > 0, np.rint(A / (DEPTH.clip(1) / 1000) + B), 0).astype(np.uint16)
BGR = np.full((48, 64, 3), (40, 100, 200), np.uint8)


def png(picture):
    return cv2.imencode(".png", picture)[1].tobytes()


def rvl(depth):
    numbers, last = [], 0
    values = depth.ravel().astype(int)
    for run in np.split(values, np.flatnonzero((values[1:] == 0) & (values[:-1] != 0)) + 1):
        readings = run[run > 0]
        steps, last = np.diff(readings, prepend=last), readings[-1] if len(readings) else last
        numbers += [len(run) - len(readings), len(readings), *np.where(steps < 0, -2 * steps - 1, 2 * steps)]
    nibbles = "".join(f"{int(d) + 8 * (n > 0):x}" for number in numbers for n, d in [*enumerate(f"{number:o}")][::-1])
    words = np.frombuffer(bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8)), ">u4")
    return struct.pack("<iffII", 0, A, B, 64, 48) + words.astype("<u4").tobytes()


DEPTHS = {
    "16UC1": (BAG.image(DEPTH, "16UC1"), 0),
    "padded, big-endian": (BAG.image(DEPTH.astype(">u2"), "mono16", padding=6), 0),
    "32FC1": (BAG.image(METRES, "32FC1"), 0),
    "png": (BAG.compressed(compressed_depth(DEPTH), "16UC1; compressedDepth png"), 0),
    "no codec": (BAG.compressed(compressed_depth(DEPTH), "16UC1; compressedDepth"), 0),
    "bare png": (BAG.compressed(png(DEPTH), "png"), 0),
    "inverse png": (BAG.compressed(compressed_depth(INVERSE, A, B), "32FC1; compressedDepth png"), 4),
    "rvl": (BAG.compressed(rvl(DEPTH), "16UC1; compressedDepth rvl"), 0),
    "inverse rvl": (BAG.compressed(rvl(INVERSE), "32FC1; compressedDepth rvl"), 4),
}


@pytest.mark.parametrize("form", DEPTHS)
def test_every_form_of_depth_gives_millimetres(form):
    message, step_mm = DEPTHS[form]
    depth = depth_of(picture_of(message), SMALL, 1000)
    assert depth.dtype == np.uint16 and np.abs(depth - DEPTH.astype(int)).max() <= step_mm


def mosaic(pattern):
    return np.tile(np.array([{"b": 40, "g": 100, "r": 200}[c] for c in pattern], np.uint8).reshape(2, 2), (24, 32))


YUYV = cv2.cvtColor(BGR, cv2.COLOR_BGR2YUV_YUY2)
COLORS = {
    "bgr8": BAG.image(BGR, "bgr8", padding=4),
    "rgb8": BAG.image(BGR[..., ::-1].copy(), "rgb8"),
    "bgra8": BAG.image(cv2.cvtColor(BGR, cv2.COLOR_BGR2BGRA), "bgra8"),
    "rgba8": BAG.image(cv2.cvtColor(BGR, cv2.COLOR_BGR2RGBA), "rgba8"),
    "yuyv": BAG.image(YUYV, "yuv422_yuy2"),
    "uyvy": BAG.image(YUYV[..., ::-1].copy(), "yuv422"),
    "zstd": BAG.compressed(zstd.compress(YUYV.tobytes()), "YUYV; zstd; 64x48 step=128"),
    "jpeg": BAG.compressed(jpeg(BGR), "jpeg"),
    "png": BAG.compressed(png(BGR), "rgb8; png compressed bgr8"),
    "bayer png": BAG.compressed(png(mosaic("rggb")), "bayer_rggb8; png compressed "),
    **{each: BAG.image(mosaic(each), f"bayer_{each}8") for each in ("rggb", "bggr", "gbrg", "grbg")},
}


@pytest.mark.parametrize("form", COLORS)
@pytest.mark.parametrize("reduction", [1, 4])
def test_every_form_of_colour_gives_bgr(form, reduction):
    picture = color_of(picture_of(COLORS[form]), SMALL, reduction)
    assert picture.flags.writeable and np.abs(picture - BGR[::reduction, ::reduction].astype(int)).max() <= 2


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        (BAG.image(DEPTH[:40], "16UC1"), "is 64 x 40"),
        (BAG.image(DEPTH, "32FC1"), "6144 bytes instead of 12288"),
        (BAG.compressed(rvl(DEPTH)[:-40], "16UC1; compressedDepth rvl"), "damaged RVL"),
        (BAG.compressed(compressed_depth(DEPTH)[:-900], "16UC1; compressedDepth png"), "damaged"),
        (BAG.compressed(b"", "16UC1; compressedDepth png"), "is empty"),
        (BAG.compressed(jpeg(BGR[..., 0]), "16UC1; jpeg compressed mono8"), "8-bit depth"),
    ],
)
def test_depth_that_would_be_wrong_is_damage(message, fault):
    with pytest.raises(DamagedPicture, match=fault):
        depth_of(picture_of(message), SMALL, 1000)
