"""Which tracks are people. One frame may mistake a coat on a chair; a whole track seldom does.

There is one decision, a track score as in multiple hypothesis tracking. A track's evidence is the time for which it is
detected, weighted by how much of it the pictures show, and by how far its mean score clears the bar for its kind. It
must outweigh the prior against it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.pairs import close_pairs
from mmptrack.observations.observations import Detection
from mmptrack.rows import floor_m
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.partition import Partition


@dataclass(frozen=True)
class EvidenceModel:
    """The priors are in seconds of sure detection. Bars lie between `min_score` (0) and `min_still_score` (1)."""

    tracklet_prior_s: float = 0.45  # against any tracklet
    person_prior_s: float = 0.95  # against a new person, since a lone brief track is mostly a fragment of another
    brief_s: float = 1.5  # someone who is detected for less must stand apart from the others
    least_prior_frames: float = 1.5  # at any frame rate, one detection is not enough
    pause_intervals: float = 3.0  # a camera with no picture for more of its usual intervals has paused
    sure_margin: float = 0.05  # a mean score this far above the bar counts in full
    moving_bar: float = 1 / 3  # for a track that travels
    travelled_m: float = 0.6
    brief_still_bar: float = 2 / 3  # for one that does not, in a recording too short for anyone to move;
    time_to_move_s: float = 3.0  # in a longer one its bar is 1
    least_presence: float = 0.4  # the share of its observed frames in which a person is detected; less costs score
    ordinary_m2: float = 0.1  # a detection that shows less counts for less, down to
    least_weight: float = 0.1  # this share of its time, since depth may see what no picture shows
    plain_m2: tuple[float, float] = (0.25, 0.1)  # one that is new and shows this much,
    plain_scores: tuple[float, float] = (0.7, 0.95)  # at these scores, is plainly someone:
    plain_heights_m: tuple[float, float] = (1.3, 1.5)  # (only so tall a one can do with the lower score)
    plain_weight: float = 4.0  # its time counts so many times,
    plain_share: float = 0.4  # and a track with this share of such detections need not travel
    new_share: float = 0.85  # with less foreground it is partly the room, like a stack of boxes that has been pushed
    hollow_share: float = 0.3  # the cameras see through more of a cart, or below a bag, than between a person's limbs
    luggage_hollow_share: float = 0.2  # a track that is more hollow has its mean score raised to a power,
    hollow_power: float = 6.0  # which grows so fast. It also gets no credit for travelling, if it is
    luggage_m: float = 1.1  # this near one surer track
    luggage_share: float = 0.7  # for this share of its time
    double_m: tuple[float, float] = (0.36, 0.6)  # a detection this near another may be a second one on the same body,
    double_hollow_shares: tuple[float, float] = (0.2, 0.4)  # if it is this hollow
    background_share: float = 0.3  # with less foreground, a detection is of something that is nearly always there,
    leaning_share: float = 0.1  # unless it has this much
    leaning_score: float = 0.6  # and this score, like someone who leans on a shelf
    place_m: float = 0.15  # the side of the floor's squares; a place is three by three of them


EVIDENCE = EvidenceModel()


class Weighed(NamedTuple):
    tracklets: Partition
    evidence_s: NDArray[np.float64]
    detected_s: NDArray[np.float64]


class Evidence:
    """Weighs detections against the frames in which their cameras could have seen them."""

    def __init__(self, frames: range, observed: NDArray[np.bool_], fps: float, settings: TrackingSettings) -> None:
        self._fps, self._min_score = fps, settings.min_score
        self._observed = [frames.start + np.flatnonzero(column) for column in observed.T]
        usual = [np.median(np.diff(own)) if len(own) > 1 else 1 for own in self._observed]
        self._longest_intervals = [round(EVIDENCE.pause_intervals * interval) for interval in usual]
        by_any = frames.start + np.flatnonzero(observed.any(axis=1))
        pauses = np.flatnonzero(np.diff(by_any) > max(EVIDENCE.person_prior_s * fps, *self._longest_intervals))
        self._edges = np.concatenate([by_any[:1], by_any[pauses], by_any[pauses + 1], by_any[-1:]])
        self._duration_s = (1 + np.delete(np.diff(by_any), pauses).sum()) / fps
        still = np.interp(self._duration_s - 1 / fps, (0, EVIDENCE.time_to_move_s), (EVIDENCE.brief_still_bar, 1))
        bars = settings.min_score, settings.min_still_score
        self._moving_bar, self._still_bar = np.interp((EVIDENCE.moving_bar, still), (0, 1), bars)

    def candidates(self, detections: NDArray[Detection]) -> NDArray[np.bool_]:
        """What is part of the background is there throughout, so its track is known without tracking: its place."""
        leaning = (detections["foreground"] > EVIDENCE.leaning_share) & (detections["score"] > EVIDENCE.leaning_score)
        candidates = (detections["foreground"] >= EVIDENCE.background_share) | leaning
        background = detections["foreground"] < EVIDENCE.background_share
        still = detections[background]
        shares = 1 / np.array([max(1, len(own)) for own in self._observed])[still["camera"]]
        count, total, presence = _sums_by_place(floor_m(still), np.ones(len(still)), still["score"], shares)
        candidates[background] |= _margins(total / count, presence, self._still_bar) > 0
        return candidates

    def weigh(self, detections: NDArray[Detection], tracklets: Partition) -> Weighed:
        """The tracklets that may be someone, from their first sound detection to their last, with their evidence."""
        whole, tracklets = tracklets, self._trimmed(detections, tracklets)
        detected_s, presence = self._detected_s(detections, tracklets)
        xy_m = floor_m(detections).T
        extents_m = np.hypot(
            *(tracklets.reduce(np.maximum, axis) - tracklets.reduce(np.minimum, axis) for axis in xy_m)
        )
        own_m2, scores = detections["own_m2"], detections["score"]
        credible = scores >= np.interp(detections["height_m"], EVIDENCE.plain_heights_m, EVIDENCE.plain_scores[::-1])
        plain = tracklets.mean(
            credible & _shows(detections, np.interp(scores, EVIDENCE.plain_scores, EVIDENCE.plain_m2))
        )
        shown = np.where(own_m2 > 0, np.clip((own_m2 / EVIDENCE.ordinary_m2) ** 2, EVIDENCE.least_weight, 1), 1)
        weights = tracklets.mean(shown) + (EVIDENCE.plain_weight - 1) * plain
        lively = (extents_m > EVIDENCE.travelled_m) | (plain >= EVIDENCE.plain_share)
        bars = np.where(lively, self._moving_bar, self._still_bar)
        # Of the whole, since trimming takes the most hollow detections off a bag.
        hollow = whole.mean(_hollow(detections))[whole.of[tracklets.first]]
        bars[_escorted(detections, tracklets, hollow > EVIDENCE.luggage_hollow_share)] = self._still_bar
        power = 1 + EVIDENCE.hollow_power * (hollow - EVIDENCE.luggage_hollow_share).clip(0)
        margins = _margins(tracklets.mean(scores) ** power, presence, bars)
        evidence_s = weights * detected_s * np.minimum(1, margins / EVIDENCE.sure_margin)
        kept = evidence_s >= self._prior_s(EVIDENCE.tracklet_prior_s)
        return Weighed(tracklets.where(kept), evidence_s[kept], detected_s[kept])

    def confirmed(self, detections: NDArray[Detection], weighed: Weighed, people: Partition) -> Partition:
        """Those made of these tracklets who outweigh the prior. It is waived where the recording cut someone short."""
        owners = people.of[weighed.tracklets.first]
        evidence_s = np.bincount(owners, weighed.evidence_s, len(people))
        # However plain it looks, a brief track beside longer ones is mostly someone's arm or cart, or what they touch.
        brief = np.bincount(owners, weighed.detected_s, len(people)) < self._prior_s(EVIDENCE.brief_s)
        rows, others = _neighbours(detections, people, brief)
        beside = np.bincount(rows[~brief[others]], minlength=len(detections)) > 0
        evidence_s[people.mean(beside) >= EVIDENCE.luggage_share] = 0
        cut_short = np.isin(detections["frame"][[people.first, people.last]], self._edges).any(axis=0)
        return people.where(cut_short | (evidence_s >= self._prior_s(EVIDENCE.person_prior_s)))

    def _prior_s(self, seconds: float) -> float:
        """No more than the recording is long enough to outweigh."""
        return min(max(seconds, EVIDENCE.least_prior_frames / self._fps), self._duration_s / 2)

    def _trimmed(self, detections: NDArray[Detection], tracklets: Partition) -> Partition:
        """A weak detection that shows little, or a double, may bridge sound ones, but not begin or end a tracklet."""
        frames, of = detections["frame"], tracklets.of
        sound = ((detections["score"] >= self._min_score) | _shows(detections, max(EVIDENCE.plain_m2))) & (
            ~_doubles(detections, tracklets) | np.isin(frames, self._edges)
        )
        begins = np.append(tracklets.reduce(np.minimum, np.where(sound, frames, np.inf)), 0)[of]
        ends = np.append(tracklets.reduce(np.maximum, np.where(sound, frames, -np.inf)), 0)[of]
        return Partition.from_labels(np.where((begins <= frames) & (frames <= ends), of, -1))

    def _detected_s(
        self, detections: NDArray[Detection], tracklets: Partition
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For how long each tracklet is detected, and in what share of the frames that its cameras observed."""
        frames, cameras = detections["frame"][tracklets.members], detections["camera"][tracklets.members]
        starts, previous = tracklets.bounds[:-1], np.roll(frames, 1)
        previous[starts] = frames[starts] - 1
        chances, durations = np.ones(len(frames)), frames - previous
        for camera, observed in enumerate(self._observed):
            late = np.flatnonzero((cameras == camera) & (durations > 1))
            places = observed.searchsorted(frames[late])
            chances[late] += places - observed.searchsorted(previous[late], "right")
            # A detection stands for the time since its camera's last picture, unless the camera paused.
            intervals = np.diff(observed, prepend=observed[:1] - 1)[places]
            durations[late] = np.minimum(durations[late], intervals.clip(max=self._longest_intervals[camera]))
        return np.add.reduceat(durations, starts) / self._fps, tracklets.sizes / np.add.reduceat(chances, starts)


def _shows(detections: NDArray[Detection], least_m2: NDArray[np.float64] | float) -> NDArray[np.bool_]:
    """Which detections are new to the room, solid, and show that much."""
    new = detections["foreground"] > EVIDENCE.new_share
    return new & (detections["own_m2"] > least_m2) & (detections["hollow"] < EVIDENCE.hollow_share)


def _hollow(detections: NDArray[Detection]) -> NDArray[np.float32]:
    """Counted only as far as each is foreground."""
    return detections["hollow"] * detections["foreground"]


def _neighbours(
    detections: NDArray[Detection], groups: Partition, asked: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Pairs of a detection in an asked group and another group that is within `luggage_m` of it."""
    rows = np.flatnonzero(groups.of >= 0)
    rows = rows[np.isin(detections["frame"][rows], detections["frame"][rows[asked[groups.of[rows]]]])]
    first, second, _ = close_pairs(detections["frame"][rows], floor_m(detections[rows]), EVIDENCE.luggage_m)
    pairs = rows[[np.r_[first, second], np.r_[second, first]]]
    own, other = pairs[:, asked[groups.of[pairs[0]]]]
    return own, groups.of[other]


def _escorted(detections: NDArray[Detection], tracklets: Partition, asked: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Those of the asked tracklets that keep to one surer tracklet, as what is pushed or carried does."""
    rows, other = _neighbours(detections, tracklets, asked)
    own, scores = tracklets.of[rows], tracklets.mean(detections["score"])
    couples, counts = np.unique((own * len(tracklets) + other)[scores[other] > scores[own]], return_counts=True)
    own = couples // max(1, len(tracklets))
    return own[counts >= EVIDENCE.luggage_share * tracklets.sizes[own]]


def _doubles(detections: NDArray[Detection], tracklets: Partition) -> NDArray[np.bool_]:
    """Which detections lie on a longer tracklet's path, or are hollow and lie beside a more solid one's.

    Cameras that disagree on depth show a body twice, and see through the second. A path's gaps count too, or two
    tracklets could take turns on one body.
    """
    members = tracklets.members
    frames, xy_m = detections["frame"][members], floor_m(detections)[members]
    missed = np.diff(frames, append=frames[-1:]) - 1
    missed[tracklets.bounds[1:] - 1] = 0
    before = np.repeat(np.arange(len(members)), missed)
    steps = 1 + np.arange(len(before)) - np.repeat(np.cumsum(missed) - missed, missed)
    between_m = xy_m[before] + (xy_m[before + 1] - xy_m[before]) * (steps / (missed[before] + 1))[:, None]
    frames, xy_m = np.concatenate([frames, frames[before] + steps]), np.concatenate([xy_m, between_m])
    order = np.argsort(frames, kind="stable")
    first, second, _ = close_pairs(frames[order], xy_m[order], max(EVIDENCE.double_m))
    one, other = order[np.r_[first, second]], order[np.r_[second, first]]
    rows, distances_m = np.concatenate([members, members[before]]), np.hypot(*(xy_m[one] - xy_m[other]).T)
    sizes, hollow = tracklets.sizes[tracklets.of[rows]], _hollow(detections)[rows]
    on_longer = (sizes[other] >= sizes[one]) & (distances_m < min(EVIDENCE.double_m))
    reach_m = np.interp(hollow[one], EVIDENCE.double_hollow_shares, EVIDENCE.double_m, left=0)
    beside_solid = (hollow[other] < hollow[one]) & (distances_m < reach_m)
    doubles = one[(one < len(members)) & (on_longer | beside_solid)]
    return np.bincount(members[doubles], minlength=len(detections)) > 0


def _margins(
    scores: NDArray[np.float64], presence: NDArray[np.float64], bars: NDArray[np.float64] | float
) -> NDArray[np.float64]:
    """How far mean scores, discounted for being detected too seldom, lie above their bars."""
    return scores * np.minimum(1, presence / EVIDENCE.least_presence) - bars


def _sums_by_place(xy_m: NDArray[np.float64], *columns: NDArray[np.floating]) -> NDArray[np.float64]:
    """For each column and point, the sum over the points in its own square of the floor and the eight round it."""
    squares = np.floor(xy_m / EVIDENCE.place_m).astype(np.int64) @ [2**20, 1]
    places, place_of = np.unique(squares, return_inverse=True)
    own = np.array([np.bincount(place_of, column, len(places)) for column in columns], float)
    sums = np.zeros_like(own)
    for step in (np.arange(-1, 2)[:, None] * 2**20 + np.arange(-1, 2)).flat:
        _, here, there = np.intersect1d(places + step, places, return_indices=True)
        sums[:, here] += own[:, there]
    return sums[:, place_of]
