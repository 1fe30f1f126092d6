"""No package reads these formats, so the loaders here do just what the formats' own code is documented to do."""

import json
import re
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from export import rig

from mmptrack.export.export import export
from mmptrack.settings import load_settings


def load_mmptrack(out):
    """Yields frame, id, picture, box, and the pixel of the floor position."""
    calibration = json.loads((out / "train/calibrations/monday/calibrations.json").read_text())
    space = calibration["Space"]
    cells_u, cells_v = ((space[f"Max{axis}"] - space[f"Min{axis}"]) // space["VoxelSizeInMM"] for axis in "UV")
    labels = out / "train/labels/monday/monday_0"
    for frame in range(len(list(labels.iterdir())) // len(calibration["Cameras"])):
        lines = (out / f"train/topdown_labels/monday/monday_0/topdown_{frame:05d}.csv").read_text().splitlines()
        cells = {int(id): (int(row), int(column)) for id, row, column, _ in (line.split(",") for line in lines)}
        for camera in calibration["Cameras"]:
            stem, lens, pose = (
                f"rgb_{frame:05d}_{camera['CameraId']}",
                camera["IntrinsicParameters"],
                camera["ExtrinsicParameters"],
            )
            for id, box in json.loads((labels / f"{stem}.json").read_text()).items():
                row, column = cells[int(id)]
                world = [
                    space["MinU"] + column * (space["MaxU"] - space["MinU"]) / (cells_u - 1),
                    space["MinV"] + row * (space["MaxV"] - space["MinV"]) / (cells_v - 1),
                    space["MinW"],
                ]
                x, y, z = np.linalg.inv(np.reshape(pose["Rotation"], (3, 3))) @ np.subtract(world, pose["Translation"])
                picture = out / f"train/images/monday/monday_0/{stem}.jpg"
                yield frame, int(id), picture, box, (lens["Fx"] * x / z + lens["Cx"], lens["Fy"] * y / z + lens["Cy"])


def load_wildtrack(out):
    projections = []
    for name in ("CVLab1", "CVLab2", "CVLab3"):
        storage = cv2.FileStorage(str(out / f"calibrations/intrinsic_zero/intr_{name}.xml"), cv2.FILE_STORAGE_READ)
        root = ElementTree.parse(out / f"calibrations/extrinsic/extr_{name}.xml").getroot()
        rvec, tvec = (
            np.array([float(word) for word in root.find(key).text.strip().split(" ")]) for key in ("rvec", "tvec")
        )
        projections.append(storage.getNode("camera_matrix").mat() @ np.column_stack([cv2.Rodrigues(rvec)[0], tvec]))
    for path in sorted((out / "annotations_positions").iterdir()):
        for person in json.loads(path.read_text()):
            world = [-300 + 2.5 * (person["positionID"] % 480), -900 + 2.5 * (person["positionID"] // 480), 0, 1]
            for number, (view, projection) in enumerate(zip(person["views"], projections, strict=True), 1):
                if (box := [view[key] for key in ("xmin", "ymin", "xmax", "ymax")]) != [-1] * 4:
                    x, y, z = projection @ world
                    yield (
                        int(path.stem),
                        person["personID"],
                        out / f"Image_subsets/C{number}/{path.stem}.png",
                        box,
                        (x / z, y / z),
                    )


def load_aicity(out):
    for line in (out / "train/scene_001/ground_truth.txt").read_text().splitlines():
        *whole, world_x, world_y = line.split(" ")
        camera, id, frame, left, top, width, height = map(int, whole)
        folder = out / f"train/scene_001/camera_{camera:04d}"
        calibration = json.loads((folder / "calibration.json").read_text())
        x, y, z = np.array(calibration["homography matrix"]) @ [float(world_x), float(world_y), 1]
        yield frame, id, folder / f"{frame:06d}.jpg", [left, top, left + width, top + height], (x / z, y / z)


LOADERS = {"mmptrack": load_mmptrack, "wildtrack": load_wildtrack, "aicity": load_aicity}


@pytest.mark.parametrize(
    ("format", "scale"), [("mmptrack", 1), ("wildtrack", 1), ("aicity", 1), ("mmptrack", 0.5), ("aicity", 1.5)]
)
def test_floor_positions_project_to_the_feet_of_boxes_that_are_tight_in_the_picture(original, tmp_path, format, scale):
    out = export(
        original, tmp_path / "out", load_settings(export={"format": format, "scale": scale, "grey_unlabelled": False})
    ).folder
    on_the_floor, errors = 0, []
    for frame, id, path, (left, top, right, bottom), (u, v) in LOADERS[format](out):
        picture = cv2.imread(str(path))
        height, width = picture.shape[:2]
        assert (width, height) == (320 * scale, 240 * scale)
        assert np.median(picture) == pytest.approx(rig.shade(frame), abs=1)
        if 0 < u < width - 1 and v < height - 1:
            assert left <= u <= right and bottom - 0.12 * (bottom - top) <= v <= bottom
            on_the_floor += 1
        own = cv2.inRange(picture, *(np.clip(np.add(rig.PAINT[id], step), 0, 255) for step in (-100, 100)))
        x, y, w, h = cv2.boundingRect(own)
        errors.append(np.abs(np.subtract([x, y, x + w - 1, y + h - 1], [left, top, right, bottom])).max())
    assert on_the_floor > 100
    assert np.quantile(errors, 0.9) <= 2 * max(1, scale)  # the rest are partly behind someone


def test_the_threshold_that_the_card_gives_for_the_challenge_s_script_is_half_a_metre(cli, original, out):
    cli("export", original, "--out", out, "--format", "mmptrack", "--no-images")
    threshold = int(re.search(r"(\d+) gives the stated 0.5 m", (out / "README.md").read_text())[1])
    first, last = (np.loadtxt(path, delimiter=",")[0] for path in sorted(out.rglob("topdown_*.csv"))[:: rig.FRAMES - 1])
    walked_m = 0.21 * (rig.FRAMES - 1)  # by 1
    assert threshold * walked_m / np.linalg.norm((last - first)[1:3]) == pytest.approx(0.5, abs=0.005)


def test_undistorted_pictures_have_no_empty_border(original, tmp_path):
    result = export(original, tmp_path / "out", load_settings(export={"format": "aicity", "end_s": 0.1}))
    for sequence in result.card["sequences"]:
        lens = sequence["lens"]
        corners = np.array(
            [[(u - lens["cx"]) / lens["fx"], (v - lens["cy"]) / lens["fy"], 1] for u in (0, 319) for v in (0, 239)]
        )
        pose = rig.POSES[sequence["camera"]]
        recorded = rig.pixels(sequence["camera"], corners @ pose[:3, :3].T + pose[:3, 3])
        assert (recorded >= -0.5).all() and (recorded <= [319.5, 239.5]).all()
        assert lens["fx"] < 1.11 * rig.COLOR["fx"] and not any(lens["distortion"])


def test_a_long_room_is_turned_to_fit_wildtracks_grid(session, tmp_path):
    with (session / "annotations" / "tracks.csv").open("a") as file:
        file.write("19,3.8,9,20.0,0.0,1.7\n")
    out = export(session, tmp_path / "out", load_settings(export={"format": "wildtrack", "images": False})).folder
    assert json.loads((out / "dataset.json").read_text())["worldgrid_shape"] == [480, 1440]
    feet = [
        left <= u <= right and top <= v <= bottom
        for *_, (left, top, right, bottom), (u, v) in load_wildtrack(out)
        if v < 239 and 0 < u < 319
    ]
    assert len(feet) > 100 and all(feet)


@pytest.mark.parametrize("kind", ["visible", "cube"])
def test_other_kinds_of_box_are_undistorted_too(original, tmp_path, kind):
    def boxes(kind):
        settings = load_settings(export={"format": "aicity", "boxes": kind, "images": False, "cameras": ["left"]})
        return {
            (frame, id): box for frame, id, _, box, _ in load_aicity(export(original, tmp_path / kind, settings).folder)
        }

    full, other = boxes("full"), boxes(kind)
    growth = np.array([np.subtract(other[key], full[key]) * [-1, -1, 1, 1] for key in full]) * (
        1 if kind == "cube" else -1
    )
    assert growth.min() >= 0 and growth.max() > 3
