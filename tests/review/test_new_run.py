from mmptrack.annotations.store import open_annotations
from mmptrack.labelling.drawn import drawn_ignore_boxes


def test_annotating_again_keeps_drawn_and_hidden_boxes(cli, walked):
    cli("edit", walked, "box", 1, "--camera", "cam0", "--frame", 10, "--box", 100, 200, 300, 600)
    cli("edit", walked, "hide", 2, "--camera", "cam0", "--from", 5)
    cli("edit", walked, "ignore", "--camera", "cam0", "--box", 1, 1, 50, 50, "--to", 3)
    edited = (table := walked / "annotations" / "boxes" / "cam0.csv").read_text()
    cli("annotate", walked, "--color", "off")
    assert "\n10,1,100.00,200.00,300.00,600.00," in edited
    assert table.read_text() == edited
    assert len(drawn_ignore_boxes(open_annotations(walked), "cam0")) == 4
