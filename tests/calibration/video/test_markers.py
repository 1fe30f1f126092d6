import re
from dataclasses import replace

import numpy as np
import pytest
from calibration import stage
from calibration.video.filming import misplacement_m, stating
from recordings import Held

from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.poses.graph import Marker, Rig
from mmptrack.calibration.survey import survey_session
from mmptrack.calibration.video.fit import IntrinsicsContradicted
from mmptrack.calibration.video.markers import fit_to_markers
from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.progress import silent
from mmptrack.session.camera import Camera, placeholder_lens
from mmptrack.settings.calibrate import CalibrationSettings

LENS = Lens(1280, 720, 800, 800, 645, 354, (-0.15, 0.03, 0, 0))
POSE = look_at((0, -1, 2.7), (0, 2.5, 0))
UNKNOWN = Camera("cctv", None, Held([0], lens=placeholder_lens(1280, 720)), np.eye(4), lens_known=False)
SPREAD = [(-1.6, 1), (0, 0.8), (1.7, 1.1), (-2.5, 3), (0.2, 2.4), (2.6, 3.1), (-1.5, 4.8), (1.8, 5)]
PEOPLE = np.array([(x, y, z) for x, y in SPREAD for z in (0, 1.7)])


def laid(places, pose=POSE, moments=frozenset({0})):
    """The video's sightings, and the rig as another camera placed it."""
    rng, sightings, markers = np.random.default_rng(0), [], []
    for n, (x, y) in enumerate(places):
        other = MarkerSighting("depth", n, moments, np.zeros((4, 2)), np.ones((4, 3)), 600)
        markers.append(Marker((other,), 0.3, stage.turn(z_deg=37 * n, shift_m=(x, y, 0))))
        pixels = LENS.project(transform(invert(pose), markers[-1].corners)) + rng.normal(0, 0.3, (4, 2))
        sightings.append(replace(other, camera="cctv", corners_px=pixels))
    return sightings, Rig({"depth": np.eye(4)}, tuple(markers))


def test_floor_markers_give_the_pose_and_a_barrel_lens():
    fit = fit_to_markers(UNKNOWN, *laid(SPREAD))
    assert fit.lens.fx == pytest.approx(800, rel=0.02)
    assert misplacement_m(fit, LENS, POSE, PEOPLE) < min(0.03, fit.uncertainty_m)
    assert (fit.count, fit.time_offset_s) == (8, 0)


def test_a_false_sighting_is_left_out():
    sightings, rig = laid(SPREAD)
    sightings[4] = replace(sightings[4], corners_px=sightings[4].corners_px + 150)
    fit = fit_to_markers(UNKNOWN, sightings, rig)
    assert fit.count == 7
    assert misplacement_m(fit, LENS, POSE, PEOPLE) < 0.03


def test_a_moved_marker_is_matched_by_its_moments():
    (early, before), (late, after) = laid(SPREAD[::2]), laid(SPREAD[1::2], moments=frozenset({1}))
    assert fit_to_markers(UNKNOWN, early + late, Rig({}, before.markers + after.markers)).count == 8


@pytest.mark.parametrize(
    ("places", "pose", "message"),
    [
        (SPREAD[:2], POSE, "sees 2 of the markers"),
        ([(-0.2, 2.3), (0.2, 2.3), (0, 2.7)], POSE, "do not fix its lens"),
        ([(x / 2, y / 3 - 1) for x, y in SPREAD], look_at((0, 0, 3), (0, 0, 0)), "do not fix its lens"),
    ],
    ids=["too few", "huddled", "seen straight down"],
)
def test_markers_that_do_not_fix_the_lens_are_refused(places, pose, message):
    with pytest.raises(MmptrackError, match=message):
        fit_to_markers(UNKNOWN, *laid(places, pose))


def test_markers_with_mixed_up_ids_are_refused():
    sightings, rig = laid(SPREAD)
    with pytest.raises(MmptrackError, match="fit any one pose and lens"):
        fit_to_markers(UNKNOWN, [replace(s, id=(3 * s.id + 1) % 8) for s in sightings], rig)


def test_a_true_stated_lens_is_kept():
    fit = fit_to_markers(stating(UNKNOWN, LENS), *laid(SPREAD))
    assert fit.lens == LENS
    assert np.linalg.norm(fit.world_from_color[:3, 3] - POSE[:3, 3]) < 0.01


@pytest.mark.parametrize("times", [0.85, 1.15, 1.3])
def test_a_wrong_focal_length_is_named_with_the_right_one(times):
    with pytest.raises(IntrinsicsContradicted, match="cctv: the markers contradict its color_intrinsics") as error:
        fit_to_markers(stating(UNKNOWN, LENS, times), *laid(SPREAD))
    assert int(re.search(r"focal length of (\d+)", str(error.value))[1]) == pytest.approx(800, rel=0.02)


def test_distortion_that_was_left_out_is_named():
    with pytest.raises(IntrinsicsContradicted, match="distortion"):
        fit_to_markers(stating(UNKNOWN, replace(LENS, distortion=())), *laid(SPREAD))


def test_markers_found_in_pictures_without_a_lens_place_the_camera():
    markers = [*stage.spread(), stage.lying(6, 1.2, 2.9), stage.lying(7, 4.6, 3.3), stage.lying(8, 4.0, 0.8)]
    session = stage.film([markers] * 2, color_only=("back",))
    cameras, true_lens = session.cameras, session.cameras["back"].color.lens
    video = replace(cameras["back"].with_color_lens(placeholder_lens(1280, 720)), lens_known=False)
    settings = CalibrationSettings(dictionary="DICT_6X6_250")
    sightings = survey_session(replace(session, cameras=cameras | {"back": video}), settings, silent).sightings
    rig = stage.outcome_of(replace(session, cameras={name: cameras[name] for name in ("left", "right")})).rig
    true_pose = {name: stage.mounted(name).color.view.world_from_camera for name in cameras}
    fit = fit_to_markers(video, sightings, rig.moved(true_pose["left"] @ invert(rig.world_from_color["left"])))
    places = np.array([(x, y, z) for x in (1.5, 3, 4.5) for y in (1, 2, 3) for z in (0, 1.7)])
    assert misplacement_m(fit, true_lens, true_pose["back"], places) < 0.03
