"""Finding the moments at which a track may have changed person."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from mmptrack.appearance.color_bands import look_distance
from mmptrack.editing.placing import BRIDGE_S
from mmptrack.editing.tracks import Track, Tracks, joined
from mmptrack.jit import kernel
from mmptrack.observations.people import Join, People, PersonRow
from mmptrack.review.doubts.appearances import Appearances
from mmptrack.review.doubts.doubt import LEAST_SCORE, Doubt, doubt_at
from mmptrack.rows import floor_m

CLOSE_M = 0.6
TOUCHING_M, STRIDE_M_S = 0.13, 1.0  # more is allowed where a person gets far between two frames
NEAR_M = 1.5  # a rival within this distance is part of the same moment
SHAKY = 0.8  # below this confidence a join is doubtful even with nobody near: the other may be out of view
LOST_S = 1.0  # long enough for one person to leave and another to come
RETURN_S = 3.0  # a join across a longer gap is a return
DOUBLE_SCORE, LOOKALIKE_SCORE = 0.7, 0.5
RECENT_PEOPLE = 10
LOOK_SAMPLES = 12
SAME_LOOK, OTHER_LOOK = 0.2, 0.45
BEYOND_LIGHT = 0.75  # a change this large is doubtful even with nobody near: the other may have no track
LOOK_WIDTH = 0.035
LOOK_WINDOW_S = 3.0  # how well colours tell when something happened
GLANCE_S = 0.25  # long enough for a lost track to be found on someone else


def chance(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def weak_joins(tracks: Tracks, joins: NDArray[Join]) -> Iterator[Doubt]:
    """The tracker's own doubts. A brief join can have gone to someone else only if they were right beside it."""
    for id, frame, previous, confidence, rival in joins[joins["confidence"] <= 1 - LEAST_SCORE].tolist():
        if id not in tracks.by_id or not len(row := tracks[id].during(frame, frame)):
            continue
        others, apart_m = tracks.others_during(id, row)
        gap_s = (frame - previous - 1) / tracks.fps
        kind = "new" if previous < 0 else "return" if gap_s > RETURN_S else "join"
        touching = chance((TOUCHING_M + STRIDE_M_S / tracks.fps - apart_m.min(initial=NEAR_M)) / 0.04)
        weight = max(touching, chance((gap_s - LOST_S) / 0.25), chance((SHAKY - confidence) / 0.015))
        weight = weight if kind == "join" else 1
        partners = others["id"][(others["id"] == rival) & (apart_m < NEAR_M)].tolist()
        yield doubt_at(tracks, kind, weight * (1 - confidence), row[0], id, *partners, rival=rival)


def arrivals(tracks: Tracks, looks: Appearances) -> Iterator[Doubt]:
    """However sure the tracker was, someone who appears may be any absent person who looks as much like them."""
    events = []
    for id, track in tracks.by_id.items():
        seen = track.frames[~np.isnan(track.rows["score"])].tolist()
        gaps = np.flatnonzero(np.diff(seen) > tracks.count(LOST_S) + 1).tolist()
        events += [(seen[n], True, id) for n in (0, *(gap + 1 for gap in gaps)) if seen]
        events += [(seen[n] + 1, False, id) for n in (*gaps, -1) if seen]
    absent: dict[int, NDArray[np.float32]] = {}
    for frame, arrives, id in sorted(events):
        if not arrives:
            absent[id] = looks.beside(tracks[id], frame, -2 * LOOK_SAMPLES)
            continue
        look, own = looks.beside(tracks[id], frame, 2 * LOOK_SAMPLES), absent.pop(id, None)
        distances = {other: look_distance(look, absent[other]) for other in islice(reversed(absent), RECENT_PEOPLE)}
        rivals = [(distance, other) for other, distance in distances.items() if not math.isnan(distance)]
        if rivals:
            distance, rival = min(rivals)
            bar = SAME_LOOK if own is None else np.nan_to_num(look_distance(look, own), nan=SAME_LOOK)
            score = LOOKALIKE_SCORE * chance((bar - distance) / LOOK_WIDTH)
            yield doubt_at(
                tracks, "new" if own is None else "return", score, tracks[id].since(frame)[0], id, rival=rival
            )


@kernel
def _close_pairs(frames: NDArray[np.int32], xy_m: NDArray[np.float64], limit_m: float) -> NDArray[np.int64]:
    pairs = [0][:0]
    for i in range(len(frames)):
        for j in range(i + 1, len(frames)):
            if frames[j] != frames[i]:
                break
            if (xy_m[i, 0] - xy_m[j, 0]) ** 2 + (xy_m[i, 1] - xy_m[j, 1]) ** 2 < limit_m**2:
                pairs.append(i)
                pairs.append(j)
    return np.array(pairs).reshape(-1, 2)


def encounters(tracks: Tracks, people: People, looks: Appearances) -> Iterator[Doubt]:
    """Two people come close. It matters more if either was lost meanwhile, and less if their colours say who is who."""
    xy_m = floor_m(people)
    ones, twos = _close_pairs(np.ascontiguousarray(people["frame"]), xy_m, CLOSE_M).T
    order = np.lexsort((people["frame"][ones], people["id"][twos], people["id"][ones]))
    ones, twos = ones[order], twos[order]
    gaps = np.diff(people["frame"][ones]) > tracks.count(1)
    breaks = np.flatnonzero(gaps | (np.diff(people["id"][ones]) != 0) | (np.diff(people["id"][twos]) != 0)) + 1
    apart_m = np.linalg.norm(xy_m[ones] - xy_m[twos], axis=1)
    lost = np.isnan(people["score"][ones]) | np.isnan(people["score"][twos])
    for meeting in np.split(np.arange(len(ones)), breaks) if len(ones) else []:
        cut = meeting[np.argmin(_swap_costs_m(xy_m[ones[meeting]], xy_m[twos[meeting]]) - 0.2 * lost[meeting])]
        row, other = people[ones[cut]], int(people["id"][twos[cut]])
        first, last = people["frame"][ones[meeting[[0, -1]]]].tolist()
        if double := _double(tracks, (int(row["id"]), other), first, last):
            yield double
            continue
        log_odds = -4.5 + (0.3 - apart_m[meeting].min()) / 0.05 + min(3 * lost[meeting].sum() / tracks.fps, 2.5)
        # One track that appears or vanishes in the meeting may have taken the other's person.
        ends = [end for id in (int(row["id"]), other) for end in tracks[id].visit_at(first)]
        log_odds += 4 * any(
            max(first, tracks.frames.start + 1) <= end <= min(last, tracks.frames.stop - 2) for end in ends
        )
        log_odds += _crossed(looks, tracks[int(row["id"])], tracks[other], first, last)
        yield doubt_at(tracks, "encounter", chance(log_odds), row, int(row["id"]), other)


def _double(tracks: Tracks, ids: tuple[int, int], first: int, last: int) -> Doubt | None:
    """A visit that is spent almost wholly beside one person, between those frames, may be their arm or their cart."""
    for id, other in sorted((ids, ids[::-1]), key=lambda pair: np.ptp(tracks[pair[0]].visit_at(first))):
        start, end = tracks[id].visit_at(first)
        if (first - start) + (end - last) <= tracks.count(1) and start > tracks.frames.start:
            partners = [other] if len(tracks[other].during(start, start)) else []
            return doubt_at(tracks, "double", DOUBLE_SCORE, tracks[id].since(start)[0], id, *partners)
    return None


def successor(tracks: Tracks, id: int, looks: Appearances) -> Doubt | None:
    """For someone whose track an edit has cut short: the later newcomer who looks most like them, if any does."""
    track = tracks[id]
    look = looks.beside(track, track.last + 1, -2 * LOOK_SAMPLES)
    since = max(track.first, track.last - tracks.count(BRIDGE_S))
    later = sorted((each.first, other) for other, each in tracks.by_id.items() if each.first > since)[:RECENT_PEOPLE]
    distances = [look_distance(look, looks.beside(tracks[other], first, 2 * LOOK_SAMPLES)) for first, other in later]
    for (_, other), distance in zip(later, distances, strict=True):
        if distance < OTHER_LOOK and distance == np.nanmin(distances):
            return doubt_at(tracks, "heir", LOOKALIKE_SCORE, tracks[other].rows[0], other, rival=id)
    return None


def _swap_costs_m(one_m: NDArray[np.float64], two_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """How much longer two paths would be if they were exchanged at each of their points."""
    now = np.stack([one_m, two_m])
    earlier = np.concatenate([now[:, :1], now[:, :-1]], axis=1)
    return (np.linalg.norm(now - earlier[::-1], axis=2) - np.linalg.norm(now - earlier, axis=2)).sum(axis=0)


def _crossed(looks: Appearances, one: Track, two: Track, first: int, last: int) -> float:
    """The evidence of the colours, as log-odds, that two people changed places between those frames."""
    before = [looks.beside(track, first, -LOOK_SAMPLES) for track in (one, two)]
    after = [looks.beside(track, last + 1, LOOK_SAMPLES) for track in (one, two)]
    distances = np.array([[look_distance(a, b) for b in after] for a in before])
    differences = np.diag(distances) - np.diag(distances[::-1])
    return float(np.clip(np.nansum(differences) / LOOK_WIDTH, -8, 10))


def look_changes(tracks: Tracks, looks: Appearances) -> Iterator[Doubt]:
    for id, track in tracks.by_id.items():
        frames, distances = looks.changes(track, LOOK_SAMPLES)
        distances = np.nan_to_num(distances)
        peaks = (distances > SAME_LOOK) & (distances == maximum_filter1d(distances, 13))
        for frame, distance in zip(frames[peaks].tolist(), distances[peaks].tolist(), strict=True):
            # Light and posture change a look for a while; another person looks different for good.
            change = np.fmin(distance, looks.change_at(track, frame, 4 * LOOK_SAMPLES))
            if (score := chance((change - OTHER_LOOK) / LOOK_WIDTH)) >= LEAST_SCORE:
                score *= max(_opportunity(tracks, id, frame), chance((change - BEYOND_LIGHT) / LOOK_WIDTH))
                yield doubt_at(tracks, "look", score, _likeliest_cut(tracks, track, frame, looks), id)


def _opportunity(tracks: Tracks, id: int, frame: int) -> float:
    """Whether the track could change hands about then. While it is held and alone, the light is likelier."""
    window = tracks.count(LOOK_WINDOW_S)
    rows = joined(tracks[id].before(frame)[-window:], tracks[id].since(frame)[:window])
    found = rows[~np.isnan(rows["score"])]
    if len(found) < 2 or np.diff(found["frame"]).max() - 1 >= GLANCE_S * tracks.fps:
        return 1.0
    _, apart_m = tracks.others_during(id, found)
    return chance((CLOSE_M / 2 + STRIDE_M_S / tracks.fps - apart_m.min(initial=np.inf)) / 0.07)


def _likeliest_cut(tracks: Tracks, track: Track, frame: int, looks: Appearances) -> PersonRow:
    """The row near that frame that follows the longest time without a detection, or else the sharpest change."""
    rows = joined(track.before(frame)[-tracks.count(2) :], track.since(frame)[: tracks.count(1)])
    found = rows[~np.isnan(rows["score"])]
    earlier = track.before(int(rows["frame"][0]))[-1:]
    steps = np.diff(found["frame"], prepend=earlier["frame"] if len(earlier) else found["frame"][:1])
    if steps.max(initial=0) > 1:
        return found[steps.argmax()]
    return max(rows[::-1], key=lambda row: np.nan_to_num(looks.change_at(track, row["frame"], LOOK_SAMPLES)))
