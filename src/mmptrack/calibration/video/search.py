"""Starting values with no prior pose: hypothesise and test.

A blob that crosses the picture is one of the walkers, at some offset of the clocks. For each such pairing, and each
lens and pitch of a grid, the two paths give the camera's place and heading. All other walkers then vote on it.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.video.estimate import Estimate
from mmptrack.calibration.video.silhouettes import Silhouettes
from mmptrack.calibration.video.tracklets import link_tracklets
from mmptrack.calibration.video.walkers import STEP_S, HeadTrack, WalkerClouds
from mmptrack.geometry.lens import Lens, pixel_of
from mmptrack.geometry.poses import look_at, move
from mmptrack.jit import kernel
from mmptrack.rows import join, spread_indices, take

_PITCHES_DEG = (-6, 2, 10, 18, 26, 34, 42, 50, 59, 69, 80, 89)
_HEADINGS = np.radians(np.arange(0, 360, 3))
_SEEDS, _SEED_SAMPLES, _SEED_S = 20, 6, (1.0, 2.5)
_LEAST_BLOB = 0.0012  # as a share of the picture
_MIDDLE = 0.55  # a silhouette's centroid, as a share of the height
_LEAST_PATH_M, _MISFIT_M, _CAMERA_HEIGHTS_M = 0.5, 0.16, (0.3, 15.0)
_PAIRINGS_AT_ONCE = 256
_VOTERS_PER_S = 20
_COARSE, _BLUR_CELLS, _TICK_S = 4, 1.0, 0.02


class _Seed(NamedTuple):
    """A blob's path."""

    times_s: NDArray[np.float64]
    pixels: NDArray[np.float64]  # (2 n, 2): its tops, then its centroids


class _Hypotheses(NamedTuple):
    votes: NDArray[np.float64]
    lenses: NDArray[np.intp]
    color_from_world: NDArray[np.float64]  # (n, 4, 4)
    offsets_s: NDArray[np.float64]


class Ballot:
    """How much more often than by chance the walkers land on foreground, for a given camera."""

    def __init__(self, silhouettes: Silhouettes, walkers: WalkerClouds) -> None:
        size = tuple(side // _COARSE + 1 for side in silhouettes.distances.shape[:0:-1])
        masks = (cv2.resize((d < 0).astype("f4"), size, interpolation=cv2.INTER_AREA) for d in silhouettes.distances)
        blurred = np.array([cv2.GaussianBlur(mask, (0, 0), _BLUR_CELLS) for mask in masks])
        usual = blurred.mean(axis=0)
        self._evidence = (blurred - usual) / np.sqrt(usual + np.float32(0.05))
        self._cell_px = silhouettes.cell_px * silhouettes.distances.shape[:0:-1] / size
        self._start_s = silhouettes.times_s[0]
        self._frames = silhouettes.frames_at(np.arange(self._start_s, silhouettes.times_s[-1], _TICK_S) + _TICK_S / 2)
        wanted = 1 + round(_VOTERS_PER_S * np.ptp(walkers.heads.times_s))
        self._voters = take(walkers.heads, spread_indices(len(walkers.heads.times_s), wanted))
        self._voters.places[:, 2] *= np.resize([0.5, 0.8, 0.65], len(self._voters.places))

    def count(self, lenses: NDArray, color_from_world: NDArray, offsets_s: NDArray) -> NDArray[np.float64]:
        """For each camera, whose lens is a row of `Lens.parameters`."""
        ticks, shifts = (self._voters.times_s - self._start_s) / _TICK_S, offsets_s / _TICK_S
        spans = np.searchsorted(ticks, shifts[:, None] + [0, len(self._frames) - 1])
        voters = self._voters.places, ticks, spans
        return _count(*voters, lenses, color_from_world, shifts, self._frames, self._evidence, self._cell_px)

    def votes(self, estimate: Estimate) -> float:
        camera = estimate.lens.parameters, estimate.color_from_world, estimate.offset_s
        return float(self.count(*(np.array([part]) for part in camera))[0])


@kernel
def _count(
    places: NDArray[np.float64],
    ticks: NDArray[np.float64],
    spans: NDArray[np.intp],
    lenses: NDArray[np.float64],
    color_from_world: NDArray[np.float64],
    shifts: NDArray[np.float64],
    frames: NDArray[np.intp],
    evidence: NDArray[np.float32],
    cell_px: NDArray[np.float64],
) -> NDArray[np.float64]:
    votes = np.zeros(len(shifts))
    for h in range(len(shifts)):
        pose, lens = color_from_world[h], lenses[h]
        for n in range(spans[h, 0], spans[h, 1]):
            x, y, z = move(pose, places[n, 0], places[n, 1], places[n, 2])
            u, v = pixel_of(x, y, z, lens)
            u, v, frame = (u + 0.5) / cell_px[0], (v + 0.5) / cell_px[1], frames[int(ticks[n] - shifts[h])]
            if frame >= 0 and 0 <= u < evidence.shape[2] and 0 <= v < evidence.shape[1]:
                votes[h] += evidence[frame, int(v), int(u)]
    return votes


def search(
    silhouettes: Silhouettes,
    walkers: WalkerClouds,
    ballot: Ballot,
    lenses: Sequence[Lens],
    offsets_s: tuple[float, float],
    count: int,
) -> list[Estimate]:
    """At most `count` hypotheses, each the best of another pairing, with most votes first."""
    grid = list(product(range(len(lenses)), np.radians(_PITCHES_DEG)))
    numbers, parameters = np.array([number for number, _ in grid]), np.array([lens.parameters for lens in lenses])
    tilts = np.array([look_at((0, 0, 0), (0, np.cos(pitch), -np.sin(pitch)))[:3, :3] for _, pitch in grid])
    found = []
    for seed in _seeds(silhouettes):
        rays = np.array([lens.unproject(seed.pixels) for lens in lenses])[numbers] @ tilts.transpose(0, 2, 1)
        rays = np.nan_to_num(rays / np.linalg.norm(rays, axis=2, keepdims=True))
        for offsets, paths in _pairings(seed, walkers.tracks, offsets_s):
            cells, pairings, poses = _resect(rays, paths)
            poses[:, :3] = tilts[cells].transpose(0, 2, 1) @ poses[:, :3]
            votes = ballot.count(parameters[numbers[cells]], poses, offsets[pairings])
            # Neighbouring offsets of one pair of paths lead to the same answer.
            order = np.argsort(-votes)
            firsts = np.unique(np.round(offsets[pairings[order]] / (4 * STEP_S)), return_index=True)[1]
            found.append(take(_Hypotheses(votes, numbers[cells], poses, offsets[pairings]), order[firsts]))
    if not found:
        return []
    every = join(found)
    best = take(every, np.argsort(-every.votes)[:count])
    return [Estimate(lenses[n], pose, float(offset), lenses[n]) for _, n, pose, offset in zip(*best, strict=True)]


def _seeds(silhouettes: Silhouettes) -> list[_Seed]:
    """The paths that are longest for the blob's size and steadiest in area, which merged people are not."""
    times_s, tops, centroids, areas = _blobs(silhouettes)
    sizes, rated = np.sqrt(areas), []
    gates = sizes * (0.25 + 2.5 * silhouettes.step_s)
    for rows in link_tracklets(times_s, np.column_stack([centroids, 2 * sizes]), gates):
        length = min(len(rows), round(_SEED_S[1] / silhouettes.step_s) + 1)
        for start in spread_indices(len(rows) - length + 1, round(1.5 * len(rows) / length - 0.5)):
            part = rows[start : start + length]
            if np.ptp(times_s[part]) >= _SEED_S[0] - 1e-3:
                travel = np.linalg.norm(centroids[part[-1]] - centroids[part[0]]) / sizes[part].mean()
                rated.append((travel / (0.05 + np.abs(np.diff(np.log(areas[part]))).mean()), part))
    parts = [part[spread_indices(len(part), _SEED_SAMPLES)] for _, part in sorted(rated, key=lambda r: -r[0])[:_SEEDS]]
    return [_Seed(times_s[part], silhouettes.pixels_of(np.vstack([tops[part], centroids[part]]))) for part in parts]


def _blobs(silhouettes: Silhouettes) -> tuple[NDArray[np.float64], ...]:
    """The times, tops, centroids and areas of those whose top is in the picture."""
    rows = []
    for time_s, distances in zip(silhouettes.times_s, silhouettes.distances, strict=True):
        _, labels, stats, centroids = cv2.connectedComponentsWithStats((distances < 0).view(np.uint8))
        for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > _LEAST_BLOB * labels.size) + 1:
            left, top, width, _, area = stats[label]
            if top > 0 and left > 0 and left + width < labels.shape[1]:
                crown = np.flatnonzero(labels[top] == label).mean()
                rows.append((time_s, crown, top, *centroids[label], area))
    table = np.reshape(rows, (-1, 6))
    return table[:, 0], table[:, 1:3], table[:, 3:5], table[:, 5]


def _pairings(
    seed: _Seed, tracks: Sequence[HeadTrack], offsets_s: tuple[float, float]
) -> Iterator[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """Offsets at which a track lasts through the seed, and its tops and centroids then, (offsets, 2 n, 3)."""
    for track in tracks:
        low = max(offsets_s[0], track.times_s[0] - seed.times_s[0] - STEP_S)
        high = min(offsets_s[1], track.times_s[-1] - seed.times_s[-1] + STEP_S)
        if low > high:
            continue
        offsets = np.linspace(low, high, round((high - low) / STEP_S) + 1)
        times_s = offsets[:, None] + seed.times_s
        heads = np.stack([np.interp(times_s, track.times_s, axis) for axis in track.heads.T], axis=-1)
        moving = np.flatnonzero(np.linalg.norm(heads[:, -1, :2] - heads[:, 0, :2], axis=1) > _LEAST_PATH_M)
        for start in range(0, len(moving), _PAIRINGS_AT_ONCE):
            some = moving[start : start + _PAIRINGS_AT_ONCE]
            yield offsets[some], np.hstack([heads[some], heads[some] * (1, 1, _MIDDLE)])


def _resect(rays: NDArray[np.float64], paths: NDArray[np.float64]) -> tuple[NDArray, NDArray, NDArray[np.float64]]:
    """Resection with a known vertical, of each bundle of level unit rays (g, n, 3) against each path (p, n, 3).

    It minimises the points' distances from their rays (Lu, Hager and Mjolsness). The best shift is linear in the
    heading's cosine and sine, which leaves a quadratic form to search over headings. Gives the bundle, the path and
    `level_from_world` of those that fit.
    """
    x, y, z = np.moveaxis(paths, 2, 0)
    zero = np.zeros_like(x)
    basis = np.stack([np.stack(part, axis=-1) for part in ((x, y, zero), (-y, x, zero), (zero, zero, z))], axis=-1)
    along = np.einsum("gni,pnik->gpnk", rays, basis, optimize=True)
    pull = basis.sum(axis=1) - rays.transpose(0, 2, 1)[:, None] @ along
    shifts = -np.linalg.pinv(rays.shape[1] * np.eye(3) - rays.transpose(0, 2, 1) @ rays)[:, None] @ pull
    forms = np.einsum("pnik,pnil->pkl", basis, basis) - along.swapaxes(2, 3) @ along + pull.swapaxes(2, 3) @ shifts
    ranges = along.mean(axis=2) + np.einsum("gi,gpik->gpk", rays.mean(axis=1), shifts)

    turns = np.column_stack([np.cos(_HEADINGS), np.sin(_HEADINGS), np.ones(len(_HEADINGS))])
    costs = forms.reshape(-1, 9) @ (turns[:, :, None] * turns[:, None]).reshape(-1, 9).T
    costs[ranges.reshape(-1, 3) @ turns.T < 0.5] = np.inf
    turn = turns[costs.argmin(axis=1)]
    shift = np.einsum("nik,nk->ni", shifts.reshape(-1, 3, 3), turn)
    fits = costs.min(axis=1) < rays.shape[1] * _MISFIT_M**2
    kept = np.flatnonzero(fits & (-shift[:, 2] > _CAMERA_HEIGHTS_M[0]) & (-shift[:, 2] < _CAMERA_HEIGHTS_M[1]))
    poses = np.tile(np.eye(4), (len(kept), 1, 1))
    poses[:, 0, 0] = poses[:, 1, 1] = turn[kept, 0]
    poses[:, 1, 0], poses[:, 0, 1], poses[:, :3, 3] = turn[kept, 1], -turn[kept, 1], shift[kept]
    return *np.divmod(kept, len(paths)), poses
