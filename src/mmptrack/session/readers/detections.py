"""The boxes of the user's own detector, and a camera of which there is nothing else."""

import itertools
import re
from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.files import in_natural_order, open_text
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.rows import take
from mmptrack.session.camera import START_CLOCK, TIMESTAMPS_CLOCK, Camera, ColorStream, stand_in_fingerprints
from mmptrack.session.description import CameraEntry
from mmptrack.session.fields import MAX_CAMERAS, MAX_PICTURES
from mmptrack.session.problems import Problem, Severity, warn
from mmptrack.session.readers.classes import of_people
from mmptrack.session.readers.timestamps import read_timestamps
from mmptrack.tables import MAX_TABLE_BYTES, MAX_TITLE_LINES, parse_lines, require_memory

MAX_BOXES = 1000  # in one picture
MAX_FEATURES = 4096
MAX_ROWS = 10_000_000

_COLUMNS = ("frame", *EDGES, "score")
_FEATURE = r"feature_?\d+"
_MOT_COLUMNS = ("frame", "track", "left", "top", "width", "height", "score")
_MOT_UNUSED = 3  # columns after those. Any further ones are features, as DeepSORT writes them.
_MOT_ROW = re.compile(r'\s*"?\d[\d.eE+]*"? *(?P<separator>[,;\t ]) *"?-?\d.*')
_LARGEST_LOG_ODDS = 20
_SURE_SCORE = 0.7
_ROUNDED_ONE = 1.001
_CLIFF = 10  # so many times as many scores just under 1 as just over it show that those are probabilities
_NOTICED_END_S = 2.0
_START_CHARACTERS = 2**20
_LONGEST_LINE = 2**18
_BOX_BYTES = 48  # of a row of `BoxTable`, without features
_MAX_CELLS = 2**28  # a table within the limit on bytes has more only if most of them are empty
_FEWEST_FOR_A_STRIDE = 4  # pictures with boxes
_MOST_STRAYS, _STRAY_S = 3, 3600  # so few last pictures with boxes, after so long without, are a mistake
LONGEST_STRIDE_S = 0.75  # people cannot be followed in fewer pictures


class BoxTable(NamedTuple):
    """In order of picture."""

    picture: NDArray[np.int64]  # its index in the camera's recording
    xyxy: NDArray[np.float64]
    score: NDArray[np.float64]  # from 0 to 1
    features: NDArray[np.float32]  # (n, any length); NaN where a cell is empty

    @property
    def pictures_with_boxes(self) -> NDArray[np.int64]:
        return self.picture[np.diff(self.picture, prepend=-1) > 0]

    @property
    def stride(self) -> int:
        """Above 1 if the detector ran on only every nth picture."""
        own = self.pictures_with_boxes
        return int(np.gcd.reduce(np.diff(own))) if len(own) >= _FEWEST_FOR_A_STRIDE else 1

    @property
    def stops_short(self) -> bool:
        """Whether it ends with several people in view. Then the detector stopped: they did not all vanish at once."""
        last = (self.picture == self.picture.max(initial=-1)) & (self.score >= _SURE_SCORE)
        near, far = self.xyxy[:, :2], self.xyxy[:, 2:]
        inside = (near[last] > near.min(axis=0, initial=np.inf)) & (far[last] < far.max(axis=0, initial=-np.inf))
        return bool(inside.all(axis=1).sum() > 1)  # those at the picture's edge may be leaving

    def searched(self, pictures: NDArray[np.int32]) -> NDArray[np.int32]:
        """Those pictures, with -1 for each that the detector skipped or did not reach."""
        if self.stops_short:
            pictures = np.where(pictures > self.picture[-1], -1, pictures)
        stride = self.stride
        return np.where((pictures - self.picture[0]) % stride, -1, pictures) if stride > 1 else pictures


def read_detections(path: Path) -> BoxTable:
    """A table with a header, or MOTChallenge's det.txt. The arrays are shared: do not change them."""
    stat = path.stat()
    return _read(path, stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=MAX_CAMERAS)
def _read(path: Path, size: int, changed_ns: int) -> BoxTable:
    with open_text(path, MAX_TABLE_BYTES) as file:
        start = file.read(_START_CHARACTERS)
        count = _count_lines(path, start, file)
        file.seek(0)
        lines: Iterator[str] = itertools.islice(_lines(path, file), count)
        if not start.strip() and len(start) < _START_CHARACTERS:  # a det.txt of a camera that saw nobody
            lines = iter([",".join(_COLUMNS)])
        if (first_row := _MOT_ROW.match(start)) and not re.search(r"\bframe\b", start[: 2**16], re.IGNORECASE):
            blocks = _parse_mot(path, lines, first_row)
        else:
            blocks = parse_lines(path, lines, _COLUMNS, (_FEATURE,))
        return _collect(path, of_people(path, blocks), count)


def _count_lines(path: Path, start: str, rest: TextIO) -> int:
    """Refuses a table over the limits. Counting lines is far quicker than parsing them."""
    first = start.lstrip().split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]
    columns = max(max(1, len(line.split()), *map(line.count, ",;\t")) for line in first)
    if columns > MAX_FEATURES + 64 or max(map(len, first)) >= _LONGEST_LINE:
        raise _too_wide(path)
    most, count = min(MAX_ROWS, _MAX_CELLS // columns), 0
    for part in itertools.chain([start], iter(partial(rest.read, _START_CHARACTERS), "")):
        if (count := count + part.count("\n")) > most:
            wide = f" of {columns:,} columns" * (most < MAX_ROWS)
            raise MmptrackError(
                f"{path} is over the limit of {most:,} lines{wide}. Keep only the best boxes, or split the take."
            )
    return count + 1


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    while line := file.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise _too_wide(path)
        yield line


def _too_wide(path: Path) -> MmptrackError:
    return MmptrackError(f"{path} has lines too long for a box and the limit of {MAX_FEATURES:,} features.")


def _collect(path: Path, blocks: Iterator[pl.DataFrame], capacity: int) -> BoxTable:
    """Into arrays of that many rows, so that only one block at a time is held besides them."""
    first = next(blocks)
    names = in_natural_order(name for name in first.columns if re.fullmatch(_FEATURE, name))
    require_memory(path, capacity * (_BOX_BYTES + 4 * len(names)))
    features = np.empty((capacity, len(names)), np.float32)
    table, count = BoxTable(np.empty(capacity, np.int64), np.empty((capacity, 4)), np.empty(capacity), features), 0
    boxes_per_picture = np.zeros(0, np.int64)
    for block in itertools.chain([first], blocks):
        block = block.filter(pl.col("right") > pl.col("left"), pl.col("bottom") > pl.col("top"))
        rows, count = take(table, np.s_[count : count + len(block)]), count + len(block)
        rows.picture[:], rows.xyxy[:], rows.score[:] = block["frame"], block[EDGES].to_numpy(), block["score"]
        if names:
            rows.features[:] = block[names].cast(pl.Float32).to_numpy()
        boxes_per_picture = _count_boxes(path, rows.picture, boxes_per_picture)
    table = take(table, np.s_[:count])
    if (table.picture[1:] < table.picture[:-1]).any():
        table = take(table, np.argsort(table.picture, kind="stable"))
    filled = ~np.isnan(np.fmax.reduce(table.features, initial=np.nan))  # a last separator makes an empty column
    features = table.features if filled.all() else table.features[:, filled]
    return table._replace(score=_probabilities(path, table.score), features=features)


def _count_boxes(path: Path, pictures: NDArray[np.int64], earlier: NDArray[np.int64]) -> NDArray[np.int64]:
    """The number in each picture, with the `earlier` counts added. Refuses what is over the limits."""
    if (last := pictures.max(initial=0)) >= MAX_PICTURES:
        raise MmptrackError(f"{path} has frame {last:,}, over the limit of {MAX_PICTURES:,}. Count frames from 0.")
    counts = np.bincount(pictures, minlength=len(earlier))
    counts[: len(earlier)] += earlier
    if (most := counts.max(initial=0)) > MAX_BOXES:
        raise MmptrackError(
            f"{path} has at least {most:,} boxes in one frame, over the limit of {MAX_BOXES:,}. Keep only the best."
        )
    return counts


def _parse_mot(path: Path, lines: Iterator[str], first_row: re.Match[str]) -> Iterator[pl.DataFrame]:
    """It has no header, gives sizes, and counts frames and pixels from 1."""
    separator, row = first_row["separator"], first_row[0].strip("\n ")
    if separator == " ":
        lines, separator, row = (",".join(line.split()) + "\n" for line in lines), ",", ",".join(row.split())
    further = row.count(separator) + 1 - len(_MOT_COLUMNS)

    def neither(cells: str) -> MmptrackError:
        return MmptrackError(
            f"{path} has no header line, and the row {cells[:100]!r} does not suit MOTChallenge's det.txt: "
            f"{', '.join(_MOT_COLUMNS)}, with frames from 1 and no negative size. Correct it, or write a table with "
            f"the columns {', '.join(_COLUMNS)} and a header."
        )

    if further < 0:
        raise neither(row)
    names = [f"unused_{n}" if n < _MOT_UNUSED else f"feature_{n}" for n in range(further)]
    lines = itertools.chain([separator.join([*_MOT_COLUMNS, *names]) + "\n"], lines)
    frame, left, top, width, height = (pl.col(name) for name in ("frame", "left", "top", "width", "height"))
    wrong = (frame < 1) | (pl.col("track") % 1 != 0) | (width < 0) | (height < 0)
    for block in parse_lines(path, lines, _MOT_COLUMNS, (_FEATURE,), first_line=0):
        if len(rows := block.filter(wrong)):
            raise neither(",".join(f"{value:g}" for value in rows.select(_MOT_COLUMNS).row(0)))
        # Trackers put YOLO's class there, where 0 is a person. MOT's own files have -1, a position, or classes from 1.
        if further and block["unused_0"].str.contains(r"^\d+$").all() and (block["unused_0"] == "0").any():
            block = block.rename({"unused_0": "class"})
        yield block.with_columns(frame - 1, left - 1, top - 1, right=left + width - 1, bottom=top + height - 1)


def _probabilities(path: Path, scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Detectors also give percentages, or logits of any sign, or 0 or -1 for no score at all."""
    least, most = scores.min(initial=1), scores.max(initial=-1)
    if most <= 0 and np.isin(scores, (0, -1)).all():
        return np.ones(len(scores))
    if least >= 0 and most <= _ROUNDED_ONE:
        return scores.clip(max=1)
    under, over = (np.count_nonzero((low < scores) & (scores <= 2 * low)) for low in (0.5, 1))
    if least >= 0 and under > _CLIFF * (over + 1):
        raise MmptrackError(f"{path} has scores from 0 to 1, and others of up to {most:g}. Give all on one scale.")
    if least >= 0 and most > _LARGEST_LOG_ODDS:
        return scores / max(most, 100)
    return (1 + np.tanh(scores / 2)) / 2


def check_detections(camera: Camera) -> BoxTable:
    """The camera's table, once it is known to suit its pictures."""
    assert camera.detections is not None
    path, table, lens = camera.detections, read_detections(camera.detections), camera.labelled.lens
    if not len(table.picture):
        warn([Problem(Severity.LOST, f"{path} holds no box", "Its camera is taken to have seen nobody.")])
        return table
    if table.picture[-1] >= len(camera.labelled):
        raise MmptrackError(
            f"{path} has boxes in picture {table.picture[-1] + 1}, but {camera.name} has only {len(camera.labelled)}. "
            "A table with a header counts frames from 0, and det.txt from 1. Is it of this recording?"
        )
    if (stride := table.stride) > 1 and stride * np.median(np.diff(camera.labelled.times_s)) > LONGEST_STRIDE_S:
        raise MmptrackError(
            f"{path} has boxes in only one picture of every {stride}, which is too few to follow people. Run the "
            f"detector on one in every {LONGEST_STRIDE_S:g} s at least."
        )
    if table.xyxy.max() < 2 or lens.contains((table.xyxy[:, :2] + table.xyxy[:, 2:]) / 2).mean() < 0.75:
        raise MmptrackError(
            f"The boxes of {path} do not suit the {lens.width} x {lens.height} pictures of {camera.name}: they reach "
            f"to {table.xyxy[:, 2].max():g} and {table.xyxy[:, 3].max():g}. Give them in pixels of that size."
        )
    rest_s = camera.labelled.times_s[-1] - camera.labelled.times_s[table.picture[-1]]
    if rest_s > _NOTICED_END_S and table.stops_short:
        fact = f"{path} ends {rest_s:.1f} s before the recording, with people in view"
        advice = "The rest counts as dropped. If it is truly empty, add a box of score 0 in its last searched frame."
        warn([Problem(Severity.LOST, fact, advice)])
    return table


class NoPictures(ColorStream):
    """The lens and the times of pictures that were not kept."""

    has_pictures = False

    def __init__(self, lens: Lens, times_s: NDArray[np.float64], fps: float | None, table_name: str = "") -> None:
        self.lens, self.times_s, self.stated_fps, self.files, self._table_name = lens, times_s, fps, (), table_name

    def read(self, index: int, reduction: int = 1) -> NDArray[np.uint8] | None:
        return None

    def is_whole(self, index: int) -> bool:
        return True

    def fingerprints(self, indices: NDArray[np.integer]) -> NDArray[np.uint64]:
        return stand_in_fingerprints(self._table_name, indices)


def open_camera(name: str, entry: CameraEntry, paths: dict[str, Path], fps: float | None, where: str) -> Camera:
    assert entry.color_intrinsics is not None
    if timed := "timestamps" in paths:
        times_s, fps = read_timestamps(paths["timestamps"]), None
    elif fps := entry.fps or fps:
        times_s = np.arange(_picture_count(paths["detections"], fps)) / fps
    else:
        raise MmptrackError(
            f"{where}: its detections carry no times. Add `fps:` at the top of the file, or timestamps."
        )
    stream = NoPictures(entry.color_intrinsics.lens, times_s, fps, paths["detections"].name)
    return Camera(name, None, stream, np.eye(4), clock=TIMESTAMPS_CLOCK if timed else START_CLOCK)


def _picture_count(path: Path, fps: float) -> int:
    """The last box gives it, so one mistyped frame would add hours of empty frames."""
    pictures = read_detections(path).pictures_with_boxes
    last = pictures[-1 - _MOST_STRAYS :]
    if (pause_s := np.diff(last).max(initial=0) / fps) > _STRAY_S:
        raise MmptrackError(
            f"{path} ends with a box in picture {last[-1] + 1:,}, after {pause_s / 3600:.1f} hours without any. "
            "Correct or remove its last frames' rows. If they are right, give the camera `timestamps`."
        )
    return int(pictures.max(initial=0)) + 1


def run_to_the_end(cameras: Collection[Camera]) -> None:
    """A table ends with its last box, but the camera went on seeing nobody for as long as the others ran."""
    from_start = [camera for camera in cameras if camera.clock == START_CLOCK]
    end_s = max((camera.leading.times_s[-1] + (camera.time_offset_s or 0) for camera in from_start), default=0)
    for camera in from_start:
        if isinstance(stream := camera.color, NoPictures) and stream.stated_fps:
            count = min(int((end_s - (camera.time_offset_s or 0)) * stream.stated_fps + 0.01) + 1, MAX_PICTURES)
            stream.times_s = np.arange(max(count, len(stream))) / stream.stated_fps
