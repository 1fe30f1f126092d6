"""The linear assignment problem on sparse candidate links, and how sure each chosen link is."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from mmptrack.jit import kernel

_PARTS_AT_ONCE = 1000


def best_matching(rows: NDArray[np.int64], columns: NDArray[np.int64], gains: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which links make the matching of most gain. The solver is quadratic, so it gets a few components at a time."""
    count = max(rows.max(initial=0), columns.max(initial=0)) + 1
    parts = connected_components(
        sparse.coo_array((gains, (rows, count + columns)), shape=(2 * count, 2 * count)), directed=False
    )[1]
    batches, chosen = parts[rows] // _PARTS_AT_ONCE, np.zeros(len(gains), bool)
    order = np.argsort(batches, kind="stable")
    for links in np.split(order, np.flatnonzero(np.diff(batches[order])) + 1) if len(gains) else ():
        row, column = (np.unique(side[links], return_inverse=True)[1] for side in (rows, columns))
        # Each row also has a column of its own, which means no link.
        own = np.arange(row.max() + 1)
        places = np.append(row, own).astype(np.int32), np.append(column, column.max() + 1 + own).astype(np.int32)
        weights = sparse.csr_array((np.append(gains[links], np.zeros(len(own))) + 1, places))
        chosen[links] = min_weight_full_bipartite_matching(weights, maximize=True)[1][row] == column
    return chosen


@kernel
def margins(
    rows: NDArray[np.int64], columns: NDArray[np.int64], gains: NDArray[np.float64], chosen: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """How much worse the best matching gets without each chosen link, and the row that would take its column.

    Links are sorted by row, then column. The alternatives are to drop a link, move it, or swap two.
    """
    size = 1
    for link in range(len(gains)):
        size = max(size, rows[link] + 1, columns[link] + 1)
    margin, rival, of = np.empty(len(gains)), np.empty(len(gains), np.int64), np.empty((2, size), np.int64)
    of.fill(-1)
    for link in range(len(gains)):
        margin[link], rival[link] = gains[link], -1
        if chosen[link]:
            of[0, rows[link]] = of[1, columns[link]] = link
    for other in range(len(gains)):
        a, b = of[0, rows[other]], of[1, columns[other]]
        if chosen[other]:
            continue
        loss = (gains[a] if a >= 0 else 0) + (gains[b] if b >= 0 else 0) - gains[other]
        if a >= 0 and b >= 0:
            crossed, step = b, 1 if columns[a] > columns[b] else -1
            while 0 <= crossed < len(gains) and rows[crossed] == rows[b]:
                loss -= gains[crossed] if columns[crossed] == columns[a] else 0
                crossed += step
        if b >= 0 and loss < margin[b]:
            margin[b], rival[b] = loss, rows[other]
        if a >= 0 and loss < margin[a]:
            margin[a] = loss
    return margin, rival
