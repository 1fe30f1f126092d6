import logging

from mmptrack.session.problems import Problem, Severity, summarise, warn


def test_problems_that_make_no_label_wrong_are_told_last_together_and_worst_first(cli, monkeypatch, tmp_path):
    def command(*_, **__):
        for name, size in (("a", 1), ("b", 2), ("a", 1)):
            warn([Problem(Severity.MINOR, f"{name} dropped some", "Never mind.", size)])
        warn([Problem(Severity.LOST, "c stops", "Plug it in.")])
        warn([Problem(Severity.LOST, "f stops", "Plug it in."), Problem(Severity.WRONG, "d is late", "Shift it.")])
        logging.getLogger("mmptrack").warning("%s was moved.", "e")
        raise SystemExit

    monkeypatch.setattr("mmptrack.session.session.open_session", command)
    assert cli("inspect", tmp_path).err.splitlines() == [
        "Warning: d is late. Shift it.",
        "Warning: e was moved.",
        "Warning: c stops; f stops. Plug it in.",
        "Warning: b dropped some; a dropped some. Never mind.",
    ]


def test_of_many_problems_only_those_with_a_size_are_cut_to_the_worst():
    [ranked] = summarise(Problem(Severity.LOST, name, "", size) for size, name in enumerate("abcdefg", 1))
    [unranked] = summarise(Problem(Severity.LOST, name, "") for name in "abcdefg")
    assert ranked.fact.startswith("g; f; e; d; and 3 more") and unranked.fact == "a; b; c; d; e; f; g"
