"""A preview video that plays in a browser."""

from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
import cv2

from mmptrack.annotations.store import Annotations
from mmptrack.annotations.summary import Summary
from mmptrack.editing.editor import Editor
from mmptrack.errors import MmptrackError
from mmptrack.files import replacing, require_writable
from mmptrack.progress import Progress, silent
from mmptrack.review.frames import FrameSource
from mmptrack.review.masked_frames import MaskedFrames
from mmptrack.review.picture import WIDTH, Painter

_BT601 = 6  # the matrix of OpenCV's conversion; a browser would guess another for a picture this large


def render_video(
    annotations: Annotations,
    path: Path,
    start_s: float = 0,
    end_s: float | None = None,
    width: int = WIDTH,
    progress: Progress = silent,
    masks: bool = False,
) -> int:
    """Write H.264 in MP4, whole or not at all, and return the number of frames."""
    _check_target(annotations, path)
    require_writable(path.parent)
    summary = annotations.summary
    frames = annotations.frames_between(start_s, end_s)
    if not len(frames):
        raise MmptrackError(f"No annotated frame lies between --start and --end. {_extent(summary)}")
    tracks = Editor(annotations).tracks
    painter = Painter(MaskedFrames(annotations, tracks) if masks else FrameSource(annotations), tracks, width)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch, av.open(scratch, "w", options={"movflags": "+faststart"}) as container:
        rate = Fraction(summary.fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"preset": "superfast", "crf": "24"})
        codec = stream.codec_context
        (codec.width, codec.height), codec.pix_fmt = painter.size, "yuv420p"
        codec.colorspace, codec.thread_type = _BT601, "FRAME"
        for done, image in enumerate(painter.draw(frames.tolist()), 1):
            planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
            progress("Rendering", done, len(frames))
        container.mux(stream.encode())
    return len(frames)


def _extent(summary: Summary) -> str:
    def seconds(first: int, end: int) -> str:
        return f"from {first / summary.fps:.1f} s to {end / summary.fps:.1f} s"

    pairs = pairwise(span.frames for span in summary.spans)
    gaps = "".join(f", with a gap {seconds(end, first)}" for (_, end), (first, _) in pairs if end < first)
    return f"The annotations run {seconds(summary.first_frame, summary.end_frame)}{gaps}."


def _check_target(annotations: Annotations, path: Path) -> None:
    if path.suffix.lower() != ".mp4" or path.is_dir():
        raise MmptrackError(f"{path} cannot be the video. Give --out a file name that ends in .mp4.")
    cameras = annotations.recordings.session.cameras.values()
    videos = (file for camera in cameras if camera.color is not None for file in camera.color.files[:1])
    if path.exists() and any(path.samefile(video) for video in videos):
        raise MmptrackError(f"{path} is one of the session's recordings. Give --out another name.")
