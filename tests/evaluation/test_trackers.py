import numpy as np
import polars as pl
import pytest
from export import rig

from mmptrack.errors import MmptrackError
from mmptrack.evaluation.matching import compare_like_trackeval, compare_points
from mmptrack.evaluation.metrics import scores_of, tally
from mmptrack.evaluation.results import read_results

ROWS = "1,4,11.5,21,30,60.25,0.9,-1,-1,-1\n2,4,12,22,30,60,0.8,-1,-1,-1\n"


def spoilt(rows, random):
    """Jittered boxes with gaps, changing ids and near copies that compete for the same person."""
    parts = []
    for first_id, share in ((0, 0.85), (1000, 0.3)):
        part = rows[random.random(len(rows)) < share, :6]
        part[:, 2:] += random.normal(0, 0.08, (len(part), 4)) * part[:, [4, 5, 4, 5]]
        part[:, 1] += first_id + 100 * (random.random(len(part)) < 0.1)
        parts.append(part)
    return "".join(
        f"{f:.0f},{i:.0f},{x:.2f},{y:.2f},{w:.2f},{h:.2f},1,-1,-1,-1\n" for f, i, x, y, w, h in np.concatenate(parts)
    )


def assert_same(ours, theirs):
    assert [ours[key] for key in ("matches", "misses", "false_alarms", "id_switches")] == [
        theirs[key] for key in ("CLR_TP", "CLR_FN", "CLR_FP", "IDSW")
    ]
    for key in ("MOTA", "IDF1", "HOTA", "DetA", "AssA", "LocA"):
        assert ours[key.lower()] == pytest.approx(100 * np.mean(theirs[key])), key


@pytest.mark.parametrize("options", [(), ("--every", 2, "--scale", 0.5, "--start", 0.4, "--boxes", "cube")])
def test_scores_are_trackevals_on_the_same_files(cli, original, readers, tmp_path, options):
    out, tracker = tmp_path / "out", tmp_path / "trackers" / "MOT17-train" / "mine"
    cli("export", original, "--no-images", "--out", out, *options)
    (tracker / "data").mkdir(parents=True)
    random = np.random.default_rng(1)
    for path in sorted(out.glob("*/*/gt/gt.txt")):
        (tracker / "data" / f"{path.parts[-3]}.txt").write_text(spoilt(np.loadtxt(path, delimiter=","), random))
    theirs = readers("trackeval_scores", out, tmp_path / "trackers")
    ours = cli("evaluate", out, "--results", tracker, "--json", "--no-regions").json
    assert len(ours["cameras"]) == 3
    for name, scores in ours["cameras"].items():
        assert_same(scores, theirs[name])
    combined = theirs["COMBINED_SEQ"]
    assert (ours["images"]["mota"], ours["idf1_within_cameras"], ours["hota_within_cameras"]) == pytest.approx(
        [100 * np.mean(combined[key]) for key in ("MOTA", "IDF1", "HOTA")]
    )
    config = ("--config", out / "settings.yaml") if options else ()
    assert cli("evaluate", original, "--results", tracker, "--json", "--no-regions", *config).json == ours
    assert 0 < ours["images"]["mota"] < 80


def test_a_dense_crowd_with_distractors_and_empty_frames_is_scored_as_by_trackeval(readers, tmp_path):
    random = np.random.default_rng(2)
    frames, ids = (each.ravel() for each in np.mgrid[1:301, 1:9])
    left = (100 + 12 * ids + 25 * np.sin(frames / 9 + ids**2)).round(2)
    kind = random.choice(3, len(ids), p=[0.8, 0.1, 0.1])
    one = np.ones(len(ids))
    rows = np.column_stack(
        [frames, ids, left, 50 * one, 55 + ids, 150 + 2 * ids, kind == 0, np.where(kind == 2, 8, 1), one]
    )
    sequence, data = tmp_path / "gt" / "MOT17-train" / "s", tmp_path / "trackers" / "MOT17-train" / "mine" / "data"
    for folder in (sequence / "gt", data, tmp_path / "gt" / "seqmaps"):
        folder.mkdir(parents=True)
    (tmp_path / "gt" / "seqmaps" / "MOT17-train.txt").write_text("name\ns\n")
    (sequence / "seqinfo.ini").write_text("[Sequence]\nseqLength=300\n")
    (data / "s.txt").write_text(spoilt(rows[frames % 17 > 0], random))
    rows = rows[frames % 23 > 0]
    np.savetxt(sequence / "gt" / "gt.txt", rows, "%g", ",")

    truth = pl.DataFrame(rows, ["frame", "id", "left", "top", "width", "height", "scored", "kind", "visibility"])
    truth = truth.with_columns(pl.col("frame", "id").cast(int), distractor=pl.col("kind") == 8)
    truth = truth.with_columns(right=pl.col("left") + pl.col("width"), bottom=pl.col("top") + pl.col("height"))
    ours = scores_of(tally([compare_like_trackeval(truth, read_results(data / "s.txt", 300), 0.5)]))
    assert_same(vars(ours), readers("trackeval_scores", tmp_path / "gt", tmp_path / "trackers")["s"])
    assert ours.id_switches > 100


@pytest.mark.parametrize("radius", [0.5, 1])
def test_floor_scores_are_trackevals(readers, radius):
    random, columns = np.random.default_rng(3), ["frame", "id", "x_m", "y_m"]
    frames, ids = (each.ravel() for each in np.mgrid[:150, 1:9])
    truth = np.column_stack([frames, ids, 0.3 * ids + np.sin(frames / 9 + ids**2), np.cos(frames / 20 + ids)])
    results = truth + random.normal(0, 0.3, truth.shape) * [0, 0, 1, 1]
    results[:, 1] = (ids + (frames > 70)) + 20 * (random.random(len(ids)) < 0.1)
    sides = [rows[random.random(len(rows)) < 0.85] for rows in (truth, results)]
    tables = (pl.DataFrame(rows, columns).with_columns(pl.col("frame", "id").cast(int), scored=1) for rows in sides)
    theirs = readers("trackeval_points", *(rows.tolist() for rows in sides), radius)
    assert_same(vars(scores_of(tally([compare_points(*tables, radius)]))), theirs)


def test_cameras_that_share_ids_score_like_one_sequence_of_them_all():
    random = np.random.default_rng(4)
    frames, ids = (each.ravel() for each in np.mgrid[:60, 1:5])
    truth = pl.DataFrame({"frame": frames, "id": ids, "x_m": 0.4 * ids, "y_m": 0.0, "scored": 1})
    results = truth.with_columns(pl.col("id") + (frames > 20) + (frames > 40), y_m=random.normal(0, 0.3, len(ids)))
    halves = [[table.filter(half) for table in (truth, results)] for half in (frames < 30, frames >= 30)]
    whole, joined = (
        scores_of(tally([compare_points(truth, results, 0.5)])),
        scores_of(tally([compare_points(*each, 0.5) for each in halves])),
    )
    assert (joined.hota, joined.idf1) == pytest.approx((whole.hota, whole.idf1)) and whole.idf1 < 80


def test_a_file_may_be_named_after_its_camera_and_missing_ones_are_reported(cli, original, tmp_path):
    boxes = rig.stored_boxes(original, "left").select(
        pl.col("frame", "id", "left", "top") + 1, w=pl.col("right") - pl.col("left"), h=pl.col("bottom") - pl.col("top")
    )
    boxes.write_csv(tmp_path / "left.txt", include_header=False)
    (tmp_path / "monday-cctv.txt").touch()
    outcome = cli("evaluate", original, "--results", tmp_path, "--json")
    assert outcome.json["cameras"]["monday-left"]["mean_iou"] == pytest.approx(1, abs=1e-3)
    assert outcome.json["cameras"]["monday-cctv"]["recall"] == 0
    assert "lacks monday-right.txt" in outcome.err


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ROWS.replace("\n", "\r\n"),
        ROWS.replace(",", ", "),
        ROWS.replace(",", " "),
        ROWS.replace(",", "\t"),
        ROWS.replace(",", "  ").replace(".", ","),
        ROWS.replace(",", ";").replace(".", ","),
        "My tracker\n\nframe,id,x,y,w,h\n" + ROWS.replace("\n", "\n\n") + ",,,,\n",
        ROWS.replace("1,4,", "1.0,4.000e+00,").replace("12", '"12"').rstrip(),
    ],
)
def test_results_read_the_same_however_they_were_saved(tmp_path, text):
    (tmp_path / "r.txt").write_bytes(text.encode())
    assert read_results(tmp_path / "r.txt", 2).rows() == [(1, 4, 11.5, 21, 41.5, 81.25), (2, 4, 12, 22, 42, 82)]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("0,1,1,1,5,5", "count from 1"),
        ("3,1,1,1,5,5", "past the last"),
        ("2,-1,1,1,5,5", "Detections"),
        ("2,4,1,1,5,5", "repeats an id"),
        ("2,1,1,1,5", "is not frame, id"),
        ("2,1,nan,1,5,5", "is not frame, id"),
        ('2,1,"1,200.5",1,5,5', "is not frame, id"),
        ("2,1.5,1,1,5,5", "whole number"),
        ("2,1,1,1,-5,5", "negative size"),
    ],
)
def test_a_wrong_row_is_refused_by_its_line(tmp_path, line, fault):
    (tmp_path / "r.txt").write_text(ROWS + line)
    with pytest.raises(MmptrackError, match=f"r.txt, line 3: .*{fault}"):
        read_results(tmp_path / "r.txt", 2)
