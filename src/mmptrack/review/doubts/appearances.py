"""What a part of a track looks like, from the descriptors that `annotate` kept."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmptrack.appearance.color_bands import BAND_FEATURES
from mmptrack.appearance.features import Appearance, FeatureSamples, ReidFeatures
from mmptrack.appearance.portraits import Portraits
from mmptrack.appearance.reid import WithReid, mean_embedding
from mmptrack.editing.tracks import Track
from mmptrack.observations.people import TrackingResult
from mmptrack.rows import join, spread_indices, take

_FEW, _WHOLE_VIEWS = 4, 200
_STEADY_S = 10.0  # noise is measured within such windows of one track, which seldom hold two people
_NOISE_VIEWS = 20_000


class Appearances:
    """Views follow the rows that they were taken at, through any edit. They are compared as the tracker does."""

    def __init__(self, raw: TrackingResult, appearance: Appearance, fps: float) -> None:
        self._views, self._descriptors, self.appearance = raw.views, raw.descriptors, appearance
        self._order = np.argsort(raw.views["id"], kind="stable")
        self._ids = raw.views["id"][self._order]
        self._of_track: WeakKeyDictionary[Track, tuple[NDArray[np.int32], NDArray[np.int64]]] = WeakKeyDictionary()
        self._wholes: WeakKeyDictionary[Track, ReidFeatures] = WeakKeyDictionary()
        self._embeddings: WeakKeyDictionary[Track, NDArray[np.floating]] = WeakKeyDictionary()
        some = raw.views[:_NOISE_VIEWS]
        windows = (some["id"].astype(np.int64) << 32) + (some["frame"] / fps / _STEADY_S).astype(np.int64)
        self.noise = FeatureSamples(appearance.features(raw.descriptors[:_NOISE_VIEWS])).noise(windows)

    def log_odds(self, a: ReidFeatures, b: ReidFeatures, any_light: bool = False) -> NDArray[np.float64]:
        """That each pair of rows is one person. `any_light` allows for the most noise that any recording has."""
        return self.appearance.log_odds(a, b, np.full_like(self.noise, np.inf) if any_light else self.noise)

    def _viewed(self, track: Track) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """The frames of the track's views, in order, and their indices."""
        if track not in self._of_track:
            origins = track.rows["id"]
            ids = np.unique(origins[np.flatnonzero(np.diff(origins, prepend=-1))])
            bounds = zip(self._ids.searchsorted(ids), self._ids.searchsorted(ids, "right"), strict=True)
            indices = np.sort(np.concatenate([self._order[start:stop] for start, stop in bounds]))
            frames = self._views["frame"][indices]
            at = track.frames.searchsorted(frames).clip(max=len(origins) - 1)
            own = (track.frames[at] == frames) & (origins[at] == self._views["id"][indices])
            self._of_track[track] = frames[own], indices[own]
        return self._of_track[track]

    def beside(self, track: Track, frame: int, count: int) -> ReidFeatures:
        """One row: that many views from the frame on, or before it if the count is negative.

        Another visit may be someone else, so only the nearest counts, if it has a few views.
        """
        frames, indices = self._viewed(track)
        at, step = int(frames.searchsorted(np.int32(frame))), 1 if count > 0 else -1
        chosen = np.arange(max(at + min(count, 0), 0), min(at + max(count, 0), len(frames)))[::step]
        if len(chosen):
            first, last = track.visit_at(frames[chosen[0]])
            chosen = chosen[: max(_FEW, int(((frames[chosen] >= first) & (frames[chosen] <= last)).sum()))]
        return self._means(indices[chosen], [0], [len(chosen)])

    def whole(self, track: Track) -> ReidFeatures:
        """One row, from views all along the track."""
        if track not in self._wholes:
            _, indices = self._viewed(track)
            indices = indices[spread_indices(len(indices), _WHOLE_VIEWS)]
            self._wholes[track] = self._means(indices, [0], [len(indices)])
        return self._wholes[track]

    def portraits(self, tracks: Sequence[Track]) -> Portraits:
        """For comparing one or more people with those of other recordings."""
        bands = take(join(map(self.whole, tracks)), np.s_[:, :BAND_FEATURES])
        if not isinstance(self.appearance, WithReid):
            return Portraits(bands)
        for track in tracks:
            if track not in self._embeddings:
                self._embeddings[track] = mean_embedding(self._descriptors[self._viewed(track)[1]])
        return Portraits(bands, np.array([self._embeddings[track] for track in tracks]), self.appearance.digest)

    def across(self, track: Track, frame: int, count: int, any_light: bool = False) -> float:
        """The log-odds that the track is one person before that frame and after."""
        return self.log_odds(self.beside(track, frame, -count), self.beside(track, frame, count), any_light).item()

    def along(self, track: Track, count: int) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Frames all along the track, and those log-odds at each."""
        frames, indices = self._viewed(track)
        least = count // 2
        cuts = np.arange(least, len(frames) - least + 1, max(1, count // 6))
        before = self._means(indices, (cuts - count).clip(0), cuts)
        after = self._means(indices, cuts, (cuts + count).clip(max=len(frames)))
        return frames[cuts], self.log_odds(before, after)

    def _means(self, indices: NDArray[np.int64], starts: ArrayLike, stops: ArrayLike) -> ReidFeatures:
        """Of sliding windows, through cumulative sums. A feature counts if a third of the views show it."""
        features = np.pad(self.appearance.features(self._descriptors[indices]), ((1, 0), (0, 0)))
        seen = ~np.isnan(features)
        sums, counts = np.where(seen, features, 0).cumsum(axis=0, dtype=float), seen.cumsum(axis=0, dtype=float)
        starts, stops = np.asarray(starts, int), np.asarray(stops, int)
        shown = counts[stops] - counts[starts]
        enough = 3 * shown >= np.maximum(stops - starts, 1)[:, None]
        return ReidFeatures(np.where(enough, (sums[stops] - sums[starts]) / shown.clip(1), np.nan), shown * enough)
