"""Boxes, hidden people, ignore regions and heights, from the shell to the tables and the exports."""

import json

import numpy as np
import polars as pl
import pytest
import yaml
from editing.handmade import FAULTY, LENS, TRUTH, annotate, describe, editor_of, in_order, relabelled, tracks_csv, walk
from scipy.spatial.transform import Rotation

from mmptrack.annotations.store import open_annotations
from mmptrack.annotations.tables import read_boxes
from mmptrack.editing.edits import Place, Position
from mmptrack.editing.volumes import Volume
from mmptrack.export.undistortion import pinhole_of
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import look_at, make_pose
from mmptrack.geometry.shapes import COS, SIN, SLICES
from mmptrack.labelling.drawn import drawn_ignore_boxes
from mmptrack.labelling.kinds import boxes_of_kind
from mmptrack.review.picture import draw_frame


def boxes(folder, id, camera="south"):
    """By frame; NaN without a box."""
    table, edges = read_boxes(folder / "annotations", camera).filter(id=id), np.full((200, 4), np.nan)
    edges[table["frame"]] = table.select(EDGES)
    return edges


def files(folder):
    return {path.name: path.read_bytes() for path in (folder / "annotations").rglob("*.csv")}


def set_box(cli, folder, id, frame, edges):
    return cli("edit", folder, "box", id, "--camera", "south", "--frame", frame, "--box", *edges)


@pytest.fixture
def right(bare):
    return annotate(bare, TRUTH)


def test_a_box_is_exact_in_its_frame_and_blends_into_its_neighbours_alone(cli, right):
    before, old = files(right), boxes(right, 1)
    for frame, grown in ((50, 5), (60, 3), (150, 4)):
        told = set_box(cli, right, 1, frame, old[frame] + [0, -grown, grown, 0]).err
    assert "1 is boxed by hand in south at 0:15.0" in told
    grown = np.interp(range(200), [45, 50, 60, 65, 145, 150, 155], [0, 5, 3, 0, 0, 4, 0])
    np.testing.assert_allclose(boxes(right, 1) - old, np.outer(grown, [0, -1, 1, 0]), atol=0.02)
    visible = boxes_of_kind(open_annotations(right), "south", "visible").filter(id=1, frame=50).select(EDGES)
    np.testing.assert_allclose(visible[0], [boxes(right, 1)[50]], atol=1)
    assert [name for name, text in files(right).items() if text != before[name]] == ["south.csv"]
    for _ in range(3):
        cli("edit", right, "undo")
    assert files(right) == before


def test_marks_stay_on_their_body_when_ids_change_and_the_later_one_stands(cli, faulty):
    cli("edit", faulty, "hide", 1, "--camera", "south", "--from", 90, "--to", 129)
    set_box(cli, faulty, 1, 120, (10, 20, 30, 60))
    set_box(cli, faulty, 4, 160, (50, 20, 70, 60))
    set_box(cli, faulty, 4, 180, (50, 20, 70, 60))
    cli("edit", faulty, "hide", 4, "--camera", "south", "--from", 180)
    cli("edit", faulty, "swap", 1, 2, "--frame", 100)
    cli("edit", faulty, "merge", 3, 4)
    missing = {id: np.flatnonzero(np.isnan(boxes(faulty, id)[:, 0])).tolist() for id in (1, 2, 3)}
    assert missing == {1: [*range(90, 100)], 2: [*range(100, 120), *range(121, 130)], 3: [*range(180, 200)]}
    assert boxes(faulty, 2)[120].tolist() == [10, 20, 30, 60]
    assert boxes(faulty, 3)[160].tolist() == [50, 20, 70, 60]
    assert not np.isnan(boxes(faulty, 1, "north")).any()
    assert files(faulty) == files(annotate(faulty, FAULTY))


def unboxed(folder, id):
    return np.flatnonzero(np.isnan(boxes(folder, id)[:, 0])).tolist()


@pytest.mark.parametrize(
    ("heir", "edits"),
    [
        (1, [("delete", 1, "--from", 40, "--to", 69), ("fill", 1, "--frame", 50)]),
        (1, [("delete", 1, "--from", 40, "--to", 69), ("place", 1, "--frame", 55, "--at", -1, -1.5)]),
        (2, [("delete", 1, "--from", 40, "--to", 69), ("swap", 1, 2, "--frame", 20), ("fill", 2, "--frame", 50)]),
        (1, [("delete", 1, "--from", 40, "--to", 69), ("fill", 1, "--frame", 50)] * 2),
        (4, [("delete", 1), ("place", "--frame", 0, "--at", -2, 0), ("place", 4, "--frame", 199, "--at", 2, 0),
             ("fill", 4, "--frame", 50)]),
    ],
)  # fmt: skip
def test_marks_pass_to_the_rows_that_an_edit_makes_in_the_stead_of_theirs(cli, right, heir, edits):
    cli("edit", right, "hide", 1, "--camera", "south", "--from", 35, "--to", 49)
    set_box(cli, right, 1, 60, (10, 20, 30, 60))
    for edit in edits:
        cli("edit", right, *edit)
    assert unboxed(right, heir) == [*range(35, 50)]
    assert boxes(right, heir)[60].tolist() == [10, 20, 30, 60]


def test_marks_do_not_pass_to_a_neighbour(cli, right):
    for x_m in (0, 0.3):
        cli("edit", right, "place", "--frame", 10, "--at", x_m, -2)
    cli("edit", right, "hide", 4, "--camera", "south")
    cli("edit", right, "delete", 4)
    assert 10 not in unboxed(right, 5)


@pytest.mark.parametrize(("behind_m", "least"), [(0, 1), (0.22, 0.5), (0.45, 0)])
def test_whoever_has_a_drawn_box_is_not_hidden_and_a_higher_visibility_stays(cli, bare, behind_m, least):
    def shown():
        return boxes_of_kind(open_annotations(bare), "south", "visible").filter(id=2)["frame", "visibility"].rows()

    child = walk(2, 0, 199, (behind_m / 10, behind_m - 2.7))
    child["height_m"] = 1.2 + behind_m
    annotate(bare, in_order(walk(1, 0, 199, (0, -3.1)), child))
    measured = dict(shown()).get(0, 0)
    assert (measured < 0.25) == (least > 0)
    for frame in (50, 60):
        set_box(cli, bare, 2, frame, boxes(bare, 2)[frame] + [-1, -1, 1, 0])
    expected = np.interp(range(200), [45, 50, 60, 65], [0, least, least, 0]).round(2).clip(measured)
    np.testing.assert_allclose(shown(), [(frame, each) for frame, each in enumerate(expected) if each])


def test_they_survive_a_new_run_with_other_ids_frames_and_axes(cli, right, recordings):
    set_box(cli, right, 1, 50, (10, 20, 30, 60))
    cli("edit", right, "hide", 2, "--camera", "south", "--from", 20, "--to", 59)
    cli("edit", right, "height", 3, 1.95)
    cli("edit", right, "ignore", "--camera", "north", "--box", 0, 0, 20, 500, "--from", 30, "--to", 39)
    people = relabelled(relabelled(TRUTH, {1: 7, 2: 8, 3: 9}), {9: 10}, 100)
    people["x_m"] += 0.05
    moved = look_at((3, 1, 0), (3, 1.001, 5)).round(2)
    annotate(describe(right, recordings), people, moved=moved, span=range(10, 200))
    assert [outcome.status for outcome in editor_of(right).corrected.outcomes] == 4 * ["applied"]
    assert boxes(right, 7)[50].tolist() == [10, 20, 30, 60]
    assert np.flatnonzero(np.isnan(boxes(right, 8)[10:, 0])).tolist() == [*range(10, 50)]
    assert tracks_csv(right).filter(pl.col("id") >= 9)["height_m"].unique().to_list() == [1.95]
    annotations = open_annotations(right)
    assert drawn_ignore_boxes(annotations, "north").rows() == [(frame, 0, 0, 20, 119) for frame in range(30, 40)]
    assert drawn_ignore_boxes(annotations, "south").is_empty()


def test_a_placed_body_keeps_its_heading_in_a_turned_world_and_goes_with_an_undo(cli, right):
    before, lying = files(right), np.tile(np.hypot(0.8 * COS, 0.2 * SIN) + 0.3 * COS, (SLICES, 1))
    position = Position(frame=10, x_m=0, y_m=-2, height_m=0.9, volume=Volume.of(0.5, lying))
    editor_of(right).make([Place(positions=(position,))])
    cli("edit", right, "place", 4, "--frame", 12, "--at", 0, -2)
    (left, top, right_px, bottom), later = boxes(right, 4)[[10, 12]]
    assert (left, top, right_px, bottom) == tuple(later)
    assert right_px - 79.5 > 2 * (79.5 - left) > bottom - top
    annotate(right, TRUTH, moved=make_pose(Rotation.from_euler("z", 100, degrees=True).as_matrix(), (1, 2, 0)))
    np.testing.assert_allclose(boxes(right, 4)[12], later, atol=0.7)
    for _ in range(2):
        cli("edit", annotate(right, TRUTH), "undo")
    assert files(right) == before


def test_a_box_lapses_with_its_person(cli, right):
    set_box(cli, right, 1, 50, (10, 20, 30, 60))
    annotate(right, TRUTH[TRUTH["id"] != 1])
    assert [outcome.status for outcome in editor_of(right).corrected.outcomes] == ["lapsed"]


def test_a_height_keeps_the_frames_in_which_someone_sits_low(cli, bare):
    rows = walk(1, 0, 199, (0, 0))
    rows["height_m"] = np.where(rows["frame"] < 120, 1.2, 1.6 + 0.01 * (rows["frame"] % 3))
    old = boxes(annotate(bare, in_order(rows)), 1)
    cli("edit", bare, "height", 1, 1.8)
    np.testing.assert_allclose(tracks_csv(bare)["height_m"], np.where(rows["frame"] < 120, 1.333, 1.8), atol=1e-3)
    assert (boxes(bare, 1)[:, 1] < old[:, 1] - 1).all()


def test_an_undistorted_export_shows_them(cli, bare, tmp_path):
    description, distortion = yaml.safe_load((bare / "session.yaml").read_text()), (-0.05, 0, 0, 0)
    for camera in description["cameras"].values():
        camera["depth_intrinsics"]["distortion"] = list(distortion)
    (bare / "session.yaml").write_text(yaml.safe_dump(description, sort_keys=False))
    set_box(cli, annotate(bare, TRUTH), 1, 50, (20, 30, 40, 90))
    cli("edit", bare, "hide", 2, "--camera", "south")
    cli("export", bare, "--format", "wildtrack", "--no-images", "--every", 10, "--out", tmp_path / "out")
    frames = [json.loads(path.read_text()) for path in sorted((tmp_path / "out").rglob("annotations_positions/*.json"))]
    views = {person["personID"]: person["views"][0] for person in frames[5]}
    lens = open_annotations(bare).cameras["south"].labelled.lens
    assert lens != LENS
    middles = pinhole_of(lens).project(lens.unproject(np.array([(20, 60), (30, 30), (40, 60), (30, 90)], float)))
    edges = [views[1][edge] for edge in ("xmin", "ymin", "xmax", "ymax")]
    np.testing.assert_allclose(edges, middles[range(4), [0, 1, 0, 1]], atol=1)
    assert views[2]["xmin"] == -1


@pytest.mark.parametrize(
    "edit", [("box", 1, "--frame", 50, "--box", 5, 5, 30, 60), ("hide", 1), ("ignore", "--box", 5, 5, 30, 60)]
)
def test_a_rendered_frame_shows_them(cli, right, edit):
    before = draw_frame(open_annotations(right), 50, 640)
    cli("edit", right, *edit, "--camera", "south")
    assert np.count_nonzero(draw_frame(open_annotations(right), 50, 640) != before) > 100


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (("box", 1, "--camera", "west", "--frame", 5, "--box", 1, 1, 9, 9), "There are: south, north"),
        (("box", 1, "--camera", "south", "--frame", 5, "--box", 9, 1, 1, 9), "left, top, right and bottom"),
        (("box", 1, "--camera", "south", "--frame", 5, "--box", 200, 1, 300, 9), "160 x 120"),
        (("box", 1, "--camera", "south", "--frame", 5, "--box", "nan", 1, 30, 9), "finite"),
        (("box", 5, "--camera", "south", "--frame", 5, "--box", 1, 1, 9, 9), "does not appear at frame 5"),
        (("hide", 5, "--camera", "south", "--from", 60), "is not in those frames"),
        (("ignore", "--camera", "south", "--box", 1, 1, 9, 9, "--from", 9, "--to", 5), "No frame from 9 to 5"),
        (("ignore", "--camera", "south", "--box", 1, 1, 9, 9, "--from", 900), "0 to 199"),
        (("height", 1, 180), "2.6"),
    ],
)
def test_an_impossible_one_is_refused_with_the_reason(cli, faulty, edit, reason):
    assert reason in cli("edit", faulty, *edit, status=1).err
    assert not (faulty / "corrections.jsonl").exists()
