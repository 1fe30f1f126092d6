import pytest
from export import rig
from results import mark_checked

from mmptrack.annotations.result import write_summary
from mmptrack.annotations.store import open_annotations
from mmptrack.editing.editor import Editor
from mmptrack.review.doubts.queue import QueueBuilder
from mmptrack.session.timeline import Mend


@pytest.fixture
def card(cli, session, out):
    def export(*options):
        card = cli("export", session, "--out", out, "--no-images", "--json", *options).json
        return card, card["sessions"][0], (out / "README.md").read_text()

    return export


def test_a_session_is_reviewed_only_once_every_doubt_is_answered(cli, session, card):
    people = rig.people()
    people["id"] += 10 * (people["frame"] >= 10) * (people["id"] < 5)  # two tracks break
    rig.annotate(session, rows=people)
    cli("edit", session, "name", 1, "Zebra")
    _, about, text = card()
    assert (about["reviewed"], about["edits"], about["doubts_answered"]) == (False, 1, 0)
    assert "| `monday` | no | 0 |" in text

    editor = Editor(open_annotations(session))
    builder, states = QueueBuilder(editor), []
    while any(each.kind != "spot" for each in builder.queue(editor.corrected).open):
        queue = builder.queue(editor.corrected)
        queue.answer(queue.case(next(each.key for each in queue.open if each.kind != "spot")), None)
        _, about, text = card()
        states.append((about["reviewed"], about["doubts_answered"], about["doubts_open"]))
    assert len(states) > 1 and states[0][:2] == (False, 1) and states[-1] == (True, len(states), 0)
    assert f"| `monday` | yes | {len(states)} of {len(states)} |" in text


def test_the_card_says_what_was_mended_and_checked_and_for_which_time(session, card):
    _, about, text = card("--start", 1, "--end", 3)
    assert (about["color"], about["mended"], about["annotated_s"], about["exported_s"]) == (
        "off",
        [],
        [[0, 4]],
        [[1, 3]],
    )
    assert "not checked" in text and "No camera's pose or clock was mended" in text

    summary = open_annotations(session).summary
    [span] = summary.spans
    changes = {
        "mends": {"left": Mend(usable=(0, 15), late=((0, 4),))},
        "moves": {"right": (0.3, 0.0)},
        "detection": span.detection.model_copy(update={"color": "check"}),
    }
    write_summary(session / "annotations", summary.model_copy(update={"spans": (span.model_copy(update=changes),)}))
    _, about, text = card()
    assert about["color"] == "check" and "| checked |" in text
    for line in (
        "left, 0 to 4 s: clock late by 4 frames",
        "left out of 5 frames",
        "right, 0 to 4 s: pose moved by 0.30 m",
    ):
        assert line in text
    assert about["cameras_without_color_check"] == ["left", "right", "cctv"] and "Colour did not check left." in text
    mark_checked(session)
    assert "did not check" not in card()[2]


def test_no_blurring_is_claimed_without_pictures(card):
    assert "are blurred" not in card("--blur-heads")[2]


def test_the_users_terms_stay_text(card):
    citation = "@misc{ours,\n```\n<b>title</b>}"
    figures, _, text = card("--license", "CC BY 4.0", "--citation", citation)
    assert (figures["licence"], figures["consent"], figures["citation"]) == ("CC BY 4.0", None, citation)
    assert "## Consent\n\n    None was given." in text and "\n    ```\n    <b>title</b>}" in text
