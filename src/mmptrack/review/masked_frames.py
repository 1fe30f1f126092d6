"""Pictures in which each person's mask is tinted in their colour."""

import threading

import cv2
import numpy as np

from mmptrack.annotations.store import Annotations
from mmptrack.caching import cached_method
from mmptrack.editing.tracks import Tracks
from mmptrack.labelling.mask_pixels import Mask
from mmptrack.labelling.masks import Masker
from mmptrack.review.colors import bgr_of
from mmptrack.review.frames import FrameSource, Image, edges_of
from mmptrack.session.camera import Camera


class MaskedFrames(FrameSource):
    def __init__(self, annotations: Annotations, tracks: Tracks) -> None:
        super().__init__(annotations)
        self._masker, self._masks_lock = Masker(annotations, tracks.people(), tracks.placed_shapes), threading.Lock()
        self._tracks = tracks
        self._latest = cached_method(self._masks, 8)  # some cameras read further ahead than others

    def picture(self, camera: Camera, frame: int, least_width: float) -> Image | None:
        if (picture := super().picture(camera, frame, least_width)) is None:
            return None
        with self._masks_lock:
            masks = self._latest(frame).get(camera.name, {})
        tints = np.zeros((camera.labelled.lens.height, camera.labelled.lens.width, 4), np.uint8)
        for id, mask in masks.items():
            tints[mask.window][mask.pixels] = *bgr_of(id), 1
        tints = cv2.resize(tints, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return np.where(tints[..., 3:], picture // 2 + tints[..., :3] // 2, picture)

    def _masks(self, frame: int) -> dict[str, dict[int, Mask]]:
        """As they are exported."""
        lenses = {name: camera.labelled.lens for name, camera in self.cameras.items()}
        found = self._masker.masks(frame, {name: (lens.width, lens.height) for name, lens in lenses.items()})
        boxes = self.boxes(self._masker.people_at(frame), self._tracks)
        return {
            name: {
                int(box["id"]): masks[box["id"]].within(edges_of(box))
                for box in boxes[name]
                if box["id"] in masks and box["visibility"]
            }
            for name, masks in found.items()
        }
