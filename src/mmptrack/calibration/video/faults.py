"""When a video does not show people where the rest of the rig found them, and why.

Low agreement alone proves little, since walls and furniture hide people. So the calibration is tested against rivals:
the same camera turned, shifted, with its clock off, or in another camera's place. A rival must explain the pictures far
better. A fault is taken to last from when the calibration was last cleared until it is again.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.video.contrast import Changes, Contrast
from mmptrack.calibration.video.silhouettes import foregrounds
from mmptrack.depth.viewpoint import cell_lens
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, make_pose, pose_of_vectors, transform
from mmptrack.observations.people import People
from mmptrack.rows import floor_m, frames_with, in_frames, indices_at_rate, runs, spread_indices
from mmptrack.session.camera import Camera
from mmptrack.session.readers.detections import BoxTable, read_detections


@dataclass(frozen=True)
class FaultModel:
    pictures_per_s: float = 2.0
    block: int = 12  # so many pictures share a background, and a verdict
    glance: int = 3  # one picture in so many is tried first, which clears most blocks
    most_blocks: int = 40  # a longer take is sampled
    chance: float = 2.0  # a block clears the calibration with so many standard deviations of contrast,
    sound_share: float = 0.85  # if that is this share of any rival's
    proof: float = 5.5  # over the blocks between, a rival wins with so many standard deviations,
    advantage: float = 1.5  # if that is so many times the calibration's contrast
    fewest_missing: int = 60  # so many walkers in view, summed over pictures, cannot all fail to show


FAULT = FaultModel()

_PANS = np.r_[1:8, 8:51:2] / 100  # as shares of the picture's longer side
_TILTS = np.r_[1.5:6:1.5, 6:31:3] / 100
_ROLLS_DEG = (5, 10, 15, 20, 30, 90, 180)
_SHIFTS_M = (0.2, 0.4, 0.6, 0.8, 1.0)
_LONGEST_LAG_S, _LAG_STEP_S = 30.0, 0.1
_SLACK_S = 0.3  # by which the colour of a sound depth camera may lag
_CHEST, _BEHIND_M = 0.7, 0.3  # as a share of the height; beyond what stands in the room
_UNKNOWN = "it seems covered or turned away, or its clock is far off"
_SLIPPED = "its clock seems to slip by about {:.1f} s, as when images are lost; give it `timestamps`"


class Video(NamedTuple):
    camera: Camera
    pictures: NDArray[np.int32]  # in each frame, or -1
    world_from_color: Pose
    room_m: NDArray[np.float32] | None = None  # the depth of what stands in each cell of `cell_lens`, if it is known


class Fault(NamedTuple):
    frames: range
    cause: str


class _Rivals(NamedTuple):
    """The calibration comes first."""

    causes: tuple[str, ...]
    color_from_world: NDArray[np.float64]
    lags: NDArray[np.int64]
    sound: int = 1  # the best of so many first ones stands for the calibration


class _Verdict(NamedTuple):
    frames: range
    rival: int  # that explains them, or 0
    throughout: bool  # whether it suits the other frames too


def find_faults(video: Video, frames: range, fps: float, walkers: People, others: Mapping[str, Pose]) -> list[Fault]:
    """`walkers` were found by other cameras. `others` are the poses of those that it may be mixed up with."""
    rivals = _rivals(cell_lens(video.camera.labelled.lens)[1], video.world_from_color, others, fps)
    return [
        Fault(own, _SLIPPED.format(abs(lag) / fps) if (lag := rivals.lags[n]) and not throughout else rivals.causes[n])
        for own, n, throughout in _verdicts(video, frames, fps, walkers, rivals)
    ]


def find_color_lags(video: Video, frames: range, fps: float, walkers: People) -> list[tuple[range, float]]:
    """When a depth camera's colour lags its depth, and by how many seconds. Darkness fits no lag, and so passes."""
    lags = np.array([0, *_lags(fps)])
    poses, sound = np.array([invert(video.world_from_color)] * len(lags)), np.abs(lags / fps).round(2) <= _SLACK_S
    found = _verdicts(video, frames, fps, walkers, _Rivals((), poses, lags, sound.sum()))
    return [(own, lags[rival] / fps) for own, rival, _ in found if rival]


def _verdicts(video: Video, frames: range, fps: float, walkers: People, rivals: _Rivals) -> Iterator[_Verdict]:
    lens, margin = cell_lens(video.camera.labelled.lens)[1], round(_LONGEST_LAG_S * fps)
    walkers = _unhidden(walkers, video, lens)
    edges, contrasts = [frames.start], []
    for changes in _blocks(video, lens, frames, fps, walkers):
        first, last = changes.frames[[0, -1]].tolist()
        edges.append((first + last) // 2)
        near = in_frames(walkers, first - margin, last + margin)
        contrast = changes.match(near, rivals.color_from_world, rivals.lags, FAULT.glance)
        if not _is_cleared(contrast):
            contrast = changes.match(near, rivals.color_from_world, rivals.lags)
        contrasts.append(np.array(contrast))
        contrasts[-1][:, 0] = contrasts[-1][:, contrast.total[: rivals.sound].argmax()]
    edges.append(frames.stop)
    if contrasts:
        contrast = Contrast(*np.stack(contrasts, axis=1))
        for blocks, rival in _convictions(contrast, video.room_m is not None):
            rest = np.delete(contrast.total, blocks, axis=0).sum(axis=0)
            yield _Verdict(range(edges[blocks.start], edges[blocks.stop + 1]), rival, rest[rival] >= rest[0])


def _is_cleared(contrast: Contrast) -> NDArray[np.bool_]:
    """Of one block, or of each."""
    totals, spreads, _ = contrast
    return totals[..., 0] > np.maximum(FAULT.chance * spreads[..., 0], FAULT.sound_share * totals.max(axis=-1))


def _convictions(contrast: Contrast, knows_room: bool) -> Iterator[tuple[range, int]]:
    """The blocks of each fault, and the rival that explains it or 0. The contrast has a row for each block."""
    totals, spreads, people = contrast
    cleared = _is_cleared(contrast)
    for run in (run for run in runs(cleared) if not cleared[run.start]):
        total, spread = totals[run].sum(axis=0), np.linalg.norm(spreads[run], axis=0)
        best = int(total.argmax())
        lasting = knows_room or 2 * len(run) > len(cleared)  # unknown furniture may hide the walkers for a while
        if total[best] > max(FAULT.proof * spread[best], FAULT.advantage * total[0]):
            yield run, best
        elif lasting and people[run, 0].sum() >= FAULT.fewest_missing and total[0] <= FAULT.chance * spread[0]:
            yield run, 0


def _rivals(lens: Lens, world_from_color: Pose, others: Mapping[str, Pose], fps: float) -> _Rivals:
    given, side = invert(world_from_color), max(lens.width, lens.height) / lens.fx
    pans, tilts = (np.arctan(side * np.r_[0, shares, -shares]) for shares in (_PANS, _TILTS))
    up, rivals = given[:3, 2], [(_UNKNOWN, given, 0)]
    panned = np.array([pose_of_vectors(pan * up) for pan in pans])
    tilted = np.array([pose_of_vectors([tilt, 0, 0]) for tilt in tilts])
    rolled = [pose_of_vectors([0, 0, sign * np.radians(roll)]) for roll, sign in product(_ROLLS_DEG, (1, -1))]
    turns = np.concatenate([(tilted @ panned[:, None]).reshape(-1, 4, 4)[1:], rolled])
    angles_deg = np.degrees(np.arccos((np.trace(turns, axis1=1, axis2=2) / 2 - 1).clip(-1, 1)))
    for degrees, pose in zip(angles_deg.tolist(), turns @ given, strict=True):
        rivals.append((f"it seems turned by about {degrees:.0f} degrees, or moved", pose, 0))
    for shift_m, axis in product(_SHIFTS_M, np.vstack([np.eye(3), -np.eye(3)])):
        rivals.append((f"it seems moved by about {shift_m} m", make_pose(np.eye(3), shift_m * axis) @ given, 0))
    for lag in _lags(fps):
        rivals.append((f"its clock seems off; add about {-lag / fps:+.1f} to its time_offset_s", given, lag))
    rivals += [(f"it seems mixed up with {name}", invert(pose), 0) for name, pose in others.items()]
    causes, poses, lags = zip(*rivals, strict=True)
    return _Rivals(causes, np.array(poses), np.array(lags))


def _lags(fps: float) -> list[int]:
    """In frames, the shortest first."""
    step = max(1, round(_LAG_STEP_S * fps))
    return [sign * lag for lag in range(step, round(_LONGEST_LAG_S * fps) + 1, step) for sign in (1, -1)]


def _blocks(video: Video, lens: Lens, frames: range, fps: float, walkers: People) -> Iterator[Changes]:
    """Of those in which anyone walks."""
    pictures = table.searched(video.pictures) if (table := _table(video.camera)) else video.pictures
    own = frames_with(pictures, frames)
    own = own[indices_at_rate(own / fps, FAULT.pictures_per_s)]
    blocks = np.array_split(own, len(own) // FAULT.block) if len(own) >= FAULT.block else []
    blocks = [block for block in blocks if len(in_frames(walkers, block[0], block[-1]))]
    for block in (blocks[n] for n in spread_indices(len(blocks), FAULT.most_blocks)):
        if masks := _masks(video.camera, video.pictures[block], lens):
            yield Changes(block[np.isin(video.pictures[block], list(masks))], np.array(list(masks.values())), lens)


def _table(camera: Camera) -> BoxTable | None:
    """The user's detections, if there is nothing else of that camera."""
    assert camera.color is not None
    return read_detections(camera.detections) if camera.detections and not camera.color.has_pictures else None


def _masks(camera: Camera, indices: NDArray[np.int32], lens: Lens) -> dict[int, NDArray[np.uint8]]:
    """The foreground of those pictures, or else the middle half of each box, which the body fills."""
    assert camera.color is not None
    if not (table := _table(camera)):
        return foregrounds(camera.color, indices, (lens.width, lens.height))
    masks = {index: np.zeros((lens.height, lens.width), np.uint8) for index in indices.tolist()}
    for index, mask in masks.items():
        boxes = table.xyxy[slice(*table.picture.searchsorted([index, index + 1]))]
        for left, top, right, bottom in np.rint(boxes * lens.fx / camera.color.lens.fx).clip(0).astype(int).tolist():
            margin = (right - left) // 4
            mask[top:bottom, left + margin : right - margin] = 1
    return masks


def _unhidden(people: People, video: Video, lens: Lens) -> People:
    if video.room_m is None:
        return people
    chests = transform(invert(video.world_from_color), np.column_stack([floor_m(people), _CHEST * people["height_m"]]))
    hidden = lens.contains(pixels := lens.project(chests))
    columns, rows = (pixels[hidden] + 0.5).astype(int).T
    hidden[hidden] = chests[hidden, 2] > video.room_m[rows, columns] + _BEHIND_M
    return people[~hidden]
