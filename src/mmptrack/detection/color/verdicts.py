"""Asking the detector whether tracks are people, in the pictures that show them most clearly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.color.detector import SCORE, XYXY, PersonDetector
from mmptrack.detection.color.mosaic import TILES, crop_round, detect_in_crops
from mmptrack.detection.color.overlaps import areas, intersections, ious
from mmptrack.parallel import ordered_map
from mmptrack.session.camera import ColorStream


@dataclass(frozen=True)
class VerdictModel:
    looks: int = 6  # at most, at one track
    refuting_looks: int = 5  # so many in which the detector finds nobody, and no other, make it a thing
    restoring_looks: int = 2  # so many in which it is sure, and no other, bring back what the tracker dropped
    faint_score: float = 0.4  # of `even_score`: a look with less found nobody
    fitting_iou: float = 0.35
    clear_visibility: float = 0.7
    clear_px: float = 48.0  # along the longer side
    covered_share: float = 0.3  # a look with more of its box in another's is not clear


VERDICT = VerdictModel()


class Look(NamedTuple):
    """A picture of a track. Boxes are in recorded pixels."""

    camera: int
    frame: int
    stream: ColorStream
    picture: int
    xyxy: NDArray[np.float64]  # what is visible
    others: NDArray[np.float64]  # the boxes of everyone else


class TrackVerdict(NamedTuple):
    scores: tuple[float, ...]  # one for each look that was taken, as multiples of the detector's `even_score`

    @property
    def confirmed(self) -> bool:
        return max(self.scores, default=0) >= 1

    @property
    def refuted(self) -> bool:
        return len(self.scores) >= VERDICT.refuting_looks and max(self.scores) < VERDICT.faint_score

    @property
    def restored(self) -> bool:
        return len(self.scores) >= VERDICT.restoring_looks and min(self.scores) >= 1


def is_clear(look: Look) -> bool:
    covered = intersections(look.xyxy[None], look.others).sum() / max(1, areas(look.xyxy))
    return bool(covered < VERDICT.covered_share)


def judge(
    detector: PersonDetector,
    tracks: Mapping[int, Sequence[Look]],
    dropped: Mapping[int, Sequence[Look]],
    workers: int | None,
) -> tuple[dict[int, TrackVerdict], int]:
    """For each id, of `tracks` and of those that the tracker `dropped`; and how many looks that took.

    A track is looked at until it is confirmed, and a dropped one until a look speaks against it.
    """
    looks, taken = {**tracks, **dropped}, 0
    verdicts = dict.fromkeys(looks, TrackVerdict(()))
    for part in (np.s_[:1], np.s_[1 : VERDICT.restoring_looks], np.s_[VERDICT.restoring_looks : VERDICT.looks]):
        wanted = [id for id in tracks if not verdicts[id].confirmed]
        wanted += [id for id in dropped if min(verdicts[id].scores, default=1) >= 1 and not verdicts[id].restored]
        asked = [(id, look) for id in wanted for look in looks[id][part]]
        batches = [[look for _, look in asked[start : start + TILES]] for start in range(0, len(asked), TILES)]
        scores = (
            score for batch in ordered_map(lambda each: _scores(detector, each), batches, workers) for score in batch
        )
        for (id, _), score in zip(asked, scores, strict=True):
            verdicts[id] = TrackVerdict(verdicts[id].scores + (() if score is None else (score,)))
        taken += len(asked)
    return verdicts, taken


def _scores(detector: PersonDetector, looks: Sequence[Look]) -> list[float | None]:
    """Of the best box that fits the track, and no one else better. None for a damaged picture."""
    scores: list[float | None] = []
    crops = [crop_round(look.stream, look.picture, look.xyxy) for look in looks]
    for look, found in zip(looks, detect_in_crops(detector, crops), strict=True):
        if found is None:
            scores.append(None)
            continue
        fits = ious(found[:, XYXY], np.vstack([look.xyxy, look.others]))
        own = (fits[:, 0] >= VERDICT.fitting_iou) & (fits.argmax(axis=1) == 0)
        scores.append(float(found[own, SCORE].max(initial=0)) / detector.even_score)
    return scores
