"""Every command of docs/benchmark.md, in order."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_four_takes_in_two_rooms_become_a_benchmark_that_scores_a_tracker_without_them(cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "benchmark.md").read_text(encoding="utf-8"), re.DOTALL)
    for program, *arguments in map(shlex.split, "".join(blocks).splitlines()):
        if program == "rm":
            shutil.rmtree(arguments[-1])
        elif program == "python":
            runpy.run_path(ROOT / arguments[0])["main"](*map(Path, arguments[1:]))
        else:
            cli(*arguments)

    assert not Path("takes").exists() and "lobby" in Path("statistics.html").read_text(encoding="utf-8")
    assert not list(Path("public").glob("MOT17-test/*/gt")) and "CC BY 4.0" in Path("public/README.md").read_text()
    public, private = (cli("evaluate", each, "--results", "results", "--json").json for each in ("public", "private"))
    assert public["splits"] == {"train": private["splits"]["train"]}
    test = private["splits"]["test"]
    assert list(test["environments"]) == ["lobby", "cafe"] and not private["missing"]
    assert all(5 < test[view]["hota"] < 90 for view in ("floor", "images"))
