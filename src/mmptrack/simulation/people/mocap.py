"""Motion capture, cut into clips that play on the spot and strides that repeat."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.anny_bodies import Armature, pose_from_rotations
from mmptrack.simulation.people.ground import heading_of
from mmptrack.simulation.people.skeleton import Array, Pose, articulate

MOTION_FIELDS = ("rotvec", "root_pos", "top", "clip_action", "clip_range", "clip_edited", "clip_source")
# The capture's label: our action, and between which heights the capture's body tops out while it shows that action.
_ACTIONS = {
    "walk": ("walk", 0, 3),
    "walk_slow": ("walk", 0, 3),
    "walk_turn": ("walk", 0, 3),
    "walk_stooped": ("walk", 0, 3),
    "run": ("run", 0, 3),
    "stand": ("stand", 0, 3),
    "gesture": ("talk", 0, 3),
    "sit_down": ("rise", 1.27, 1.55),
    "stand_up": ("rise", 1.27, 1.55),
    "bend": ("bend", 0, 1.45),
    "crouch": ("crouch", 0, 1.3),
    "reach_up": ("reach_up", 1.75, 3),
    "reach": ("reach", 0, 3),
    "pair_dance": ("dance", 0, 3),
}
_PHASES = 16
_STRIDES_PER_CLIP = 3
_CAPTURED_LEG_M = 0.794


def cut_motions(motions: Mapping[str, NDArray], rig: Armature) -> dict[str, NDArray]:
    """The bank's arrays of clips and strides. Each names its take, so that a take is held out whole."""
    takes = list(dict.fromkeys(motions["clip_source"]))
    clips, strides = [], []
    for index, (start, stop) in enumerate(motions["clip_range"]):
        if motions["clip_edited"][index] or motions["clip_action"][index] not in _ACTIONS:
            continue
        action, lowest_m, highest_m = _ACTIONS[motions["clip_action"][index]]
        take, tops_m = takes.index(motions["clip_source"][index]), motions["top"][start:stop]
        poses, headings_rad = _on_the_spot(rig.retarget(motions["rotvec"][start:stop]))
        telling = (tops_m > lowest_m) & (tops_m < highest_m)
        if telling.any():
            clips.append((action, take, poses, telling))
        if action == "walk":
            found = list(_strides(poses, headings_rad, motions["root_pos"][start:stop, :2], rig.joints))
            strides += [(take, *stride) for stride in found[:: len(found) // _STRIDES_PER_CLIP + 1]]
    actions, clip_takes, clip_poses, tellings = zip(*clips, strict=True)
    stride_takes, stride_poses, lengths = zip(*strides, strict=True)
    return {
        "clip_actions": np.array(actions),
        "clip_takes": np.array(clip_takes),
        "clip_ends": np.cumsum([len(poses) for poses in clip_poses]),
        "poses": np.concatenate(clip_poses).astype(np.float16),
        "telling": np.concatenate(tellings),
        "strides": np.array(stride_poses, np.float32),
        "stride_takes": np.array(stride_takes),
        "stride_lengths_legs": np.array(lengths),
    }


def _on_the_spot(world: Array) -> tuple[Pose, Array]:
    """Poses that face +X, bar the sway of the hips, and the headings taken out of them."""
    headings_rad = gaussian_filter1d(np.unwrap(heading_of(world[:, bones.PELVIS, :, 1]) - np.pi / 2), 5, mode="nearest")
    unturn = Rotation.from_rotvec(np.outer(-headings_rad, (0, 0, 1))).as_matrix()
    poses = pose_from_rotations(unturn[:, None] @ world)
    # A raised arm passes half a turn, where a rotation vector changes sign and blending would swing it backwards.
    for before, pose in pairwise(poses):
        other = pose * (1 - 2 * np.pi / (np.linalg.norm(pose, axis=1, keepdims=True) + 1e-9))
        nearer = np.linalg.norm(other - before, axis=1) < np.linalg.norm(pose - before, axis=1)
        pose[nearer] = other[nearer]
    return poses, headings_rad


def _strides(poses: Pose, headings_rad: Array, path_m: Array, joints: Array) -> Iterator[tuple[Pose, float]]:
    """Each straight, even stride from one passing of the feet to the next but one, closed into a loop."""
    lead_m = np.array([-np.diff(articulate(joints, pose)[1][bones.FOOT, 0])[0] for pose in poses])
    frames = np.flatnonzero((lead_m[:-1] < 0) & (lead_m[1:] >= 0))
    for start, stop in pairwise(frames):
        first, last = (frame + lead_m[frame] / (lead_m[frame] - lead_m[frame + 1]) for frame in (start, stop))
        length_legs = np.linalg.norm(path_m[stop] - path_m[start]) / (stop - start) * (last - first) / _CAPTURED_LEG_M
        at, share = np.divmod(np.linspace(first, last, _PHASES + 1), 1)
        before, after = poses[at.astype(int)], poses[at.astype(int) + 1]
        loop = before + share[:, None, None] * (after - before)
        gap = loop[-1] - loop[0]
        if length_legs > 0.9 and stop - start < 28 and np.ptp(headings_rad[start:stop]) < 0.4 and abs(gap).max() < 0.5:
            yield (loop - np.linspace(0, 1, _PHASES + 1)[:, None, None] * gap)[:-1], float(length_legs)
