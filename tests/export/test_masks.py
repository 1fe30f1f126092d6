import json
import shutil
from collections import defaultdict
from itertools import count

import av
import cv2
import numpy as np
import polars as pl
import pytest

from mmptrack.export.export import export
from mmptrack.export.mask_codes import decode, encode
from mmptrack.labelling.mask_pixels import Mask
from mmptrack.pipeline.annotate import annotate
from mmptrack.session.camera import placeholder_lens
from mmptrack.settings import Settings, load_settings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate, true_masks

ROOM = {"room": "bare", "people": 3, "duration_s": 3, "fps": 5, "seed": 5, "sensor": "structured-light", "cameras": 2}
EVERY = 7
FRAMES = range(0, 15, EVERY)
CAMERAS = ["cam0", "cam1", "cam2"]  # the last has no depth


def annotated(folder, **options):
    annotate(simulate(folder, SimulationSettings(**ROOM | options)), Settings())
    return folder


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """Never to be changed."""
    return annotated(tmp_path_factory.mktemp("masks") / "take", color_only_cameras=1)


@pytest.fixture
def copy(take, tmp_path):
    return shutil.copytree(take, tmp_path / "take")


@pytest.fixture
def exported(tmp_path):
    numbers = count()
    return lambda *arguments, **options: _exported(tmp_path / f"out{next(numbers)}", *arguments, **options)


def _exported(out, session, format="coco", **options):
    options = {"format": format, "masks": True, "every": EVERY, "val_share": 0, **options}
    return export(session, out, load_settings(export=options)).folder


@pytest.fixture(scope="module")
def coco(take, tmp_path_factory):
    return _exported(tmp_path_factory.mktemp("coco") / "out", take)


def whole(code, height, width):
    picture, mask = np.zeros((height, width), bool), decode(code, placeholder_lens(width, height))
    picture[mask.window] = mask.pixels
    return picture


def people_of(folder):
    """By camera and frame, the annotations of people, each with its `pixels`."""
    data, found = json.loads((folder / "annotations" / "instances_train.json").read_text()), defaultdict(list)
    for each in data["annotations"]:
        image, code = data["images"][each["image_id"] - 1], each["segmentation"]
        if each["track_id"] >= 0:
            key = image["file_name"].split("/")[0].split("-")[-1], image["frame_id"] * EVERY
            found[key].append(each | {"pixels": whole(code["counts"], *code["size"])})
    return found


def mean_iou(session, people, cameras):
    """Of everyone who shows 2,000 pixels or more."""
    ious = []
    for frame, truth in zip(FRAMES, true_masks(session, FRAMES), strict=True):
        for camera in cameras:
            for id in np.flatnonzero(np.bincount(truth[camera].ravel()) >= 2000)[1:]:
                masks = [each["pixels"] for each in people[camera, frame]]
                true = (
                    cv2.resize(np.float32(truth[camera] == id), masks[0].shape[::-1], None, 0, 0, cv2.INTER_AREA) > 0.5
                )
                ious.append(max((true & mask).sum() / (true | mask).sum() for mask in masks))
    assert len(ious) >= 3
    return np.mean(ious)


def summary(mask):
    rows, columns = mask.nonzero()
    return [len(rows), rows.sum(), columns.sum()]


@pytest.mark.parametrize("camera", CAMERAS)
def test_masks_are_the_true_ones_with_and_without_depth_of_their_own(take, coco, camera):
    assert mean_iou(take, people_of(coco), [camera]) >= 0.85


def test_a_camera_without_colour_has_masks_in_its_depth_picture(exported, tmp_path):
    session = annotated(tmp_path / "dark", color="OFF", sensor="NFOV_UNBINNED")
    assert mean_iou(session, people_of(exported(session)), CAMERAS[:2]) >= 0.85


def test_masks_follow_the_scale_and_the_kind_of_box(take, exported):
    people = people_of(exported(take, scale=0.45, boxes="visible", images=False))
    assert people["cam0", 0][0]["pixels"].shape == (216, 288)
    assert mean_iou(take, people, CAMERAS) >= 0.85


def test_each_pixel_has_one_person_at_most_and_a_mask_lies_in_its_box(coco):
    for people in people_of(coco).values():
        assert sum(each["pixels"].astype(int) for each in people).max() <= 1
        for each in people:
            (left, top, width, height), (rows, columns) = each["bbox"], each["pixels"].nonzero()
            assert each["area"] == len(rows)
            assert len(rows) or each["iscrowd"]
            assert (np.abs(columns + 0.5 - left - width / 2) <= width / 2 + 0.52).all()
            assert (np.abs(rows + 0.5 - top - height / 2) <= height / 2 + 0.52).all()


def test_pycocotools_reads_the_masks_and_the_ignore_regions(coco, readers):
    path = coco / "annotations" / "instances_train.json"
    masks, precision = readers("coco_masks", path)
    codes = [each["segmentation"] for each in json.loads(path.read_text())["annotations"]]
    assert masks == [summary(whole(code["counts"], *code["size"])) for code in codes]
    assert precision == pytest.approx(1)


def test_polygons_end_where_the_grey_begins(take, exported, readers):
    out = exported(take, "yolo", cameras=["cam0"])
    grey = cv2.imread(str(out / "unlabelled/take-cam0.png"), 0) > 0
    masks = [mask for masks in readers("supervision_masks", out, "train").values() for mask in masks]
    assert masks and all(grey[rows, columns].mean() < 0.05 for rows, columns in masks)


def test_supervision_reads_the_yolo_polygons_as_the_same_masks(take, coco, exported, readers):
    found = readers("supervision_masks", exported(take, "yolo", grey_unlabelled=False), "train")
    expected = {
        f"take-{camera}_{frame // EVERY:06d}": [each["pixels"] for each in people if not each["iscrowd"]]
        for (camera, frame), people in people_of(coco).items()
    }
    assert set(found) == {name for name, masks in expected.items() if masks}
    for name, masks in found.items():
        for (rows, columns), pixels in zip(masks, expected[name], strict=True):
            extra = np.zeros(pixels.shape, np.uint8)
            extra[rows, columns] = ~pixels[rows, columns]
            assert pixels[rows, columns].sum() == pixels.sum()
            assert not cv2.erode(extra, np.ones((3, 3))).any()  # only the lines that join its parts


def test_trackeval_finds_the_true_masks_in_mots_and_ignores_hidden_people(take, exported, readers, tmp_path):
    data, lens = tmp_path / "trackers" / "MOTS-train" / "truth" / "data", placeholder_lens(640, 480)
    data.mkdir(parents=True)
    truths = list(true_masks(take, FRAMES))
    for camera in CAMERAS:
        lines = [
            f"{frame} {2000 + id} 2 480 640 {encode(Mask(0, 0, truth[camera] == id), lens)}\n"
            for frame, truth in enumerate(truths, 1)
            for id in np.flatnonzero(np.bincount(truth[camera].ravel()) >= 400)[1:]
        ]
        (data / f"take-{camera}.txt").write_text("".join(lines))
    usual, strict = (
        readers("trackeval_scores", exported(take, "mots", masks=None, **options), data.parents[2], "MOTSChallenge")
        for options in ({}, {"min_visibility": 0.9})
    )
    usual, strict = usual["COMBINED_SEQ"], strict["COMBINED_SEQ"]
    assert min(usual["MOTA"], usual["MOTP"]) >= 0.85
    assert 0 < strict["CLR_TP"] < usual["CLR_TP"]
    assert strict["CLR_FP"] <= usual["CLR_FP"]


def test_masks_follow_edits(cli, copy, coco, exported):
    before = people_of(coco)
    gone, kept = sorted(before["cam0", 0], key=lambda each: -each["area"])[:2]
    cli("edit", copy, "delete", gone["track_id"])
    after = {each["track_id"]: each["pixels"] for each in people_of(exported(copy))["cam0", 0]}
    assert gone["track_id"] not in after
    assert (sum(after.values()) & gone["pixels"]).sum() < 0.05 * gone["area"]
    assert (after[kept["track_id"]] & kept["pixels"]).sum() > 0.9 * kept["area"]


def test_a_changed_depth_picture_is_refused_for_masks_alone(cli, copy):
    first, *_, last = sorted((copy / "cam1" / "depth").iterdir())
    shutil.copy(last, first)
    cli("export", copy, "--format", "coco", "--no-images")
    assert "cam1 has changed since it was annotated: in its depth" in " ".join(
        cli("export", copy, "--format", "coco", "--masks", "--camera", "cam0", status=1).err.split()
    )


def test_a_damaged_picture_loses_its_labels_and_damaged_depth_does_not(copy, coco, exported):
    for path in (min((copy / "cam0" / "color").iterdir()), min((copy / "cam1" / "depth").iterdir())):
        path.write_bytes(path.read_bytes()[:200])
    people = people_of(exported(copy, images=False))
    assert set(people) == set(people_of(coco)) - {("cam0", 0)}
    assert mean_iou(copy, people, ["cam1"]) >= 0.8


def test_frozen_depth_is_no_evidence_of_where_people_are(copy, exported):
    _, stuck, *later = sorted((copy / "cam0" / "depth").iterdir())
    for path in later:
        shutil.copy(stuck, path)
    annotate(copy, Settings())
    (truth,), people = true_masks(copy, [14]), people_of(exported(copy))["cam0", 14]
    assert people
    for each in people:
        true = truth["cam0"] == np.bincount(truth["cam0"][each["pixels"]], minlength=1).argmax()
        assert (true & each["pixels"]).sum() / (
            true | each["pixels"]
        ).sum() >= 0.7  # one other camera is all that is left


def test_tables_that_were_edited_by_hand_are_refused(cli, copy):
    path = copy / "annotations" / "boxes" / "cam0.csv"
    pl.read_csv(path)[1:].write_csv(path)
    assert "masks" in cli("export", copy, "--format", "mots", status=1).err


@pytest.mark.parametrize(("format", "option"), [("mot", "--masks"), ("cvat", "--masks"), ("mots", "--no-masks")])
def test_a_format_that_cannot_do_as_asked_refuses(cli, session, format, option):
    assert f"Leave out {option}" in " ".join(cli("export", session, "--format", format, option, status=1).err.split())
    assert not (session / "export").exists()


def test_render_tints_the_people(cli, take, coco, tmp_path):
    def first_frame(*options):
        cli("render", take, "--out", tmp_path / "video.mp4", "--end", 0.1, *options)
        with av.open(tmp_path / "video.mp4") as video:
            return next(video.decode()).to_ndarray(format="rgb24").astype(int)

    plain, tinted = first_frame(), first_frame("--masks")
    areas = sum(each["area"] for camera in CAMERAS for each in people_of(coco)[camera, 0])
    tile_scale = (1600 * 0.68 / 2 / 640) ** 2
    assert (np.abs(plain - tinted).max(axis=2) > 20).sum() == pytest.approx(areas * tile_scale, rel=0.2)
