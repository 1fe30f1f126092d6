import numpy as np
import pytest
from export import rig
from export.fixtures import original, session  # noqa: F401
from results import mark_checked

from mmptrack.annotations.store import open_annotations
from mmptrack.annotations.tables import read_boxes
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.blindness import TakeCoverage
from mmptrack.labelling.ignored import ignore_boxes
from mmptrack.observations.witness import Basis

STRANGER = (2.0, 3.0, 12.0, 30.0)


@pytest.fixture
def folder(session):  # noqa: F811
    return session


def ignored(folder):
    return ignore_boxes(open_annotations(folder), "left")


def clearest_label(folder):
    return read_boxes(folder / "annotations", "left").sort("visibility").row(-1, named=True)


def test_an_unchecked_result_has_no_ignore_boxes(folder):
    assert ignored(folder).columns == ["frame", *EDGES] and ignored(folder).is_empty()


def test_only_those_without_a_label_are_ignored_until_the_label_is_deleted(cli, folder):
    label = clearest_label(folder)
    frame, box = label["frame"], tuple(label[edge] for edge in EDGES)
    mark_checked(folder, [(2, 4, 0, Basis.FOLLOWED, STRANGER), (frame, frame + 1, 0, Basis.DETECTED, box)])
    assert ignored(folder).rows() == [(2, *STRANGER), (3, *STRANGER)]
    cli("edit", folder, "delete", label["id"])
    assert len(ignored(folder)) == 3 and ignored(folder).filter(frame=frame).row(-1)[1:] == pytest.approx(box)


@pytest.mark.parametrize("is_person", [True, False])
def test_a_deleted_track_is_ignored_throughout_if_the_detector_confirmed_it(cli, folder, is_person):
    person = clearest_label(folder)["id"]
    shown = read_boxes(folder / "annotations", "left").filter(id=person, visibility=1)
    mark_checked(folder, confirmed=[person if is_person else 99])
    assert ignored(folder).is_empty()
    cli("edit", folder, "delete", person)
    assert len(shown) and np.isin(shown["frame"], ignored(folder)["frame"]).mean() == is_person


def test_the_masks_of_checked_pictures_are_empty(folder):
    def share():
        annotations = open_annotations(folder)
        camera = annotations.cameras["left"]
        return TakeCoverage(annotations).masks(camera, np.arange(5), camera.labelled.lens).share

    rig.exclude_zone(folder, [[1.5, 0.5], [3.5, 0.5], [3.5, 2.8], [1.5, 2.8]])
    assert share() > 0.05
    mark_checked(folder)
    assert share() == 0
