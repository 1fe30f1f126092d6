import hashlib
import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from bags import DATE_S, LATENCY_S, RealSenseCamera, write_cameras

from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import transform
from mmptrack.session.camera import HOST_CLOCK
from mmptrack.session.readers.bags.bag import Bag
from mmptrack.session.readers.bags.realsense import RealSense
from mmptrack.session.session import open_session

FILES = ["sdk-2.56.5-lz4.bag", "sdk-2.58.4-zstd.db3", "sdk-2.59.2-png.db3"]


@pytest.fixture
def expected(shared_data):
    return json.loads((shared_data / "realsense" / "expected.json").read_text())


@pytest.fixture
def opened(shared_data, tmp_path):
    def camera(file):
        (tmp_path / file).symlink_to(shared_data / "realsense" / file)
        return open_session(tmp_path).cameras[file.rpartition(".")[0]]

    return camera


def digest(array):
    return hashlib.sha256(np.ascontiguousarray(array)).hexdigest()


@pytest.mark.parametrize("file", FILES)
def test_the_geometry_is_the_sdks(opened, expected, file):
    camera, wanted = opened(file), expected["recordings"][file]
    assert (camera.serial, camera.clock, camera.problems) == (wanted["serial"], HOST_CLOCK, ())
    for key, stream in camera.streams.items():
        lens, given = stream.lens, wanted["intrinsics"][key]
        numbers = [lens.width, lens.height, lens.fx, lens.fy, lens.cx, lens.cy, stream.stated_fps]
        assert numbers == pytest.approx([given[key] for key in ("width", "height", "fx", "fy", "ppx", "ppy", "fps")])
        assert lens.coefficients == pytest.approx([*given["coeffs"], 0, 0, 0])
    pose = wanted["depth_to_color"]
    assert camera.color_from_depth[:3, :3].T.ravel() == pytest.approx(pose["rotation_column_major"], abs=1e-6)
    assert camera.color_from_depth[:3, 3] == pytest.approx(pose["translation_m"], abs=1e-6)
    for case in wanted["depth_pixel_to_color_pixel"]:
        point = camera.depth.lens.unproject(case["depth_pixel"]) * case["z_m"]
        assert point == pytest.approx(case["in_depth"], abs=1e-5)
        assert (point := transform(camera.color_from_depth, point)) == pytest.approx(case["in_color"], abs=1e-5)
        assert camera.color.lens.project(point) == pytest.approx(case["color_pixel"], abs=0.02)


@pytest.mark.parametrize("file", FILES)
def test_the_pictures_and_times_are_the_sdks(opened, expected, tmp_path, file):
    camera, wanted = opened(file), expected["recordings"][file]
    for key, stream in camera.streams.items():
        times_ms = [frame["timestamp_ms"] for frame in wanted["frames"][key]]
        assert stream.times_s * 1000 == pytest.approx(times_ms, abs=1e-3, rel=0)
    for index, frame in enumerate(wanted["frames"]["depth"]):
        depth = camera.depth.read(index)
        assert (digest(depth), depth.sum()) == (frame["sha256"], frame["sum"])
        assert camera.depth.unit_m == pytest.approx(frame["units_m"]) == wanted["depth_units_option"]
        assert depth[70, 100] * camera.depth.unit_m == pytest.approx(frame["distance_m_at_x100_y70"])
    layout = RealSense(Bag.at(tmp_path / file))
    for index, frame in enumerate(wanted["frames"]["color"]):
        picture = camera.color.read(index)
        if wanted["intrinsics"]["color"]["format"] == "rgb8":
            assert digest(picture[..., ::-1]) == frame["sha256"]
        else:
            stored = layout.picture(layout.groups["device_0"].color[0].topic, index).data
            assert digest(stored) == frame["sha256"]
            assert np.array_equal(picture, cv2.cvtColor(stored.reshape(108, 192, 2), cv2.COLOR_YUV2BGR_YUY2))
    numbers = [frame["frame_number"] for frame in wanted["frames"]["color"]]
    paired = [
        numbers.index(n) if (n := frame["frame_number"]) in numbers else -1 for frame in wanted["frames"]["depth"]
    ]
    assert open_session(tmp_path).timeline.color[camera.name].tolist() == paired == [0, 1, -1, 2, 3]


@pytest.mark.parametrize(
    "model", ["None", "Brown Conrady", "Inverse Brown Conrady", "Modified Brown Conrady", "Kannala Brandt4", "Ftheta"]
)
def test_each_distortion_model_is_the_sdks(expected, model):
    cases = expected["distortion_models"][model.lower().replace(" ", "_")]
    given = cases["intrinsics"]
    pinhole = {key: given[key] for key in ("width", "height", "fx", "fy")} | {"cx": given["ppx"], "cy": given["ppy"]}
    feed = SimpleNamespace(topic=SimpleNamespace(name="/color"), kind="color")
    lens = RealSense(Bag("a.bag", ())).build_lens(feed, pinhole, model, given["coeffs"])
    for case in cases["project"]:
        assert lens.project(case["point_m"]) == pytest.approx(case["pixel"], abs=0.02)
    for case in cases["deproject"]:
        point = lens.unproject(case["pixel"]) * case["z_m"]
        assert lens.project(point) == pytest.approx(case["pixel"], abs=1e-3)
        if model not in ("Modified Brown Conrady", "Ftheta"):  # there the SDK does not invert its own projection
            assert point == pytest.approx(case["point_m"], abs=5e-4)


def test_a_real_d435_of_2018_opens(opened):
    camera = opened("d435-2018.bag")
    assert (camera.serial, camera.depth.unit_m, len(camera.depth), len(camera.color)) == ("728612070259", 0.001, 2, 1)
    assert camera.depth.times_s[0] == pytest.approx(1534232519.733, abs=0.001, rel=0)
    assert camera.depth.times_s[0] - camera.color.times_s[0] == pytest.approx(0.815089 - 0.713523, abs=1e-5)
    assert camera.color_from_depth[0, 3] == pytest.approx(0.0143, abs=1e-4)
    assert camera.color.read(0)[0, 0].tolist() == [0x73, 0x96, 0xAC]


@pytest.mark.parametrize("container", ["bag", "db3"])
def test_hardware_clocks_are_moved_to_the_computers_even_where_they_start_again(filmed, tmp_path, container):
    for name, start_s, clock_s in (("a", 0, 360), ("b", 2 / 15, 2**32 / 1e6 - 0.3)):
        layout = lambda bag, camera, clock_s=clock_s: RealSenseCamera(bag, camera, clock_s)  # noqa: E731
        write_cameras(tmp_path, [filmed(name, start_s=start_s)], container, layout)
    session = open_session(tmp_path)
    assert session.cameras["a"].depth.times_s[0] == pytest.approx(DATE_S + LATENCY_S, abs=1e-4, rel=0)
    assert session.timeline.depth["b"].tolist() == [-1, -1, 0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("file", FILES)
def test_the_sdks_files_cut_anywhere_give_right_pictures_or_the_cause(shared_data, opened, tmp_path, file):
    whole, data = opened(file), (shared_data / "realsense" / file).read_bytes()
    (folder := tmp_path / "cut").mkdir()
    for share in (0.01, 0.3, 0.6, 0.8, 0.9):
        (folder / file).write_bytes(data[: int(share * len(data))])
        try:
            camera = open_session(folder).cameras[whole.name]
        except MmptrackError as error:
            assert "is cut short" in str(error)
        else:
            assert "is cut short" in camera.problems[0].fact
            assert np.array_equal(camera.depth.read(0), whole.depth.read(0))
