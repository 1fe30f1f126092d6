import numpy as np
import pytest
from bags import write_cameras
from recordings import LENS, PERIOD_US, Held, Track, depth_frames, jpeg, write_mkv

from mmptrack.geometry.lens import Lens
from mmptrack.session.camera import Camera
from mmptrack.session.readers.kinect import open_kinect
from mmptrack.session.session import open_session

SHOWN = [0, 1, 1, 1, 2]


def pictures(width, height):
    noise = [np.random.default_rng(n).integers(0, 20 + 50 * n, (height, width, 3), np.uint8) for n in range(3)]
    return [noise[n] for n in SHOWN]


def repeats(stream):
    signatures = stream.signatures(np.arange(len(stream)))
    return None if signatures is None else (np.flatnonzero(np.diff(signatures) == 0) + 1).tolist()


@pytest.mark.parametrize("layout", ["MJPG", "YUY2"])
def test_a_kinect_files_repeats_show_without_decoding(tmp_path, layout):
    stored = [jpeg(each) if layout == "MJPG" else each[..., :2].tobytes() for each in pictures(1280, 720)]
    track = Track("COLOR", layout, (1280, 720), {int(n * PERIOD_US): each for n, each in enumerate(stored)})
    assert repeats(open_kinect("cam", write_mkv(tmp_path / "cam.mkv", track)).color) == [2, 3]


@pytest.mark.parametrize(
    ("container", "as_jpeg", "found"),
    [("bag", False, [2, 3]), ("mcap", False, [2, 3]), ("bag-lz4", True, [2, 3]), ("bag-lz4", False, None)],
)
def test_so_do_a_bags_unless_they_are_raw_and_packed(tmp_path, container, as_jpeg, found):
    times_s = np.arange(len(SHOWN)) / 15
    color = Held(times_s, pictures(64, 48), Lens(**LENS))
    color.jpeg = lambda index: as_jpeg and jpeg(color.read(index))
    write_cameras(tmp_path, [Camera("cam", Held(times_s, depth_frames(len(SHOWN))), color, np.eye(4))], container)
    assert repeats(open_session(tmp_path).cameras["cam"].color) == found
