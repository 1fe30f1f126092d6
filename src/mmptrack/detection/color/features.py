"""The user's own appearance features, brought to one scale whatever network made them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.session.readers.detections import BoxTable

_MOST_FEATURES = 128  # longer ones are projected at random, which keeps their distances
_FEWEST_PAIRS, _MOST_PAIRS = 20, 10_000


def with_comparable_features(tables: Mapping[str, BoxTable]) -> tuple[dict[str, BoxTable], int]:
    """The tables with features whose mean squared difference between two people is 2, and the features' length."""
    lengths = {table.features.shape[1]: name for name, table in tables.items() if table.features.size}
    if len(lengths) > 1:
        counts = ", ".join(f"{name} has {length}" for length, name in lengths.items())
        raise MmptrackError(f"The cameras' detections differ in their number of features: {counts}. Use one network.")
    length = next(iter(lengths), 0)
    units = {
        name: _unit(table.features) if table.features.size else table.features[:, :0] for name, table in tables.items()
    }
    if length:
        differences = np.concatenate(
            [_negative_pair_distances(tables[name], own) for name, own in units.items() if own.size]
        )
        known = differences[differences > 0]
        scale = np.median(known) / 2 if len(known) >= _FEWEST_PAIRS else 1 / min(length, _MOST_FEATURES)
        units = {name: own / np.float32(np.sqrt(scale)) for name, own in units.items()}
    return {name: table._replace(features=units[name]) for name, table in tables.items()}, min(length, _MOST_FEATURES)


def _unit(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """Embeddings are compared by their angle. One of zeros, or with an empty cell, is unknown."""
    if features.shape[1] > _MOST_FEATURES:
        features = features @ np.random.default_rng(0).standard_normal((features.shape[1], _MOST_FEATURES), np.float32)
    with np.errstate(invalid="ignore"):
        return features / np.linalg.norm(features, axis=1, keepdims=True)


def _negative_pair_distances(table: BoxTable, features: NDArray[np.float32]) -> NDArray[np.float32]:
    """Mean squared differences between good boxes that stand side by side in one picture, and so are of two people."""
    good = np.flatnonzero(table.score >= np.median(table.score))[:_MOST_PAIRS]
    a, b = good[:-1], good[1:]
    apart = (table.xyxy[a, 2] < table.xyxy[b, 0]) | (table.xyxy[b, 2] < table.xyxy[a, 0])
    return np.square(features[a] - features[b])[apart & (table.picture[a] == table.picture[b])].mean(axis=1)
