"""One box within another. Boxes are (n, 4): left, top, right and bottom."""

import numpy as np
from numpy.typing import NDArray


def edge_shares(inner: NDArray[np.floating], outer: NDArray[np.floating]) -> NDArray[np.floating]:
    """How far across and down the outer box each edge of the inner one lies, from 0 to 1."""
    return (inner - outer[:, [0, 1, 0, 1]]) / (outer[:, [2, 3, 2, 3]] - outer[:, [0, 1, 0, 1]])


def edges_at(shares: NDArray[np.floating], outer: NDArray[np.floating]) -> NDArray[np.floating]:
    """The inverse of `edge_shares`. It is exact at 0 and at 1."""
    shares = shares.astype(np.float64)
    return (1 - shares) * outer[:, [0, 1, 0, 1]] + shares * outer[:, [2, 3, 2, 3]]
