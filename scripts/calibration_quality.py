"""Calibrate 40 seeded, rendered rigs and compare with their true poses.

    python scripts/calibration_quality.py [--seeds 0-39] [--keep DIR]

Exits with 1 if a target is missed. Markers are drawn here, by sampling rays, blurring in linear light and applying a
gamma, so that the pictures do not follow the model that `calibrate` fits to them.
"""

import argparse
import logging
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from mmptrack.calibration.calibrate import calibrate
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import angle_between_deg, invert, make_pose, nearest_rotation, transform
from mmptrack.session.calibration import Calibration, read_calibration, write_calibration
from mmptrack.session.session import open_session
from mmptrack.settings.calibrate import CalibrationSettings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import record
from mmptrack.simulation.rooms.kinds import make_room
from mmptrack.simulation.scenario import Scenario, mount
from mmptrack.simulation.sensors.devices import azure_kinect
from mmptrack.simulation.sensors.markers import place_markers
from mmptrack.simulation.sensors.render import Triangles
from mmptrack.simulation.sensors.rigs import aimed, covering_rig
from mmptrack.simulation.world import WorldState

KINDS = ("ring", "chain", "sizes", "ring", "misaligned", "sizes", "ring", "chain", "sizes chain", "misaligned")
ROOMS = ("lobby", "bare", "office", "cafe", "workshop", "shop", "home")
SUPERSAMPLING = 3
TRUTH = Path("truth", "depth.json")


@dataclass(frozen=True)
class Result:
    seed: int
    kind: str
    error_mm: float = np.nan
    error_deg: float = np.nan
    clouds_cm: float = np.nan
    clouds_from_markers_cm: float = np.nan


def paint(view, marker):
    camera_from_marker = invert(view.world_from_camera) @ marker.world_from_marker
    marker_from_camera = invert(camera_from_marker)
    sheet = view.lens.project(
        transform(camera_from_marker, 0.65 * marker.size_m * (np.mgrid[:2, :2, :1].T * 2 - [1, 1, 0]))
    )
    if np.isnan(sheet).any() or not view.lens.contains(sheet).any():
        return
    left, top = np.maximum(sheet.min(axis=(0, 1, 2)) - 6, 0).astype(int)
    right, bottom = np.minimum(sheet.max(axis=(0, 1, 2)) + 7, (view.lens.width, view.lens.height)).astype(int)
    window, n = np.s_[top:bottom, left:right], SUPERSAMPLING
    v, u = (np.mgrid[top * n : bottom * n, left * n : right * n] + 0.5) / n - 0.5
    rays = view.lens.unproject(np.stack([u, v], axis=-1)) @ marker_from_camera[:3, :3].T
    z_m = -marker_from_camera[2, 3] / rays[..., 2]
    x, y, _ = np.moveaxis(marker_from_camera[:3, 3] + rays * z_m[..., None], -1, 0) / marker.size_m
    shows = (np.maximum(abs(x), abs(y)) < 0.65) & (z_m < 1.02 * view.room.z_m[window].repeat(n, 0).repeat(n, 1))
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, marker.dictionary))
    white = np.pad(codes.generateImageMarker(marker.id, 8) > 0, 2, constant_values=True)
    picture = view.room.paint.view(np.uint8).reshape(*view.room.paint.shape, 4)[window][..., :3]
    light = (picture.repeat(n, 0).repeat(n, 1) / 255) ** 2.2
    light[shows] = np.where(white[(6 - 8 * y[shows]).astype(int), (6 + 8 * x[shows]).astype(int)], 0.65, 0.02)[:, None]
    light = cv2.resize(cv2.GaussianBlur(light, (0, 0), 0.45 * n), picture.shape[1::-1], interpolation=cv2.INTER_AREA)
    picture[:] = np.rint(255 * light ** (1 / 2.2))


def render(folder, seed):
    rng, kind = np.random.default_rng([seed, 40]), KINDS[seed % len(KINDS)]
    count = int(rng.integers(4, 9))
    devices = [azure_kinect(rng) for _ in range(count)]
    if "chain" in kind:
        spacing_m = rng.uniform(2.4, 3.0)
        room = make_room(ROOMS[seed // 10 % 2], rng, (spacing_m * count + 1, rng.uniform(4, 6)))
        poses = [
            aimed(
                np.array([0.5 + spacing_m * (index + 0.5), 0.2, min(2.8, room.height_m - 0.2)]),
                np.pi / 2 + rng.normal(0, 0.08),
                np.radians(rng.uniform(45, 55)),
                rng.normal(0, 0.02),
            )
            for index in range(count)
        ]
    else:
        room = make_room(ROOMS[seed % len(ROOMS)], rng, tuple(rng.uniform(5, min(10, 4 + count), 2)))
        poses = covering_rig(room, devices[0], count, rng)
    scene, misaligned = Triangles.still(room.mesh), kind == "misaligned"
    cameras = [
        mount(f"cam{index}", device, pose, scene, rng, misalignment_m=rng.uniform(0.01, 0.02) * misaligned)
        for index, (device, pose) in enumerate(zip(devices, poses, strict=True))
    ]
    size_m = (0.15, 0.4, 0.2, 0.15, 0.25)[seed % 37 % 5] if "sizes" in kind else 0.3
    views = [camera.color.view for camera in cameras]
    # Placed as if larger, so that some are only 14 pixels across.
    markers = place_markers(room, views, rng, 1.4 * size_m, 6, on_walls=kind == "sizes" and seed % 2 == 0)
    markers = [replace(marker, size_m=size_m) for marker in markers]
    for camera in cameras:
        for marker in markers:
            paint(camera.color.view, marker)
        if misaligned:  # a bias of its own, within the maker's bound
            z_m = camera.depth.view.room.z_m
            z_m[:] = z_m * (1 + rng.uniform(-0.001, 0.001)) + rng.uniform(-0.008, 0.008)
    folder.mkdir(parents=True, exist_ok=True)
    scenario = Scenario(room, tuple(cameras), tuple(markers), lambda _: WorldState(()))
    record(folder, scenario, SimulationSettings(duration_s=0.4, marker_size_m=size_m), workers=1)
    truth = {camera.name: pose for camera, pose in zip(cameras, poses, strict=True)}
    write_calibration(folder / TRUTH, Calibration(truth, frozenset(truth)))


def worst_errors(found, true):
    """In mm and degrees, after the rigid motion that best aligns the cameras and their axes."""
    axes = np.vstack([np.zeros(3), np.eye(3)])
    a, b = (np.vstack([transform(pose, axes) for pose in poses]) for poses in (found, true))
    rotation = nearest_rotation((b - b.mean(axis=0)).T @ (a - a.mean(axis=0)))
    true_from_found = make_pose(rotation, b.mean(axis=0) - rotation @ a.mean(axis=0))
    pairs = [(true_from_found @ pose, other) for pose, other in zip(found, true, strict=True)]
    return (
        1000 * max(np.linalg.norm(pose[:3, 3] - other[:3, 3]) for pose, other in pairs),
        max(angle_between_deg(*pair) for pair in pairs),
    )


def clouds_cm(result):
    return max((figures.cloud_distance_cm or 0) for figures in result.cameras.values())


def run(folder, seed):
    if not (folder / TRUTH).exists():
        render(folder, seed)
    kind, cameras = KINDS[seed % len(KINDS)], open_session(folder).cameras.values()
    print(f"{seed:2} {kind:11} {len(cameras)} cameras", end="  ", flush=True)
    alone_cm = np.nan
    try:
        if kind == "misaligned":
            lenient = CalibrationSettings(use_depth=False, max_cloud_distance_m=1, max_floor_offset_m=1)
            alone_cm = clouds_cm(calibrate(folder, lenient))
        started_s = time.process_time()
        result = calibrate(folder)
    except MmptrackError as error:
        print(f"refused: {error}")
        return Result(seed, kind)
    found, true = (
        [c.world_from_depth(k) for k in cameras] for c in (result.calibration, read_calibration(folder / TRUTH))
    )
    error_mm, error_deg = worst_errors(found, true)
    uncertainty_mm = 10 * max(figures.uncertainty_cm for figures in result.cameras.values())
    print(
        f"{error_mm:5.1f} mm {error_deg:.3f} deg, uncertainty {uncertainty_mm:4.1f} mm, "
        f"scale {result.scale_error or 0:+.2%}, "
        f"clouds {clouds_cm(result):.2f} cm{f' ({alone_cm:.2f} from markers alone)' * (alone_cm > 0)}, "
        f"{time.process_time() - started_s:.1f} s of CPU"
    )
    return Result(seed, kind, error_mm, error_deg, clouds_cm(result), alone_cm)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", default="0-39", help="ranges and numbers, such as 0-9,17")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the rendered rigs for the next run")
    options = parser.parse_args()
    spans = [[int(end) for end in span.split("-")] for span in options.seeds.split(",")]
    logging.basicConfig(format="\n   %(message)s")
    results = []
    for seed in (seed for span in spans for seed in range(span[0], span[-1] + 1)):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(run((options.keep or Path(scratch)) / f"rig{seed}", seed))

    def of(kind):
        return [result for result in results if result.kind == kind]

    targets = {
        "at most one rig in 20 refused": sum(np.isnan(result.error_mm) for result in results) <= len(results) / 20,
        "none accepted over 50 mm wrong": not any(result.error_mm > 50 for result in results),
        "rings within 10 mm and 0.15 degrees": all(r.error_mm <= 10 and r.error_deg <= 0.15 for r in of("ring")),
        "chains within 25 mm": all(result.error_mm <= 25 for result in of("chain")),
        "depth brings misaligned clouds closer": all(r.clouds_cm < r.clouds_from_markers_cm for r in of("misaligned")),
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
