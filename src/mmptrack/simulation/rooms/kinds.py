"""Furnished rooms of several kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mmptrack.simulation.rooms import furniture as f
from mmptrack.simulation.rooms import lookalikes as like
from mmptrack.simulation.rooms.building import Door, build_shell, hang_from_ceiling, hang_on_wall, pillar
from mmptrack.simulation.rooms.catalogue import Catalogue, from_catalogue
from mmptrack.simulation.rooms.layout import Layout, Wall
from mmptrack.simulation.shapes import Span
from mmptrack.simulation.world import Floor, Mesh, merge


@dataclass(frozen=True)
class Interior:
    """Spans from (0, 0) to (width, length). Porches lie outside that."""

    width_m: float
    length_m: float
    height_m: float
    mesh: Mesh  # all that never moves
    floor: Floor
    inside: NDArray[np.bool_]  # like `floor.free`: the cells within the walls
    walls: tuple[Wall, ...]
    doors: tuple[Door, ...]


def _aisles(shelves: Callable[[Generator, float, float], f.Piece], layout: Layout) -> None:
    """Rows of tall, two-sided shelves, with a way across every few metres."""
    rng = layout.rng
    rows, bays = int((layout.width_m - 1.5) / 2.3), int(np.ceil((layout.length_m - 1.7) / 6.5))
    pitch = (layout.length_m - 1.7) / bays
    for x in (np.arange(rows) + 1) * (layout.width_m + 0.7) / (rows + 1) - 0.35:
        for y in 0.85 + (np.arange(bays) + 0.5) * pitch:
            width, top = max(0.8, pitch - 1.75), rng.uniform(1.6, 2.0)
            gondola = f.group([shelves(rng, width, top).placed(0, 0, side) for side in (0, np.pi)])
            layout.put(gondola, x, y, 0, gap_m=0)


def _rows_of_desks(layout: Layout) -> None:
    rng = layout.rng
    facing, pitch = rng.integers(2) * np.pi, rng.uniform(1.7, 2.1)
    for x in np.arange(rng.uniform(1.2, 1.6), layout.width_m - 0.5, pitch):
        y = rng.uniform(0.1, 1.2)
        while y < layout.length_m:
            places = int(rng.integers(1, 4))
            if layout.put(f.desk(rng, places), x, y + 0.6 * places, facing, gap_m=0):
                y += 1.2 * places
            y += rng.uniform(0.3, 1.0)


def _cafe_tables(layout: Layout) -> None:
    rng = layout.rng
    xs, ys = (np.linspace(1.35, size - 1.35, int((size - 2.7) / 2.9) + 1) for size in (layout.width_m, layout.length_m))
    for x in xs:
        for y in ys:
            layout.put(f.cafe_table(rng), x, y, rng.normal(0, 0.1), gap_m=0.5)


def _work_places(in_the_open: f.Maker, by_walls: f.Maker, layout: Layout) -> None:
    """The large pieces that make the room what it is, before smaller ones take their space."""
    for _ in range(max(1, round(layout.area_m2 / 35))):
        layout.put_anywhere(in_the_open(layout.rng), gap_m=1.1, askew=0)
    for _ in range(round((layout.width_m + layout.length_m) / 3)):
        layout.put_by_wall(by_walls(layout.rng), front_m=0.7)


@dataclass(frozen=True)
class Kind:
    width_m: Span
    length_m: Span
    by_walls: Sequence[f.Maker] = ()
    in_the_open: Sequence[f.Maker] = ()
    categories: Sequence[str] | None = None  # of a catalogue; None for all
    per_wall_m: float = 0.35  # pieces tried
    per_m2: float = 0.08
    cameras: int = 4
    height_m: Span = (2.8, 3.3)
    arrange: Callable[[Layout], None] | None = None


_SMALL = ("plant", "lamp", "bin", "coat_rack")
KINDS = {
    "shop": Kind(
        (6.8, 7.6),
        (6.8, 7.8),
        (f.shelves, f.shelves, f.shelves, f.counter, like.boxes, like.sign, like.clothes_rail),
        (like.boxes, like.sign),
        ("shelf", "cart", "box", "bin"),
        per_m2=0.02,
        cameras=6,
        height_m=(3.1, 3.5),
        arrange=partial(_aisles, f.shelves),
    ),
    "lobby": Kind(
        (5.8, 6.8),
        (6.5, 7.5),
        (f.sofa, f.sofa, f.bench, f.counter, like.plant, like.floor_lamp, like.coat_rack, like.flag, like.sign),
        (f.sofa, f.low_table, like.plant, like.suitcase),
        ("sofa", "bench", *_SMALL),
        per_m2=0.05,
        arrange=partial(_work_places, f.sofa, f.sofa),
    ),
    "workshop": Kind(
        (5.8, 6.8),
        (6.5, 7.5),
        (f.workbench, f.shelves, f.cabinet, f.machine, like.ladder, like.boxes, like.bottle, like.fan, like.heap),
        (f.workbench, f.machine, like.boxes, like.ladder, like.tripod),
        ("pallet", "ladder", "box", "cart", "shelf", "bin"),
        arrange=partial(_work_places, f.workbench, f.workbench),
    ),
    "cafe": Kind(
        (5.8, 6.8),
        (6.5, 7.5),
        (f.counter, f.sofa, f.stool, f.cabinet, like.plant, like.coat_rack, like.waste_bin, like.sign),
        (f.cafe_table,),
        ("appliance", "counter", *_SMALL),
        arrange=_cafe_tables,
    ),
    "office": Kind(
        (5.8, 6.8),
        (6.5, 7.5),
        (f.desk, f.desk, f.cabinet, f.shelves, f.partition, like.water_cooler, like.coat_rack, like.plant),
        (f.meeting_table, f.desk, f.office_chair),
        ("cabinet", "desk", "chair", *_SMALL),
        arrange=partial(_work_places, f.meeting_table, f.desk),
    ),
    "classroom": Kind(
        (5, 9),
        (5, 9),
        (f.cabinet, f.shelves, f.partition, partial(f.desk, places=2), *like.LOOKALIKES[:8]),
        (f.office_chair, f.chair, like.laden_chair, like.heap),
        arrange=_rows_of_desks,
    ),
    "corridor": Kind((1.05, 2.6), (7, 14), (f.bench, f.cabinet, *like.LOOKALIKES), per_wall_m=0.2, cameras=2),
    "home": Kind(
        (3.2, 5.5),
        (3.8, 6.5),
        (f.bed, f.bed, f.sofa, f.sofa, f.desk, f.cabinet, f.shelves, f.counter, f.chair, *like.LOOKALIKES[:5]),
        (f.low_table, f.meeting_table, f.sofa, *like.LOOKALIKES[-6:]),
        per_wall_m=0.7,
        per_m2=0.15,
    ),
    "hall": Kind(
        (10, 14),
        (12, 16),
        (f.bench, f.sofa, f.counter, f.cabinet, *like.LOOKALIKES[:5]),
        (f.bench, f.cafe_table, f.partition, like.plant, like.sign, like.waste_bin),
        per_wall_m=0.2,
        per_m2=0.025,
        cameras=12,
        height_m=(3.5, 5),
    ),
    "warehouse": Kind(
        (6.8, 7.6),
        (6.8, 7.8),
        (f.open_rack, f.open_rack, f.workbench, like.boxes, like.ladder),
        (like.boxes,),
        ("pallet", "cart", "box", "bin"),
        per_m2=0.02,
        cameras=6,
        height_m=(3.1, 3.5),
        arrange=partial(_aisles, f.open_rack),
    ),
    "bare": Kind((5, 6.5), (5.5, 7), per_wall_m=0, per_m2=0),
}


def make_room(
    kind_name: str,
    rng: Generator,
    size_m: tuple[float, float] | None = None,
    catalogue: Catalogue | None = None,
    *,
    height_m: float | None = None,
    clutter: float = 0.0,
    glossy: bool = False,
    doorways: int | None = None,
) -> Interior:
    """`clutter` from 0 to 1 adds lookalikes and narrows the ways between things. Gloss is of the floor."""
    kind = KINDS[kind_name]
    width_m, length_m = size_m or (rng.uniform(*kind.width_m), rng.uniform(*kind.length_m))
    layout = Layout(rng, width_m, length_m, height_m or rng.uniform(*kind.height_m))
    doors = build_shell(layout, doorways or int(rng.integers(1, 3)) + (layout.area_m2 > 150), glossy)
    if kind.arrange:
        kind.arrange(layout)
    gap_m, perimeter_m = 0.85 - 0.5 * clutter, 2 * (width_m + length_m)
    bought = from_catalogue(catalogue, None if clutter else kind.categories)

    def some(makers: Sequence[f.Maker], count: float) -> list[f.Piece]:
        choices = [*makers, *bought * (len(makers) // 3)]
        return [choices[n](rng) for n in rng.integers(len(choices), size=round(count))] if makers else []

    # The first piece in the open goes before those by the walls, which would otherwise leave it no room.
    in_the_open = some(kind.in_the_open, kind.per_m2 * layout.area_m2)
    for piece in in_the_open[:2]:
        layout.put_anywhere(piece, gap_m + 0.15)
    for piece in some(kind.by_walls, kind.per_wall_m * perimeter_m) + some(like.LOOKALIKES, clutter * perimeter_m / 3):
        layout.put_by_wall(piece, gap_m)
    pillars = [pillar(rng, layout.height_m) for _ in range(rng.poisson(layout.area_m2 / 120 + clutter / 2))]
    for piece in in_the_open[2:] + pillars * bool(kind.per_m2):
        layout.put_anywhere(piece, gap_m)
    for piece in some(like.LOOKALIKES, clutter * min(layout.area_m2, 80) / 5):
        layout.put_anywhere(piece, gap_m / 2, askew=1)
    for _ in range(round(perimeter_m * (kind.per_wall_m + clutter) / 2)):
        hang_on_wall(layout)
    for _ in range(rng.poisson(layout.area_m2 * (0.02 * bool(kind.per_m2) + 0.06 * clutter))):
        hang_from_ceiling(layout)
    return Interior(
        width_m, length_m, layout.height_m, merge(layout.meshes), layout.floor, layout.inside, layout.walls, doors
    )
