"""Estimate the tracker's statistics of people by maximum likelihood, and print each beside the shipped value.

    python scripts/fit_tracker.py [SESSION ...] [--work DIR] [--seconds 20] [--bodies FILE] [--workers N]

Each SESSION is simulated and annotated, and is only read. Without any, small ones are made under DIR and kept.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import depth_only  # noqa: F401
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import optimize, stats

from mmptrack.annotations.exchange import DETECTIONS
from mmptrack.annotations.store import is_annotated, open_annotations
from mmptrack.annotations.tables import read_tracks
from mmptrack.appearance.color_bands import BANDS, CHANNELS, COLORS, ColorBands
from mmptrack.appearance.features import FeatureModel
from mmptrack.geometry.pairs import point_pairs
from mmptrack.observations.chunks import load_chunks
from mmptrack.observations.observations import Detection, Observations
from mmptrack.pipeline.annotate import annotate
from mmptrack.rows import floor_m
from mmptrack.settings import Settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate
from mmptrack.tracking.association import associate
from mmptrack.tracking.linking import LINKING
from mmptrack.tracking.motion import MOTION, log_density
from mmptrack.tracking.partition import Partition
from mmptrack.tracking.reid import BUILD, Cue, CueSamples

ROOMS = {"shop": 201, "cafe": 202, "office": 203}  # and seeds, apart from those that quality.py scores
MATCH_M = 0.3
MOTION_SCALES = ("sway_m", "drift_m_s", "turning_m_s2", "velocity_memory_s", "height_m", "height_m_s")
COLOR_FEATURES, BUILD_FEATURES = ("brightness", "red", "blue", "contrast"), ("height_m", "girth_m")

Floats = NDArray[np.float64]


def simulated_session(room: str, options: argparse.Namespace) -> Path:
    folder, small = options.work / room, {"cameras": 3, "sensor": "NFOV_2X2BINNED", "duration_s": options.seconds}
    if not (folder / "truth").is_dir():
        settings = SimulationSettings(room=room, seed=ROOMS[room], bodies=options.bodies, **small)
        simulate(folder, settings, options.workers)
    if not is_annotated(folder):
        annotate(folder, Settings(), workers=options.workers)
    return folder


def read_session(folder: Path) -> tuple[Observations, NDArray[np.int64], float]:
    """The raw observations, each detection's true id (-1 unless it and one person are alone within reach), and fps."""
    annotations = open_annotations(folder)
    frames, files = annotations.summary.frames, sorted((annotations.folder / DETECTIONS).glob("*/*.npz"))
    observations = load_chunks([(path, frames) for path in files], frames, Path(tempfile.gettempdir()))
    truth, ids = read_tracks(folder / "truth").sort("frame"), np.full(len(observations.detections), -1)
    true, found, _ = point_pairs(truth, pl.DataFrame(observations.detections), MATCH_M)
    alone = (np.bincount(true)[true] == 1) & (np.bincount(found)[found] == 1)
    ids[found[alone]] = truth["id"].to_numpy()[true[alone]]
    return observations, ids, annotations.summary.fps


def true_links(detections: NDArray[Detection], ids: NDArray[np.int64], fps: float) -> Floats:
    """One person's moves over every gap that linking spans, with the velocity measured as linking measures it."""
    window, longest = max(1, round(LINKING.velocity_s * fps)), max(1, int(LINKING.longest_gap_s * fps))
    known, at = np.flatnonzero(ids >= 0), np.full((ids.max() + 1, detections["frame"].max() + longest + 1), -1)
    at[ids[known], detections["frame"][known]] = known
    links = []
    for gap in range(1, longest + 1):
        triples = np.array([at[:, : -window - gap], at[:, window:-gap], at[:, window + gap :]])
        before, a, b = detections[triples[:, (triples >= 0).all(axis=0)]]
        moves = [*(floor_m(b) - floor_m(a)).T, b["height_m"] - a["height_m"]]
        covariances = [a[name] + b[name] for name in ("variance_x_m2", "variance_y_m2", "covariance_m2")]
        velocities = (floor_m(a) - floor_m(before)).T * fps / window
        links.append(np.array([np.full(len(a), gap / fps), *moves, *velocities, *covariances]))
    return np.hstack(links)


def motion_cost(scales: Floats, links: Floats) -> float:
    """The mean negative log-likelihood under the two densities of `link_log_odds`."""
    sway_m, drift_m_s, turning_m_s2, memory_s, height_m, height_m_s = scales
    seconds, dx, dy, rise_m, vx, vy, xx, yy, xy = links
    scale_m = sway_m + drift_m_s * seconds + turning_m_s2 * seconds * seconds.clip(max=MOTION.turning_s)
    scale_m *= (MOTION.at_rest_share + np.hypot(vx, vy)).clip(max=1)
    ahead_s = memory_s * (1 - np.exp(-seconds / memory_s))
    dx, dy, xx, yy = dx - vx * ahead_s, dy - vy * ahead_s, xx + scale_m**2, yy + scale_m**2
    determinant = xx * yy - xy**2
    floor = log_density((yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinant, determinant)
    return -float(np.mean(floor + stats.cauchy.logpdf(rise_m, scale=height_m + height_m_s * seconds)))


def tracklet_cues(observations: Observations, ids: NDArray[np.int64], fps: float) -> tuple[Cue, Cue, NDArray[np.int64]]:
    """Appearance, build and true id of the tracker's sure tracklets, split where their true id changes."""
    known, appearance = np.flatnonzero(ids >= 0), ColorBands()
    viewed = ids[observations.views["detection"]] >= 0
    detections, views = observations.detections[known], observations.views[viewed]
    descriptors, views["detection"] = observations.descriptors[viewed], np.searchsorted(known, views["detection"])
    online, sure, speeds_m_s = associate(detections, views, descriptors, appearance, fps, Settings().tracking)
    appearance.equalise_cameras(descriptors, views["camera"], online[views["detection"]])
    tracklets = Partition.from_labels(sure * (ids.max() + 1) + ids[known])
    samples = CueSamples(detections, speeds_m_s, views["detection"], descriptors, appearance, tracklets.of, fps)
    return *samples.pool(tracklets.of, len(tracklets)), ids[known][tracklets.first]


def tracklet_pairs(cue: Cue, model: FeatureModel, ids: NDArray[np.int64], strangers: bool) -> Floats:
    """(4, pairs, features): the difference, its variance from noise, whether the pair is one person, and a weight."""
    a, b = np.argwhere(np.triu((ids[:, None] == ids) | strangers, 1)).T
    (values, counts), noise = cue.features, model.bounded(cue.noise)
    differences = values[a] - values[b]
    if model is COLORS:  # remove the bands' common shift, as `ColorBands.log_odds` does
        colors = differences.reshape(len(a), BANDS, len(COLOR_FEATURES))[..., :CHANNELS]
        limit = noise.reshape(BANDS, -1)[1, :CHANNELS]
        colors -= (np.nansum(colors, axis=1) / (1 + (~np.isnan(colors)).sum(axis=1))).clip(-limit, limit)[:, None]
    variances = noise**2 * (model.systematic**2 + 1 / counts[a].clip(1) + 1 / counts[b].clip(1))
    # Each two people weigh the same, or whoever breaks into most tracklets would decide.
    couples = np.minimum(ids[a], ids[b]) * (ids.max() + 1) + np.maximum(ids[a], ids[b])
    weights = np.array([1 / np.bincount(couples, known).clip(1)[couples] for known in ~np.isnan(differences.T)]).T
    return np.array(np.broadcast_arrays(differences, variances, (ids[a] == ids[b])[:, None], weights))


def feature_cost(scales: Floats, pairs: Floats, outlier_share: float) -> float:
    """Student's t as in `FeatureModel`, where an outlier of one person differs as a stranger does."""
    (within, between), (differences, variances, same, weights) = scales, pairs
    one, two = (stats.t.pdf(differences, 4, scale=np.sqrt(variances + within**2 + more)) for more in (0, between**2))
    densities = np.where(same, (1 - outlier_share) * one + outlier_share * two, two)
    return -float(np.average(np.log(densities), weights=weights))


def report(
    names: list[str], shipped: Sequence[float], cost: Callable[..., float], samples: Floats, *arguments: float
) -> None:
    """Scales are fitted as logarithms, which keeps them positive."""
    best = optimize.minimize(lambda logs: cost(np.exp(logs), samples, *arguments), np.log(shipped))
    for name, value, estimate in zip(names, shipped, np.exp(best.x), strict=True):
        print(f"| {name} | {value:g} | {estimate:.4f} | {samples.shape[1]} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sessions", type=Path, nargs="*")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "mmptrack-fit-tracker")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--bodies", type=Path)
    parser.add_argument("--workers", type=int)
    options, links, color_pairs, build_pairs = parser.parse_args(), [], [], []
    for folder in options.sessions or [simulated_session(room, options) for room in ROOMS]:
        observations, ids, fps = read_session(folder)
        links.append(true_links(observations.detections, ids, fps))
        colors, build, owners = tracklet_cues(observations, ids, fps)
        # People who are dressed alike say nothing of how strangers' clothes differ.
        alike = json.loads((folder / "simulation.json").read_text())["settings"]["alike"]
        color_pairs.append(tracklet_pairs(colors, COLORS, owners, strangers=not alike))
        build_pairs.append(tracklet_pairs(build, BUILD.features, owners, strangers=True))
    print("| Number | Shipped | Estimate | Pairs |\n|---|---|---|---|")
    shipped = [getattr(MOTION, name) for name in MOTION_SCALES]
    report([f"MOTION {name}" for name in MOTION_SCALES], shipped, motion_cost, np.hstack(links))
    cues = ("COLORS", COLORS, COLOR_FEATURES, color_pairs), ("BUILD", BUILD.features, BUILD_FEATURES, build_pairs)
    for cue, model, features, parts in cues:
        pairs = np.hstack(parts).reshape(4, -1, len(features))  # all bands share their numbers
        for n, feature in enumerate(features):
            labels, known = [f"{cue} {scale} {feature}" for scale in ("within", "between")], ~np.isnan(pairs[0, :, n])
            report(labels, (model.within[n], model.between[n]), feature_cost, pairs[:, known, n], model.outlier_share)


if __name__ == "__main__":
    main()
