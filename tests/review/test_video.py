import av
import numpy as np
from editing.handmade import editor_of

from mmptrack.editing.edits import Merge
from mmptrack.review.colors import bgr_of
from mmptrack.review.picture import draw_frame


def pixels_of(image, id):
    return int((np.abs(image.astype(int) - bgr_of(id)).max(axis=2) < 12).sum())


def test_a_picture_shows_the_corrected_ids_in_their_colours(faulty):
    editor = editor_of(faulty)
    before = draw_frame(editor.annotations, 180)
    editor.make([Merge(id=3, other=4)])
    after = draw_frame(editor.annotations, 180)
    assert pixels_of(before, 4) > 500 > 20 > pixels_of(before, 3)
    assert pixels_of(after, 3) > 500 > 20 > pixels_of(after, 4)


def test_the_video_holds_the_frames_asked_for_even_without_a_picture(cli, faulty, tmp_path):
    pictures = np.load(path := faulty / "annotations" / "raw" / "pictures.npy")
    np.save(path, pictures[(pictures["frame"] != 52) | (pictures["camera"] != 1)])
    cli("render", faulty, "--start", 5, "--end", 5.5, "--width", 641, "--out", tmp_path / "new" / "café.mp4")
    with av.open(tmp_path / "new" / "café.mp4") as video:
        assert (video.streams.video[0].codec_context.name, video.streams.video[0].average_rate) == ("h264", 10)
        images = [frame.to_ndarray(format="bgr24") for frame in video.decode()]
    assert [bool(image[:, 220:430].mean() > 80) for image in images] == [True, True, False, True, True]


def test_render_refuses_an_empty_span_and_a_wrong_name(cli, faulty):
    assert "from 0.0 s to 20.0 s" in cli("render", faulty, "--start", 30, status=1).err
    assert "ends in .mp4" in cli("render", faulty, "--out", faulty / "session.yaml", status=1).err
    assert not list(faulty.glob("*.mp4"))
