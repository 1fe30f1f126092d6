import json

import numpy as np
import polars as pl
import pytest
from export import rig
from results import mark_checked

from mmptrack.appearance.color_bands import DESCRIPTOR_LENGTH
from mmptrack.export.export import FORMATS
from mmptrack.export.takes import open_takes
from mmptrack.observations.people import PERSON_VIEW
from mmptrack.review.state import ReviewState
from mmptrack.review.takes import Takes, revision_of


@pytest.fixture
def splits(cli, out):
    def export(folder, *options):
        card = cli("export", folder, "--out", out, "--no-images", "--camera", "left", "--json", *options).json
        return [each["split"] for each in card["sequences"]]

    return export


def dress(session, outfits, people=None):
    """Each id gets the colours of that number, under a light of the session's own."""
    people, random = rig.people() if people is None else people, np.random.default_rng(list(session.name.encode()))
    views = np.zeros(len(people), PERSON_VIEW)
    views["frame"], views["id"] = people["frame"], people["id"]
    colors = {id: np.random.default_rng(n).normal(0, 1, DESCRIPTOR_LENGTH) for id, n in outfits.items()}
    descriptors = np.array([colors[id] for id in people["id"]]) + random.normal(
        0, 0.02, (len(people), DESCRIPTOR_LENGTH)
    )
    rig.annotate(session, rows=people, views=(views, descriptors.astype(np.float16)))
    mark_checked(session)


@pytest.fixture
def dressed(week):
    """Only 2 of tuesday comes again, as 5 of wednesday."""
    for day, outfits in (("monday", (1, 2, 3)), ("tuesday", (4, 5, 6)), ("wednesday", (7, 8, 5))):
        dress(week / day, dict(zip((1, 2, 5), outfits, strict=True)))
    return week


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--val-share 0.3 --test-share 0.3", "train val test"),
        ("--val-share 0.1 --test-share 0.8", "train val test"),
        ("--test-session monday --val-share 0.3", "test train val"),
        ("--test-environment Shop", "test train test"),
        ("--split-by environment --val-share 0.5", "train val train"),
        ("--test-environment shop --split-by session --val-share 0.3", "test train val test"),
    ],
)
def test_sessions_and_environments_are_held_out_by_share_or_by_name(splits, week, options, expected):
    assert splits(week, *options.split()) == expected.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--test-environment bar", "none of the exported environments: shop, cafe"),
        ("--split-by environment --test-session monday", "monday, wednesday share an environment"),
        ("--split-by environment --val-share 0.2 --test-share 0.2", "leaves none for val"),
        ("--val-session monday --test-environment shop", "both val and test"),
        ("--val-share 0.5 --test-share 0.5", "nothing to train on"),
    ],
)
def test_a_split_that_cannot_be_is_refused(cli, week, out, options, message):
    assert message in cli("export", week, "--out", out, *options.split(), status=1).err


def test_a_lone_session_is_cut_in_three_with_gaps(splits, original, out):
    assert splits(original, "--val-share", 0.25, "--test-share", 0.25) == ["train", "val", "test"]
    frames = pl.read_csv(out / "frames.csv").group_by("sequence", maintain_order=True).agg("frame")["frame"].to_list()
    assert frames == [list(range(4)), list(range(6, 11)), list(range(15, 20))]


def test_naming_an_environment_needs_no_new_annotation(cli, week, out):
    assert "has changed" not in cli("export", week, "--out", out, "--no-images").err


@pytest.mark.parametrize("options", ["--format reid --every 4", "--split-by subject --test-share 0.3"])
def test_disjoint_people_are_refused_with_the_likely_matches(cli, dressed, out, options):
    error = cli("export", dressed, "--out", out, *options.split(), status=1).err
    assert [line.split()[:2] for line in error.splitlines() if "log-odds" in line] == [["tuesday:2", "wednesday:5"]]
    assert not out.exists()


def test_a_confirmed_match_keeps_two_sessions_together_and_a_denied_one_does_not(cli, splits, dressed, out):
    options = "--split-by", "subject", "--test-share", 0.3
    assert [each["people"] for each in cli("match", dressed, "--json").json["matches"]] == [
        ["tuesday:2", "wednesday:5"]
    ]
    assert cli("match", dressed, "--new", "wednesday:5", "--json").json["matches"] == []
    assert splits(dressed, *options) == ["train", "train", "test"]
    assert cli("match", dressed, "--same", "tuesday:2", "wednesday:5", "--json").json["matches"] == []
    assert splits(dressed, *options) == ["train", "test", "test"]
    splits(dressed, "--test-share", 0.3)
    assert "1 are known to be" in (out / "README.md").read_text()
    assert "has no id '9'" in cli("match", dressed, "--new", "monday:9", status=1).err


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (["delete 1 --from 17"], {1}),
        (["swap 1 2 --frame 15"], set()),
        (["split 1 --frame 15"], set()),
        (["delete 1 --from 14", "delete 2 --to 13", "merge 1 2"], set()),
        (["delete 1 --to 3", "delete 2 --from 4", "merge 2 1"], set()),
    ],
    ids=str,
)
def test_a_denial_holds_only_while_the_track_has_nobody_else_in_it(cli, week, edits, expected):
    cli("match", week, "--new", "tuesday:1")
    for edit in edits:
        cli("edit", week / "tuesday", *edit.split())
    assert open_takes([week / "tuesday"])[0].cast.newcomers() == expected


def test_a_denial_follows_its_person_into_a_new_run_unless_the_track_grew(cli, week):
    def newcomers(people):
        return open_takes([rig.annotate(week / "tuesday", rows=people)])[0].cast.newcomers()

    people = rig.people()
    people = people[np.where(people["id"] == 1, people["frame"] < 12, people["id"] == 2)]
    newcomers(people[(people["id"] == 1) | (people["frame"] >= 12)])
    cli("match", week, "--new", "tuesday:1")
    people["id"] = 3 - people["id"]
    assert newcomers(people[np.lexsort((people["id"], people["frame"]))]) == {2}
    people = people[(people["id"] == 2) | (people["frame"] >= 12)]
    people["id"] = 1
    assert newcomers(people) == set()


def test_answers_from_the_review_page_count(cli, dressed):
    takes = Takes(dressed, [ReviewState(dressed / day) for day in ("monday", "tuesday", "wednesday")])
    while takes.propose(takes.views()):
        takes.answer(revision_of(takes.views()), None)
    for state in takes.states:
        state.close()
    assert cli("match", dressed, "--json").json["matches"] == []


def test_people_whose_appearance_is_unknown_could_be_anyone(cli, week):
    assert len(cli("match", week / "monday", week / "tuesday", "--json").json["matches"]) == 9


def test_features_of_the_users_own_rule_out_no_match_between_sessions(cli, week):
    """The tracker whitens them for each recording, so the same person's differ."""
    views = np.zeros(len(rig.people()), PERSON_VIEW)
    views["frame"], views["id"] = rig.people()["frame"], rig.people()["id"]
    days = [week / "monday", week / "tuesday"]
    for seed, day in enumerate(days):
        descriptors = np.random.default_rng(seed).normal(size=(6, DESCRIPTOR_LENGTH + 24))[views["id"]]
        descriptors[:, :DESCRIPTOR_LENGTH] = np.nan
        rig.annotate(day, views=(views, descriptors.astype(np.float16)))
    assert len(cli("match", *days, "--json").json["matches"]) == 9
    takes = Takes(week, [ReviewState(day) for day in (*days, week / "wednesday")])  # the last has only colour bands
    assert takes.propose(takes.views()).log_odds == pytest.approx([0] * 3)
    for state in takes.states:
        state.close()


def test_reid_does_not_train_on_a_tested_person_who_came_back_under_another_id(cli, session, out):
    people = rig.people()
    people["id"][(people["id"] == 5) & (people["frame"] < 10)] = 3
    dress(session, {1: 1, 2: 2, 3: 3, 5: 3}, people)
    outcome = cli("export", session, "--out", out, "--format", "reid", "--every", 4, "--val-share", 0.25)
    assert {int(path.name[:4]) for path in out.glob("*/*/bounding_box_train/*")} == {1, 2}
    assert "ids 3" in outcome.err


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "reid"])
def test_with_test_labels_withheld_nothing_public_depends_on_them(cli, week, tmp_path, format):
    def export(name):
        options = "--test-session", "tuesday", "--val-share", 0, "--every", 10, "--camera", "left", "--format", format
        public, private = tmp_path / name / "public", tmp_path / name / "private"
        cli("export", week / "monday", week / "tuesday", "--out", public, "--withhold", private, *options)
        return [
            {path.relative_to(top).as_posix(): path.read_bytes() for path in top.rglob("[!.]*.*") if path.is_file()}
            for top in (public, private)
        ]

    public, private = export("first")
    cli("edit", week / "tuesday", "delete", 2, "--from", 10, "--to", 10)
    public_after, private_after = export("second")
    changed = {name for name in private if private[name] != private_after[name]} - {"card.json", "README.md"}
    assert changed and {name for name in public if public[name] != public_after[name]} == {"card.json", "README.md"}
    assert [each["boxes"] > 0 for each in json.loads(public["card.json"])["sequences"]] == [True, False]
    assert any("test" in name and name[-3:] in ("jpg", "png") for name in public)
    assert not any(name.endswith(".jpg") for name in private)


def test_an_export_that_withheld_its_test_labels_is_not_repeated_or_replaced_with_them(cli, week, out, tmp_path):
    days, options = (week / "monday", week / "tuesday"), ("--test-session", "tuesday", "--no-images")
    cli("export", *days, "--out", out, "--withhold", tmp_path / "key", *options)
    again = "--config", out / "settings.yaml", "--out", tmp_path / "again"
    for arguments in (again, ("--out", out, *options)):
        assert "withholds its test labels" in cli("export", *days, *arguments, status=1).err
    cli("export", *days, *again, "--withhold", tmp_path / "key")
    assert not list(tmp_path.glob("again/MOT17-test/*/gt")) and not list(out.glob("MOT17-test/*/gt"))


def test_a_session_of_new_people_spares_whoever_was_matched(cli, dressed):
    cli("match", dressed, "--same", "tuesday:2", "wednesday:5")
    assert "Not new: wednesday:5" in cli("match", dressed, "--new", "tuesday", "--new", "wednesday").err
    assert 5 not in open_takes([dressed / "wednesday"])[0].cast.newcomers()


def test_withheld_labels_cannot_go_into_the_public_folder_and_need_a_test(cli, original, out, tmp_path):
    assert "would be published" in cli("export", original, "--out", out, "--withhold", out / "key", status=1).err
    assert "no test labels" in cli("export", original, "--out", out, "--withhold", tmp_path / "key", status=1).err
    assert not list(tmp_path.iterdir())


def test_the_public_card_counts_someone_who_is_also_in_the_withheld_test(cli, week, tmp_path):
    cli("match", week, "--same", "monday:1", "tuesday:2")
    options = "--test-session", "tuesday", "--no-images", "--withhold", tmp_path / "private", "--json"
    assert cli("export", week, "--out", tmp_path / "public", *options).json["people_in_several_splits"] == 1


def test_a_split_by_environment_needs_each_session_to_name_its_own(cli, original, out):
    said = cli("export", original, "--out", out, "--split-by", "environment", "--val-share", 0.5, status=1).err
    assert "needs `environment:`" in said
