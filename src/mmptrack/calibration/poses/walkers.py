"""What people say about a plane: on the floor they stand upright, on their feet, and are of ordinary stature."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.room.blobs import Blob
from mmptrack.geometry.planes import Plane, Points, height
from mmptrack.geometry.poses import Pose, transform

_BODY_AREA_M2 = (0.1, 1.2)
_STATURE_M = (0.9, 1.35, 2.05, 2.4)  # from children and the seated, over adults, to raised arms
_MAX_SPREAD_M = 0.3  # the standard deviation of one body in plan
_SAME_PLACE_M = 0.1
_SUNK_M = 0.25
_AFLOAT_M = 0.45
_WAIST_M = 1.1  # dark trousers may return no depth, so a body that ends lower counts neither way
_END_M = 0.1  # an end of a body is seen if nothing this near it is cut off
_SIDE_VIEW_COSINE = np.cos(np.radians(40))  # from higher up, the shoulders hide the legs


@dataclass(frozen=True, eq=False)
class Ends:
    """Of each blob, along some direction."""

    feet: Points
    heads: Points
    feet_in_picture: NDArray[np.bool_]
    feet_seen: NDArray[np.bool_]  # clear of the floor and of all else
    head_seen: NDArray[np.bool_]
    slim: NDArray[np.bool_]  # as one upright body is in plan


@dataclass(frozen=True)
class Votes:
    """Counts of blobs. Weak evidence counts as a fraction."""

    standing: float
    against: float
    blobs: int

    @property
    def lead(self) -> float:
        return self.standing - self.against

    @property
    def confirm(self) -> bool:
        return self.standing >= max(2.5, 2 * self.against)

    @property
    def refute(self) -> bool:
        return self.against >= max(3, self.standing, 0.2 * self.blobs)


@dataclass(frozen=True, eq=False)
class Walkers:
    """The blobs of all cameras, in the rig's frame, each repeated up to the same number of points."""

    points: Points  # (blobs, points, 3)
    cut: NDArray[np.bool_]  # (blobs, points)
    clipped: NDArray[np.bool_]
    area_m2: NDArray[np.float64]
    eyes: Points  # from where each was seen

    @classmethod
    def of(cls, seen: Sequence[tuple[Pose, Blob]]) -> "Walkers":
        size = max((len(blob.points) for _, blob in seen), default=1)
        points = [np.resize(transform(pose, blob.points), (size, 3)) for pose, blob in seen]
        return cls(
            np.reshape(points, (-1, size, 3)),
            np.array([np.resize(blob.cut, size) for _, blob in seen], bool).reshape(-1, size),
            np.array([np.resize(blob.clipped, size) for _, blob in seen], bool).reshape(-1, size),
            np.array([blob.area_m2 for _, blob in seen]),
            np.reshape([pose[:3, 3] for pose, _ in seen], (-1, 3)),
        )

    def scaled(self, factor: float) -> "Walkers":
        return replace(self, points=self.points * factor, area_m2=self.area_m2 * factor**2, eyes=self.eyes * factor)

    @cached_property
    def bodies(self) -> "Walkers":
        """Those of one person's size."""
        sized = (self.area_m2 > _BODY_AREA_M2[0]) & (self.area_m2 < _BODY_AREA_M2[1])
        return Walkers(self.points[sized], self.cut[sized], self.clipped[sized], self.area_m2[sized], self.eyes[sized])

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def centres(self) -> Points:
        return self.points.mean(axis=1)

    @cached_property
    def _covariances(self) -> NDArray[np.float64]:
        offsets = self.points - self.centres[:, None]
        return offsets.swapaxes(1, 2) @ offsets / offsets.shape[1]

    @cached_property
    def axes(self) -> Points:
        """The principal axis, of either sign, of each blob that is as long and thin as most of a body. Else zero."""
        variances, directions = np.linalg.eigh(self._covariances)
        _, width_m, length_m = np.sqrt(variances.clip(0)).T
        return directions[:, :, 2] * ((length_m > 0.3) & (length_m < 0.6) & (width_m < 0.45 * length_m))[:, None]

    def ends(self, up: NDArray[np.float64]) -> Ends:
        heights, each = self.points @ up, np.arange(len(self))
        low, high = heights.argmin(axis=1), heights.argmax(axis=1)
        lowest = heights < heights[each, low, None] + _END_M
        highest = heights > heights[each, high, None] - _END_M
        return Ends(
            self.points[each, low],
            self.points[each, high],
            np.count_nonzero(self.clipped & lowest, axis=1) == 0,
            np.count_nonzero(self.cut & lowest, axis=1) == 0,
            np.count_nonzero(self.cut & highest, axis=1) == 0,
            np.trace(self._covariances, axis1=1, axis2=2) - self._covariances @ up @ up < _MAX_SPREAD_M**2,
        )

    def from_the_side(self, up: NDArray[np.float64]) -> NDArray[np.bool_]:
        rays = self.eyes - self.centres
        return rays @ up < _SIDE_VIEW_COSINE * np.linalg.norm(rays, axis=1)

    def _head_down(self, up: NDArray[np.float64], ends: Ends) -> NDArray[np.bool_]:
        """A body widens from the head to the chest far more than from the feet to the knees."""
        heights = self.points @ up
        low, high = (
            np.sum((along_m > 0.25) & (along_m < 0.6), axis=1) / (1 + np.sum(along_m < 0.2, axis=1))
            for along_m in (heights - (ends.feet @ up)[:, None], (ends.heads @ up)[:, None] - heights)
        )
        whole = (np.abs(self.axes @ up) > 0.9) & ends.feet_seen & self.from_the_side(up)
        return whole & (low > 3.5) & (low > 1.5 * high)

    def each_vote(self, plane: Plane) -> NDArray[np.float64]:
        """1 for an adult standing on the plane, -1 for someone sunk in it, afloat, head down, too tall or lying."""
        up = plane[:3]
        ends = self.ends(up)
        top_m, bottom_m = height(plane, ends.heads), height(plane, ends.feet)
        child_m, adult_m, tall_m, giant_m = _STATURE_M
        side_view, lengthwise = self.from_the_side(up), np.abs(self.axes @ up)
        afloat = ends.feet_seen & (bottom_m > _AFLOAT_M) & side_view
        lying = self.axes.any(axis=1) & (lengthwise < 0.6)
        misplaced = (bottom_m < -_SUNK_M) | (top_m > giant_m) | afloat & (bottom_m > _WAIST_M)
        upright = ends.slim & ~afloat & (top_m - bottom_m > 0.35) & (top_m < tall_m)
        adult = upright & (top_m > adult_m)
        child = upright & (top_m > child_m) & ends.feet_seen & (lengthwise > 0.9)
        legs = upright & ~side_view & ~ends.head_seen & (bottom_m < _AFLOAT_M) & (top_m - bottom_m > 0.6)
        return np.select(
            [
                top_m < 0,  # a reflection, or a stereo mismatch
                lying | ends.slim & (misplaced | self._head_down(up, ends)),
                adult & ends.head_seen,
                adult | child | legs,
            ],
            [0, -1, 1, 0.4],
        )

    def votes(self, plane: Plane) -> Votes:
        each = self.each_vote(plane)
        # A chair that was moved, or the top of a door, objects again in every picture.
        objecting = self.centres[each < 0]
        repeats = np.sum(np.linalg.norm(objecting[:, None] - objecting, axis=2) < _SAME_PLACE_M, axis=1)
        return Votes(float(each.clip(0).sum()), float(np.sum(repeats**-0.5)), len(each))
