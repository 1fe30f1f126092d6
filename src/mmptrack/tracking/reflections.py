"""Mirrors. A depth camera sees a room behind the glass, in which everyone has a twin."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.pairs import close_pairs
from mmptrack.observations.observations import Detection
from mmptrack.rows import floor_m, spread_indices

Points = NDArray[np.float64]  # (n, 2), on the floor


class ReflectionModel(NamedTuple):
    """Twins are symmetric about one line. So are two who walk side by side, but then the line is no wall."""

    frames: int = 1000  # that are searched, at most
    least_score: float = 0.5
    height_m: float = 0.3  # by which twins may differ
    gate_m: float = 0.3  # between an image and where it should be
    step_rad: float = np.radians(4)  # with `gate_m`, the bins in which pairs vote for their line
    lines: int = 8  # that are tested, by their votes
    least_places: int = 4  # squares of `gate_m` in which an image was seen
    least_share: float = 0.4  # of those seen through the glass, who have a twin. The others' may be out of view.
    wall_m: float = 0.12  # how near the line a wall is,
    wall_m2: float = 0.3  # and how much of it there is at least, above, below and just beside the glass
    in_glass_share: float = 0.05  # of the images: with more detections in the glass itself, people walk through it
    margin_m: float = 0.3  # by which the glass is taken to be wider than where images were seen


REFLECTION = ReflectionModel()
_ANY_DISTANCE_M = 1e3


class Mirror(NamedTuple):
    """Its normal points behind the glass."""

    normal: NDArray[np.float64]
    offset_m: float
    ends_m: tuple[float, float] = (-np.inf, np.inf)  # along the wall

    @property
    def along(self) -> NDArray[np.float64]:
        return np.array([-self.normal[1], self.normal[0]])

    def behind_m(self, points: Points) -> NDArray[np.float64]:
        return points @ self.normal - self.offset_m

    def distances_m(self, points: Points) -> NDArray[np.float64]:
        """From the glass; very far for those beyond its ends."""
        along_m = points @ self.along
        within = (self.ends_m[0] <= along_m) & (along_m <= self.ends_m[1])
        return np.where(within, np.abs(self.behind_m(points)), _ANY_DISTANCE_M)

    def crossings_m(self, points: Points, eyes: Points) -> NDArray[np.float64]:
        """Where along the wall each line of sight passes through it, or NaN."""
        far, near = self.behind_m(points), self.behind_m(eyes)
        through = (far > REFLECTION.wall_m) & (near < 0)
        shares = np.divide(near, near - far, out=np.full(len(points), np.nan), where=through)
        return (eyes + shares[:, None] * (points - eyes)) @ self.along

    def shows(self, points: Points, eyes: Points) -> NDArray[np.bool_]:
        """Which points were seen in the glass."""
        crossings_m = self.crossings_m(points, eyes)
        return (self.ends_m[0] <= crossings_m) & (crossings_m <= self.ends_m[1])

    def zone(self, images: Points) -> Points:
        """The rectangle behind the wall that holds those images."""
        along_m, margin_m = images @ self.along, 2 * REFLECTION.margin_m
        first, last, depth = along_m.min() - margin_m, along_m.max() + margin_m, self.behind_m(images).max() + margin_m
        corners = np.array([[first, 0], [last, 0], [last, depth], [first, depth]])
        return np.add(corners, (0, self.offset_m)) @ np.array([self.along, self.normal])


def find_mirrors(
    detections: NDArray[Detection], eyes: Points, walls: Callable[[], tuple[Points, NDArray[np.float64]]]
) -> list[Mirror]:
    """`eyes` has each detection's camera. `walls` gives points of the room above the floor, and the area of each."""
    frames = np.unique(detections["frame"])
    chosen = np.isin(detections["frame"], frames[spread_indices(len(frames), REFLECTION.frames)])
    chosen &= detections["score"] >= REFLECTION.least_score
    detections, eyes, points = detections[chosen], eyes[chosen], floor_m(detections[chosen])
    first, second, _ = close_pairs(detections["frame"], points, _ANY_DISTANCE_M)
    alike = np.abs(detections["height_m"][first] - detections["height_m"][second]) < REFLECTION.height_m
    people, images = np.r_[first[alike], second[alike]], np.r_[second[alike], first[alike]]
    farther = np.linalg.norm(points[images] - eyes[images], axis=1) > np.linalg.norm(
        points[people] - eyes[images], axis=1
    )
    people, images = people[farther], images[farther]

    mirrors: list[Mirror] = []
    for line in _voted_lines(points[people], points[images]):
        for _ in range(2):
            reflected = points[people] - 2 * line.behind_m(points[people])[:, None] * line.normal
            twins = np.linalg.norm(reflected - points[images], axis=1) < REFLECTION.gate_m
            twins &= line.behind_m(points[images]) > 0
            line = _between(points[people[twins]], points[images[twins]]) if twins.any() else line
        matched = np.unique(images[twins])
        crossings_m = line.crossings_m(points[matched], eyes[matched])
        matched, crossings_m = matched[~np.isnan(crossings_m)], crossings_m[~np.isnan(crossings_m)]
        if len(np.unique(points[matched] // REFLECTION.gate_m, axis=0)) < REFLECTION.least_places:
            continue
        mirror = line._replace(
            ends_m=(crossings_m.min() - REFLECTION.margin_m, crossings_m.max() + REFLECTION.margin_m)
        )
        known = any(other.shows(points[matched], eyes[matched]).mean() > 0.5 for other in mirrors)
        in_glass = np.count_nonzero(mirror.distances_m(points) < 1.5 * REFLECTION.wall_m)
        if known or in_glass > REFLECTION.in_glass_share * len(matched):
            continue
        if len(matched) >= REFLECTION.least_share * mirror.shows(points, eyes).sum():
            mirrors += [mirror] if _is_in_a_wall(mirror, *walls()) else []
    return mirrors


def _voted_lines(people: Points, images: Points) -> list[Mirror]:
    """A Hough transform of each pair's bisector. A pair that stands still votes once."""
    if not len(people):
        return []
    angles, middles = np.arctan2(*(images - people).T[::-1]), (people + images) / 2
    offsets_m = ((middles - middles.mean(axis=0)) * np.column_stack([np.cos(angles), np.sin(angles)])).sum(axis=1)
    bins = np.rint(angles / REFLECTION.step_rad) * 2**12 + np.rint(offsets_m / REFLECTION.gate_m)
    _, voters = np.unique(bins * 2**24 + images // REFLECTION.gate_m @ [2**12, 1], return_index=True)
    values, votes = np.unique(bins[voters], return_counts=True)
    best = values[np.argsort(-votes, kind="stable")[: REFLECTION.lines]]
    return [_between(people[bins == value], images[bins == value]) for value in best]


def _between(people: Points, images: Points) -> Mirror:
    normal = (images - people).sum(axis=0)
    normal /= np.linalg.norm(normal)
    return Mirror(normal, float(np.median((people + images) @ normal) / 2))


def _is_in_a_wall(mirror: Mirror, points: Points, areas_m2: NDArray[np.float64]) -> bool:
    """Whether the room has a surface along the line, round the glass, and not merely things that the line cuts."""
    on, beside = (areas_m2[mirror.distances_m(points) // REFLECTION.wall_m == band].sum() for band in (0, 2))
    return bool(on > max(REFLECTION.wall_m2, 2 * beside))
