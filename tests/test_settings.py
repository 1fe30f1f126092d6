import pytest

from mmptrack.errors import MmptrackError
from mmptrack.settings import load_settings


def test_a_file_need_be_valid_only_together_with_the_options(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("simulation: {still: 8}")
    settings = load_settings(path, simulation={"people": 10, "still": None}).simulation
    assert (settings.people, settings.still) == (10, 8)


@pytest.mark.parametrize(
    ("text", "every", "source"),
    [
        ("export: {scale: big}", 2, "mine.yaml: export.scale"),
        ("export: 5", 2, "mine.yaml: export: should hold"),
        ("- export", 2, "mine.yaml: should hold"),
        ("export: {scale: 0.5}", -1, "Options: export.every"),
    ],
)
def test_a_fault_is_laid_to_the_file_or_to_the_options(tmp_path, text, every, source):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(MmptrackError, match=source):
        load_settings(path, export={"every": every})
