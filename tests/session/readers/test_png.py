import struct
import zlib

import cv2
import numpy as np
import pytest

from mmptrack.geometry.lens import Lens
from mmptrack.session.readers.decoding import DamagedPicture, decode_depth

LENS = Lens(37, 40, 30, 30, 18, 20)


def png(rows, parts=3):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    stream = np.array_split(np.frombuffer(zlib.compress(rows.tobytes()), np.uint8), parts)
    header = chunk(b"IHDR", struct.pack(">IIB4x", LENS.width, LENS.height, 16)) + chunk(b"tEXt", b"Title\0depth")
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunk(b"IDAT", bytes(p)) for p in stream) + chunk(b"IEND", b"")


def filtered_rows(most, first_filter=0):
    rows = np.random.default_rng(0).integers(most, size=(LENS.height, 1 + 2 * LENS.width), dtype=np.uint8)
    rows[:, 0] = (first_filter + np.arange(LENS.height)) % 5
    return rows


@pytest.mark.parametrize("most", [3, 256])  # small steps give ties in Paeth's filter
@pytest.mark.parametrize("first_filter", range(5))
def test_every_filter_decodes_as_in_libpng(most, first_filter):
    data = png(filtered_rows(most, first_filter))
    assert np.array_equal(decode_depth(data, LENS), cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))


def test_a_cut_or_a_changed_byte_never_gives_a_wrong_picture():
    data = png(filtered_rows(256))
    depth, refused = decode_depth(data, LENS), 0
    places = range(0, len(data), 5)
    for at in places:
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]):
            try:
                assert np.array_equal(decode_depth(damaged, LENS), depth)
            except DamagedPicture:
                refused += 1
    assert refused > 1.9 * len(places)


@pytest.mark.parametrize("change", [lambda rows: rows[:-1], lambda rows: rows.repeat(99, 0), lambda rows: rows | 8])
def test_wrong_rows_are_damage(change):
    with pytest.raises(DamagedPicture, match="damaged"):
        decode_depth(png(change(filtered_rows(256))), LENS)
