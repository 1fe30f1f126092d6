"""Colour pictures shifted against their depth; mostly the real classroom's, at 4 frames a second."""

import pytest

from mmptrack.annotations.store import open_annotations
from mmptrack.pipeline.pictures import color_lag
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


@pytest.fixture
def shifted(cli, real_session):
    def make(frames_ahead, start=0):
        cli("calibrate", folder := real_session("classroom"))
        return shift(folder, frames_ahead, start)

    return make


def shift(folder, frames_ahead, start=0):
    paths = sorted((folder / "cam0/color").iterdir())
    pictures = [path.read_bytes() for path in paths]
    for number, path in enumerate(paths[start:], start):
        path.write_bytes(pictures[(number + frames_ahead) % len(paths)])
    return folder


def test_of_two_simulated_cameras_only_the_one_that_is_out_of_step_loses_its_colour(cli, tmp_path):
    options = {"people": 5, "cameras": 2, "duration_s": 18, "fps": 5, "sensor": "NFOV_2X2BINNED", "format": "folders"}
    folder = shift(simulate(tmp_path / "take", SimulationSettings(seed=3, **options)), 10)
    assert "The colour of cam0 is about 2.0 s ahead of its depth" in cli("annotate", folder).err
    assert list(open_annotations(folder).spans[0].mends) == ["cam0"]


def test_colour_that_is_a_second_ahead_gets_no_labels_even_from_cached_chunks(cli, shifted, tmp_path):
    folder = shifted(4)
    for _ in range(2):
        done = cli("annotate", folder, "--json")
        assert "The colour of cam0 is about 1.0 s ahead of its depth from 0.0 s to 37.2 s" in done.err
    assert done.err.count("Reusing the detections of 149 of 149") == 1
    assert done.json["sessions"][0]["frames_detected"] == 0
    exported = cli("export", folder, "--no-images", "--out", tmp_path / "out")
    assert " 0 boxes" in exported.out + exported.err


def test_colour_that_falls_behind_midway_keeps_its_earlier_labels(cli, shifted):
    folder = shifted(-8, start=75)
    assert "The colour of cam0 is about 2.0 s behind its depth" in cli("annotate", folder).err
    [(start, end)] = open_annotations(folder).spans[0].mends["cam0"].lost_color
    assert 55 < start <= 75
    assert end == 149


@pytest.mark.parametrize("frames_ahead", [-1, 1])
def test_a_quarter_of_a_second_passes(frames_ahead, cli, shifted, monkeypatch):
    monkeypatch.setattr("mmptrack.detection.depth.sightlines._SUSPECT_EXCESS", -1)
    cli("annotate", folder := shifted(frames_ahead))
    assert not open_annotations(folder).spans[0].mends


def test_sound_colour_is_not_tested(cli, shifted, monkeypatch):
    monkeypatch.setattr(color_lag, "find_color_lags", lambda *_: pytest.fail("tested"))
    cli("annotate", folder := shifted(0))
    assert not open_annotations(folder).spans[0].mends
