"""Finding the moments at which a track may have changed person."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d
from scipy.spatial import KDTree
from scipy.special import expit

from mmptrack.editing.tracks import Track, Tracks, joined
from mmptrack.geometry.pairs import close_pairs
from mmptrack.observations.people import Join, People, PersonRow
from mmptrack.review.doubts.appearances import Appearances
from mmptrack.review.doubts.doubt import RESERVE_SCORE, Doubt, doubt_at
from mmptrack.rows import floor_m, join, take
from mmptrack.tracking.gallery import Gallery
from mmptrack.tracking.reid import Cue, Cues

CLOSE_M = 0.6
TOUCHING_M, STRIDE_M_S = 0.13, 1.0  # more is allowed where a person gets far between two frames
NEAR_M = 1.5  # a rival within this distance is part of the same moment
SHAKY = 0.8  # below this confidence a join is doubtful even with nobody near: the other may be out of view
LOST_S = 1.0  # long enough for one person to leave and another to come
RETURN_S = 3.0  # a join across a longer gap is a return
DOUBLE_SCORE, LOOKALIKE_SCORE = 0.7, 0.5
LOOKALIKE_TEMPERATURE = 2.0  # people dressed alike differ by a few log-odds through light alone
VIEWS = 12
CHANGE_LOG_ODDS = -4.0  # the prior that a track changes person where its appearance changes most
ALONE_LOG_ODDS = -4.0  # and that it does so with nobody near, to someone who has no track
CHANGE_WINDOW_S = 3.0  # how well colours tell when something happened
TAKEOVER_SCORE, FALTERING = 0.2, 0.03  # a join that is this unsure, or across LOST_S, counts in full
UNSEEN_M, UNSEEN_S = 1.0, 60.0  # someone may be unseen this near to an end of their visit, for this long
RECENT_VISITS = 30
GLANCE_S = 0.25  # long enough for a lost track to be found on someone else


def weak_joins(tracks: Tracks, joins: NDArray[Join]) -> Iterator[Doubt]:
    """The tracker's own doubts. A brief join can have gone to someone else only if they were right beside it."""
    for id, frame, previous, confidence, rival in joins[joins["confidence"] <= 1 - RESERVE_SCORE].tolist():
        if id not in tracks.by_id or not len(row := tracks[id].during(frame, frame)):
            continue
        others, apart_m = tracks.others_during(id, row)
        gap_s = (frame - previous - 1) / tracks.fps
        kind = "new" if previous < 0 else "return" if gap_s > RETURN_S else "join"
        touching = expit((TOUCHING_M + STRIDE_M_S / tracks.fps - apart_m.min(initial=NEAR_M)) / 0.04)
        weight = max(touching, expit((gap_s - LOST_S) / 0.25), expit((SHAKY - confidence) / 0.015))
        weight = weight if kind == "join" else 1
        partners = others["id"][(others["id"] == rival) & (apart_m < NEAR_M)].tolist()
        yield doubt_at(tracks, kind, weight * (1 - confidence), row[0], id, *partners, rival=rival)


def arrivals(tracks: Tracks, appearances: Appearances, max_speed_m_s: float) -> Iterator[Doubt]:
    """However sure the tracker was, whoever appears may be anyone in its gallery who looks alike."""
    visits = []
    for track in tracks.by_id.values():
        seen = track.rows[~np.isnan(track.rows["score"])]
        visits += [
            rows
            for rows in np.split(seen, np.flatnonzero(np.diff(seen["frame"]) > tracks.count(LOST_S) + 1) + 1)
            if len(rows)
        ]
    if not visits:
        return
    visits.sort(key=lambda rows: rows["frame"][0])
    starts, ends = (joined(*(rows[[end]] for rows in visits)) for end in (0, -1))
    features = join(appearances.beside(tracks[id], frame, 2 * VIEWS) for frame, id in starts[["frame", "id"]].tolist())
    gallery = Gallery(
        starts, ends, Cues(Cue(appearances.appearance, features, appearances.noise)), tracks.fps, max_speed_m_s
    )
    people: dict[int, int] = {}
    for visit, id in enumerate(starts["id"].tolist()):
        latest, prior_odds, likelihoods, stranger = gallery.candidates(visit)
        others, person = starts["id"][latest] != id, people.setdefault(id, visit)
        if others.any():
            # Either may speak for someone else: appearance alone, or appearance with time and place.
            margin, best = max(
                (np.log(odds[others].max() / odds[~others].max(initial=stranger)), np.argmax(odds * others))
                for odds in (likelihoods, likelihoods * prior_odds)
            )
            score, rival = LOOKALIKE_SCORE * expit(margin / LOOKALIKE_TEMPERATURE), int(starts["id"][latest[best]])
            yield doubt_at(tracks, "new" if person == visit else "return", score, starts[visit], id, rival=rival)
        if person != visit:
            gallery.join(person, visit)


def encounters(tracks: Tracks, people: People, appearances: Appearances) -> Iterator[Doubt]:
    """Two people come close. It matters more if either was lost meanwhile, and less if their colours say who is who."""
    xy_m = floor_m(people)
    ones, twos, _ = close_pairs(people["frame"], xy_m, CLOSE_M)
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
        log_odds += _crossed(appearances, tracks[int(row["id"])], tracks[other], first, last)
        yield doubt_at(tracks, "encounter", expit(log_odds), row, int(row["id"]), other)


def _double(tracks: Tracks, ids: tuple[int, int], first: int, last: int) -> Doubt | None:
    """A visit that is spent almost wholly beside one person, between those frames, may be their arm or their cart."""
    for id, other in sorted((ids, ids[::-1]), key=lambda pair: np.ptp(tracks[pair[0]].visit_at(first))):
        start, end = tracks[id].visit_at(first)
        if (first - start) + (end - last) <= tracks.count(1) and start > tracks.frames.start:
            partners = [other] if len(tracks[other].during(start, start)) else []
            score = DOUBLE_SCORE / (1 + (end == tracks.frames[-1]))  # two people may have parted after the recording
            return doubt_at(tracks, "double", score, tracks[id].since(start)[0], id, *partners)
    return None


def takeovers(tracks: Tracks, joins: NDArray[Join], appearances: Appearances) -> Iterator[Doubt]:
    """A track falters where someone else has vanished, or is about to appear. It may have gone on with them."""
    lost_s = (joins["frame"] - joins["previous_frame"] - 1) / tracks.fps
    unsure = np.maximum(1 - joins["confidence"], FALTERING * lost_s * (lost_s > GLANCE_S) / LOST_S)
    chosen = (joins["previous_frame"] >= 0) & (unsure >= RESERVE_SCORE) & np.isin(joins["id"], list(tracks.by_id))
    places = joins[["id", "frame"]][chosen].tolist()
    found = [(tracks[id].during(frame, frame), each) for (id, frame), each in zip(places, unsure[chosen], strict=True)]
    if not (found := [pair for pair in found if len(pair[0])]):
        return
    rows, faltering = joined(*(row for row, _ in found)), np.array([unsure for _, unsure in found])
    ends = sorted((last, id) for id, track in tracks.by_id.items() for last in track.visits[:, 1].tolist())
    looks = join(appearances.beside(tracks[id], last + 1, -2 * VIEWS) for last, id in ends)
    for number in _beside_the_unseen(tracks, rows, faltering):
        frame, id = rows[["frame", "id"]][number].tolist()
        # Among people dressed alike, a look that has not changed says nothing. It must fit better than anyone else's.
        gone = [n for n in range(bisect_left(ends, (frame,)))[-RECENT_VISITS:] if ends[n][1] != id]
        others = appearances.log_odds(take(looks, gone), appearances.beside(tracks[id], frame, 2 * VIEWS))
        margin = appearances.across(tracks[id], frame, 2 * VIEWS) - others.max(initial=0)
        score = TAKEOVER_SCORE * min(faltering[number] / FALTERING, 1) * expit(-margin / LOOKALIKE_TEMPERATURE)
        yield doubt_at(tracks, "takeover", score, rows[number], id)


def _beside_the_unseen(tracks: Tracks, rows: People, faltering: NDArray[np.float64]) -> list[int]:
    """For each time that someone is absent, the most faltering of each other track's rows near their way out or in."""
    tree, unseen, chosen = KDTree(floor_m(rows)), tracks.count(UNSEEN_S), set()
    for track in tracks.by_id.values():
        bounds = [-1, *track.visits.ravel().tolist(), tracks.frames.stop]
        for gone, back in zip(bounds[::2], bounds[1::2], strict=True):
            for end in (end for end in (gone, back) if track.first <= end <= track.last):
                near = np.array(tree.query_ball_point(floor_m(track.during(end, end))[0], UNSEEN_M), int)
                frames = rows["frame"][near]
                near = near[(frames > max(gone, end - unseen)) & (frames < min(back, end + unseen))]
                near = near[np.argsort(-faltering[near], kind="stable")]
                chosen.update(near[np.unique(rows["id"][near], return_index=True)[1]].tolist())
    return sorted(chosen)


def _swap_costs_m(one_m: NDArray[np.float64], two_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """How much longer two paths would be if they were exchanged at each of their points."""
    now = np.stack([one_m, two_m])
    earlier = np.concatenate([now[:, :1], now[:, :-1]], axis=1)
    return (np.linalg.norm(now - earlier[::-1], axis=2) - np.linalg.norm(now - earlier, axis=2)).sum(axis=0)


def _crossed(appearances: Appearances, one: Track, two: Track, first: int, last: int) -> float:
    """The evidence of appearance, as log-odds, that two people changed places between those frames."""
    before = join(appearances.beside(track, first, -VIEWS) for track in (one, two))
    after = join(appearances.beside(track, last + 1, VIEWS) for track in (one, two))
    return float(
        np.clip(
            appearances.log_odds(before, take(after, [1, 0])).sum() - appearances.log_odds(before, after).sum(), -8, 10
        )
    )


def appearance_changes(tracks: Tracks, appearances: Appearances) -> Iterator[Doubt]:
    for id, track in tracks.by_id.items():
        frames, log_odds = appearances.along(track, VIEWS)
        troughs = (log_odds < 0) & (log_odds == minimum_filter1d(log_odds, 13))
        for frame, briefly in zip(frames[troughs].tolist(), log_odds[troughs].tolist(), strict=True):
            # Light and posture change appearance for a while; another person looks different for good.
            score = expit(CHANGE_LOG_ODDS - max(briefly, appearances.across(track, frame, 4 * VIEWS)))
            if score >= RESERVE_SCORE:
                # With nobody near, the same evidence stands against both priors. It must not count once for each.
                beyond_light = appearances.across(track, frame, 4 * VIEWS, any_light=True)
                alone = min(score, expit(CHANGE_LOG_ODDS + ALONE_LOG_ODDS - beyond_light))
                score = max(score * _opportunity(tracks, id, frame), alone)
                yield doubt_at(tracks, "look", score, _likeliest_cut(tracks, track, frame, appearances), id)


def _opportunity(tracks: Tracks, id: int, frame: int) -> float:
    """Whether the track could change hands about then. While it is held and alone, the light is likelier."""
    window = tracks.count(CHANGE_WINDOW_S)
    rows = joined(tracks[id].before(frame)[-window:], tracks[id].since(frame)[:window])
    found = rows[~np.isnan(rows["score"])]
    if len(found) < 2 or np.diff(found["frame"]).max() - 1 >= GLANCE_S * tracks.fps:
        return 1.0
    _, apart_m = tracks.others_during(id, found)
    return expit((CLOSE_M / 2 + STRIDE_M_S / tracks.fps - apart_m.min(initial=np.inf)) / 0.07)


def _likeliest_cut(tracks: Tracks, track: Track, frame: int, appearances: Appearances) -> PersonRow:
    """The row near that frame that follows the longest time without a detection, or else the sharpest change."""
    rows = joined(track.before(frame)[-tracks.count(2) :], track.since(frame)[: tracks.count(1)])
    found = rows[~np.isnan(rows["score"])]
    earlier = track.before(int(rows["frame"][0]))[-1:]
    steps = np.diff(found["frame"], prepend=earlier["frame"] if len(earlier) else found["frame"][:1])
    if steps.max(initial=0) > 1:
        return found[steps.argmax()]
    return max(rows[::-1], key=lambda row: -appearances.across(track, row["frame"], VIEWS))
