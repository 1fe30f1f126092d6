"""A background that is learnt from live pictures only, however few of a take's are."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, islice, pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background, learn_background, sample_depth
from mmptrack.depth.health import DepthMonitor, frozen_pictures
from mmptrack.depth.thumbnails import (
    Thumbnail,
    frozen_tiles,
    is_repeat,
    lively_tiles,
    lost_tiles,
    noisy_share,
    thumbnail,
    usual_counts,
)
from mmptrack.rows import spread_indices
from mmptrack.session.camera import Camera, ColorStream, DepthStream

_DEAD_TILES = 16  # a person hides fewer, unless nearer than `_CLEAR_M`
_CLEAR_M = 1.2
_STEADY = 3  # pictures in which the room must read alike
_NOISY_SHARE = 0.03
_ROUNDS = 3
_PAIRS, _LIVELY_PAIRS = 12, 4  # of pictures that are tried, and that show noise: a person may hide a tile in some
_COLOR_SAMPLES, _COLOR_CHANGE, _COLOR_SHARE = 6, 40, 0.01


class LiveBackground(NamedTuple):
    background: Background
    pictures: dict[int, NDArray[np.uint16]]  # that it was learnt from, by their index in the stream


def live_background(camera: Camera, indices: NDArray[np.integer], count: int) -> LiveBackground:
    """From that many of those pictures, evenly spread. Where many are dead, others are drawn from between the live."""
    stream = camera.depth
    assert stream is not None
    chosen, noisy, lively = indices[spread_indices(len(indices), count)], False, None
    for number in range(_ROUNDS):
        pictures = sample_depth(stream, chosen.tolist())
        small = [thumbnail(picture, stream.unit_m) for picture in pictures]
        noisy = noisy or _is_noisy(camera, chosen, small)
        lively = _lively(stream, chosen, small) if noisy and lively is None else lively
        live = _are_live(stream, chosen, pictures, small, noisy)
        if lively is not None:
            frozen = np.array([0, *(frozen_tiles(a, [b], lively) for a, b in pairwise(small))], np.uint64)
            live &= np.bitwise_count(frozen) < _DEAD_TILES
        if number + 1 == _ROUNDS or not live.any() or live.mean() >= 0.75 or len(chosen) == len(indices):
            break
        indices = indices[np.interp(indices, chosen, live) > 0.5]
        chosen = indices[spread_indices(len(indices), count)]
    if live.any() and not live.all():
        chosen, pictures, small = chosen[live], pictures[live], list(compress(small, live))
    background = learn_background(pictures, stream.unit_m)
    usual = usual_counts(small, thumbnail(background.depth, stream.unit_m), max(1, len(small) // 4))
    background = replace(background, noisy=noisy, usual=usual, lively=lively)
    return LiveBackground(background, dict(zip(chosen.tolist(), pictures, strict=True)))


def _lively(stream: DepthStream, chosen: NDArray[np.integer], small: list[Thumbnail]) -> NDArray[np.bool_] | None:
    """The tiles that read differently a moment later at two distant times, since a filter may unsettle once."""
    tiles = (lively_tiles(*pair) for pair in _pairs(stream, chosen, small, _PAIRS))
    found = list(islice(filter(np.any, tiles), _LIVELY_PAIRS))
    return np.sum(found, axis=0) >= 2 if found else None


def _pairs(
    stream: DepthStream, chosen: NDArray[np.integer], small: list[Thumbnail], most: int
) -> Iterator[tuple[Thumbnail, Thumbnail]]:
    """Some of those pictures, each with that of a moment later."""
    later = np.minimum(chosen + frozen_pictures(stream.times_s), len(stream) - 1).tolist()
    for picture, index in ((small[number], later[number]) for number in spread_indices(len(small), most)):
        yield picture, thumbnail(sample_depth(stream, [index])[0], stream.unit_m) if picture.any() else picture


def _is_noisy(camera: Camera, chosen: NDArray[np.integer], small: list[Thumbnail]) -> bool:
    """Whether what stands still reads differently a moment later, in the first live pair of pictures.

    A stream that is all one picture does not show that. It is taken to be frozen if the colour pictures show motion.
    """
    stream = camera.depth
    assert stream is not None
    for picture, other in _pairs(stream, chosen, small, len(small)):
        if not is_repeat(picture, other) and 2 * np.count_nonzero(other[picture > 0]) > np.count_nonzero(picture):
            return noisy_share(picture, other) > _NOISY_SHARE
    is_one_picture = len(small) > 1 and all(is_repeat(small[0], other) for other in small)
    return is_one_picture and camera.color is not None and _shows_motion(camera.color, *stream.times_s[chosen[[0, -1]]])


def _shows_motion(color: ColorStream, start_s: float, end_s: float) -> bool:
    indices = np.flatnonzero((start_s <= color.times_s) & (color.times_s <= end_s))
    pictures = [color.read(index, 8) for index in indices[spread_indices(len(indices), _COLOR_SAMPLES)].tolist()]
    levelled = [cv2.blur(each, (3, 3)) * (128 / max(1, np.median(each))) for each in pictures if each is not None]
    return bool(levelled) and bool((np.ptp(levelled, axis=0).max(axis=2) > _COLOR_CHANGE).mean() > _COLOR_SHARE)


def _are_live(
    stream: DepthStream, chosen: NDArray[np.integer], pictures: NDArray[np.uint16], small: list[Thumbnail], noisy: bool
) -> NDArray[np.bool_]:
    repeats = np.array([n > 0 and is_repeat(small[n - 1], each) for n, each in enumerate(small)], bool)
    distinct = [n for n, each in enumerate(small) if each.any() and not repeats[n]]
    if not distinct:
        return np.zeros(len(small), bool)
    room = _steady_room(np.array(small)[distinct], _CLEAR_M / stream.unit_m)
    usual = usual_counts([small[n] for n in distinct], room, _STEADY)
    live = np.array([np.bitwise_count(lost_tiles(each, room, usual)) < _DEAD_TILES for each in small])
    if noisy or not repeats.any():
        return live & ~repeats
    farthest = pictures[distinct].max(axis=0)
    monitor = DepthMonitor(stream, Background(farthest, farthest, farthest, usual=usual))
    frozen = [repeats[n] and monitor.health(int(chosen[n]), pictures[n]).fault == "frozen" for n in range(len(small))]
    return live & ~np.array(frozen)


def _steady_room(small: NDArray[np.uint16], least: float) -> Thumbnail:
    """The farthest reading that a few pictures share."""
    ordered, skip = np.sort(small, axis=0), min(_STEADY, len(small)) - 1
    near, far = ordered[: len(ordered) - skip], ordered[skip:]
    return (near * ((near > 0.97 * far) & (near > least))).max(axis=0)
