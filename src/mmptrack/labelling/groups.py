"""People who walk or stay together, from their floor tracks alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mmptrack.geometry.pairs import close_pairs

_RATE_HZ = 3.0  # groups change slowly, so the tracks are sampled


@dataclass(frozen=True)
class GroupModel:
    """An episode of two people lasts while they keep coming near each other."""

    near_m: float = 1.5
    apart_s: float = 6.0  # a longer parting ends it
    near_share: float = 0.6  # of an episode
    walking_m_s: float = 0.3
    walk_m: float = 2.5  # in step, which tells companions from a queue or neighbours on a bench
    walk_share: float = 0.35  # of the way that the two make in the episode
    lasting_s: float = 45.0  # more than a chance meeting takes; or else:
    whole_share: float = 0.7  # of the time in which both are there, over all their episodes
    shortest_s: float = 3.0
    stay_s: float = 60.0  # people who keep near for this long need not walk


GROUP = GroupModel()


class Together(NamedTuple):
    ids: tuple[int, ...]
    start: int  # frames
    end: int  # one past the last


def find_groups(tracks: pl.DataFrame, fps: float) -> list[Together]:
    """Each stretch of time with the same members, in order of start. `tracks` has `frame, id, x_m, y_m`."""
    step = max(1, int(fps / _RATE_HZ))
    episodes = _episodes(tracks.filter(pl.col("frame") % step == 0), step, fps)
    if not len(episodes):
        return []
    ids, pairs = np.unique(episodes.select("one", "other").to_numpy(), return_inverse=True)
    starts, ends = (
        episodes["start"].to_numpy(),
        episodes["end"].to_numpy().clip(max=tracks["frame"].to_numpy().max() + 1),
    )
    stretches: list[Together] = []
    latest: dict[tuple[int, ...], int] = {}
    for start, end in pairwise(np.union1d(starts, ends).tolist()):
        linked = pairs.reshape(-1, 2)[(starts <= start) & (start < ends)]
        _, numbers = connected_components(coo_array((np.ones(len(linked)), tuple(linked.T)), (len(ids),) * 2), False)
        for members in (tuple(ids[numbers == number].tolist()) for number in np.unique(numbers[linked])):
            if members in latest and stretches[latest[members]].end == start:
                stretches[latest[members]] = stretches[latest[members]]._replace(end=end)
            else:
                latest[members] = len(stretches)
                stretches.append(Together(members, start, end))
    return [each for each in stretches if each.end - each.start >= GROUP.shortest_s * fps]


def _episodes(samples: pl.DataFrame, step: int, fps: float) -> pl.DataFrame:
    """`one, other, start, end` of those that make a group."""
    frame, step_s, place = pl.col("frame"), step / fps, pl.col("x_m", "y_m")
    follows = frame.diff().over("id") == step
    moves = pl.when(follows).then(place.diff().over("id")).otherwise(0).name.prefix("d")
    samples = samples.sort("frame", "id").with_columns(moves).with_columns(moved_m=_length("dx_m", "dy_m"))
    walks = pl.col("moved_m") >= GROUP.walking_m_s * step_s
    samples = samples.with_columns(walked_m=(pl.col("moved_m") * walks).cum_sum().over("id"), walks=walks)
    first, second, _ = close_pairs(samples["frame"].to_numpy(), samples.select(place).to_numpy(), GROUP.near_m)
    near = samples[first].hstack(samples[second].select(pl.all().name.suffix("_2")))
    dot_m2 = pl.col("dx_m") * pl.col("dx_m_2") + pl.col("dy_m") * pl.col("dy_m_2")
    alike = dot_m2 > 0.5 * pl.col("moved_m") * pl.col("moved_m_2")
    in_step_m = (pl.col("walks") & pl.col("walks_2") & alike) * (pl.col("moved_m") + pl.col("moved_m_2")) / 2
    parted = (frame.diff() > GROUP.apart_s * fps).fill_null(False).cum_sum().over("id", "id_2")
    episodes = near.group_by(one="id", other="id_2", episode=parted).agg(
        start=frame.min(),
        end=frame.max() + step,
        near_s=pl.len() * step_s,
        in_step_m=in_step_m.sum(),
        walked_m=sum(pl.col(name).max() - pl.col(name).min() for name in ("walked_m", "walked_m_2")) / 2,
    )
    seconds, way_m = (pl.col("end") - pl.col("start")) / fps, pl.col("in_step_m")
    episodes = episodes.filter(seconds >= GROUP.shortest_s, pl.col("near_s") >= GROUP.near_share * seconds)
    stay = seconds >= GROUP.stay_s
    walk = (way_m >= GROUP.walk_m) & (way_m >= GROUP.walk_share * pl.col("walked_m"))
    episodes = episodes.filter(stay | walk)
    frames = {id: own["frame"].to_numpy() for (id,), own in samples.partition_by("id", as_dict=True).items()}
    both = {(a, b): len(np.intersect1d(frames[a], frames[b], True)) for a, b in set(episodes["one", "other"].rows())}
    both_s = pl.Series([both[pair] * step_s for pair in episodes["one", "other"].rows()], dtype=pl.Float64)
    return episodes.filter(
        (seconds >= GROUP.lasting_s) | (seconds.sum().over("one", "other") >= GROUP.whole_share * pl.lit(both_s))
    )


def _length(x: str, y: str) -> pl.Expr:
    return (pl.col(x) ** 2 + pl.col(y) ** 2).sqrt()


def memberships(groups: list[Together], numbers: Mapping[tuple[int, ...], int]) -> pl.DataFrame:
    """`frame, id, group`, also for frames in which a member is briefly away. `numbers` are by members."""
    rows = [(each.start, each.end, id, numbers[each.ids]) for each in groups for id in each.ids]
    table = pl.DataFrame(rows, dict.fromkeys(("start", "end", "id", "group"), pl.Int64), orient="row")
    return table.select(pl.int_ranges("start", "end").alias("frame"), "id", "group").explode("frame")
