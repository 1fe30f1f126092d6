"""A partition of the detections into groups that are each one person: tracklets at first, and people in the end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.rows import Row, row_dtype


class Decision(Row):  # type: ignore[misc]
    """That a detection continues an earlier one (or none, -1), how surely, and a detection of who else it may be."""


DECISION = row_dtype(Decision, detection="i8", previous="i8", confidence="f8", rival="i8")


@dataclass(frozen=True)
class Partition:
    """Groups are numbered from 0, in the order in which they begin."""

    of: NDArray[np.int64]  # each detection's group; -1 for none
    members: NDArray[np.int64]  # detections, by group and then by frame
    bounds: NDArray[np.int64]  # where each group begins in `members`, and the end of the last

    @staticmethod
    def from_labels(labels: NDArray[np.int64]) -> "Partition":
        """From any label for each detection; a negative one leaves it out."""
        kept = np.flatnonzero(labels >= 0)
        first = np.full(labels.max(initial=-1) + 1, len(labels))
        np.minimum.at(first, labels[kept], kept)
        of = np.full(len(labels), -1)
        of[kept] = np.argsort(np.argsort(first))[labels[kept]]
        members = kept[np.argsort(of[kept], kind="stable")]
        return Partition(of, members, np.append(0, np.cumsum(np.bincount(of[kept]))))

    def relabelled(self, labels: NDArray[np.int64]) -> "Partition":
        """From a label for each group."""
        return Partition.from_labels(np.append(labels, -1)[self.of])

    def where(self, kept: NDArray[np.bool_]) -> "Partition":
        return self.relabelled(np.where(kept, np.arange(len(self)), -1))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def groups(self) -> list[NDArray[np.int64]]:
        """The members of each."""
        return np.split(self.members, self.bounds[1:-1]) if len(self) else []

    @property
    def first(self) -> NDArray[np.int64]:
        return self.members[self.bounds[:-1]]

    @property
    def last(self) -> NDArray[np.int64]:
        return self.members[self.bounds[1:] - 1]

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    def reduce(self, operation: np.ufunc, values: NDArray[np.generic]) -> NDArray[np.float64]:
        return operation.reduceat(values[self.members].astype(np.float64), self.bounds[:-1])

    def mean(self, values: NDArray[np.generic]) -> NDArray[np.float64]:
        return self.reduce(np.add, values) / self.sizes
