"""Through both interfaces: one message with its remedy, and never a traceback."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import yaml

from mmptrack import api
from mmptrack.files import replacing
from mmptrack.pipeline import observe
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


def run(*arguments, **environment):
    command = [sys.executable, "-m", "mmptrack", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.parametrize("name", ["raw/span-0/cam0.png", "raw/people.npy", "raw/pictures.npy"])
def test_annotations_that_were_copied_in_part_are_named_as_damaged(take, cli, name):
    cli("annotate", take, "--end", 1)
    os.truncate(take / "annotations" / name, 10)
    assert "is damaged. Run `mmptrack annotate` again" in cli("render", take, status=1).err


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "No space left on device. Free some space"),
        (PermissionError(errno.EACCES, "Permission denied", "x"), "x: Permission denied. Change its permissions"),
        (MemoryError(), "Out of memory. Use fewer --workers"),
        (UnicodeEncodeError("ascii", "café", 3, 4, ""), "'café' cannot be written in ascii.*PYTHONUTF8"),
    ],
)
def test_what_the_system_refuses_comes_with_a_remedy(take, cli, monkeypatch, fault, words):
    def fail(*_):
        raise fault

    monkeypatch.setattr(observe, "save_chunk", fail)
    with pytest.raises(api.MmptrackError, match=words) as raised:
        api.annotate(take, end_s=0.2)
    assert str(raised.value) in cli("annotate", take, "--end", 0.2, status=1).err


@pytest.mark.parametrize("write", [Path.touch, av.open])
def test_a_failed_write_names_the_file_and_not_its_scratch_copy(tmp_path, write):
    with pytest.raises(FileNotFoundError) as raised, replacing(tmp_path / "gone" / "out.mp4") as scratch:
        write(scratch)
    assert raised.value.filename == str(tmp_path / "gone" / "out.mp4")


@pytest.mark.parametrize("command", [["simulate"], ["render", "--out"], ["export", "--out"], ["train", "--out"]])
def test_a_place_that_cannot_be_written_is_refused_before_the_work(take, cli, monkeypatch, command):
    def refuse(**_):
        raise PermissionError(errno.EACCES, "Permission denied")

    if "train" in command:
        pytest.importorskip("torch")
    cli("annotate", take, "--end", 0.2)
    monkeypatch.chdir(take)
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # root may write anywhere
    assert f"Cannot write in {take}: Permission denied. " in cli(*command, "new.mp4", status=1).err


@pytest.mark.parametrize("command", [["markers", "out.pdf"], ["cloud", "--out", "out.ply"]])
def test_a_file_that_does_not_fit_on_the_disk_is_an_error_and_is_absent(take, cli, monkeypatch, command):
    resource = pytest.importorskip("resource")
    pytest.importorskip("open3d", exc_type=ImportError)
    monkeypatch.chdir(take)
    cli(*command)
    size, limits = Path(command[-1]).stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    Path(command[-1]).unlink()
    resource.setrlimit(resource.RLIMIT_FSIZE, (size - 100, limits[1]))
    try:
        outcome = cli(*command, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert command[-1] in outcome.err and not list(take.glob("*out.*"))


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs a file without an end")
def test_a_file_without_an_end_is_refused(take, cli):
    assert "larger than the limit" in cli("annotate", take, "--config", "/dev/zero", status=1).err


def test_letter_case_changes_nothing_in_names_of_files_or_in_choices(take, cli):
    cli("annotate", take, "--end", 1)
    expected = cli("evaluate", take, "--json").json
    (take.parent / "calibration.json").write_text("that of another rig")
    for name in (
        "calibration.json",
        "truth/calibration.json",
        "truth/tracks.csv",
        "truth/boxes/cam0.csv",
        "truth/boxes",
    ):
        (take / name).rename((take / name).with_name(Path(name).name.upper()))
    (take / "c.yaml").write_text("boxes: {volume: Body}\nevaluation: {boxes: FULL}")
    cli("annotate", take, "--end", 1, "--config", take / "c.yaml")
    assert cli("evaluate", take, "--json", "--config", take / "c.yaml").json == expected
    assert cli("export", take, "--format", "MOT", "--no-images", "--json").json["settings"]["format"] == "mot"


def test_a_name_that_the_output_cannot_hold_is_escaped(take):
    description = yaml.safe_load((take / "session.yaml").read_text())
    description["cameras"]["東"] = description["cameras"].pop("cam1")
    (take / "session.yaml").write_text(json.dumps(description))
    assert "\\u6771: subordinate" in run("inspect", take, "--quick", PYTHONIOENCODING="cp1252").stdout


def test_one_wrong_time_is_named_and_costs_no_work(tmp_path, cli):
    settings = SimulationSettings(duration_s=2, people=1, cameras=1, sensor="NFOV_2X2BINNED", format="folders")
    take = simulate(tmp_path / "take", settings)
    times = (take / "cam0" / "times.txt").read_text().split()
    (take / "cam0" / "times.txt").write_text("\n".join([*times[:-1], "5000"]))
    outcome = cli("annotate", take, "--json")
    assert "cam0 has no depth for 4,998 s after its picture 28" in outcome.err
    assert outcome.json["sessions"][0]["frames_detected"] <= 100
    assert api.read_annotations(take).frames["source_index"].to_list() == list(range(30))


def test_kernels_run_where_they_cannot_be_cached():
    code = (
        "from numba.core.caching import CacheImpl; CacheImpl._locator_classes = [];"
        "from mmptrack.geometry.lens import Lens; print(*Lens(8, 8, 10, 10, 4, 4).project([1, 0, 1]))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "14.0 4.0\n"


def test_saturated_depth_is_lost_depth_and_no_fault_of_the_pose(tmp_path, cli):
    settings = SimulationSettings(seed=4, duration_s=4, fps=4, cameras=1, sensor="NFOV_2X2BINNED", format="folders")
    take = simulate(tmp_path / "take", settings)
    for path in sorted(take.glob("cam0/depth/*.png"))[6:11]:
        cv2.imwrite(str(path), np.full((288, 320), 65535, np.uint16))
    assert "cam0 lost all its depth from 1.5 to 2.8 s" in cli("annotate", take).err
