"""Calibrate seeded rigs from their people, spoil one camera's pose or clock, and score what `annotate` makes of it.

    python scripts/rig_quality.py [--seeds 1000-1039] [--spoilt 8] [--keep DIR]

Each rig is 30 s of depth at 10 frames a second, without markers. Exits with 1 if a target is missed.
"""

import argparse
import logging
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import depth_only  # noqa: F401
import numpy as np
import polars as pl
import yaml
from calibration_quality import worst_errors
from scipy.spatial.transform import Rotation

from mmptrack import api
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.evaluate import evaluate
from mmptrack.geometry.poses import make_pose
from mmptrack.pipeline.annotate import annotate
from mmptrack.session.calibration import read_calibration, write_calibration
from mmptrack.session.session import open_session
from mmptrack.settings import Settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import record
from mmptrack.simulation.scenario import make_scenario, mount
from mmptrack.simulation.sensors.render import Triangles

ROOMS = ("lobby", "office", "cafe", "workshop", "shop", "home", "classroom", "bare")
FPS, FRAMES = 10, 300
BUMPED = range(110, 190)
MOVED = "moved"  # a further camera, which films what cam1 would from where a bump leaves it


@dataclass(frozen=True)
class Fault:
    shift_m: float = 0.0
    turn_deg: float = 0.0
    late: tuple[int, int] = (0, 0)  # in frames, at the start and at the end
    bumped: bool = False


FAULTS = {
    "none": Fault(),
    **{f"shifted {shift_m:g} m": Fault(shift_m=shift_m) for shift_m in (0.1, 0.3, 1)},
    **{f"turned {turn_deg} degrees": Fault(turn_deg=turn_deg) for turn_deg in (1, 3, 10)},
    **{f"{frames} frames late": Fault(late=(frames, frames)) for frames in (2, 20)},
    "6 frames early": Fault(late=(-6, -6)),
    "drifting by 1 s": Fault(late=(0, 10)),
    "shifted 0.3 m and 4 frames late": Fault(shift_m=0.3, late=(4, 4)),
    "bumped by 5 degrees for 8 s": Fault(bumped=True),
}


def disturbed(pose, rng, shift_m=0.0, turn_deg=0.0):
    """Shifted along the floor, and turned about any axis through the camera."""
    axis, heading = rng.normal(size=3), rng.uniform(0, 2 * np.pi)
    turn = Rotation.from_rotvec(turn_deg * axis / np.linalg.norm(axis), degrees=True).as_matrix()
    return make_pose(turn @ pose[:3, :3], pose[:3, 3] + shift_m * np.array([np.cos(heading), np.sin(heading), 0]))


def render(folder, seed, with_moved):
    rng = np.random.default_rng(seed)
    settings = SimulationSettings(
        seed=seed,
        room=ROOMS[seed % len(ROOMS)],
        people=int(rng.integers(3, 9)),
        duration_s=FRAMES / FPS,
        fps=FPS,
        sensor="NFOV_2X2BINNED",
        color="OFF",
        format="folders",
    )
    scenario = make_scenario(settings)
    if with_moved:
        first = scenario.cameras[1]
        pose = disturbed(first.depth.view.world_from_camera, rng, 0.03, 5)
        moved = mount(MOVED, first.device, pose, Triangles.still(scenario.room.mesh), rng, color=False)
        scenario = replace(scenario, cameras=(*scenario.cameras, moved))
    folder.mkdir(parents=True, exist_ok=True)
    record(folder, scenario, settings)


def spoil(source, folder, fault, rng):
    """A session that links to the pictures of `source`, with that fault in cam1 and a handwritten calibration."""
    description = yaml.safe_load((source / "session.yaml").read_text())
    description["cameras"].pop(MOVED, None)
    shutil.copytree(source / "truth", folder / "truth")
    (folder / "session.yaml").write_text(yaml.safe_dump(description))
    for name in description["cameras"].keys() - {"cam1"}:
        (folder / name).symlink_to(source / name)
    (folder / "cam1/depth").mkdir(parents=True)
    shutil.copy(source / "cam1/times.txt", folder / "cam1")
    late = np.linspace(*fault.late, FRAMES).round().astype(int)
    for frame, shown in enumerate((np.arange(FRAMES) - late).clip(0, FRAMES - 1)):
        name = MOVED if fault.bumped and frame in BUMPED else "cam1"
        (folder / f"cam1/depth/{frame:06}.png").symlink_to(source / name / f"depth/{shown:06}.png")
    boxes = folder / "truth/boxes"
    if fault.bumped:
        own, moved = (pl.read_csv(boxes / f"{name}.csv") for name in ("cam1", MOVED))
        during = pl.col("frame").is_in(BUMPED)
        pl.concat([own.filter(~during), moved.filter(during)]).sort("frame").write_csv(boxes / "cam1.csv")
    (boxes / f"{MOVED}.csv").unlink(missing_ok=True)
    true = read_calibration(source / "truth/calibration.json")
    pose = disturbed(true.poses["cam1"], rng, fault.shift_m, fault.turn_deg)
    write_calibration(folder / "calibration.json", replace(true, poses=true.poses | {"cam1": pose}))


def calibration_errors(folder):
    """In mm and degrees, and the seconds of CPU."""
    started_s = time.process_time()
    found = read_calibration(api.calibrate(folder))
    seconds, true = time.process_time() - started_s, read_calibration(folder / "truth/calibration.json")
    cameras = open_session(folder).cameras.values()
    return *worst_errors(*([each.world_from_depth(camera) for camera in cameras] for each in (found, true))), seconds


def label_scores(folder, settings=None):
    """The number of ids, floor MOTA and box F1."""
    people = annotate(folder, settings or Settings()).people
    scores = evaluate(folder, folder / "truth", Settings())
    return people, scores.floor.mota, scores.images.f1


def attempt(measure, source, fault, seed):
    """NaN for a refusal."""
    with tempfile.TemporaryDirectory() as scratch:
        spoil(source, Path(scratch), fault, np.random.default_rng([seed, *repr(fault).encode()]))
        try:
            return measure(Path(scratch))
        except MmptrackError as error:
            print(f"   refused: {error}")
            return (np.nan,) * 3


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", default="1000-1039", help="the first and the last")
    parser.add_argument("--spoilt", type=int, default=8, help="how many of the rigs are also spoilt and annotated")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the rendered rigs for the next run")
    options = parser.parse_args()
    first, last = map(int, options.seeds.split("-"))
    logging.disable(logging.WARNING)
    unchecked = api.load_settings(detection={"check_rig": False})
    errors, scores, true_scores = [], {name: [] for name in FAULTS}, []
    for seed in range(first, last + 1):
        with tempfile.TemporaryDirectory() as scratch:
            source, is_spoilt = (options.keep or Path(scratch)).resolve() / f"rig{seed}", seed < first + options.spoilt
            if not (source / "truth/calibration.json").exists():
                render(source, seed, is_spoilt)
            errors.append(attempt(calibration_errors, source, Fault(), seed))
            print(
                "{} {:9} {:5.1f} mm {:.3f} deg, {:.1f} s of CPU".format(seed, ROOMS[seed % len(ROOMS)], *errors[-1]),
                flush=True,
            )
            if is_spoilt:
                true_scores.append(attempt(lambda folder: label_scores(folder, unchecked), source, Fault(), seed))
                for name, fault in FAULTS.items():
                    scores[name].append(attempt(label_scores, source, fault, seed))
                    print("   {:32} {:2} ids, MOTA {:6.2f}, box F1 {:6.2f}".format(name, *scores[name][-1]), flush=True)

    mm, degrees, seconds = np.array(errors).T
    close = (mm <= 10) & (degrees <= 0.15)
    print(f"\n{close.sum()} of {len(mm)} within 10 mm and 0.15 degrees, {np.isnan(mm).sum()} refused. ", end="")
    print(f"Median {np.nanmedian(mm):.1f} mm; worst {np.nanmax(mm):.1f} mm, {np.nanmax(degrees):.2f} degrees.")
    targets = {
        "every rig within 10 mm and 0.15 degrees": close.all(),
        "none accepted over 50 mm wrong": not (mm > 50).any(),
        "each in under 20 s": not (seconds >= 20).any(),
    }
    for name, own in scores.items() if true_scores else ():
        (ids, mota, f1), (true_ids, true_mota, true_f1) = np.array(own).T, np.array(true_scores).T
        mended = (ids == true_ids) & (mota >= np.minimum(99, true_mota)) & (f1 >= true_f1 - 1)
        figures = f"lowest MOTA {np.min(mota):.1f}, most box F1 lost {np.max(true_f1 - f1):.1f}"
        targets[f"{name}: {mended.sum()} of {len(own)} as under the true rig; {figures}"] = mended.all()
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
