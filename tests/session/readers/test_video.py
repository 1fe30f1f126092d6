from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from recordings import LENS, depth_frames, describe, write_frames

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.session.readers import video_track
from mmptrack.session.readers.video import VideoColor
from mmptrack.session.readers.video_track import VideoTrack
from mmptrack.session.session import open_session

COUNT = 60
B_FRAMES = {"g": "12", "bf": "3", "sc_threshold": "0", "b_strategy": "0"}
KINDS = {
    "b-frames.mp4": ("libx264", B_FRAMES),
    "open-gop.mp4": ("libx264", {**B_FRAMES, "x264-params": "open-gop=1"}),
    "b-frames.mkv": ("libx264", B_FRAMES),
    "b-frames.ts": ("libx264", B_FRAMES),
    "b-frames.avi": ("libx264", B_FRAMES),
    "bare.h264": ("libx264", B_FRAMES),
    "plain.avi": ("mpeg4", {"g": "12"}),
    "xvid.avi": ("mpeg4", {"g": "12", "bf": "2"}),
    "mjpeg.avi": ("mjpeg", {}),
    "hevc.mov": ("libx265", {"x265-params": "keyint=12:log-level=none:pools=none"}),
}


def write_video(path, codec="libx264", options=B_FRAMES, count=COUNT, fps=20, stamps=None):
    """Each picture shows its number as six black or white stripes."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, fps, options, width=64, height=48)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for k in range(count):
            stripes = np.repeat(255 * (k >> np.arange(8) & 1), 8).astype(np.uint8)
            frame = av.VideoFrame.from_ndarray(np.tile(stripes[None, :, None], (48, 1, 3)), "bgr24")
            frame.pts, frame.time_base = k if stamps is None else stamps[k], Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def number(picture):
    return int(((picture[24, 4::8, 1] > 128) << np.arange(8)).sum())


@pytest.mark.parametrize("name", KINDS)
def test_any_picture_is_exact_in_any_order(tmp_path, name):
    video = VideoColor(write_video(tmp_path / name, *KINDS[name]), Lens(**LENS))
    order = [*np.random.default_rng(0).permutation(COUNT).tolist(), *range(COUNT), 59, 59, 0]
    assert [number(video.read(k)) for k in order] == order
    assert video.times_s == pytest.approx(np.arange(COUNT) / 20, abs=1e-3)
    assert video.read(3, 4).shape == (12, 16, 3)


def test_threads_that_read_forward_do_not_seek_for_each_picture(tmp_path, monkeypatch):
    video = VideoColor(write_video(tmp_path / "a.mp4"), Lens(**LENS))
    seeks, seek = [], video_track._Decoder._seek
    monkeypatch.setattr(video_track._Decoder, "_seek", lambda self, key: seeks.append(key) or seek(self, key))
    with ThreadPoolExecutor(3) as threads:
        runs = threads.map(lambda first: [number(video.read(k)) for k in range(first, first + 20)], [0, 20, 40])
        assert [k for run in runs for k in run] == list(range(COUNT))
    assert len(seeks) <= 8


def test_a_video_keeps_its_uneven_times(tmp_path):
    stamps = [7, 8, 10, 11, 15, 16]
    video = VideoColor(write_video(tmp_path / "a.mkv", count=6, stamps=stamps), Lens(**LENS))
    assert video.times_s == pytest.approx([0, 0.05, 0.15, 0.2, 0.4, 0.45])


def test_a_damaged_stretch_is_skipped_and_the_pictures_after_it_keep_their_numbers(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    with av.open(str(path)) as container:
        ruined = list(container.demux())[25]
    with path.open("rb+") as file:
        file.seek(ruined.pos)
        file.write(bytes(ruined.size))
    video = VideoColor(path, Lens(**LENS))
    pictures = [video.read(k) for k in range(COUNT)]
    assert video.damaged
    assert all(number(picture) == k for k, picture in enumerate(pictures) if k not in video.damaged)
    assert video.damaged <= set(range(24, 36))


def test_a_video_pairs_with_a_depth_folder_by_count_or_by_time(tmp_path):
    write_frames(tmp_path / "depth", depth_frames(10))
    camera = {"depth": "depth", "depth_intrinsics": LENS, "color": "color.mp4", "registered": True}
    describe(tmp_path, {"cam": camera}, fps=10)
    for count, expected in [(10, range(10)), (20, range(0, 20, 2))]:
        write_video(tmp_path / "color.mp4", count=count)
        assert open_session(tmp_path).timeline.color["cam"].tolist() == list(expected)
    write_video(tmp_path / "color.mp4", count=9, fps=10)
    with pytest.raises(MmptrackError, match="10 depth pictures but 9 colour"):
        open_session(tmp_path)


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        ({"color": "a.mp4", "color_intrinsics": {**LENS, "width": 128}}, "64 x 48, but the intrinsics are for 128"),
        ({"depth": "a.mp4", "depth_intrinsics": LENS}, "16-bit"),
    ],
)
def test_a_video_of_another_size_or_of_8_bit_depth_is_refused(tmp_path, camera, message):
    write_video(tmp_path / "a.mp4", count=2)
    with pytest.raises(MmptrackError, match=message):
        open_session(describe(tmp_path, {"cam": camera}))


def test_video_whose_tags_are_not_utf8_opens(tmp_path):
    path = tmp_path / "old.avi"
    with av.open(str(path), "w") as container:
        container.metadata["title"] = "cafX tag"
        stream = container.add_stream("mjpeg", 10, width=64, height=48, pix_fmt="yuvj420p")
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))), *stream.encode()])
    before, after = path.read_bytes().split(b"cafX tag")
    path.write_bytes(before + "café tag".encode("latin-1") + after)
    assert len(VideoTrack(path).times_s) == 1
