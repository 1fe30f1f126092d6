import numpy as np
import pytest
from export import rig
from results import mark_checked

from mmptrack.errors import MmptrackError
from mmptrack.export.blur import head_patch
from mmptrack.export.export import FORMATS
from mmptrack.export.heads import HeadBlur, check_blurrable, head_points, pictures_to_check
from mmptrack.export.labels import build_dataset
from mmptrack.export.takes import open_takes
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.pairs import EDGES
from mmptrack.geometry.poses import invert, look_at, transform
from mmptrack.geometry.shapes import pack, support_of
from mmptrack.observations.witness import Basis
from mmptrack.settings import Settings
from mmptrack.settings.export import ExportSettings

LENS = Lens(**rig.COLOR, distortion=(-0.25, 0.08))
BALL = np.random.default_rng(0).normal(size=(60, 3))
BALL /= np.linalg.norm(BALL, axis=1, keepdims=True)

# Hips, shoulders, head and hand, in the plane in which the person faces.
POSTURES = {
    "standing": [(0, 0.9), (0, 1.35), (0, 1.64), (0.1, 0.8)],
    "reaching up": [(0, 0.9), (0, 1.35), (0, 1.64), (0.05, 2.2)],
    "a child reaching up": [(0, 0.55), (0, 0.8), (0, 1.08), (0.05, 1.5)],
    "sitting": [(-0.2, 0.55), (-0.1, 0.95), (0, 1.22), (0.3, 0.75)],
    "picking something up": [(-0.3, 0.9), (0.15, 0.75), (0.4, 0.55), (0.3, 0.1)],
    "bent with an arm raised": [(-0.3, 0.9), (0.2, 0.9), (0.48, 0.8), (0.2, 1.5)],
    "lying": [(-0.2, 0.17), (0.4, 0.17), (0.7, 0.11), (0, 0.1)],
}


def body_of(posture):
    hips, shoulders, head, hand = (np.array([x, 0, z]) for x, z in POSTURES[posture])
    feet = np.array([-0.9 if posture == "lying" else hips[0], 0, 0.12])
    limbs = ((feet, hips, 0.12), (hips, shoulders, 0.17), (shoulders, hand, 0.04), (head, head, 0.1))
    points = np.concatenate([center + radius * BALL for a, b, radius in limbs for center in np.linspace(a, b, 12)])
    top = points[:, 2].max()
    return np.array([0, 0, 0, top]), pack(support_of(points, 0, top)), head


def blurred_at(points, pose, targets):
    stripes = np.repeat((np.indices((240, 320)).sum(axis=0) % 2 * 255).astype(np.uint8)[..., None], 3, axis=2)
    head_patch(points, LENS, pose).blur(stripes)
    pixels = LENS.project(transform(invert(pose), targets))
    u, v = pixels[LENS.contains(pixels)].round().astype(int).T
    assert len(u)
    return np.abs(stripes[v, u, 0] - 127.0) < 60


@pytest.mark.parametrize("eye", [(3, 1, 2.4), (0, 3, 1), (0.1, 0, 3.5)])
@pytest.mark.parametrize("posture", POSTURES)
def test_the_whole_head_is_blurred_in_any_posture_from_any_side(posture, eye):
    body, shape, head = body_of(posture)
    assert blurred_at(head_points(body, shape), look_at(eye, [0, 0, 1]), head + 0.1 * BALL).all()


def test_two_raised_arms_are_not_taken_for_shoulders():
    shape = np.repeat(np.int8([18, 15, 15, 16, 18, 20, 18, 17, 17, 18, 18, 3])[:, None], 16, axis=1)
    assert head_points(np.array([0, 0, 0, 2.2]), shape)[:, 2].min() < 1.45


def test_the_clothes_of_someone_standing_stay_sharp():
    body, shape, _ = body_of("standing")
    assert not blurred_at(head_points(body, shape), look_at([3, 1, 2], [0, 0, 1]), [0, 0, 1] + 0.17 * BALL).any()


def test_a_head_that_reaches_past_the_camera_is_blurred():
    body, shape, head = body_of("standing")
    pose = look_at([0.12, 0.13, 1.7], [0, -1, 1.6])
    assert blurred_at(head_points(body, shape), pose, head + 0.1 * BALL).all()


def dataset_of(folder, format="mot", **options):
    settings = ExportSettings(blur_heads=True, cameras=["left"], **options)
    return build_dataset(open_takes([folder]), settings, FORMATS[format])


def blurred_pixels(dataset, index):
    ((clip, view),) = dataset.views()
    stripes = np.indices((view.lens.height, view.lens.width, 3))[:2].sum(axis=0).astype(np.uint8) % 2 * 255
    HeadBlur(clip.take, view.camera).apply(stripes, clip.frames[index], view)
    return np.abs(stripes[..., 0] - 127.0) < 60


def test_a_session_that_colour_has_not_checked_is_refused(session):
    with pytest.raises(MmptrackError, match=r"mmptrack annotate .*monday --color check"):
        check_blurrable(dataset_of(session))
    check_blurrable(dataset_of(session, images=False))
    check_blurrable(dataset_of(mark_checked(session)))


@pytest.mark.parametrize(
    ("installed", "model", "advice"),
    [(False, None, "Install the extra"), (True, None, "No detector was loaded"), (True, "any", r"monday\. Run `")],
)
def test_the_refusal_advises_what_was_lacking(session, monkeypatch, installed, model, advice):
    monkeypatch.setattr("mmptrack.export.heads.has_color_extra", lambda: installed)
    monkeypatch.setattr("results.Settings", lambda: Settings(detection={"color_model": model}))
    with pytest.raises(MmptrackError, match=advice):
        check_blurrable(dataset_of(rig.annotate(session)))


@pytest.mark.parametrize("scale", [1, 0.5])
def test_someone_without_a_label_is_blurred_whole_and_the_picture_is_listed(session, scale):
    mark_checked(session, [(10, 12, 0, Basis.FOLLOWED, (0, 10, 30, 70))])
    dataset, box = dataset_of(session, scale=scale), np.s_[int(10 * scale) : int(70 * scale), : int(30 * scale)]
    assert blurred_pixels(dataset, 10)[box].all() and not blurred_pixels(dataset, 2)[box].any()
    assert pictures_to_check(dataset).rows() == [("monday-left", 10, "someone without a label moves")]


def test_a_labelled_person_behind_a_blurred_ignore_box_is_hidden(session):
    box = rig.stored_boxes(session, "left").filter(frame=10).sort("visibility")[-1]
    mark_checked(session, [(10, 11, 0, Basis.FOLLOWED, box.select(EDGES).row(0))])

    def hidden(**options):
        ((clip, view),) = dataset_of(session, **options).views()
        return view.boxes.filter("hidden", id=clip.ids[box["id"].item()])["index"].to_list()

    assert 10 in hidden() and 10 not in hidden(images=False) and max(set(hidden()) - set(hidden(images=False))) <= 12


def test_the_head_of_someone_who_leans_out_of_a_detected_box_is_blurred(session, monkeypatch):
    monkeypatch.setattr("results.Settings", lambda: Settings(detection={"color": "label"}))
    mark_checked(rig.annotate(session, rows=rig.people()[:1]), [(10, 11, 0, Basis.FUSED, (20, 20, 80, 90))])
    dataset = dataset_of(session)
    blurred, ((_, view),) = blurred_pixels(dataset, 10), dataset.views()
    assert blurred[30:45, 75:88].all() and not blurred[60:90, 20:80].any()
    assert not len(view.ignored) and not len(pictures_to_check(dataset))


def test_a_deleted_person_s_head_stays_blurred(cli, session):
    before = blurred_pixels(dataset_of(mark_checked(session)), 10)
    cli("edit", session, "delete", rig.stored_boxes(session, "left").filter(frame=10)["id"][0])
    assert before.any() and (blurred_pixels(dataset_of(session), 10) == before).all()


def test_a_wrong_height_uncovers_no_head(cli, session):
    before = blurred_pixels(dataset_of(mark_checked(session)), 10)
    cli("edit", session, "height", rig.stored_boxes(session, "left").filter(frame=10)["id"][0], 1.0)
    after = blurred_pixels(dataset_of(session), 10)
    assert after[before].all() and after.sum() > before.sum()


def test_a_drawn_ignore_box_is_blurred(cli, session):
    cli("edit", mark_checked(session), "ignore", "--camera", "left", "--box", 0, 10, 30, 70, "--from", 10, "--to", 11)
    dataset, box = dataset_of(session), np.s_[10:70, :30]
    assert blurred_pixels(dataset, 10)[box].all() and not blurred_pixels(dataset, 2)[box].any()


def blurred_above(session, people, points):
    """Whether each point, given from where 1 stands in frame 10, is blurred."""
    dataset = dataset_of(mark_checked(rig.annotate(session, rows=people)))
    ((_, view),), [row] = dataset.views(), people[(people["id"] == 1) & (people["frame"] == 10)]
    pixels = view.lens.project(transform(invert(view.world_from_camera), np.add(points, (row["x_m"], row["y_m"], 0))))
    u, v = pixels.round().astype(int).T
    return blurred_pixels(dataset, 10)[v, u]


def test_a_head_that_depth_loses_for_a_moment_is_blurred(session):
    people = rig.people()
    people = people[people["id"] == 1]
    head = [0, 0, people["height_m"][0] - 0.1] + 0.1 * BALL
    people["height_m"][np.isin(people["frame"], (9, 10, 11))] -= 0.35
    assert blurred_above(session, people, head).all()


def test_the_blur_reaches_further_along_the_way_of_someone_who_hurries(session):
    people = rig.people()
    people = people[people["id"] == 1]
    people["x_m"], people["y_m"] = people[people["frame"] == 10][["x_m", "y_m"]].item()
    head = [0, 0, people["height_m"][0] - 0.1] + 0.1 * BALL
    assert not blurred_above(session, people, np.add(head, (0.35, 0, 0))).all()
    people["x_m"] += (people["frame"] - 10).clip(-1, 1) * 3 / rig.FPS
    assert blurred_above(session, people, np.add(head, (0.35, 0, 0))).all()


def visibilities(session, places, height_m, **options):
    """In frame 10, of people who stand still in those places."""
    people = rig.people()
    people = people[people["id"] <= len(places)]
    people["x_m"], people["y_m"] = np.array(places)[people["id"] - 1].T
    people["height_m"] = np.array(height_m)[people["id"] - 1]
    _, view = next(dataset_of(mark_checked(rig.annotate(session, rows=people)), **options).views())
    return view.boxes.filter(index=10)["visibility"].to_list()


@pytest.mark.parametrize("options", [{}, {"scale": 0.5}, {"format": "yolo"}, {"format": "aicity"}])
def test_someone_who_shows_only_a_blurred_head_is_hidden_and_so_is_someone_far_behind_it(session, options):
    scene = [(-2.95, -2.2), (0.6, -0.4)], (2.05, 1.2)
    near, far = visibilities(session, *scene, images=False, **options)
    assert near > 0.9 and far > 0.4
    blurred = visibilities(session, *scene, **options)
    assert blurred[0] == 0 and blurred[1] < 0.25


def test_the_blur_of_their_own_head_and_a_neighbour_s_takes_nobody_s_visibility(session):
    scene = [(-1.5, -1.1), (-1.05, -1.1)], (1.8, 1.6)
    assert visibilities(session, *scene) == visibilities(session, *scene, images=False)
