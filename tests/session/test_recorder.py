import shutil
import signal
import sys
from types import SimpleNamespace

import pytest
from session.standin_pyk4a import FEMTO_BOLT, Rig, Unit

from mmptrack.session import recorder
from mmptrack.session.session import open_session

MASTER = (False, True)


@pytest.fixture
def disk(monkeypatch):
    usage = SimpleNamespace(free=10**12)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    return usage


@pytest.fixture
def record(cli, tmp_path, monkeypatch, disk):
    monkeypatch.setattr(recorder, "_SILENCE_S", 0.3)
    monkeypatch.setattr(recorder, "_REPORT_S", 0.01)

    def run(rig, *options, status=0):
        monkeypatch.setitem(sys.modules, "pyk4a", rig)
        outcome = cli("record", tmp_path / "take", "--depth-mode", "nfov_2x2binned", *options, status=status)
        assert rig is None or not any(unit.is_open for unit in rig.units)
        return outcome

    return run


def whole_take(tmp_path):
    session = open_session(tmp_path / "take")
    assert not any(camera.problems for camera in session.cameras.values())
    return session


def test_a_wired_rig_is_brought_up_in_order_and_its_files_form_a_session(record, tmp_path):
    rig = Rig(Unit("003", (True, False), drops=(4, 5)), Unit("001", MASTER), Unit("002"))
    outcome = record(rig, "--seconds", 1, "--mains-hz", 60, "--json")
    steps = [(unit.serial, unit.config.subordinate_delay_off_master_usec) for unit in rig.started]
    assert steps == [("002", 160), ("003", 320), ("001", 0)]
    for unit in rig.units:
        assert unit.controls == [("powerline_frequency", 2), ("exposure", 16670), ("whitebalance", 4500), ("gain", 128)]
        assert unit.flushed_at[0] <= 5
    assert {name: each["dropped"] for name, each in outcome.json["cameras"].items()} == {"001": 0, "002": 0, "003": 2}
    timeline = whole_take(tmp_path).timeline
    assert (timeline.fps, timeline.depth["003"].tolist()) == (15, [0, 1, 2, 3, -1, -1, *range(4, 13)])


def test_femtos_are_chosen_and_named_by_serial_with_a_named_master(record, tmp_path):
    rig = Rig(*(Unit(serial, (False, False)) for serial in ("CL1", "CL2", "CL3")))
    names = ["--camera", "door=CL3", "--camera", "window=CL1", "--seconds", 0.2]
    assert "--master" in record(rig, *names, status=1).err
    record(rig, *names, "--master", "door")
    cameras = whole_take(tmp_path).cameras.values()
    assert [(c.name, c.serial, c.device.sync_role) for c in cameras] == [
        ("door", "CL3", "master"),
        ("window", "CL1", "subordinate"),
    ]


def femto(serial, start_us=1_730_796_756_000_000):
    return Unit(serial, (False, False), limits=FEMTO_BOLT, start_us=start_us)


def test_a_femto_bolt_records_with_its_own_default_gain(record):
    record(rig := Rig(femto("CL1")), "--seconds", 0.2)
    assert rig.units[0].controls[-1] == ("gain", 10)


def test_unwired_femtos_on_one_computer_share_its_clock(record, tmp_path):
    record(Rig(femto("CL1"), femto("CL2", 1_730_796_756_140_000)), "--seconds", 0.4, "--unwired")
    assert whole_take(tmp_path).timeline.depth["CL2"].tolist() == [-1, -1, 0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(("start_us", "apart"), [(1_730_796_756_002_000, False), (1_730_796_756_220_000, True)])
def test_wired_femtos_that_tell_different_times_are_on_several_computers(cli, record, tmp_path, start_us, apart):
    record(Rig(femto("CL1"), femto("CL2", start_us)), "--seconds", 0.6, "--master", "CL1")
    camera = cli("inspect", tmp_path / "take", "--json").json["cameras"]["CL2"]
    assert any("several computers share no clock" in problem for problem in camera["problems"]) == apart
    assert (camera["estimate"] is not None) == apart


@pytest.mark.parametrize(("key", "word", "counts"), [("depth", "depth", (4, 14)), ("color", "colour", (15, 3))])
def test_a_stream_that_stops_is_a_fault_and_the_take_still_ends(record, tmp_path, monkeypatch, key, word, counts):
    monkeypatch.setattr(recorder, "_STALL_S", 0.3)
    outcome = record(Rig(Unit("1", stops_at={key: 4})), "--seconds", 1, status=1)
    assert f"The {word} of 1 stopped after 0.2 s" in outcome.err
    assert tuple(map(len, whole_take(tmp_path).cameras["1"].streams.values())) == counts


def test_a_picture_that_arrives_too_late_to_be_written_is_one_dropped_frame(record, tmp_path):
    outcome = record(Rig(Unit("1", late={1: 5})), "--seconds", 1, "--json")
    assert outcome.json["cameras"]["1"]["dropped"] == 1
    assert whole_take(tmp_path).timeline.depth["1"].tolist() == [0, -1, *range(1, 14)]


def test_a_file_that_takes_no_more_pictures_is_a_fault(record):
    assert "1 failed after 0.4 s" in record(Rig(Unit("1", disk_fails_at=6)), status=1).err


def test_ctrl_c_even_twice_leaves_whole_files(record, tmp_path):
    before = signal.getsignal(signal.SIGINT)

    def interrupt(k):
        for _ in range(2 * (k == 6)):
            signal.raise_signal(signal.SIGINT)

    record(Rig(Unit("1", MASTER, on_capture=interrupt), Unit("2")))
    assert len(whole_take(tmp_path).cameras["1"].depth) >= 7
    assert signal.getsignal(signal.SIGINT) is before


def test_a_device_that_dies_midway_does_not_end_the_take(record, tmp_path):
    outcome = record(Rig(Unit("1", MASTER), Unit("2", dies_at=3)), "--seconds", 1, status=1)
    assert "2 failed after 0.2 s" in outcome.err
    assert [len(camera.depth) for camera in whole_take(tmp_path).cameras.values()] == [15, 3]


def test_a_disk_that_fills_ends_the_take_with_whole_files(record, tmp_path, disk):
    outcome = record(Rig(Unit("1", on_capture=lambda k: k == 5 and vars(disk).update(free=10**8))), status=1)
    assert "nearly full" in outcome.err
    assert len(whole_take(tmp_path).timeline) >= 5


def test_a_disk_that_cannot_keep_up_ends_the_take_before_memory_does(record, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_MAX_BACKLOG_BYTES", 10**6)
    assert "too slow" in record(Rig(Unit("1")), status=1).err
    assert len(whole_take(tmp_path).timeline) >= 5


@pytest.mark.parametrize(
    ("units", "options", "message"),
    [
        ([], [], "Found no Kinect"),
        ([Unit("1", MASTER), Unit("2", (False, False))], [], "1, 2 of the cameras have no cable in Sync In"),
        ([Unit("1", MASTER, starts=False), Unit("2")], [], "1 did not start as master"),
        ([Unit("1", dies_at=0)], [], "1 failed after 0.0 s"),
        (
            [femto("1")],
            ["--exposure-us", 40000],
            "1 refuses 40000 for `exposure_us`. Give it a value from 100 to 30000",
        ),
        ([Unit("1")], ["--camera", "a=9"], "Not attached: a (9)"),
        ([Unit("1")], ["--camera", "../a=1"], "cannot name a camera"),
        ([Unit("1")], ["--seconds", 10**6], "GB free"),
        ([Unit("1")], ["--fps", 30, "--color-mode", "3072p"], "stop at 15"),
    ],
)
def test_a_rig_that_is_not_ready_is_refused_and_leaves_no_file(record, tmp_path, units, options, message):
    assert message in record(Rig(*units), *options, status=1).err
    assert not list(tmp_path.rglob("*.mkv"))


def test_an_earlier_take_is_never_overwritten(record, tmp_path):
    record(Rig(Unit("1")), "--seconds", 0.2)
    assert "already holds a recording" in record(Rig(Unit("1")), "--seconds", 1, status=1).err
    assert len(whole_take(tmp_path).timeline) == 3


def test_the_list_gives_serials_and_cables(record):
    assert (
        record(Rig(Unit("2"), Unit("1", MASTER)), "--list").out == "1  sync cables: out\n2  sync cables: in and out\n"
    )


def test_without_pyk4a_it_names_the_extra(record):
    assert "[kinect]" in record(None, status=1).err
