from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from bags import DATE_S, write_cameras, writing_bag
from recordings import LENS, color_frames, depth_frames, depth_track, describe, write_mkv

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import make_pose
from mmptrack.session.locate import find_marker_session
from mmptrack.session.session import open_session

SMALL = Lens(**LENS)
BENT = replace(SMALL, fx=60.0, distortion=(0.1, 0.0, 0.0, 0.0, 0.0))
APART = make_pose(np.eye(3), [0.05, 0, 0])
DEPTH, COLOR = depth_frames(1)[0], color_frames(1)[0]
PIXELS = {"16UC1": DEPTH, "mono16": DEPTH, "32FC1": DEPTH / np.float32(1000), "bgr8": COLOR, "mono8": COLOR[..., 1]}


@pytest.fixture
def driver(tmp_path):
    """Writes `take.bag` from topics, each a lens and its frame, or an encoding and its frame; and opens it."""

    def opened(topics, links=(), tf="/tf_static", stamps_s=(DATE_S, DATE_S + 0.1), cameras=None, **info):
        with writing_bag(tmp_path / "take", "bag") as bag:
            if links:
                bag.write(tf, bag.tf(*links), DATE_S)
            for topic, (what, frame) in topics.items():
                for n, stamp_s in enumerate(stamps_s):
                    is_info = isinstance(what, Lens)
                    pixels = None if is_info else PIXELS[what] + (n if what == "16UC1" else 0)
                    message = bag.info(what, frame, **info) if is_info else bag.image(pixels, what, stamp_s, frame)
                    bag.write(topic, message, DATE_S + 0.1 * n + 0.02)
        if cameras:
            describe(tmp_path, {name: {"recording": "take.bag", **keys} for name, keys in cameras.items()})
        return open_session(tmp_path).cameras

    return opened


def topics_of(camera):
    return [stream._topic.name for stream in camera.streams.values()]


REALSENSE_ROS = {
    "/camera/camera/color/image_raw": ("bgr8", "color"),
    "/camera/camera/color/camera_info": (BENT, "color"),
    "/camera/camera/depth/image_rect_raw": ("16UC1", "depth"),
    "/camera/camera/depth/camera_info": (SMALL, "depth"),
    "/camera/camera/aligned_depth_to_color/image_raw": ("16UC1", "color"),
    "/camera/camera/aligned_depth_to_color/camera_info": (BENT, "color"),
    "/camera/camera/infra1/image_rect_raw": ("mono8", "infra"),
    "/yolo/debug_image": ("bgr8", "color"),
}
AZURE_KINECT = {
    "/rgb/image_raw": ("bgr8", "color"),
    "/rgb/camera_info": (BENT, "color"),
    "/depth/image_raw": ("32FC1", "depth"),
    "/depth/camera_info": (SMALL, "depth"),
    "/rgb_to_depth/image_raw": ("bgr8", "depth"),
    "/ir/image_raw": ("mono16", "depth"),
}
ONE_INFO = {"/cam/depth": ("16UC1", "eye"), "/cam/image": ("bgr8", "eye"), "/cam/camera_info": (BENT, "eye")}
NO_POSE = {key: value for key, value in AZURE_KINECT.items() if "_to_" not in key}


@pytest.mark.parametrize("tf", ["/tf_static", "/tf"])
@pytest.mark.parametrize("topics", [REALSENSE_ROS, AZURE_KINECT])
def test_of_a_drivers_many_topics_the_sensors_own_are_taken(driver, topics, tf):
    [camera] = driver(topics, [("/color", "link", APART), ("link", "depth", APART)], tf).values()
    assert (camera.name, topics_of(camera)) == ("take", [list(topics)[2], next(iter(topics))])
    assert (camera.depth.lens, camera.color.lens, camera.color_from_depth[0, 3]) == (SMALL, BENT, 0.1)
    assert camera.depth.read(0)[0, 0] * camera.depth.unit_m == 2


@pytest.mark.parametrize(("topics", "depth"), [(REALSENSE_ROS, "aligned_depth"), (ONE_INFO, "/cam/depth")])
def test_without_tf_registered_depth_is_taken(driver, topics, depth):
    camera = driver(topics)["take"]
    assert depth in topics_of(camera)[0] and camera.depth.lens == camera.color.lens == BENT
    assert np.array_equal(camera.color_from_depth, np.eye(4))


@pytest.mark.parametrize(
    ("topic", "lens", "info", "expected"),
    [
        ("image_rect_color", BENT, {"rectified": SMALL}, SMALL),
        ("image_raw", BENT, {"rectified": SMALL}, BENT),
        ("image_raw", SMALL.resized(128, 96), {"binning": 2}, SMALL),
        ("image_raw", replace(SMALL, width=99, height=99, cx=41.5, cy=43.5), {"roi": (10, 20, 48, 64)}, SMALL),
    ],
)
def test_the_lens_is_that_of_the_pictures_as_published(driver, topic, lens, info, expected):
    assert driver({f"/a/{topic}": ("bgr8", ""), "/a/camera_info": (lens, "")}, **info)["take"].color.lens == expected


@pytest.mark.parametrize("focal_px", [50.0, 29.0])
def test_an_equidistant_lens_is_opencvs_fisheye(driver, focal_px):
    given = replace(SMALL, fx=focal_px, fy=focal_px, distortion=(-0.007, 0.043, -0.041, 0.0077))
    lens = driver({"/image": ("bgr8", ""), "/camera_info": (given, "")}, model="equidistant")["take"].color.lens
    pixels = np.mgrid[1:63:12j, 4:44:9j].reshape(2, -1).T
    rays = lens.unproject(pixels)
    again = cv2.fisheye.distortPoints(rays[None, :, :2].copy(), given.matrix, np.array(given.distortion))
    assert again[0] == pytest.approx(pixels, abs=0.02)


def test_colour_from_an_uncalibrated_driver_has_an_unknown_lens(driver):
    assert not driver({"/usb_cam/image_raw": ("bgr8", "a"), "/usb_cam/camera_info": (replace(SMALL, fx=0), "a")})[
        "take"
    ].lens_known


@pytest.mark.parametrize(
    ("stamps_s", "times_s", "numbers"),
    [
        (DATE_S + np.array([0, 0.2, 0.1, 0.1, 0.4]), [0, 0.1, 0.2, 0.4], [0, 2, 1, 4]),  # late, and twice
        ([0, 0, 0], [0.02, 0.12, 0.22], [0, 1, 2]),  # no stamps: arrivals
        ([DATE_S, 0, DATE_S + 0.2], [0, 0.1, 0.2], [0, 1, 2]),
        ([55, DATE_S + 0.1, DATE_S + 0.2], [0, 0.1, 0.2], [0, 1, 2]),  # before the device has learnt the date
        ([0, 0.09, 0.2], [0.02, 0.11, 0.22], [0, 1, 2]),  # a device's own clock
    ],
)
def test_each_picture_gets_its_own_time(driver, stamps_s, times_s, numbers):
    depth = driver(ONE_INFO, stamps_s=stamps_s)["take"].depth
    assert depth.times_s - DATE_S == pytest.approx(times_s, abs=1e-5)
    assert [depth.read(index)[0, 0] - 2000 for index in range(len(depth))] == numbers


@pytest.mark.parametrize("step_s", [0.3, 0.35, 1.0])
def test_a_clock_that_is_stepped_back_is_mended_from_the_arrivals(driver, step_s):
    stamps_s = DATE_S + np.arange(20) / 10 - step_s * (np.arange(20) >= 10)
    depth = driver(ONE_INFO, stamps_s=stamps_s)["take"].depth
    assert [depth.read(index)[0, 0] - 2000 for index in range(len(depth))] == list(range(20))
    assert depth.times_s - DATE_S == pytest.approx(np.arange(20) / 10, abs=1e-5)


def read_back(folder, container, stamps_s, arrivals_s, numbers=None):
    """The numbers and the times of pictures that were written in this order."""
    with writing_bag(folder / "take", container) as bag:
        bag.write("/cam/camera_info", bag.info(SMALL, "a"), DATE_S)
        for n, stamp_s, arrival_s in zip(numbers or range(len(stamps_s)), stamps_s, arrivals_s, strict=True):
            bag.write("/cam/depth", bag.image(DEPTH + n, "16UC1", stamp_s, "a"), arrival_s)
    depth = open_session(folder).cameras["take"].depth
    return [depth.read(index)[0, 0] - 2000 for index in range(len(depth))], depth.times_s - depth.times_s[0]


@pytest.mark.parametrize("container", ["bag", "db3", "mcap"])
@pytest.mark.parametrize("stamped_by", ["recorder", "device", "nobody"])
@pytest.mark.parametrize("step_s", [0.35, 1.0, 3.65, 6.0, 3600])
def test_a_step_back_of_the_recorders_own_clock_is_taken_out(tmp_path, container, stamped_by, step_s):
    true_s = np.arange(60) / 10
    clock_s = DATE_S + true_s - step_s * (true_s >= 3)
    stamps_s = {"recorder": clock_s, "device": 5 + true_s, "nobody": 0 * true_s}[stamped_by]
    numbers, times_s = read_back(tmp_path, container, stamps_s, clock_s + 0.02)
    assert numbers == list(range(60)) and times_s == pytest.approx(true_s, abs=1e-5)


@pytest.mark.parametrize(
    "order",
    [
        np.r_[:10, 11:30, 10, 30:60],
        np.r_[:10, 15:20, 10:15, 20:60],
        np.r_[:40, 20:60],
        np.random.default_rng(0).permutation(60),
    ],
    ids=["one late", "a block late", "a stretch twice", "shuffled"],
)
def test_pictures_that_were_only_written_out_of_order_are_sorted(tmp_path, order):
    numbers, times_s = read_back(tmp_path, "mcap", DATE_S + order / 10, DATE_S + order / 10 + 0.02, order.tolist())
    assert numbers == list(range(60)) and times_s == pytest.approx(np.arange(60) / 10, abs=1e-5)


@pytest.mark.parametrize("step_s", [0.25, 1.5])
def test_a_step_back_is_taken_out_among_dropped_pictures(tmp_path, step_s):
    true_s = np.delete(np.arange(90), [5, 21, 22, 33, 38, 41, 50, 51, 55, 66, 70]) / 10
    clock_s = DATE_S + true_s - step_s * (true_s >= 4.5)
    assert read_back(tmp_path, "bag", clock_s, clock_s + 0.02)[1] == pytest.approx(true_s, abs=1e-5)


def test_depth_and_colour_stay_in_step_if_one_drops_a_picture_as_the_clock_is_set_back(tmp_path):
    with writing_bag(tmp_path / "take", "bag") as bag:
        bag.write("/cam/depth/camera_info", bag.info(SMALL, "a"), DATE_S)
        for n in range(60):
            time_s = DATE_S + n / 10 - 1.25 * (n >= 30)
            bag.write("/cam/depth/image_raw", bag.image(DEPTH, "16UC1", time_s, "a"), time_s)
            if n != 30:
                bag.write("/cam/color/image_raw", bag.image(COLOR, "bgr8", time_s, "a"), time_s)
    assert open_session(tmp_path).timeline.color["take"].tolist() == [*range(30), -1, *range(30, 59)]


@pytest.mark.parametrize("stamped_by", ["recorder", "device"])
@pytest.mark.parametrize("delay", ["a stall that one picture overtakes", "a few long delays"])
def test_late_pictures_keep_their_stamps(tmp_path, stamped_by, delay):
    true_s, delays_s = np.arange(100) / 5, np.full(100, 0.02)
    if "stall" in delay:
        delays_s[40:55] = 3.03 - 0.19 * np.arange(15)
    else:
        delays_s[[7, 30, 31, 62, 80]] = 2.5, 1.3, 2.1, 0.5, 1.7
    order = np.argsort(true_s + delays_s)
    stamps_s = true_s + (DATE_S if stamped_by == "recorder" else 5)
    numbers, times_s = read_back(tmp_path, "mcap", stamps_s[order], (DATE_S + true_s + delays_s)[order])
    assert order[numbers].tolist() == list(range(100)) and times_s == pytest.approx(true_s, abs=1e-5)


@pytest.mark.parametrize(("pace", "forward_s", "start_s"), [(1, 2, DATE_S), (0.3, 0, 5)], ids=["live", "converted"])
def test_a_devices_stamps_are_shifted_to_a_live_recorders_clock_though_it_is_set_forward(
    tmp_path, pace, forward_s, start_s
):
    true_s = np.arange(60) / 10
    read_back(tmp_path, "mcap", 5 + true_s, DATE_S + pace * true_s + forward_s * (true_s >= 3))
    assert open_session(tmp_path).cameras["take"].depth.times_s == pytest.approx(start_s + true_s, abs=1e-5, rel=0)


@pytest.mark.parametrize(("step_s", "at"), [(0.5, 40), (1.5, 40), (30, 20)])
def test_numbered_files_are_one_recording_though_the_clock_is_set_back(tmp_path, step_s, at):
    true_s = np.arange(80) / 10
    for number, part_s in enumerate(np.split(DATE_S + true_s - step_s * (np.arange(80) >= at), 2)):
        with writing_bag(tmp_path / f"cam_{number}", "bag") as bag:
            for time_s in part_s:
                bag.write("/cam/depth", bag.image(DEPTH + number, "16UC1", time_s, "a"), time_s)
                bag.write("/cam/camera_info", bag.info(SMALL, "a"), time_s)
    (camera,) = open_session(tmp_path).cameras.values()
    assert camera.depth.times_s - DATE_S == pytest.approx(true_s, abs=1e-5)


def test_numbered_files_that_overlap_for_seconds_are_two_cameras(tmp_path):
    for number in range(2):
        with writing_bag(tmp_path / f"cam_{number}", "bag") as bag:
            for time_s in DATE_S + 15 * number + np.arange(100) / 5:
                bag.write("/cam/depth", bag.image(DEPTH + number, "16UC1", time_s, "a"), time_s)
                bag.write("/cam/camera_info", bag.info(SMALL, "a"), time_s)
    assert list(open_session(tmp_path).cameras) == ["cam_0", "cam_1"]


def test_a_burst_of_late_pictures_is_sorted(driver):
    order = [0, 1, 2, 6, 7, 3, 4, 5, *range(8, 20)]
    depth = driver(ONE_INFO, stamps_s=DATE_S + np.array(order) / 10)["take"].depth
    assert [depth.read(index)[0, 0] - 2000 for index in range(len(depth))] == np.argsort(order).tolist()


@pytest.mark.parametrize(("lens", "lengths"), [(SMALL, [6]), (BENT, [3, 3])])
def test_numbered_files_are_one_recording_only_if_their_intrinsics_agree(tmp_path, lens, lengths):
    for number, own in enumerate((SMALL, lens)):
        with writing_bag(tmp_path / f"cam_{number}", "bag") as bag:
            for time_s in DATE_S + 0.1 * (3 * number + np.arange(3)):
                bag.write("/cam/depth", bag.image(DEPTH, "16UC1", time_s, "a"), time_s)
                bag.write("/cam/camera_info", bag.info(own, "a"), time_s)
    assert [len(camera.depth) for camera in open_session(tmp_path).cameras.values()] == lengths


def test_two_drivers_that_name_their_frames_alike_do_not_share_a_pose(driver):
    with pytest.raises(MmptrackError, match="conflicting ones"):
        driver(NO_POSE, links=[("depth", "color", APART), ("depth", "color", APART @ APART)])


def test_floating_point_depth_in_millimetres_is_refused_until_its_unit_is_given(driver, tmp_path, monkeypatch):
    monkeypatch.setitem(PIXELS, "32FC1", DEPTH.astype(np.float32))
    with pytest.raises(MmptrackError, match=r"0\.001 for millimetres"):
        driver({"/cam/depth": ("32FC1", "a"), "/cam/camera_info": (SMALL, "a")})
    describe(tmp_path, {"cam": {"recording": "take.bag", "depth_unit_m": 0.001}})
    assert (open_session(tmp_path).cameras["cam"].depth.read(0) == DEPTH).all()


def test_two_cameras_cannot_have_one_topic(driver):
    with pytest.raises(MmptrackError, match="a and b both have the topic 'cam/depth'"):
        driver(ONE_INFO, cameras={"a": {"depth_topic": "/cam/depth"}, "b": {"depth_topic": "cam/depth"}})


def test_the_cameras_of_one_bag_are_named_after_their_topics(filmed, tmp_path):
    cameras = [filmed("rig/left"), replace(filmed("rig/right", 5), color=None), replace(filmed("rig/cctv"), depth=None)]
    found = open_session(write_cameras(tmp_path, cameras, "mcap", together=True)).cameras
    assert {name: list(each.streams) for name, each in found.items()} == {
        "cctv": ["color"],
        "left": ["depth", "color"],
        "right": ["depth"],
    }
    door = {"depth_topic": "rig/left/depth/image_raw/"}
    for keys, lengths in ((door, [6, 6]), (door | {"color_topic": "None"}, [6])):
        describe(tmp_path, {"right": {"recording": "rig.mcap"}, "door": {"recording": "rig.mcap", **keys}})
        found = open_session(tmp_path).cameras
        assert [list(map(len, each.streams.values())) for each in found.values()] == [[5], lengths]


def halves(depth_frame, color_lens):
    depth = {"/zed/depth/depth_registered": ("16UC1", depth_frame), "/zed/depth/camera_info": (SMALL, depth_frame)}
    return depth | {"/zed/left/image_color": ("bgr8", "left"), "/zed/left/camera_info": (color_lens, "left")}


@pytest.mark.parametrize(("topics", "apart_m"), [(halves("left", SMALL), 0), (halves("tof", BENT), 0.05)])
def test_depth_and_colour_of_one_device_are_one_camera_whatever_their_names(driver, topics, apart_m):
    [camera] = driver(topics, [("left", "tof", APART)]).values()
    assert (len(camera.streams), camera.color_from_depth[0, 3]) == (2, apart_m)


def test_topics_of_two_cameras_whose_names_look_alike_are_not_taken_for_one(driver):
    topics = {f"/{name}/depth": ("16UC1", name) for name in ("camera", "stereo_camera")}
    with pytest.raises(MmptrackError, match="/camera/depth and /stereo_camera/depth may be of one camera or of two"):
        driver(topics)


TWO_SIZES = {f"/kinect2/{size}{topic[4:]}": value for size in ("hd", "qhd") for topic, value in ONE_INFO.items()}
NO_INFO = {"/depth": ("16UC1", "a")}


@pytest.mark.parametrize(
    ("topics", "keys", "message", "remedy"),
    [
        (
            TWO_SIZES,
            None,
            "one camera or of two.*depth_topic.*/kinect2/qhd/depth",
            {"depth_topic": "/kinect2/hd/depth"},
        ),
        (halves("left", BENT), None, "one camera or of two", {"depth_topic": "/zed/depth/depth_registered"}),
        (ONE_INFO, {"depth_topic": "/cam/image"}, r"no depth in '/cam/image'.* /cam/depth \(16uc1\)", {}),
        (NO_INFO, None, "no intrinsics for /depth.*depth_intrinsics", {"depth_intrinsics": LENS}),
        (NO_POSE, None, "no pose, .* between.*color_from_depth", {"color_from_depth": APART.tolist()}),
        (NO_POSE, None, "registered: true", {"registered": True}),
        (NO_INFO | {"/camera_info": (SMALL.resized(32, 24), "a")}, None, "are for 32 x 24", {"depth_intrinsics": LENS}),
        (ONE_INFO, {"depth_unit_m": 1}, "sees most things 2,00. m away", {"depth_unit_m": 0.0005}),
        (ONE_INFO, {"fps": 15}, "a bag has no use for fps", {}),
    ],
)
def test_what_a_bag_leaves_open_is_asked_for_and_can_be_given(driver, tmp_path, topics, keys, message, remedy):
    with pytest.raises(MmptrackError, match=message):
        driver(topics, cameras=keys and {"cam": keys})
    camera = open_session(describe(tmp_path, {"cam": {"recording": "take.bag", **remedy}})).cameras["cam"]
    assert camera.depth.read(0)[0, 0] * camera.depth.unit_m == 2000 * remedy.get("depth_unit_m", 0.001)


def test_an_unknown_distortion_model_is_refused(driver):
    with pytest.raises(MmptrackError, match="model 'omni' is unknown"):
        driver(ONE_INFO, model="omni")


def test_a_bag_of_other_sensors_beside_kinect_files_is_no_camera(driver, tmp_path):
    with pytest.raises(MmptrackError, match=r"take\.bag holds no pictures"):
        driver({}, [("a", "b", APART)])
    write_mkv(tmp_path / "left.mkv", depth_track([0]))
    assert list(open_session(tmp_path).cameras) == ["left"]


def test_a_folder_of_takes_is_not_a_session_of_bags(filmed, tmp_path):
    for take in ("calibration", "monday"):
        write_cameras(tmp_path / "data", [filmed(take)], "mcap-folder")
    assert find_marker_session(tmp_path / "data") == tmp_path / "data/calibration"


def test_the_lines_that_inspect_prints_list_the_same_cameras(cli, filmed, tmp_path, monkeypatch):
    from mmptrack.inspection import report

    late = report.OffsetEstimate(0.2, "a", True, 2.0)
    monkeypatch.setattr(report, "estimate_offsets", lambda *_: {"b": late})
    before = open_session(write_cameras(tmp_path, [filmed("a"), filmed("b")], "db3", together=True)).cameras
    printed = cli("inspect", tmp_path, "--motion").out
    after = open_session(describe(tmp_path, yaml.safe_load(printed[printed.rindex("cameras:") :])["cameras"])).cameras
    assert list(map(topics_of, after.values())) == list(map(topics_of, before.values()))
    assert after["b"].time_offset_s == 0.2
