"""Copies of the `walk` take with something wrong."""

import os
import shutil
from dataclasses import replace

import numpy as np

from mmptrack.session.calibration import read_calibration, write_calibration

FRAMES = np.arange(200)


def copy_of(walk, folder, **shown):
    """`shown` has, by camera, the picture that it shows in each frame."""
    shutil.copytree(walk, folder, copy_function=os.symlink, dirs_exist_ok=True)
    for name, indices in shown.items():
        for frame, index in enumerate(np.clip(indices, 0, FRAMES[-1])):
            (path := folder / name / f"depth/{frame:06}.png").unlink()
            path.symlink_to(walk / name / f"depth/{index:06}.png")
    for name in ("calibration.json", "session.yaml"):
        (folder / name).unlink()
        shutil.copy(walk / name, folder)
    return folder


def misplace(folder, name, change):
    """`change` gives the wrong pose from the right one."""
    true = read_calibration(folder / "calibration.json")
    write_calibration(folder / "calibration.json", replace(true, poses=true.poses | {name: change(true.poses[name])}))
