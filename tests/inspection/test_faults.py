import numpy as np
import pytest
from recordings import LENS, describe, write_frames


@pytest.fixture
def take(tmp_path):
    """Ten seconds of three cameras. `spoilt` has each fault in turn, and `short` misses pictures."""
    noisy = list(np.random.default_rng(0).normal(3000, 8, (100, 48, 64)).astype(np.uint16))
    spoilt = [*noisy[:10], *[noisy[10]] * 20, *noisy[30:40], *[0 * noisy[0]] * 10, *noisy[50:]]
    spoilt[70:90] = [picture * (np.arange(64) < 32) for picture in spoilt[70:90]]
    frames = {"sound": range(100), "spoilt": range(100), "short": [*range(10, 40), *range(60, 80)]}
    for name, pictures in {"sound": noisy, "spoilt": spoilt, "short": noisy[:50]}.items():
        write_frames(tmp_path / name, pictures)
        np.savetxt(tmp_path / f"{name}.txt", np.divide(frames[name], 10))
    describe(tmp_path, {n: {"depth": n, "depth_intrinsics": LENS, "timestamps": f"{n}.txt"} for n in frames})
    return tmp_path


def test_each_fault_has_its_camera_kind_and_times(cli, take):
    cameras = cli("inspect", take, "--json").json["cameras"]
    assert {name: [tuple(each.values()) for each in camera["depth_faults"]] for name, camera in cameras.items()} == {
        "sound": [],
        "spoilt": [("frozen", 1.2, 3, 1), ("blank", 4, 5, 1), ("blinded", 7, 9, 0.5)],
        "short": [("late", 0, 1, 1), ("paused", 4, 6, 1), ("stopped", 8, 10, 1)],
    }


@pytest.mark.parametrize("options", [(), ("--quick",)])
def test_the_faults_are_among_the_problems(cli, take, options):
    text = cli("inspect", take, *options).out
    assert "spoilt is frozen in up to 100% of its depth picture from 1.2 to 3.0 s." in text
    assert "spoilt has no depth readings from 4.0 to 5.0 s." in text
    assert "spoilt is blinded in up to 50% of its depth picture from 7.0 to 9.0 s." in text
    assert "short has no depth pictures from 4.0 to 6.0 s." in text
