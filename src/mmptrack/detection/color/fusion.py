"""All cameras' boxes to people on the floor, with how sure each is and where."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, logit

from mmptrack.detection.color.edges import Edges, body_boxes, edges_of, edges_of_detections
from mmptrack.detection.color.feeds import SCORES, Boxes
from mmptrack.detection.color.fit import HEIGHT, XX, YY, Fits, X, Y, fit_groups
from mmptrack.detection.color.grouping import Grouper, Groups
from mmptrack.detection.color.overlaps import areas, intersections
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES, box_pairs, close_pairs
from mmptrack.geometry.poses import Pose
from mmptrack.observations.observations import Detection
from mmptrack.rows import join, runs, take


class PresenceModel(NamedTuple):
    """The penalties on a candidate person, in log-odds."""

    repeat_iou: tuple[float, float] = (0.5, 0.85)  # with a better box, over which a box turns into a repeat of it
    repeat_log_odds: float = 5.0
    part_log_odds: float = 8.0
    inside_shares: tuple[float, float] = (0.95, 0.5)  # of a part, in a box and in a projected body, which is less exact
    head_share: float = 0.08  # of their height, within which its top is theirs
    found_share: float = 0.7  # of the people in clear view, how many a camera gets a box on
    most_missed_log_odds: float = 2.0  # from all cameras without one, since unknown walls may stand in their way
    found_px: float = 40.0  # nobody who is smaller is missed
    most_log_odds: float = 7.5  # cameras err together, so no number of boxes makes up for crowding
    apart_m: float = 0.25  # the scale of the distance that two people keep
    crowding_log_odds: float = 10.0  # of two in one place
    heights_m: tuple[float, float] = (0.4, 2.6)  # nothing outside them is a person
    merged_m: tuple[float, float] = (1.95, 2.15)  # a lone box this tall is ever likelier to hold two people
    merged_log_odds: float = 8.0
    least_score: float = 0.2


PRESENCE = PresenceModel()


class Eye(NamedTuple):
    lens: Lens
    world_from_camera: Pose


class Fused(NamedTuple):
    """One row for each person, in order of frame."""

    frame: NDArray[np.int64]
    fits: Fits
    score: NDArray[np.float64]
    boxes: Groups  # a row of each camera's `Boxes`, or -1
    known: NDArray[np.int64]  # a row of the detections that were known already, or -1
    overhangs: NDArray[np.float64]  # (people, cameras, 4): how far the body goes beyond each edge, in sigmas
    expected: NDArray[np.float64]  # (people, cameras, 4): the box round the fitted body


def fuse(
    frames: range, eyes: Sequence[Eye], boxes: Sequence[Boxes], observed: NDArray[np.bool_], known: NDArray[Detection]
) -> Fused:
    """`observed` is (frames, cameras). `known` are depth's detections, which take part as one more camera would."""
    log_odds = [_soft_nms(own) for own in boxes]
    parts = [edges_of(own.xyxy, expit(odds), *eye) for own, odds, eye in zip(boxes, log_odds, eyes, strict=True)]
    edges, sizes = join([*parts, edges_of_detections(known)]), [*(len(own.frame) for own in boxes), len(known)]
    times = np.concatenate([*(own.frame for own in boxes), known["frame"]])
    cameras, rows = np.repeat(np.arange(len(sizes)), sizes), np.concatenate(list(map(np.arange, sizes)))
    odds = np.concatenate([*log_odds, logit(known["score"]).clip(*SCORES.limits)])
    usable = np.flatnonzero((odds >= SCORES.limits[0]) & np.isfinite(edges.planes).all(axis=(1, 2)))
    usable = usable[np.argsort(times[usable], kind="stable")]
    edges, times, rows = take(edges, usable), times[usable], np.append(rows[usable], -1)

    grouper = Grouper(edges, cameras[usable], odds[usable], len(sizes))
    by_frame = (grouper.group(np.array(run)) for run in runs(times))
    groups = np.concatenate([np.empty((0, len(sizes)), np.int64), *by_frame])
    fits, times = fit_groups(edges, groups), times[groups.max(axis=1)]
    heights_m, alone = fits[:, HEIGHT], (groups >= 0).sum(axis=1) == 1
    odds = grouper.log_odds(groups, fits) - alone * np.interp(
        heights_m, PRESENCE.merged_m, (0, PRESENCE.merged_log_odds)
    )
    odds[~((PRESENCE.heights_m[0] < heights_m) & (heights_m < PRESENCE.heights_m[1]))] = -np.inf

    possible = (expit(odds) >= PRESENCE.least_score) | (groups[:, -1] >= 0)  # what follows only lowers the odds
    groups, fits, times, odds = groups[possible], fits[possible], times[possible], odds[possible]

    expected = np.stack([body_boxes(fits[:, : HEIGHT + 1], *eye) for eye in eyes], axis=1)
    silent = observed[times - frames.start] & (groups[:, :-1] < 0)
    together = close_pairs(times, fits[:, [X, Y]], np.inf)
    pairs = np.hstack([(together.first, together.second), (together.second, together.first)])
    missed = sum(_missed(eye, fits, odds, expected[:, n], pairs) * silent[:, n] for n, eye in enumerate(eyes))
    for n, own in enumerate(boxes):
        found = np.vstack([own.xyxy, np.full(4, np.nan)])[rows[groups[:, n]]]
        odds -= alone[possible] * _part_of_another(found, expected[:, n], odds, groups[:, -1] >= 0, pairs)
    odds -= np.minimum(missed, PRESENCE.most_missed_log_odds)
    odds = odds.clip(max=PRESENCE.most_log_odds) - _crowding(fits, odds, groups[:, -1] >= 0, pairs)
    overhangs = _overhangs(edges, groups[:, :-1], fits)
    fused = Fused(times, fits, expit(odds), rows[groups[:, :-1]], rows[groups[:, -1]], overhangs, expected)
    return take(fused, (fused.score >= PRESENCE.least_score) | (fused.known >= 0))


def _soft_nms(boxes: Boxes) -> NDArray[np.float64]:
    """Soft non-maximum suppression: the other cameras may yet show that two people stand in line."""
    table = pl.DataFrame(boxes.xyxy, EDGES, orient="row").with_columns(frame=boxes.frame)
    pairs = box_pairs(table, table, PRESENCE.repeat_iou[0])
    ranks = np.argsort(np.argsort(-boxes.log_odds, kind="stable"))
    overlaps = np.zeros(len(ranks))
    np.maximum.at(overlaps, pairs.first, pairs.similarity * (ranks[pairs.second] < ranks[pairs.first]))
    return boxes.log_odds - np.interp(overlaps, PRESENCE.repeat_iou, (0, PRESENCE.repeat_log_odds))


def _missed(
    eye: Eye, fits: Fits, log_odds: NDArray[np.float64], expected: NDArray[np.float64], pairs: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The penalty if this camera has no box on someone. It grows with how much of them is in clear view."""
    whole, distances_m = np.nan_to_num(expected), np.linalg.norm(fits[:, [X, Y]] - eye.world_from_camera[:2, 3], axis=1)
    shown = whole.clip(0, [eye.lens.width, eye.lens.height] * 2)
    far, near = pairs[:, distances_m[pairs[1]] < distances_m[pairs[0]]]
    covered = intersections(shown[far, None], shown[near, None])[:, 0, 0] / areas(shown[far]).clip(1)
    clear = areas(shown) / areas(whole).clip(1) * ((shown[:, 2:] - shown[:, :2]).max(axis=1) > PRESENCE.found_px)
    np.multiply.at(clear, far, 1 - covered * expit(log_odds[near]))
    return -np.log1p(-PRESENCE.found_share * clear)


def _part_of_another(
    found: NDArray[np.float64],
    expected: NDArray[np.float64],
    log_odds: NDArray[np.float64],
    known: NDArray[np.bool_],
    pairs: NDArray[np.int64],
) -> NDArray[np.float64]:
    """The penalty for a box on the head and chest of someone who has another, or on all of someone of depth's.

    Taken for a whole body, such a box stands far from its owner, where `_crowding` does not look.
    """
    one, other = pairs[:, ~np.isnan(found[pairs[0], 0])]
    unboxed, worst = np.isnan(found[other, 0]), np.zeros(len(found))
    box, body = found[one], np.where(unboxed[:, None], expected[other], found[other])
    shared = intersections(box[:, None], body[:, None])[:, 0, 0]
    same_head = np.abs(box[:, 1] - body[:, 1]) < PRESENCE.head_share * (body[:, 3] - body[:, 1])
    part = same_head & (shared > np.take(PRESENCE.inside_shares, unboxed) * areas(box)) & (areas(box) < areas(body) / 2)
    # Whatever box depth's person has, it may be only their head and chest.
    fits = (
        intersections(box[:, None], expected[other, None])[:, 0, 0] > np.maximum(areas(box), areas(expected[other])) / 2
    )
    whole = known[other] & fits & (unboxed | (same_head & (shared > PRESENCE.inside_shares[0] * areas(body))))
    np.maximum.at(worst, one, (part | whole) * expit(log_odds[other]))
    return PRESENCE.part_log_odds * worst


def _crowding(
    fits: Fits, log_odds: NDArray[np.float64], known: NDArray[np.bool_], pairs: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The penalty for standing where a likelier person, or one of depth's, does: such a group is left-over boxes."""
    ranks, worst = np.argsort(np.lexsort((log_odds, known))), np.zeros(len(fits))
    weaker, stronger = pairs[:, ranks[pairs[0]] < ranks[pairs[1]]]
    a, b = fits[weaker], fits[stronger]
    scales_m2 = PRESENCE.apart_m**2 + (a + b)[:, [XX, YY]].mean(axis=1)
    nearness = PRESENCE.apart_m**2 / scales_m2 * np.exp(-np.square(a - b)[:, [X, Y]].sum(axis=1) / (2 * scales_m2))
    np.maximum.at(worst, weaker, nearness * expit(log_odds[stronger]))
    return PRESENCE.crowding_log_odds * worst


def _overhangs(edges: Edges, groups: Groups, fits: Fits) -> NDArray[np.float64]:
    bodies = np.column_stack([fits[:, : HEIGHT + 1], np.ones(len(fits))])
    overhangs = np.einsum("pcek,pk->pce", edges.planes[groups], bodies) / edges.sigmas_m[groups]
    return np.where(groups[..., None] >= 0, overhangs, np.nan)
