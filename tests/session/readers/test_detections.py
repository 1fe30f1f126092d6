import numpy as np
import pytest
from boxed import two_walkers, write_session
from recordings import LENS, describe

from mmptrack import tables
from mmptrack.errors import MmptrackError
from mmptrack.session.readers.detections import check_detections, read_detections
from mmptrack.session.session import open_session
from mmptrack.session.timing import timing_problems

HEADER = "frame,left,top,right,bottom,score\n"


def read(tmp_path, text):
    (tmp_path / "det.txt").write_text(text, newline="")
    return read_detections(tmp_path / "det.txt")


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "2,10,20,40.5,90,0.5\n0,1,2,3,4,0.9\n",
        "\ufeffMy boxes\r\nScore;Frame;Left;Top;Right;Bottom;Note\r\n0,9;0;1;2;3;4;a\r\n\r\n0,5;2;10;20;40,5;90;\r\n",
        HEADER + "0,1,2,3,4,90\n2,10,20,40.5,90,50\n",
        "1,-1,2,3,2,2,0.9,-1,-1,-1\n3,-1,11,21,30.5,70,0.5,-1,-1,-1\n",
        "1,-1,2,3,2,2,0.9,-1,-1,-1,\n3,-1,11,21,30.5,70,0.5,-1,-1,-1,\n",
        "\n1 -1 2 3 2 2 0.9\n3  -1 11 21 30.5 70 0.5\n",
    ],
)
def test_tables_and_det_txt_give_the_same_boxes(tmp_path, text):
    table = read(tmp_path, text)
    assert table.picture.tolist() == [0, 2] and table.score.tolist() == [0.9, 0.5] and table.features.shape == (2, 0)
    assert table.xyxy.tolist() == [[1, 2, 3, 4], [10, 20, 40.5, 90]]


@pytest.mark.parametrize(
    "text", ["feature_10,feature_2," + HEADER + "7,5,0,1,2,3,4,1\n", "1,-1,2,3,2,2,0.9,-1,-1,-1,5,7\n"]
)
def test_features_are_read_in_the_order_of_their_numbers(tmp_path, text):
    assert read(tmp_path, text).features.tolist() == [[5, 7]]


@pytest.mark.parametrize(
    ("head", "row"),
    [("Boxes\nnote," + HEADER, '"two\nlines",{},1,2,3,4,1\n'), ("\n\n", "{} -1 2 3 2 2 1\n\n")],
    ids=["table", "det.txt"],
)
def test_a_long_table_is_read_in_blocks_and_its_lines_keep_their_numbers(tmp_path, monkeypatch, head, row):
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 1100)
    text = head + "".join(map(row.format, range(1, 60)))
    table = read(tmp_path, text)
    assert np.diff(table.picture).tolist() == [1] * 58 and (table.xyxy == [1, 2, 3, 4]).all()
    with pytest.raises(MmptrackError, match="line 121: frame is 'x'"):
        read(tmp_path, text.replace("two\nlines", "").replace(",1\n", ",1\n\n") + row.format("x"))


def test_too_many_boxes_in_a_frame_are_refused_across_blocks_before_the_rest_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 200_000)
    with pytest.raises(MmptrackError, match="boxes in one frame"):
        read(tmp_path, HEADER + "0,1,2,3,4,1\n" * 2000 + "not a row\n")


@pytest.mark.parametrize(
    ("scores", "expected"),
    [((-1, -1), (1, 1)), ((0, 0), (1, 1)), ((-1, 0), (1, 1)), ((0.3, 1.0001), (0.3, 1)), ((-0.5, 3), (0.378, 0.953))],
)
def test_scores_that_are_no_probabilities_become_some(tmp_path, scores, expected):
    table = read(tmp_path, "".join(f"1,-1,2,3,2,2,{score}\n" for score in scores))
    assert table.score == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2,3,4,0.9\n", "no header line"),
        ("0,1.5,2,3,4,0.9,0.1,0.2\n", "no header line"),
        ("frame,x,y,w,h,score\n0,1,2,3,4,1\n", "no column left, top, right, bottom"),
        (HEADER + "0,100,200,30,80,1\n", "line 2: right is '30', less than left"),
        ("1,-1,2,3,2,2,0.9\n2,-1,2,3,2,2,high\n", "line 2: score is 'high'"),
        ("1,-1,2,3,2,2,0.9\n2,-1,2,3,-2,2,0.9\n", "the row '2,-1,2,3,-2,2,0.9'"),
        (HEADER + "0,1,2,3,4,0.9\n" * 20 + "1,1,2,3,4,85\n", "others of up to 85"),
        ("class_id," + HEADER + "0,0,1,2,3,4,1\n56,0,1,2,3,4,1\n", "its class_id is '0', '56'"),
        ("class,name," + HEADER + "56,chair,0,1,2,3,4,1\n", "its class is '56'"),
        ("labels," + HEADER + "chair,0,1,2,3,4,1\n", "its labels is 'chair'"),
        ("1,-1,2,3,2,2,0.9,0,-1\n1,-1,2,3,2,2,0.9,56,-1\n", "its class is '0', '56'"),
        (HEADER + "1700000000,1,2,3,4,1\n", "over the limit"),
        (HEADER + "0,1,2,3,4,1\n" * 1001, "1,001 boxes in one frame"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(MmptrackError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("row", ["0,0.1,0.2,0.3,0.8,1", "0,2000,900,2200,1500,1"])
def test_boxes_of_another_scale_are_refused(tmp_path, row):
    (write_session(tmp_path, two_walkers()) / "cam0.csv").write_text(HEADER + row)
    with pytest.raises(MmptrackError, match="do not suit the 1280 x 720"):
        check_detections(open_session(tmp_path).cameras["cam0"])


@pytest.mark.parametrize("stride", [4, 7])
def test_boxes_of_too_few_pictures_are_refused(tmp_path, stride):
    rows = "".join(f"{frame},100,200,180,400,1\n" for frame in range(1, 30, stride))
    (write_session(tmp_path, two_walkers(30)) / "cam0.csv").write_text(HEADER + rows)
    with pytest.raises(MmptrackError, match=f"one picture of every {stride}"):
        check_detections(open_session(tmp_path).cameras["cam0"])


@pytest.mark.parametrize(("late", "refused"), [([4_000_000], True), (range(40_000, 40_010), False)])
def test_a_stray_frame_hours_after_the_rest_is_refused_but_a_late_visitor_is_not(tmp_path, late, refused):
    (tmp_path / "cam.csv").write_text(HEADER + "".join(f"{frame},1,2,30,40,1\n" for frame in (*range(9), *late)))
    describe(tmp_path, {"cam": {"detections": "cam.csv", "color_intrinsics": LENS, "fps": 10}})
    if refused:
        with pytest.raises(MmptrackError, match=r"picture 4,000,001, after 111\.1 hours"):
            open_session(tmp_path)
    else:
        assert len(open_session(tmp_path).timeline) == 40_010


@pytest.mark.parametrize(
    "text",
    [
        "Class Name,class," + HEADER + "Person,0,0,1,2,3,4,1\nchair,56,1,1,2,3,4,1\n,,2,1,2,3,4,1\n",
        "category_id," + HEADER + "1,0,1,2,3,4,1\n1,2,1,2,3,4,1\n",
        "1,-1,2,3,2,2,0.9,4.5,1.25,0\n3,-1,2,3,2,2,0.9,6,2,0\n",
        "type," + HEADER + "Woman,0,1,2,3,4,1\nMango,1,1,2,3,4,1\nPerson_sitting,2,1,2,3,4,1\n",
        "name,class," + HEADER + "a.jpg,0,0,1,2,3,4,1\nb.jpg,0,2,1,2,3,4,1\n",
        "1,1,2,3,2,2,1,1,0.9\n3,2,2,3,2,2,1,7,0.9\n",
    ],
    ids=["named classes", "one number", "positions in the world", "kinds of people", "file names", "MOT's truth"],
)
def test_only_people_are_read(tmp_path, text):
    assert read(tmp_path, text).picture.tolist() == [0, 2]


def test_skipped_classes_are_named(tmp_path, caplog):
    read(tmp_path, "label," + HEADER + "person,0,1,2,3,4,1\nAnn,0,1,2,3,4,1\n")
    assert "skipped the rows whose label is 'Ann'" in caplog.text


@pytest.mark.parametrize(
    ("last", "searched"),
    [("1,1,2,3,4,1\n" * 2, [0, 1, -1, -1]), ("1,1,2,3,4,1\n", [0, 1, 2, 3]), ("1,7,2,9,4,1\n" * 2, [0, 1, 2, 3])],
    ids=["two in view", "one in view", "two at the edge"],
)
def test_pictures_after_a_table_that_ends_with_people_in_view_were_not_searched(tmp_path, last, searched):
    table = read(tmp_path, HEADER + "0,0,0,9,9,1\n1,1,2,3,4,0.2\n" + last)
    assert table.searched(np.arange(4, dtype=np.int32)).tolist() == searched


def test_a_camera_that_saw_nobody_runs_as_long_as_the_others(tmp_path):
    (write_session(tmp_path, two_walkers(30)) / "cam1.csv").write_text("")
    assert np.array_equal(open_session(tmp_path).timeline.color["cam1"], np.arange(30))


@pytest.mark.parametrize("rates", [(30, 10), (25, 7), (12, 30)])
@pytest.mark.parametrize("last", [27, 28, 29])
def test_cameras_of_different_rates_do_not_seem_to_stop_early(tmp_path, rates, last):
    for name, frame in zip("ab", (last, 1), strict=True):
        (tmp_path / f"{name}.csv").write_text(f"{HEADER}{frame},1,2,3,4,1\n")
    entries = {
        n: {"detections": f"{n}.csv", "color_intrinsics": LENS, "fps": fps} for n, fps in zip("ab", rates, strict=True)
    }
    session = open_session(describe(tmp_path, entries))
    assert session.timeline.times_s[-1] == pytest.approx(last / rates[0], abs=0.51 / max(rates))
    [(_, problem)] = timing_problems(list(session.cameras.values()), session.timeline)
    assert f"runs at {min(rates)} frames a second" in problem.fact
