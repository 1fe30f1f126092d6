"""A depth picture as 64 x 64 of its readings, which is enough to tell whether the sensor was alive."""

from collections.abc import Iterable, Sequence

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
_SAME_SURFACE = 0.03  # of the depth
_NEARER = 0.9  # of the room's depth
_FEWEST_READ = 16  # of a tile's samples, for the room to say anything about that tile
_LOST, _FRINGE = 0.4, 0.8  # shares of its usual readings that a tile has left
_RELIABLE = 0.7
_FEWEST_TILES = 4
_LIVELY, _LIVELY_SHARE = 8, 0.75  # samples of a tile that noise changes, and the share of the tiles that must be so
_FEWEST_FROZEN = 6  # tiles
_PERSON_TILES = 3  # across, from about a metre away

Thumbnail = NDArray[np.uint16]


@kernel
def screen(
    depth: NDArray[np.uint16],
    unit_m: float,
    earlier: Thumbnail,
    room: Thumbnail,
    usual: NDArray[np.int32],
    lively: NDArray[np.bool_],
) -> tuple[Thumbnail, bool]:
    """Its thumbnail, and whether that is plainly no repeat, and has neither lost nor frozen tiles.

    That is all that most pictures need, and in one call, since threads contend for the GIL between calls.
    """
    picture = thumbnail(depth, unit_m)
    counts, same = _count(picture, room), _same_tiles(picture, earlier)
    read = lost = frozen = 0
    for i in range(TILES):
        for j in range(TILES):
            read += counts[1, i, j]
            lost += (usual[i, j] >= _FEWEST_READ) & (counts[0, i, j] <= _LOST * usual[i, j])
            frozen += same[i, j] & lively[i, j]
    return picture, min(read, changes(picture, earlier)) > _STRAYS and lost < _FEWEST_TILES and frozen < _FEWEST_FROZEN


@kernel
def changes(a: Thumbnail, b: Thumbnail) -> int:
    count = 0
    for v in range(_SIDE):
        for u in range(_SIDE):
            count += max(a[v, u], b[v, u]) - min(a[v, u], b[v, u]) > _ROUNDING
    return count


def is_repeat(a: Thumbnail, b: Thumbnail) -> bool:
    return changes(a, b) <= _STRAYS


def noisy_share(a: Thumbnail, b: Thumbnail) -> float:
    """Of the samples that show the same surface in both, those that read differently."""
    apart = cv2.absdiff(a, b)
    same = apart < _SAME_SURFACE * a
    return float(np.mean(apart[same] > _ROUNDING)) if same.any() else 0.0


def lively_tiles(a: Thumbnail, b: Thumbnail) -> NDArray[np.bool_]:
    """Where the same surfaces read differently. None do unless most do: a filter may hold what does not move."""
    apart = cv2.absdiff(a, b)
    same = apart < _SAME_SURFACE * a
    lively = _tile_sums(same & (apart > 0)) >= _LIVELY
    return lively & (lively.sum() >= _LIVELY_SHARE * np.count_nonzero(_tile_sums(same) >= _FEWEST_READ))


def frozen_tiles(picture: Thumbnail, others: Iterable[Thumbnail], lively: NDArray[np.bool_]) -> np.uint64:
    """The large patches that are exactly the same in all, though noise should change them, and their fringe.

    It takes no more of the others than it needs.
    """
    same = np.ones_like(lively)
    for other in others:
        same &= _same_tiles(picture, other)
        if np.count_nonzero(same & lively) < _FEWEST_FROZEN:
            return np.uint64(0)
    _, patches = cv2.connectedComponents(same.view(np.uint8), connectivity=4)
    sizes = np.bincount(patches.ravel(), (same & lively & (_tile_sums(picture > 0) >= _FEWEST_READ)).ravel())
    return _packed(cv2.dilate((sizes >= _FEWEST_FROZEN)[patches].view(np.uint8), np.ones((3, 3), np.uint8)) > 0)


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
    return _packed(np.isin(patches, patches[blind > 0]))


def _packed(tiles: NDArray[np.bool_]) -> np.uint64:
    return BLIND if np.count_nonzero(~tiles) < _FEWEST_TILES else np.packbits(tiles, bitorder="little").view("<u8")[0]


def tile_flags(tiles: np.uint64 | int, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Which pixels of a picture of that shape lie in those tiles."""
    flags = np.unpackbits(np.array([tiles], "<u8").view(np.uint8), bitorder="little").reshape(TILES, TILES)
    return cv2.resize(flags, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0


def _tile_sums(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    return flags.reshape(TILES, _TILE, TILES, _TILE).sum(axis=(1, 3))


@kernel
def _same_tiles(a: Thumbnail, b: Thumbnail) -> NDArray[np.bool_]:
    same = np.ones((TILES, TILES), np.bool_)
    for v in range(_SIDE):
        for u in range(_SIDE):
            same[v // _TILE, u // _TILE] &= a[v, u] == b[v, u]
    return same


@kernel
def thumbnail(depth: NDArray[np.uint16], unit_m: float) -> Thumbnail:
    """0 where there is no reading, or one that cannot be of a surface."""
    nearest, farthest = _NEAREST_M / unit_m, min(_FARTHEST_M / unit_m, 65000.0)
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
