"""A file of realistic bodies and recorded motion. Building it needs anny and torch; using it needs neither."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.files import replacing
from mmptrack.simulation.people.anny_bodies import sample_bodies
from mmptrack.simulation.people.bodies import BodyBank, MotionClip, Stride
from mmptrack.simulation.people.body import Body
from mmptrack.simulation.people.loft import vertex_normals
from mmptrack.simulation.people.mocap import MOTION_FIELDS, cut_motions

_VERSION = 1
_HELD_OUT_EVERY = 5


def build_bank(motions_npz: Path, out_path: Path, seed: int = 0, adults: int = 420, children: int = 60) -> None:
    """From motion capture on anny's `cmu_mb` rig."""
    motions = _read(Path(motions_npz), MOTION_FIELDS, "motion capture on anny's cmu_mb rig")
    shapes, rig = sample_bodies(np.random.default_rng(seed), adults, children)
    arrays: dict = {"bank_version": _VERSION, **shapes, **cut_motions(motions, rig)}
    with replacing(Path(out_path)) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)


def load_bodies(path: Path, held_out: bool = False) -> BodyBank:
    """Four fifths of the bodies and takes, to train on; or with `held_out` the other fifth, to measure on."""
    bank = _read(Path(path), ["bank_version"], "a bank of bodies")
    if bank["bank_version"] != _VERSION:
        raise MmptrackError(f"{path} was built by another version of mmptrack. Build the bank of bodies again.")

    def share(numbers: NDArray) -> NDArray[np.intp]:
        return np.flatnonzero((numbers % _HELD_OUT_EVERY == 0) == held_out)

    faces, shapes = bank["faces"], []
    for i in share(np.arange(len(bank["vertices"]))):
        vertices = bank["vertices"][i].astype(np.float32)
        normals = vertex_normals(vertices, faces)
        shapes.append(Body(vertices, normals, faces, bank["weights"], bank["joints"][i], bool(bank["feminine"][i])))
    poses, telling = (np.split(bank[name], bank["clip_ends"]) for name in ("poses", "telling"))
    clips: dict[str, list[MotionClip]] = {}
    for i in share(bank["clip_takes"]):
        clip = MotionClip(poses[i].astype(np.float32), np.flatnonzero(telling[i]))
        clips.setdefault(str(bank["clip_actions"][i]), []).append(clip)
    strides = [Stride(bank["strides"][i], float(bank["stride_lengths_legs"][i])) for i in share(bank["stride_takes"])]
    return BodyBank(shapes, strides, clips)


def _read(path: Path, required: Sequence[str], what: str) -> dict[str, NDArray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise MmptrackError(f"Cannot read {path}: {error}. Give an .npz file that holds {what}.") from error
    if missing := [name for name in required if name not in arrays]:
        raise MmptrackError(f"{path} has no array called {missing[0]}. Give an .npz file that holds {what}.")
    return arrays
