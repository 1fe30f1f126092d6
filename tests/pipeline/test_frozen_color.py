"""A camera looks along the X axis, and someone crosses its view 4 m away."""

import json
import shutil
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from recordings import Held, write_frames

from mmptrack.annotations.spans import Span
from mmptrack.annotations.store import open_annotations
from mmptrack.calibration.mending.take import CheckedSpan
from mmptrack.geometry.lens import Lens
from mmptrack.observations.people import PERSON
from mmptrack.pipeline.pictures.frozen_color import without_frozen_color
from mmptrack.rows import from_columns
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.session.readers.images import FolderColor
from mmptrack.session.readers.video import VideoColor
from mmptrack.session.session import Session
from mmptrack.settings.annotate import DetectionSettings

LENS, FPS, COUNT = Lens(320, 240, 250, 250, 159.5, 119.5), 15, 150
POSE = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1.0]])
ROOM = np.kron(np.random.default_rng(0).integers(100, 250, (30, 40, 3)), np.ones((8, 8, 1))).astype(np.uint8)
FRAMES = np.arange(COUNT)
WALK_M = np.abs(FRAMES / FPS - 5) * 0.8 - 2
PAUSE_M = WALK_M[np.r_[:20, [20] * 100, 20:56]]
STORES = ["jpg", "bmp", "crf", "mjpeg"]
CODECS = {
    "crf": ("libx264", {"preset": "veryfast", "g": "45"}),
    "cbr": (
        "libx264",
        {"preset": "veryfast", "g": "30", "b": "1M", "maxrate": "1M", "bufsize": "1M", "nal-hrd": "cbr"},
    ),
    "mjpeg": ("mjpeg", {}),
}


def filmed(y_m):
    """Without noise, so a still scene repeats exactly."""
    pictures = np.repeat(ROOM[None], len(y_m), axis=0)
    for picture, u in zip(pictures, (160 - 250 * y_m / 4).astype(int), strict=True):
        picture[75:182, max(0, u - 12) : max(0, u + 12)] = 30
    return pictures


def stored(pictures, store, folder):
    if store in CODECS:
        with av.open(str(folder / "video.mkv"), "w") as container:
            video = container.add_stream(CODECS[store][0], FPS, CODECS[store][1], width=320, height=240)
            video.codec_context.pix_fmt = "yuvj420p" if store == "mjpeg" else "yuv420p"
            for number, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(picture, "bgr24")
                frame.pts, frame.time_base = number, Fraction(1, FPS)
                container.mux(video.encode(frame))
            container.mux(video.encode())
        return VideoColor(folder / "video.mkv", LENS)
    if store == "memory":  # which has no signatures
        return Held(FRAMES / FPS, pictures, LENS)
    write_frames(folder, pictures, "{:04}." + store)
    stream = FolderColor(folder, LENS)
    stream.times_s = FRAMES / FPS
    return stream


def dropped(stream, y_m, tracked=FRAMES):
    session = Session(Path("held"), {"cam": Camera("cam", None, stream, np.eye(4))})
    span = Span(range(COUNT), range(COUNT), Calibration({"cam": POSE}), DetectionSettings())
    people = from_columns(PERSON, COUNT, frame=FRAMES, id=1, x_m=4, y_m=y_m, height_m=1.7, shape=-1)
    tracks = SimpleNamespace(people=people[tracked], shapes=np.empty((0, 1, 1), np.int8))
    mended = without_frozen_color(session, [CheckedSpan(span, {})], tracks)
    return np.flatnonzero(session.mended(mended[0].span.mends if mended else {}).timeline.labelled["cam"] < 0).tolist()


@pytest.mark.parametrize("store", STORES)
def test_the_repeats_are_dropped_and_the_picture_that_froze_is_kept(store, tmp_path):
    pictures = filmed(WALK_M)
    pictures[20:31], pictures[100:] = pictures[20], pictures[100]
    assert dropped(stored(pictures, store, tmp_path), WALK_M) == [*range(21, 31), *range(101, COUNT)]


def test_someone_who_passes_in_under_a_second_shows_a_freeze(tmp_path):
    pictures = filmed(WALK_M)
    pictures[20:60] = pictures[20]
    assert dropped(stored(pictures, "jpg", tmp_path), WALK_M, tracked=np.s_[30:44]) == list(range(21, 60))


@pytest.mark.parametrize("store", ["cbr", "memory"])
def test_a_long_freeze_is_found_without_signatures(store, tmp_path):
    pictures = filmed(WALK_M)
    pictures[:130] = pictures[0]
    assert dropped(stored(pictures, store, tmp_path), WALK_M) == list(range(130))


@pytest.mark.parametrize(("spoilt", "picture"), [(range(40, 70), 0), (range(COUNT), ROOM)])
def test_a_picture_that_never_was_live_is_dropped_too(spoilt, picture, tmp_path):
    pictures = filmed(WALK_M)
    pictures[spoilt] = picture
    assert dropped(stored(pictures, "jpg", tmp_path), WALK_M) == list(spoilt)


@pytest.mark.parametrize("store", ["jpg", "crf", "memory"])
@pytest.mark.parametrize(
    ("shown_m", "y_m"),
    [
        pytest.param(PAUSE_M[:COUNT], PAUSE_M[:COUNT], id="someone pauses"),
        pytest.param(PAUSE_M[:COUNT], PAUSE_M[6:], id="and the camera lags"),
        pytest.param(WALK_M + 5, WALK_M + 5, id="someone walks out of view"),
        pytest.param(WALK_M * 8, WALK_M * 8, id="someone runs through"),
        pytest.param(WALK_M[FRAMES // 5 * 5], WALK_M, id="a slow camera"),
    ],
)
def test_other_repeats_are_sound(shown_m, y_m, store, tmp_path):
    assert not dropped(stored(filmed(shown_m), store, tmp_path), y_m)


def test_sound_pictures_are_not_decoded(tmp_path):
    stream = stored(filmed(WALK_M), "jpg", tmp_path)
    stream.read = lambda *_: pytest.fail("decoded")
    assert not dropped(stream, WALK_M)


def test_frozen_colour_is_not_exported_and_a_second_run_reuses_the_work(cli, tmp_path):
    take, options = tmp_path / "take", "--seed 31 --duration 4 --people 3 --cameras 2 --sensor NFOV_2X2BINNED"
    cli("simulate", take, "--format", "folders", *options.split())
    paths = sorted((take / "cam1/color").iterdir())
    for path in paths[21:45]:
        shutil.copyfile(paths[20], path)
    assert "The colour of cam1 is frozen from 1.4 to 3.0 s" in cli("annotate", take).err
    assert not (take / ".annotating").exists()
    again = cli("annotate", take, "--json")
    assert again.err.count("Reusing the detections of 60 of 60") == 1
    assert again.json["sessions"][0]["frames_detected"] == 0
    assert open_annotations(take).spans[0].mends["cam1"].lost_color == ((21, 45),)

    cli("export", take, "--format", "coco", "--no-images", "--val-share", 0, "--out", tmp_path / "out")
    coco = json.loads((tmp_path / "out/annotations/instances_train.json").read_text())
    boxed = {row["image_id"] for row in coco["annotations"]}
    empty = [
        (Path(each["file_name"]).parent.name, each["frame_id"]) for each in coco["images"] if each["id"] not in boxed
    ]
    assert empty == [("take-cam1", frame) for frame in range(21, 45)]
