import shutil
import subprocess

import cv2
import numpy as np
import pytest

PX_PER_MM = 4


def pages_of(path):
    if not shutil.which("pdftoppm"):
        pytest.skip("pdftoppm (poppler-utils) is not installed")
    subprocess.run(["pdftoppm", "-gray", "-r", str(25.4 * PX_PER_MM), path, path.with_suffix("")], check=True)
    return [cv2.imread(str(page), cv2.IMREAD_GRAYSCALE) for page in sorted(path.parent.glob("*.pgm"))]


def read(page, dictionary=cv2.aruco.DICT_6X6_250):
    """The one marker's id, and its side in mm."""
    detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(dictionary))
    (corners,), ids, _ = detector.detectMarkers(page)
    return ids.item(), (np.ptp(corners.reshape(4, 2), axis=0) + 1) / PX_PER_MM


@pytest.mark.parametrize(("paper", "paper_mm", "size_mm"), [("A4", (297, 210), 165), ("Letter", (279.4, 215.9), 170)])
def test_pages_markers_and_ruler_are_true_size(cli, tmp_path, paper, paper_mm, size_mm):
    figures = cli("markers", tmp_path / "m.pdf", "--paper", paper, "--count", 2, "--first-id", 7, "--json").json
    assert figures["size_m"] == size_mm / 1000
    pages = pages_of(tmp_path / "m.pdf")
    assert [read(page)[0] for page in pages] == [7, 8]
    assert np.array(pages[0].shape) / PX_PER_MM == pytest.approx(paper_mm, abs=0.5)
    assert read(pages[0])[1] == pytest.approx([size_mm] * 2, abs=0.5)
    assert (pages[0][-36 * PX_PER_MM :] < 200).sum(axis=1).max() / PX_PER_MM == pytest.approx(150, abs=0.6)


def test_marker_for_a_large_room_comes_in_parts_that_join(cli, tmp_path):
    figures = cli("markers", tmp_path / "m.pdf", "--room", 8, "--count", 1, "--json").json
    assert (figures["size_m"], figures["sheets_per_marker"]) == (0.3, 4)
    parts = []
    for page in pages_of(tmp_path / "m.pdf"):
        top, left = (np.flatnonzero((page < 250).sum(axis=axis) > 740)[0] for axis in (1, 0))
        parts.append(page[top : top + 750, left : left + 750])
    marker_id, size_mm = read(cv2.medianBlur(np.block([parts[:2], parts[2:]]), 5))
    assert marker_id == 0
    assert size_mm == pytest.approx([300, 300], abs=0.6)


def test_size_too_small_for_the_room_is_said(cli, tmp_path):
    assert (
        "needs markers of 0.4 m" in cli("markers", tmp_path / "m.pdf", "--room", 10, "--size", 0.15, "--count", 1).err
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--size", 300], "for 300 millimetres, write 0.3"),
        (["--paper", "B7"], "Choose from A4"),
        (["--dictionary", "4x4_50", "--count", 51], "ids 0 to 49"),
        (["--size", 2, "--count", 200], "over the limit"),
    ],
)
def test_bad_requests_write_nothing(cli, tmp_path, options, message):
    assert message in cli("markers", tmp_path / "m.pdf", *options, status=1).err
    assert not list(tmp_path.iterdir())
