"""A result stands alone, and no label is ever paired with another picture."""

import os
import shutil

import numpy as np
import pytest
import yaml

from mmptrack import api
from mmptrack.review.state import ReviewState
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate

LABEL_FORMATS = ["mot", "mmptrack", "wildtrack", "aicity", "coco", "yolo", "cvat"]


def contents(folder, pattern="*"):
    paths = (path for path in folder.rglob(pattern) if path.is_file() and path.name[0] != ".")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def describe(take, change):
    description = yaml.safe_load((take / "session.yaml").read_text())
    change(description["cameras"])
    (take / "session.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


def keep_pictures(take, camera, order):
    """Picture n becomes what picture order[n] was."""
    for kind in ("depth", "color"):
        paths = sorted((take / camera / kind).iterdir())
        pictures = [path.read_bytes() for path in paths]
        list(map(os.unlink, paths))
        for number, old in enumerate(order):
            paths[0].with_stem(f"{number:06}").write_bytes(pictures[old])
    np.savetxt(take / camera / "times.txt", np.arange(len(order)) / 8)


def archive(take):
    for camera in ("cam0", "cam1"):
        shutil.rmtree(take / camera)


@pytest.mark.parametrize("with_description", [True, False])
def test_all_but_pictures_works_with_the_recordings_archived(take, cli, tmp_path, with_description):
    def everything(folder, out):
        cli("edit", folder, "swap", 1, 2, "--frame", 20)
        cli("edit", folder, "place", 3, "--frame", 10, "--at", 1, 1)
        cli("edit", folder, "name", 1, "Ann")
        assert api.read_annotations(folder).names == {1: "Ann"}
        for format in LABEL_FORMATS:
            assert "Warning" not in cli("export", folder, "--format", format, "--no-images", "--out", out / format).err
        return cli("evaluate", folder, "--json").json, contents(folder / "annotations", "*.csv"), contents(out)

    if not with_description:  # only session.yaml names an environment
        (take / "session.yaml").write_text((take / "session.yaml").read_text().replace("environment: lobby\n", ""))
    expected = everything(shutil.copytree(take, tmp_path / "whole" / "take"), tmp_path / "a")
    archive(take)
    if not with_description:
        (take / "session.yaml").unlink()
    assert everything(take, tmp_path / "b") == expected
    for command in ("export", "render"):
        assert "its recordings cannot be opened. Restore them" in cli(command, take, status=1).err


def test_review_goes_on_without_the_pictures_of_a_changed_camera(take, caplog):
    keep_pictures(take, "cam1", [*range(8, 40), *range(8)])
    frames = ReviewState(take).view().run.frame_source
    assert [bool(frames.jpeg(camera, 5, 100)) for camera in frames.cameras.values()] == [True, False]
    assert "The recording of cam1 has changed" in caplog.text


def swap_cameras(cameras):
    cameras["cam0"], cameras["cam1"] = cameras["cam1"], cameras["cam0"]


CHANGES = {
    "pictures arrive before the first": lambda take: keep_pictures(take, "cam0", [*range(32, 40), *range(40)]),
    "the last are removed": lambda take: keep_pictures(take, "cam0", range(30)),
    "two change places": lambda take: keep_pictures(take, "cam0", [0, 2, 1, *range(3, 40)]),
    "one is replaced": lambda take: keep_pictures(take, "cam0", [0, 9, *range(2, 40)]),
    "the cameras are swapped": lambda take: describe(take, swap_cameras),
    "a camera is renamed": lambda take: describe(take, lambda cameras: cameras.update(door=cameras.pop("cam0"))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_recording_gives_no_pictures_but_is_still_edited(take, cli, tmp_path, change):
    whole = shutil.copytree(take, tmp_path / "whole")
    CHANGES[change](take)
    for command in (["export"], ["export", "--format", "wildtrack", "--every", 1], ["render"]):
        assert "The recording of cam0 has changed since it was annotated" in cli(*command, take, status=1).err
    assert not list(take.glob("export/*")) and not list(take.glob("*.mp4"))
    for folder in (take, whole):
        cli("edit", folder, "swap", 1, 2, "--frame", 20)
        cli("edit", folder, "delete", 3, "--from", 35)
    assert contents(take / "annotations", "*.csv") == contents(whole / "annotations", "*.csv")


@pytest.mark.parametrize(
    "change",
    [
        lambda cameras: cameras["cam1"].update(time_offset_s=1.0),
        lambda cameras: cameras["cam1"]["color_intrinsics"].update(fx=500),
    ],
    ids=["time offset", "lens"],
)
def test_labels_keep_their_pictures_and_lenses_when_session_yaml_changes(take, cli, tmp_path, change):
    whole = shutil.copytree(take, tmp_path / "whole" / "take")
    describe(take, change)
    for folder in (whole, take):
        said = cli("edit", folder, "delete", 2).err
        cli("export", folder)
    assert "session.yaml" in said and "annotate again" in said
    assert contents(take / "export") == contents(whole / "export")


def test_pictures_that_were_moved_renamed_or_continued_are_still_the_same(take, cli, tmp_path):
    cli("export", take, "--out", tmp_path / "before")
    keep_pictures(take, "cam0", [*range(40), 3, 4])
    (take / "cam1" / "color").rename(tmp_path / "elsewhere")
    describe(take, lambda cameras: cameras["cam1"].update(color=str(tmp_path / "elsewhere")))
    assert "Warning" not in cli("export", take, "--out", tmp_path / "after").err
    assert contents(tmp_path / "after") == contents(tmp_path / "before")


def test_labels_alone_say_that_their_indices_are_of_the_old_recording(take, cli):
    CHANGES["pictures arrive before the first"](take)
    assert "counts the pictures as they were" in cli("export", take, "--no-images").err


def test_another_take_in_place_of_a_kinect_file_is_refused(tmp_path, cli):
    first, second = (
        simulate(
            tmp_path / str(seed), SimulationSettings(seed=seed, duration_s=0.4, cameras=1, sensor="NFOV_2X2BINNED")
        )
        for seed in (1, 2)
    )
    cli("annotate", first)
    cli("export", first)
    shutil.copyfile(second / "cam0.mkv", first / "cam0.mkv")
    assert "picture 0 is not the one that was labelled" in cli("export", first, status=1).err


def test_training_refuses_labels_whose_frames_have_other_pictures_now(take):
    pytest.importorskip("torch")
    from mmptrack.training.depth.corrected import corrected_examples

    describe(take, lambda cameras: cameras["cam1"].update(time_offset_s=1.0))
    with pytest.raises(api.MmptrackError, match="have changed since it was annotated"):
        corrected_examples(take, 2, np.random.default_rng(0))


def test_one_frame_of_eight_real_cameras_makes_a_small_result(real_session):
    folder = api.annotate(real_session("kinect-ring-1"))
    assert sum(map(len, contents(folder).values())) < 2e6
