import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from recordings import Track, color_track, depth_picture, depth_track, describe, element, factory_json, jpeg, write_mkv

from mmptrack.errors import MmptrackError
from mmptrack.session.camera import WIRED_CLOCK
from mmptrack.session.readers import index_cache, matroska
from mmptrack.session.readers.kinect import open_kinect
from mmptrack.session.readers.kinect_calibration import COLOR_MODES, DEPTH_MODES
from mmptrack.session.session import open_session


@pytest.fixture
def recorded(tmp_path):
    return lambda *tracks, **options: open_kinect("cam", write_mkv(tmp_path / "cam.mkv", *tracks, **options))


def numbers(camera):
    """Which of `depth_picture`'s each picture is, checking every pixel."""
    found = [int(camera.depth.read(index)[0, 0] - 1000) // 10 for index in range(len(camera.depth))]
    assert all(np.array_equal(camera.depth.read(index), depth_picture(k)) for index, k in enumerate(found))
    return found


def test_the_real_recording_reads_bit_for_bit(shared_data):
    path = shared_data / "kinect" / "pyk4a-recording.mkv"
    sdk = json.loads((path.parent / "sdk-reference.json").read_text())[path.name]
    camera = open_kinect("real", path)
    assert hashlib.sha256(camera.depth.read(0).astype("<u2")).hexdigest() == sdk["depth_sha256_little_endian"]
    assert [*camera.depth.times_s * 1e6, *camera.color.times_s * 1e6] == pytest.approx(
        2 * [sdk["depth_usec"]], abs=0.01
    )
    with av.open(str(path)) as container:
        assert camera.color.jpeg(0) == bytes(next(container.demux(video=0)))
    assert camera.up_in_depth == pytest.approx([0.0218, -0.9821, 0.1872], abs=1e-4)
    assert (camera.serial, camera.problems, camera.depth.stated_fps) == ("001514394512", (), 5)


@pytest.mark.parametrize(
    ("name", "start_us", "frames", "color_frames", "delay_us", "depth_delay_us"),
    [
        ("master", 200_000, range(6), range(1, 6), 0, 0),
        ("sub", 200_000, [1, 2, 4, 5, 6], [1, 2, 4, 5, 6], 160, -80),
        ("crash", 200_000, range(6), range(6), 0, 0),
        ("epoch", 1730796756988167, [0, 1], [0, 1], 0, 0),
    ],
)
def test_files_of_the_sdks_recorder_read_as_written(
    shared_data, name, start_us, frames, color_frames, delay_us, depth_delay_us
):
    camera = open_kinect(name, shared_data / "kinect" / f"synthetic-{name}.mkv")
    color_us = [start_us + k * 100_000 // 3 + delay_us for k in range(7)]
    assert camera.depth.times_s * 1e6 == pytest.approx([color_us[k] + depth_delay_us for k in frames], abs=1)
    assert camera.color.times_s * 1e6 == pytest.approx([color_us[k] for k in color_frames], abs=1)
    for index, k in enumerate(frames):
        assert (camera.depth.read(index) == 1000 + 100 * k + np.arange(320)).all()
    for index, k in enumerate(color_frames):
        picture = camera.color.read(index, 4).astype(int)
        assert picture[90, 200] == pytest.approx(3 * [20 + 25 * k], abs=2)
        assert picture[90, 10].argmax() == 2
    assert ["never closed" in problem.fact for problem in camera.problems] == [True] * (name == "crash")


@pytest.mark.parametrize(("master", "colors"), [("master", [-1, 0, 1, 2, 3, 4, -1]), ("crash", [0, 1, 2, 3, 4, 5, -1])])
def test_the_sdks_wired_files_meet_by_time(shared_data, tmp_path, master, colors):
    shutil.copyfile(shared_data / "kinect" / f"synthetic-{master}.mkv", tmp_path / "a.mkv")
    shutil.copyfile(shared_data / "kinect" / "synthetic-sub.mkv", tmp_path / "b.MKV")
    timeline = open_session(tmp_path).timeline
    assert timeline.fps == 30
    assert timeline.depth["a"].tolist() == [0, 1, 2, 3, 4, 5, -1]
    assert timeline.color["a"].tolist() == colors
    assert timeline.depth["b"].tolist() == timeline.color["b"].tolist() == [-1, 0, 1, -1, 2, 3, 4]


@pytest.mark.parametrize("mode", DEPTH_MODES)
def test_every_depth_mode_is_told_from_infrared(recorded, mode):
    size = DEPTH_MODES[mode][:2]
    camera = recorded(depth_track([5], size, name="IR"), depth_track([1], size))
    assert camera.device.depth_mode == mode
    assert np.array_equal(camera.depth.read(0), depth_picture(1, size))
    assert camera.color is None
    assert np.array_equal(camera.color_from_depth, np.eye(4))


@pytest.mark.parametrize("mode", COLOR_MODES)
def test_every_colour_size_reads_without_depth(recorded, mode):
    width, height = COLOR_MODES[mode][:2]
    camera = recorded(color_track([3], (width, height)))
    assert (camera.depth, camera.device.color_mode) == (None, f"MJPG_{mode}")
    assert np.array_equal(camera.color.read(0, 8), np.full((height // 8, width // 8, 3), 30))


@pytest.mark.parametrize("reduction", [1, 4])
@pytest.mark.parametrize("fourcc", ["NV12", "YUY2", "BGRA"])
def test_raw_colour_is_full_range(recorded, fourcc, reduction):
    blue, green, red = 20, 120, 240
    y = 0.299 * red + 0.587 * green + 0.114 * blue
    y, u, v = round(y), round(128 + (blue - y) / 1.772), round(128 + (red - y) / 1.402)
    half = 1280 * 360  # the upper half of the picture has that colour, and the lower is black
    data = {
        "NV12": [y] * half + [0] * half + [u, v] * (half // 4) + [128] * (half // 2),
        "YUY2": [y, u, y, v] * (half // 2) + [0, 128] * half,
        "BGRA": [blue, green, red, 255] * half + [0, 0, 0, 255] * half,
    }[fourcc]
    color = recorded(Track("COLOR", fourcc, (1280, 720), {0: bytes(data), 33333: bytes(data[:-8])})).color
    picture = color.read(0, reduction)
    assert picture.shape == (720 // reduction, 1280 // reduction, 3)
    assert picture[20, 20].tolist() == pytest.approx([blue, green, red], abs=2)
    assert picture[-1, -1].tolist() == [0, 0, 0]
    assert color.read(1) is color.jpeg(0) is None


def test_pre_release_depth_is_little_endian(recorded):
    assert numbers(recorded(Track("DEPTH", "YUY2", (320, 288), {0: depth_picture(4).astype("<u2").tobytes()}))) == [4]


def test_a_jpeg_without_its_start_middle_or_end_is_skipped_and_counted(recorded, caplog):
    whole = jpeg(np.random.default_rng(0).integers(0, 255, (720, 1280, 3), np.uint8))
    stored = [whole, whole[700:], whole[:90_000] + whole[150_000:], whole[:-5000], b"\0", whole + bytes(64)]
    color = recorded(Track("COLOR", "MJPG", (1280, 720), {33333 * k: data for k, data in enumerate(stored)})).color
    expected = [True, False, False, False, False, True]
    assert [color.read(k, 2) is not None for k in range(6)] == expected
    assert [color.jpeg(k) is not None for k in range(6)] == expected
    assert color.damaged == {1, 2, 3, 4}
    assert "cam.mkv: colour picture 1 is a damaged JPEG" in caplog.text


def test_a_crashed_file_without_an_imu_keeps_its_rate_but_needs_an_offset(tmp_path):
    write_mkv(tmp_path / "a.mkv", depth_track(range(5)), role="MASTER")
    write_mkv(tmp_path / "b.mkv", depth_track(range(3)), role="SUBORDINATE", tick_ns=None, start_us=None)
    session = open_session(tmp_path)
    assert session.cameras["b"].depth.times_s == pytest.approx([0, 1 / 30, 2 / 30], abs=1e-6)
    assert "lost its start time" in session.cameras["b"].problems[1].fact
    with pytest.raises(MmptrackError, match="time_offset_s"):
        _ = session.timeline
    describe(tmp_path, {"a": {"recording": "a.mkv"}, "b": {"recording": "b.mkv", "time_offset_s": 0.267}})
    assert open_session(tmp_path).timeline.depth["b"].tolist() == [-1, -1, 0, 1, 2]


def test_a_femtos_clock_stepping_back_loses_and_reorders_no_picture(tmp_path):
    path = write_mkv(tmp_path / "cam.mkv", depth_track(range(8), period_us=40_000), start_us=1730796756988167)
    data = path.read_bytes()
    for k in range(4, 8):
        data = data.replace(element(0xE7, 40_000 * k), element(0xE7, 40_000 * k - 47_000))
    path.write_bytes(data)
    session = open_session(tmp_path)
    assert numbers(session.cameras["cam"]) == session.timeline.depth["cam"].tolist() == list(range(8))


@pytest.mark.parametrize(("duration_us", "said"), [(66_666, "never closed"), (9e6, "0.3 s of 9.0 s are there")])
def test_a_stated_duration_that_the_pictures_contradict_is_explained(recorded, duration_us, said):
    camera = recorded(depth_track(range(10)), duration_us=duration_us)
    assert numbers(camera) == list(range(10))
    assert said in camera.problems[0].fact


def test_a_remuxed_file_counts_true_milliseconds(recorded):
    camera = recorded(depth_track(range(4), period_us=100 / 3), tick_ns=10**6, role="MASTER")
    assert camera.depth.times_s == pytest.approx([0.2, 0.233, 0.266, 0.3])
    assert (camera.clock, camera.problems) == (WIRED_CLOCK, ())


def test_a_recording_compressed_without_loss_still_reads(tmp_path):
    with av.open(str(tmp_path / "cam.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 30, width=320, height=288, pix_fmt="gray16le")
        stream.metadata["title"] = "DEPTH"
        container.add_attachment("calibration.json", "application/octet-stream", factory_json().encode())
        for k in range(4):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(depth_picture(k), "gray16le")))
        container.mux(stream.encode())
    assert numbers(open_kinect("cam", tmp_path / "cam.mkv")) == [0, 1, 2, 3]


@pytest.mark.parametrize("lost_bytes", [1, 100_000, 184_330, 184_345])
def test_a_copy_cut_short_gives_its_whole_pictures_and_says_so(tmp_path, lost_bytes):
    path = write_mkv(tmp_path / "cam.mkv", depth_track(range(5)))
    path.write_bytes(path.read_bytes()[:-lost_bytes])
    camera = open_kinect("cam", path)
    assert numbers(camera) == [0, 1, 2, 3]
    assert "cut short" in camera.problems[0].fact


@pytest.mark.parametrize("filler", [b"\0", b"\xff", b"\xa3\x17"])
@pytest.mark.parametrize(("end", "left"), [(700_000, [0, 1, 4, 5]), (None, [0, 1])])
def test_no_picture_comes_from_a_ruined_stretch_of_the_file(tmp_path, filler, end, left):
    path = write_mkv(tmp_path / "cam.mkv", depth_track(range(6)))
    data = bytearray(path.read_bytes())
    data[450_000:end] = filler * (len(data[450_000:end]) // len(filler))
    path.write_bytes(data.ljust(path.stat().st_size, b"\0"))
    camera = open_kinect("cam", path)
    assert numbers(camera) == left
    assert "unreadable bytes" in camera.problems[0].fact


def test_a_track_without_pictures_leaves_the_other_usable(recorded):
    camera = recorded(color_track([]), depth_track([0, 1]))
    assert camera.labelled is camera.depth
    assert "COLOR track without pictures" in camera.problems[0].fact


def test_a_missing_factory_calibration_comes_from_a_file_or_another_recording(tmp_path):
    write_mkv(tmp_path / "cam.mkv", depth_track([0]), calibration="")
    with pytest.raises(MmptrackError, match="device_calibration"):
        open_session(tmp_path)
    (tmp_path / "device.json").write_text(factory_json("1"))
    write_mkv(tmp_path / "other.mkv", depth_track([0]), calibration=factory_json("2"))
    for source, serial in [("device.json", "1"), ("other.mkv", "2")]:
        describe(tmp_path, {"cam": {"recording": "cam.mkv", "device_calibration": source}})
        assert open_session(tmp_path).cameras["cam"].serial == serial


@pytest.mark.parametrize(
    ("tracks", "message"),
    [
        ([depth_track([0], name="IR")], "only infrared pictures, as a Kinect records them in PASSIVE_IR mode"),
        ([depth_track([0], name="Video")], "not a Kinect recording"),
        ([depth_track([])], "no complete picture|Cannot read"),
        ([depth_track([0], (100, 100))], "100 x 100, which is no Kinect mode"),
    ],
)
def test_a_file_without_usable_pictures_is_refused(recorded, tracks, message):
    with pytest.raises(MmptrackError, match=message):
        recorded(*tracks)


@pytest.mark.parametrize("content", [b"", b"not a recording", b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nb.ts\n"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "cam.mkv").write_bytes(content)
    with pytest.raises(MmptrackError, match=r"Cannot read .*cam\.mkv"):
        open_session(tmp_path)


def test_threads_read_in_any_order(recorded):
    depth = recorded(depth_track(range(12))).depth
    order = np.random.default_rng(0).integers(0, 12, 200).tolist()
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda k: np.array_equal(depth.read(k), depth_picture(k)), order))


def test_an_index_is_reused_until_the_file_changes_or_the_cache_is_damaged(recorded, tmp_path, monkeypatch):
    monkeypatch.setenv("MMPTRACK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(index_cache, "_MIN_CACHED_BYTES", 0)
    walks, walk = [], matroska._walk
    monkeypatch.setattr(matroska, "_walk", lambda path: walks.append(path) or walk(path))
    recorded(depth_track([0, 1]))
    assert (numbers(open_kinect("cam", tmp_path / "cam.mkv")), len(walks)) == ([0, 1], 1)
    assert (numbers(recorded(depth_track([0, 1, 2]))), len(walks)) == ([0, 1, 2], 2)
    for entry in (tmp_path / "cache").rglob("*.npy"):
        entry.write_bytes(entry.read_bytes()[:-20])
    assert (numbers(open_kinect("cam", tmp_path / "cam.mkv")), len(walks)) == ([0, 1, 2], 3)
