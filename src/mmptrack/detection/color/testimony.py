"""Turning what a search found in sampled pictures into boxes for every frame."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.color.footage import ChangeBlob, Footage
from mmptrack.detection.color.overlaps import areas, intersections, ious
from mmptrack.detection.color.search import Found
from mmptrack.observations.witness import DISPUTE, SEEN_BOX, Basis, Witness

_BLOB_MARGINS = np.array([-0.1, -0.3, 0.1, 0.1])  # of its mean side: a head may match its background
_WALKING = 0.9 * np.array([-1, -0.3, 1, 0.3])  # how far each edge may move in a second, in the box's heights
_DRIFT = np.array([-0.5, -0.1, 0.5, 0.1])  # how far someone moves before their box ceases to hold, in its shorter sides
_SAME_PERSON, _REPEAT = 0.5, 0.85  # of the smaller of two boxes
_FITTING_IOU = 0.55

Box = NDArray[np.float64]


class Testimony:
    """Each frame gets the boxes of the searched picture that is nearest to it in time."""

    def __init__(self, footage: Footage, camera: int, frames: range, fps: float) -> None:
        self._footage, self._camera, self._frames = footage, camera, footage.frames
        bounds = np.concatenate([[frames.start], (self._frames[1:] + self._frames[:-1] + 1) // 2, [frames.stop]])
        self._bounds = bounds.tolist()
        self._skipped_s = np.maximum(self._frames - bounds[:-1], bounds[1:] - 1 - self._frames) / fps

    def witness(
        self, found: Sequence[Found], changes: Sequence[tuple[ChangeBlob, Basis]], even_score: float
    ) -> Witness:
        seen = [(start, end, self._camera, Basis.DETECTED, box) for start, end, box in self._detected(found)]
        for blob, basis in changes:
            box = self._footage.box(blob.region)
            box = self._walking(box + _BLOB_MARGINS * np.sqrt(areas(box)), blob.shot)
            seen.append((self._bounds[blob.shot], self._bounds[blob.shot + 1], self._camera, basis, box))
        rows, lens = np.array(seen, SEEN_BOX), self._footage.stream.lens
        rows["xyxy"] = rows["xyxy"].clip(0, [lens.width - 1, lens.height - 1] * 2)
        disputes = [
            (*self._extent(each), 0, self._camera, self._frames[each.shot], each.xyxy, each.score * even_score)
            for each in _unlabelled_people(found)
        ]
        return Witness(seen=rows, disputes=np.array(disputes, DISPUTE))

    def _extent(self, found: Found) -> tuple[int, int]:
        shots = np.flatnonzero(found.holds)
        return self._bounds[shots[0]], self._bounds[shots[-1] + 1]

    def _walking(self, box: Box, shot: int) -> Box:
        return box + _WALKING * self._skipped_s[shot] * (box[3] - box[1])

    def _detected(self, found: Sequence[Found]) -> Iterator[tuple[int, int, Box]]:
        """The runs of frames in which each box stays as it is."""
        runs: defaultdict[tuple[float, ...], list[list[int]]] = defaultdict(list)
        passing = [each.holds.sum() == 1 for each in found]
        sure = [each for each in found if each.score >= 1 and not (each.labelled or each.part)]
        sure.sort(key=lambda each: -each.score)
        for shot, frame in enumerate(self._frames.tolist()):
            still, moving, known = [], [], []
            for each, passes in zip(found, passing, strict=True):
                if not each.holds[shot]:
                    continue
                if each.labelled and passes:
                    yield frame, frame + 1, each.xyxy
                elif each.labelled:
                    known.append(each.xyxy)
                elif each.moving:
                    drifted = each.xyxy + _DRIFT * (each.xyxy[2:] - each.xyxy[:2]).min()
                    moving.append(self._walking(each.xyxy, shot) if passes else drifted)
                else:
                    still.append(each.xyxy)
            boxes = [*_merged([*_merged(still, _SAME_PERSON), *moving], _REPEAT), *_merged(known, _REPEAT)]
            # Those cover people generously, but a scorer that goes by overlap needs the boxes as they were found.
            for each in sure:
                if each.holds[shot] and _is_new(each.xyxy, boxes):
                    boxes.append(each.xyxy)
            for box in boxes:
                own, (start, end) = runs[tuple(box.tolist())], self._bounds[shot : shot + 2]
                if own and own[-1][1] == start:
                    own[-1][1] = end
                else:
                    own.append([start, end])
        yield from ((start, end, np.array(box)) for box, own in runs.items() for start, end in own)


def _is_new(box: Box, others: Sequence[Box]) -> bool:
    return bool(ious(box[None], np.reshape(others, (-1, 4))).max(initial=0) < _FITTING_IOU)


def _merged(boxes: Sequence[Box], inside: float) -> list[Box]:
    """Each box grows round the smaller ones that have that share in it, and takes their place."""
    rest, merged = np.reshape(sorted(boxes, key=areas, reverse=True), (-1, 4)), []
    while len(rest):
        own = intersections(rest[:1], rest)[0] >= inside * areas(rest)
        merged.append(np.concatenate([rest[own, :2].min(axis=0), rest[own, 2:].max(axis=0)]))
        rest = rest[~own]
    return merged


def _unlabelled_people(found: Sequence[Found]) -> list[Found]:
    """One box for each place in which the detector is sure of someone whole who has no label."""
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: (-each.holds.sum(), -each.score)):
        others = np.array([other.xyxy for other in kept]).reshape(-1, 4)
        repeats = intersections(each.xyxy[None], others) > _SAME_PERSON * np.minimum(areas(each.xyxy), areas(others))
        if each.score >= 1 and not (each.labelled or each.part or repeats.any()):
            kept.append(each)
    return kept
