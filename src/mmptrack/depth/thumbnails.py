"""A depth picture as 64 x 64 of its readings, which is enough to tell whether the sensor was alive."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import kernel

TILES = 8  # a side. Bit `TILES * row + column` of a mask stands for that tile of the depth picture.
BLIND = np.uint64(2**64 - 1)

_TILE = 8  # samples a side
_SIDE = TILES * _TILE
_NEAREST_M, _FARTHEST_M = 0.25, 40.0  # other readings are of a covering, or stand for saturation
_ROUGH = 0.06  # a reading that differs from the next pixels by this share is on no surface
_ROUNDING = 2  # units, by which encoding a picture again may change it
_STRAYS = 2  # samples
_NEARER = 0.9  # of the room's depth
_FEWEST_READ = 16  # of a tile's samples, for the room to say anything about that tile
_LOST, _FRINGE = 0.4, 0.8  # shares of its usual readings that a tile has left
_RELIABLE = 0.7
_FEWEST_TILES = 4
_PERSON_TILES = 3  # across, from about a metre away

Thumbnail = NDArray[np.uint16]


def thumbnail(depth: NDArray[np.uint16], unit_m: float) -> Thumbnail:
    """0 where there is no reading, or one that cannot be of a surface."""
    return _sample(depth, _NEAREST_M / unit_m, min(_FARTHEST_M / unit_m, 65000.0))


def changes(a: Thumbnail, b: Thumbnail) -> int:
    return int(np.count_nonzero(cv2.absdiff(a, b) > _ROUNDING))


def is_repeat(a: Thumbnail, b: Thumbnail) -> bool:
    return changes(a, b) <= _STRAYS


def noisy_share(a: Thumbnail, b: Thumbnail) -> float:
    """Of the samples that show the same surface in both, those that read differently."""
    apart = cv2.absdiff(a, b)
    same = apart < 0.03 * a
    return float(np.mean(apart[same] > _ROUNDING)) if same.any() else 0.0


def has_foreground(picture: Thumbnail, room: Thumbnail) -> bool:
    return bool(np.count_nonzero((picture > 0) & ((picture < _NEARER * room) | (room == 0))) > 2 * _STRAYS)


def usual_counts(pictures: Sequence[Thumbnail], room: Thumbnail, rank: int) -> NDArray[np.int32]:
    """How many of the room's samples read in each tile, in its `rank`th best picture.

    0 where many fail even then, as at the end of the sensor's range: a loss cannot be told from chance there.
    """
    counts = np.sort([_count(picture, room)[0] for picture in pictures or [room]], axis=0)
    usual = counts[-min(rank, len(counts))]
    return usual * (usual >= _RELIABLE * _count(room, room)[0])


def lost_tiles(picture: Thumbnail, room: Thumbnail, usual: NDArray[np.int32]) -> np.uint64:
    """The large patches that lack the sound readings that they usually have; BLIND if that is about all of it."""
    if np.count_nonzero(picture) <= _STRAYS:
        return BLIND
    kept, read, nearer = _count(picture, room)
    core = (usual >= _FEWEST_READ) & (kept <= _LOST * usual)
    if np.count_nonzero(core) < _FEWEST_TILES:
        return np.uint64(0)
    blind, square = np.zeros((TILES, TILES), np.uint8), np.ones((3, 3), np.uint8)
    _, patches, boxes, _ = cv2.connectedComponentsWithStats(core.astype(np.uint8), connectivity=4)
    for number, (_, _, width, _, area) in enumerate(boxes[1:], 1):
        around = cv2.dilate((patches == number).astype(np.uint8), square)
        # Dark clothes and a near person's shadow leave narrow holes, beside what does read of that person.
        if area >= _FEWEST_TILES and (width > _PERSON_TILES or nearer[around > 0].sum() <= _STRAYS):
            blind |= around & (kept < _FRINGE * usual)
    # Where the room never reads, nothing shows that the sensor still works.
    silent = (usual < _FEWEST_READ) & (read < _FEWEST_READ)
    _, patches = cv2.connectedComponents(blind | silent, connectivity=4)
    tiles = np.isin(patches, patches[blind > 0])
    return BLIND if np.count_nonzero(~tiles) < _FEWEST_TILES else np.packbits(tiles, bitorder="little").view("<u8")[0]


def tile_flags(tiles: np.uint64 | int, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Which pixels of a picture of that shape lie in those tiles."""
    flags = np.unpackbits(np.array([tiles], "<u8").view(np.uint8), bitorder="little").reshape(TILES, TILES)
    return cv2.resize(flags, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0


@kernel
def _sample(depth: NDArray[np.uint16], nearest: float, farthest: float) -> Thumbnail:
    height, width = depth.shape
    samples = np.zeros((_SIDE, _SIDE), np.uint16)
    for row in range(_SIDE):
        v = (2 * row + 1) * height // (2 * _SIDE)
        for column in range(_SIDE):
            u = (2 * column + 1) * width // (2 * _SIDE)
            z = np.int32(depth[v, u])
            step = max(abs(z - depth[v, max(u - 1, 0)]), abs(z - depth[v, min(u + 1, width - 1)]))
            samples[row, column] = z * ((nearest < z) & (z < farthest) & (step < _ROUGH * z))
    return samples


@kernel
def _count(picture: Thumbnail, room: Thumbnail) -> NDArray[np.int32]:
    """For each tile, the samples that read where the room does, all that read, and those nearer than the room."""
    counts = np.zeros((3, TILES, TILES), np.int32)
    for i in range(TILES):
        for j in range(TILES):
            kept = read = nearer = 0
            for v in range(i * _TILE, (i + 1) * _TILE):
                for u in range(j * _TILE, (j + 1) * _TILE):
                    now, before = picture[v, u], room[v, u]
                    kept += (now > 0) & (before > 0)
                    read += now > 0
                    nearer += (now > 0) & (now < _NEARER * before)
            counts[0, i, j], counts[1, i, j], counts[2, i, j] = kept, read, nearer
    return counts
