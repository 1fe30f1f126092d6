"""The data card as people read it."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mmptrack.export.dataset import Format

Card = dict[str, Any]

_KINDS = {
    "full": "the whole body, hidden parts included, clipped to the picture",
    "visible": "the part of the body that nothing hides",
    "cube": "a cube round the person, as in the MMPTRACK paper, clipped to the picture",
}
_MASKS = "Masks hold each person's visible pixels within their box, and never overlap. Someone without any is hidden."
_TERMS = "licence", "consent", "citation"
_COLOR = {"off": "not checked", "check": "checked", "label": "labelled"}


def readme(card: Card, format: Format, settings_text: str) -> str:
    paragraphs = [
        f"# People-tracking data set ({card['settings']['format']})",
        f"Made by {card['made_by']}. The labels are model-labelled, and checked as listed below.",
        "\n".join(f"- {key.replace('_', ' ').capitalize()}: {count:,}" for key, count in card["counts"].items()),
        *(f"## {key.capitalize()}\n\n{_verbatim(card[key] or 'None was given.')}" for key in _TERMS),
        "## Labels",
        "\n".join(_labels(card, format)),
        format.conventions,
        "## Splits",
        " ".join(_splits(card, format)),
        "## Sessions",
        *_sessions(card["sessions"]),
        "## Sequences",
        _sequences(card["sequences"]),
        "`unlabelled/<sequence>.png` is white where depth could not have found a person, in any frame, and "
        "`unlabelled/<sequence>.csv` has the boxes of people known to lack a label. `frames.csv` gives each frame's "
        "own mask and its place in the recording, and `card.json` all of this, with each camera's lens and pose.",
        "## Settings",
        _verbatim(settings_text),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _labels(card: Card, format: Format) -> Iterator[str]:
    settings = card["settings"]
    yield f"Boxes are `{settings['boxes']}`: {_KINDS[settings['boxes']]}."
    yield f"A person is hidden below a visibility of {settings['min_visibility']:g}. Ids hold across cameras."
    if settings["masks"]:
        yield _MASKS
    if settings["groups"]:
        yield "groups/ says who walks or stays together, as judged from the tracks alone. Nobody reviewed that."
    yield "Pictures are undistorted." if format.undistorted else "Pictures keep their lens distortion."
    if any(sequence["grey"] for sequence in card["sequences"]):
        yield "Ignore regions are painted grey, whoever is in them. The paint lowers a person's visibility."
    yield (
        "The heads of tracked people are blurred, and so is everyone whom colour found or a person marked. "
        "Someone whom all of them missed can be recognised."
        if settings["blur_heads"] and settings["images"]
        else "Faces are not hidden."
    )


def _splits(card: Card, format: Format) -> Iterator[str]:
    sequences = card["sequences"]
    if not format.cuts_sessions:
        yield "Training and test are divided by person, as said above."
    elif len({sequence["split"] for sequence in sequences}) == 1:
        yield "There is one split."
    elif card["split_by"] == "subject":
        yield "The split is by subject. No id is in two splits, and people who look alike were denied to be the same."
    else:
        cut = len({(each["session"], each["split"]) for each in sequences}) > len(card["sessions"])
        yield f"The split is by {card['split_by']}{', with one session cut in time' * cut}."
        yield "The same people may be in several splits, which was not checked."
        if known := card["people_in_several_splits"]:
            yield f"{known} are known to be."
    if any(sequence["withheld"] for sequence in sequences):
        yield "The test labels are withheld, and the counts of people and boxes leave them out."


def _sessions(sessions: Sequence[Card]) -> Iterator[str]:
    headings = "Session", "Reviewed", "Doubts answered", "Spot checks", "Edits", "Edits that no longer apply", "Colour"
    yield _table((*headings, "Environment", "Annotated", "Exported"), map(_session, sessions))
    yield "A session is reviewed if a person has answered every doubt that mmptrack raised about it."
    for each in sessions:
        notes = [
            *(f"{_text(m['camera'])}, {m['start_s']:g} to {m['end_s']:g} s: {m['what']}." for m in each["mended"]),
            *["Its tables were also edited by hand."] * each["tables_edited_by_hand"],
            *["It has no depth: people were placed from colour alone."] * (not each["has_depth"]),
            *(
                f"Colour did not check {_text(name)}."
                for name in each["cameras_without_color_check"]
                if each["color"] != "off"
            ),
        ]
        if notes:
            yield f"Of `{each['name']}`:\n" + "".join(f"\n- {note}" for note in notes)
    if not any(each["mended"] for each in sessions):
        yield "No camera's pose or clock was mended."


def _session(each: Card) -> list[object]:
    answered, still_open = each["doubts_answered"], each["doubts_open"]
    return [
        f"`{each['name']}`",
        "yes" if each["reviewed"] else "no" if still_open is None else "in part",
        answered if still_open is None else f"{answered} of {answered + still_open}",
        *(each[key] for key in ("spot_checks", "edits", "lapsed_edits")),
        _COLOR[each["color"]],
        _text(each["environment"]),
        *(", ".join(f"{start:g} to {end:g} s" for start, end in each[key]) for key in ("annotated_s", "exported_s")),
    ]


def _sequences(sequences: Sequence[Card]) -> str:
    headings = "Sequence", "Split", "Camera number", "Frames", "Missing pictures", "Boxes", "Hidden"
    rows = (
        [
            f"`{each['name']}`",
            *(each[key] for key in ("split", "camera_number", "frames", "missing_pictures")),
            *("withheld" if each["withheld"] else each[key] for key in ("boxes", "hidden_boxes")),
            each["ignore_boxes"],
            f"{each['unlabelled_share']:.0%}",
        ]
        for each in sequences
    )
    return _table((*headings, "Ignore boxes", "Could be unlabelled"), rows)


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (headings, ["---"] * len(headings), *rows))


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", text)


def _verbatim(text: str) -> str:
    return textwrap.indent(text.strip(), "    ")
