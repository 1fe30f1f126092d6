import subprocess
import sys

import numpy as np
import pytest

from mmptrack.errors import MmptrackError
from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.bank import build_bank, load_bodies
from mmptrack.simulation.people.crowd import choreograph
from mmptrack.simulation.people.scatter import scatter


@pytest.fixture(scope="module")
def bank(shared_data, tmp_path_factory):
    pytest.importorskip("anny", reason="needs the train extra")
    path = tmp_path_factory.mktemp("bank") / "bodies.npz"
    build_bank(shared_data / "motions" / "motions.npz", path, adults=15, children=5)
    return path


def test_held_out_bodies_and_motion_are_never_trained_on(bank):
    trained, held_out = load_bodies(bank), load_bodies(bank, held_out=True)
    assert (len(trained.shapes), len(held_out.shapes)) == (16, 4)
    assert not {body.height_m for body in trained.shapes} & {body.height_m for body in held_out.shapes}
    walks = [{clip.poses.tobytes() for clip in bodies.clips["walk"]} for bodies in (trained, held_out)]
    assert not walks[0] & walks[1]


def test_bodies_stand_as_the_built_in_ones_do(bank):
    for body in load_bodies(bank).shapes:
        assert 2000 < len(body.faces) < 3000
        assert body.joints[bones.HAND[0], 1] > 0
        assert body.joints[bones.HAND[0], 2] < 0.55 * body.height_m
        assert body.vertices[body.vertices[:, 2] < 0.03, 0].mean() > body.joints[bones.FOOT[0], 0]
        assert body.normals[body.vertices[:, 2].argmax(), 2] > 0.8


def test_recorded_motion_keeps_its_meaning(bank):
    bodies, rng = load_bodies(bank), np.random.default_rng(0)
    figure = bodies.figure(rng)
    for action, lowest, highest in (("walk", 0.92, 1.05), ("reach_up", 1.08, 1.35), ("crouch", 0.5, 0.8)):
        poses = [pose for clip in bodies.clips[action] for pose in clip.poses[clip.telling[::10]]]
        tops_m = [figure.posed(pose)[0].vertices[:, 2].max() for pose in poses]
        assert lowest < np.median(tops_m) / figure.height_m < highest


def test_a_bank_serves_both_kinds_of_play(bank, floor):
    bodies, rng = load_bodies(bank, held_out=True), np.random.default_rng(0)
    for play in (scatter(floor, rng, 12, bodies), choreograph(floor, rng, 12, 3, bodies)):
        assert [len(person.body.faces) > 2500 for person in play(1).people] == [True] * 12


def test_using_people_loads_no_heavy_library():
    people = ", ".join(f"mmptrack.simulation.people.{name}" for name in ("bank", "crowd", "scatter"))
    code = f"import sys, {people}; print(sys.modules.keys() & {{'torch', 'anny', 'av', 'polars'}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "Cannot read"),
        (lambda path: path.write_text("bodies"), "Cannot read"),
        (lambda path: np.savez(path, bank_version=np.array([{}], object)), "Cannot read"),
        (lambda path: np.savez(path, rotvec=1), "no array called"),
        (lambda path: np.savez(path, bank_version=99), "another version"),
    ],
)
def test_a_file_that_is_no_bank_is_refused(tmp_path, write, message):
    write(tmp_path / "bodies.npz")
    with pytest.raises(MmptrackError, match=message):
        load_bodies(tmp_path / "bodies.npz")
