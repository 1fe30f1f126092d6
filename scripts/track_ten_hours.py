"""Run the tracker alone on ten hours of made-up detections. `scaling.py --only tracker` times it."""

import numpy as np

from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH, ColorBands
from mmptrack.geometry.shapes import FIGURE
from mmptrack.observations.observations import DAMAGE, DETECTION, VIEW, Observations, unmeasured
from mmptrack.rows import from_columns
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.tracker import track

FPS = 15


def main() -> None:
    """2,000 visitors who wander for about two minutes each, seven at a time, and are missed in 2 % of frames."""
    rng, frames, parts, outfits = np.random.default_rng(0), 10 * 3600 * FPS, [], []
    for start in np.sort(rng.integers(frames - 2400, size=2000)):
        length = rng.integers(1400, 2400)
        kept = np.flatnonzero(rng.random(length) > 0.02)
        rows = np.zeros(len(kept), DETECTION)
        rows["frame"], rows["score"], rows["foreground"] = start + kept, 0.99, 1
        for axis in ("x_m", "y_m"):
            rows[axis] = np.interp(kept, np.arange(0, length + 90, 90), rng.uniform(0, 10, (length + 179) // 90))
            rows[axis] += rng.normal(0, 0.02, len(kept))
        rows["height_m"] = rng.normal(rng.normal(1.7, 0.09), 0.015, len(kept))
        rows["girth_m"] = rng.normal(rng.normal(0.22, 0.02), 0.01, len(kept))
        parts.append(rows)
        outfits.append(np.repeat(rng.normal((4.3, 0, 0), (0.5, 0.12, 0.12), (5, 3)), 3))
    owners, detections = (
        np.repeat(np.arange(2000, dtype=np.int16), [len(rows) for rows in parts]),
        np.concatenate(parts),
    )
    del parts
    order = np.argsort(detections["frame"], kind="stable")
    detections, owners = detections[order], owners[order]
    del order
    seen = np.flatnonzero(detections["frame"] % 4 == 0)
    views = from_columns(VIEW, len(seen), detection=seen, camera=detections["frame"][seen] // 4 % 4)
    descriptors = np.array(outfits, np.float16)[owners[seen]]
    for column in range(DESCRIPTOR_LENGTH):
        descriptors[:, column] += 0.04 * rng.standard_normal(len(seen), np.float32)
    shapes, observed = np.broadcast_to(FIGURE, (len(detections), *FIGURE.shape)), np.ones((frames, 4), bool)
    observations = Observations(
        range(frames),
        observed,
        np.zeros(observed.shape, np.uint64),
        detections,
        shapes,
        unmeasured(len(shapes), 4),
        views,
        descriptors,
        np.zeros(4, DAMAGE),
    )
    people = track(observations, ColorBands(), FPS, TrackingSettings()).people
    print(f"{len(detections):,} detections of 2,000 visitors got {people['id'].max():,} ids")


if __name__ == "__main__":
    main()
