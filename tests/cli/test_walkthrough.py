"""The commands of the manual's walkthroughs, in order. Those in `console` blocks need a device or a browser."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from mmptrack.session.session import open_session

ROOT = Path(__file__).parents[2]


def blocks_of(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def shell(cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)

    def run(*blocks):
        for program, *arguments in map(shlex.split, "".join(blocks).splitlines()):
            if program == "mmptrack":
                cli(*arguments)
            elif program == "cd":
                monkeypatch.chdir(*arguments)
            elif program == "python":
                runpy.run_path(ROOT / arguments[0])["main"](*map(Path, arguments[1:]))
            else:
                subprocess.run([program, *arguments], check=True)

    return run


def test_three_kinects_become_a_data_set(shell, cli):
    shell(*blocks_of("kinect.md"))
    assert Path("calibration.html").exists() and len(list(Path("export/mot").glob("MOT17-train/*/gt/gt.txt"))) == 3
    assert cli("evaluate", "data/take", "--json").json["floor"]["mota"] >= 95


def test_the_mixed_rig_starts_without_poses_or_the_videos_intrinsics(shell):
    """Only its first step, shortened: calibrating from people needs half a minute of them."""
    shell(blocks_of("realsense.md")[0].replace("--duration 30", "--duration 0.4"))
    cameras = open_session(Path("walk")).cameras.values()
    assert [camera.lens_known for camera in cameras] == [True, True, True, False]
    assert not Path("walk/calibration.json").exists()


def test_four_takes_in_two_rooms_become_a_benchmark_that_scores_a_tracker_without_them(shell, cli):
    shell(*blocks_of("benchmark.md"))
    assert not Path("takes").exists() and "lobby" in Path("statistics.html").read_text(encoding="utf-8")
    assert not list(Path("public").glob("MOT17-test/*/gt")) and "CC BY 4.0" in Path("public/README.md").read_text()
    public, private = (cli("evaluate", each, "--results", "results", "--json").json for each in ("public", "private"))
    assert public["splits"] == {"train": private["splits"]["train"]}
    test = private["splits"]["test"]
    assert list(test["environments"]) == ["lobby", "cafe"] and not private["missing"]
    assert all(5 < test[view]["hota"] < 90 for view in ("floor", "images"))
