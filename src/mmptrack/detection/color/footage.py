"""A minute of one camera in small pictures, and where they show something that no label explains."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mmptrack.appearance.changes import ColorBackground, differences, evened, read_small
from mmptrack.geometry.silhouette import draw_depth
from mmptrack.rows import spread_indices
from mmptrack.session.camera import ColorStream

_ACROSS_PX = 320
_BACKGROUND_SAMPLES = 21
_LABEL_MARGIN, _LABEL_MARGIN_PX = 0.04, 2  # of a box's shorter side, and in the small picture
_OUTLINE_MARGIN, _AWAITED_MARGIN = 0.06, 0.3
_LEAST_BLOB_PX = 16
_JOINING = np.ones((9, 5), np.uint8)  # parts of one person that are this near make one blob
_TOUCHING_PX = 4

Region = tuple[slice, slice]  # rows and columns of a small picture


class Shot(NamedTuple):
    """One picture, and its labels. Boxes are in recorded pixels."""

    frame: int
    picture: int  # in the recording
    whole: NDArray[np.float64]
    visible: NDArray[np.float64]
    outlines: list[NDArray[np.float64] | None]  # each body volume as `project_clamped` gives it, if it was measured
    awaited: NDArray[np.float64]  # where a track is about to begin, or has just ended


class ChangeBlob(NamedTuple):
    """Connected pixels of one picture that differ from the empty room."""

    shot: int
    region: Region
    area_px: int
    trail: int  # the same for blobs that overlap from each picture to the next
    suspect: bool  # depth could miss someone there, or no labelled person is beside it to cast it as a shadow


class Footage:
    """Arrays are (shots, rows, columns). Damaged pictures are left out."""

    def __init__(self, stream: ColorStream, shots: list[Shot], unseen: NDArray[np.bool_]) -> None:
        """`unseen` is a mask, of any size, of where depth could miss someone."""
        self.stream, lens = stream, stream.lens
        self._scale = min(1.0, _ACROSS_PX / max(lens.width, lens.height))
        small = lens.resized(*(max(1, round(self._scale * side)) for side in (lens.width, lens.height)))
        self._size = small.width, small.height
        self._unseen = cv2.resize(unseen.astype(np.uint8), self._size, interpolation=cv2.INTER_NEAREST) > 0
        pictures = [read_small(stream, shot.picture, small) for shot in shots]
        self.shots = [shot for shot, picture in zip(shots, pictures, strict=True) if picture is not None]
        self.frames = np.array([shot.frame for shot in self.shots], int)
        self.pictures = np.array([each for each in pictures if each is not None], np.uint8)
        self.labelled = np.zeros((len(self.shots), small.height, small.width), bool)
        for labelled, shot in zip(self.labelled, self.shots, strict=True):
            for box, outline in zip(shot.visible, shot.outlines, strict=True):
                region = self.region(box, _LABEL_MARGIN, _LABEL_MARGIN_PX)
                labelled[region] |= True if outline is None else self._silhouette(outline, region)
        self.changed, self._trails = self.labelled.copy(), np.zeros(0, np.int32)
        self.awaited = np.zeros_like(self.labelled)
        for awaited, shot in zip(self.awaited, self.shots, strict=True):
            for box in shot.awaited:
                awaited[self.region(box, _AWAITED_MARGIN)] = True
        self.accounted = self.labelled & ~self.awaited  # a label's box may hide someone who has none yet
        if self.shots:
            self._subtract_background()

    def _silhouette(self, outline: NDArray[np.float64], region: Region) -> NDArray[np.bool_]:
        """With a margin. It leaves the corners of a box free, where the head of someone behind may show."""
        rows, columns = region
        depths = np.full(self.labelled[0][region].shape, np.inf, np.float32)
        draw_depth(outline, 1 / self._scale, columns.start, rows.start, depths)
        side = 2 * round(_LABEL_MARGIN_PX + _OUTLINE_MARGIN * min(depths.shape)) + 1
        return cv2.dilate(np.isfinite(depths).view(np.uint8), np.ones((side, side), np.uint8)) > 0

    def _subtract_background(self) -> None:
        some = spread_indices(len(self.shots), _BACKGROUND_SAMPLES)
        background = ColorBackground.learn(self.pictures[some], self.labelled[some])
        for picture in self.pictures:
            picture[:] = evened(picture, background.picture)
        self.changed = differences(self.pictures, background.picture) | background.unknown
        self._trails = ndimage.label([_joined(each)[::2, ::2] for each in self.changed & ~self.accounted])[0]

    def region(self, box: NDArray[np.floating], margin: float = 0, margin_px: float = 0) -> Region:
        """Never empty. The first margin is a share of the box's shorter side."""
        box = (box + 0.5) * self._scale
        reach = margin * (box[2:] - box[:2]).min() + margin_px
        left, top = np.floor(box[:2] - reach).clip(0, np.subtract(self._size, 1)).astype(int)
        right, bottom = np.ceil(box[2:] + reach).astype(int)
        return np.s_[top : max(bottom, top + 1), left : max(right, left + 1)]

    def core(self, box: NDArray[np.floating]) -> Region:
        """The head and trunk, which fill their part of a person's box."""
        return self.region(box + np.tile(box[2:] - box[:2], 2) * [0.2, 0.03, -0.2, -0.3])

    def box(self, region: Region) -> NDArray[np.float64]:
        rows, columns = region
        return np.array([columns.start, rows.start, columns.stop, rows.stop]) / self._scale - 0.5

    def unlike(self, shot: int, region: Region) -> NDArray[np.bool_]:
        """Where each picture differs from that one, in that region."""
        return differences(self.pictures[:, *region], self.pictures[shot, *region])

    def blobs(self, shot: int, mask: NDArray[np.bool_]) -> list[ChangeBlob]:
        """Of a part of that picture's changed pixels."""
        mask = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).view(bool)
        if not mask.any():
            return []
        _, numbers, figures, _ = cv2.connectedComponentsWithStats(_joined(mask))
        blobs = []
        for number, (left, top, width, height, area) in enumerate(figures.tolist()):
            if number and area >= _LEAST_BLOB_PX:
                region = np.s_[top : top + height, left : left + width]
                rows, columns = np.nonzero(numbers[region] == number)
                trail = np.max(self._trails[shot, (top + rows) // 2, (left + columns) // 2])
                around = self.region(self.box(region), 0, _TOUCHING_PX)
                missable = (self._unseen | self.awaited[shot])[top + rows, left + columns].mean() > 0.5
                suspect = missable or not self.labelled[shot, *around].any()
                blobs.append(ChangeBlob(shot, region, area, int(trail), bool(suspect)))
        return blobs


def _joined(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, _JOINING)
