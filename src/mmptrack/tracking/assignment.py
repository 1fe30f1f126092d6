"""The linear assignment problem on sparse candidate links, and how sure each chosen link is.

Links are sorted by row, then column.
"""

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import bare_kernel, kernel


@kernel
def best_matching(rows: NDArray[np.int64], columns: NDArray[np.int64], gains: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which links make the matching of most gain: the Hungarian method, by shortest augmenting paths.

    A row may stay unmatched, which keeps each search local. SciPy's sparse solver is quadratic, and slow to import.
    """
    size = _size(rows, columns)
    starts, reached = np.zeros(size + 1, np.int64), np.empty(size, np.int64)
    prices, losses, links = np.zeros(size), np.empty(size), np.empty((3, size), np.int64)
    losses.fill(np.inf)
    links.fill(-1)
    of_row, of_column, via = links[0], links[1], links[2]
    for link in range(len(rows)):
        starts[rows[link] + 1] += 1
    for row in range(size):
        starts[row + 1] += starts[row]
        end = _search(row, rows, columns, gains, starts, of_column, prices, losses, reached, via)
        if end >= 0 and of_column[end] >= 0:
            of_row[rows[of_column[end]]] = -1
        while end >= 0:
            made = via[end]
            given_up, of_row[rows[made]], of_column[end] = of_row[rows[made]], made, made
            end = columns[given_up] if given_up >= 0 else -1
    chosen = np.empty(len(gains), np.bool_)
    for link in range(len(gains)):
        chosen[link] = of_row[rows[link]] == link
    return chosen


@bare_kernel
def _search(
    row: int,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    gains: NDArray[np.float64],
    starts: NDArray[np.int64],
    of_column: NDArray[np.int64],
    prices: NDArray[np.float64],
    losses: NDArray[np.float64],
    reached: NDArray[np.int64],
    via: NDArray[np.int64],
) -> int:
    """Dijkstra's search from a new row. Gives the best path's last column, or -1, and raises the prices on the way.

    That column is free, or its row does without it. `via` is the link by which each column was reached.
    """
    loss, least, nearest = 0.0, 0.0, -np.inf
    end, settled, count = -1, 0, 0
    while True:
        for link in range(starts[row], starts[row + 1]):
            column = columns[link]
            through = max(nearest, loss + prices[column] - gains[link])  # rounding must not reopen a settled column
            if losses[column] == np.inf:
                reached[count] = column
                count += 1
            if through < losses[column]:
                losses[column], via[column] = through, link
        for n in range(settled + 1, count):
            if losses[reached[n]] < losses[reached[settled]]:
                reached[n], reached[settled] = reached[settled], reached[n]
        if settled == count or losses[reached[settled]] >= least:
            break
        column, held, nearest = reached[settled], of_column[reached[settled]], losses[reached[settled]]
        loss = nearest + (gains[held] - prices[column] if held >= 0 else 0.0)
        if loss < least:
            least, end = loss, column
        if held < 0:
            break
        row, settled = rows[held], settled + 1
    for column in reached[:count]:
        prices[column] += max(0.0, least - losses[column])
        losses[column] = np.inf
    return end


@bare_kernel
def _size(rows: NDArray[np.int64], columns: NDArray[np.int64]) -> int:
    size = 1
    for link in range(len(rows)):
        size = max(size, rows[link] + 1, columns[link] + 1)
    return size


def confidence_of(margin: NDArray[np.float64]) -> NDArray[np.float64]:
    """The probability for those log-odds."""
    return 1 / (1 + np.exp(-margin))


@kernel
def margins(
    rows: NDArray[np.int64], columns: NDArray[np.int64], gains: NDArray[np.float64], chosen: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """How much worse the best matching gets without each chosen link, and the row that would take its column.

    The alternatives are to drop a link, move it, or swap two.
    """
    size = _size(rows, columns)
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
