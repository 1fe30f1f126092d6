import os
import subprocess
import sys

import pytest

from mmptrack.errors import MmptrackError
from mmptrack.export.folder import whole_folder


@pytest.fixture
def out(tmp_path):
    write(tmp_path / "out", "old")
    return tmp_path / "out"


def write(out, name):
    with whole_folder(out) as folder:
        (folder / "labels").mkdir()
        (folder / "labels" / name).write_text("text")


def contents(out):
    return sorted(path.name for path in out.parent.rglob("*") if path.name not in ("labels", ".mmptrack-files"))


def test_an_untouched_export_is_replaced_whole(out):
    write(out, "new")
    assert contents(out) == ["new", "out"]


def test_an_empty_folder_or_a_link_to_one_is_filled(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "link").symlink_to("disk")
    write(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "disk/labels/new").is_file()


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_failed_export_leaves_the_previous_one_and_nothing_else(out, error):
    with pytest.raises(error), whole_folder(out) as folder:
        (folder / "half").touch()
        raise error
    assert contents(out) == ["old", "out"]


def test_what_a_killed_export_left_is_cleared_by_the_next(out):
    script = "import os, pathlib, sys\nfrom mmptrack.export.folder import whole_folder\n"
    script += "with whole_folder(pathlib.Path(sys.argv[1])) as folder: (folder / 'half').touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, out], check=True)
    assert {"half", "old"} <= set(contents(out))
    write(out, "new")
    assert contents(out) == ["new", "out"]


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("years")
    with pytest.raises(MmptrackError, match=r"thesis\.tex is not from an export"):
        write(tmp_path, "new")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_file_added_during_the_export_is_not_deleted(out):
    with pytest.raises(MmptrackError, match="notes is not from an export"), whole_folder(out):
        (out / "labels" / "notes").touch()
    assert contents(out) == ["notes", "old", "out"]


def test_a_label_that_was_edited_by_hand_is_not_overwritten(out):
    path = out / "labels" / "old"
    path.write_text("edit")
    os.utime(path, (path.stat().st_mtime + 5,) * 2)
    with pytest.raises(MmptrackError, match="was changed, or copied here, after"):
        write(out, "new")
    assert path.read_text() == "edit"


def test_a_second_export_to_the_same_place_is_refused_and_harms_nothing(out, monkeypatch):
    monkeypatch.setattr("mmptrack.locks.LEASE_S", 2.0)
    with whole_folder(out) as folder:
        (folder / "first").touch()
        with pytest.raises(MmptrackError, match="Another export"):
            write(out, "second")
    assert contents(out) == ["first", "out"]


def test_the_current_folder_is_never_swapped(out, monkeypatch):
    monkeypatch.chdir(out / "labels")
    with pytest.raises(MmptrackError, match="current folder"):
        write(out, "new")
