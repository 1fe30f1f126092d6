import json

import cv2

from mmptrack.annotations.tables import read_boxes
from mmptrack.geometry.pairs import EDGES


def test_masks_keep_within_a_drawn_box_and_a_hidden_person_has_none(cli, walked, tmp_path):
    left, top, right, bottom = read_boxes(walked / "annotations", "cam1").filter(id=2, frame=0).select(EDGES).row(0)

    def areas(name):
        options = "--format", "coco", "--masks", "--no-images", "--every", 30, "--cameras", "cam1"
        cli("export", walked, *options, "--out", tmp_path / name)
        found = [
            each
            for path in (tmp_path / name).rglob("annotations/*.json")
            for each in json.loads(path.read_text())["annotations"]
        ]
        return {each["track_id"]: each["area"] for each in found if not each["iscrowd"]}

    before = areas("before")
    cli("edit", walked, "box", 2, "--camera", "cam1", "--frame", 0, "--box", left, top, right, (top + bottom) / 2)
    cli("edit", walked, "hide", 1, "--camera", "cam1")
    after = areas("after")
    assert set(before) - set(after) == {1}
    assert 0.2 < after[2] / before[2] < 0.8
    cli("render", walked, "--masks", "--end", 0.1, "--width", 640)
    assert cv2.VideoCapture(str(walked / "preview.mp4")).read()[0]
