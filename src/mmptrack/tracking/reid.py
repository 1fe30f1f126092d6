"""What stays the same about a person: appearance, standing height and girth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.features import Appearance, FeatureModel, FeatureSamples, ReidFeatures, with_outliers
from mmptrack.observations.observations import Detection
from mmptrack.rows import take


@dataclass(frozen=True)
class BuildModel:
    """Standing height and girth, in metres."""

    features: FeatureModel
    walking_m_s: float = 0.45  # only someone who walks is sure to be upright
    samples_per_s: float = 2.0  # that count as independent

    def log_odds(self, a: ReidFeatures, b: ReidFeatures, noise: NDArray[np.float64]) -> NDArray[np.float64]:
        ratios = self.features.log_ratios(a.values - b.values, a, b, self.features.bounded(noise))
        # A few steps may all be taken stooping, or with the head out of view.
        samples = np.minimum(a.counts, b.counts).max(axis=1, initial=1)
        return with_outliers(ratios.sum(axis=1), self.features.outlier_share / samples)


BUILD = BuildModel(FeatureModel(between=(0.11, 0.025), within=(0.008, 0.005), weights=(1.0, 0.6), outlier_share=0.2))


class Cue(NamedTuple):
    """One kind of feature, with a row for each tracklet."""

    model: Appearance | BuildModel
    features: ReidFeatures
    noise: NDArray[np.float64]

    def log_odds(self, a: NDArray[np.int64], b: NDArray[np.int64]) -> NDArray[np.float64]:
        return self.model.log_odds(take(self.features, a), take(self.features, b), self.noise)


class Cues(NamedTuple):
    appearance: Cue
    build: Cue | None = None

    def log_odds(self, a: NDArray[np.int64], b: NDArray[np.int64]) -> NDArray[np.float64]:
        """That the tracklets of each pair are one person."""
        return self.appearance.log_odds(a, b) + (self.build.log_odds(a, b) if self.build else 0)

    def absorb(self, tracklet: int, other: int) -> None:
        for cue in filter(None, self):
            cue.features.absorb(tracklet, other)


class CueSamples:
    """Every measurement of a cue, to be pooled again whenever tracklets are linked."""

    def __init__(
        self,
        detections: NDArray[Detection],
        speeds_m_s: NDArray[np.float64],
        viewed: NDArray[np.int32],
        descriptors: NDArray[np.float16],
        appearance: Appearance,
        tracklets: NDArray[np.int64],
        fps: float,
    ) -> None:
        """`viewed` is the detection of each descriptor, and `tracklets` the tracklet of each detection."""
        walking = np.flatnonzero(speeds_m_s > BUILD.walking_m_s)
        build = np.column_stack([detections["height_m"][walking], detections["girth_m"][walking]])
        cues: list[tuple[Appearance | BuildModel, NDArray[np.integer], FeatureSamples]] = [
            (appearance, viewed, FeatureSamples(appearance.features(descriptors))),
            (BUILD, walking, FeatureSamples(build, min(1.0, BUILD.samples_per_s / fps))),
        ]
        self._cues = [(model, owners, samples, samples.noise(tracklets[owners])) for model, owners, samples in cues]

    def pool(self, tracklets: NDArray[np.int64], count: int) -> Cues:
        """Given each detection's tracklet, or -1 for none."""
        return Cues(
            *(Cue(model, samples.pool(tracklets[owners], count), noise) for model, owners, samples, noise in self._cues)
        )
