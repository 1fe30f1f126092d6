"""Retrieval across cameras, scored by Market-1501's protocol as torchreid has it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RANKS = 1, 5, 10, 20
_QUERIES_AT_ONCE = 256


@dataclass(frozen=True)
class Retrieval:
    """Shares are in percent."""

    map: float
    ranks: dict[int, float]  # of the queries whose person is among the first so many
    queries: int  # that have their person in the gallery from another camera
    skipped_queries: int
    gallery: int
    distance: str


def retrieval(
    distances: Iterable[NDArray[np.floating]], queries: NDArray[np.int64], gallery: NDArray[np.int64], distance: str
) -> Retrieval | None:
    """Given each query's distances, and both sides' identities and cameras, (n, 2). None if no query can be found."""
    precisions, firsts = [], []
    for row, labels in zip(distances, queries, strict=True):
        same_identity, same_camera = (gallery == labels).T
        hits, others = np.sort(row[same_identity & ~same_camera]), np.sort(row[~same_identity])
        # Ties go against the query, or equal features would score by the order of the files.
        found = np.arange(1, len(hits) + 1)
        if len(places := found + others.searchsorted(hits, "right")):
            precisions.append(np.mean(found / places))
            firsts.append(places[0])
    if not firsts:
        return None
    ranks = {rank: 100 * float(np.mean(np.array(firsts) <= rank)) for rank in RANKS}
    skipped = len(queries) - len(firsts)
    return Retrieval(100 * float(np.mean(precisions)), ranks, len(firsts), skipped, len(gallery), distance)


def distance_rows(
    queries: NDArray[np.floating], gallery: NDArray[np.floating], distance: str
) -> Iterator[NDArray[np.float64]]:
    """From each query to the gallery, `euclidean` or `cosine`, without holding the whole matrix."""
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        yield from distance_matrix(queries[start : start + _QUERIES_AT_ONCE], gallery, distance)


def distance_matrix(a: NDArray[np.floating], b: NDArray[np.floating], distance: str) -> NDArray[np.float64]:
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    if distance == "cosine":
        return 1 - unit(a) @ unit(b).T
    return np.sqrt((np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T).clip(0))


def unit(rows: NDArray[np.floating]) -> NDArray[np.floating]:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
