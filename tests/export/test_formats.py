"""Each export is loaded by its real reader, which must find the stored boxes and ids."""

import json

import cv2
import numpy as np
import polars as pl
import pytest
from export import rig

from mmptrack.export.export import FORMATS, export
from mmptrack.settings import load_settings

EDGES = ["left", "top", "right", "bottom"]


def exported(session, out, format, **options):
    return export(session, out, load_settings(export={"format": format, **options})).folder


def expected(session, camera, origin, hidden=False):
    """{(frame, id): edges} of the people who are hidden, or of those who are not."""
    boxes = rig.stored_boxes(session, camera).filter((pl.col("visibility") < 0.25) == hidden)
    return {
        (frame, id): pytest.approx(np.add(edges, origin), abs=0.02)
        for frame, id, *edges in boxes["frame", "id", *EDGES].rows()
    }


def test_the_rig_has_hidden_people_and_dropped_frames_to_test_with(original):
    assert len(expected(original, "right", 0, hidden=True)) > 5
    assert len(expected(original, "right", 0)) > 10
    assert not {frame for frame, _ in expected(original, "right", 0)} & set(rig.DROPPED)


@pytest.mark.parametrize("camera", ["left", "right"])
def test_datumaro_finds_the_boxes_ids_and_pictures_of_mot(original, readers, tmp_path, camera):
    out = exported(original, tmp_path / "out", "mot")
    items = readers("datumaro_items", out / "MOT17-train" / f"monday-{camera}", "mot_seq")
    assert [item["shape"] for item in items] == [[240, 320, 3]] * rig.FRAMES
    for hidden in (False, True):
        found = {
            (int(item["id"]) - 1, a["track_id"]): a["points"]
            for item in items
            for a in item["annotations"]
            if a["ignored"] == hidden
        }
        assert found == expected(original, camera, 1, hidden)


@pytest.mark.parametrize("least_visibility", [0, 0.25])
def test_trackeval_is_content_whether_or_not_a_tracker_follows_hidden_people(
    original, readers, tmp_path, least_visibility
):
    out = exported(original, tmp_path / "out", "mot")
    data = tmp_path / "trackers" / "MOT17-train" / "mine" / "data"
    data.mkdir(parents=True)
    for camera in rig.POSES:
        boxes = rig.stored_boxes(original, camera).filter(pl.col("visibility") >= least_visibility)
        sizes = pl.col("right") - pl.col("left"), pl.col("bottom") - pl.col("top")
        rows = boxes.select(pl.col("frame") + 1, "id", pl.col("left", "top") + 1, *sizes, score=1)
        rows.write_csv(data / f"monday-{camera}.txt", include_header=False)
    scores = readers("trackeval_scores", out, tmp_path / "trackers")["COMBINED_SEQ"]
    assert scores["CLR_TP"] == sum(len(expected(original, camera, 0)) for camera in rig.POSES)
    assert (scores["MOTA"], scores["IDF1"], scores["MOTP"]) == pytest.approx((1, 1, 1), abs=1e-3)


def test_a_hidden_person_right_behind_a_visible_one_is_no_distractor(session, tmp_path):
    path = session / "annotations" / "boxes" / "left.csv"
    boxes = pl.DataFrame({"frame": 0, "id": [1, 2, 5], "left": [100, 103, 130], "visibility": [1.0, 0.1, 0.1]})
    boxes.with_columns(top=50, right=pl.col("left") + 40, bottom=150).write_csv(path)
    rows = np.loadtxt(
        exported(session, tmp_path / "out", "mot", images=False) / "MOT17-train/monday-left/gt/gt.txt", delimiter=","
    )
    assert rows[:, 6:8].tolist() == [[1, 1], [0, 1], [0, 8]]


def test_datumaro_finds_the_boxes_ids_and_pictures_of_coco(original, readers, tmp_path):
    items = readers("datumaro_items", exported(original, tmp_path / "out", "coco"), "coco_instances")
    assert [item["shape"] for item in items] == [[240, 320, 3]] * 3 * rig.FRAMES
    for camera in rig.POSES:
        own = [
            (int(item["id"][-6:]), a)
            for item in items
            if item["id"].startswith(f"monday-{camera}/")
            for a in item["annotations"]
        ]
        for hidden in (False, True):
            found = {
                (frame, a["track_id"]): a["points"] for frame, a in own if a["is_crowd"] == hidden and a["track_id"] > 0
            }
            assert found == expected(original, camera, 0.5, hidden)


def test_pycocotools_excuses_detections_of_hidden_people_and_in_an_excluded_zone(session, readers, tmp_path):
    def precision(out):
        path = exported(session, tmp_path / out, "coco", images=False) / "annotations" / "instances_train.json"
        images = {image["file_name"]: image["id"] for image in json.loads(path.read_text())["images"]}
        (u, top), (_, bottom) = rig.pixels("left", [[-1, 2, 1.7], [-1, 2, 0]])
        rows = [("left", 0, u - 10, top, u + 10, bottom, 0.9)]
        rows += [
            (camera, frame, *np.add(edges, 0.5), 0.5)
            for camera in rig.POSES
            for frame, *edges in rig.stored_boxes(session, camera)["frame", *EDGES].rows()
        ]
        detections = [
            {
                "image_id": images[f"monday-{camera}/{frame:06d}.jpg"],
                "category_id": 1,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "score": score,
            }
            for camera, frame, x0, y0, x1, y1, score in rows
        ]
        return readers("coco_precision", path, detections)

    assert 0.98 < precision("without") < 0.999
    rig.exclude_zone(session, [[-1.6, 1.4], [-0.4, 1.4], [-0.4, 2.6], [-1.6, 2.6]])
    assert precision("with") == pytest.approx(1)


@pytest.mark.parametrize("first", [0, 1])
def test_coco_videos_are_gapless_chains_with_instances_of_their_own(original, tmp_path, first):
    out = exported(original, tmp_path / "out", "coco", images=False, coco_first_frame=first)
    coco = json.loads((out / "annotations" / "instances_train.json").read_text())
    for video in coco["videos"]:
        images = [image for image in coco["images"] if image["video_id"] == video["id"]]
        ids = [image["id"] for image in images]
        assert [image["frame_id"] for image in images] == list(range(first, first + rig.FRAMES))
        assert [(image["prev_image_id"], image["next_image_id"]) for image in images] == list(
            zip([-1, *ids[:-1]], [*ids[1:], -1], strict=True)
        )
    assert [each["id"] for each in coco["annotations"]] == list(range(1, len(coco["annotations"]) + 1))
    instances = {(a["instance_id"], a["video_id"], a["track_id"]) for a in coco["annotations"] if a["track_id"] > 0}
    assert len(instances) == len({instance for instance, _, _ in instances}) == 9


def test_supervision_finds_the_visible_boxes_of_yolo_and_no_dropped_frame(original, readers, tmp_path):
    found = readers(
        "supervision_boxes", exported(original, tmp_path / "out", "yolo", val_share=0, grey_unlabelled=False), "train"
    )
    assert len(found) == 3 * rig.FRAMES - len(rig.DROPPED)
    for camera in rig.POSES:
        boxes = [box for stem in sorted(found) if stem.startswith(f"monday-{camera}_") for box in found[stem]]
        assert boxes == list(expected(original, camera, 0.5).values())


def test_datumaro_finds_the_boxes_and_ids_of_cvat_and_tracks_end_where_people_leave(session, readers, tmp_path):
    rig.exclude_zone(session, [[2, -2.8], [3, -2.8], [3, -1], [2, -1]])
    out = exported(session, tmp_path / "out", "cvat")
    items = readers("datumaro_items", out / "train" / "monday-right", "cvat")
    assert len(list(out.glob("train/monday-right/images/frame_*.jpg"))) == rig.FRAMES
    boxes = [(int(item["id"][-6:]), a) for item in items for a in item["annotations"] if a["label"] == "person"]
    for hidden in (False, True):
        found = {
            (frame, a["person_id"]): a["points"] for frame, a in boxes if a["occluded"] == hidden and not a["outside"]
        }
        assert found == expected(session, "right", 0.5, hidden)
    present = {(frame, a["person_id"]) for frame, a in boxes if not a["outside"]}
    ends = {(frame + 1, person) for frame, person in present if frame + 1 < rig.FRAMES} - present
    assert {(frame, a["person_id"]) for frame, a in boxes if a["outside"]} == ends >= {(5, 1), (5, 2)}
    assert all(a["keyframe"] for _, a in boxes)
    regions = readers("datumaro_items", out / "train" / "monday-left", "cvat")[0]["annotations"]
    assert {(a["type"], a["label"]) for a in regions} == {("bbox", "person"), ("polygon", "ignore")}


def test_datumaro_finds_the_people_and_cameras_of_reid(original, readers, tmp_path):
    root = exported(original, tmp_path / "out", "reid", every=4) / "market1501" / "Market-1501-v15.09.15"
    items = readers("datumaro_items", root, "market1501")
    found = sorted(
        (int(item["attributes"]["person_id"]), item["attributes"]["camera_id"], item["attributes"]["frame_id"])
        for item in items
    )
    stored = [
        (person, number, frame)
        for number, camera in enumerate(rig.POSES)
        for frame, person in rig.stored_boxes(original, camera)
        .filter(pl.col("visibility") >= 0.6, pl.col("frame") % 4 == 0)["frame", "id"]
        .rows()
    ]
    assert found == sorted(stored)
    for path in root.glob("*/*.jpg"):
        crop = cv2.imread(str(path))
        assert crop[len(crop) // 2, crop.shape[1] // 2].argmax() == np.argmax(rig.PAINT[int(path.name[:4])])


@pytest.mark.parametrize("format", FORMATS)
def test_a_session_with_nobody_in_it_exports(cli, session, tmp_path, format):
    people = session / "annotations" / "raw" / "people.npy"
    np.save(people, np.load(people)[:0])
    (session / "annotations" / "tracks.csv").unlink()
    outcome = cli("export", session, "--format", format, "--out", tmp_path / "out", "--every", 5, "--json")
    assert (outcome.json["counts"]["boxes"], outcome.json["counts"]["frames"] > 0) == (0, True)
    assert "Nobody" in outcome.err
    for path in (tmp_path / "out").rglob("*.json"):
        json.loads(path.read_text())
