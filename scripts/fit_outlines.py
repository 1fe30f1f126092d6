"""Fit `CORRECTION` of detection/depth/bodies.py in simulated rooms, and score it in rooms that are held out.

    python scripts/fit_outlines.py [--stages 200] [--held-out 80] [--furniture DIR] [--bodies FILE] [--weights FILE]

Each knot gets the median of the network's true error, among the outlines whose residual lies near that knot.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mmptrack.depth.background import learn_background
from mmptrack.depth.view import DepthView
from mmptrack.detection.depth.bodies import CORRECTION, Curve, OutlineCorrection
from mmptrack.detection.depth.detector import Detector
from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.outlines import find_outlines
from mmptrack.detection.depth.proposals import SEARCH, find_peaks
from mmptrack.detection.depth.still import Still
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.geometry.poses import invert
from mmptrack.geometry.shapes import COS, SIN, TOP, XY
from mmptrack.rows import join
from mmptrack.settings.annotate import DetectionSettings
from mmptrack.simulation.people.bank import load_bodies
from mmptrack.simulation.rooms.catalogue import load_furniture
from mmptrack.simulation.snapshots import Stage, random_stage
from mmptrack.simulation.world import WorldState
from mmptrack.training.depth.simulated import body_of, use_one_core

EMPTY_SHOTS, CASTS = 3, 3  # of each stage
MATCH_M = 0.25
WINDOWS = {"free": 0.5, "blocked": 0.5, "top_m": 0.015}  # to each side of a knot, in its curve's units
FEWEST_SAMPLES = 30  # a knot with fewer corrects nothing


class Samples(NamedTuple):
    """Errors are true minus predicted, and residuals measured minus predicted, or NaN. A row is a person."""

    support_error_m: NDArray[np.floating]
    sigma_m: NDArray[np.floating]
    top_error_m: NDArray[np.floating]
    free: NDArray[np.floating]  # the residuals, named and scaled as in `OutlineCorrection`
    blocked: NDArray[np.floating]
    top_m: NDArray[np.floating]


def stage_samples(stage: Stage, network: Network, rng: np.random.Generator) -> Iterator[Samples]:
    views = [DepthView(camera.lens, camera.believed_world_from_depth) for camera in stage.cameras]
    empty = zip(*(stage.shoot(WorldState(()), rng) for _ in range(EMPTY_SHOTS)), strict=True)
    backgrounds = [learn_background(np.stack([depth for depth, _ in own]), 0.001, seen_share=0.5) for own in empty]
    scene = Scene(Room.build(views, backgrounds, DetectionSettings().range_m))
    still = Still.at(np.empty((0, 2), np.int64), scene.room)
    errors = [camera.believed_world_from_depth @ invert(camera.world_from_depth) for camera in stage.cameras]
    for _ in range(CASTS):
        moment = stage.cast(rng)(0)
        shots = stage.shoot(moment, rng)
        scene.fuse([depth for depth, _ in shots])
        predicted = Detector(network, still).predict(scene, find_peaks(scene.changed.columns, scene.changed.cells), 0)
        # As in training, the truth is where the cameras that see a person put them, calibration error and all.
        truths = [
            body_of(person, np.average(errors, axis=0, weights=pixels))
            for person in moment.people
            if any(pixels := [np.count_nonzero(ids == person.id) for _, ids in shots])
        ]
        if not truths or not len(predicted.score):
            continue
        true_bodies, true_support = map(np.array, zip(*truths, strict=True))
        bodies, support, sigma = predicted.body.astype(np.float64), predicted.support, predicted.sigma
        outlines = find_outlines(scene, still.voxels, np.zeros(len(bodies), bool), bodies, support, sigma)
        distances_m = cdist(bodies[:, XY], true_bodies[:, XY])
        found, true = linear_sum_assignment(distances_m.clip(max=MATCH_M))
        kept = (distances_m[found, true] < MATCH_M) & (predicted.score[found] > SEARCH.sure_score)
        found, true = found[kept], true[kept]
        # Outlines are measured from the predicted floor point, so the true support is moved to it.
        shifts_m = (true_bodies[true, XY] - bodies[found, XY]) @ np.array([COS, SIN])
        yield Samples(
            support_error_m=true_support[true] + shifts_m[:, None] - support[found],
            sigma_m=sigma[found],
            top_error_m=true_bodies[true, TOP] - bodies[found, TOP],
            free=((outlines.free - support) / sigma)[found],
            blocked=((outlines.blocked - support) / sigma)[found],
            top_m=(outlines.top_m - bodies[:, TOP])[found],
        )


def simulate_samples(options: argparse.Namespace, stages: int, held_out: bool) -> Samples:
    furniture = load_furniture(options.furniture, held_out) if options.furniture else None
    bodies = load_bodies(options.bodies, held_out) if options.bodies else None
    network, parts = Network(options.weights), []
    for rng in np.random.default_rng([options.seed, held_out]).spawn(stages):
        parts += stage_samples(random_stage(rng, furniture, bodies), network, rng)
    return join(parts)


def fit_curve(name: str, samples: Samples) -> tuple[Curve, list[int]]:
    """Also counts each knot's samples. The end knots take all beyond them, where a curve is constant."""
    knots = getattr(CORRECTION, name).x
    errors = samples.top_error_m if name == "top_m" else samples.support_error_m / samples.sigma_m
    residuals = getattr(samples, name).clip(knots[0], knots[-1])
    near = [errors[np.abs(residuals - knot) < WINDOWS[name]] for knot in knots]
    digits = 3 if name == "top_m" else 2
    medians = [round(float(np.median(own)), digits) if len(own) >= FEWEST_SAMPLES else 0 for own in near]
    return Curve.through(knots, medians), [len(own) for own in near]


def mean_errors_mm(samples: Samples, correction: OutlineCorrection | None) -> list[float]:
    """Of all the support, of the part that a camera measures, and of the top."""
    support_m, top_m = samples.support_error_m, samples.top_error_m
    if correction is not None:
        steps = {name: np.interp(getattr(samples, name), *curve) for name, curve in correction._asdict().items()}
        support_m = support_m - np.nansum([steps["free"], steps["blocked"]], axis=0) * samples.sigma_m
        top_m = top_m - steps["top_m"]
    measured = ~np.isnan(samples.free) | ~np.isnan(samples.blocked)
    return [1000 * float(np.abs(errors_m).mean()) for errors_m in (support_m, support_m[measured], top_m)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stages", type=int, default=200)
    parser.add_argument("--held-out", type=int, default=80)
    parser.add_argument("--seed", type=int, default=0)
    for name in ("--furniture", "--bodies", "--weights"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    use_one_core()
    samples, curves = simulate_samples(options, options.stages, held_out=False), {}
    print(f"Fitted to {len(samples.top_m)} people in {options.stages} stages:")
    for name, shipped in CORRECTION._asdict().items():
        curves[name], counts = fit_curve(name, samples)
        knots = shipped.x.tolist() if name == "top_m" else "_RESIDUALS"
        print(f"    {name}=Curve.through({knots}, {curves[name].y.tolist()}),")
        print(f"    # shipped: {shipped.y.tolist()}\n    # samples: {counts}")
    samples = simulate_samples(options, options.held_out, held_out=True)
    print(f"\nMean absolute error in mm, of {len(samples.top_m)} people in {options.held_out} held-out stages:")
    print("| Correction | Support | Measured support | Top |\n|---|---|---|---|")
    for label, correction in (("none", None), ("shipped", CORRECTION), ("fitted", OutlineCorrection(**curves))):
        print(f"| {label} |", " | ".join(f"{error:.1f}" for error in mean_errors_mm(samples, correction)), "|")


if __name__ == "__main__":
    main()
