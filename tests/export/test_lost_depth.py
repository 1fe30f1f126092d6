"""Both depth cameras are blind in frames 9 to 11, which with the margins makes 8 to 12."""

import json
from xml.etree import ElementTree

import cv2
import numpy as np
import polars as pl
import pytest
from export import rig

from mmptrack.depth.thumbnails import BLIND
from mmptrack.export.grey import GREY

LOST = [frame in range(8, 13) for frame in range(rig.FRAMES)]
FLOOR = 160, 170  # a pixel of `left` that depth covers


@pytest.fixture
def exported(cli, session, tmp_path):
    rig.annotate(session, blind=[(9, 12, camera, BLIND) for camera in (0, 1)])

    def export(format):
        cli("export", session, "--out", tmp_path / "out", "--format", format, "--val-share", 0, "--cameras", "left")
        return tmp_path / "out"

    return export


def holds(left, top, right, bottom):
    return left < FLOOR[0] < right and top < FLOOR[1] < bottom


def test_coco_ignores_the_floor_only_in_those_frames(exported):
    rows = json.loads((exported("coco") / "annotations/instances_train.json").read_text())["annotations"]
    regions = [(row["image_id"] - 1, *row["bbox"]) for row in rows if row["track_id"] == -1]
    assert {frame for frame, x, y, w, h in regions if holds(x, y, x + w, y + h)} == set(np.flatnonzero(LOST))


def test_cvat_shows_those_regions_only_then(exported):
    ignored = np.zeros(rig.FRAMES, bool)
    for track in ElementTree.parse(next(exported("cvat").rglob("annotations.xml"))).findall("track[@label='ignore']"):
        shown = np.zeros(rig.FRAMES, bool)
        for polygon in track:
            shown[int(polygon.get("frame")) :] = polygon.get("outside") == "0"
        ignored |= shown & holds(*map(float, ",".join(track[0].get("points").split(";")[::2]).split(",")))
    assert ignored.tolist() == LOST


def test_yolo_greys_by_each_frames_own_mask_and_the_sequences_mask_has_them_all(exported):
    out = exported("yolo")
    masks = np.array([cv2.imread(str(out / path), 0) > 0 for path in pl.read_csv(out / "frames.csv")["unlabelled"]])
    assert masks[:, *FLOOR[::-1]].tolist() == LOST
    assert (cv2.imread(str(out / "unlabelled/monday-left.png"), 0) > 0)[masks.any(axis=0)].all()
    pictures = np.array([cv2.imread(str(path)) for path in sorted((out / "images/train").iterdir())], int)
    greys = (np.abs(pictures - GREY).max(axis=3) < 3).mean(axis=(1, 2))
    assert greys[LOST].min() > greys[np.logical_not(LOST)].max()
