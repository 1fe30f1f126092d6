"""What every format is written from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.export.splits import SPLITS
from mmptrack.export.takes import Take
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose
from mmptrack.labelling.blindness import FrameMasks
from mmptrack.progress import Progress
from mmptrack.session.camera import Camera
from mmptrack.settings.export import BoxKind, ExportSettings

NO_PICTURE = -1


@dataclass(frozen=True, eq=False)
class View:
    """One camera during one clip.

    `boxes` has `index, id, left, top, right, bottom, visibility, hidden`, in order of index and id. `index` counts the
    clip's frames from 0. Edges are in pixels of the exported picture, with (0, 0) the centre of its top-left pixel.
    An export with masks adds `mask` and `mask_px`: see `export.masks`.
    """

    name: str  # `<clip>-<camera>`, unique in the export
    number: int  # from 1 in its clip
    camera: Camera
    lens: Lens  # of the exported pictures
    world_from_camera: Pose
    pictures: NDArray[np.int64]  # for each frame of the clip, an index into the recording, or NO_PICTURE
    boxes: pl.DataFrame  # none where there is no picture
    unlabelled: FrameMasks  # where a person could show without a label, in each frame of the clip
    ignored: pl.DataFrame  # index, left, top, right, bottom: people who are known to have no label, in order of index
    painted: pl.DataFrame | None = None  # the boxes that are painted grey, and the mask with them; None for no paint

    @property
    def shown(self) -> pl.DataFrame:
        """The boxes for formats that cannot flag a hidden person."""
        return self.boxes.filter(~pl.col("hidden"))


@dataclass(frozen=True, eq=False)
class Clip:
    """A run of one session's frames that lies in one split."""

    scene: str  # the session's name, with `_part<n>` if its spans have gaps or differ in calibration
    name: str  # the scene's, with `_<split>` if the session is cut in two
    split: str  # "train", "val" or "test"
    take: Take
    frames: NDArray[np.int64]  # the session's frame at each index
    fps: float
    tracks: pl.DataFrame  # index, id, x_m, y_m, height_m
    views: tuple[View, ...]
    ids: dict[int, int]  # the data set's id for each of the session's
    withheld: bool = False  # its labels were taken out


@dataclass(frozen=True, eq=False)
class Dataset:
    """An id means one person in the whole data set."""

    clips: tuple[Clip, ...]
    settings: ExportSettings  # with the format's defaults filled in
    workers: int
    progress: Progress

    def views(self, split: str | None = None) -> Iterator[tuple[Clip, View]]:
        return ((clip, view) for clip in self.clips if split in (None, clip.split) for view in clip.views)

    @property
    def labelled(self) -> "Dataset":
        return replace(self, clips=tuple(clip for clip in self.clips if not clip.withheld))

    @property
    def kind(self) -> BoxKind:
        assert self.settings.boxes is not None
        return self.settings.boxes

    @property
    def last_id(self) -> int:
        return max((id for clip in self.clips for id in clip.ids.values()), default=0)

    @property
    def splits(self) -> list[str]:
        return [split for split in SPLITS if any(clip.split == split for clip in self.clips)]


@dataclass(frozen=True)
class Format:
    write: Callable[[Dataset, Path], dict[str, int] | None]  # writes the labels; may return counts for the data card
    picture_path: Callable[[Dataset, Clip, View, int], str] | None  # None if `write` makes its own pictures
    conventions: str  # for the data card
    check: Callable[[Dataset], None] = lambda dataset: None  # refuses what the format cannot hold, before any work
    defaults: dict[str, object] = field(default_factory=dict)  # for settings that are None
    gapless: bool = True  # a frame without a picture gets a blank one
    undistorted: bool = False
    cuts_sessions: bool = True  # a lone session may be cut into two blocks of time
    ignores: bool = True  # its readers can be told to ignore a region; otherwise the region is painted grey
    holds_masks: bool = False
