import json

import numpy as np
import pytest
from recordings import factory_json

from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import transform
from mmptrack.session.readers.kinect_calibration import COLOR_MODES, DEPTH_MODES, parse_kinect_calibration

every_device = pytest.mark.parametrize("device", ["pyk4a", "k4anet", "sdk", "sdk6kt", "orbbec"])


@pytest.fixture(scope="module")
def reference(shared_data):
    return json.loads((shared_data / "kinect" / "sdk-reference.json").read_text())


@pytest.fixture
def load(shared_data, reference):
    def calibration_and_reference(device):
        name = f"calibration-{device}.json"
        return parse_kinect_calibration((shared_data / "kinect" / name).read_text()), reference["calibrations"][name]

    return calibration_and_reference


def convert(calibration, depth_mode, color_mode, point):
    depth_mm = calibration.depth_lens(depth_mode).unproject(point["depth_px"]) * (point["z_mm"] or np.nan)
    color_mm = 1000 * transform(calibration.factory_color_from_depth, depth_mm / 1000)
    return {
        "depth_xyz": depth_mm,
        "color_xyz": color_mm,
        "color_px": calibration.color_lens(color_mode).project(color_mm),
    }


@every_device
def test_intrinsics_and_extrinsics_equal_the_sdks_in_every_mode(load, device):
    calibration, expected = load(device)
    lenses = {mode: calibration.depth_lens(mode) for mode in DEPTH_MODES}
    lenses |= {mode: calibration.color_lens(mode) for mode in COLOR_MODES}
    lenses["PASSIVE_IR"] = lenses["WFOV_UNBINNED"]
    for mode, sdk in (expected["depth_intrinsics"] | expected["color_intrinsics"]).items():
        lens = lenses[mode]
        for key in ("width", "height", "fx", "fy", "cx", "cy", "metric_radius"):
            assert getattr(lens, key) == pytest.approx(sdk[key], abs=1e-3), (mode, key)
        keys = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "codx", "cody")
        assert [*lens.distortion, *lens.distortion_center] == pytest.approx([sdk[key] for key in keys], rel=1e-5)
    pose, sdk = calibration.factory_color_from_depth, expected["extrinsics"]["depth_to_color"]
    assert [*pose[:3, :3].ravel(), *1000 * pose[:3, 3]] == pytest.approx(sdk["R"] + sdk["t_mm"], abs=1e-5)


@every_device
def test_all_conversions_equal_the_sdks_and_fail_where_it_fails(load, device):
    calibration, expected = load(device)
    cases = [(pair, point) for pair in expected["conversions"] for point in pair["points"]]
    assert len(cases) == 120
    for pair, point in cases:
        for key, value in convert(calibration, pair["depth_mode"], pair["color_resolution"], point).items():
            if point[key] is None:
                assert np.isnan(value).any(), (point, key)
            else:
                assert value == pytest.approx(point[key], abs=0.01), (point, key)


def test_microsofts_own_unit_test_passes(load, reference):
    case = reference["microsoft_unit_test"]
    for key, value in convert(load("sdk")[0], case["depth_mode"], case["color_resolution"], case).items():
        assert value == pytest.approx(case[key], abs=0.01)


def test_a_femtos_bent_rotation_is_straightened(load):
    calibration, _ = load("orbbec")
    assert np.linalg.det(calibration.factory_color_from_depth) == pytest.approx(0.9938, abs=1e-4)
    assert np.linalg.det(calibration.color_from_depth) == pytest.approx(1)
    assert np.allclose(calibration.color_from_depth, calibration.factory_color_from_depth, atol=0.007)


def test_trailing_nul_bytes_are_ignored():
    assert parse_kinect_calibration(factory_json("0042") + "\0\0").serial == "0042"


@pytest.mark.parametrize(
    ("old", "new", "message"), [("BrownConrady", "Polynomial3K", "ModelType"), ("PV0", "PV1", "lacks the depth or")]
)
def test_an_unknown_model_or_a_missing_lens_is_refused(old, new, message):
    with pytest.raises(MmptrackError, match=message):
        parse_kinect_calibration(factory_json().replace(old, new))
