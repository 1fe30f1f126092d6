"""Corrections under a new run of `annotate`."""

import shutil

import cv2
import numpy as np
import pytest
import yaml
from editing.handmade import (
    FAULTY,
    GHOST,
    POSES,
    TRUTH,
    annotate,
    as_version_1,
    assert_same,
    describe,
    editor_of,
    floor_depth_m,
    in_order,
    relabelled,
    tracks_csv,
    walk,
)
from results import store
from scipy.spatial.transform import Rotation

from mmptrack.editing.correct import prepare_for_a_new_run
from mmptrack.editing.edits import Claim, Delete, Identify, Merge, Name, Place, Position, Split, Swap
from mmptrack.geometry.poses import make_pose


@pytest.fixture
def corrected(faulty):
    editor = editor_of(faulty)
    for edit in (Swap(id=1, other=2, frame=100), Merge(id=3, other=4), Delete(id=5), Name(id=3, name="side")):
        editor.make([edit])
    return faulty


def statuses(folder):
    return [outcome.status for outcome in editor_of(folder).corrected.outcomes]


def test_corrections_hold_under_other_ids_another_world_and_noise(corrected):
    moved = make_pose(Rotation.from_euler("z", 70, degrees=True).as_matrix(), (3, -1, 0))
    rerun = relabelled(FAULTY, {1: 12, 2: 11, 3: 15, 4: 13, 5: 14})
    rerun["x_m"] += np.random.default_rng(0).normal(0, 0.03, len(rerun))
    editor = editor_of(annotate(corrected, rerun, moved=moved))
    assert editor.tracks.names == {15: "side"}
    for id, y_m in ((12, -0.15), (11, 0.15), (15, 2)):
        rows = tracks_csv(corrected).filter(id=id).select("x_m", "y_m").to_numpy()
        np.testing.assert_allclose(((rows - moved[:2, 3]) @ moved[:2, :2])[:, 1], np.full(200, y_m), atol=2e-3)
    assert set(editor.tracks.by_id) == {11, 12, 15}


def test_corrections_follow_the_cameras_own_clock_when_frames_are_renumbered(bare, recordings):
    editor = editor_of(annotate(bare, in_order(walk(1, 0, 199, (-3, -3)), GHOST)))
    editor.make([Name(id=5, name="brief")])
    describe(bare, recordings, {"south": 3.0, "north": 0.0})
    late = GHOST.copy()
    late["frame"] += 30
    assert editor_of(annotate(bare, in_order(walk(1, 0, 199, (-3, -3)), late))).tracks.names == {5: "brief"}


def test_corrections_follow_their_pictures_when_earlier_ones_arrive_and_shift_all_times(tmp_path, recordings):
    folder = describe(tmp_path / "take", own := shutil.copytree(recordings, tmp_path / "recordings"))
    for each in [*own.glob("*/*/1?.*"), *own.glob("*/*/?.*")]:
        each.rename(each.with_name(f".{each.name}"))
    queue = in_order(walk(1, 0, 199, (-4, 0), (4, 0)), walk(2, 0, 199, (-3.2, 0), (4.8, 0)))  # 2 s apart
    early = queue[queue["frame"] >= 20]
    early["frame"] -= 20
    editor_of(annotate(folder, early)).make([Delete(id=1, first=50, last=100)])
    for each in list(own.glob("*/*/.*")):
        each.rename(each.with_name(each.name[1:]))
    left = tracks_csv(annotate(folder, queue))
    assert (len(left.filter(id=2)), set(range(200)) - set(left.filter(id=1)["frame"])) == (200, set(range(70, 121)))


def test_a_run_that_is_already_right_is_left_alone(corrected, cli):
    annotate(corrected, TRUTH)
    assert_same(tracks_csv(corrected), TRUTH)
    assert statuses(corrected) == ["needless", "needless", "lapsed", "applied"]
    assert "lapsed    delete 5  No track now follows" in cli("edit", corrected, "list").out


def test_a_swap_also_mends_a_run_that_breaks_the_tracks_instead(corrected):
    annotate(corrected, relabelled(TRUTH, {1: 7, 2: 8}, 100))
    assert_same(tracks_csv(corrected), TRUTH)


@pytest.mark.parametrize(("ids", "status"), [((1, 1, 2), "applied"), ((1, 2, 1), "needless")])
def test_who_is_who_holds_under_a_run_whose_visits_begin_earlier(bare, ids, status):
    def visits(ids, early):
        return in_order(*(walk(id, 70 * n + 10 - early, 70 * n + 40, (n, 0)) for n, id in enumerate(ids)))

    editor = editor_of(annotate(bare, visits((1, 1, 2), 0)))
    editor.make([Identify(claims=(Claim(id=1, frame=80),))])
    editor.make([Identify(claims=(Claim(id=2, frame=150, other=1, other_frame=40),))])
    tracks = editor_of(annotate(bare, visits(ids, 4))).tracks
    assert sorted(track.visits.tolist() for track in tracks.by_id.values()) == [[[6, 40], [146, 180]], [[76, 110]]]
    assert statuses(bare) == [status] * 2


def test_what_no_longer_applies_is_listed_and_applies_again_later(corrected, caplog):
    annotate(corrected, FAULTY, span=range(90))
    assert "No longer applies: swap 1 and 2 from frame 100. Frame 100 is outside" in caplog.text
    assert statuses(corrected) == ["lapsed", "lapsed", "applied", "applied"]
    assert_same(tracks_csv(annotate(corrected, FAULTY)), TRUTH)


def test_a_deletion_never_takes_the_person_beside_a_vanished_double(bare):
    person = walk(1, 0, 199, (0, 0))
    editor_of(annotate(bare, in_order(person, walk(2, 50, 90, (0.25, 0))))).make([Delete(id=2)])
    assert_same(tracks_csv(annotate(bare, person)), person)


def test_a_deletion_never_takes_someone_who_walks_over_the_place(bare):
    editor_of(annotate(bare, walk(1, 0, 199, (0, 0)))).make([Delete(id=1)])
    passer = walk(1, 80, 120, (-2, 0), (2, 0))
    assert_same(tracks_csv(annotate(bare, passer)), passer)


def test_a_deletion_takes_only_the_ghost_from_a_track_that_goes_on_as_a_person(bare):
    editor_of(annotate(bare, walk(1, 20, 60, (0, 0)))).make([Delete(id=1)])
    person = walk(1, 61, 199, (0.5, 0), (3, 0))
    assert_same(tracks_csv(annotate(bare, in_order(walk(1, 15, 60, (0, 0)), person))), person)


def test_a_split_and_an_added_person_are_not_made_twice(bare):
    editor = editor_of(annotate(bare, walk(1, 0, 199, (-2, 0), (2, 0))))
    editor.make([Split(id=1, frame=100)])
    editor.make([Place(positions=(Position(frame=0, x_m=0, y_m=2), Position(frame=40, x_m=1, y_m=2)))])
    right = editor.tracks.people()
    assert_same(tracks_csv(annotate(bare, right)), right)
    assert statuses(bare) == ["needless", "needless"]


@pytest.mark.parametrize("version", [1, 2])
def test_corrections_lapse_when_their_pictures_are_gone_and_others_have_their_times(tmp_path, recordings, version):
    folder = describe(tmp_path / "take", own := shutil.copytree(recordings, tmp_path / "recordings"))
    standing = in_order(walk(1, 0, 199, (0, 0)), walk(2, 0, 199, (2, 2)))
    editor = editor_of(annotate(folder, standing))
    place = Place(id=1, positions=(Position(frame=5, x_m=0.3, y_m=0),))
    for edit in (place, Delete(id=2, last=60), Name(id=1, name="Ann")):
        editor.make([edit])
    if version == 1:
        as_version_1(folder)
        prepare_for_a_new_run(editor.annotations)
    for each in own.glob("*/*/?.*"):
        each.unlink()
    assert_same(tracks_csv(annotate(folder, standing)), standing[standing["frame"] < 190])
    assert statuses(folder) == ["lapsed", "lapsed", "applied"]
    assert all("a picture that is gone" in each.reason for each in editor_of(folder).corrected.outcomes[:2])


def test_corrections_outlast_pictures_that_were_encoded_again(corrected, tmp_path, recordings):
    describe(corrected, own := shutil.copytree(recordings, tmp_path / "recordings"))
    for path in own.glob("*/color/*"):
        cv2.imwrite(str(path), cv2.imread(str(path)), [cv2.IMWRITE_JPEG_QUALITY, 70])
    assert_same(tracks_csv(annotate(corrected, FAULTY)), TRUTH)
    assert statuses(corrected) == ["applied"] * 4


@pytest.mark.parametrize(
    "names",
    [{"south": "door", "north": "north"}, {"south": "north", "north": "south"}, {"south": "south"}, {"north": "north"}],
    ids=["renamed", "exchanged", "without north", "without south"],
)
def test_corrections_outlast_cameras_that_are_renamed_or_dropped(corrected, names):
    editor_of(corrected).make([Place(id=3, positions=(Position(frame=50, x_m=-1, y_m=2.2),))])
    expected = editor_of(corrected).tracks.people()
    description = yaml.safe_load((corrected / "session.yaml").read_text())
    description["cameras"] = {new: description["cameras"][old] for old, new in names.items()}
    (corrected / "session.yaml").write_text(yaml.safe_dump(description))
    poses = {new: POSES[old] for old, new in names.items()}
    store(corrected, FAULTY, poses, {name: floor_depth_m(pose) for name, pose in poses.items()})
    assert_same(tracks_csv(corrected), expected)
    assert editor_of(corrected).tracks.names == {3: "side"}
