from itertools import count

import numpy as np
import pytest

from mmptrack.annotations.tables import read_boxes
from mmptrack.detection.color.overlaps import ious
from mmptrack.editing.edits import Delete, Place
from mmptrack.editing.tracks import Refusal
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import invert, transform
from mmptrack.review.fitting import BodyFitter
from mmptrack.review.following import Follower
from mmptrack.review.frames import view_quality
from mmptrack.review.state import Run
from mmptrack.rows import floor_m


def head_of(run, id, frame):
    """The camera that shows them best, and the pixel."""
    boxes = run.frame_source.boxes(run.editor.tracks.at(frame), run.editor.tracks)
    views = [(name, box) for name, own in boxes.items() for box in own if box["id"] == id]
    name, _ = max(views, key=lambda view: view_quality(run.frame_source.cameras[view[0]], view[1]))
    camera, (row,) = run.frame_source.cameras[name], run.editor.tracks[id].during(frame, frame)
    pose = run.editor.annotations.span_at(frame).calibration.world_from_labelled(camera)
    head_m = transform(invert(pose), (row["x_m"], row["y_m"], 0.95 * row["height_m"]))
    return name, tuple(camera.labelled.lens.project(head_m).tolist())


@pytest.mark.parametrize("id", [1, 2, 3])
def test_a_click_finds_a_missed_person_from_the_start_to_the_end(walked, id):
    run = Run(walked)
    track, without = run.editor.tracks[id], Delete(id=id).apply(run.editor.tracks)
    found = Follower(run.editor.annotations, without, 15, None).follow(*head_of(run, id, 15))
    assert (found[0].frame, found[-1].frame) == (track.first, track.last)
    rows = track.rows[track.frames.searchsorted([each.frame for each in found])]
    assert np.linalg.norm(floor_m(rows) - [(each.x_m, each.y_m) for each in found], axis=1).max() < 0.15
    assert np.abs(rows["height_m"] - [each.height_m for each in found]).max() < 0.08


@pytest.mark.parametrize("id", [1, 3])
def test_their_body_comes_from_the_pixels_and_reaches_the_tables_and_the_masks(cli, walked, tmp_path, id):
    def boxes(id):
        return read_boxes(walked / "annotations", click[0]).filter(id=id).select(EDGES).to_numpy()

    run = Run(walked)
    click = head_of(run, id, 15)
    measured = boxes(id)
    run.editor.make([Delete(id=id)])
    found = Follower(run.editor.annotations, run.editor.tracks, 15, None).follow(*click)
    run.editor.make([Place(positions=tuple(found))])
    options = "--format", "coco", "--masks", "--no-images", "--every", 30, "--cameras", click[0]
    cli("export", walked, *options, "--out", tmp_path / "out")
    assert ious(measured, boxes(4)).diagonal().mean() > 0.9  # an average figure has 0.8 at most


def test_it_stops_where_the_readings_are_no_longer_a_body(walked, monkeypatch):
    run, fit, calls = Run(walked), BodyFitter.fit, count()
    click = head_of(run, 1, 0)
    monkeypatch.setattr(BodyFitter, "fit", lambda *arguments: fit(*arguments) if next(calls) < 4 else None)
    found = Follower(run.editor.annotations, Delete(id=1).apply(run.editor.tracks), 0, None).follow(*click)
    assert [each.frame for each in found] == [0, 2, 4, 6]


def test_it_stops_at_their_own_track_and_refuses_someone_who_has_one(walked):
    run = Run(walked)
    annotations, tracks, click = run.editor.annotations, run.editor.tracks, head_of(run, 1, 15)
    found = Follower(annotations, Delete(id=1, first=8, last=22).apply(tracks), 15, 1).follow(*click)
    assert 8 <= found[0].frame <= 10
    assert 20 <= found[-1].frame <= 22
    with pytest.raises(Refusal, match="That is 1"):
        Follower(annotations, tracks, 15, None).follow(*click)


def test_the_top_of_a_known_box_limits_the_height(walked):
    run = Run(walked)
    without, (name, pixel) = Delete(id=3).apply(run.editor.tracks), head_of(run, 3, 15)
    found = Follower(run.editor.annotations, without, 15, None).follow(name, pixel, top_px=pixel[1])
    assert 1.1 < max(each.height_m for each in found) < 0.97 * run.editor.tracks[3].rows["height_m"].mean()


def test_a_depth_camera_without_pictures_is_passed_over(walked):
    run = Run(walked)
    annotations, pixel = run.editor.annotations, head_of(run, 1, 15)
    stopped = next(camera for name, camera in annotations.cameras.items() if name != pixel[0])
    stopped.depth.times_s = np.empty(0)
    assert Follower(annotations, Delete(id=1).apply(run.editor.tracks), 15, None).follow(*pixel)
