import logging

from mmptrack.session.problems import Problem, Severity, warn


def test_minor_problems_are_told_together_after_all_other_warnings(cli, monkeypatch, tmp_path):
    def command(*_, **__):
        for name, size in (("a", 1), ("b", 2), ("a", 1)):
            warn([Problem(Severity.MINOR, f"{name} dropped some", "Never mind.", size)])
        warn([Problem(Severity.LOST, "c stops", "Plug it in."), Problem(Severity.WRONG, "d is late", "Shift it.")])
        logging.getLogger("mmptrack").warning("%s was moved.", "e")
        raise SystemExit

    monkeypatch.setattr("mmptrack.session.session.open_session", command)
    assert cli("inspect", tmp_path).err.splitlines() == [
        "Warning: d is late. Shift it.",
        "Warning: c stops. Plug it in.",
        "Warning: e was moved.",
        "Warning: b dropped some; a dropped some. Never mind.",
    ]
