"""Finding everyone in a minute of one camera, with few questions to the detector.

The camera is fixed, so an answer holds in every picture that looks the same in that place. A few whole views find those
who keep still. Then each change that no label and no answer explains is asked about, the most suspect first. What is
still open when the budget is spent counts as someone.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from mmptrack.detection.color.detector import SCORE, XYXY, PersonDetector, ScoredBoxes
from mmptrack.detection.color.footage import ChangeBlob, Footage, Region
from mmptrack.detection.color.mosaic import TILE_MEGAPIXELS, TILES, crop_round, detect_in_crops
from mmptrack.detection.color.overlaps import areas, intersections, ious
from mmptrack.observations.witness import Basis


@dataclass(frozen=True)
class QuestionModel:
    least_score: float = 2 / 3  # of `even_score`: blurring a coat costs less than missing a face
    whole_share: float = 0.4  # of the budget, for whole views,
    whole_views: tuple[int, int] = (2, 8)  # of which there are at least and at most so many
    close_share: float = 0.25  # of the rest, for close-ups of what is small in them
    misses: int = 2  # answers without anyone rule out a change; one does not
    memory_s: float = 3.0  # an answer speaks for its trail of blobs for this long, before and after
    same_ious: tuple[float, float] = (0.4, 0.6)  # with a label: of the box that fits it best, and of any other
    cut_share: float = 0.02  # of a crop's side: a box that ends nearer to its edge was cut
    large_share: float = 0.2  # of the picture's height
    on_label: float = 0.5  # of a box
    moving_shares: tuple[float, float] = (0.4, 0.05)  # of a box's core; the second if it is labelled or cut:
    # with fewer changed pixels, the person is part of the background
    gone_share: float = 0.5  # of the pixels that are judged: with more that differ, the person has gone
    judged_share: float = 0.25  # with fewer of them that no label covers, the picture says nothing
    margin: float = 0.1  # of a found box's shorter side, in which changes are that person's
    suspect_weight: float = 6.0
    person_px: int = 400  # a larger blob is no likelier to be someone


QUESTIONS = QuestionModel()


class Found(NamedTuple):
    """A box of the detector's."""

    shot: int
    xyxy: NDArray[np.float64]
    score: float  # as a multiple of `even_score`
    labelled: bool
    part: bool  # the crop cut it, or it lies on a label that it does not fit
    moving: bool  # they are not part of the background
    holds: NDArray[np.bool_]  # in each shot


class _Answer(NamedTuple):
    """About a blob."""

    blob: ChangeBlob
    someone: bool


class Search:
    def __init__(self, footage: Footage, detector: PersonDetector, fps: float) -> None:
        self._footage, self._detector, self._fps = footage, detector, fps
        self._frames = footage.frames
        self._found: list[Found] = []
        self._answers: defaultdict[int, list[_Answer]] = defaultdict(list)  # by trail
        self._open, self._misses = footage.changed & ~footage.accounted, np.zeros(footage.labelled.shape, np.uint8)
        self._asked = np.zeros_like(footage.labelled)
        self._blobs: dict[int, list[ChangeBlob]] = {}  # by shot, as far as they are up to date

    def run(self, megapixels: float) -> None:
        """Spend about that many megapixels on the detector. The minimum of whole views is taken whatever it costs."""
        lens, mosaic = self._footage.stream.lens, TILES * TILE_MEGAPIXELS
        whole = self._detector.megapixels(lens.width, lens.height)
        count = int(np.clip(QUESTIONS.whole_share * megapixels / whole, *QUESTIONS.whole_views))
        faint = [(shot, box) for shot in self._whole_views(count) for box in self._ask_whole(shot)]
        megapixels -= count * whole
        close_ups = self._close_ups(faint)[: TILES * max(1, int(QUESTIONS.close_share * megapixels / mosaic))]
        for start in range(0, len(close_ups), TILES):
            self._ask_crops(close_ups[start : start + TILES])
        megapixels -= len(close_ups) * TILE_MEGAPIXELS
        while megapixels > mosaic / 2 and (blobs := self._most_suspect()):
            self._ask_blobs(blobs)
            megapixels -= mosaic

    def _ask_whole(self, shot: int) -> ScoredBoxes:
        """Gives the small boxes, however weak, that no label accounts for."""
        stream, labels = self._footage.stream, self._footage.shots[shot]
        if (picture := self._detector.read(stream, labels.picture)) is None:
            return np.empty((0, 5), np.float32)
        found = self._detector.detect(picture, size := (stream.lens.width, stream.lens.height))
        self._learn(shot, np.array([0, 0, *size]), found)
        boxes = found[:, XYXY]
        free = intersections(boxes, labels.visible).sum(axis=1) <= QUESTIONS.on_label * areas(boxes)
        return found[free & (boxes[:, 3] - boxes[:, 1] <= QUESTIONS.large_share * size[1])]

    def _close_ups(self, faint: list[tuple[int, NDArray[np.float32]]]) -> list[tuple[int, NDArray[np.float64]]]:
        """Far people who keep still are in no blob, and a whole view shows them poorly. Each place once, then again."""
        chosen: list[tuple[int, int, NDArray[np.float64]]] = []
        for shot, found in sorted(faint, key=lambda each: -each[1][SCORE]):
            box = found[XYXY].astype(np.float64)
            near = [own for _, own, other in chosen if intersections(box[None], other[None]) > areas(box) / 2]
            if shot not in near and len(near) < QUESTIONS.misses:
                chosen.append((len(near), shot, box))
        return [(shot, box) for _, shot, box in sorted(chosen, key=lambda each: each[0])]

    def _ask_crops(self, subjects: list[tuple[int, NDArray[np.float64]]]) -> list[NDArray[np.float64] | None]:
        """For each shot and box, the boxes round about that have no label; None if the picture is damaged."""
        crops = [crop_round(self._footage.stream, self._footage.shots[shot].picture, box) for shot, box in subjects]
        return [
            None if found is None else self._learn(shot, crop.xyxy, found)
            for (shot, _), crop, found in zip(subjects, crops, detect_in_crops(self._detector, crops), strict=True)
        ]

    def _ask_blobs(self, blobs: list[ChangeBlob]) -> None:
        subjects = [(blob.shot, self._footage.box(blob.region)) for blob in blobs]
        for blob, (_, box), unlabelled in zip(blobs, subjects, self._ask_crops(subjects), strict=True):
            self._asked[blob.shot, *blob.region] = True
            if unlabelled is not None:
                someone = (intersections(box[None], unlabelled) > np.minimum(areas(box), areas(unlabelled)) / 3).any()
                self._answers[blob.trail].append(_Answer(blob, bool(someone)))

    def _whole_views(self, count: int) -> list[int]:
        """One shot from each equal part of the time: the one that shows the most background not yet seen."""
        shown = ~(self._footage.changed | self._footage.labelled)[:, ::4, ::4]
        wanted, shots = np.ones(shown.shape[1:]), []
        for part in np.array_split(np.arange(len(shown)), min(count, len(shown))):
            shots.append(int(part[(shown[part] * wanted).sum(axis=(1, 2)).argmax()]))
            wanted[shown[shots[-1]]] /= 4
        return shots

    def _learn(self, shot: int, crop: NDArray[np.int64], found: ScoredBoxes) -> NDArray[np.float64]:
        """Spread the answer about a part of one picture over all the others. Gives its boxes that have no label."""
        footage = self._footage
        found = found[found[:, SCORE] >= QUESTIONS.least_score * self._detector.even_score]
        boxes, labels = found[:, XYXY].astype(np.float64), footage.shots[shot]
        fits = np.maximum(ious(boxes, labels.whole), ious(boxes, labels.visible))
        labelled = (fits >= fits.max(axis=0, initial=0).clip(*QUESTIONS.same_ious)).any(axis=1)
        lens, empty = footage.stream.lens, ~footage.labelled[shot]
        inner = crop != [0, 0, lens.width, lens.height]
        cut_edges = inner & (np.abs(boxes - crop) < QUESTIONS.cut_share * (crop[2:] - crop[:2]).max())
        cut = cut_edges.any(axis=1)
        on_label = ~labelled & (intersections(boxes, labels.visible).sum(axis=1) > QUESTIONS.on_label * areas(boxes))
        # A crop adds someone to the background only if it is sure, and they are too small for the whole views.
        large = boxes[:, 3] - boxes[:, 1] > QUESTIONS.large_share * lens.height
        scores = found[:, SCORE] / self._detector.even_score
        passing = on_label | (inner.any() & (large | (scores < 1)))
        moving_shares = np.where(passing, 0, np.take(QUESTIONS.moving_shares, labelled | cut))
        limbs = on_label & cut_edges[:, 1]  # the head is above the crop, where the label has it
        for n, box in enumerate(boxes):
            (moving, holds), region = self._holds(shot, box, moving_shares[n]), footage.region(box, QUESTIONS.margin, 1)
            if not limbs[n]:
                self._found.append(Found(shot, box, scores[n], labelled[n], cut[n] or on_label[n], moving, holds))
            self._settle(region, holds[:, None, None] & ~(footage.awaited[:, *region] & (labelled[n] | limbs[n])))
            empty[region] = False
        region = footage.region(crop - 0.5)
        misses = self._misses[:, *region]
        misses += ~footage.unlike(shot, region) & empty[region] & (misses < QUESTIONS.misses)
        # Someone who comes or goes may show too little to be detected.
        self._settle(region, (misses == QUESTIONS.misses) & ~footage.awaited[:, *region])
        return boxes[~labelled & ~limbs]

    def _settle(self, region: Region, pixels: NDArray[np.bool_]) -> None:
        for stale in np.flatnonzero((self._open[:, *region] & pixels).any(axis=(1, 2))).tolist():
            self._blobs.pop(stale, None)
        self._open[:, *region] &= ~pixels

    def _holds(self, shot: int, box: NDArray[np.float64], moving_share: float) -> tuple[bool, NDArray[np.bool_]]:
        """Whether that person moves, and the pictures in which they are still in that box.

        While a label covers it, the pictures on either side say.
        """
        footage = self._footage
        core = footage.core(box)
        changed, free = footage.changed[:, *core], ~footage.labelled[:, *core]
        moving = changed[shot].mean() >= moving_share
        own = changed[shot] if moving else np.ones_like(changed[shot])
        judged = (free & own).sum(axis=(1, 2))
        # Clothes may be near enough to the floor's colour for the empty floor to pass for them.
        gone = ((footage.unlike(shot, core) | (moving & ~changed)) & free & own).sum(axis=(1, 2))
        if not moving:
            gone = np.minimum(gone, (changed & free).sum(axis=(1, 2)))
        clear = np.flatnonzero(judged > QUESTIONS.judged_share * max(own.sum(), own.size / 2))
        holds = np.arange(len(judged)) == shot
        if len(clear):
            holds |= np.interp(np.arange(len(judged)), clear, (gone < QUESTIONS.gone_share * judged)[clear]) == 1
        # Nobody who keeps still is gone for just one picture.
        return bool(moving), holds if moving else binary_dilation(holds)

    def _open_blobs(self) -> list[ChangeBlob]:
        mask = self._open
        for shot in set(range(len(mask))).difference(self._blobs):
            self._blobs[shot] = self._footage.blobs(shot, mask[shot])
        return [blob for shot in range(len(mask)) for blob in self._blobs[shot]]

    def _basis(self, blob: ChangeBlob) -> Basis | None:
        """By the answers about its trail; None if they rule it out. A small blob does not clear a large one."""
        frame, reach = self._frames[blob.shot], QUESTIONS.memory_s * self._fps
        near = [each for each in self._answers[blob.trail] if abs(self._frames[each.blob.shot] - frame) <= reach]
        if any(each.someone for each in near):
            return Basis.FOLLOWED
        if self._footage.awaited[blob.shot, *blob.region].mean() > 0.5:
            return Basis.UNSETTLED
        misses = sum(2 * each.blob.area_px >= blob.area_px for each in near)
        return None if misses >= QUESTIONS.misses else Basis.UNSETTLED

    def _most_suspect(self) -> list[ChangeBlob]:
        """Large and lasting changes first, and of one trail those far in time from its other questions."""
        blobs = [each for each in self._open_blobs() if not self._asked[each.shot, *each.region].all()]
        blobs = [each for each in blobs if self._basis(each) is not None]
        if not blobs:
            return []
        shots, _, sizes, trails, suspect = zip(*blobs, strict=True)
        times_s, trail = self._frames[list(shots)] / self._fps, np.array(trails)
        weights = np.sqrt(np.minimum(sizes, QUESTIONS.person_px) + np.divide(sizes, 100))
        weights *= np.where(suspect, QUESTIONS.suspect_weight, 1) * np.bincount(trail)[trail] ** 0.25

        def discount(asked: ChangeBlob) -> None:
            own = trail == asked.trail
            weights[own] *= np.interp(np.abs(times_s[own] - self._frames[asked.shot] / self._fps), (0, 4), (0.3, 1))

        for number in set(trails):
            for answer in self._answers[number]:
                discount(answer.blob)
        chosen: list[ChangeBlob] = []
        while len(chosen) < min(TILES, len(blobs)):
            chosen.append(blobs[best := int(weights.argmax())])
            weights[trail == trail[best]] /= 2  # one answer may settle all of it
            weights[best] = -1
            discount(chosen[-1])
        return chosen

    def findings(self) -> tuple[list[Found], list[tuple[ChangeBlob, Basis]]]:
        """The detector's boxes, and the changes that count as someone."""
        changes = [(blob, basis) for blob in self._open_blobs() if (basis := self._basis(blob)) is not None]
        return self._found, [(blob, basis) for blob, basis in changes if blob.suspect or basis == Basis.FOLLOWED]
