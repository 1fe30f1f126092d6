"""Drawing one thing at random. Unlike `Generator.choice`, these leave it the object that it is."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def pick(rng: np.random.Generator, frequencies: Mapping[T, float]) -> T:
    totals = np.cumsum(list(frequencies.values()))
    return list(frequencies)[int(np.searchsorted(totals, rng.random() * totals[-1]))]


def one_of(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]
