import av
import numpy as np
import pytest

from mmptrack.simulation.matroska import TrackEntry, depth_bytes, writing_matroska

TRACKS = [TrackEntry("DEPTH", "b16g", 320, 288, {"K4A_DEPTH_MODE": "NFOV_2X2BINNED"})]


def test_ffmpeg_reads_pixels_microseconds_tags_and_calibration(tmp_path):
    depth = np.random.default_rng(0).integers(65536, size=(3, 288, 320), dtype=np.uint16)
    times_us = [0, 33_333, 100_001]
    with writing_matroska(tmp_path / "a.mkv", TRACKS, 30, {"K4A_WIRED_SYNC_MODE": "MASTER"}, '{"a": 1}') as writer:
        for time_us, picture in zip(times_us, depth, strict=True):
            writer.write(time_us, {"DEPTH": depth_bytes(picture)})
    with av.open(tmp_path / "a.mkv") as container:
        video, attachment = container.streams
        frames = list(container.decode(video))
        assert container.metadata["K4A_WIRED_SYNC_MODE"] == "MASTER"
        assert container.duration == times_us[-1]
        assert (video.metadata["title"], video.metadata["K4A_DEPTH_MODE"]) == ("DEPTH", "NFOV_2X2BINNED")
        assert attachment.data == b'{"a": 1}'
        assert [frame.pts * frame.time_base * 10**6 for frame in frames] == times_us
        np.testing.assert_array_equal([frame.to_ndarray() for frame in frames], depth)


def test_an_interrupted_file_never_appears(tmp_path):
    with pytest.raises(KeyboardInterrupt), writing_matroska(tmp_path / "a.mkv", TRACKS, 30, {}, None):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
