import subprocess
import sys

import cv2
import numpy as np
import pytest
from recordings import LENS, color_frames, depth_frames, depth_track, describe, write_frames, write_mkv

from mmptrack.errors import MmptrackError
from mmptrack.session.session import open_session

DEPTH = {"depth": "depth", "depth_intrinsics": LENS}
COLOR = {"color": "color", "color_intrinsics": LENS}
REGISTERED = {**DEPTH, "color": "color", "registered": True}
BESIDE = [[1, 0, 0, -0.026], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "café à midi"
    write_frames(folder / "depth", depth_frames(12), "frame{}.PNG")
    write_frames(folder / "color", color_frames(12), "Frame{}.jpg")
    return folder


@pytest.fixture
def opened(folder):
    return lambda camera, name="cam", **top: open_session(describe(folder, {name: camera}, **{"fps": 10} | top))


def depth_numbers(camera):
    return [
        None if (picture := camera.depth.read(k)) is None else picture[0, 0] - 2000 for k in range(len(camera.depth))
    ]


def test_folders_read_in_natural_order_whatever_else_lies_in_them(folder, opened, caplog):
    for stray in ("Thumbs.db", ".DS_Store", "._frame3.PNG", "notes.txt", "preview.png", "frame2 (copy).png", "a.jpg"):
        (folder / "depth" / stray).write_text("stray")
    (folder / "depth" / "frame99.png").mkdir()
    session = opened({**DEPTH, **COLOR, "color_from_depth": BESIDE})
    camera = session.cameras["cam"]
    assert depth_numbers(camera) == list(range(12))
    assert camera.color.read(10, 2)[5, 5].tolist() == pytest.approx([50, 100, 200], abs=2)
    assert camera.color.jpeg(10) == (folder / "color" / "Frame10.jpg").read_bytes()
    assert camera.color_from_depth.tolist() == BESIDE
    assert (session.name, session.timeline.fps, len(session.timeline)) == ("café à midi", 10, 12)
    assert "left out frame2 (copy).png, preview.png" in caplog.text


def test_a_number_missing_among_untimed_frames_is_pointed_out(folder, opened, caplog):
    opened(DEPTH)
    assert not caplog.text
    (folder / "depth" / "frame9.PNG").unlink()
    opened(DEPTH)
    assert "skip from frame8.PNG to frame10.PNG" in caplog.text


def test_a_registered_camera_has_one_lens(opened):
    camera = opened(REGISTERED).cameras["cam"]
    assert camera.color.lens == camera.depth.lens
    assert np.array_equal(camera.color_from_depth, np.eye(4))


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_reduced_sizes_round_up(folder, opened, suffix):
    write_frames(folder / "odd", [np.zeros((45, 67), np.uint8)], "{}." + suffix)
    color = opened({"color": "odd", "color_intrinsics": {**LENS, "width": 67, "height": 45}}).cameras["cam"].color
    assert [color.read(0, r).shape for r in (1, 2, 4, 8)] == [(45, 67, 3), (23, 34, 3), (12, 17, 3), (6, 9, 3)]


def test_a_hand_typed_description_reads_as_meant(folder):
    (folder / "Session.yml").write_text(
        "fps: 1e1\nmarkers: {dictionary: DICT_6X6_250, size_m: .3}\n"
        "zones:\n  mirror:\n    exclude: [[0, 0], [2, 0], [2, 1.5]]\n"
        f"cameras:\n  01: &a\n    depth: .\\depth\n    depth_unit_m: 1e-3\n    depth_intrinsics: {LENS}\n"
        f"  2: {{<<: *a, fps: 5, depth: '{folder / 'depth'}'}}\n",
        encoding="utf-8",
    )
    session = open_session(folder)
    assert (list(session.cameras), session.cameras["01"].depth.unit_m) == (["01", "2"], 0.001)
    assert (session.markers.size_m, session.zones[0].tolist()) == (0.3, [[0, 0], [2, 0], [2, 1.5]])
    assert session.timeline.depth["2"][:5].tolist() == [0, -1, 1, -1, 2]


def test_kinect_files_are_the_cameras_when_the_description_lists_none(tmp_path):
    for name in ("cam10.MKV", "cam2.mkv", "._cam2.mkv"):
        write_mkv(tmp_path / name, depth_track([0]))
    (tmp_path / "session.yaml").write_text("markers:\n  size_m: 0.2\nzones:\n")
    session = open_session(tmp_path)
    assert (list(session.cameras), session.markers.size_m) == (["cam2", "cam10"], 0.2)


def test_colour_may_have_its_own_timestamps(folder, opened):
    (folder / "color" / "Frame11.jpg").unlink()
    np.savetxt(folder / "d.txt", 100 + np.arange(12) / 10)
    np.savetxt(folder / "c.txt", 100.01 + np.delete(np.arange(12), 2) / 10)
    timeline = opened({**REGISTERED, "timestamps": "d.txt", "color_timestamps": "c.txt"}).timeline
    assert timeline.color["cam"].tolist() == [0, 1, -1, *range(2, 11)]
    with pytest.raises(MmptrackError, match=r"d\.txt has 12 times, but .*color has 11 pictures"):
        opened({**REGISTERED, "timestamps": "d.txt"})
    with pytest.raises(MmptrackError, match="12 depth pictures but 11 colour pictures"):
        opened(REGISTERED)


def test_unreadable_frames_are_named_and_skipped_while_the_rest_keep_their_place(folder, opened, caplog):
    frame = (folder / "depth" / "frame{}.PNG").as_posix().format
    (folder / frame(0)).write_bytes(b"")
    (folder / frame(3)).write_bytes((folder / frame(3)).read_bytes()[:-40])
    (folder / frame(4)).write_bytes(cv2.imencode(".png", np.ones((48, 64), np.uint8))[1])
    (folder / frame(5)).write_bytes(cv2.imencode(".png", np.ones((24, 32), np.uint16))[1])
    camera = opened(DEPTH).cameras["cam"]
    assert depth_numbers(camera) == [None, 1, 2, None, None, None, *range(6, 12)]
    assert camera.depth.damaged == {0, 3, 4, 5}
    assert "frame0.PNG is damaged" in caplog.text


def test_frame_that_the_system_cannot_open_is_an_error_and_not_damage(folder, opened):
    depth = opened(DEPTH).cameras["cam"].depth
    depth.files[4].unlink()
    with pytest.raises(MmptrackError, match=r"frame4\.PNG: No such file.*restore the file"):
        depth.read(4)
    assert not depth.damaged


@pytest.mark.parametrize(
    ("picture", "name", "message"),
    [
        (np.ones((48, 64), np.uint8), "{}.png", "0.png is 8-bit depth"),
        (np.ones((48, 64, 3), np.uint8), "{}.png", "colourised depth"),
        (np.ones((48, 64, 3), np.uint16), "{}.png", "colourised depth"),
        (np.ones((48, 64), np.uint8), "{}.jpg", "8-bit depth"),
        (np.ones((96, 128), np.uint16), "{}.png", "128 x 96, but the intrinsics are for 64 x 48"),
        (np.full((48, 64), 3, np.uint16), "{}.png", "depth_unit_m: with 0.001, the camera sees most things 0.003 m"),
    ],
)
def test_a_folder_that_is_not_raw_depth_is_refused(folder, opened, picture, name, message):
    write_frames(folder / "other", [picture] * 2, name)
    with pytest.raises(MmptrackError, match=message):
        opened({**DEPTH, "depth": "other"})


def test_a_huge_picture_is_refused_from_its_header(folder, opened):
    (folder / "huge").mkdir()
    (folder / "huge" / "0.pgm").write_bytes(b"P5 60000 60000 65535 ")
    with pytest.raises(MmptrackError, match="larger than the limit"):
        opened({**DEPTH, "depth": "huge"})


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        ({}, "give the camera a recording, or depth, or color"),
        ({"depth": "depth"}, "cameras.cam: a camera with depth and no color needs depth_intrinsics"),
        ({**DEPTH, **COLOR}, "needs color_from_depth"),
        ({**REGISTERED, **COLOR}, "no use for color_intrinsics"),
        ({"recording": "a.mkv", "timestamps": "t.txt"}, "no use for timestamps"),
        ({**DEPTH, "colour": "color"}, "Did you mean color"),
        ({**DEPTH, "depth": "gone"}, "cameras.cam.depth: there is no"),
        ({**DEPTH, "depth": "."}, "holds no pictures"),
        ({**DEPTH, "depth_unit_m": 1}, "depth_unit_m"),
        ({**DEPTH, "depth_unit_m": 1e-6}, "depth_unit_m"),
        ({**DEPTH, "depth_intrinsics": {**LENS, "fx": 0.8}}, "in pixels"),
        ({**DEPTH, "depth_intrinsics": {**LENS, "cx": 960}}, "another image size"),
        ({**DEPTH, "depth_intrinsics": {**LENS, "cx": 0.5, "cy": 0.5, "width": 10**5}}, "width: should be less"),
        ({**DEPTH, "depth_intrinsics": {**LENS, "distortion": [0.1] * 6}}, "4, 5 or 8 numbers"),
        ({**DEPTH, **COLOR, "color_from_depth": [[1, 0, 0, -26], *BESIDE[1:]]}, "not millimetres"),
    ],
)
def test_a_wrong_camera_entry_is_refused_with_its_cause(opened, camera, message):
    with pytest.raises(MmptrackError, match=message):
        opened(camera)


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ({"fps": None}, "carry no times. Add `fps:`"),
        ({"fps": 0}, "fps: should be greater"),
        ({"version": 2}, "newer mmptrack"),
        ({"zones": {"door": {"exclude": [[0, 0], [1, 1], [2, 2]]}}}, "zones.door: the corners enclose no area"),
        ({"zones": {"door": {"exclude": [[0, 0], [3000, 0], [0, 2]]}}}, "zones.door.exclude.1.0"),
    ],
)
def test_a_wrong_top_level_entry_is_refused(opened, top, message):
    with pytest.raises(MmptrackError, match=message):
        opened(DEPTH, **top)


@pytest.mark.parametrize(
    "name", ["..", "../up", "/abs", "a\\b", "C:x", "=1+1", "-2", "@a", "<b>", "nul", "a\n", "x" * 65, ""]
)
def test_a_name_that_could_leave_the_folder_or_become_a_formula_is_refused(opened, name):
    with pytest.raises(MmptrackError, match="cannot name a camera"):
        opened(DEPTH, name)


@pytest.mark.parametrize("name", ["entrée nord", "入口", "cam-1.left", "कैमरा", "door (2)", "0"])
def test_ordinary_names_are_kept(opened, name):
    assert list(opened(DEPTH, name).cameras) == [name]


@pytest.mark.parametrize(("names", "message"), [(["Door", "door"], "letter case"), (range(65), "limit of 64")])
def test_cameras_that_clash_or_are_too_many_are_refused(folder, names, message):
    with pytest.raises(MmptrackError, match=message):
        open_session(describe(folder, dict.fromkeys(names, DEPTH), fps=10))


def test_a_folder_without_a_recording_is_refused(tmp_path):
    for path, message in [(tmp_path, "neither Kinect"), (tmp_path / "gone", "not a folder")]:
        with pytest.raises(MmptrackError, match=message):
            open_session(path)


def test_a_session_of_folders_loads_no_library_for_videos_or_bags(folder):
    describe(folder, {"cam": REGISTERED}, fps=10)
    code = f"import sys, {open_session.__module__} as s; s.open_session(s.Path(sys.argv[1])).timeline"
    subprocess.run([sys.executable, "-c", code + "; assert not {'av', 'rosbags'} & {*sys.modules}", folder], check=True)
