"""From pairs of cameras that see the same walkers to a whole rig: its poses, its clocks and what ties it together."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mmptrack.calibration.people.agreement import PeopleView, agreement
from mmptrack.calibration.people.alignment import ALIGNMENT, UNALIGNED, Alignment, align, refine
from mmptrack.calibration.people.paths import distances_m
from mmptrack.calibration.poses.contacts import PlaneContact
from mmptrack.calibration.poses.graph import Rig
from mmptrack.calibration.poses.joint import Solution, solve_jointly
from mmptrack.geometry.planes import Points
from mmptrack.geometry.poses import invert, transform
from mmptrack.parallel import ordered_map
from mmptrack.rows import spread_indices
from mmptrack.session.camera import Camera

USUAL_LAG_S = 2.5  # within which lags are searched more densely, and followed as they change
_CLEARLY_MORE = 1.5

_LEAST_NOISE_M = 0.02
_ALONG_WEIGHT = 0.05  # along the two lines of sight, where an error in the size of heads never averages out
_CONTACTS = 400


@dataclass(frozen=True, eq=False)
class CameraNetwork:
    """`views` are the largest group of cameras that walkers tie together, in the world and the time of its first."""

    views: dict[str, PeopleView]
    offsets_s: dict[str, float]  # that were added to their times
    groups: list[list[str]]  # largest first
    ambiguous: list[tuple[str, str]]  # pairs that have enough walkers, whose paths fit in several ways
    walked_m: dict[str, float]  # on paths that each camera shares with another
    contacts: list[PlaneContact]  # between the frames ("depth", name)


def tie_cameras(views: Mapping[str, PeopleView], workers: int | None = None) -> CameraNetwork:
    """Each view stands on its own floor. Their clocks may be off by any time, but most often by little."""

    def aligned(pair: tuple[str, str]) -> Alignment:
        a, b = (views[name] for name in pair)
        best = UNALIGNED
        for max_lag_s in (USUAL_LAG_S, np.inf):
            found = align(a.paths, b.paths, max_lag_s)
            # A chance match explains some paths, but leaves each camera with walkers whom the other should see.
            is_better = found.walked_m > _CLEARLY_MORE * best.walked_m
            if is_better and not agreement(a, _joined(b, found), walkers_only=True).is_conflict:
                best = found
        return best

    pairs = list(itertools.combinations(views, 2))
    alignments = dict(zip(pairs, ordered_map(aligned, pairs, workers), strict=True))
    placed, offsets_s, group_of = dict(views), dict.fromkeys(views, 0.0), {name: name for name in views}

    def move_by(a: str, b: str) -> Alignment:
        """That which brings the group of b into the world and the time of the group of a."""
        found = alignments[a, b] if (a, b) in alignments else alignments[b, a].inverted()
        to_a = placed[a].world_from_depth @ invert(views[a].world_from_depth)
        from_b = views[b].world_from_depth @ invert(placed[b].world_from_depth)
        return found._replace(a_from_b=to_a @ found.a_from_b @ from_b, lag_s=offsets_s[a] + found.lag_s - offsets_s[b])

    # Kruskal's maximum spanning tree. Pairs that propose the same move between two groups add up their paths.
    for a, b in sorted(pairs, key=lambda pair: -alignments[pair].walked_m):
        if group_of[a] == group_of[b]:
            continue
        ours, theirs = ([name for name in views if group_of[name] == group_of[each]] for each in (a, b))
        move, heads_m = move_by(a, b), placed[b].paths.heads.points_m
        proposed = (move_by(*pair) for pair in itertools.product(ours, theirs))
        walked_m = sum(
            each.walked_m for each in proposed if move.walked_m and each.walked_m and not move.differs(each, heads_m)
        )
        if move._replace(walked_m=walked_m).is_sure:
            for name in theirs:
                placed[name], group_of[name] = _joined(placed[name], move), group_of[a]
                offsets_s[name] += move.lag_s
    groups = [[name for name in views if group_of[name] == group] for group in dict.fromkeys(group_of.values())]
    groups.sort(key=len, reverse=True)
    ambiguous = [
        (a, b)
        for (a, b), found in alignments.items()
        if group_of[a] != group_of[b] and found._replace(rival_share=0).is_sure
    ]
    return _adjusted({name: placed[name] for name in groups[0]}, offsets_s, groups, ambiguous)


def _joined(view: PeopleView, move: Alignment) -> PeopleView:
    return view.placed(move.a_from_b @ view.world_from_depth).retimed(lambda _: move.lag_s)


def _adjusted(
    views: dict[str, PeopleView],
    offsets_s: Mapping[str, float],
    groups: list[list[str]],
    ambiguous: list[tuple[str, str]],
    placed: bool = False,
) -> CameraNetwork:
    """Least squares on the lags of every pair that shares walkers, not only the tree's. Collects their contacts."""
    names, walked_m, contacts = list(views), dict.fromkeys(offsets_s, 0.0), []
    rows, lags_s = [np.eye(len(names))[0]], [-offsets_s[names[0]]]
    for (i, a), (j, b) in itertools.combinations(enumerate(names), 2):
        found = refine(views[a].paths, views[b].paths, np.eye(4), 0.0, placed)
        if found.walked_m >= ALIGNMENT.least_walked_m / 2 and abs(found.lag_s) < ALIGNMENT.distinct_m / 2:
            rows.append(np.sqrt(found.walked_m) * (np.eye(len(names))[j] - np.eye(len(names))[i]))
            lags_s.append(np.sqrt(found.walked_m) * found.lag_s)
            walked_m[a], walked_m[b] = walked_m[a] + found.walked_m, walked_m[b] + found.walked_m
            contacts.append(_contact(a, b, views, found))
    shifts_s = dict(zip(names, np.linalg.lstsq(np.array(rows), np.array(lags_s))[0].tolist(), strict=True))
    retimed = {name: view.retimed(lambda _, name=name: shifts_s[name]) for name, view in views.items()}  # type: ignore[misc]
    return CameraNetwork(
        retimed, {name: offsets_s[name] + shifts_s[name] for name in names}, groups, ambiguous, walked_m, contacts
    )


def _contact(a: str, b: str, views: Mapping[str, PeopleView], found: Alignment) -> PlaneContact:
    """Each head that b sees lies on three planes through the same head in a."""
    paths, eyes_m = views[b].paths, [views[name].world_from_depth[:3, 3] for name in (a, b)]
    walkers = np.flatnonzero(paths.is_walking)
    seen_m = paths.heads.points_m[walkers]
    _, offsets_m = views[a].paths.nearest(paths.heads.times_s[walkers] + found.lag_s, transform(found.a_from_b, seen_m))
    close = np.flatnonzero(distances_m(offsets_m) < ALIGNMENT.gates_m[-1])
    close = close[spread_indices(len(close), _CONTACTS)]
    seen_m, targets_m = seen_m[close], transform(found.a_from_b, seen_m[close]) - offsets_m[close]
    noise_m = max(_LEAST_NOISE_M, 0.5 * float(np.median(distances_m(offsets_m[close])))) if len(close) else 1.0
    along = _unit((_unit(targets_m - eyes_m[0]) - _unit(seen_m - eyes_m[1])) * (1, 1, 0) + (1e-9, 0, 0))
    up = np.broadcast_to([0.0, 0, 1], along.shape)
    normals = np.concatenate([np.cross(up, along), along, up])
    planes = np.column_stack([normals, -np.sum(normals * np.tile(targets_m, (3, 1)), axis=1)])
    # Successive pictures share their errors, so a metre of path counts as one measurement.
    weights = np.repeat([1, _ALONG_WEIGHT, _ALONG_WEIGHT], len(close)) * found.walked_m / max(1, len(close))
    points_b = transform(invert(views[b].world_from_depth), np.tile(seen_m, (3, 1)))
    return PlaneContact(("depth", b), ("depth", a), points_b, planes @ views[a].world_from_depth, noise_m, weights)


def _unit(vectors: Points) -> Points:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def explain_network(network: CameraNetwork) -> str:
    """Why the cameras are in several groups, and where to walk."""
    main, *others = (", ".join(group) for group in network.groups)
    apart = "; ".join(others)
    if network.ambiguous:
        a, b = network.ambiguous[0]
        return (
            f"The paths that {a} and {b} see fit together in several ways. Walk where both see you, in loops that "
            "differ from one another, with turns, stops and changes of pace, and record again."
        )
    return (
        f"People do not tie {apart} to {main}: that takes {ALIGNMENT.least_walked_m:g} m of walking "
        f"that both sides see, at 2 frames a second or more. Walk for half a minute where the views of {others[0]} "
        f"and of {main} overlap, with your head in both, or lay markers there."
    )


def solve_network(network: CameraNetwork, cameras: Mapping[str, Camera]) -> tuple[Solution, CameraNetwork]:
    """The solve with depth, and the network under its poses, which show the clocks more exactly."""
    views = network.views
    start = Rig({name: view.world_from_depth @ invert(cameras[name].color_from_depth) for name, view in views.items()})
    solution = solve_jointly(start, cameras, {name: view.room for name, view in views.items()}, {}, network.contacts)
    views = {name: view.placed(solution.world_from_depth[name]) for name, view in views.items()}
    return solution, _adjusted(views, network.offsets_s, network.groups, network.ambiguous, placed=True)
