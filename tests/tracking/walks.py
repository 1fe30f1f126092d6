"""Observations of made-up walks, as any source might give them."""

from typing import NamedTuple

import numpy as np

from mmptrack.appearance.color_bands import BANDS, QUARTILES, ColorBands
from mmptrack.geometry.shapes import FIGURE
from mmptrack.observations.observations import DAMAGE, DETECTION, VIEW, Observations, unmeasured
from mmptrack.rows import from_columns
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.tracker import track

RED, BLUE, GREY = (4.2, 0.7, -0.1), (3.6, -0.4, 0.6), (5.0, 0.0, 0.0)
CAMERAS = 2


class Walk(NamedTuple):
    path: np.ndarray
    color: tuple | None
    cameras: tuple
    height_m: float
    columns: dict


def walk(*waypoints, color=None, height_m=1.7, camera=0, score=0.99, foreground=1.0, **columns):
    """Waypoints are time, x and y. The first of the cameras sees it best."""
    columns = {"girth_m": 0.22, "score": score, "foreground": foreground, **columns}
    return Walk(np.array(waypoints, float), color, tuple(np.atleast_1d(camera)), height_m, columns)


def color_bands(color, rng):
    return (np.repeat(color, QUARTILES) + rng.normal(0, 0.03, (BANDS, 9))).ravel()


def run(*walks, fps=15, seconds=None, zones=(), tints=((0, 0, 0),) * CAMERAS, observed=None, kind=None, **settings):
    """The tracks, and for each walk the set of ids that its detections got.

    `observed(times_s)` says when each camera has a picture. `kind` is an appearance and what describes a colour for it.
    """
    rng, (appearance, describe) = np.random.default_rng(0), kind or (ColorBands(), color_bands)
    frames = range(round(seconds * fps) if seconds else int(max(each.path[-1, 0] for each in walks) * fps) + 1)
    times_s = np.array(frames) / fps
    seen = np.column_stack(np.broadcast_arrays(times_s, *(observed(times_s) if observed else [True] * CAMERAS))[1:])
    parts = [np.empty(0, DETECTION)]
    for path, _, cameras, height_m, columns in walks:
        own = np.arange(int(np.ceil(path[0, 0] * fps)), int(path[-1, 0] * fps) + 1)
        own = own[seen[own, cameras[0]]]
        errors_m = rng.normal(0, (0.015, 0.015, 0.01), (len(own), 3)).T
        x_m, y_m = [np.interp(own / fps, path[:, 0], axis) for axis in path.T[1:]] + errors_m[:2]
        place = {"frame": own, "x_m": x_m, "y_m": y_m, "height_m": height_m + errors_m[2], "camera": cameras[0]}
        parts.append(from_columns(DETECTION, len(own), **place, **columns))
    detections, owners = np.concatenate(parts), np.repeat(np.arange(len(walks)), list(map(len, parts[1:])))
    order = np.argsort(detections["frame"], kind="stable")
    detections, owners = detections[order], owners[order]
    viewed = [(n, camera) for n, owner in enumerate(owners) if walks[owner].color for camera in walks[owner].cameras]
    views = np.array([(*view, [np.nan] * 4) for view in viewed], VIEW)
    descriptors = [describe(np.add(walks[owners[n]].color, tints[camera]), rng) for n, camera in viewed]
    descriptors = np.array(descriptors, np.float16).reshape(-1, len(describe(GREY, rng)))
    shapes = np.repeat(FIGURE[None], len(detections), axis=0)
    observations = Observations(
        frames,
        seen,
        np.zeros(seen.shape, np.uint64),
        detections,
        shapes,
        unmeasured(len(shapes), CAMERAS),
        views,
        descriptors,
        np.zeros(CAMERAS, DAMAGE),
    )
    tracks = track(observations, appearance, fps, TrackingSettings(**settings), zones)
    found = tracks.people[~np.isnan(tracks.people["score"])]
    assert len(np.unique(tracks.people[["frame", "id"]])) == len(tracks.people)
    return tracks, [set(found["id"][owners[found["shape"]] == n].tolist()) for n in range(len(walks))]
