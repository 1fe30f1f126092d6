"""Markers to print at true size."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path as Outline

from mmptrack.calibration.markers.aruco import Dictionary, check_size
from mmptrack.errors import MmptrackError
from mmptrack.files import replacing
from mmptrack.settings.calibrate import SheetSettings

PAPERS_MM = {
    "A4": (210, 297),
    "A3": (297, 420),
    "A2": (420, 594),
    "A1": (594, 841),
    "A0": (841, 1189),
    "letter": (215.9, 279.4),
    "legal": (215.9, 355.6),
    "tabloid": (279.4, 431.8),
}
_MM_PER_INCH = 25.4
_UNPRINTABLE_MM = 8
_FOOT_MM = 36  # the caption and the ruler
_BLEED_MM = 1.5  # ink past the cutting line, so that a wavering cut leaves no white seam
_MAX_PAGES = 500
_FOCAL_PX = 610  # a Kinect at 720p
_CAMERA_HEIGHT_M = 2.7
_READABLE_PX = 14  # across the foreshortened way


@dataclass(frozen=True)
class Printed:
    dictionary: str
    size_m: float
    ids: range
    sheets_per_marker: int
    suited_size_m: float | None  # for the room, if its size was given


def reach_m(size_m: float) -> float:
    """How far from a camera a marker on the floor is still read. Its height in the picture falls with the square."""
    return min(math.sqrt(_FOCAL_PX * size_m * _CAMERA_HEIGHT_M / _READABLE_PX), _FOCAL_PX * size_m / _READABLE_PX)


def suited_size_m(room_m: float) -> float:
    """Cameras on opposite walls must both read a marker in the middle of the room's longer side."""
    squared_range = (0.6 * room_m) ** 2 + _CAMERA_HEIGHT_M**2
    return min(0.6, math.ceil(20 * squared_range * _READABLE_PX / (_FOCAL_PX * _CAMERA_HEIGHT_M)) / 20)


def write_markers(path: Path, settings: SheetSettings) -> Printed:
    """One marker a page, or over several pages to be joined where it is larger than the paper."""
    dictionary = Dictionary(settings.dictionary)
    paper_mm = next((size for name, size in PAPERS_MM.items() if name.lower() == settings.paper.lower()), None)
    if paper_mm is None:
        raise MmptrackError(f"There is no paper size {settings.paper!r}. Choose from {', '.join(PAPERS_MM)}.")
    if path.suffix.lower() != ".pdf":
        raise MmptrackError(f"{path} should end in .pdf.")
    ids = range(settings.first_id, settings.first_id + settings.count)
    if ids[-1] >= len(dictionary):
        raise MmptrackError(f"{dictionary.name} has only the ids 0 to {len(dictionary) - 1}. Ask for fewer markers.")

    with_margin = (dictionary.cells + 2) / dictionary.cells
    suited_m = suited_size_m(settings.room_m) if settings.room_m else None
    # A margin that the printer cannot reach is white all the same.
    largest_m = min(paper_mm[0], paper_mm[1] - _FOOT_MM - _UNPRINTABLE_MM) / with_margin // 5 * 5 / 1000
    size_m = settings.size_m or (max(suited_m, largest_m) if suited_m else largest_m)
    check_size(size_m)
    # Rather than cut a marker in two, make do with three fifths of the margin.
    tiles = list(_tiles(1000 * size_m * with_margin, paper_mm, whole=size_m <= 1.095 * largest_m))
    if len(tiles) * len(ids) > _MAX_PAGES:
        raise MmptrackError(
            f"That is {len(tiles) * len(ids)} pages, over the limit of {_MAX_PAGES}. Use larger paper, or fewer ids."
        )
    with rc_context({"savefig.bbox": "standard"}), PdfPages(content := io.BytesIO()) as pdf:
        for marker_id in ids:
            for part, tile in tiles:
                figure = Figure(figsize=(paper_mm[0] / _MM_PER_INCH, paper_mm[1] / _MM_PER_INCH))
                page = figure.add_axes((0, 0, 1, 1), xlim=(0, paper_mm[0]), ylim=(paper_mm[1], 0))
                page.axis("off")
                _draw_marker(page, dictionary, marker_id, 1000 * size_m, tile, cut=bool(part))
                _draw_foot(page, paper_mm, f"id {marker_id}   {dictionary.name}   black square {size_m:g} m", part)
                pdf.savefig(figure)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getvalue())
    return Printed(dictionary.name, size_m, ids, len(tiles), suited_m)


@dataclass(frozen=True)
class _Tile:
    """In millimetres from the page's top left."""

    middle: tuple[float, float]  # of the whole marker, which may be off this page
    corner: tuple[float, float]  # of the part that this page shows
    size: tuple[float, float]


def _tiles(side_mm: float, paper_mm: tuple[float, float], whole: bool) -> Iterator[tuple[str, _Tile]]:
    room_mm = paper_mm[0] - 2 * _UNPRINTABLE_MM, paper_mm[1] - _FOOT_MM - _UNPRINTABLE_MM
    columns, rows = (1, 1) if whole else (math.ceil(side_mm / length) for length in room_mm)
    width, height = side_mm / columns, side_mm / rows
    left, top = (paper_mm[0] - width) / 2, _UNPRINTABLE_MM + (room_mm[1] - height) / 2
    for row in range(rows):
        for column in range(columns):
            part = (
                f"Row {row + 1} of {rows}, column {column + 1} of {columns}: cut on the grey line, join edge to edge."
            )
            middle = left - column * width + side_mm / 2, top - row * height + side_mm / 2
            yield part if rows * columns > 1 else "", _Tile(middle, (left, top), (width, height))


def _draw_marker(page: Axes, dictionary: Dictionary, marker_id: int, size_mm: float, tile: _Tile, cut: bool) -> None:
    """As one shape, since separate squares print with hairlines between them."""
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    cells = np.argwhere(dictionary.black_cells(marker_id).T)[:, None] + square
    outline = Outline.make_compound_path_from_polys((cells / dictionary.cells - 0.5) * size_mm + tile.middle)
    (left, top), (width, height), bleed = tile.corner, tile.size, _BLEED_MM
    inked = Rectangle((left - bleed, top - bleed), width + 2 * bleed, height + 2 * bleed, transform=page.transData)
    page.add_patch(PathPatch(outline, facecolor="black", linewidth=0)).set_clip_path(inked)
    if cut:
        page.add_patch(Rectangle(tile.corner, width, height, fill=False, edgecolor="0.6", linewidth=0.3))


def _draw_foot(page: Axes, paper_mm: tuple[float, float], caption: str, part: str) -> None:
    length_mm = int(paper_mm[0] - 40) // 50 * 50
    left, top = (paper_mm[0] - length_mm) / 2, paper_mm[1] - _FOOT_MM
    page.text(paper_mm[0] / 2, top + 6, caption, ha="center", size=13)
    page.text(paper_mm[0] / 2, top + 10.5, part, ha="center", size=8)
    ticks = np.arange(0, length_mm + 1, 5)
    page.vlines(left + ticks, top + 13, top + 14.5 + (ticks % 10 == 0) + 1.5 * (ticks % 50 == 0), "black", lw=0.4)
    page.hlines(top + 13, left, left + length_mm, "black", lw=0.4)
    for tick in ticks[::10]:
        page.text(left + tick, top + 20.5, str(tick), ha="center", size=7)
    advice = f"Print at 100 %, not 'fit to page': this ruler must measure {length_mm} mm. Keep the white margin."
    page.text(paper_mm[0] / 2, top + 26, advice, ha="center", size=8)
