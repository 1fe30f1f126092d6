import pytest

from mmptrack.annotations.store import find_annotated
from mmptrack.errors import MmptrackError
from mmptrack.session.locate import files_in, find_calibration, find_marker_session


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_one_folder_serves_a_rigs_many_sessions(tmp_path):
    annotated = [f"data/{name}/annotations/annotations.json" for name in ("day10", "day2", ".hidden")]
    touch(tmp_path, "data/calibration/a.mkv", "calibration.json", "data/day10/calibration.json", *annotated)
    assert find_marker_session(tmp_path) == tmp_path / "data/calibration"
    assert find_calibration(tmp_path / "data/day2") == tmp_path / "calibration.json"
    assert find_calibration(tmp_path / "data/day10") == tmp_path / "data/day10/calibration.json"
    assert find_annotated(tmp_path) == [tmp_path / "data/day2", tmp_path / "data/day10"]
    assert find_annotated(tmp_path / "data/day2") == [tmp_path / "data/day2"]


@pytest.mark.parametrize(("find", "remedy"), [(find_marker_session, "Name a folder"), (find_annotated, "annotate")])
def test_finding_nothing_says_what_to_do(tmp_path, find, remedy):
    with pytest.raises(MmptrackError, match=remedy):
        find(tmp_path)


@pytest.mark.parametrize("names", [["a9bb.png", "a10b.png"], ["a1.png", "B1.PNG", "c1.png"], ["08.png", "10.png"]])
def test_names_of_one_length_are_in_natural_order_too(tmp_path, names):
    touch(tmp_path, *names)
    assert files_in(tmp_path, {".png"}) == names
