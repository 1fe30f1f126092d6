import pytest
from recordings import LENS, color_track, depth_frames, depth_track, describe, write_frames, write_mkv


def subordinate(path, frames, delay_us, late_us=0, **options):
    tracks = depth_track(frames, shift_us=delay_us + late_us, **options)
    write_mkv(path, tracks, role="SUBORDINATE", K4A_SUBORDINATE_DELAY_NS=1000 * delay_us)


def test_a_sound_rig_shows_its_modes_and_no_problem(cli, tmp_path):
    write_mkv(tmp_path / "a.mkv", color_track(range(1, 6)), depth_track(range(6)), role="MASTER")
    subordinate(tmp_path / "b.mkv", range(6), 160)
    text = cli("inspect", tmp_path).out
    assert "2 cameras, 0.2 s, 6 frames at 30 a second" in text
    assert "MJPG_720P, 30 fps, 5 frames" in text
    assert "b: subordinate, serial 000000000007" in text
    assert "set delay 160 us, starts at 0.000 s, measured offset +0.00 ms" in text
    assert "show no problem" in text


def test_each_fault_is_counted_and_has_a_remedy(cli, tmp_path):
    color = color_track(range(6))
    color.pictures[33333] = color.pictures[33333][:-3000]
    write_mkv(tmp_path / "a.mkv", color, depth_track(range(20)), role="MASTER")
    subordinate(tmp_path / "drops.mkv", sorted({*range(20)} - {3, 4, 9}), 160, late_us=1700)
    subordinate(tmp_path / "late.mkv", range(6, 14), 320)
    subordinate(tmp_path / "slow.mkv", range(10), 320, period_us=200_000 / 3)
    cameras = cli("inspect", tmp_path, "--json").json["cameras"]
    assert (cameras["a"]["color"]["damaged"], cameras["drops"]["depth"]["dropped"]) == (1, 3)
    assert (cameras["slow"]["depth"]["fps"], cameras["slow"]["depth"]["dropped"]) == (15, 0)
    assert cameras["drops"]["measured_offset_s"] == pytest.approx(0.0017, abs=1e-5)
    assert cameras["late"]["start_s"] == pytest.approx(0.2, abs=1e-5)
    expected = {
        "a": ["1 damaged colour pictures, which are skipped: 1.", "The colour of a stops 0.47 s early"],
        "drops": ["dropped 3 of 20 depth pictures", "+1.7 ms from a"],
        "late": ["starts 0.20 s late", "stops 0.20 s early"],
        "slow": ["runs at 15 frames a second and the rig at 30", "lasers of late and slow"],
    }
    for name, phrases in expected.items():
        for phrase, problem in zip(phrases, cameras[name]["problems"], strict=True):
            assert phrase in problem


def test_many_cameras_that_drop_pictures_make_one_problem_after_the_worse_ones(cli, tmp_path):
    write_mkv(tmp_path / "a.mkv", depth_track(range(40)), role="MASTER")
    for n in range(1, 7):
        subordinate(tmp_path / f"s{n}.mkv", sorted({*range(40)} - {*range(5, 5 + n)}), 160 * n)
    subordinate(tmp_path / "z.mkv", range(20), 160 * 7)
    first, second = cli("inspect", tmp_path, "--quick").out.partition("Problems:\n")[2].splitlines()
    assert first.startswith("- z stops 0.67 s early.")
    assert second.startswith("- s6 dropped 6 of 40 depth pictures; s5 dropped 5") and "and 2 more like these" in second


def test_unwired_cameras_without_people_get_no_offset(cli, tmp_path):
    for name in "ab":
        still = depth_track(range(40))
        still.pictures = dict.fromkeys(still.pictures, still.pictures[0])
        write_mkv(tmp_path / f"{name}.mkv", still)
    outcome = cli("inspect", tmp_path, "--json")
    assert not outcome.json["synchronised"]
    assert outcome.json["cameras"]["b"]["estimate"]["time_offset_s"] is None
    assert "does not tie b to a" in outcome.err
    assert "time_offset_s:" not in outcome.err


def test_folders_that_should_start_together_but_differ_in_length_are_noticed(cli, tmp_path):
    for name, count in [("a", 6), ("b", 5)]:
        write_frames(tmp_path / name, depth_frames(count))
    describe(tmp_path, {name: {"depth": name, "depth_intrinsics": LENS} for name in "ab"}, fps=10)
    assert "b stops 0.10 s early" in cli("inspect", tmp_path).out


def test_subordinates_without_their_master_are_noticed(cli, tmp_path):
    subordinate(tmp_path / "a.mkv", range(3), 160)
    subordinate(tmp_path / "b.mkv", range(3), 320)
    assert "No file is a master's" in cli("inspect", tmp_path, "--quick").out
