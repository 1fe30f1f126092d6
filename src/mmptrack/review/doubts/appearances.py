"""What a stretch of a track looks like, from the colour samples that `annotate` kept."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmptrack.appearance.color_bands import BANDS, LOOK_VALUES, look_distance
from mmptrack.editing.tracks import Track
from mmptrack.observations.people import PersonView

FEW = 4


class Appearances:
    """Samples follow the rows that they were taken at, through any edit."""

    def __init__(self, samples: NDArray[PersonView], descriptors: NDArray[np.float16]) -> None:
        self._samples, self._descriptors = samples, descriptors.reshape(-1, BANDS, LOOK_VALUES)
        self._order = np.argsort(samples["id"], kind="stable")
        self._ids = samples["id"][self._order]
        self._of_track: WeakKeyDictionary[Track, tuple[NDArray[np.int32], NDArray[np.int64]]] = WeakKeyDictionary()

    def _sampled(self, track: Track) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """The frames of the track's samples, in order, and their indices."""
        if track not in self._of_track:
            origins = track.rows["id"]
            ids = np.unique(origins[np.flatnonzero(np.diff(origins, prepend=-2))])
            bounds = zip(self._ids.searchsorted(ids), self._ids.searchsorted(ids, "right"), strict=True)
            indices = np.sort(np.concatenate([self._order[start:stop] for start, stop in bounds]))
            frames = self._samples["frame"][indices]
            at = track.frames.searchsorted(frames).clip(max=len(origins) - 1)
            own = (track.frames[at] == frames) & (origins[at] == self._samples["id"][indices])
            self._of_track[track] = frames[own], indices[own]
        return self._of_track[track]

    def beside(self, track: Track, frame: int, count: int) -> NDArray[np.float32]:
        """The mean of that many samples from the frame on, or before it if the count is negative.

        Another visit may be someone else, so only the nearest counts, if it has a few samples.
        """
        frames, indices = self._sampled(track)
        at, step = int(frames.searchsorted(np.int32(frame))), 1 if count > 0 else -1
        chosen = np.arange(max(at + min(count, 0), 0), min(at + max(count, 0), len(frames)))[::step]
        if len(chosen):
            first, last = track.visit_at(frames[chosen[0]])
            chosen = chosen[: max(FEW, int(((frames[chosen] >= first) & (frames[chosen] <= last)).sum()))]
        return self._means(indices[chosen], [0], [len(chosen)])[0]

    def change_at(self, track: Track, frame: int, count: int) -> float:
        return look_distance(self.beside(track, frame, -count), self.beside(track, frame, count))

    def changes(self, track: Track, count: int) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Frames along the track, and the distance between that many samples before each and as many from it on."""
        frames, indices = self._sampled(track)
        least = count // 2
        cuts = np.arange(least, len(frames) - least + 1, max(1, count // 6))
        before = self._means(indices, (cuts - count).clip(0), cuts)
        after = self._means(indices, cuts, (cuts + count).clip(max=len(frames)))
        return frames[cuts], np.array([look_distance(*pair) for pair in zip(before, after, strict=True)])

    def _means(self, indices: NDArray[np.int64], starts: ArrayLike, stops: ArrayLike) -> NDArray[np.float32]:
        """A band counts if a third of the samples show it."""
        colors = np.zeros((len(indices) + 1, BANDS, LOOK_VALUES))
        colors[1:] = self._descriptors[indices]
        seen = ~np.isnan(colors[:, :, :1])
        sums, counts = np.where(seen, colors, 0).cumsum(axis=0), seen.cumsum(axis=0)
        starts, stops = np.asarray(starts, int), np.asarray(stops, int)
        shown = counts[stops] - counts[starts]
        enough = 3 * shown >= np.maximum(stops - starts, 1)[:, None, None]
        return np.where(enough, (sums[stops] - sums[starts]) / shown.clip(1), np.nan).astype(np.float32)
