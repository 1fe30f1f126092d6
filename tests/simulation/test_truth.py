import numpy as np
import pytest

from mmptrack.annotations.truth import writing_truth
from mmptrack.geometry.lens import Lens
from mmptrack.simulation.shapes import Finish, block
from mmptrack.simulation.truth import box_rows, track_rows
from mmptrack.simulation.world import Person

PEOPLE = [Person(4, block(0.3, 0.5, (0, 1.75), Finish((0, 0, 0), 1)), 1, 2, "stand")]
LENS = Lens(100, 80, 50, 50, 50, 40)


def rows(depth_px, whole_px, visible_px):
    return box_rows(9, PEOPLE, [depth_px], np.array([[[0, 10, 60, 79, whole_px], [5, 10, 30, 40, visible_px]]]), LENS)


@pytest.mark.parametrize(
    ("depth_px", "whole_px", "visible_px", "scored"),
    [(500, 1600, 400, 1), (499, 1600, 400, 0), (500, 1601, 400, 0), (500, 399, 399, 0)],
)
def test_only_the_stated_limits_unscore_a_box(depth_px, whole_px, visible_px, scored):
    assert rows(depth_px, whole_px, visible_px)[0][-1] == scored


def test_boxes_enclose_whole_pixels_and_stay_in_the_image():
    assert rows(900, 1000, 500) == [(9, 4, 0, 9.5, 60.5, 79, "0.5000", 4.5, 9.5, 30.5, 40.5, 1)]


def test_a_hidden_person_has_no_visible_box_and_an_absent_one_no_row():
    assert rows(900, 1000, 0)[0][6:] == ("0.0000", "", "", "", "", 0)
    assert rows(900, 0, 0) == []


@pytest.mark.parametrize(("depth_px", "scored"), [(499, 0), (500, 1)])
def test_a_person_is_scored_from_500_depth_pixels(depth_px, scored):
    assert track_rows(9, 0.6, PEOPLE, [depth_px])[0][:7] == (9, "0.600000", 4, "1.0000", "2.0000", "1.7500", scored)


@pytest.mark.parametrize("camera", ["frames", "tracks", "groups"])
def test_a_camera_may_have_the_name_of_a_table(tmp_path, camera):
    with writing_truth(tmp_path, [camera]) as writers:
        writers[f"boxes/{camera}.csv"].writerow(["box"])
        writers[f"{camera}.csv"].writerow(["row"])
    assert (tmp_path / "boxes" / f"{camera}.csv").read_text().splitlines()[1:] == ["box"]
    assert (tmp_path / f"{camera}.csv").read_text().splitlines()[1:] == ["row"]
