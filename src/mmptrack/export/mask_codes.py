"""Masks as COCO's compressed run-length encoding, and as one polygon."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mmptrack.geometry.lens import Lens
from mmptrack.jit import kernel
from mmptrack.labelling.mask_pixels import Mask

_FIRST_CHARACTER, _SIGN, _MORE = 48, 16, 32


def encode(mask: Mask, lens: Lens) -> str:
    """The lengths of the runs down the columns of the picture, beginning with one that is outside the mask."""
    columns = np.zeros((mask.pixels.shape[1], lens.height), bool)
    columns[:, mask.window[0]] = mask.pixels.T
    edges = np.flatnonzero(np.diff(columns.ravel(), prepend=False, append=False)) + mask.left * lens.height
    runs = np.diff(edges, prepend=0, append=lens.width * lens.height)
    return _packed(runs if runs[-1] else runs[:-1]).tobytes().decode()


def decode(text: str, lens: Lens) -> Mask:
    """Its window is as high as the picture."""
    runs = _unpacked(np.frombuffer(text.encode(), np.uint8))
    left, runs[0] = divmod(runs[0], lens.height)
    if len(runs) % 2:
        runs[-1] %= lens.height
    return Mask(int(left), 0, np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, lens.height).T)


@kernel
def _packed(runs: NDArray[np.int64]) -> NDArray[np.uint8]:
    """From the fourth on, a run is given by its difference from the last of its kind; five bits to a character."""
    text, length = np.empty(7 * len(runs), np.uint8), 0
    for n in range(len(runs)):
        value, more = runs[n] - (runs[n - 2] if n > 2 else 0), True
        while more:
            bits, value = value % _MORE, value // _MORE
            more = value != (-1 if bits & _SIGN else 0)
            text[length] = _FIRST_CHARACTER + bits + _MORE * more
            length += 1
    return text[:length]


@kernel
def _unpacked(text: NDArray[np.uint8]) -> NDArray[np.int64]:
    runs, n, place = np.zeros(len(text), np.int64), 0, 1
    for character in text:
        bits = np.int64(character) - _FIRST_CHARACTER
        runs[n] += bits % _MORE * place
        place *= _MORE
        if not bits & _MORE:
            runs[n] += (runs[n - 2] if n > 2 else 0) - (place if bits & _SIGN else 0)
            n, place = n + 1, 1
    return runs[:n]


def polygon(mask: Mask) -> NDArray[np.int32]:
    """At least three pixels (n, 2) round the mask. Further parts and holes hang from it on bridges of no width."""
    pixels = np.ascontiguousarray(mask.pixels).view(np.uint8)
    contours, _ = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(mask.left, mask.top))
    joined, *rings = sorted((contour[:, 0] for contour in contours), key=cv2.contourArea, reverse=True)
    for ring in rings:
        distances, nearest = KDTree(joined).query(ring)
        start = int(distances.argmin())
        at = nearest[start]
        joined = np.concatenate([joined[: at + 1], ring[start:], ring[: start + 1], joined[at:]])
    turns = (np.roll(joined, 1, axis=0) + np.roll(joined, -1, axis=0) != 2 * joined).any(axis=1)
    corners = joined[turns] if turns.any() else joined
    return np.resize(corners, (max(3, len(corners)), 2))
