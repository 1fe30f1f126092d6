"""What an evaluation reports."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from mmptrack.evaluation.metrics import Scores, Tally, scores_of, total
from mmptrack.settings.export import BoxKind


@dataclass(frozen=True)
class PartScores:
    """A session, an environment or a split."""

    floor: Scores | None
    images: Scores | None


@dataclass(frozen=True)
class SplitScores(PartScores):
    environments: dict[str, PartScores]


@dataclass(frozen=True)
class Evaluation:
    """A part is None, or empty, where there is nothing to compare with."""

    floor: Scores | None
    images: Scores | None  # all cameras together, with ids shared between those of a session
    cameras: dict[str, Scores]
    idf1_within_cameras: float | None  # each camera's ids taken on their own, as in TrackEval's COMBINED row
    hota_within_cameras: float | None
    boxes: BoxKind
    min_iou: float
    radius_m: float | None
    # The rest is for a tracker's results.
    sessions: dict[str, PartScores] = field(default_factory=dict)
    environments: dict[str, PartScores] = field(default_factory=dict)
    splits: dict[str, SplitScores] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)  # the result files that a scored split lacks
    excused: int = 0  # results that were dropped for lying where someone could be unlabelled


def box_scores(tallies: Iterable[Tally]) -> Scores | None:
    if not (tallies := list(tallies)):
        return None
    counts = total(tallies)
    return replace(scores_of(counts), mean_iou=counts.similarity / counts.matches if counts.matches else None)


def floor_scores(tallies: Iterable[Tally], radius_m: float) -> Scores | None:
    if (scores := box_scores(tallies)) is None:
        return None
    distance_m = None if scores.mean_iou is None else (1 - scores.mean_iou) * 2 * radius_m
    return replace(scores, mean_iou=None, mean_distance_m=distance_m)


def evaluation_of(
    floor: Scores | None,
    images: Scores | None,
    cameras: Mapping[str, Tally],
    kind: BoxKind,
    min_iou: float,
    radius_m: float,
) -> Evaluation:
    each = {name: scores for name, counts in cameras.items() if (scores := box_scores([counts]))}
    apart = box_scores(cameras.values())
    idf1, hota = (apart.idf1, apart.hota) if apart else (None, None)
    return Evaluation(floor, images, each, idf1, hota, kind, min_iou, radius_m if floor else None)
