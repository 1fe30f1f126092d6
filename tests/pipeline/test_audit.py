"""`--blur-heads` with the user's own detections, which may be poor."""

import cv2
import numpy as np
import polars as pl
import pytest
import yaml
from boxed import EYES, LENS, box_of, write_session

from mmptrack.detection.color.detector import PersonDetector
from mmptrack.geometry.pairs import EDGES

FRAMES, FPS = 24, 4
WALKERS = [(n, side * (0.2 * n - 2.3), side * 0.9, 1.7) for n in range(FRAMES) for side in (-1, 1)]
SITTER = [(n, 2.5, -2.0, 1.3) for n in range(FRAMES)]
LATECOMER = SITTER[10:]
EARLY = pl.col("frame") < 12


def face_of(row):
    left, top, right, _ = box_of(EYES[0], *row[1:]).astype(int)
    return np.s_[top + 2 : top + 14, (left + right) // 2 - 6 : (left + right) // 2 + 6]


def session_of(folder, rows, change):
    """People are dark boxes with a chequered face. `change` makes the user's table from the true one."""
    write_session(folder, rows, EYES[:1], FPS)
    change(pl.read_csv(folder / "cam0.csv")).write_csv(folder / "cam0.csv")
    (folder / "color").mkdir()
    for frame in range(FRAMES):
        picture, present = np.full((LENS.height, LENS.width, 3), 150, np.uint8), [r for r in rows if r[0] == frame]
        for row in present:
            cv2.rectangle(picture, *box_of(EYES[0], *row[1:]).astype(int).reshape(2, 2).tolist(), (40, 40, 90), -1)
        for row in present:
            picture[face_of(row)] = 255 * ((np.indices((12, 12)) // 2).sum(axis=0) % 2)[..., None]
        cv2.imwrite(str(folder / "color" / f"{frame}.jpg"), picture)
    description = yaml.safe_load((folder / "session.yaml").read_text())
    description["cameras"]["cam0"]["color"] = "color"
    (folder / "session.yaml").write_text(yaml.safe_dump(description))
    return folder


def sharp_faces(cli, folder, rows):
    cli("export", folder, "--blur-heads")
    pictures = [cv2.imread(str(path), 0) for path in sorted(folder.glob("export/mot/*/*/img1/*.jpg"))]
    assert len(pictures) == FRAMES
    return [row for row in rows if pictures[row[0]][face_of(row)].std() > 60]


@pytest.mark.parametrize(
    ("rows", "change"),
    [
        pytest.param(WALKERS + SITTER, lambda table: table, id="whole"),
        pytest.param(WALKERS, lambda table: table.filter(EARLY), id="stops early"),
        pytest.param(WALKERS, lambda table: table.filter(EARLY).head(-1), id="stops early, with one in view"),
        pytest.param(WALKERS, lambda table: table.gather_every(2), id="misses a walker"),
    ],
)
def test_whoever_moves_is_blurred_with_or_without_a_box(cli, tmp_path, rows, change):
    cli("annotate", folder := session_of(tmp_path / "take", rows, change))
    assert sharp_faces(cli, folder, rows) == []


def test_pictures_that_the_detector_never_reached_are_not_exported_as_empty(cli, tmp_path):
    folder = session_of(tmp_path / "take", WALKERS, lambda table: table.filter(EARLY))
    assert "ends 3.0 s before the recording" in cli("annotate", folder).err
    cli("export", folder)
    shown = [cv2.imread(str(path)).any() for path in sorted(folder.glob("export/mot/*/*/img1/*.jpg"))]
    assert shown == [True] * 12 + [False] * 12


@pytest.mark.parametrize("with_pictures", [(False, True), (True, False)], ids=["added", "removed"])
def test_corrections_outlast_adding_or_removing_the_pictures(cli, tmp_path, with_pictures):
    def annotate(pictures):
        write_session(folder, WALKERS, EYES[:1], FPS)
        cli("annotate", session_of(folder, WALKERS, lambda table: table) if pictures else folder)

    folder = tmp_path / "take"
    annotate(with_pictures[0])
    cli("edit", folder, "box", 1, "--camera", "cam0", "--frame", 10, "--box", 100, 100, 200, 300)
    cli("edit", folder, "place", "--frame", 20, "--at", 1, 2)
    annotate(with_pictures[1])
    assert cli("edit", folder, "list").out.count(" applied ") == 2
    boxes = pl.read_csv(folder / "annotations" / "boxes" / "cam0.csv")
    assert boxes.filter(frame=10, id=1)["left", "top", "right", "bottom"].row(0) == (100, 100, 200, 300)


@pytest.mark.parametrize(
    ("rows", "change", "fault"),
    [
        (WALKERS + SITTER, lambda table: table.filter(EARLY), "is missing at other times"),
        (WALKERS + LATECOMER, lambda table: table.head(len(WALKERS)), "something without a box stays"),
        (WALKERS, lambda table: table.filter(pl.col("frame") % 2 == 0), "skips pictures"),
    ],
)
def test_a_table_that_may_miss_someone_still_is_refused(cli, tmp_path, rows, change, fault):
    assert fault in cli("annotate", folder := session_of(tmp_path / "take", rows, change)).err
    assert "Mend the table" in cli("export", folder, "--blur-heads", status=1).err


def test_boxes_of_half_the_size_are_refused_and_without_the_rig_check_cannot_be_blurred(cli, tmp_path):
    folder = session_of(tmp_path / "take", WALKERS + SITTER, lambda table: table.with_columns(pl.col(EDGES) / 2))
    assert "about 640 x 360" in cli("annotate", folder, status=1).err
    (tmp_path / "unchecked.yaml").write_text("detection: {check_rig: false}")
    assert "of another size" in cli("annotate", folder, "--config", tmp_path / "unchecked.yaml").err
    assert "Mend the table" in cli("export", folder, "--blur-heads", status=1).err


def test_the_built_in_detector_finds_whom_the_table_never_shows(cli, tmp_path, monkeypatch):
    """Its stand-in answers every whole view with the sitter."""
    sitter = np.float32([[*box_of(EYES[0], *SITTER[0][1:]) / np.tile([LENS.width, LENS.height], 2), 0.99]])
    (tmp_path / "config.json").write_text('{"model_type": "detr"}')
    monkeypatch.setattr("mmptrack.detection.color.detector.model_folder", lambda *_: tmp_path)
    monkeypatch.setattr(PersonDetector, "load", lambda self: None)
    monkeypatch.setattr(PersonDetector, "_answer", lambda self, picture: sitter[: picture.shape[1] > 800].copy())
    monkeypatch.setenv("MMPTRACK_COLOR", "check")
    cli("annotate", folder := session_of(tmp_path / "take", WALKERS + SITTER, lambda table: table.head(len(WALKERS))))
    assert sharp_faces(cli, folder, WALKERS + SITTER) == []
