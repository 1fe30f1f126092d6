"""The queue takes in disputes with colour, mirrors and mended cameras."""

import numpy as np
from editing.handmade import LENS, POSES, TRUTH, annotate, in_order, walk
from review.test_queue import doubts, queue_of

from mmptrack.annotations.raw import save_witness
from mmptrack.annotations.result import write_summary
from mmptrack.annotations.store import open_annotations
from mmptrack.annotations.tables import read_boxes
from mmptrack.editing.edits import Place, Position
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import invert, transform
from mmptrack.labelling.drawn import drawn_ignore_boxes
from mmptrack.observations.witness import DISPUTE, Witness
from mmptrack.pipeline.update import open_corrected
from mmptrack.session.timeline import Mend


def dispute(folder, *rows):
    save_witness(open_annotations(folder).raw_folder, Witness(disputes=np.array(list(rows), DISPUTE)))
    return folder


def without_3(folder):
    """Colour saw them in `north`, and depth did not."""
    box = read_boxes(annotate(folder, TRUTH) / "annotations", "north").filter(id=3, frame=100).select(EDGES).row(0)
    return dispute(annotate(folder, TRUTH[TRUTH["id"] != 3], truth=TRUTH), (0, 200, 0, 1, 100, box, 0.9))


def summarised(folder, **fields):
    annotations = open_annotations(folder)
    write_summary(annotations.folder, annotations.summary.model_copy(update=fields))
    return folder


def first_case(folder):
    queue = queue_of(folder)
    return queue, queue.case(queue.open[0].key)


def test_a_track_that_colour_does_not_confirm_is_asked_about_and_its_deletion_is_not_proposed(bare):
    dispute(annotate(bare, TRUTH, truth=TRUTH), (0, 200, 3, 0, 50, (60, 30, 70, 60), 0))
    assert doubts(bare) == [("unconfirmed", 0, (3,))]
    queue, case = first_case(bare)
    assert case.proposed is None
    queue.answer(case, next(n for n, fix in enumerate(case.fixes) if fix.label.startswith("Nobody")))
    assert (set(queue_of(bare).tracks.by_id), doubts(bare)) == ({1, 2}, [])


def test_someone_seen_in_colour_only_is_asked_about_until_they_are_added_or_left(bare):
    assert doubts(without_3(bare)) == [("unlabelled", 100, ())]
    queue, case = first_case(bare)
    editor = queue.queue_builder.editor
    for y_m, left in ((-2, 1), (2, 0)):
        editor.make([Place(positions=(Position(frame=100, x_m=0, y_m=y_m),))])
        assert len([each for each in doubts(bare) if each[0] == "unlabelled"]) == left
    editor.undo()
    queue, case = first_case(bare)
    queue.answer(case, None)
    assert (doubts(bare), queue_of(bare).checked) == ([], {"Seen in colour only": 1})


def test_all_whom_one_camera_sees_at_a_time_are_one_question_that_goes_on_to_the_next(bare):
    (first,) = open_annotations(without_3(bare)).witness.disputes.tolist()
    queue, case = first_case(dispute(bare, first, (0, 200, 0, 1, 20, (5, 5, 15, 30), 0.8)))
    assert ("2 people" in case.question, len(case.panels), len(doubts(bare))) == (True, 2, 1)
    queue.queue_builder.editor.make([Place(positions=(Position(frame=100, x_m=0, y_m=2),))])
    doubt = next(each for each in queue_of(bare).open if each.kind == "unlabelled")
    assert (doubt.pointer.frame, doubt.others, doubt.span) == (20, (), (0, 44))


def test_a_mirror_is_shown_with_a_reflection_and_a_track_behind_it_is_doubted(bare):
    people = in_order(walk(1, 0, 199, (-1, 1), (1, 1)), walk(2, 0, 199, (-1, 3.2), (1, 3.2)))
    summarised(annotate(bare, people), mirrors=(((-3, 2), (3, 2), (3, 4), (-3, 4)),))
    assert [(kind, ids) for kind, _, ids in doubts(bare)] == [("reflection", (2,)), ("mirror", ())]
    camera, frame, box = queue_of(bare).open[1].pointer
    u, v = LENS.project(transform(invert(POSES[camera]), (people[people["frame"] == frame]["x_m"][0], 3, 1)))
    assert box[0] < u < box[2]
    assert box[1] < v < box[3]


def test_a_mended_camera_is_shown_and_can_be_ignored(bare):
    (span,) = open_annotations(annotate(bare, TRUTH, truth=TRUTH)).summary.spans
    mended = {"mends": {"north": Mend(usable=(0, 200), late=((0, 3),))}, "moves": {"north": (0.25, 0.0)}}
    summarised(bare, spans=(span.model_copy(update=mended),))
    queue, case = first_case(bare)
    assert "north was mended from 0:00.0 to 0:19.9: pose moved by 0.25 m" in case.question
    assert ("clock late by 3 frames" in case.question, case.proposed) == (True, None)
    queue.answer(case, 0)
    annotations = open_corrected(bare)
    assert [len(read_boxes(annotations.folder, name)) for name in POSES] == [600, 0]
    assert drawn_ignore_boxes(annotations, "north").rows() == [(frame, 0, 0, 159, 119) for frame in range(200)]
    assert doubts(bare) == []
