import pytest

from mmptrack.annotations.tables import read_boxes, read_frames, read_tracks
from mmptrack.errors import MmptrackError

CLEAN = "frame,id,x_m,y_m,scored\n0,1,1.5,-2.25,1\n1,1,0.001,3,0\n"
ROWS = [
    {"frame": 0, "id": 1, "x_m": 1.5, "y_m": -2.25, "scored": 1},
    {"frame": 1, "id": 1, "x_m": 0.001, "y_m": 3.0, "scored": 0},
]


@pytest.fixture
def tracks(tmp_path):
    def from_text(text):
        (tmp_path / "tracks.csv").write_bytes(text.encode())
        return read_tracks(tmp_path)

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper(),
        CLEAN.replace("x_m", "X (m)"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",,\n"),
        'Monday, "take 2\n\n' + CLEAN.replace("\n", "\n\n,,,,\n"),
        '"y_m","x_m","id","frame","scored"\n"-2.25","1.5","1.0","0",TRUE\n3,1e-3,1,1,FALSE',
        CLEAN.replace(",1\n", ",\n"),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_rows(tracks, text):
    assert tracks(text).to_dicts() == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column frame, id"),
        (CLEAN.replace("y_m", "y"), "no column y_m"),
        (CLEAN.replace("scored", "ID"), "'id' appears twice"),
        (CLEAN.replace(".", ","), "decimal commas"),
        ("Title\n" + CLEAN + "\n2,1,abc,0,1\n", "line 6: x_m is 'abc'"),
        (CLEAN + "2,1,nan,0,1\n", "not a number"),
        (CLEAN + "2,1,0.5\n", "line 4: y_m is ''"),
        (CLEAN + "2.5,1,0,0,1\n", "whole number"),
        (CLEAN + "-1,1,0,0,1\n", "whole number"),
        (CLEAN + "2,1,0,0,2\n", "from 0 to 1"),
        (CLEAN + "1,1,0,0,1\n", "line 4: id is '1', twice in that frame"),
    ],
)
def test_a_wrong_table_is_refused_with_the_line_and_the_cause(tracks, text, message):
    with pytest.raises(MmptrackError, match=message):
        tracks(text)


def test_a_table_without_rows_keeps_its_types(tracks):
    assert tracks("frame,id,x_m,y_m\n").schema == tracks(CLEAN).schema


def test_camera_names_stay_text(tmp_path):
    (tmp_path / "frames.csv").write_text('frame,time_s,camera,source_index\n0,0,007,3\n0,0,"a,b",4\n')
    assert read_frames(tmp_path).rows() == [(0, 0.0, "007", 3), (0, 0.0, "a,b", 4)]


def test_boxes_may_lack_a_visible_part_but_must_give_edges(tmp_path):
    path = tmp_path / "boxes" / "door.csv"
    path.parent.mkdir()
    path.write_text("frame,id,left,top,right,bottom,visible_left,note\n0,1,50,60,70,90,,hat\n")
    assert read_boxes(tmp_path, "door").rows() == [(0, 1, 50, 60, 70, 90, None, "hat", 1)]
    path.write_text("frame,id,left,top,right,bottom\n0,1,50,60,20,30\n")
    with pytest.raises(MmptrackError, match="edges, not its size"):
        read_boxes(tmp_path, "door")


@pytest.mark.parametrize("unnamed", ["", ",7"])
def test_a_heading_may_hold_the_separator_within_quotes(tracks, unnamed):
    table = tracks(f'frame,id,"note, free",x_m,y_m{unnamed[:1]}\n0,1,"tall, slim",1.5,-2.25{unnamed}\n')
    assert table.select("x_m", "y_m", "note_free").rows() == [(1.5, -2.25, "tall, slim")]
