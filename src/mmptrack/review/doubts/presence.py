"""Finding where a track may be missing, or may be nobody."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import expit

from mmptrack.annotations.store import Annotations
from mmptrack.editing.tracks import Tracks
from mmptrack.labelling.coverage import CELL_M, Coverage
from mmptrack.labelling.sight import STANDING
from mmptrack.observations.people import PERSON, People, Rejected
from mmptrack.review.doubts.doubt import RESERVE_SCORE, Doubt, doubt_at
from mmptrack.rows import converted, floor_m

EDGE_S = 0.5  # a track may begin or end anywhere this near the ends of what is annotated
HEADING_S = 0.5
MID_ROOM_M = 0.9  # from the nearest place that depth does not reach
SAME_PLACE_M, SAME_PLACE_S = 1.5, 60.0  # an end and a beginning this close are one question
SAME_SPOT_M, SAME_SPOT_S, SAME_SPOT_SCORE = 0.3, 5.0, 0.3
DOOR_M, DOOR_USERS = 0.6, 4
SHORT_S, STILL_M, RIGID_M = 1.5, 0.35, 0.12
FAINT = 0.25  # a mean score this far below 1
CLEAR_M = 0.5  # a spare detection nearer to a person is an arm or a bag
THING_M, THING_S = 0.4, 1.0  # spare detections this close are one thing
MOST_SPARE = 200_000


def loose_ends(tracks: Tracks, annotations: Annotations) -> Iterator[Doubt]:
    """Visits that begin or end far from anywhere that a person could have walked in from, or out to."""
    ends, inward = [], []
    for track in tracks.by_id.values():
        indices = track.frames.searchsorted(track.visits)
        steps = np.minimum(np.diff(indices), tracks.count(HEADING_S)) * [1, -1]
        ends.append(track.rows[indices.ravel()])
        inward.append(track.rows[(indices + steps).ravel()])
    if not ends:
        return
    rows = np.concatenate(ends)
    frames, xy_m, begins = rows["frame"], floor_m(rows), np.arange(len(rows)) % 2 == 0
    inner = annotations.covers(frames - tracks.count(EDGE_S)) & annotations.covers(frames + tracks.count(EDGE_S))
    coverage = Coverage.of_span(annotations, max(annotations.spans, key=lambda span: len(span.sampled)))
    inside_m = cv2.distanceTransform((coverage.tops_m < STANDING.shoulders_m).astype(np.uint8), cv2.DIST_L2, 3) * CELL_M
    # Someone who walks may be a few steps from the way out.
    beyond_m = xy_m + np.linspace(0, 2, 5)[:, None, None] * (xy_m - floor_m(np.concatenate(inward)))
    cells = ((beyond_m - coverage.corner_m) / CELL_M).astype(int).clip(0, np.array(inside_m.shape[::-1]) - 1)
    depths_m = inside_m[cells[..., 1], cells[..., 0]].min(axis=0)
    tree = KDTree(xy_m)
    scores = np.where(depths_m > MID_ROOM_M / 3, 0.8 * expit((depths_m - MID_ROOM_M) / 0.12), 0)
    # Wherever it is, people seldom appear on the very spot where someone else has just vanished.
    moments = KDTree(np.column_stack([xy_m / SAME_SPOT_M, frames / tracks.count(SAME_SPOT_S)]))
    for pair in moments.query_pairs(1, np.inf):
        gone, come = sorted(pair, key=frames.__getitem__)
        if begins[come] and not begins[gone] and rows["id"][come] != rows["id"][gone]:
            scores[come] = max(scores[come], SAME_SPOT_SCORE)
    for n in np.flatnonzero(inner & (scores > 0)):
        near = np.array(tree.query_ball_point(xy_m[n], SAME_PLACE_M))
        near = near[inner[near]]
        if len(set(rows["id"][near[np.linalg.norm(xy_m[near] - xy_m[n], axis=1) < DOOR_M]])) >= DOOR_USERS:
            continue  # many come and go here, so it is a way out that the empty room does not show
        later = frames[near] - frames[n]
        resumed = near[begins[near] & (later > 0) & (later < SAME_PLACE_S * tracks.fps)]
        asked = n if begins[n] or not len(resumed) else resumed[frames[resumed].argmin()]
        yield doubt_at(tracks, "begins" if begins[asked] else "ends", scores[n], rows[asked], int(rows["id"][asked]))


def unlikely_visits(tracks: Tracks) -> Iterator[Doubt]:
    """People stay a while and go somewhere."""
    for id, track in tracks.by_id.items():
        for first, last in track.visits.tolist():
            rows = track.during(first, last)
            unsure = 1 - float(np.nan_to_num(rows["score"]).mean())
            cut_off = (first == tracks.frames.start) + (last == tracks.frames.stop - 1)
            if len(rows) < SHORT_S * tracks.fps and cut_off < 2:
                alone = len(track.visits) == 1
                yield doubt_at(tracks, "short", (0.4 * alone + 0.5 * unsure) / (1 + 4 * cut_off), rows[0], id)
            elif (extent_m := _extent_m(rows)) < STILL_M:
                # Someone may well sit through a short recording; seldom through a long one, or without stirring.
                throughout = min(0.01 * len(rows) / tracks.fps / 60, 0.2) + 0.1 * (extent_m < RIGID_M)
                prior = 0.3 if cut_off < 2 else throughout
                yield doubt_at(tracks, "still", prior + 0.7 * unsure, rows[0], id)
            else:
                weakness = 1 - float(np.nanmean(rows["score"]))
                yield doubt_at(tracks, "faint", 0.8 * expit((weakness - FAINT) / 0.03), rows[0], id)


def _extent_m(rows: People) -> float:
    low, high = np.quantile(floor_m(rows[:: 1 + len(rows) // 1000]), [0.03, 0.97], axis=0)
    return float((high - low).max())


def untracked(tracks: Tracks, people: People, rejected: NDArray[Rejected]) -> Iterator[Doubt]:
    """Detections that no track kept, yet that go on for a while, clear of everyone."""
    spare = rejected[np.sort(np.argsort(-rejected["score"], kind="stable")[:MOST_SPARE])]
    if len(spare) and len(people):
        people = people[np.isin(people["frame"], spare["frame"])]
        tree = KDTree(np.column_stack([floor_m(people), people["frame"] * 10.0]), balanced_tree=False)
        points = np.column_stack([floor_m(spare), spare["frame"] * 10.0])
        spare = spare[np.isinf(tree.query(points, distance_upper_bound=CLEAR_M)[0])]
    if not len(spare):
        return
    points = np.column_stack([floor_m(spare) / THING_M, spare["frame"] / (tracks.count(THING_S) + 0.5)])
    links = KDTree(points).query_pairs(1, np.inf, output_type="ndarray")
    graph = sparse.coo_array((np.ones(len(links), bool), links.T), shape=(len(spare), len(spare)))
    things = connected_components(graph, directed=False)[1]
    weights_s = np.bincount(things, spare["score"] ** 2) / tracks.fps
    lasting = np.flatnonzero((weights_s > 0.2) & (np.bincount(things) > 1))
    places_m = np.empty((0, 2))
    for thing in lasting[np.argsort(-weights_s[lasting], kind="stable")]:
        found = spare[things == thing]
        found = found[np.lexsort((-found["score"], found["frame"]))]
        path = converted(found[np.unique(found["frame"], return_index=True)[1]], PERSON)
        score = expit((path["score"].mean() - 0.65) / 0.08) * min(weights_s[thing] / 2, 0.9)
        if score < RESERVE_SCORE:
            continue
        if _adjoins(tracks, path):
            score *= 3
        elif np.linalg.norm(places_m - floor_m(path).mean(axis=0), axis=1).min(initial=np.inf) < CLEAR_M:
            continue  # a coat on a chair is asked about once
        else:
            score, places_m = 0.3 * score, np.vstack([places_m, floor_m(path).mean(axis=0)])
        yield doubt_at(tracks, "untracked", min(score, 0.9), path[len(path) // 2], path=path)


def _adjoins(tracks: Tracks, path: People) -> bool:
    """Whether someone's track gives out where the path begins, or sets in where it ends."""
    window = tracks.count(THING_S)
    for end, frames in ((path[:1], (-window, -1)), (path[-1:], (1, window))):
        rows = tracks.people(*(end["frame"][0] + np.array(frames)))
        near = rows["id"][np.linalg.norm(floor_m(rows) - floor_m(end), axis=1) < CLEAR_M]
        if len(np.setdiff1d(near, tracks.at(int(path["frame"][len(path) // 2]))["id"])):
            return True
    return False


def spot_checks(tracks: Tracks, people: People) -> Iterator[Doubt]:
    """One random person and moment from each of a few equal parts of the session."""
    count = min(int(np.clip(np.sqrt(len(tracks.frames) / tracks.fps / 60), 1, 8)), len(people))
    offsets = np.random.default_rng(len(people)).random(count)
    for row in people[((np.arange(count) + offsets) * len(people) / max(count, 1)).astype(int)]:
        yield doubt_at(tracks, "spot", 0, row, int(row["id"]))
